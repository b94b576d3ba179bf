"""Tests across data sets, as in Demšar (2006)."""

from typing import NamedTuple

import numpy as np
from scipy import stats

LEVEL = 0.05


class Ranking(NamedTuple):
    """`p_values` compare each method with the first, after Holm's correction; the first's own is NaN."""

    mean_ranks: np.ndarray
    friedman: float
    p_values: np.ndarray


def rank_methods(scores: np.ndarray) -> Ranking:
    """From (data set, method), where higher is better."""
    n_sets, n_methods = scores.shape
    ranks = stats.rankdata(-scores, axis=1).mean(axis=0)
    z = (ranks[1:] - ranks[0]) / np.sqrt(n_methods * (n_methods + 1) / (6 * n_sets))
    return Ranking(
        ranks, float(stats.friedmanchisquare(*scores.T).pvalue), np.r_[np.nan, holm(2 * stats.norm.sf(abs(z)))]
    )


def wilcoxon(one: np.ndarray, other: np.ndarray) -> float:
    return float(stats.wilcoxon(one, other).pvalue) if (one != other).any() else 1.0


def holm(p_values: np.ndarray | list[float]) -> np.ndarray:
    """Holm's step-down correction: the smallest of n p-values is multiplied by n, the next by n - 1, and so on."""
    order = np.argsort(p_values)
    multiplied = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    corrected = np.empty(len(order))
    corrected[order] = np.minimum(np.maximum.accumulate(multiplied), 1.0)
    return corrected
