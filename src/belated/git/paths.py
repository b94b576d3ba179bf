"""Which files are production code, and how their language writes comments."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

KINDS = ("code", "tests", "docs", "generated", "vendored")

_USUAL = {
    "vendored": r"(^|/)(_?vendor(ed|s)?|(third|3rd)[-_]?party|node_modules|bower_components|deps|externals?|Pods)/",
    "generated": r"(^|/)(dist|generated|__generated__|gen-src)/|[.-]min\.\w+$|[._](pb2?|generated|gen|g)(_grpc)?\.\w+$",
    "tests": (
        r"(^|/)(__)?((unit|integration)?[-_]?tests?|test(ing|data|suite)|specs?|e2e|fixtures?|mocks?"
        r"|bench(es|marks?)?|fuzz)(__)?/"
        r"|(^|/)(tests?[-_.][^/]*|conftest\.py)$|[-_.](tests?|spec|unittest)\.\w+$"
        r"|(?-i:(\w(Tests?|Spec)|[a-z]IT)\.\w+$)"
    ),
    # In the JVM's languages these words are also names of packages, under src.
    "docs": r"^(?!(.*/)?src/)(.*/)?(docs?|documentation|examples?|samples?|demos?|tutorials?|website)/",
}
_PATTERNS = {kind: re.compile(pattern, re.IGNORECASE) for kind, pattern in _USUAL.items()}
# As git's attribute patterns: a part of what the rules here rule out.
NEVER_CODE = (
    *("**/test/**", "**/tests/**", "/doc/**", "/docs/**", "/examples/**", "**/vendor/**", "*_test.*", "*.spec.*"),
    *(
        f"*.{extension}"
        for extension in ("md", "rst", "txt", "json", "lock", "html", "xml", "yml", "yaml", "svg", "css")
    ),
)


class Syntax(NamedTuple):
    """What starts a comment that runs to the end of its line, and what opens and closes a longer one."""

    line: tuple[bytes, ...]
    opener: bytes = b"\0"
    closer: bytes = b"\0"


_LANGUAGES = {
    Syntax((b"//", b"* ", b"*/"), b"/*", b"*/"): (
        "c h cc cpp cxx hh hpp hxx inl ipp cu m mm cs java kt kts scala groovy go rs swift dart zig d v sv sol proto "
        "js jsx mjs cjs ts tsx mts cts vue svelte"
    ),
    Syntax((b"//", b"# ", b"* ", b"*/"), b"/*", b"*/"): "php tf",
    Syntax((b"#",), b'"""', b'"""'): "py pyx pyi jl ex exs",
    Syntax((b"#",)): "rb rake pl pm r sh bash zsh fish ps1 tcl nim cr coffee gd awk",
    Syntax((b"--",), b"/*", b"*/"): "sql",
    Syntax((b"--",), b"{-", b"-}"): "hs elm purs",
    Syntax((b"--",)): "lua adb ads vhd vhdl",
    Syntax((b"//",), b"(*", b"*)"): "ml mli fs fsi pas",
    Syntax((b";",)): "clj cljs cljc el lisp scm rkt asm",
    Syntax((b"%",)): "erl hrl",
    Syntax((b"!",)): "f90 f95 f03",
    Syntax((b"'",)): "vb",
    Syntax((b'"',)): "vim",
}
_BY_EXTENSION = {extension: syntax for syntax, extensions in _LANGUAGES.items() for extension in extensions.split()}
_UNKNOWN_LANGUAGE = Syntax((b"#", b"//"))


class PathKind(NamedTuple):
    """`syntax` is None unless the file is production code."""

    name: str
    kind: str
    syntax: Syntax | None


class Paths(dict[bytes, PathKind]):
    """Looks a path up, and remembers the answer. The user's patterns come before the usual ones."""

    def __init__(self, globs: Mapping[str, Sequence[str]]) -> None:
        self._own = {kind: re.compile("|".join(map(_as_pattern, globs[kind]))) for kind in KINDS if globs.get(kind)}

    def __missing__(self, path: bytes) -> PathKind:
        name = path.decode(errors="backslashreplace")
        syntax = _BY_EXTENSION.get(name.rpartition(".")[2].lower()) if "." in name else None
        kinds = (kind for patterns in (self._own, _PATTERNS) for kind, each in patterns.items() if each.search(name))
        kind = next(kinds, "code" if syntax else "other")
        self[path] = PathKind(name, kind, (syntax or _UNKNOWN_LANGUAGE) if kind == "code" else None)
        return self[path]


def _as_pattern(glob: str) -> str:
    """As in .gitignore: a pattern with no inner slash matches at any depth, and a folder matches all in it."""
    wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    pieces = re.split(r"(\*\*/|\*\*|\*|\?)", glob.strip("/"))
    start = "^" if "/" in glob.rstrip("/") else "(?:^|/)"
    return start + "".join(wildcards.get(piece, re.escape(piece)) for piece in pieces) + "(?:/|$)"
