"""A state's file and its journal, read and replaced as one."""

from pathlib import Path
from typing import NamedTuple

from belated.errors import InputError
from belated.io.archive import stated_digest
from belated.io.output import new_draft
from belated.live.journal import Entry, Journal, journal_path, read_backlog, remove_journal
from belated.live.saving import State, load_state, save_state


class Stamp(NamedTuple):
    """What changes whenever a stored state does: its file's digest, and the position of its journal."""

    digest: bytes
    position: int


class Stored(NamedTuple):
    """A saved state, and the requests that came after it."""

    state: State
    backlog: list[Entry]
    stamp: Stamp


def read_stored(path: Path) -> Stored:
    """It needs no lock. If a fold replaces the file meanwhile, it starts again."""
    while True:
        state, digest = load_state(path)
        backlog = read_backlog(path, digest)
        if path.is_file() and stated_digest(path) != digest and not (backlog and backlog.entries):
            continue
        if backlog is None:
            raise InputError(
                f"{journal_path(path)} holds requests for another state than {path}. "
                "Put that state back, or delete the journal to do without them."
            )
        return Stored(state, backlog.entries, Stamp(digest, backlog.position))


def stamp_of(path: Path) -> Stamp:
    digest = stated_digest(path)
    backlog = read_backlog(path, digest)
    return Stamp(digest, backlog.position if backlog else -1)


def store(state: State, path: Path) -> Stamp:
    """Replace a file and any journal of it, for a writer who holds the lock."""
    if not path.is_file():
        remove_journal(path)  # of a state that was deleted
    if not journal_path(path).exists():
        return Stamp(save_state(state, path), 0)
    draft = new_draft(path)
    try:
        digest = save_state(state, draft)
        Journal(path).end_with(draft)
    finally:
        draft.unlink(missing_ok=True)
    return Stamp(digest, 0)
