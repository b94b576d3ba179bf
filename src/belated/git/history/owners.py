"""Who last changed each line of a file, as `git blame -w` would say, carried from version to version.

A line is one integer: the number of the commit that owns it, shifted left past its flags.
"""

from array import array
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from belated.git.history.lines import INERT, N_FLAGS, STATE

type Lines = array[int]

OWNER_SHIFT = N_FLAGS
NO_LINES = array("i")
_UNKNOWN = array("i", [INERT])
_EDIT_HEADER = 3
_MINUS = ord("-")
_SPACE = ord(" ")


class Traits(NamedTuple):
    """What a file keeps from version to version.

    Attributes:
        file: Its identity through edits and renames: the number of its first version.
        script: For a script with no known extension, the one that its first line implies.
    """

    file: int = 0
    script: str = ""
    is_generated: bool = False


@dataclass(slots=True)
class Version:
    """A file as some commit left it.

    Its lines are kept as `edits` to version `base`: runs of (start, deleted, added, the added lines).
    With no base, `edits` are the lines themselves. Docs and data have none.

    Attributes:
        steps: Back to a version with no base.
        lines: Kept while they are likely to be needed.
    """

    number: int
    size: int
    traits: Traits
    base: int
    steps: int
    edits: Lines
    lines: Lines | None = None


NO_FILE = Version(0, 0, Traits(), 0, 0, NO_LINES)


def apply_edits(old: Lines, edits: Lines) -> Lines:
    """The lines after some edits, in the form that `Version` keeps."""
    new = array("i")
    place = 0
    kept_to = 0
    while place < len(edits):
        start, deleted, added = edits[place : place + _EDIT_HEADER]
        place += _EDIT_HEADER
        new += take(old, kept_to, start)
        new += edits[place : place + added]
        place += added
        kept_to = start + deleted
    return new + old[kept_to:]


def take(lines: Lines, start: int, end: int) -> Lines:
    """A slice. Past the end, as in a file that was once binary, the owner is unknown."""
    if end <= len(lines):
        return lines[start:end]
    return (lines[start:] + _UNKNOWN * (end - start))[: end - start]


def inherit(lines: list[int], replaced: Lines) -> list[int]:
    """The new lines of a commit that blame looks through, each with the owner of the old line in its place."""
    inherited = []
    for place, line in enumerate(lines):
        old_line = replaced[place * len(replaced) // len(lines)]
        inherited.append(old_line & ~STATE | line & (INERT | STATE))
    return inherited


def merge_lines(patch: bytes, parents: list[Lines], owner: int) -> Lines:
    """The owners of a merged file's lines, from its combined patch.

    A line keeps its owner in the first parent that has it; the rest are the merge's.
    """
    merged = array("i")
    n_parents = len(parents)
    places = [0] * n_parents
    for hunk in patch.split(b"\n" + b"@" * (n_parents + 1) + b" -")[1:]:
        header, *rows = hunk.split(b"\n")
        first_line = int(header.split(b" +", 1)[1].partition(b",")[0])
        unchanged = max(first_line - 1 - len(merged), 0)
        merged += take(parents[0], places[0], places[0] + unchanged)
        places = [place + unchanged for place in places]
        all_marks = [row[:n_parents] for row in rows if row and not row.startswith(b"\\")]
        for marks, run in groupby(all_marks):
            count = len(list(run))
            is_lost = _MINUS in marks
            holders = [parent for parent, mark in enumerate(marks) if mark == (_MINUS if is_lost else _SPACE)]
            if holders and not is_lost:
                merged += take(parents[holders[0]], places[holders[0]], places[holders[0]] + count)
            elif not is_lost:
                merged += array("i", [owner | INERT]) * count
            for parent in holders:
                places[parent] += count
    return merged + parents[0][places[0] :]


def growth_in_merge(patch: bytes) -> int:
    """The lines that a combined patch adds to its first parent, less those that it takes."""
    body = patch[patch.find(b"\n@@") :]
    return body.count(b"\n+") - body.count(b"\n-")
