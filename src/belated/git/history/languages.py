"""The languages that are read as code: how each writes comments, and where its white space matters."""

import re
from enum import Enum, auto
from typing import NamedTuple


class Block(NamedTuple):
    """The marks around a comment that can span lines. Where both are the same, they also make strings."""

    opener: bytes
    closer: bytes


class Comments(NamedTuple):
    """What starts a comment that runs to the end of its line, and up to three kinds of block."""

    markers: tuple[bytes, ...]
    blocks: tuple[Block, ...] = ()


class Layout(Enum):
    """The white space that can change what a program does."""

    FREE = auto()  # only that which parts two words or two operators
    LINES = auto()  # also the end of a line
    SPACED = auto()  # also whether there is a space between any two tokens
    INDENTED = auto()  # also each line's indentation


class Language(NamedTuple):
    """How a programming language is read.

    Attributes:
        lexer: A name that Pygments knows. Without one, no change to a file is known to be harmless.
    """

    lexer: str | None
    comments: Comments
    layout: Layout = Layout.INDENTED


_SLASH_STAR = Block(b"/*", b"*/")
_TRIPLE_QUOTES = (Block(b'"""', b'"""'), Block(b"'''", b"'''"))
_SLASHES = Comments((b"//",), (_SLASH_STAR,))
_HASH = Comments((b"#",))
_HASH_AND_DOCSTRINGS = Comments((b"#",), _TRIPLE_QUOTES)
_HASH_AND_SLASHES = Comments((b"//", b"# "), (_SLASH_STAR,))
_DASHES = Comments((b"--",))
_HASKELL = Comments((b"--",), (Block(b"{-", b"-}"),))
_ML = Comments((b"//",), (Block(b"(*", b"*)"),))
_SEMICOLON = Comments((b";",))

_EXTENSIONS = {
    "c": Language("c", _SLASHES, Layout.FREE),
    "h cc cpp cxx c++ hh hpp hxx inl ipp tcc cu cuh ino": Language("cpp", _SLASHES, Layout.FREE),
    "m mm": Language("objective-c++", _SLASHES, Layout.LINES),
    "cs": Language("csharp", _SLASHES, Layout.FREE),
    "java": Language("java", _SLASHES, Layout.FREE),
    "kt kts": Language("kotlin", _SLASHES, Layout.LINES),
    "scala sc": Language("scala", _SLASHES),
    "groovy": Language("groovy", _SLASHES, Layout.LINES),
    "go": Language("go", _SLASHES, Layout.LINES),
    "rs": Language("rust", _SLASHES, Layout.FREE),
    "swift": Language("swift", _SLASHES, Layout.LINES),
    "dart": Language("dart", _SLASHES, Layout.FREE),
    "zig": Language("zig", _SLASHES, Layout.FREE),
    "d": Language("d", _SLASHES, Layout.FREE),
    "sol": Language("solidity", _SLASHES, Layout.FREE),
    "proto": Language("protobuf", _SLASHES, Layout.FREE),
    "glsl vert frag": Language("glsl", _SLASHES, Layout.LINES),
    "js mjs cjs": Language("javascript", _SLASHES, Layout.LINES),
    "jsx": Language("jsx", _SLASHES, Layout.LINES),
    "ts mts cts": Language("typescript", _SLASHES, Layout.LINES),
    "tsx": Language("tsx", _SLASHES, Layout.LINES),
    "v sv vue svelte astro hx vala cls res gleam odin hlsl wgsl metal": Language(None, _SLASHES),
    "php": Language("php", _HASH_AND_SLASHES, Layout.FREE),
    "tf hcl": Language("terraform", _HASH_AND_SLASHES, Layout.LINES),
    "py pyi pyw": Language("python", _HASH_AND_DOCSTRINGS),
    "pyx pxd": Language("cython", _HASH_AND_DOCSTRINGS),
    "jl": Language("julia", _HASH_AND_DOCSTRINGS, Layout.SPACED),
    "ex exs": Language("elixir", _HASH_AND_DOCSTRINGS, Layout.SPACED),
    "rb rake": Language("ruby", Comments((b"#",), (Block(b"=begin", b"=end"),)), Layout.SPACED),
    "cr": Language("crystal", _HASH, Layout.SPACED),
    "pl pm": Language("perl", _HASH, Layout.SPACED),
    "r": Language("r", _HASH, Layout.LINES),
    "sh bash zsh ksh": Language("bash", _HASH, Layout.SPACED),
    "ps1 psm1": Language("powershell", Comments((b"#",), (Block(b"<#", b"#>"),)), Layout.SPACED),
    "nim": Language("nim", _HASH),
    "coffee": Language("coffeescript", _HASH),
    "gd": Language("gdscript", _HASH),
    "fish tcl awk": Language(None, _HASH),
    "sql": Language("postgresql", Comments((b"--",), (_SLASH_STAR,)), Layout.FREE),
    "hs": Language("haskell", _HASKELL),
    "elm": Language("elm", _HASKELL),
    "purs": Language(None, _HASKELL),
    "lua": Language("lua", Comments((b"--",), (Block(b"--[[", b"]]"),)), Layout.LINES),
    "adb ads": Language("ada", _DASHES, Layout.FREE),
    "vhd vhdl": Language("vhdl", _DASHES, Layout.FREE),
    "ml mli": Language("ocaml", _ML, Layout.SPACED),
    "fs fsi fsx": Language("fsharp", _ML),
    "pas": Language(None, _ML),
    "clj cljs cljc": Language("clojure", _SEMICOLON, Layout.SPACED),
    "el lisp scm rkt asm": Language(None, _SEMICOLON),
    "erl hrl": Language("erlang", Comments((b"%",)), Layout.FREE),
    "f90 f95 f03": Language(None, Comments((b"!",))),
    "vb": Language("vb.net", Comments((b"'",)), Layout.LINES),
    "vim": Language(None, Comments((b'"',))),
    "bat cmd": Language(None, Comments((b"::", b"rem ", b"REM "))),
    # A script for an unknown program, or a file that the user's config calls code.
    "?": Language(None, Comments((b"#", b"//"))),
}
UNKNOWN = "?"
LANGUAGES = {extension: language for listed, language in _EXTENSIONS.items() for extension in listed.split()}

_INTERPRETERS = {
    "py": rb"python|pypy|uv run",
    "sh": rb"(ba|da|k|z)?sh",
    "js": rb"node",
    "rb": rb"ruby",
    "pl": rb"perl",
    "php": rb"php",
    "lua": rb"lua",
    "r": rb"Rscript",
}


def script_extension(first_line: bytes) -> str:
    """The extension that a script with this `#!` line would have."""
    for extension, programs in _INTERPRETERS.items():
        if re.search(rb"[/ ](%s)[\d.]*(\s|$)" % programs, first_line):
            return extension
    return UNKNOWN
