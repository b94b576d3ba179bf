"""The mined facts about commits and file versions, which no rebase can change."""

import json
import sqlite3
from array import array
from collections.abc import Set
from typing import Any, NamedTuple

from belated.git.history.content import Content
from belated.git.history.diffs import Commit
from belated.git.history.owners import NO_FILE, NO_LINES, Lines, Traits, Version, apply_edits

_MOST_STEPS = 40
_MOST_IN_MEMORY = 300_000
_LONGEST_MESSAGE = 20_000
_LONGEST_SUBJECT = 300
_BLOB_DIGITS = 24
_HEADS_TRIED = 100
_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode

# For each path that a blob was at: the commits that put it there, each with the version that it then was.
Placements = dict[bytes, list[tuple[int, int]]]


class Node(NamedTuple):
    """A commit in the graph.

    Attributes:
        parent, depth: In the tree of first parents, whose root is 0.
        jump: A further ancestor in that tree, placed as in a skew-binary list.
    """

    parents: tuple[int, ...]
    parent: int
    depth: int
    jump: int
    time: int


class Touched(NamedTuple):
    """A file of a commit.

    Attributes:
        file: Its identity through edits and renames.
        size: Its lines before the commit.
        to_compare: For code that may mean what it did: its language's extension and its two blobs, with spaces.
    """

    old_path: str
    path: str
    kind: str
    file: int
    size: int
    added: int
    deleted: int
    code_added: int = 0
    code_deleted: int = 0
    to_compare: str = ""

    @property
    def new_size(self) -> int:
        return max(self.size + self.added - self.deleted, 0)

    @property
    def changes_code(self) -> bool:
        return bool(self.code_added or self.code_deleted)


class CodeFile(NamedTuple):
    """A file whose code a commit changed, with its lines after it."""

    file: int
    size: int
    code_added: int


class Facts(NamedTuple):
    """What mining finds in a commit that is no merge.

    Attributes:
        suspect: The commit that it would blame if it were a fix, or 0.
        is_by_tests: Whether only its changes to tests point there.
    """

    content: Content
    suspect: int
    is_by_tests: bool
    files: list[Touched]


def subject_of(message: str) -> str:
    return message.strip().partition("\n")[0].strip()[:_LONGEST_SUBJECT]


def unpack_code_files(packed: bytes) -> list[CodeFile]:
    numbers = iter(array("q", packed))
    return list(map(CodeFile, numbers, numbers, numbers, strict=True))


class _Nodes(dict[int, Node]):
    """The commits' nodes by their numbers, each read from the database when it is first needed."""

    def __init__(self, database: sqlite3.Connection) -> None:
        super().__init__({0: Node((), 0, 0, 0, 0)})
        self._database = database

    def __missing__(self, number: int) -> Node:
        query = "SELECT parents, depth, jump, time FROM commits WHERE number = ?"
        listed, depth, jump, time = self._database.execute(query, [number]).fetchone()
        parents = tuple(map(int, listed.split()))
        self[number] = Node(parents, parents[0] if parents else 0, depth, jump, time)
        return self[number]


class Store:
    """Commits and versions have numbers from 1, in the order of mining. What is added is held until `flush`."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database
        self._reset()

    def heads(self) -> list[str]:
        """The latest of the commits that have no child here."""
        query = "SELECT sha FROM heads CROSS JOIN commits USING (number) ORDER BY number DESC LIMIT ?"
        return [sha for (sha,) in self.database.execute(query, [_HEADS_TRIED])]

    def number_of(self, sha: str) -> int | None:
        if sha not in self._numbers and self._has_more:
            for (number,) in self.database.execute("SELECT number FROM commits WHERE sha = ?", [sha]):
                self._numbers[sha] = number
        return self._numbers.get(sha)

    def commit(self, number: int) -> Commit:
        query = "SELECT sha, time, author, message FROM commits CROSS JOIN details USING (number) WHERE number = ?"
        sha, time, author, message = self.database.execute(query, [number]).fetchone()
        parents = [self._value("sha", "commits", parent) for parent in self.node(number).parents]
        return Commit(sha, parents, time, author, message)

    def subject(self, number: int) -> str:
        return subject_of(self._value("message", "details", number))

    def content(self, number: int) -> Content:
        """The measures of what a commit changes. Those of a merge are empty."""
        packed = self._value("content", "commits", number)
        return Content.unpack(packed) if packed else Content()

    def files(self, number: int) -> list[Touched]:
        return list(map(Touched._make, json.loads(self._value("files", "details", number))))

    def node(self, number: int) -> Node:
        return self._nodes[number]

    def begin_commit(self, commit: Commit) -> int:
        """Give a number to a commit whose parents are here. The versions added from now on are its own."""
        parents = tuple([self.number_of(sha) or 0 for sha in commit.parents])
        parent = parents[0] if parents else 0
        above = self.node(parent)
        landing = self.node(above.jump)
        are_jumps_equal = above.depth - landing.depth == landing.depth - self.node(landing.jump).depth
        jump = landing.jump if are_jumps_equal else parent
        self._last_commit += 1
        self._numbers[commit.sha] = self._last_commit
        self._nodes[self._last_commit] = Node(parents, parent, above.depth + 1, jump, commit.time)
        return self._last_commit

    def end_commit(self, commit: Commit, is_ignored: bool, facts: Facts | None) -> None:
        """A merge has no facts."""
        number = self._last_commit
        node = self._nodes[number]
        place = (number, commit.sha, " ".join(map(str, node.parents)), node.depth, node.jump, node.time)
        measured: tuple[Any, ...] = (None, 0, False, b"")
        files = "[]"
        if facts:
            measured = (facts.content.pack(), facts.suspect, facts.is_by_tests, _pack_code_files(facts.files))
            files = _to_json(facts.files)
        self._pending["commits"].append((*place, is_ignored, self._last_version, *measured))
        self._pending["details"].append((number, commit.author, commit.message[:_LONGEST_MESSAGE], files))

    def find(self, blob: bytes, path: bytes | None, at: int, is_there: bool = True) -> Version | None:
        """The version that commit `at` has of a blob, at `path` or with None at any.

        It was placed by the nearest first-parent ancestor that placed it at all. So the answer does not depend
        on which other branches were mined. A blob that `is_there` for sure, and has one version, needs no search.
        """
        by_path = self._placed(blob)
        placements = by_path.get(path, []) if path else sorted(each for some in by_path.values() for each in some)
        is_sure = is_there and len({version for _, version in placements}) == 1
        for by, version in reversed(placements):
            if is_sure or (by <= at and self._leads_to(by, at)):
                return self._version(version)
        return None

    def place(self, blob: bytes, path: bytes, version: Version) -> None:
        """Note that the commit being mined has this version, and that its first parent does not."""
        self._placed(blob).setdefault(path, []).append((self._last_commit, version.number))
        self._pending["placements"].append((blob[:_BLOB_DIGITS], path, self._last_commit, version.number))

    def add_edited_version(self, size: int, traits: Traits, base: Version, edits: Lines) -> Version:
        """A version whose lines are those of `base` after some edits."""
        if base is NO_FILE:
            return self.add_version(size, traits, NO_FILE, apply_edits(NO_LINES, edits) if edits else NO_LINES)
        lines = apply_edits(self.lines_of(base), edits)
        base.lines = None
        if base.steps >= _MOST_STEPS:
            return self.add_version(size, traits, NO_FILE, lines)
        version = self.add_version(size, traits, base, edits)
        version.lines = lines
        return version

    def add_version(self, size: int, traits: Traits, base: Version, edits: Lines) -> Version:
        """Store a version of a file, as edits to an earlier one.

        With `NO_FILE` as the base, `edits` are the whole lines. Traits with no identity start a new file.
        """
        self._last_version += 1
        number = self._last_version
        if not traits.file:
            traits = Traits(number, traits.script, traits.is_generated)
        steps = base.steps + 1 if base.number else 0
        version = self._versions[number] = Version(number, size, traits, base.number, steps, edits)
        self._pending["versions"].append((number, size, *traits, base.number, steps, edits))
        return version

    def lines_of(self, version: Version) -> Lines:
        if not version.base:
            return version.edits
        if version.lines is None:
            base = self._version(version.base)
            version.lines = apply_edits(self.lines_of(base), version.edits)
            base.lines = None
        return version.lines

    def flush(self, keep: bool) -> None:
        """Write what was added. Unless it is to be kept, it lasts only until the store is closed."""
        numbers = [row[0] for row in self._pending["commits"]]
        parents = {parent for number in numbers for parent in self._nodes[number].parents}
        self.database.executemany("DELETE FROM heads WHERE number = ?", zip(parents.difference(numbers)))
        self.database.executemany("INSERT INTO heads VALUES (?)", zip(set(numbers) - parents))
        for table, rows in self._pending.items():
            if rows:
                self.database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
                rows.clear()
        if keep:
            self.database.commit()
        if len(self._versions) > _MOST_IN_MEMORY:
            self._reset()

    def drop_outdated(self, ignored: Set[str], tip: str) -> None:
        """Forget all from the first commit that was mined as ignored and is not now, or the other way round."""
        were_ignored = {sha for (sha,) in self.database.execute("SELECT sha FROM commits WHERE is_ignored")}
        outdated = [number for sha in were_ignored ^ ignored if (number := self.number_of(sha))]
        if not outdated or min(outdated) > (self.number_of(tip) or self._last_commit):
            return
        first = min(outdated)
        last_version = self._value("last_version", "commits", first - 1) if first > 1 else 0
        self.database.execute("DELETE FROM versions WHERE number > ?", [last_version])
        self.database.execute("DELETE FROM placements WHERE by >= ?", [first])
        for table in ("commits", "details", "heads"):
            self.database.execute(f"DELETE FROM {table} WHERE number >= ?", [first])
        self.database.execute("INSERT OR IGNORE INTO heads SELECT number FROM commits WHERE number = ?", [first - 1])
        self.database.execute("DELETE FROM label_settings")  # so that the timeline is laid out again
        self._reset()

    def _reset(self) -> None:
        self._last_commit = self._highest_number("commits")
        self._last_version = self._highest_number("versions")
        self._has_more = self._last_commit > 0  # than is in memory
        self._numbers: dict[str, int] = {}
        self._nodes = _Nodes(self.database)
        self._versions: dict[int, Version] = {}
        self._placements: dict[bytes, Placements] = {}
        self._pending: dict[str, list[tuple[Any, ...]]] = {
            table: [] for table in ("commits", "details", "versions", "placements")
        }

    def _highest_number(self, table: str) -> int:
        return self.database.execute(f"SELECT coalesce(max(number), 0) FROM {table}").fetchone()[0]

    def _value(self, column: str, table: str, number: int) -> Any:
        return self.database.execute(f"SELECT {column} FROM {table} WHERE number = ?", [number]).fetchone()[0]

    def _placed(self, blob: bytes) -> Placements:
        if blob not in self._placements:
            by_path = self._placements[blob] = {}
            if self._has_more:
                query = "SELECT path, by, version FROM placements WHERE blob = ? ORDER BY path, by"
                for path, by, version in self.database.execute(query, [blob[:_BLOB_DIGITS]]):
                    by_path.setdefault(path, []).append((by, version))
        return self._placements[blob]

    def _version(self, number: int) -> Version:
        if number not in self._versions:
            query = "SELECT size, file, script, is_generated, base, steps, edits FROM versions WHERE number = ?"
            size, *traits, base, steps, edits = self.database.execute(query, [number]).fetchone()
            self._versions[number] = Version(number, size, Traits(*traits), base, steps, array("i", edits))
        return self._versions[number]

    def _leads_to(self, ancestor: int, commit: int) -> bool:
        """Whether first parents lead from `commit` back to `ancestor`."""
        nodes = self._nodes
        depth = nodes[ancestor].depth
        while (node := nodes[commit]).depth > depth:
            commit = node.jump if nodes[node.jump].depth >= depth else node.parent
        return commit == ancestor


def _pack_code_files(files: list[Touched]) -> bytes:
    numbers = array("q")
    for file in files:
        if file.changes_code:
            numbers.extend((file.file, file.new_size, file.code_added))
    return numbers.tobytes()
