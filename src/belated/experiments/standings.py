"""Where the methods stand on one metric: their ranks and tests, as the reports of both papers show them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from belated.data.problems import counted
from belated.experiments.significance import LEVEL, Comparison, compare, rank_methods
from belated.report import charts
from belated.report.page import Page, Part

HEADINGS = {"gmean": "G-mean", "pd": "PD", "f1": "F1", "auc": "AUC"}


class Standings:
    """The ranks of some methods, and the tests against the first of them.

    Args:
        metric: A key of `HEADINGS`.
        scores: By method, its figure on each data set. Higher is better.

    >>> scores = {"a": np.array([0.9, 0.8]), "b": np.array([0.7, 0.6]), "c": np.array([0.5, 0.7])}
    >>> Standings("auc", scores).rank_rows(["a", "b", "c"])[0]
    ['mean rank', '1.00', '2.50', '2.50']
    """

    def __init__(self, metric: str, scores: Mapping[str, np.ndarray]) -> None:
        self.metric = metric
        self.control = next(iter(scores))
        ranking = rank_methods(np.column_stack(list(scores.values())))
        self.friedman = ranking.friedman
        self.mean_ranks = dict(zip(scores, ranking.mean_ranks.tolist(), strict=True))
        self.p_values = dict(zip(scores, ranking.p_values.tolist(), strict=True))
        del self.p_values[self.control]

    def rank_rows(self, methods: Sequence[str]) -> list[list[str]]:
        """Two rows for the foot of a table with a column for each of `methods`."""
        ranks = [f"{self.mean_ranks[method]:.2f}" if method in self.mean_ranks else "" for method in methods]
        p_values = [f"{self.p_values[method]:.2g}" if method in self.p_values else "" for method in methods]
        return [["mean rank", *ranks], [f"p against {self.control}", *p_values]]

    def caption(self) -> str:
        """What those rows mean."""
        return (
            f"Friedman's test on the {len(self.mean_ranks)} ranked methods gives p = {self.friedman:.2g}. "
            "The last row is after Holm's correction."
        )

    def as_document(self) -> dict[str, Any]:
        """As `--json` gives them."""
        return {
            "mean_ranks": self.mean_ranks,
            "friedman": self.friedman,
            "control": self.control,
            "p_values": self.p_values,
        }


class Report(NamedTuple):
    """A paper's page, and the findings on it that the command prints too.

    Attributes:
        claims: A header, and a row for each of the paper's claims.
        comparisons: Of each added method with every other.
    """

    page: Page
    claims: list[list[str]]
    standings: list[Standings]
    comparisons: list[Comparison]


def compare_all(method: str, scores: Mapping[str, Mapping[str, np.ndarray]]) -> list[Comparison]:
    """One method against each of the others, on each metric. `scores` is by metric, and then by method."""
    return [comparison for metric, by_method in scores.items() for comparison in compare(method, metric, by_method)]


def comparison_rows(comparisons: Sequence[Comparison]) -> list[list[str]]:
    """A header, and a row for each of one method's comparisons."""
    rows = [["against", "metric", "difference", "wins", "losses", "p", "verdict"]]
    for each in comparisons:
        figures = [f"{each.difference:+.3f}", str(each.wins), str(each.losses), f"{each.p_value:.2g}"]
        rows.append([each.rival, HEADINGS[each.metric], *figures, each.verdict])
    return rows


def comparison_part(comparisons: Sequence[Comparison]) -> Part:
    """One method's comparisons, as a table of a page."""
    caption = (
        f"Wilcoxon's signed-rank test across the data sets, at the level {LEVEL}, "
        "after Holm's correction within each metric."
    )
    return Part(f"{comparisons[0].method} against each other method", caption, comparison_rows(comparisons))


def added_verdict(method: str, metric: str, scores: Mapping[str, np.ndarray]) -> str:
    """A sentence on an added method. It names only the differences that are significant."""
    comparisons = compare(method, metric, scores)
    clauses = []
    for verdict in ("better", "worse"):
        if rivals := [each.rival for each in comparisons if each.verdict == verdict]:
            clauses.append(f"significantly {verdict} than {', '.join(rivals)}")
    finding = ", and ".join(clauses) or "not significantly different from any other method"
    return (
        f"{method} has a mean {HEADINGS[metric]} of {scores[method].mean():.3f} "
        f"on {counted(len(scores[method]), 'data set')}. It is {finding}."
    )


def charted(methods: Sequence[str], added: Sequence[str]) -> list[str]:
    """Some methods, and as many of the added ones as a chart has colours left for."""
    return [*methods, *added][: len(charts.COLOURS)]
