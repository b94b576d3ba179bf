"""Intervals from past misses.

A count is taken to be Poisson about its forecast times a factor, for the drift that no forecast sees coming. The log
of that factor is normal. Its scale is how far the latest past forecasts missed, beyond counting noise.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincc, ndtri

LEVEL = 0.9
# A past miss counts half for each so many later dates. The earliest forecasts had little to go on.
_HALF_LIFE = 3
# Misses count alike once their counting noise is well under this variance of the log, and less above it.
_USUAL_VARIANCE = 0.1
# The misses of all groups together count as so many of a group's own.
_POOLED_MISSES = 1.0
# Even if counting noise explains every past miss, the next can be off by this share.
_LEAST_SCALE = 0.05
# The factor is stood in for by so many of its quantiles.
_FACTOR_QUANTILES = 100
_BISECTIONS = 40


class Sums(NamedTuple):
    """For each of some groups of items: a forecast, the usual size of one event, and the most that could come.

    In counts that size is 1. In money it is the variance of the sum over its mean, so that the forecast in that unit
    has a Poisson count's noise.
    """

    expected: np.ndarray
    unit: np.ndarray
    most: np.ndarray

    @classmethod
    def of(cls, chance: np.ndarray, amount: np.ndarray, group: np.ndarray, n_groups: int) -> Sums:
        expected = np.bincount(group, chance * amount, n_groups).astype(float)
        variance = np.bincount(group, chance * amount**2, n_groups)
        unit = np.divide(variance, expected, out=np.ones(n_groups), where=variance > 0)
        return cls(expected, unit, np.bincount(group, amount, n_groups))


class Miss(NamedTuple):
    """One past forecast for some groups, and what came in each."""

    forecast: Sums
    actual: np.ndarray


def drift_scales(misses: Sequence[Miss]) -> np.ndarray:
    """For each group, the standard deviation of the log of actual over forecast, less counting noise.

    It comes from the group's own misses and, as far as those are few, from all groups'. Misses come oldest first.
    """
    excess = np.zeros(len(misses[0].actual))
    weights = np.zeros(len(excess))
    for later_dates, (forecast, actual) in enumerate(reversed(misses)):
        # Half an event on each side keeps the log finite, and all but unbiased.
        expected = forecast.expected / forecast.unit + 0.5
        came = actual / forecast.unit + 0.5
        noise = (expected - 0.5) / expected**2
        precision = (_USUAL_VARIANCE / (1 / expected + _USUAL_VARIANCE)) ** 2
        weight = (forecast.most > 0) * precision * 0.5 ** (later_dates / _HALF_LIFE)
        excess += weight * (np.log(came / expected) ** 2 - noise)
        weights += weight
    pooled = excess.sum() / weights.sum() if weights.any() else 0.0
    variance = (excess + _POOLED_MISSES * pooled) / (weights + _POOLED_MISSES)
    return np.sqrt(np.maximum(variance, 0) + _LEAST_SCALE**2)


def intervals(forecast: Sums, scales: np.ndarray, is_count: bool) -> np.ndarray:
    """A row for each group, with the low and the high end. Those of a count are whole numbers."""
    is_open = forecast.expected > 0
    expected = forecast.expected[is_open]
    unit = forecast.unit[is_open]
    most = forecast.most[is_open]
    shares = (np.arange(_FACTOR_QUANTILES) + 0.5) / _FACTOR_QUANTILES
    means = (expected / unit)[:, None] * np.exp(np.outer(scales[is_open], ndtri(shares)))
    highest = most / unit + 1
    low = _quantile(means, (1 - LEVEL) / 2, highest)
    high = _quantile(means, (1 + LEVEL) / 2, highest)
    # The smooth count's share below k + 1 is the whole count's share up to k, so it runs half an event ahead.
    ends = np.column_stack([low, high])
    ends = np.floor(ends) if is_count else (ends - 0.5) * unit[:, None]
    bounds = np.zeros((len(is_open), 2))
    bounds[is_open] = ends.clip(0, most[:, None])
    return bounds


def _quantile(means: np.ndarray, share: float, highest: np.ndarray) -> np.ndarray:
    """For each row, that of an even mixture of Poisson counts with its means, made smooth by the gamma function."""
    low = np.zeros(len(means))
    high = highest
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        is_below = gammaincc(middle[:, None], means).mean(axis=1) < share
        low = np.where(is_below, middle, low)
        high = np.where(is_below, high, middle)
    return low
