"""How much say the sharp member gets, by how both members did on items that they had not yet learnt from."""

import numpy as np

from belated.learners.hindsight.risk import sigmoid
from belated.learners.hindsight.sharp.booster import Evidence, Standing

# Two members err differently, so even a weaker one helps with this share.
LEAST_SHARE = 0.5
# Its record is that of younger trees than today's, so a lead in it counts this many times.
_STRETCH = 1.5
# Below the first share of the regression's slopes it is behind, and above the second ahead.
_BEHIND = 0.2
_AHEAD = 0.6
# The first trees are poor in any stream, so it is not behind before so many items.
_ITEMS_ON_PROBATION = 16_384
# When it is behind, it is seldom refitted, and gets this share.
_SHARE_WHEN_BEHIND = 0.3
# The precisions of the priors on the level, on the sum of the two slopes, and on their difference; in events.
_PRECISIONS = np.array([30.0, 100.0, 10.0])
_NEWTON_STEPS = 2

# Of the logistic regression on both members' log-odds: its intercept, the cautious slope and the sharp one.
PRIOR = np.array([0.0, 1 - LEAST_SHARE, LEAST_SHARE])


def fit_stack(coefficients: np.ndarray, evidence: Evidence) -> np.ndarray:
    """Improve that regression, with each item's exposure as an offset."""
    entries = evidence.entries
    rows = np.flatnonzero(~np.isnan(entries["sharp"]) & (evidence.exposure > 0))
    if len(rows) == 0:
        return coefficients
    design = np.array([np.ones(len(rows)), entries["cautious"][rows], entries["sharp"][rows]])
    weights = evidence.weights[rows]
    has_event = entries["delay"][rows] < np.inf
    offsets = np.log(evidence.exposure[rows])
    typical = np.average(design[1], weights=weights)
    contrasts = np.array([[1, typical, typical], [0, 1, 1], [0, 1, -1]])
    # einsum, since BLAS would add in an order that depends on its threads.
    penalty = np.einsum("ki,k,kj->ij", contrasts, _PRECISIONS, contrasts)
    for _ in range(_NEWTON_STEPS):
        chance = sigmoid(np.einsum("i,in->n", coefficients, design) + offsets)
        gradient = np.einsum("in,n->i", design, weights * (has_event - chance)) - penalty @ (coefficients - PRIOR)
        hessian = np.einsum("in,jn->ij", design * (weights * chance * (1 - chance)), design) + penalty
        coefficients = coefficients + np.clip(np.linalg.solve(hessian, gradient), -1, 1)
    return coefficients


def standing(coefficients: np.ndarray, n_items: int) -> Standing:
    share = _share_of_slopes(coefficients)
    if share < _BEHIND and n_items >= _ITEMS_ON_PROBATION:
        return Standing.BEHIND
    return Standing.AHEAD if share > _AHEAD else Standing.LEVEL


def sharp_share(coefficients: np.ndarray, n_items: int) -> float:
    if standing(coefficients, n_items) is Standing.BEHIND:
        return _SHARE_WHEN_BEHIND
    lead = _share_of_slopes(coefficients) - LEAST_SHARE
    return float(np.clip(LEAST_SHARE + _STRETCH * lead, LEAST_SHARE, 1))


def _share_of_slopes(coefficients: np.ndarray) -> float:
    _, cautious, sharp = coefficients
    return sharp / max(cautious + sharp, 0.1)
