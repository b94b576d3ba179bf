"""ARFF, as Weka's manual specifies it: a header that declares the columns, above plain or sparse rows."""

import re
from contextlib import suppress
from datetime import date, datetime
from typing import Any, NamedTuple

from belated.data.raw import RawTable, Unreadable
from belated.errors import InputError
from belated.io import limits
from belated.io.rows import table_of_rows

_START = re.compile(r"(?:[ \t]*(?:%.*)?\n)*+[ \t]*@(?:relation|attribute)\s", re.IGNORECASE)
_TOKEN = re.compile(r"""%.*|'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[{},]|[^\s,{}%]+""")
_NEEDS_TOKENS = re.compile(r"""[%'"{\s]""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
# Java's SimpleDateFormat, in strptime's terms.
_DATE_LETTERS = {
    "y": "%Y",
    "yy": "%y",
    "M": "%m",
    "MMM": "%b",
    "MMMM": "%B",
    "d": "%d",
    "E": "%a",
    "EEEE": "%A",
    "H": "%H",
    "h": "%I",
    "m": "%M",
    "s": "%S",
    "S": "%f",
    "a": "%p",
    "Z": "%z",
    "X": "%z",
}


class _Attribute(NamedTuple):
    """`details` are a nominal attribute's values, or a date's format."""

    name: str
    kind: str
    details: list[str]


def is_arff(text: str) -> bool:
    return _START.match(text) is not None


def read_arff(text: str) -> RawTable:
    """The table in the text of an ARFF file."""
    lines = enumerate(text.split("\n"), 1)
    attributes = []
    for _, line in lines:
        tokens = _tokens(line)
        if tokens and tokens[0].lower() == "@data":
            break
        if len(tokens) > 2 and tokens[0].lower() == "@attribute":
            details = [_unquoted(token) for token in tokens[3:] if token not in ",}"]
            attributes.append(_Attribute(_unquoted(tokens[1]), tokens[2].lower(), details))
    else:
        attributes = []
    if not attributes:
        raise InputError("The ARFF file lacks its @attribute lines or its @data line. Export it again.")
    if any(attribute.kind == "relational" for attribute in attributes):
        raise InputError("The ARFF file has a relational attribute, which holds many rows in a cell. Flatten it.")
    limits.require_shape(text.count("\n"), len(attributes))
    rows = {number: cells for number, line in lines if (cells := _cells(line.strip(), attributes, number))}
    for place, attribute in enumerate(attributes):
        if attribute.kind == "date" and attribute.details:
            _parse_dates(list(rows.values()), place, attribute.details[0])
    categorical = {place for place, attribute in enumerate(attributes) if attribute.kind in ("{", "string")}
    names = [attribute.name for attribute in attributes]
    return table_of_rows(names, list(rows.values()), list(rows).__getitem__, categorical=categorical)


def _tokens(line: str) -> list[str]:
    return [token for token in _TOKEN.findall(line) if token[0] != "%"]


def _unquoted(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def _cells(line: str, attributes: list[_Attribute], number: int) -> list[Any]:
    if line and not _NEEDS_TOKENS.search(line):
        return line.split(",")
    tokens = _tokens(line)
    if tokens[:1] == ["{"]:
        return _sparse_cells(tokens, attributes, number)
    match tokens:
        case [*values, "{", _weight, "}"]:
            tokens = values
    cells = [_unquoted(token) for token in tokens if token != ","]
    if len(cells) != len(attributes) and tokens.count(",") == len(attributes) - 1:
        return _between_commas(tokens)
    return cells


def _between_commas(tokens: list[str]) -> list[Any]:
    """Weka allows no bare space within a value, and no empty one; other writers do."""
    cells = [""]
    for token in tokens:
        if token == ",":
            cells.append("")
        else:
            cells[-1] = f"{cells[-1]} {_unquoted(token)}".strip()
    return cells


def _sparse_cells(tokens: list[str], attributes: list[_Attribute], number: int) -> list[Any]:
    """A value that is left out is 0, or a nominal attribute's first."""
    cells = [attribute.details[0] if attribute.kind == "{" and attribute.details else "0" for attribute in attributes]
    try:
        pairs = [token for token in tokens[1 : tokens.index("}")] if token != ","]
        for place, value in zip(pairs[::2], pairs[1::2], strict=True):
            if not 0 <= int(place) < len(cells):
                raise ValueError(place)
            cells[int(place)] = _unquoted(value)
    except ValueError:
        raise InputError(f"Line {number} is no sparse row such as {{0 1.5, 3 yes}}. Correct it.") from None
    return cells


def _parse_dates(rows: list[list[Any]], place: int, java_format: str) -> None:
    """Replace a column's texts with the dates that they stand for."""

    def directive(part: re.Match[str]) -> str:
        if part["quoted"] is not None:
            return part["quoted"]
        return _DATE_LETTERS.get(part[0]) or _DATE_LETTERS.get(part["letter"]) or part[0]

    pattern = re.sub(r"'(?P<quoted>[^']*)'|(?P<letter>[A-Za-z])(?P=letter)*", directive, java_format)
    has_clock = "%H" in pattern or "%I" in pattern
    for row in rows:
        if place < len(row) and row[place] not in ("?", ""):
            cell: date | Unreadable = Unreadable(row[place], f"which is not a date in the declared form {java_format}")
            with suppress(ValueError, re.error):
                moment = datetime.strptime(row[place], pattern)
                cell = moment if has_clock else moment.date()
            row[place] = cell
