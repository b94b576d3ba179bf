"""One item's time, or one event's. The usual ones are read at once; any other is left to the reader."""

from datetime import date, datetime
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from belated.data.dates import read_dates
from belated.data.durations import DAY, YEAR
from belated.data.placeholders import ROUND_DATES, ROUND_NUMBERS
from belated.data.reader import gap_numbers
from belated.data.schema import Column
from belated.data.shapes import Shapes
from belated.data.survey import as_moment, as_seconds
from belated.data.time_units import LEAST_UNIX_MILLISECONDS, UNIX, TimeUnit

_NUMBER_TYPES = frozenset({float, int, np.float64, np.int64})
_ROUND_NUMBERS = frozenset(ROUND_NUMBERS.tolist())
_ROUND_DATES = frozenset(ROUND_DATES.tolist())
# This near to where it is expected, a number has the saved unit, and no date is a placeholder.
_NEAR = YEAR
# An event may well come many years after its item.
_USUAL_DELAY = 20 * YEAR

_time_unit = lru_cache(TimeUnit)


class _Time(NamedTuple):
    """`is_stated` is true of a number that is its own Unix seconds."""

    seconds: float
    is_bare: bool
    is_stated: bool


def usual_item_time(at: Any, column: Column | None, clock: float) -> float | None:
    """Unix seconds, if reading `at` tells nothing new about the items' times."""
    if _is_plain_seconds(at, column, clock, clock + _NEAR):
        return float(at)
    if column is None or (time := _read(at, column, clock, clock + _NEAR)) is None:
        return None
    return time.seconds if column.has_time_of_day or time.seconds % DAY == 0 else None


def usual_event_time(at: Any, column: Column | None, items: Column | None, near: float) -> float | None:
    """Unix seconds, if reading `at` tells nothing new. One that precedes its item is still for the reader to judge."""
    if _is_plain_seconds(at, column, near, near + _USUAL_DELAY) and at % DAY and at // DAY not in _ROUND_DATES:
        return float(at)
    if column is None or (time := _read(at, column, near, near + _USUAL_DELAY)) is None:
        return None
    if time.seconds > near + _NEAR and time.seconds // DAY in _ROUND_DATES:  # it may stand for none
        return None
    if not (items and items.has_time_of_day):
        return time.seconds
    if time.seconds % DAY:
        return time.seconds if column.has_time_of_day else None
    if column.has_time_of_day is None:
        return time.seconds if time.is_stated else None
    return time.seconds + DAY if time.is_bare or not column.has_time_of_day else time.seconds


def _is_plain_seconds(at: Any, column: Column | None, near: float, latest: float) -> bool:
    """The commonest case: a number of Unix seconds, in a column that has shown times of day."""
    if type(at) not in _NUMBER_TYPES or column is None or column.gaps or not column.has_time_of_day:
        return False
    is_unix = column.time_unit == UNIX and 0 < at < LEAST_UNIX_MILLISECONDS
    return is_unix and near - _NEAR < at < latest and at not in _ROUND_NUMBERS


def _read(at: Any, column: Column, near: float, latest: float) -> _Time | None:
    if type(at) in _NUMBER_TYPES or (type(at) is str and at.isascii() and at.isdecimal()):
        time = _read_number(float(at), column)
    elif (moment := as_moment(at)) is not None:
        time = _read_moment(moment)
    else:
        return None
    if time is None or not near - _NEAR < time.seconds < latest:
        return None
    return None if column.gaps and time.seconds in _gap_dates(column.gaps, column.date_order) else time


def _read_number(number: float, column: Column) -> _Time | None:
    if column.time_unit is None or number in _ROUND_NUMBERS:
        return None
    if column.gaps and number in gap_numbers(column.gaps, column.decimal):
        return None
    unit = _time_unit(column.time_unit, column.time_origin)
    seconds = unit.seconds_of_one(number)
    return _Time(seconds, unit.is_bare_one(number), seconds == number)


def _read_moment(moment: date) -> _Time | None:
    seconds = as_seconds(moment)
    return _Time(seconds, not isinstance(moment, datetime), False) if seconds else None  # 1970 may stand for none


@lru_cache
def _gap_dates(gaps: tuple[str, ...], date_order: str | None) -> frozenset[float]:
    return frozenset(read_dates(Shapes(gaps)).seconds[date_order or "dmy"].tolist())
