"""Values such as -1 and 9999-12-31, which systems write where there is no time."""

from typing import NamedTuple

import numpy as np

from belated.data.durations import DAY, YEAR

_NINES = [10.0**digits - 1 for digits in range(1, 17)]
ROUND_NUMBERS = np.array(
    [0, -1, *(-nines for nines in _NINES), *_NINES[2:], 9999_12_31, 9999_12_31_23_59_59, 2**31 - 1, 2.0**63, -(2.0**63)]
)
# The first or last days of spreadsheets, databases, Unix time and pandas, and those that people pick for "never".
ROUND_DATES = np.array(
    [
        *("0001-01-01", "1000-01-01", "1601-01-01", "1677-09-21", "1753-01-01", "1800-01-01", "1899-12-30"),
        *("1899-12-31", "1900-01-01", "1901-01-01", "1904-01-01", "1969-12-31", "1970-01-01", "2038-01-19"),
        *("2079-06-06", "2262-04-11", "4712-12-31", "9999-01-01", "9999-09-09"),
        *(f"{century}99-12-31" for century in range(20, 100)),
        *(f"{century}-01-01" for century in (2099, 2100, 2200, 2999, 3000)),
    ],
    "datetime64[D]",
).astype(float)
# A round value after the real times is no time if it lies this far beyond them, or if so many rows share it.
_BEYOND = 5 * YEAR
_LEAST_REPEATS = 3
# Any value is no time if it lies that far from the real times, and this share of all rows has it.
_LEAST_SHARE = 0.2
_SAMPLE = 1_000


class Span(NamedTuple):
    """The earliest and the latest of some times. With none, they are infinite and the wrong way round."""

    first: float = np.inf
    last: float = -np.inf

    def including(self, times: np.ndarray) -> Span:
        return Span(float(np.fmin.reduce(times, initial=self.first)), float(np.fmax.reduce(times, initial=self.last)))


def are_round_numbers(numbers: np.ndarray) -> np.ndarray:
    """The numbers that may stand for no time."""
    span = Span().including(numbers)
    within = ROUND_NUMBERS[(span.first <= ROUND_NUMBERS) & (span.last >= ROUND_NUMBERS)]
    return np.isin(numbers, within) if len(within) else np.zeros(len(numbers), bool)


def are_round(seconds: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """The times that may stand for none, by their date or by the number that they were written as."""
    span = Span().including(seconds)
    dates = ROUND_DATES[(span.first // DAY <= ROUND_DATES) & (span.last // DAY >= ROUND_DATES)]
    # Seconds from a start of the user's own all lie in 1970.
    is_round = np.isin(seconds // DAY, dates) & ~(abs(numbers) < DAY) if len(dates) else np.zeros(len(seconds), bool)
    return is_round | are_round_numbers(numbers)


def among_items(seconds: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Which items' times are placeholders: round, and far from those of the other items."""
    is_round = are_round(seconds, numbers)
    if not is_round.any():
        return is_round
    real = seconds[~is_round & ~np.isnan(seconds)]
    span = Span().including(real)
    is_far = (seconds < span.first - _BEYOND) | (seconds > span.last + _BEYOND)
    return is_round & (np.isnan(seconds) | (is_far & (len(real) >= _LEAST_REPEATS)))


def among_events(seconds: np.ndarray, numbers: np.ndarray, item_time: np.ndarray, items: Span) -> np.ndarray:
    """Which event times are placeholders for "no event".

    Args:
        item_time: The time of each event's item, or NaN.
        items: The span of all the items that are known.
    """
    # Times that count from a start of the user's own lie on a round date, 1 January 1970, and so do their items.
    is_among_items = (items.first < seconds) & (seconds < items.last + DAY)
    is_round = np.where(is_among_items, are_round_numbers(numbers), are_round(seconds, numbers))
    is_common = seconds == _commonest(seconds, item_time)
    found = is_round & np.isnan(seconds)
    if items.first > items.last or not (is_round.any() or is_common.any()):
        return found
    last = items.including(seconds[~is_round & ~is_common]).last
    for value in np.unique(seconds[(is_round | is_common) & ~found]):
        rows = seconds == value
        if is_round[rows].all():
            is_early = value < items.first or (value == items.first and (item_time[rows] > value).any())
            is_late = value > last + _BEYOND or (value > last and np.count_nonzero(rows) >= _LEAST_REPEATS)
        else:
            is_early = value < items.first
            is_late = value > last + _BEYOND
        found |= rows & (is_early or is_late)
    return found


def _commonest(seconds: np.ndarray, item_time: np.ndarray) -> float:
    """The time that a large share of the items have for their event; NaN if there is none."""
    sample = seconds[~np.isnan(item_time)][:: 1 + len(seconds) // _SAMPLE]
    values, counts = np.unique(sample[~np.isnan(sample)], return_counts=True)
    is_common = len(values) and counts.max() >= max(_LEAST_SHARE * len(sample), _LEAST_REPEATS)
    return float(values[counts.argmax()]) if is_common else np.nan
