"""Dates that are written out, as Unix seconds. A date without a zone is in UTC."""

from typing import Any, NamedTuple

import numpy as np

from belated.data import zones
from belated.data.date_formats import Clock, DateFormat, Day, date_format
from belated.data.durations import DAY, HOUR, MINUTE
from belated.data.options import DATE_ORDERS
from belated.data.shapes import Group, Shapes, Span

# As Windows and Oracle have it, 50 is 1950 and 49 is 2049.
_LAST_SHORT_YEAR = 49
_MICROSECOND_DIGITS = 6
# With fewer distinct dates than this, their span does not tell 24-01-31 from 31-01-24.
_LEAST_FOR_YEAR_FIRST = 10


class Dates(NamedTuple):
    """Some cells read with each order of day and month. NaN stands where a cell is no date in that order.

    Attributes:
        is_bare: The dates that have no time of day.
        is_sure: The cells that are dates even where no date is expected.
        unclear_zones: By an abbreviation that several zones share, the cells that have it. They are NaN.
    """

    seconds: dict[str, np.ndarray]
    is_bare: np.ndarray
    is_sure: np.ndarray
    unclear_zones: dict[str, list[np.ndarray]]

    @property
    def is_date(self) -> np.ndarray:
        return ~np.logical_and.reduce([np.isnan(each) for each in self.seconds.values()])

    @property
    def is_open(self) -> np.ndarray:
        """The cells such as 01/02/2024, whose time depends on the order."""
        return abs(self.seconds["dmy"] - self.seconds["mdy"]) > 0

    def allow(self, order: str) -> bool:
        """Whether every date can be read in this order."""
        return not np.isnan(self.seconds[order][self.is_date]).any()

    def shown_order(self) -> str | None:
        """The order that reads more cells than any other, if there is one."""
        counts = {order: np.count_nonzero(~np.isnan(seconds)) for order, seconds in self.seconds.items()}
        best = max(("dmy", "mdy"), key=counts.__getitem__)
        if counts["ymd"] > counts[best] or (counts["ymd"] == counts[best] and self._is_tighter_by_year(best)):
            return "ymd"
        return None if counts["dmy"] == counts["mdy"] else best

    def _is_tighter_by_year(self, rival: str) -> bool:
        """Days that are taken for years scatter the dates over decades."""
        differs = abs(self.seconds["ymd"] - self.seconds[rival]) > 0
        by_year = np.unique(self.seconds["ymd"][differs] // DAY)
        return len(by_year) >= _LEAST_FOR_YEAR_FIRST and 2 * np.ptp(by_year) * DAY < np.ptp(
            self.seconds[rival][differs]
        )


def read_dates(texts: Shapes) -> Dates:
    """Read each text in each order.

    >>> read_dates(Shapes(["2 Jan 1970", "1/2/1970 12:00:01 AM"])).seconds["mdy"].tolist()
    [86400.0, 86401.0]
    """
    count = texts.count
    seconds = {order: np.full(count, np.nan) for order in DATE_ORDERS}
    dates = Dates(seconds, np.zeros(count, bool), np.zeros(count, bool), {})
    formats = {shape: found for shape in texts.shapes if (found := date_format(shape))}
    hours_ahead = dict(zones.OFFSETS)
    for format in formats.values():
        hours_ahead |= zones.WINTER_OFFSETS.get(format.zone or "", {})
    for group in texts.groups(formats):
        format = formats[group.shape]
        if format.zone in zones.AMBIGUOUS and format.zone not in hours_ahead:
            dates.unclear_zones.setdefault(format.zone, []).append(group.places)
            continue
        dates.is_bare[group.places] = format.clock is None
        dates.is_sure[group.places] = format.is_sure
        for order, day in format.days.items():
            times = _read_times(group, format, day, hours_ahead)
            for each in DATE_ORDERS if order is None else [order]:
                seconds[each][group.places] = times
    return dates


def start_of_day(year: np.ndarray, month: Any, day: Any) -> np.ndarray:
    """Unix seconds, and NaN where the calendar has no such day."""
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    first = months.astype("datetime64[D]").astype(np.int64)
    length = (months + np.timedelta64(1, "M")).astype("datetime64[D]").astype(np.int64) - first
    exists = (year >= 1) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= length)
    return np.where(exists, (first + day - 1) * DAY, np.nan)


def time_of_day(hour: np.ndarray, minute: Any, second: Any) -> np.ndarray:
    """Seconds since midnight, and NaN where no clock shows that. 24:00 and a leap second are allowed."""
    seconds = hour * HOUR + minute * MINUTE + second
    return np.where((seconds <= DAY) & (minute < 60) & (second <= 60), seconds, np.nan)


def _read_times(group: Group, format: DateFormat, day: Day, hours_ahead: dict[str, float]) -> np.ndarray:
    year = group.integers(day.year)
    if day.year[1] - day.year[0] == 2:
        year += np.where(year <= _LAST_SHORT_YEAR, 2000, 1900)
    month = day.month if isinstance(day.month, int) else group.integers(day.month)
    seconds = start_of_day(year, month, group.integers(day.day) if day.day else 1)
    if format.clock is None:
        return seconds
    seconds += _read_clock(group, format.clock)
    if format.offset:
        offset = group.integers(format.offset.hours) * HOUR + group.integers(format.offset.minutes) * MINUTE
        seconds -= format.offset.sign * offset
    elif format.zone in hours_ahead:
        seconds -= hours_ahead[format.zone] * HOUR
    elif format.zone:
        seconds -= zones.offsets_in(format.zone, seconds)
    # In whole microseconds first, as a datetime counts, so that both give the same bits.
    return (seconds * 1e6 + _microseconds(group, format.clock.fraction)) / 1e6


def _read_clock(group: Group, clock: Clock) -> np.ndarray:
    hour = group.integers(clock.hour)
    if clock.half == "a":
        hour[hour == 12] = 0
    elif clock.half == "p":
        hour[hour < 12] += 12
    return time_of_day(hour, group.integers(clock.minute), group.integers(clock.second))


def _microseconds(group: Group, fraction: Span) -> np.ndarray:
    start, end = fraction
    digits = min(end - start, _MICROSECOND_DIGITS)
    return group.integers((start, start + digits)) * 10 ** (_MICROSECOND_DIGITS - digits)
