"""The likelihood of the sharp member.

An item that is at risk through a share φ of a part has its event there with the odds φ · exp(intercept + margin).
"""

import math

import numpy as np

from belated.compiled import allocating_kernel, kernel, lanes
from belated.compiled.lanes import WIDTH, load, store
from belated.learners.hindsight.sharp.exposure import N_PARTS

# Odds are held below exp(20), so that a chance of 1 keeps a hessian.
_LARGEST_MARGIN = 20.0


@kernel
def _chances(margins: np.ndarray, odds: np.ndarray, chances: np.ndarray) -> None:
    """On flat arrays of whole lanes."""
    for start in range(0, len(chances), WIDTH):
        own_odds = load(odds, start) * lanes.exp(lanes.minimum(load(margins, start), _LARGEST_MARGIN))
        store(chances, start, own_odds / (1 + own_odds))


@allocating_kernel
def fill_derivatives(
    margins: np.ndarray, odds: np.ndarray, event_part: np.ndarray, weights: np.ndarray, derivatives: np.ndarray
) -> None:
    """Each row's gradients of the log-likelihood in its margins, and then its hessians, without their sign.

    Args:
        margins, odds: An even number of rows, which may be one more than the others have. `odds` are those at margin 0.
    """
    chances = np.empty(margins.size)
    _chances(margins.ravel(), odds.ravel(), chances)
    for row, weight in enumerate(weights):
        for part in range(N_PARTS):
            chance = chances[row * N_PARTS + part]
            derivatives[row, part] = weight * ((event_part[row] == part) - chance)
            derivatives[row, N_PARTS + part] = weight * chance * (1 - chance)


@allocating_kernel
def log_odds_within_horizon(margins: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
    """Of an event in any part."""
    log_odds = np.empty(len(margins))
    for row in range(len(margins)):
        odds = 0.0
        for part in range(N_PARTS):
            own = math.exp(min(margins[row, part] + intercepts[part], _LARGEST_MARGIN))
            odds += own + odds * own
        log_odds[row] = math.log(odds + 1e-300)
    return log_odds
