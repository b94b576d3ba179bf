"""Times that are numbers: Unix time in any unit, counts of days, and dates run together such as 20240131."""

from typing import NamedTuple

import numpy as np

from belated.data.dates import start_of_day, time_of_day
from belated.data.durations import DAY, describe_time

UNIX = "unix"  # seconds, or whichever finer unit gives a time after 1973
LEAST_UNIX_TIME = 1e8  # in 1973; a smaller number counts from some other start
SPREADSHEET_ORIGIN = -25_569 * DAY  # 30 December 1899
# From 1954 to 2064. As Unix seconds, all of these would lie in eleven hours of 1970.
_SPREADSHEET_DAYS = range(20_000, 60_000)
# From 1982 to 2064 for a spreadsheet, and past 2050 if counted from 1970.
_SURELY_SPREADSHEET_DAYS = range(30_000, 60_000)
# 1e11 seconds is the year 5138, and 1e11 milliseconds is 1973.
_LEAST_IN_UNIT = {"s": 0.0, "ms": 1e11, "us": 1e14, "ns": 1e17}
_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}

_WHOLE_DATE = "YYYYMMDDhhmmss"
# For each way to run a date together, how many distinct values must fit it before it is believed.
# The short ones could be seconds from some start, and YYYYMMDDhh could be Unix seconds in the 2030s.
_COMPACT = {"YYYY": 3, "YYYYMM": 3, "YYYYMMDD": 1, "YYYYMMDDhh": 20, "YYYYMMDDhhmm": 1, _WHOLE_DATE: 1}
_COMPACT_YEARS = range(1900, 2200)
_LEAST_SHARE_THAT_FITS = 0.9
_SAMPLE = 2_000
_MEAN_YEAR = 365.25 * DAY

LEAST_UNIX_MILLISECONDS = _LEAST_IN_UNIT["ms"]


class TimeUnit(NamedTuple):
    """How a number stands for a time: a name from `TIME_UNITS`, `UNIX`, or a pattern such as YYYYMMDD."""

    name: str
    origin: float = 0.0

    def seconds(self, numbers: np.ndarray) -> np.ndarray:
        """Unix seconds, and NaN where a number is no such time."""
        if self.name in _COMPACT:
            return _read_compact(numbers)
        if self.name == "days":
            return np.round(numbers * DAY, decimals=3) + self.origin  # a fraction of a day is not exact
        if self.name != UNIX:
            return _in_seconds(numbers, self.name) + self.origin
        seconds = numbers
        sizes = abs(numbers)
        for name, least in list(_LEAST_IN_UNIT.items())[1:]:
            if not (is_finer := sizes >= least).any():
                break
            seconds = np.where(is_finer, _in_seconds(numbers, name), seconds)
        return seconds

    def seconds_of_one(self, number: float) -> float:
        """As `seconds`, without an array's cost where the unit allows."""
        if self.name in ("s", "ms", "us"):
            return number / _PER_SECOND[self.name] + self.origin
        if self.name == UNIX and abs(number) < _LEAST_IN_UNIT["ms"]:
            return number
        if self.name == UNIX and abs(number) < _LEAST_IN_UNIT["us"]:
            return number / _PER_SECOND["ms"]
        return self.seconds(np.array([number])).item()

    def is_bare_one(self, number: float) -> bool:
        return self.name in _COMPACT and number < 10 ** len("YYYYMMDD")

    def is_bare(self, numbers: np.ndarray) -> np.ndarray:
        """Which numbers name a day and no time of day."""
        if self.name in _COMPACT:
            return numbers < 10 ** len("YYYYMMDD")
        return np.zeros(len(numbers), bool)

    def describe(self) -> str:
        if self.name == UNIX:
            return "Unix time"
        if self.name in _COMPACT:
            return self.name
        if self == TimeUnit("days", SPREADSHEET_ORIGIN):
            return "a spreadsheet's day numbers"
        unit = "seconds" if self.name == "s" else self.name
        return f"{unit} from {describe_time(self.origin)}"


def named_unit(name: str, origin: float | None, numbers: np.ndarray) -> TimeUnit:
    """The unit that the user named. With no origin it counts from 1970, but for a spreadsheet's days."""
    if origin is None and name == "days" and _fit(_sample(numbers), _SURELY_SPREADSHEET_DAYS):
        return TimeUnit(name, SPREADSHEET_ORIGIN)
    return TimeUnit(name, origin or 0.0)


def shown_unit(numbers: np.ndarray, could_be_small_dates: bool) -> TimeUnit:
    """The unit that some finite numbers suggest. A few strays among them do not change it.

    Args:
        could_be_small_dates: Whether numbers such as 2024 or 45322 may be dates, and not seconds.
    """
    sample = _sample(numbers)
    if could_be_small_dates and _fit(sample, _SPREADSHEET_DAYS):
        return TimeUnit("days", SPREADSHEET_ORIGIN)
    middle = str(int(abs(sample[len(sample) // 2])))
    if int(middle[: len("YYYY")]) not in _COMPACT_YEARS:  # which rules out most Unix times at once
        return TimeUnit(UNIX)
    digits = len(middle)
    for pattern, least in _COMPACT.items():
        could_fit = len(pattern) == digits and (could_be_small_dates or digits >= len("YYYYMMDD"))
        if could_fit and len(sample) >= least and _are_compact(sample):
            return TimeUnit(pattern)
    return TimeUnit(UNIX)


def _are_compact(sample: np.ndarray) -> bool:
    """Whether nearly all of some numbers are dates run together."""
    return _fit(_read_compact(sample) / _MEAN_YEAR + 1970, _COMPACT_YEARS)


def _sample(numbers: np.ndarray) -> np.ndarray:
    return np.unique(numbers[:: 1 + len(numbers) // _SAMPLE])


def _fit(values: np.ndarray, bounds: range) -> bool:
    within = int(np.count_nonzero((values > bounds.start) & (values < bounds.stop)))
    return within > 0 and within >= _LEAST_SHARE_THAT_FITS * len(values)


def _in_seconds(numbers: np.ndarray, unit: str) -> np.ndarray:
    if unit == "ns":  # a float holds no nanoseconds of our time, only their noise
        return np.round(numbers / 1e3) / 1e6
    return numbers / _PER_SECOND[unit]


def _read_compact(numbers: np.ndarray) -> np.ndarray:
    """Each number by its own count of digits, since a column may mix dates with times."""
    seconds = np.full(len(numbers), np.nan)
    for pattern in _COMPACT:
        has_its_length = (numbers >= 10 ** (len(pattern) - 1)) & (numbers < 10 ** len(pattern))
        rows = has_its_length & (numbers == np.floor(numbers))
        if rows.any():
            missing = "00000101000000"[len(pattern) :]  # the first of January, at midnight
            digits = numbers[rows].astype(np.int64) * 10 ** len(missing) + int(missing or 0)
            digits, second = np.divmod(digits, 100)
            digits, minute = np.divmod(digits, 100)
            digits, hour = np.divmod(digits, 100)
            digits, day = np.divmod(digits, 100)
            year, month = np.divmod(digits, 100)
            seconds[rows] = start_of_day(year, month, day) + time_of_day(hour, minute, second)
    return seconds
