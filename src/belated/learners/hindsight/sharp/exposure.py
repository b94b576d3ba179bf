"""The horizon in parts of equal cumulative hazard, and how much of each part an item has lived through.

Each part has a hazard of its own for each item, which is how the delay comes to depend on the item.
"""

from typing import NamedTuple

import numpy as np

# Four gradients and four hessians fill one vector register.
N_PARTS = 4
NO_EVENT = -1
# The cumulative hazard is known at so many quantiles of the delays, so a fixed delay is a sharp step.
_KNOTS = 33
# An event shows that its part was entered, however little of it the life table has counted.
_LEAST_EXPOSURE = 0.01


class Exposure(NamedTuple):
    """For each item of a sample:

    Attributes:
        lived: The share of the horizon's cumulative hazard that its age has passed.
        by_part: Its share of each part, up to the part of its event.
        event_part: That part, or `NO_EVENT`.
    """

    lived: np.ndarray
    by_part: np.ndarray
    event_part: np.ndarray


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


def exposure_of(age: np.ndarray, delay: np.ndarray, weights: np.ndarray) -> Exposure:
    """`delay` is infinite where there is no event; at least one item has one."""
    knots, hazard = cumulative_hazard(age, delay, weights)
    shares = hazard / hazard[-1]
    # An event at this very moment is not yet known.
    lived = np.where(age > knots[0], np.interp(age, knots, shares), 0.0)
    events = np.flatnonzero(delay < np.inf)
    parts = np.clip(np.ceil(N_PARTS * np.interp(delay[events], knots, shares)) - 1, 0, N_PARTS - 1).astype(np.int64)
    event_part = np.full(len(age), NO_EVENT)
    event_part[events] = parts
    by_part = np.clip(N_PARTS * lived[:, None] - np.arange(N_PARTS), 0, 1)
    by_part[events] *= np.arange(N_PARTS) <= parts[:, None]
    by_part[events, parts] = np.maximum(by_part[events, parts], _LEAST_EXPOSURE)
    return Exposure(lived, by_part, event_part)
