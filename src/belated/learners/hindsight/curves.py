"""Fitting each feature's curve, by coordinate descent on the second-order expansion of the log-likelihood."""

import numpy as np

from belated.compiled import allocating_kernel, inline, kernel, lanes
from belated.compiled.arrays import zeros
from belated.compiled.lanes import WIDTH, load, multiply_add, store
from belated.learners.hindsight.risk import LINEAR, N_BASES, basis

# Slopes have a Student's t prior. Its heavy tails hold weak features near their prior mean, and let a strong one go.
_PRIOR_DEGREES_OF_FREEDOM = 4.0
# The expansion holds only near the present slopes, so no step goes further than this.
_MAX_STEP = 0.5
# Damps the intercept's steps while the rows carry little information.
_INTERCEPT_L2_PENALTY = 1.0
# Added to a score statistic's variance, so that a handful of rows cannot make the statistic large.
_ADDED_VARIANCE = 2.0


@inline
def _total(values: np.ndarray) -> float:
    total = lanes.full(0.0)
    for start in range(0, len(values), WIDTH):
        total += load(values, start)
    return lanes.total(total)


@inline
def _moments(z: np.ndarray, which: int, gradient: np.ndarray, weight: np.ndarray) -> tuple[float, float, float]:
    """The sums of gradient·x, weight·x and weight·x² over the rows, where x is basis function `which` of `z`."""
    gradient_x = lanes.full(0.0)
    weight_x = lanes.full(0.0)
    weight_xx = lanes.full(0.0)
    for start in range(0, len(gradient), WIDTH):
        x = basis(load(z, start), which)
        weighted = x * load(weight, start)
        gradient_x = multiply_add(x, load(gradient, start), gradient_x)
        weight_x += weighted
        weight_xx = multiply_add(x, weighted, weight_xx)
    return lanes.total(gradient_x), lanes.total(weight_x), lanes.total(weight_xx)


@inline
def _l2_penalty(deviation: float, prior_scale: float) -> float:
    """The L2 penalty whose gradient equals the t prior's, for a slope at `deviation` from its prior mean."""
    return (_PRIOR_DEGREES_OF_FREEDOM + 1) / (_PRIOR_DEGREES_OF_FREEDOM * prior_scale**2 + deviation**2)


@kernel
def descend(
    z_scores: np.ndarray,
    slopes: np.ndarray,
    prior: np.ndarray,
    prior_scale: float,
    gradient: np.ndarray,
    hessian: np.ndarray,
    outputs: np.ndarray,
) -> float:
    """Take one Newton step on each slope in turn, with the intercept free to follow, and return the intercept's change.

    Args:
        z_scores: Laid out as (feature, row).
        slopes: Laid out as (basis function, feature). Updated in place.
        prior: The prior mean of each linear slope. That of the other slopes is 0.
        prior_scale: The scale of the t prior.
        gradient: Each row's, which must sum to 0. Updated in place, to first order.
        hessian: Each row's.
        outputs: Each row's sum of curves. Updated in place.
    """
    intercept_hessian = _INTERCEPT_L2_PENALTY + _total(hessian)
    intercept_change = 0.0
    for feature in range(len(z_scores)):
        for which in range(N_BASES):
            gradient_x, hessian_x, hessian_xx = _moments(z_scores[feature], which, gradient, hessian)
            prior_mean = prior[feature] if which == LINEAR else 0.0
            deviation = slopes[which, feature] - prior_mean
            if hessian_xx == 0 and deviation == 0:  # such as the missing-value slope of a feature with no gaps
                continue
            # Letting the intercept follow is the same as centring x on its hessian-weighted mean.
            mean_x = hessian_x / intercept_hessian
            centred_hessian = hessian_xx - mean_x * hessian_x
            penalty = _l2_penalty(deviation, prior_scale)
            step = (gradient_x - penalty * deviation) / (centred_hessian + penalty)
            step = min(max(step, -_MAX_STEP), _MAX_STEP)
            slopes[which, feature] += step
            intercept_change -= step * mean_x
            for start in range(0, len(gradient), WIDTH):
                x = basis(load(z_scores[feature], start), which)
                fall_in_log_odds = multiply_add(x, -step, step * mean_x)
                store(outputs, start, multiply_add(x, step, load(outputs, start)))
                store(gradient, start, multiply_add(load(hessian, start), fall_in_log_odds, load(gradient, start)))
    return intercept_change


@allocating_kernel
def score_statistics(
    z_scores: np.ndarray, gradient: np.ndarray, hessian: np.ndarray, variance: np.ndarray
) -> np.ndarray:
    """Each feature's score test for a change in linear slope, in standard deviations.

    `z_scores` is (feature, row), and `variance` is that of each row's gradient. Each feature is centred, so that
    a change in the intercept alone does not count.
    """
    total_gradient = _total(gradient)
    total_hessian = _total(hessian) + 1e-9
    total_variance = _total(variance)
    statistics = zeros(len(z_scores), np.float64)
    for feature in range(len(z_scores)):
        gradient_x, hessian_x, _ = _moments(z_scores[feature], LINEAR, gradient, hessian)
        _, variance_x, variance_xx = _moments(z_scores[feature], LINEAR, gradient, variance)
        mean_x = hessian_x / total_hessian
        centred_gradient = gradient_x - mean_x * total_gradient
        centred_variance = variance_xx - 2 * mean_x * variance_x + mean_x * mean_x * total_variance
        statistics[feature] = abs(centred_gradient) / np.sqrt(centred_variance + _ADDED_VARIANCE)
    return statistics
