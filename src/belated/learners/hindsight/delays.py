"""How long events take: a life table in which "no event yet" is right-censoring.

The table is kept as offsets: for each step of age, the log-odds that an average item has had its event by then.
"""

import math

import numpy as np

from belated.compiled import allocating_kernel, lanes
from belated.compiled.arrays import zeros
from belated.compiled.lanes import WIDTH, load, store

# Ages are measured on a log scale, in steps of a factor √2, so that one table serves delays of seconds and of years.
# It runs from 2^-25.5 to 2^18 horizons, and the horizon falls exactly on a step.
N_STEPS = 88
HORIZON_STEP = 52
_STEPS_PER_DOUBLING = 2
# In horizons, both far outside the table. They keep a logarithm finite.
_LEAST_AGE = 1e-100
_GREATEST_AGE = 1e100

# Each step's hazard has a gamma prior, whose mean is the previous step's hazard times _HAZARD_DECAY. Past the oldest
# item there is only the prior, so the hazard dies away geometrically and some items never have an event.
_HAZARD_DECAY = 0.87
# The prior weighs as much as this many events.
_PRIOR_EVENTS = 2.0
# But no more than this many items, or a hazard near 0 would outweigh a step that many items have passed through.
_MAX_PRIOR_EXPOSURE = 200.0

# These keep the log-odds finite.
_LOG_ODDS_AT_AGE_ZERO = -30.0
_MAX_CUMULATIVE_HAZARD = 30.0
_MIN_ODDS = 1e-9

# The log-odds at the horizon are held within this of those at the greatest age. Where hardly any event comes
# that soon, the level of the scores would otherwise follow a few events, and spoil the ranking across time.
_MAX_HORIZON_GAP = 4.0
# Each event within the horizon widens that gap by this much, so it soon plays no part.
_GAP_OF_AN_EVENT = 0.2


@allocating_kernel
def age_steps(age: np.ndarray, horizon: float) -> np.ndarray:
    """Each age as a fractional step of the life table, from 1 to just under N_STEPS."""
    steps = zeros(len(age) + WIDTH, np.float64)  # with room for the last lanes
    for row in range(len(age)):
        steps[row] = age[row]
    for start in range(0, len(age), WIDTH):
        in_horizons = lanes.minimum(lanes.maximum(load(steps, start) / horizon, _LEAST_AGE), _GREATEST_AGE)
        unbounded = lanes.log(in_horizons) * (_STEPS_PER_DOUBLING / math.log(2)) + HORIZON_STEP
        store(steps, start, lanes.minimum(lanes.maximum(unbounded, 1.0), N_STEPS - 1e-9))
    return steps[: len(age)]


def horizon_offset(offsets: np.ndarray, n_events_within: int) -> float:
    """The offset that scores use: that at the horizon, unless it rests on few events and lies far below the last."""
    ever = min(offsets[-1], 0.0)
    return max(offsets[HORIZON_STEP], ever - _MAX_HORIZON_GAP - _GAP_OF_AN_EVENT * n_events_within)


def offsets_at(offsets: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The offsets at fractional `steps`. Within a step the hazard is constant, so it is the odds that are linear."""
    return _interpolated_log(np.exp(offsets), steps)


@allocating_kernel
def _interpolated_log(values: np.ndarray, steps: np.ndarray) -> np.ndarray:
    found = zeros(len(steps) + WIDTH, np.float64)  # with room for the last lanes
    for row, step in enumerate(steps):
        below = np.uint8(step)
        found[row] = values[below] + (step - below) * (values[below + 1] - values[below])
    for start in range(0, len(steps), WIDTH):
        store(found, start, lanes.log(load(found, start)))
    return found[: len(steps)]


@allocating_kernel
def fit_offsets(ends: np.ndarray, has_event: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The offsets for steps 0 to N_STEPS, from a hazard that is constant within each step.

    Args:
        ends: The fractional step at which each item had its event, or was censored.
        has_event: 1 for an event, and 0 for censoring.
        weights: The sample weights.
    """
    # Entry s of each array covers the ages from step s − 1, not included, to step s.
    events = zeros(N_STEPS + 1, np.float64)
    exits = zeros(N_STEPS + 1, np.float64)
    exposure_of_exits = zeros(N_STEPS + 1, np.float64)
    at_risk = 0.0
    for row, end in enumerate(ends):
        last = np.uint8(np.ceil(end - 1e-9))
        events[last] += weights[row] * has_event[row]
        exits[last] += weights[row]
        exposure_of_exits[last] += weights[row] * (end - (last - 1))
        at_risk += weights[row]

    offsets = zeros(N_STEPS + 1, np.float64)
    offsets[0] = _LOG_ODDS_AT_AGE_ZERO
    hazard = 0.0
    cumulative_hazard = 0.0
    for step in range(1, N_STEPS + 1):
        at_risk -= exits[step]
        exposure = max(at_risk, 0.0) + exposure_of_exits[step]
        prior_exposure = min(_PRIOR_EVENTS / (_HAZARD_DECAY * hazard + 1e-12), _MAX_PRIOR_EXPOSURE)
        prior_events = prior_exposure * _HAZARD_DECAY * hazard
        hazard = (events[step] + prior_events) / (exposure + prior_exposure)
        cumulative_hazard = min(cumulative_hazard + hazard, _MAX_CUMULATIVE_HAZARD)
        odds = np.expm1(cumulative_hazard)  # (1 − S) / S, where the survival S is exp(−cumulative hazard)
        offsets[step] = np.log(odds + _MIN_ODDS)
    return offsets
