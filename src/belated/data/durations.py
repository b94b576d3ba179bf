"""Durations as seconds, and durations and times as text for people."""

import math
import re
from datetime import timedelta
from typing import Any

import numpy as np

from belated.errors import InputError

MINUTE = 60.0
HOUR = 3_600.0
DAY = 86_400.0
YEAR = 365 * DAY
MONTH = YEAR / 12

Duration = str | float | timedelta | np.timedelta64

_UNITS = {
    "y|yrs?|years?": YEAR,
    "mos?|months?": MONTH,
    "w|weeks?": 7 * DAY,
    "d|days?": DAY,
    "h|hours?": HOUR,
    "m|mins?|minutes?": MINUTE,
    "s|secs?|seconds?": 1.0,
}
_DURATION = re.compile(r"(?P<count>\d+\.?\d*|\.\d+) *(?P<unit>[a-z]+)")
_SHOWN_UNITS = {"d": DAY, "h": HOUR, "min": MINUTE, "s": 1.0}
# NumPy can show a time only within this many seconds of 1970.
_FURTHEST_SHOWN = 1e17


def as_duration(value: Duration, name: str) -> float:
    """Seconds, from a number of them, a timedelta, or text such as `15d`.

    >>> as_duration("1.5h", "wait")
    5400.0
    """
    seconds: Any
    if isinstance(value, np.timedelta64):
        seconds = value / np.timedelta64(1, "s")
    elif isinstance(value, timedelta):
        seconds = value.total_seconds()
    elif isinstance(value, str):
        seconds = _read_duration(value)
    else:
        seconds = value if isinstance(value, int | float | np.number) else math.nan
    if not 0 <= seconds < math.inf:
        raise InputError(f"{name} must be a duration such as 15d, 6h, 30min, 45s, 2w, 6mo or 1y, not {value!r}.")
    return float(seconds)


def refuse_minutes_for_months(value: object, name: str, span: float, usual_delay: float) -> None:
    """Refuse `12m` where the data lasts that many months, and its events do not come within a day."""
    match = _DURATION.fullmatch(value.strip().lower()) if isinstance(value, str) else None
    if not match or match["unit"] != "m" or usual_delay <= DAY:
        return
    count = match["count"]
    if span >= float(count) * MONTH > 0:
        raise InputError(
            f"{name} {value} would be minutes, but the data spans {describe_duration(span)}. "
            f"Write {count}mo for months, or {count}min for minutes."
        )


def describe_duration(seconds: float, digits: int = 4) -> str:
    """The duration in days, or in the largest smaller unit that it fills; whole years are shown as such."""
    if seconds >= YEAR and seconds % YEAR == 0:
        return f"{seconds // YEAR:.0f}y"
    unit = next((unit for unit, length in _SHOWN_UNITS.items() if seconds >= length), "s")
    return np.format_float_positional(seconds / _SHOWN_UNITS[unit], digits, fractional=False, trim="-") + unit


def describe_time(seconds: float) -> str:
    """The date in UTC, with its time of day unless that is midnight."""
    if not abs(seconds) < _FURTHEST_SHOWN:
        return f"{seconds:g}"
    return str(np.datetime64(math.floor(seconds), "s")).replace("T", " ").removesuffix(" 00:00:00")


def _read_duration(text: str) -> float:
    if match := _DURATION.fullmatch(text.strip().lower()):
        for spellings, length in _UNITS.items():
            if re.fullmatch(spellings, match["unit"]):
                return float(match["count"]) * length
    return math.nan
