"""Tests across data sets, as in Demšar (2006)."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import stats

LEVEL = 0.05


class Ranking(NamedTuple):
    """How some methods rank across data sets.

    Attributes:
        mean_ranks: Each method's; 1 is the best.
        friedman: The p-value of Friedman's test that all the methods rank alike.
        p_values: Those of each method's rank against the first's, after Holm's correction. The first's own is NaN.
    """

    mean_ranks: np.ndarray
    friedman: float
    p_values: np.ndarray


class Comparison(NamedTuple):
    """One method against a rival, across data sets.

    Attributes:
        difference: The mean of the method's figure less the rival's.
        wins, losses: The data sets on which the method is ahead, and behind.
        p_value: That of Wilcoxon's signed-rank test, after Holm's correction for all the method's rivals.
        verdict: "better", "worse", or "not significant".
    """

    method: str
    rival: str
    metric: str
    difference: float
    wins: int
    losses: int
    p_value: float
    verdict: str


def rank_methods(scores: np.ndarray) -> Ranking:
    """Rank the methods on each data set, and test whether their mean ranks differ.

    Args:
        scores: A row for each data set and a column for each method. Higher is better.

    >>> rank_methods(np.array([[0.9, 0.7, 0.8], [0.6, 0.5, 0.4]])).mean_ranks.tolist()
    [1.0, 2.5, 2.5]
    """
    n_sets, n_methods = scores.shape
    mean_ranks = stats.rankdata(-scores, axis=1).mean(axis=0)
    standard_error = np.sqrt(n_methods * (n_methods + 1) / (6 * n_sets))
    z = (mean_ranks[1:] - mean_ranks[0]) / standard_error
    p_values = holm(2 * stats.norm.sf(abs(z)))
    is_all_tied = not np.ptp(scores, axis=1).any()
    friedman = 1.0 if is_all_tied else float(stats.friedmanchisquare(*scores.T).pvalue)
    return Ranking(mean_ranks, friedman, np.append(np.nan, p_values))


def compare(method: str, metric: str, scores: Mapping[str, np.ndarray]) -> list[Comparison]:
    """Test one method against each of the others.

    Args:
        scores: By method, its figure on each data set. Higher is better.

    >>> [comparison] = compare("new", "auc", {"new": np.linspace(0.8, 0.9, 8), "old": np.full(8, 0.7)})
    >>> comparison.wins, comparison.verdict
    (8, 'better')
    """
    rivals = [name for name in scores if name != method]
    p_values = holm([wilcoxon(scores[method], scores[rival]) for rival in rivals])
    comparisons = []
    for rival, p_value in zip(rivals, p_values, strict=True):
        differences = scores[method] - scores[rival]
        comparison = Comparison(
            method,
            rival,
            metric,
            difference=float(differences.mean()),
            wins=int(np.count_nonzero(differences > 0)),
            losses=int(np.count_nonzero(differences < 0)),
            p_value=float(p_value),
            verdict=_verdict(differences, p_value),
        )
        comparisons.append(comparison)
    return comparisons


def _verdict(differences: np.ndarray, p_value: float) -> str:
    if p_value >= LEVEL:
        return "not significant"
    # The test is of the signed ranks, which one large difference can't turn round as it can the mean.
    signed_ranks = np.sign(differences) * stats.rankdata(abs(differences))
    return "better" if signed_ranks.sum() > 0 else "worse"


def wilcoxon(one: np.ndarray, other: np.ndarray) -> float:
    """The two-sided p-value of Wilcoxon's signed-rank test on paired figures; 1 if they are all equal."""
    return float(stats.wilcoxon(one, other).pvalue) if (one != other).any() else 1.0


def holm(p_values: np.ndarray | list[float]) -> np.ndarray:
    """Holm's step-down correction: the smallest of n p-values is multiplied by n, the next by n - 1, and so on.

    >>> holm([0.01, 0.04]).tolist()
    [0.02, 0.04]
    """
    order = np.argsort(p_values)
    multiplied = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    corrected = np.empty(len(order))
    corrected[order] = np.minimum(np.maximum.accumulate(multiplied), 1.0)
    return corrected
