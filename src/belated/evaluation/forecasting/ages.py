"""The bands of age in which hazards are estimated."""

from typing import NamedTuple

import numpy as np

from belated.evaluation.forecasting.snapshot import Snapshot

# The horizon is cut at so many quantiles of the events' delays, and as many of the closings'.
_QUANTILES = 32
# And into so many equal lengths, so that no band is long where endings are few.
_EQUAL_LENGTHS = 16


class Position(NamedTuple):
    """Some ages, each as its band and the share of that band's endings that come no later."""

    band: np.ndarray
    passed: np.ndarray


class AgeBands(NamedTuple):
    """Each band runs from the edge before it, exclusive, to its own edge.

    Attributes:
        endings: The ages at which items are known to have ended, in rising order.
    """

    edges: np.ndarray
    endings: np.ndarray

    @classmethod
    def fit(cls, known: Snapshot) -> AgeBands:
        edges = [known.horizon * np.arange(1, _EQUAL_LENGTHS + 1) / _EQUAL_LENGTHS]
        for has_ended in (known.is_event, known.is_closed):
            ages, repeats = np.unique(quantiles(known.followed[has_ended], _QUANTILES), return_counts=True)
            # A delay that many items share, such as a fixed one, gets a band to itself.
            is_shared = (repeats > 1) & (np.count_nonzero(has_ended) >= _QUANTILES) & (ages > 0)
            edges += [ages, np.nextafter(ages[is_shared], 0)]
        return cls(np.unique(np.concatenate(edges)), np.sort(known.followed[known.is_event | known.is_closed]))

    @property
    def starts(self) -> np.ndarray:
        return np.r_[0.0, self.edges[:-1]]

    def locate(self, age: np.ndarray) -> Position:
        """Each age's band, and how far through that band's endings it lies. No age may pass the horizon."""
        band = np.searchsorted(self.edges, age)
        ended_before = np.r_[0, np.searchsorted(self.endings, self.edges, "right")]
        ended_in_band = np.searchsorted(self.endings, age, "right") - ended_before[band]
        return Position(band, ended_in_band / np.maximum(np.diff(ended_before), 1)[band])


def quantiles(values: np.ndarray, count: int) -> np.ndarray:
    """The highest value in each of `count` equal shares of the values; none if there are no values."""
    if len(values) == 0:
        return values
    return np.sort(values)[np.arange(1, count + 1) * (len(values) - 1) // count]
