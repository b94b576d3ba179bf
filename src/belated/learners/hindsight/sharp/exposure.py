"""The delays of all items together: how many of the events within the horizon have shown by each age."""

from typing import NamedTuple

import numpy as np

# The cumulative hazard is known at so many quantiles of the delays, so a fixed delay is a sharp step.
_KNOTS = 33


class DelayCurve(NamedTuple):
    """Some delays in rising order, and the share of the events that have come by each. The last share is 1."""

    knots: np.ndarray
    shares: np.ndarray

    @classmethod
    def fit(cls, age: np.ndarray, delay: np.ndarray, weights: np.ndarray) -> DelayCurve:
        """`delay` is infinite where there is no event; at least one item has one."""
        knots, hazard = cumulative_hazard(age, delay, weights)
        incidence = -np.expm1(-hazard)
        return cls(knots, incidence / incidence[-1])

    def share_up_to(self, delay: np.ndarray) -> np.ndarray:
        return np.interp(delay, self.knots, self.shares)

    def share_known_at(self, age: np.ndarray) -> np.ndarray:
        """An event at this very moment is not yet known."""
        return np.where(age > self.knots[0], self.share_up_to(age), 0.0)


def cumulative_hazard(age: np.ndarray, delay: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Nelson and Aalen's estimate on groups of delays: some delays, and the cumulative hazard up to each."""
    has_event = delay < np.inf
    delays = np.sort(delay[has_event])
    knots = np.unique(delays[np.linspace(0, len(delays) - 1, _KNOTS).astype(int)])
    group = np.searchsorted(knots, np.minimum(age, delay))
    events = np.bincount(group, weights * has_event, len(knots) + 1)[:-1]
    leaving = np.bincount(group, weights, len(knots) + 1)
    entering = np.cumsum(leaving[::-1])[::-1][:-1]
    censored = leaving[:-1] - events
    censored[0] *= 2  # none of those younger than the shortest delay was at risk
    return knots, np.cumsum(events / np.maximum(entering - censored / 2, 1e-300))
