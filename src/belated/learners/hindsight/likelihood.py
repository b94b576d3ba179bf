"""The logistic likelihood of "has had its event", with a level for each period of the stream."""

import numpy as np

from belated.compiled import allocating_kernel, kernel, lanes
from belated.compiled.lanes import WIDTH, load, store

N_PERIODS = 256
_PERIOD_PENALTY = 1.0


@kernel
def derivatives(
    logits: np.ndarray, outcome: np.ndarray, weights: np.ndarray, gradient: np.ndarray, curvature: np.ndarray
) -> None:
    for start in range(0, len(logits), WIDTH):
        chance, weight = 1 / (1 + lanes.exp(0 - lanes.maximum(load(logits, start), -40.0))), load(weights, start)
        store(gradient, start, weight * (load(outcome, start) - chance))
        store(curvature, start, weight * chance * (1 - chance))


@allocating_kernel
def absorb_periods(periods: np.ndarray, levels: np.ndarray, gradient: np.ndarray, curvature: np.ndarray) -> None:
    """Move each row's level towards its period's best, and take out of `gradient` all that levels could explain.

    Slopes then come from comparisons within periods alone. So a drought of events teaches them nothing, although
    some feature that grows with time could always take the blame.
    """
    pull, weight, level = np.zeros(N_PERIODS), np.full(N_PERIODS, 1e-9), np.zeros(N_PERIODS)
    for row, period in enumerate(periods):
        pull[period] += gradient[row]
        weight[period] += curvature[row]
        level[period] += curvature[row] * levels[row]
    for period in range(N_PERIODS):
        level[period] /= weight[period]
        step = (pull[period] - _PERIOD_PENALTY * level[period]) / (weight[period] + _PERIOD_PENALTY)
        level[period] += min(max(step, -1.0), 1.0)
        pull[period] /= weight[period]
    for row, period in enumerate(periods):
        gradient[row] -= curvature[row] * pull[period]
        levels[row] = level[period]
