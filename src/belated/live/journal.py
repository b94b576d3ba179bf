"""The journal beside a served state: the requests that the state's file does not hold yet, in SQLite.

A request is written here before the monitor sees it, and synced before it is answered. Folding writes a new state that
holds the requests up to some position, and then drops those. `bases` says which position each state file holds, so
that a crash at any point leaves a file and a journal that fit.
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from belated.errors import InputError
from belated.io.archive import stated_digest
from belated.io.output import give_owner_of, move_into_place

VERSION = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE IF NOT EXISTS entries (position INTEGER PRIMARY KEY, action TEXT, body BLOB, time REAL);
CREATE TABLE IF NOT EXISTS bases (digest BLOB PRIMARY KEY, position INTEGER);
PRAGMA user_version = {VERSION};
COMMIT;
"""
_SETTINGS = """
PRAGMA page_size = 8192;  -- each commit rewrites a few whole pages, and a long list fills many
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;  -- FULL adds only a sync of the log after each commit, which `Journal.sync` does
PRAGMA secure_delete = FAST;  -- keeps deleted requests out of the file
"""
_COMPANIONS = ("", "-wal", "-shm")


class Entry(NamedTuple):
    """A request as it came: one of the actions of `live.requests`, its JSON, and its Unix time."""

    position: int
    action: str
    body: bytes
    time: float


class Backlog(NamedTuple):
    """The entries that a state file lacks, and the position of the last entry so far."""

    entries: list[Entry]
    position: int


def journal_path(state: Path) -> Path:
    return Path(f"{state.resolve()}.journal")


def read_backlog(state: Path, digest: bytes) -> Backlog | None:
    """For the state file with this digest; None if the journal has entries, and belongs to another file."""
    path = journal_path(state)
    if not path.exists():
        return Backlog([], 0)
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True)) as database:
            database.execute("BEGIN")  # so that a fold can't come between the questions
            return _backlog_in(database, path, digest)
    except sqlite3.Error as error:
        if not path.exists():  # the service has just stopped
            return None
        raise InputError(f"The journal {path} can't be read: {error}. It may hold the latest requests.") from None


def _backlog_in(database: sqlite3.Connection, path: Path, digest: bytes) -> Backlog | None:
    [(version,)] = database.execute("PRAGMA user_version")
    if version > VERSION:
        raise InputError(f"{path} has format version {version}, from a newer release. Upgrade belated.")
    if version == 0:  # it was never finished, so nothing was answered from it
        return Backlog([], 0)
    base = database.execute("SELECT position FROM bases WHERE digest = ?", [digest]).fetchone()
    if base is None:
        return None if database.execute("SELECT 1 FROM entries").fetchone() else Backlog([], 0)
    rows = database.execute("SELECT * FROM entries WHERE position > ? ORDER BY position", base)
    entries = list(map(Entry._make, rows))
    return Backlog(entries, entries[-1].position if entries else base[0])


class Journal:
    """The journal of a state that exists, open for the one writer who holds the state's lock.

    Attributes:
        position: That of the latest entry.
        folded: That of the latest entry which the state's file holds.
    """

    def __init__(self, state: Path) -> None:
        self._state = state.resolve()
        self._path = journal_path(state)
        if not self._path.exists():
            # It holds what the state does, so it is as private. SQLite gives its other files the same mode and owner.
            os.close(os.open(self._path, os.O_CREAT | os.O_WRONLY, self._state.stat().st_mode & 0o666 | 0o600))
            give_owner_of(self._state, self._path)
        with self._reporting():
            self._database = sqlite3.connect(self._path, check_same_thread=False)
            self._database.executescript(_SETTINGS + _SCHEMA)
            query = "SELECT max(position) FROM (SELECT position FROM entries UNION ALL SELECT position FROM bases)"
            self.position: int = self._database.execute(query).fetchone()[0] or 0
        self._log = os.open(f"{self._path}-wal", os.O_WRONLY)  # SQLite keeps this file until its last connection closes
        digest = stated_digest(self._state)
        with self._transaction():
            self._database.execute("INSERT OR IGNORE INTO bases VALUES (?, ?)", [digest, self.position])
            [(self.folded,)] = self._database.execute("SELECT position FROM bases WHERE digest = ?", [digest])

    def append(self, requests: Iterable[tuple[str, bytes, float]]) -> range:
        """Write actions, bodies and times, or none of them; `sync` then makes them safe. Gives their positions."""
        rows = [(position, *request) for position, request in enumerate(requests, self.position + 1)]
        with self._reporting(), self._database:
            self._database.executemany("INSERT INTO entries VALUES (?, ?, ?, ?)", rows)
        self.position += len(rows)
        return range(self.position - len(rows) + 1, self.position + 1)

    def sync(self) -> None:
        """Wait until all that was written would outlast a loss of power. Any thread may call this."""
        os.fsync(self._log)

    def strike(self, positions: list[int]) -> None:
        """Drop entries that the monitor refused."""
        with self._transaction():
            self._database.executemany("DELETE FROM entries WHERE position = ?", zip(positions))

    def announce(self, digest: bytes, position: int) -> None:
        """Note that a file with this digest, which may soon be the state, holds the entries up to a position."""
        with self._transaction():
            self._database.execute("INSERT OR REPLACE INTO bases VALUES (?, ?)", [digest, position])

    def trim(self, digest: bytes, position: int) -> None:
        """Drop what the announced file holds, now that it is the state."""
        with self._transaction():
            self._database.execute("DELETE FROM entries WHERE position <= ?", [position])
            self._database.execute("DELETE FROM bases WHERE digest != ?", [digest])
        self.folded = position

    def end_with(self, draft: Path) -> None:
        """Make a file that holds all the entries the state, and remove the journal."""
        self.announce(stated_digest(draft), self.position)
        move_into_place(draft, self._state)
        self.close()
        remove_journal(self._state)

    def close(self) -> None:
        os.close(self._log)
        self._database.close()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._reporting(), self._database:
            yield
        self.sync()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise OSError(None, f"The journal can't be written ({error})", str(self._path)) from error


def remove_journal(state: Path) -> None:
    for suffix in _COMPANIONS:
        Path(f"{journal_path(state)}{suffix}").unlink(missing_ok=True)
