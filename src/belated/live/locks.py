"""The lock that makes the writers of one state take turns, and the one that tells them of a service."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from belated.errors import InputError
from belated.io.output import give_owner_of, remove_drafts

# Seconds. Another waiting writer holds the service's lock for far less than this, to see whether it is free.
_PATIENCE = 0.3


@contextmanager
def locked(state: Path, on_waiting: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Keep other writers out. A thread that holds it may take it again, and the system frees it if the process dies.

    It waits for another writer, but not for a service, which may never stop.
    """
    path = Path(f"{state.resolve()}.lock")
    lock = FileLock(path, is_singleton=True)
    if not _acquire(lock, 0):
        _refuse_if_served(state)
        on_waiting()
        while not _acquire(lock, _PATIENCE):
            _refuse_if_served(state)
    try:
        if state.exists():  # or one run as root would lock the owner out
            give_owner_of(state, path)
        remove_drafts(state)
        yield
    finally:
        lock.release()


@contextmanager
def served(state: Path, on_waiting: Callable[[], object]) -> Iterator[None]:
    """Be the only writer, and have others refused."""
    with locked(state, on_waiting), FileLock(_service_lock(state)):
        give_owner_of(state, _service_lock(state))
        yield


def _service_lock(state: Path) -> Path:
    return Path(f"{state.resolve()}.serve.lock")


def _acquire(lock: FileLock, seconds: float) -> bool:
    with suppress(Timeout):
        lock.acquire(seconds)
    return lock.is_locked


def _refuse_if_served(state: Path) -> None:
    if not _service_lock(state).exists():
        return
    lock = FileLock(_service_lock(state))
    if not _acquire(lock, _PATIENCE):
        raise InputError(
            f"{state} is being served, and can have no other writer. Send to the service, or stop it first."
        )
    lock.release()
