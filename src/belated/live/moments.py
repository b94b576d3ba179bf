"""One item's time, or one event's. The usual ones are read at once; any other is left to the reader."""

from datetime import date, datetime
from typing import Any

import numpy as np

from belated.data.durations import DAY, YEAR
from belated.data.schema import Column
from belated.data.survey import as_seconds
from belated.data.time_units import LEAST_UNIX_TIME, UNIX

_NUMBER_TYPES = frozenset({float, int, np.float64, np.int64})
# This near the clock, a number can only be seconds, and no time is a placeholder.
_NEAR = YEAR
_ISO_DATE_LENGTH = len("2024-01-31")
_ISO_START = slice(4, 8, 3)  # where an ISO date has its dashes


def usual_item_time(at: Any, column: Column | None, clock: float) -> float | None:
    """Unix seconds, if reading `at` tells nothing new about the items' times."""
    seconds = _seconds(at, column, clock)
    return seconds if seconds is not None and column and (column.has_time_of_day or seconds % DAY == 0) else None


def usual_event_time(at: Any, column: Column | None, items: Column | None, clock: float) -> float | None:
    """Unix seconds, if reading `at` tells nothing new, and it is no bare date beside items with a time of day."""
    seconds = _seconds(at, column, clock)
    if seconds is None or column is None or not (items and items.has_time_of_day):
        return seconds
    return seconds if seconds % DAY and column.has_time_of_day is not None else None


def _seconds(at: Any, column: Column | None, clock: float) -> float | None:
    if column is None:
        return None
    if type(at) in _NUMBER_TYPES:
        if column.time_unit not in (UNIX, "s") or column.time_origin:
            return None
        seconds = float(at)
    elif isinstance(at, date) and at == at:  # pandas's NaT equals nothing
        seconds = as_seconds(at)
    elif isinstance(at, str) and len(at) >= _ISO_DATE_LENGTH and at[_ISO_START] == "--":
        try:
            seconds = as_seconds(datetime.fromisoformat(at))
        except ValueError:
            return None
    else:
        return None
    could_be_a_gap = column.gaps and (seconds % DAY == 0 or seconds < LEAST_UNIX_TIME)
    return seconds if abs(seconds - clock) < _NEAR and seconds > 0 and not could_be_a_gap else None
