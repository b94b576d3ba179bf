"""Whether two versions of a source file mean the same: whether only comments and formatting differ.

Python is parsed, and other languages are cut into tokens by Pygments. Any doubt means no.
"""

import ast
import re
import warnings
from collections.abc import Iterator
from itertools import zip_longest

from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Error, Other, String, _TokenType

from belated.git.history.languages import Language, Layout

# Comments that a compiler, an interpreter or a framework obeys.
_DIRECTIVE = re.compile(
    r"\A(#!|//go:|// ?\+build|//export |//line |/\*[+!]|--\+|\{-#|/// *<(reference|amd)|#requires)"
    r"|#cgo |#include|frozen_string_literal|coding[:=]|# *(cython|distutils):|@jsx|webpack[A-Z]|__PURE__|swift-tools",
    re.IGNORECASE,
)
_PHP_ANNOTATION = re.compile(r"@[A-Z]")
# In Go, the comment above this import is C.
_CGO = 'import "C"'
# Their doc comments are strings to Pygments. In other languages it calls some real strings docs.
_HAS_DOC_COMMENTS = ("rust", "php")
# Where either kind of quote makes the same string, if nothing in it is special.
_HAS_TWO_QUOTES = ("javascript", "typescript", "jsx", "tsx", "php", "ruby", "lua", "dart", "r", "python")
_PLAIN_STRING = re.compile(r"'([^'\"\\$#{@`]*)'")
# Two characters that are another operator when no space parts them.
_OPERATORS = frozenset(
    [
        "++",
        "--",
        "**",
        "//",
        "/*",
        "*/",
        "&&",
        "||",
        "<<",
        ">>",
        "==",
        "!=",
        "<=",
        ">=",
        "+=",
        "-=",
        "*=",
        "/=",
        "%=",
        "&=",
        "|=",
        "^=",
        "->",
        "=>",
        "<-",
        "::",
        ":=",
        "..",
        "?.",
        "??",
        "?:",
        "=~",
        "!~",
        "<>",
        "|>",
        ".=",
        "##",
    ]
)
# A line that ends or starts with one of these goes on from its neighbour.
_WANTS_MORE = frozenset("([{,;=|&")
_GOES_ON = frozenset(")]}.")
_QUOTES = frozenset("'\"`")
_CLOSERS = frozenset(")]}")
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def mean_the_same(old: bytes, new: bytes, language: Language) -> bool:
    """Whether it is known that only comments and formatting differ between two versions of a file."""
    if language.lexer is None or _shebang(old) != _shebang(new):
        return False
    if language.lexer == "python" and (old_tree := _syntax_tree(old)) is not None:
        return old_tree == _syntax_tree(new)
    old_text = old.decode(errors="surrogateescape")
    new_text = new.decode(errors="surrogateescape")
    if _CGO in old_text or (language.layout is Layout.SPACED and ("\r" in old_text) != ("\r" in new_text)):
        return False
    pairs = zip_longest(_meaning(old_text, language), _meaning(new_text, language))
    try:
        return all(before == after for before, after in pairs)
    except _NotUnderstood:
        return False


class _NotUnderstood(Exception):
    """The lexer lost track of a string, so what it then calls a comment may be none."""


def _shebang(source: bytes) -> bytes:
    return source.partition(b"\n")[0] if source.startswith(b"#!") else b""


def _syntax_tree(source: bytes) -> str | None:
    """Python's own reading of a file, without its docstrings; None if this Python can't parse it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
        _drop_docstrings(tree)
        return ast.dump(tree)
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return None


def _drop_docstrings(tree: ast.Module) -> None:
    for node in ast.walk(tree):
        if isinstance(node, _DOCUMENTED):
            node.body = [statement for statement in node.body if not _is_bare_string(statement)]


def _is_bare_string(statement: ast.stmt) -> bool:
    value = statement.value if isinstance(statement, ast.Expr) else None
    return isinstance(value, ast.Constant) and isinstance(value.value, str)


def _meaning(text: str, language: Language) -> Iterator[str]:
    """A file's tokens, with a mark for each gap between them that matters."""
    previous = ""
    has_comma = False  # held back, since one before a closing bracket on its own line means nothing
    for gap, token in _tokens(text, language):
        if has_comma and not (token[0] in _CLOSERS and "\n" in gap):
            yield ","
        has_comma = token == "," and previous[-1:] not in ",[("
        if previous and (mark := _mark_of_gap(previous[-1], gap, token[0], language.layout)):
            yield mark
        if not has_comma:
            yield token
        previous = token
    if has_comma:
        yield ","


def _mark_of_gap(before: str, gap: str, after: str, layout: Layout) -> str:
    """What matters of the white space between two characters."""
    if not gap:
        return ""
    if "\n" in gap and layout is Layout.INDENTED:
        return gap[gap.rindex("\n") :]
    if "\n" in gap and layout is Layout.SPACED:
        return "\n"
    if "\n" in gap and layout is Layout.LINES and before not in _WANTS_MORE and after not in _GOES_ON:
        return "\n"
    is_needed = layout in (Layout.SPACED, Layout.INDENTED) or before + after in _OPERATORS
    return " " if is_needed or (_is_in_word(before) and _is_in_word(after)) else ""


def _is_in_word(character: str) -> bool:
    return character.isalnum() or character in "_$\"'"


def _tokens(text: str, language: Language) -> Iterator[tuple[str, str]]:
    """Each token that is no comment, after the white space before it. A whole string is one token."""
    assert language.lexer
    gap = ""
    string = ""
    last_character = "\n"
    for kind, value in get_lexer_by_name(language.lexer, stripnl=False).get_tokens(text):
        if kind is Error and not _QUOTES.isdisjoint(value):
            raise _NotUnderstood
        is_comment = _is_comment(kind, value, last_character, language.lexer)
        last_character = value[-1:] or last_character
        if not is_comment and (kind in String or kind in Other or kind in Comment):
            string += value
            continue
        if string:
            yield gap, _with_usual_quotes(string, language.lexer)
            gap = ""
            string = ""
        token = "" if is_comment else value.strip()
        if not token:
            gap += _space_of_comment(value) if is_comment else value
            continue
        yield gap + value[: value.index(token)], token
        gap = value[value.index(token) + len(token) :]
    if string:
        yield gap, string


def _is_comment(kind: _TokenType, value: str, character_before: str, lexer: str) -> bool:
    """Pygments also calls the preprocessor's lines comments, and the end of a URL in JSX."""
    is_doc = kind in String.Doc and lexer in _HAS_DOC_COMMENTS
    if not is_doc and (kind not in Comment or kind in Comment.Preproc or kind in Comment.PreprocFile):
        return False
    if value.startswith("//") and character_before == ":":
        return False
    if lexer == "php" and (value.startswith("#[") or _PHP_ANNOTATION.search(value)):
        return False
    return not _DIRECTIVE.search(value)


def _space_of_comment(comment: str) -> str:
    """A comment parts two tokens, and one that holds a line break ends a line."""
    return "\n" if "\n" in comment else " "


def _with_usual_quotes(string: str, lexer: str) -> str:
    plain = _PLAIN_STRING.fullmatch(string) if lexer in _HAS_TWO_QUOTES else None
    return f'"{plain[1]}"' if plain else string
