"""Cohorts: the items that arrived in one calendar period, in UTC."""

import numpy as np

from belated.data.durations import DAY, MONTH, YEAR
from belated.errors import InputError
from belated.evaluation.groups import Segments

PERIODS = {"day": DAY, "week": 7 * DAY, "month": MONTH, "quarter": 3 * MONTH, "year": YEAR}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
# By default the open items fall into at most about so many cohorts.
_MOST_OPEN_COHORTS = 10
# The first day of 1970 was a Thursday, and weeks start on Monday.
_DAYS_SINCE_MONDAY = 3
# NumPy's calendar ends not far past this many days from 1970.
_FURTHEST_DAY = 1e12


def default_period(horizon: float) -> str:
    return next((name for name, length in PERIODS.items() if horizon <= _MOST_OPEN_COHORTS * length), "year")


def require_period(period: str | None) -> None:
    if period not in (None, *PERIODS):
        raise InputError(f"period must be one of {', '.join(PERIODS)}; not {period!r}.")


def cohorts_of(time: np.ndarray, period: str) -> Segments:
    """The periods that have items, oldest first. A week is labelled by its Monday.

    >>> cohorts_of(np.array([0.0, 100 * DAY]), "quarter").labels
    ['1970-Q1', '1970-Q2']
    """
    days = np.floor(time / DAY).clip(-_FURTHEST_DAY, _FURTHEST_DAY).astype(np.int64)
    if period in _MONTHS:
        months = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
        starts = (months - months % _MONTHS[period]).astype("datetime64[M]")
    elif period == "week":
        starts = (days - (days + _DAYS_SINCE_MONDAY) % 7).astype("datetime64[D]")
    else:
        starts = days.astype("datetime64[D]")
    distinct, places = np.unique(starts, return_inverse=True)
    return Segments(period, [_label(str(start), period) for start in distinct], places)


def _label(start: str, period: str) -> str:
    year, _, month = start.rpartition("-")
    if period == "quarter":
        return f"{year}-Q{int(month) // 3 + 1}"
    return year if period == "year" else start
