"""Who last changed each line of a file, as `git blame -w` would say, carried from version to version.

A line is one integer: the number of the commit that owns it, shifted left, and two flags.
"""

import re
from array import array
from dataclasses import dataclass
from typing import NamedTuple

from belated.git.paths import Syntax

INERT = 1  # blank, a comment, or only reformatted: it is never blamed
IN_BLOCK = 2  # it ends inside a block comment
OWNER_SHIFT = 2
UNKNOWN = array("i", [INERT])

_TRAILING_COMMENT = re.compile(rb"\s(?:#|//)[^\n'\"]*(?=\n|$)")
_TRAILING_COMMA = re.compile(rb",(?=[])}]|$)")
_ONE_QUOTE = bytes.maketrans(b"'", b'"')


class Hunk(NamedTuple):
    """`start` lines of the old file come before it."""

    start: int
    deleted: list[bytes]
    added: list[bytes]


@dataclass(slots=True)
class Version:
    """A file as some commit left it.

    Its lines are kept as `edits` to version `base`: runs of (start, deleted, added, the added lines).
    With no base, `edits` are the lines themselves. Only production code has lines.
    """

    number: int
    size: int
    base: int
    steps: int  # back to a version with no base
    edits: "array[int]"
    is_generated: bool = False
    changed_at: int = 0
    fixes: float = 0.0  # of this file, faded to `changed_at`
    lines: "array[int] | None" = None  # while it is likely to be needed


def parse_hunks(patch: bytes) -> list[Hunk]:
    """From a patch with no context."""
    hunks = []
    for text in patch.split(b"\n@@ -")[1:]:
        if b"\n\\" in text:
            text = text.replace(b"\n\\ No newline at end of file", b"")
        before, *added = text.split(b"\n+")
        header, *deleted = before.split(b"\n-")
        start = int(header[: header.index(b" ")].partition(b",")[0])
        hunks.append(Hunk(start - 1 if deleted else start, deleted, added))
    return hunks


def apply_edits(old: "array[int]", edits: "array[int]") -> "array[int]":
    new, at, kept_to = array("i"), 0, 0
    while at < len(edits):
        start, deleted, added = edits[at : at + 3]
        new += take(old, kept_to, start)
        new += edits[at + 3 : at + 3 + added]
        at, kept_to = at + 3 + added, start + deleted
    return new + old[kept_to:]


def take(lines: "array[int]", start: int, end: int) -> "array[int]":
    """A slice. Past the end, as in a file that was once binary, the owner is unknown."""
    return lines[start:end] if end <= len(lines) else (lines[start:] + UNKNOWN * (end - start))[: end - start]


def classify(texts: list[bytes], syntax: Syntax, owner: int, in_block: int) -> tuple[list[int], list[bytes]]:
    """New lines, and the texts of those that are code. `in_block` is the flag of the line before."""
    lines, code, (comment, opener, closer) = [], [], syntax
    for text in texts:
        bare = text.strip()
        is_inert = in_block or not bare or bare.startswith(comment)
        if in_block or (not is_inert and opener in bare):
            is_inert, in_block = _follow_block(bare, opener, closer, in_block)
        if not is_inert:
            code.append(text)
        lines.append(owner | in_block | (INERT if is_inert else 0))
    return lines, code


def _follow_block(bare: bytes, opener: bytes, closer: bytes, in_block: int) -> tuple[bool, int]:
    """Whether the line is all comment, and whether it ends inside one."""
    if opener == closer:
        return bool(in_block) or bare.lstrip(b"rub").startswith(opener), in_block ^ (
            IN_BLOCK * (bare.count(opener) % 2)
        )
    if in_block:
        return True, 0 if closer in bare else IN_BLOCK
    if not bare.startswith(opener):  # later in a line it is as likely to be part of a string, such as "src/*"
        return False, 0
    return not bare.partition(closer)[2], 0 if closer in bare else IN_BLOCK


def inherit(lines: list[int], replaced: "array[int]") -> list[int]:
    """For a commit that blame looks through: each new line goes to the owner of the old line in its place."""
    return [
        replaced[at * len(replaced) // len(lines)] & ~IN_BLOCK | line & (INERT | IN_BLOCK)
        for at, line in enumerate(lines)
    ]


def is_reformatting(hunk: Hunk) -> bool:
    """Whether only line breaks, the kind of quotes, trailing commas or trailing comments changed."""
    old, new = b"\n".join(hunk.deleted), b"\n".join(hunk.added)
    return _essence(old) == _essence(new)


def _essence(text: bytes) -> bytes:
    if b"#" in text or b"//" in text:
        text = _TRAILING_COMMENT.sub(b"", text)
    text = text.translate(_ONE_QUOTE, b" \t\r\n")
    return _TRAILING_COMMA.sub(b"", text) if b"," in text else text


def merge_lines(patch: bytes, parents: list["array[int]"], owner: int) -> "array[int]":
    """From a combined patch. A line keeps its owner in the first parent that has it; the rest are the merge's."""
    merged, count, places = array("i"), len(parents), [0] * len(parents)
    for hunk in patch.split(b"\n" + b"@" * (count + 1) + b" -")[1:]:
        header, *rows = hunk.split(b"\n")
        unchanged = max(int(header.split(b" +", 1)[1].partition(b",")[0]) - 1 - len(merged), 0)
        merged += take(parents[0], places[0], places[0] + unchanged)
        places = [place + unchanged for place in places]
        for row in rows:
            marks = row[:count]
            if not row or row.startswith(b"\\"):
                continue
            is_lost, line = b"-" in marks, owner | INERT
            for parent in reversed(range(count)):
                if marks[parent] == (45 if is_lost else 32):  # "-" or " "
                    line = parents[parent][places[parent]] if places[parent] < len(parents[parent]) else INERT
                    places[parent] += 1
            if not is_lost:
                merged.append(line)
    return merged + parents[0][places[0] :]


def growth_in_merge(patch: bytes) -> int:
    """The lines that a combined patch adds to its first parent, less those that it takes."""
    body = patch[patch.find(b"\n@@") :]
    return body.count(b"\n+") - body.count(b"\n-")
