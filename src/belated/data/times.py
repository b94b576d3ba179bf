"""Times and durations as seconds, from what Python callers and command lines give."""

import math
import re
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np

from belated.data.features import is_missing
from belated.errors import InputError

DAY = 86_400.0
Duration = str | float | timedelta | np.timedelta64

_UNITS = {"w": 7 * DAY, "d": DAY, "h": 3_600.0, "m": 60.0, "s": 1.0}
_DURATION = re.compile(
    r"(\d+\.?\d*|\.\d+) *(w(?:eeks?)?|d(?:ays?)?|h(?:ours?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)",
    re.IGNORECASE,
)


def as_duration(value: Duration, name: str) -> float:
    """Seconds, from a number of them, a timedelta, or text such as `15d`.

    >>> as_duration("1.5h", "wait")
    5400.0
    """
    if isinstance(value, timedelta | np.timedelta64):
        seconds = value / np.timedelta64(1, "s") if isinstance(value, np.timedelta64) else value.total_seconds()
    elif isinstance(value, str):
        match = _DURATION.fullmatch(value.strip())
        seconds = float(match[1]) * _UNITS[match[2][0].lower()] if match else math.nan
    else:
        seconds = value if isinstance(value, int | float | np.number) else math.nan
    if not 0 <= seconds < math.inf:
        raise InputError(f"{name} must be a duration such as 15d, 6h, 30m, 45s or 2w, not {value!r}.")
    return float(seconds)


def describe_duration(seconds: float, digits: int = 4) -> str:
    """The duration in days, or in the largest smaller unit that it fills."""
    unit = next((unit for unit in "dhm" if seconds >= _UNITS[unit]), "s")
    return np.format_float_positional(seconds / _UNITS[unit], digits, fractional=False, trim="-") + unit


def as_time(value: Any, name: str) -> float:
    """Unix seconds, or NaN for a missing time. A date without a zone is in UTC."""
    if isinstance(value, np.timedelta64):  # NumPy counts it among the integers
        raise InputError(f"{name} must be Unix seconds or a date, not the duration {value!r}.")
    if isinstance(value, float | int | np.number):
        return float(value)
    if is_missing(value):
        return math.nan
    if isinstance(value, np.datetime64):
        return float(as_times(np.array([value]), name)[0])
    if isinstance(value, datetime):
        return (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day, tzinfo=UTC).timestamp()
    try:
        return as_time(datetime.fromisoformat(value.strip()), name)
    except (AttributeError, TypeError, ValueError):
        try:
            return float(value)
        except (TypeError, ValueError):
            raise InputError(f"{name} must be Unix seconds or an ISO date, not {value!r}.") from None


def as_times(values: Any, name: str) -> np.ndarray:
    """`as_time` for a sequence."""
    if hasattr(values, "to_numpy") and getattr(values.dtype, "tz", None):  # pandas would box each one
        values = values.to_numpy("datetime64[us]")
    times = np.asarray(values) if hasattr(values, "dtype") else np.array(values, dtype=object)
    if times.ndim != 1 or times.dtype.kind in "mb":
        raise InputError(f"{name} must hold one time for each item, as Unix seconds or dates.")
    if times.dtype.kind == "M":
        return (times.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")
    if times.dtype.kind in "iuf":
        return np.require(times, float, ("C", "W"))
    return np.array([as_time(time, f"Row {row} of {name}") for row, time in enumerate(times.tolist())], float)


def as_moment(value: Any, name: str) -> float:
    """`as_time`, for a time that must be given."""
    time = as_time(value, name)
    if not math.isfinite(time):
        raise InputError(f"{name} must be Unix seconds or an ISO date, not {value!r}.")
    return time
