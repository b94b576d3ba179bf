"""The cache: facts about commits, which no rebase can change, in SQLite."""

import json
import os
import sqlite3
from array import array
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from belated.errors import InputError
from belated.git.owners import Version, apply_edits

# Part of the file's name. Raise it whenever mining would give other facts; old files are then cleared out.
LAYOUT = 1
_FILES_KEPT = 3
_MOST_STEPS = 40
_MOST_IN_MEMORY = 300_000
_SCHEMA = """
CREATE TABLE IF NOT EXISTS commits (
    number INTEGER PRIMARY KEY, sha TEXT UNIQUE, parent INTEGER, depth INTEGER, jump INTEGER, time INTEGER,
    parents TEXT, features BLOB, suspects TEXT
);
CREATE TABLE IF NOT EXISTS details (number INTEGER PRIMARY KEY, author TEXT, subject TEXT, files TEXT, blamed TEXT);
CREATE TABLE IF NOT EXISTS versions (
    number INTEGER PRIMARY KEY, size INTEGER, base INTEGER, steps INTEGER, edits BLOB,
    is_generated INTEGER, changed_at INTEGER, fixes REAL
);
CREATE TABLE IF NOT EXISTS placements (
    blob BLOB, path BLOB, by INTEGER, version INTEGER, PRIMARY KEY (blob, path, by)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS heads (number INTEGER PRIMARY KEY);
CREATE TABLE IF NOT EXISTS timeline (
    position INTEGER PRIMARY KEY, number INTEGER UNIQUE, clock INTEGER, lander INTEGER
);
"""


class Node(NamedTuple):
    """A commit in the tree of first parents. `jump` is a further ancestor, placed as in a skew-binary list."""

    parent: int
    depth: int
    jump: int
    time: int


class Touched(NamedTuple):
    """A file of a commit, with its lines before it."""

    old_path: str
    path: str
    size: int
    added: int
    deleted: int
    code_added: int
    fixes_per_line: float


class Blamed(NamedTuple):
    """A line that a fix took out, where it was in the fix's parent."""

    owner: int
    path: str
    line: int
    text: str


class Details(NamedTuple):
    author: str
    subject: str
    files: list[Touched]
    blamed: list[Blamed]


class Store:
    """Commits and versions have numbers from 1, in the order of mining. What is added is held until `flush`."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database
        self._reset()

    def _reset(self) -> None:
        self._last_commit, self._last_version = (
            self.database.execute(f"SELECT coalesce(max(number), 0) FROM {table}").fetchone()[0]
            for table in ("commits", "versions")
        )
        self._has_more = self._last_commit > 0  # than is in memory
        self._numbers: dict[str, int] = {}
        self._nodes = {0: Node(0, 0, 0, 0)}
        self._versions: dict[int, Version] = {}
        self._placements: dict[bytes, dict[bytes, list[tuple[int, int]]]] = {}
        self._pending: dict[str, list[tuple[Any, ...]]] = {
            name: [] for name in ("commits", "details", "versions", "placements")
        }

    def heads(self) -> list[str]:
        """The latest of the commits that have no child here."""
        query = "SELECT sha FROM heads CROSS JOIN commits USING (number) ORDER BY number DESC LIMIT 100"
        return [sha for (sha,) in self.database.execute(query)]

    def number_of(self, sha: str) -> int | None:
        if sha not in self._numbers and self._has_more:
            for (number,) in self.database.execute("SELECT number FROM commits WHERE sha = ?", [sha]):
                self._numbers[sha] = number
        return self._numbers.get(sha)

    def details(self, number: int) -> Details:
        author, subject, files, blamed = self.database.execute(
            "SELECT * FROM details WHERE number = ?", [number]
        ).fetchone()[1:]
        return Details(
            author, subject, list(map(Touched._make, json.loads(files))), list(map(Blamed._make, json.loads(blamed)))
        )

    def node(self, number: int) -> Node:
        if number not in self._nodes:
            query = "SELECT parent, depth, jump, time FROM commits WHERE number = ?"
            self._nodes[number] = Node(*self.database.execute(query, [number]).fetchone())
        return self._nodes[number]

    def begin_commit(self, sha: str, parent: int, time: int) -> int:
        above = self.node(parent)
        jump = self.node(above.jump)
        far = jump.jump if above.depth - jump.depth == jump.depth - self.node(jump.jump).depth else parent
        self._last_commit = self._numbers[sha] = self._last_commit + 1
        self._nodes[self._last_commit] = Node(parent, above.depth + 1, far, time)
        return self._last_commit

    def end_commit(
        self, sha: str, parents: list[int], features: bytes | None, suspects: str | None, *details: str
    ) -> None:
        number = self._numbers[sha]
        self._pending["commits"].append(
            (number, sha, *self._nodes[number], " ".join(map(str, parents)), features, suspects)
        )
        self._pending["details"].append((number, *details))

    def find(self, blob: bytes, path: bytes | None, at: int, is_there: bool = True) -> Version | None:
        """The version that commit `at` has of a blob, at `path` or with None at any.

        It was placed by the nearest first-parent ancestor that placed it at all. So the answer does not depend
        on which other branches were mined. A blob that `is_there` for sure, and was placed once, needs no search.
        """
        by_path = self._placed(blob)
        placements = by_path.get(path, []) if path else sorted(each for some in by_path.values() for each in some)
        if is_there and len(placements) == 1:
            return self._version(placements[0][1])
        return next((self._version(version) for by, version in reversed(placements) if self._leads_to(by, at)), None)

    def place(self, blob: bytes, path: bytes, version: Version) -> None:
        """Note that the commit being mined has this version, and that its first parent does not."""
        self._placed(blob).setdefault(path, []).append((self._last_commit, version.number))
        self._pending["placements"].append((blob[:24], path, self._last_commit, version.number))

    def add_version(
        self, size: int, base: Version | None, edits: "array[int]", is_generated: bool, changed_at: int, fixes: float
    ) -> Version:
        """With no base, `edits` are the whole lines."""
        lines = apply_edits(self.lines_of(base), edits) if base else edits
        if base:
            base.lines = None
        link = (base.number, base.steps + 1, edits) if base and base.steps < _MOST_STEPS else (0, 0, lines)
        self._last_version = number = self._last_version + 1
        version = self._versions[number] = Version(number, size, *link, is_generated, changed_at, fixes, lines)
        self._pending["versions"].append((number, size, *link, is_generated, changed_at, fixes))
        return version

    def lines_of(self, version: Version) -> "array[int]":
        if version.lines is None:
            base = self._version(version.base) if version.base else None
            version.lines = apply_edits(self.lines_of(base), version.edits) if base else version.edits
            if base:
                base.lines = None
        return version.lines

    def flush(self) -> None:
        """Write what was added. The caller commits it, or rolls it back."""
        commits = self._pending["commits"]
        self.database.executemany("INSERT INTO heads VALUES (?)", [row[:1] for row in commits])
        self.database.executemany(
            "DELETE FROM heads WHERE number = ?", [(int(each),) for row in commits for each in row[6].split()]
        )
        for table, rows in self._pending.items():
            if rows:
                self.database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
                rows.clear()
        if len(self._versions) > _MOST_IN_MEMORY:
            self._reset()

    def _placed(self, blob: bytes) -> dict[bytes, list[tuple[int, int]]]:
        if blob not in self._placements:
            by_path = self._placements[blob] = {}
            if self._has_more:
                query = "SELECT path, by, version FROM placements WHERE blob = ? ORDER BY path, by"
                for path, by, version in self.database.execute(query, [blob[:24]]):
                    by_path.setdefault(path, []).append((by, version))
        return self._placements[blob]

    def _version(self, number: int) -> Version:
        if number not in self._versions:
            row = list(self.database.execute("SELECT * FROM versions WHERE number = ?", [number]).fetchone())
            row[4] = array("i", row[4])
            self._versions[number] = Version(*row)
        return self._versions[number]

    def _leads_to(self, ancestor: int, commit: int) -> bool:
        depth = self.node(ancestor).depth
        while (node := self.node(commit)).depth > depth:
            commit = node.jump if self.node(node.jump).depth >= depth else node.parent
        return commit == ancestor


@contextmanager
def open_store(folder: Path, fingerprint: str, notes: list[str]) -> Iterator[Store]:
    """The store for these settings, held against other processes. Changes not committed are dropped."""
    path = folder / f"facts-{LAYOUT}-{fingerprint}.sqlite"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            database = _connect(path)
        except sqlite3.DatabaseError as error:
            if isinstance(error, sqlite3.OperationalError):
                raise
            path.unlink()  # it is damaged, and only a cache
            database = _connect(path)
        os.utime(path)
        for stale in sorted(folder.glob("facts-*.sqlite"), key=lambda each: -each.stat().st_mtime)[_FILES_KEPT:]:
            with suppress(OSError):
                stale.unlink()
    except (OSError, sqlite3.OperationalError):
        notes.append(f"{folder} can't be written, so nothing is cached. Name another folder with --cache.")
        database = _connect("")
    try:
        with closing(database):
            yield Store(database)
    except sqlite3.DatabaseError as error:
        raise InputError(
            f"The cache failed: {error}. Free some disk space, or delete {path} and run this again."
        ) from None


def _connect(path: Path | str) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=86_400)
    try:
        database.executescript(
            "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -65536; BEGIN EXCLUSIVE;"
            f"PRAGMA locking_mode = EXCLUSIVE; {_SCHEMA} COMMIT;"
        )
    except sqlite3.Error:
        database.close()
        raise
    return database
