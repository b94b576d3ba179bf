"""The cache's file: where it lies, its tables, and what happens when it can't be used."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from belated.errors import InputError
from belated.git.units import DAY

# Part of the file's name. Raise it whenever mining would give other facts; old files are then cleared out.
LAYOUT = 2
_FILES_KEPT = 3
_LONGEST_WAIT = DAY  # for another process to finish with the file
_SCHEMA = """
-- Mined from git: see history/store.py.
CREATE TABLE IF NOT EXISTS commits (
    number INTEGER PRIMARY KEY, sha TEXT UNIQUE, parents TEXT, depth INTEGER, jump INTEGER, time INTEGER,
    is_ignored INTEGER, last_version INTEGER, content BLOB, suspect INTEGER, is_by_tests INTEGER, code_files BLOB
);
CREATE INDEX IF NOT EXISTS ignored ON commits (number) WHERE is_ignored;
CREATE TABLE IF NOT EXISTS details (number INTEGER PRIMARY KEY, author TEXT, message TEXT, files TEXT);
CREATE TABLE IF NOT EXISTS versions (
    number INTEGER PRIMARY KEY, size INTEGER, file INTEGER, script TEXT, is_generated INTEGER,
    base INTEGER, steps INTEGER, edits BLOB
);
CREATE TABLE IF NOT EXISTS placements (
    blob BLOB, path BLOB, by INTEGER, version INTEGER, PRIMARY KEY (blob, path, by)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS heads (number INTEGER PRIMARY KEY);

-- Worked out from those, for the latest branch and label settings: see labels/timeline.py.
CREATE TABLE IF NOT EXISTS timeline (
    position INTEGER PRIMARY KEY, number INTEGER UNIQUE, clock INTEGER, landing INTEGER, imported_by INTEGER,
    fix_by TEXT, culprits TEXT, is_named INTEGER, fix_heat REAL, file_heat REAL
);
CREATE TABLE IF NOT EXISTS file_fixes (
    position INTEGER, file INTEGER, clock INTEGER, faded REAL, PRIMARY KEY (position, file)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS fixes_by_file ON file_fixes (file, position);
CREATE TABLE IF NOT EXISTS label_settings (fingerprint TEXT);

-- Whether two blobs mean the same to a lexer: see risk/triage.py.
CREATE TABLE IF NOT EXISTS comparisons (blobs TEXT PRIMARY KEY, is_same INTEGER, n_bytes INTEGER) WITHOUT ROWID;
"""


@contextmanager
def open_cache(folder: Path, fingerprint: str, notes: list[str]) -> Iterator[sqlite3.Connection]:
    """The cache for these mining settings, held against other processes. Changes not committed are dropped."""
    path = folder / f"facts-{LAYOUT}-{fingerprint}.sqlite"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        database = _connect_or_rebuild(path)
        os.utime(path)
        newest_first = sorted(folder.glob("facts-*.sqlite"), key=lambda each: -each.stat().st_mtime)
        for stale in newest_first[_FILES_KEPT:]:
            with suppress(OSError):
                stale.unlink()
    except OSError, sqlite3.OperationalError:
        notes.append(f"{folder} can't be written, so nothing is cached. Name another folder with --cache.")
        database = _connect("")
    try:
        with closing(database):
            yield database
    except sqlite3.DatabaseError as error:
        raise InputError(
            f"The cache failed: {error}. Free some disk space, or delete {path} and run this again."
        ) from None


def _connect_or_rebuild(path: Path) -> sqlite3.Connection:
    try:
        return _connect(path)
    except sqlite3.OperationalError:
        raise
    except sqlite3.DatabaseError:
        path.unlink()  # it is damaged, and only a cache
        return _connect(path)


def _connect(path: Path | str) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=_LONGEST_WAIT)
    try:
        database.executescript(
            "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -65536; BEGIN EXCLUSIVE;"
            f"PRAGMA locking_mode = EXCLUSIVE; {_SCHEMA} COMMIT;"
        )
    except sqlite3.Error:
        database.close()
        raise
    return database
