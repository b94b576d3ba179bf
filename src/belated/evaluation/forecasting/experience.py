"""The items that hazards are estimated from: every event, and a weighted sample of the other items."""

from typing import NamedTuple

import numpy as np

from belated.evaluation.forecasting.ages import AgeBands, Position
from belated.evaluation.forecasting.snapshot import Snapshot

# Of the items with no event, about so many are kept from each group of ages. The sampling error is then under 1%.
_SAMPLE_SIZE = 10_000
# Where those groups start, in horizons. The youngest items count for most, so they are sampled most densely.
_AGE_GROUPS = (1, 4, 16)
# Multiples of the golden ratio spread evenly over [0, 1), and fall in step with no cycle in the rows.
_GOLDEN_RATIO = (5**0.5 - 1) / 2


class Experience(NamedTuple):
    """Some rows of a snapshot, oldest first.

    Attributes:
        weight: How many items each stands for.
        exit: Where it left observation. One that ended was at risk for all of its last band.
    """

    rows: np.ndarray
    weight: np.ndarray
    age: np.ndarray
    exit: Position
    is_event: np.ndarray
    is_closed: np.ndarray
    bands: AgeBands

    @classmethod
    def sample(cls, known: Snapshot) -> Experience:
        rate = _sampling_rates(known)
        draws = np.arange(len(rate)) * _GOLDEN_RATIO
        rows = np.flatnonzero(draws - np.floor(draws) < rate)
        is_event = known.is_event[rows]
        is_closed = known.is_closed[rows]
        bands = AgeBands.fit(known)
        band, passed = bands.locate(known.followed[rows])
        exit = Position(band, np.where(is_event | is_closed, 1.0, passed))
        return cls(rows, 1 / rate[rows], known.age[rows], exit, is_event, is_closed, bands)

    def faded(self, half_life: float) -> np.ndarray:
        """The weights, halved for each half-life of an item's age."""
        return self.weight * np.exp2(-self.age / half_life)


def _sampling_rates(known: Snapshot) -> np.ndarray:
    older = [np.count_nonzero(known.age >= horizons * known.horizon) for horizons in reversed(_AGE_GROUPS)]
    sizes = np.diff([0, *older, len(known.age)])
    rate = np.repeat(_SAMPLE_SIZE / np.maximum(sizes, _SAMPLE_SIZE), sizes)
    rate[known.is_event] = 1.0
    return rate
