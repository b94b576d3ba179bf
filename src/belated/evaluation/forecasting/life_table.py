"""The plain life table that forecasts are set beside: one curve for all items, with all the past weighed alike."""

from typing import NamedTuple

import numpy as np

from belated.evaluation.forecasting.snapshot import Snapshot

_TINY = np.finfo(float).tiny


class LifeTable(NamedTuple):
    """Aalen and Johansen's estimate, which is Kaplan and Meier's where no item is closed.

    Attributes:
        ages: Those at which some item ended, in rising order.
        survival, incidence: The share of items that are still open, and that have had an event: at first, and then
            after each of those ages.
    """

    ages: np.ndarray
    survival: np.ndarray
    incidence: np.ndarray

    @classmethod
    def fit(cls, known: Snapshot) -> LifeTable:
        ages, endings = np.unique(known.followed[known.is_event | known.is_closed], return_counts=True)
        delays = np.sort(known.followed[known.is_event])
        events = np.diff(np.searchsorted(delays, ages, "right"), prepend=0)
        at_risk = len(known.followed) - np.searchsorted(np.sort(known.followed), ages)
        survival = np.r_[1.0, np.cumprod(1 - endings / at_risk)]
        incidence = np.r_[0.0, np.cumsum(survival[:-1] * events / at_risk)]
        return cls(ages, survival, incidence)

    def chances(self, age: np.ndarray, later_age: np.ndarray) -> np.ndarray:
        """The chance that an item that is open at `age` has an event by `later_age`."""
        start = np.searchsorted(self.ages, age, "right")
        stop = np.searchsorted(self.ages, later_age, "right")
        return (self.incidence[stop] - self.incidence[start]) / np.maximum(self.survival[start], _TINY)
