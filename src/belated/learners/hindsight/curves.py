"""Fitting each feature's curve, by coordinate descent on a Newton step."""

import numpy as np

from belated.compiled import inline, kernel, lanes
from belated.compiled.lanes import WIDTH, load, store
from belated.learners.hindsight.risk import N_TERMS, term

# Slopes have a Student's t prior: weak features are held near their prior, and a strong one is let go.
_PRIOR_FREEDOM = 4.0
_LONGEST_STEP = 0.5


@inline
def _total(values: np.ndarray) -> float:
    total = lanes.full(0.0)
    for start in range(0, len(values), WIDTH):
        total += load(values, start)
    return lanes.total(total)


@inline
def _sums(z: np.ndarray, which: int, gradient: np.ndarray, curvature: np.ndarray) -> tuple[float, float, float]:
    pull, first, second = lanes.full(0.0), lanes.full(0.0), lanes.full(0.0)
    for start in range(0, len(gradient), WIDTH):
        x = term(load(z, start), which)
        weighted = x * load(curvature, start)
        pull, first, second = pull + x * load(gradient, start), first + weighted, second + x * weighted
    return lanes.total(pull), lanes.total(first), lanes.total(second)


@kernel
def descend(
    scores: np.ndarray,
    slopes: np.ndarray,
    prior: np.ndarray,
    prior_scale: float,
    gradient: np.ndarray,
    curvature: np.ndarray,
    curves: np.ndarray,
) -> float:
    """Improve each slope once, with the intercept free to follow it; give the intercept's change.

    `scores` is (feature, row). `curves` and the log-likelihood's `gradient`, which sums to 0, are kept up to date.
    """
    whole, shift = 1 + _total(curvature), 0.0
    for feature in range(len(scores)):
        for which in range(N_TERMS):
            pull, first, second = _sums(scores[feature], which, gradient, curvature)
            departure = slopes[which, feature] - (prior[feature] if which == 0 else 0.0)
            if second == 0 and departure == 0:
                continue
            mean, penalty = first / whole, (_PRIOR_FREEDOM + 1) / (_PRIOR_FREEDOM * prior_scale**2 + departure**2)
            step = (pull - penalty * departure) / (second - mean * first + penalty)
            step = min(max(step, -_LONGEST_STEP), _LONGEST_STEP)
            slopes[which, feature] += step
            shift -= step * mean
            for start in range(0, len(gradient), WIDTH):
                change = step * term(load(scores[feature], start), which)
                store(curves, start, load(curves, start) + change)
                store(gradient, start, load(gradient, start) - load(curvature, start) * (change - step * mean))
    return shift


@kernel
def largest_surprise(scores: np.ndarray, gradient: np.ndarray, curvature: np.ndarray, variance: np.ndarray) -> float:
    """The largest score statistic, in standard deviations, for a change in any feature's slope."""
    whole, total_pull, total_variance, largest = _total(curvature) + 1e-9, _total(gradient), _total(variance), 0.0
    for feature in range(len(scores)):
        z = scores[feature]
        pull, first, _ = _sums(z, 0, gradient, curvature)
        _, cross, second = _sums(z, 0, gradient, variance)
        mean = first / whole
        spread = second - 2 * mean * cross + mean * mean * total_variance
        largest = max(largest, abs(pull - mean * total_pull) / np.sqrt(spread + 2.0))
    return largest
