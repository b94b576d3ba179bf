"""How far off the past forecasts were, beside the plain life table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from belated.evaluation.forecasting.backtest import Trial

_CONFIDENCE = 0.95
_LEAST_BLOCKS = 3


class Comparison(NamedTuple):
    """An error is the sum of the absolute misses over the sum of the events that came; None if none came.

    Attributes:
        is_clear: Whether the difference between the two is more than chance could explain.
    """

    error: float | None
    life_table_error: float | None
    is_clear: bool


def compare(trials: Sequence[Trial], window: float) -> Comparison:
    """How far the past forecasts and the plain life table were off, and whether chance could explain the gap."""
    actual = np.array([trial.actual for trial in trials])
    if not actual.any():
        return Comparison(None, None, False)
    misses = np.abs(actual - [trial.forecast for trial in trials])
    plain_misses = np.abs(actual - [trial.life_table for trial in trials])
    dates = np.array([trial.date for trial in trials])
    is_clear = _differs_from_zero(plain_misses - misses, (dates[-1] - dates) // window)
    return Comparison(float(misses.sum() / actual.sum()), float(plain_misses.sum() / actual.sum()), is_clear)


def _differs_from_zero(leads: np.ndarray, block: np.ndarray) -> bool:
    """Student's test on the sums of blocks, since forecasts less than a window apart are about the same events."""
    sums = np.bincount(np.unique(block, return_inverse=True)[1], leads)
    if len(sums) < _LEAST_BLOCKS:
        return False
    standard_error = sums.std(ddof=1) / np.sqrt(len(sums))
    return bool(abs(sums.mean()) > stdtrit(len(sums) - 1, (1 + _CONFIDENCE) / 2) * standard_error)
