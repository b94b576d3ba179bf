"""Each item's hazard relative to its stratum's, as a product of one factor for each feature that tells.

Unlike the scores, which each come from the model of their own day, these rate old and new items alike. So they show
whether the open items are a riskier mix than the earlier ones were.
"""

from collections.abc import Sequence

import numpy as np

from belated.evaluation.forecasting.levels import N_LEVELS

# By chance Pearson's statistic is about 1 for each degree of freedom. A feature must do this much better.
_PENALTY = 2
# Factors are shrunk twice as hard as their spread alone would ask, since what held for past items holds less for new.
_CAUTION = 2
_LEAST_PRIOR = 3.0


def risk_factors(levels: Sequence[np.ndarray], actual: np.ndarray, expected: np.ndarray) -> dict[int, np.ndarray]:
    """By the place of a feature, the factor for each of its levels. Each is fitted to what the earlier ones left.

    Args:
        levels: For each feature, every item's level.
        actual, expected: Every item's weighted events, and those that its stratum's hazard would give.
    """
    factors = {}
    for place, level in enumerate(levels):
        events = np.bincount(level, actual, N_LEVELS)
        exposure = np.bincount(level, expected, N_LEVELS)
        if (factor := _credible_ratios(events, exposure)) is not None:
            factors[place] = factor
            expected = expected * factor[level]
    return factors


def _credible_ratios(events: np.ndarray, exposure: np.ndarray) -> np.ndarray | None:
    """Actual over expected for each level, shrunk by Bühlmann's credibility; None if chance could explain them."""
    if not exposure.any():
        return None
    expected = exposure / exposure.sum() * events.sum()
    statistic = np.sum((events - expected) ** 2 / np.maximum(expected, 1))
    degrees = np.count_nonzero(expected) - 1
    if statistic <= _PENALTY * (degrees + 1):
        return None
    prior = _CAUTION * max(events.sum() / (statistic - degrees), _LEAST_PRIOR)
    return (events + prior) / (expected + prior)
