"""Numbers as people write them: with a decimal comma, grouped digits, a currency, or an accountant's minus."""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from belated.data.shapes import Group, Shapes

MARKS = (".", ",")
_LONGEST = 400  # characters; a float's digits are fewer

_CURRENCY_CODES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|RUB|TRY|KRW|SGD|HKD"
_UNIT = re.compile(rf"(?:US|AU|CA|NZ|HK|[RAC])?\$|[%¢£¤¥\u20a0-\u20bf]|{_CURRENCY_CODES}|zł|Kč|kr\.?|Rs\.?")
_COMMA_GROUPS = re.compile(r"(?<!R)\$ ?9|[£¥₹] ?9")  # $1,234 is over a thousand
_NUMBER = re.compile(
    r"(?P<open>\()? *+(?P<sign>[-+−–])? *+(?P<body>[9.,](?:[9.,'’ ]*[9.,])?)(?P<exponent>[eE][-+]?9+)?"
    r" *+(?(open)\)|(?P<minus>-)?)"
)


def _body_pattern(mark: str, group: str) -> re.Pattern[str]:
    grouped = rf"9{{1,3}}(?:[{group} '’]999)+|99?(?:[{group}]99)+[{group}]999"  # the second is India's
    return re.compile(rf"(?=.*9)(?:{grouped}|9*)(?:[{mark}]9*)?")


_BODIES = {".": _body_pattern(".", ","), ",": _body_pattern(",", ".")}


class _Format(NamedTuple):
    """How to read a shape with one decimal mark."""

    positions: tuple[int, ...]  # of the digits, the mark and the exponent
    sign: float
    is_grouped: bool


class Numbers(NamedTuple):
    """Some cells read with each decimal mark. NaN stands where a cell is no number with that mark."""

    with_point: np.ndarray
    with_comma: np.ndarray

    @property
    def is_number(self) -> np.ndarray:
        return ~(np.isnan(self.with_point) & np.isnan(self.with_comma))

    @property
    def is_open(self) -> np.ndarray:
        """The cells such as 1,234, whose value depends on the mark."""
        return (self.with_point < self.with_comma) | (self.with_point > self.with_comma)

    def proves(self, mark: str) -> np.ndarray:
        """The cells that are numbers with this mark alone."""
        other = self.with_comma if mark == "." else self.with_point
        return self.is_number & np.isnan(other)

    def shown_marks(self) -> set[str]:
        return {mark for mark in MARKS if self.proves(mark).any()}

    def read_with(self, mark: str) -> np.ndarray:
        """Each cell's number, by this mark if it allows that, and else by the other."""
        first, second = (self.with_point, self.with_comma) if mark == "." else (self.with_comma, self.with_point)
        return np.where(np.isnan(first), second, first)


def read_numbers(texts: Shapes) -> Numbers:
    """Read each text with both marks.

    >>> read_numbers(Shapes(["1,234", "(€2,5)", "18_25"])).with_comma.tolist()
    [1.234, -2.5, nan]
    """
    values = {mark: np.full(texts.count, np.nan) for mark in MARKS}
    numeric = {shape for shape in texts.shapes if "9" in shape and _formats(shape)}
    for group in texts.groups(numeric):
        read: dict[_Format, np.ndarray] = {}  # a whole number is the same with both marks
        for mark, format in _formats(group.shape).items():
            if format not in read:
                read[format] = _read_group(group, format, mark)
            values[mark][group.places] = read[format]
    return Numbers(values["."], values[","])


@lru_cache(4_096)
def _formats(shape: str) -> dict[str, _Format]:
    """By each decimal mark with which the shape is a number."""
    if len(shape) > _LONGEST:
        return {}
    bare = _UNIT.sub(lambda unit: " " * len(unit[0]), re.sub(r"\s", " ", shape))
    match = _NUMBER.fullmatch(bare, len(bare) - len(bare.lstrip()), len(bare.rstrip()))
    if not match:
        return {}
    is_negative = match["open"] or match["minus"] or match["sign"] not in (None, "+")
    exponent = range(*match.span("exponent"))
    formats = {}
    for mark, pattern in _BODIES.items():
        if pattern.fullmatch(match["body"]):
            kept = [position for position in range(*match.span("body")) if bare[position] in ("9", mark)]
            formats[mark] = _Format((*kept, *exponent), -1.0 if is_negative else 1.0, len(kept) < len(match["body"]))
    if len(formats) == len(MARKS) and "," in match["body"] and _COMMA_GROUPS.search(shape):
        del formats[","]
    return formats


def _read_group(group: Group, format: _Format, mark: str) -> np.ndarray:
    characters = group.at(format.positions)
    characters[characters == ord(mark)] = ord(".")
    with np.errstate(over="ignore"):
        values = format.sign * characters.view(f"S{len(format.positions)}").ravel().astype(float)
    if format.is_grouped:
        values[characters[:, 0] == ord("0")] = np.nan  # nobody writes 123 as 0,123
    return values
