"""How long events take: a life table in which "no event yet" is censoring."""

import numpy as np

from belated.compiled import allocating_kernel

# Ages are measured in steps of √2, with the horizon on a step. All ages below the first step are alike.
N_STEPS = 88
HORIZON_STEP = 52
# Each step's hazard leans on the one before, faded, with the weight of some events. That also draws the tail.
_LEAN, _FADE, _MOST_LEANING_ITEMS = 2.0, 0.87, 200.0
# The log-odds at the horizon are held within this of those at the greatest age. Where hardly any event comes
# that soon, the level of the scores would otherwise follow a few events, and spoil the ranking across time.
_DEEPEST_HORIZON = 4.0


def age_steps(age: np.ndarray, horizon: float) -> np.ndarray:
    steps = 2 * np.log2(np.clip(age / horizon, 2 ** ((1 - HORIZON_STEP) / 2), 1e30)) + HORIZON_STEP
    return np.minimum(steps, N_STEPS - 1e-9)


def horizon_offset(offsets: np.ndarray) -> float:
    return max(offsets[HORIZON_STEP], offsets[-1] - _DEEPEST_HORIZON)


@allocating_kernel
def offsets_at(offsets: np.ndarray, steps: np.ndarray) -> np.ndarray:
    found = np.empty(len(steps))
    for row, step in enumerate(steps):
        whole = np.uint8(step)
        found[row] = offsets[whole] + (step - whole) * (offsets[whole + 1] - offsets[whole])
    return found


@allocating_kernel
def fit_offsets(ends: np.ndarray, has_event: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The log-odds that an average item has had its event, at each step of age.

    `ends` are the steps at which the items had their event, or were last seen without one.
    """
    events, leaving, exposure = np.zeros(N_STEPS + 1), np.zeros(N_STEPS + 1), np.zeros(N_STEPS + 1)
    at_risk = 0.0
    for row, end in enumerate(ends):
        last = np.uint8(np.ceil(end - 1e-9))
        events[last] += weights[row] * has_event[row]
        leaving[last] += weights[row]
        exposure[last] += weights[row] * (end - (last - 1))
        at_risk += weights[row]
    offsets, cumulative, hazard = np.full(N_STEPS + 1, -30.0), 0.0, 0.0
    for step in range(1, N_STEPS + 1):
        at_risk -= leaving[step]
        watched = max(at_risk, 0.0) + exposure[step]
        # A hazard near 0 must not outweigh a step that many items have passed through.
        lean = min(_LEAN / (_FADE * hazard + 1e-12), _MOST_LEANING_ITEMS)
        hazard = (events[step] + lean * _FADE * hazard) / (watched + lean)
        cumulative = min(cumulative + hazard, 30.0)
        offsets[step] = np.log(np.expm1(cumulative) + 1e-9)
    return offsets
