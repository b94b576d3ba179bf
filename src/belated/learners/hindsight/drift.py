"""The test for drift: whether the latest items call for another slope in some feature."""

import numpy as np

from belated.learners.hindsight import curves

# In standard deviations. It is high because every feature is tested at every refit.
_CRITICAL_VALUE = 4.5
# Items that come together often share a fate, such as a group's bookings. The test allows for that in runs so long.
_ITEMS_IN_A_RUN = 40
_TINY = 1e-9


def has_drifted(
    z_scores: np.ndarray,
    gradient: np.ndarray,
    hessian: np.ndarray,
    sample_weight: np.ndarray,
    recency: np.ndarray,
    items_since: np.ndarray,
) -> bool:
    """By a score test of each feature's linear slope.

    Args:
        z_scores: Laid out as (feature, row).
        recency: How much each row counts in the test.
        items_since: How many items have come after each row's.
    """
    # The mean of two estimates: the empirical one shows the noise of sampling, and the model's holds up when
    # events are few.
    empirical_variance = gradient**2
    model_variance = hessian * np.minimum(sample_weight, 1)
    variance = recency**2 * (empirical_variance + model_variance) / 2
    statistics = curves.score_statistics(z_scores, gradient * recency, hessian * recency, variance)
    for feature in (statistics > _CRITICAL_VALUE).nonzero()[0]:
        values = np.nan_to_num(z_scores[feature, : len(gradient)])
        centred = values - np.sum(hessian * values) / (hessian.sum() + _TINY)
        design_effect = _design_effect(gradient * centred, items_since // _ITEMS_IN_A_RUN)
        if statistics[feature] > _CRITICAL_VALUE * np.sqrt(design_effect):
            return True
    return False


def _design_effect(terms: np.ndarray, run: np.ndarray) -> float:
    """How many times the variance of the terms' sum exceeds that of independent ones, as runs of them go together."""
    _, run_of_row = np.unique(run, return_inverse=True)
    return max(np.square(np.bincount(run_of_row, terms)).sum() / (np.square(terms).sum() + _TINY), 1.0)
