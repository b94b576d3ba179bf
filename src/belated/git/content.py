"""Features of what a commit did to production code. They depend on the commit and its ancestors alone."""

from array import array
from dataclasses import dataclass, fields
from operator import attrgetter

_DECLARATIONS = (b"import ", b"from ", b"#include", b"use ", b"require", b"package ", b"using ", b"@")


@dataclass(slots=True)
class Content:
    """Code is production code, without blanks, comments and lines that were only reformatted."""

    code_added: float = 0
    code_deleted: float = 0
    code_hunks: float = 0
    characters: float = 0
    calls: float = 0
    assignments: float = 0
    boilerplate: float = 0  # imports, annotations and lone brackets
    version_lines: float = 0
    deepest: float = 0  # indentation, in columns
    fix_heat: float = 0  # each added line counts for its file's recent fixes per line
    file_heat: float = 0  # the same with the root of each file's added lines, so that each file counts for more
    test_lines: float = 0
    fix: float = 0

    def add_code(self, code: list[bytes], fixes_per_line: float) -> None:
        text = b"\n".join(code)
        lines = text.expandtabs(4).split(b"\n") if b"\t" in text else code
        bare, lowered = list(map(bytes.lstrip, lines)), text.lower()
        lengths = list(map(len, bare))
        self.code_added += len(code)
        self.characters += sum(lengths)
        self.calls += text.count(b"(")
        self.assignments += text.count(b"=")
        self.boilerplate += len([line for line in bare if len(line) < 4 or line.startswith(_DECLARATIONS)])
        self.version_lines += lowered.count(b"version") + lowered.count(b"copyright")
        self.deepest = max(self.deepest, *map(int.__sub__, map(len, lines), lengths))
        self.fix_heat += len(code) * fixes_per_line
        self.file_heat += len(code) ** 0.5 * fixes_per_line

    def pack(self) -> bytes:
        return array("d", _values(self)).tobytes()

    @classmethod
    def unpack(cls, packed: bytes) -> "Content":
        return cls(*array("d", packed))


NAMES = tuple(field.name for field in fields(Content))
_values = attrgetter(*NAMES)
