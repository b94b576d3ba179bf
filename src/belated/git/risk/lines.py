"""Which of a change's added lines to read first: a logistic model of the lines that a later fix took out.

A line's hunk and file, and the file's earlier fixes, tell no more than its text does.
"""

import math
import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from belated.git.history.edits import FileEdit
from belated.git.history.lines import DECLARATIONS, INERT, LONGEST_TEXT, TAB_WIDTH
from belated.git.history.paths import CODE

# All the lines are listed up to this many, and past that the top fifth.
_ALWAYS_LISTED = 1_000
_SHARE_LISTED = 0.2
_DEFINERS = b"def|func|fn|function|class|struct|interface|enum|type|public|private|protected|static|pub|export"
_PATTERNS = {
    "branches": rb"\b(if|elif|elsif|unless|while|until|when)\b",
    "compares": rb"[=!<>]=| [<>] |&&|\|\|| (and|or|not) ",
    "computes": rb" [-+*/%] ",
    "indexes": rb"\w\[",
    "has_number": rb"\b\d",
    "has_string": rb"[\"']",
    "raises": rb"\b(raise|throw|panic|assert)",
    "defines": rb"^(%s)\b" % _DEFINERS,
}
_SEARCHES = [re.compile(pattern).search for pattern in _PATTERNS.values()]
FEATURES = ("length", "calls", "members", "depth", "repeats", "is_moved", "is_import", "opens", "goes_on", *_PATTERNS)
# From benchmarks/git_prior.py.
WEIGHTS = {
    "length": 0.25,
    "calls": 0.21,
    "members": 0.18,
    "depth": 0.25,
    "repeats": -0.22,
    "is_moved": -0.12,
    "is_import": -0.12,
    "opens": -0.21,
    "goes_on": -0.26,
    "branches": 0.31,
    "compares": 0.23,
    "computes": 0.38,
    "indexes": 0.11,
    "has_number": 0.18,
    "has_string": 0.06,
    "raises": -0.13,
    "defines": -0.28,
}


@dataclass(frozen=True)
class Line:
    """A line of the new file, counted from 1."""

    path: str
    line: int
    text: str


class Added(NamedTuple):
    """An added line of code, how often its change adds that text, and whether it also deletes it."""

    file: FileEdit
    line: int
    text: bytes
    repeats: int
    is_moved: bool


def lines_to_read(files: list[FileEdit]) -> list[Line]:
    """The added lines of code, the likeliest to need a fix first."""
    added = added_lines(files)
    if not added:
        return []
    n_listed = max(math.ceil(_SHARE_LISTED * len(added)), _ALWAYS_LISTED)
    best_first = np.argsort(-log_odds_of(added), kind="stable")[:n_listed]
    lines = []
    for each in map(added.__getitem__, best_first.tolist()):
        text = each.text[:LONGEST_TEXT].rstrip().decode(errors="replace")
        lines.append(Line(each.file.name, each.line, text))
    return lines


def log_odds_of(lines: list[Added]) -> np.ndarray:
    """How much likelier each line is to be blamed than another of its change."""
    return features_of(lines) @ [WEIGHTS[name] for name in FEATURES]


def features_of(lines: list[Added]) -> np.ndarray:
    """A row of `FEATURES` for each line."""
    return np.fromiter(map(_features, lines), (float, len(FEATURES)), len(lines))


def added_lines(files: list[FileEdit]) -> list[Added]:
    """The added lines that are production code, in the order of the diff."""
    hunks = [(file, hunk) for file in files if file.kind == CODE for hunk in file.hunks]
    repeats = Counter(text.strip() for _, hunk in hunks for text in hunk.code)
    deleted = {text.strip() for _, hunk in hunks for text in hunk.hunk.deleted}
    added = []
    for file, hunk in hunks:
        for line, (text, flags) in enumerate(zip(hunk.hunk.added, hunk.lines, strict=True), hunk.new_start + 1):
            bare = text.strip()
            if bare and not flags & INERT:
                added.append(Added(file, line, text, repeats[bare], bare in deleted))
    return added


def _features(line: Added) -> tuple[float, ...]:
    text = line.text
    bare = text.strip()[:LONGEST_TEXT]
    indentation = text[: len(text) - len(text.lstrip())].expandtabs(TAB_WIDTH)
    return (
        math.log1p(len(bare)),
        math.log1p(bare.count(b"(")),
        math.log1p(bare.count(b".") + bare.count(b"->")),
        math.log1p(len(indentation) / TAB_WIDTH),
        math.log(line.repeats),
        line.is_moved,
        bare.startswith(DECLARATIONS),
        bare.endswith((b"{", b":", b"(")),
        bare.endswith(b","),
        *[search(bare) is not None for search in _SEARCHES],
    )
