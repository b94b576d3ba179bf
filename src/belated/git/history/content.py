"""Features of what a commit did to production code. They depend on its diff alone."""

from array import array
from dataclasses import dataclass, fields
from operator import attrgetter, sub
from typing import TYPE_CHECKING

from belated.git.history.lines import DECLARATIONS, TAB_WIDTH
from belated.git.history.paths import CODE, TESTS

if TYPE_CHECKING:
    from belated.git.history.edits import FileEdit

_SHORTEST_STATEMENT = 4  # characters; a shorter line holds only brackets
_BRANCHES = (b"if ", b"if(", b"unless ")
_COMPARISONS = (b"==", b"!=", b" < ", b" > ", b"&&", b"||", b" and ", b" or ")


@dataclass(slots=True)
class Content:
    """Code is production code, without blanks, comments and lines that were only reformatted.

    Attributes:
        code_removed: The lines of code by which its files shrink, summed over those that do.
        code_replaced: The lines of code that take the place of others, file by file.
        largest_file: The most that it adds to one file.
        code_hunks: The places where it adds code. The features from here to `deepest` are of that code.
        boilerplate: Imports, annotations and lone brackets.
        deepest: Indentation, in columns.
    """

    code_added: float = 0
    code_deleted: float = 0
    code_removed: float = 0
    code_replaced: float = 0
    largest_file: float = 0
    code_hunks: float = 0
    characters: float = 0
    calls: float = 0
    assignments: float = 0
    branches: float = 0
    comparisons: float = 0
    boilerplate: float = 0
    version_lines: float = 0
    deepest: float = 0
    test_lines: float = 0

    @property
    def changes_code(self) -> bool:
        return bool(self.code_added or self.code_deleted)

    def pack(self) -> bytes:
        return array("d", _values(self)).tobytes()

    @classmethod
    def unpack(cls, packed: bytes) -> Content:
        return cls(*array("d", packed))


NAMES = tuple(field.name for field in fields(Content))
_values = attrgetter(*NAMES)


def measure(files: list[FileEdit]) -> Content:
    """The content of a commit with these files."""
    content = Content()
    code: list[bytes] = []
    for file in files:
        if file.kind == TESTS:
            content.test_lines += file.change.added
        elif file.kind == CODE and file.hunks:
            code += file.code
            n_replaced = min(len(file.code), file.n_gone)
            content.code_deleted += file.n_gone
            content.code_replaced += n_replaced
            content.code_removed += file.n_gone - n_replaced
            content.largest_file = max(content.largest_file, len(file.code))
            content.code_hunks += len([hunk for hunk in file.hunks if hunk.code])
    if code:
        _measure_text(content, code)
    return content


def _measure_text(content: Content, code: list[bytes]) -> None:
    text = b"\n".join(code)
    lowered = text.lower()
    lines = text.expandtabs(TAB_WIDTH).split(b"\n") if b"\t" in text else code
    bare = list(map(bytes.lstrip, lines))
    lengths = list(map(len, bare))
    boilerplate = [line for line in bare if len(line) < _SHORTEST_STATEMENT or line.startswith(DECLARATIONS)]
    content.code_added = len(code)
    content.characters = sum(lengths)
    content.calls = text.count(b"(")
    content.assignments = text.count(b"=")
    content.branches = sum(map(text.count, _BRANCHES))
    content.comparisons = sum(map(text.count, _COMPARISONS))
    content.boilerplate = len(boilerplate)
    content.version_lines = lowered.count(b"version") + lowered.count(b"copyright")
    content.deepest = max(map(sub, map(len, lines), lengths, strict=True))
