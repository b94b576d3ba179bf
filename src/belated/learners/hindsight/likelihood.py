"""The logistic likelihood of "has had its event", with a level (an intercept) for each period of the stream."""

import numpy as np

from belated.compiled import allocating_kernel, kernel, lanes
from belated.compiled.arrays import zeros
from belated.compiled.lanes import WIDTH, load, store

# A period's number fits in a byte.
N_PERIODS = 256
# A Newton step overshoots where the hessian is small, so a level moves by at most this much at a time.
MAX_LEVEL_STEP = 1.0
# Keeps the level of a period with no events finite.
_PERIOD_L2_PENALTY = 1.0
_LEAST_HESSIAN = 1e-9
# Keeps every chance, and so the hessian, from vanishing at the low end.
_MIN_LOG_ODDS = -40.0


@kernel
def derivatives(
    log_odds: np.ndarray, outcome: np.ndarray, sample_weight: np.ndarray, gradient: np.ndarray, hessian: np.ndarray
) -> None:
    """Fill `gradient` and `hessian` with the first and minus the second derivative of each row's log-likelihood.

    They are taken with respect to the row's log-odds. All arrays have a length in whole lanes.
    """
    for start in range(0, len(log_odds), WIDTH):
        bounded = lanes.maximum(load(log_odds, start), _MIN_LOG_ODDS)
        chance = 1 / (1 + lanes.exp(0 - bounded))
        weight = load(sample_weight, start)
        store(gradient, start, weight * (load(outcome, start) - chance))
        store(hessian, start, weight * chance * (1 - chance))


@allocating_kernel
def absorb_periods(periods: np.ndarray, levels: np.ndarray, gradient: np.ndarray, hessian: np.ndarray) -> None:
    """Take a Newton step on each period's level, and centre `gradient` so that it sums to 0 within each period.

    Slopes then come from comparisons within periods alone. So a drought of events teaches them nothing, although
    some feature that grows with time could always take the blame.

    `levels` has a value for each row, since rows pass from one period to the next as the stream goes on. A period
    starts from the hessian-weighted mean of its rows' levels, and they all receive the result.
    """
    period_gradient = zeros(N_PERIODS, np.float64)
    period_hessian = zeros(N_PERIODS, np.float64)
    for period in range(N_PERIODS):
        period_hessian[period] = _LEAST_HESSIAN
    weighted_levels = zeros(N_PERIODS, np.float64)
    for row, period in enumerate(periods):
        period_gradient[period] += gradient[row]
        period_hessian[period] += hessian[row]
        weighted_levels[period] += hessian[row] * levels[row]

    new_level = zeros(N_PERIODS, np.float64)
    unpenalised_step = zeros(N_PERIODS, np.float64)
    for period in range(N_PERIODS):
        level = weighted_levels[period] / period_hessian[period]
        step = (period_gradient[period] - _PERIOD_L2_PENALTY * level) / (period_hessian[period] + _PERIOD_L2_PENALTY)
        new_level[period] = level + min(max(step, -MAX_LEVEL_STEP), MAX_LEVEL_STEP)
        unpenalised_step[period] = period_gradient[period] / period_hessian[period]

    for row, period in enumerate(periods):
        gradient[row] -= hessian[row] * unpenalised_step[period]
        levels[row] = new_level[period]
