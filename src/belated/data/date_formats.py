"""The grammar of dates: where the year, the month, the day, the clock and the zone stand in a shape."""

import re
from functools import lru_cache
from typing import NamedTuple

from belated.data import zones
from belated.data.shapes import Span

_LONGEST = 100  # characters
_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTHS = {name[:length]: month for month, name in enumerate(_MONTH_NAMES, 1) for length in (3, 4, None)}
_FILLERS = {
    *(name[:length] for name in _WEEKDAYS for length in (3, 4, 5, None)),
    *("t", "at", "of", "st", "nd", "rd", "th", "uhr", "年", "月", "日"),
}

_SECONDS = r"(?P<second>99)(?:[.,](?P<fraction>9+))?"
_CLOCKS = [
    re.compile(rf"(?<!9)(?P<hour>99?)[:h](?P<minute>99?)(?::{_SECONDS})?(?!:?9)"),
    re.compile(rf"(?<=9{{8}}[t _-])(?P<hour>99)(?P<minute>99)(?:{_SECONDS})?(?!9)"),  # 20240131T093000
    re.compile(rf"(?<=.{{6}}99[t -])(?P<hour>99?)\.(?P<minute>99)(?:\.{_SECONDS})?(?!9)"),  # Oracle's and Db2's
]
_HALF = re.compile(r"(?<![a-z])(?P<half>[ap])\.?m\b\.?")
_OFFSET = re.compile(r"(?P<sign>[-+])(?P<hours>99?)(?::?(?P<minutes>99))?(?!9)")
_ZONE_NAME = re.compile(r"[A-Z][a-z]+(?:/[A-Z][A-Za-z_-]+)+")
_REMARK = re.compile(r"\([a-z ]*\)")  # JavaScript's "(Central European Standard Time)"
_VERSION = re.compile(r"(9\.99?|99\.9)\.99")  # such as 10.1.12; a date with a short year is nearly always padded
_PUNCTUATION = re.compile(r"[-\s/.,:_\[\]]*")


class Clock(NamedTuple):
    """A time of day. `half` is "a" or "p" on a clock of 12 hours."""

    hour: Span
    minute: Span
    second: Span
    fraction: Span
    half: str | None


class Offset(NamedTuple):
    """A distance from UTC, such as +02:00."""

    sign: int
    hours: Span
    minutes: Span


class Day(NamedTuple):
    """A date. A month is a number where it was a name, and a date with no day is the first of its month."""

    year: Span
    month: Span | int
    day: Span | None


class DateFormat(NamedTuple):
    """How to read a shape as a time.

    Attributes:
        days: The date by each order that the shape allows; under None if the order plays no part.
        zone: An abbreviation in lower case, or a name such as Europe/Paris.
        is_sure: Whether the shape is a date wherever it stands. "Dec-11" is one only in a column of times.
    """

    days: dict[str | None, Day]
    clock: Clock | None
    offset: Offset | None
    zone: str | None
    is_sure: bool


@lru_cache(4_096)
def date_format(shape: str) -> DateFormat | None:
    """None if the shape is no date. Each part that is found is blanked out, so that the rest keep their positions."""
    if len(shape) > _LONGEST or len(shape.lower()) != len(shape):
        return None
    zone = None
    if (name := _ZONE_NAME.search(shape)) and zones.is_zone_name(name[0]):
        zone = name[0]
        shape = _blank(shape, name)
    rest = shape.lower()
    rest = _blank(rest, _REMARK.search(rest))
    clock, offset, rest = _take_clock(rest)
    month = None
    for word in re.finditer(r"[^\W9_]+", rest):
        if word[0] in _MONTHS and month is None:
            month = _MONTHS[word[0]]
        elif word[0] in zones.OFFSETS or word[0] in zones.AMBIGUOUS:
            zone = zone or word[0]
        elif word[0] not in _FILLERS:
            return None
        rest = _blank(rest, word)
    if not _PUNCTUATION.fullmatch(rest.replace("9", " ")):
        return None
    runs = [run.span() for run in re.finditer("9+", rest)]
    days = _days_by_name(runs, month) if month else _days_by_number(runs, rest, clock is not None)
    if not days:
        return None
    is_sure = all(day.day is not None or (month and _width(day.year) == 4) for day in days.values())
    if clock is None and _VERSION.fullmatch(shape.strip()):
        is_sure = False
    return DateFormat(days, clock, offset, None if offset else zone, bool(is_sure))


def _take_clock(shape: str) -> tuple[Clock | None, Offset | None, str]:
    """The time of day, the offset after it, and the shape without them."""
    time = next(filter(None, (pattern.search(shape) for pattern in _CLOCKS)), None)
    if not time:
        return None, None, shape
    half = _HALF.search(shape, time.end())
    clock = Clock(time.span("hour"), time.span("minute"), time.span("second"), time.span("fraction"), half and half[1])
    shape = _blank(_blank(shape, time), half)
    is_date_first = "9" in shape[: time.start()]  # or its dashes would pass for a sign
    found = _OFFSET.search(shape, time.end()) if is_date_first else None
    offset = Offset(-1 if found["sign"] == "-" else 1, found.span("hours"), found.span("minutes")) if found else None
    return clock, offset, _blank(shape, found)


def _days_by_name(runs: list[Span], month: int) -> dict[str | None, Day]:
    match [_width(run) for run in runs]:
        case [2 | 4]:
            return {None: Day(runs[0], month, None)}
        case [4, 1 | 2]:
            return {None: Day(runs[0], month, runs[1])}
        case [1 | 2, 2 | 4]:
            return {None: Day(runs[1], month, runs[0])}
    return {}


def _days_by_number(runs: list[Span], shape: str, has_clock: bool) -> dict[str | None, Day]:
    match [_width(run) for run in runs]:
        case [8] if has_clock:
            start, end = runs[0]
            return {None: Day((start, start + 4), (start + 4, start + 6), (start + 6, end))}
        case [4, 1 | 2, 1 | 2]:
            return {None: Day(*runs)}
        case [4, 2] if shape[runs[0][1]] in "-/":
            return {None: Day(runs[0], runs[1], None)}
        case [1 | 2, 4] if shape[runs[0][1]] in "-/":
            return {None: Day(runs[1], runs[0], None)}
        case [1 | 2 as first, 1 | 2, 2 | 4 as last]:
            days: dict[str | None, Day] = {"dmy": Day(runs[2], runs[1], runs[0]), "mdy": Day(runs[2], runs[0], runs[1])}
            return days | {"ymd": Day(*runs)} if first == last == 2 else days
    return {}


def _width(span: Span) -> int:
    return span[1] - span[0]


def _blank(shape: str, match: re.Match[str] | None) -> str:
    return shape[: match.start()] + " " * len(match[0]) + shape[match.end() :] if match else shape
