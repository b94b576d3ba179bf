"""The lock that makes the writers of one state take turns."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from belated.io.output import give_owner_of, remove_drafts


@contextmanager
def locked(state: Path, on_waiting: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Keep other writers out. A thread that holds it may take it again, and the system frees it if the process dies."""
    path = Path(f"{state.resolve()}.lock")
    lock = FileLock(path, is_singleton=True)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        on_waiting()
        lock.acquire()
    try:
        if state.exists():  # or one run as root would lock the owner out
            give_owner_of(state, path)
        remove_drafts(state)
        yield
    finally:
        lock.release()
