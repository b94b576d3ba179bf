"""The IML paper's Figures 5 to 8, and the gains that its text quotes beside ours."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from belated.experiments.iml import METHODS, RATES, RATIOS
from belated.experiments.sources import TABLES, name_of
from belated.report import charts
from belated.report.page import Page, Part

_METRICS = {"pd": "PD", "f1": "F1", "auc": "AUC"}
_GROUPS = {name_of(file): file.partition("/")[0].upper() for file in TABLES}
_EVEN_RATES = (0.2, 0.4, 0.6, 0.8)
# Section 4.4's gains in percent, at each rate: (rival, metric, group, rates, gains).
_PUBLISHED = [
    ("knn", "auc", "NASA", _EVEN_RATES, (6.8, 12.7, 9.3, 10.7)),
    ("knn", "f1", "NASA", _EVEN_RATES, (38.1, 32.7, 22.4, 22.5)),
    ("knn-1", "pd", "UCI", _EVEN_RATES, (2.1, 1.2, 1.3, 2.2)),
    ("knn-1", "f1", "UCI", _EVEN_RATES, (0.6, 1.7, 2.7, 2.6)),
    ("knn-2", "auc", "NASA", _EVEN_RATES, (1.2, 0.2, 0.8, 0.1)),
    ("nsglp", "f1", "UCI", RATES, (20.4, 29.8, 31.5, 31, 23.3, 22.3, 18.3, 19.2)),
    ("cddl", "auc", "NASA", RATES, (140.2, 143.2, 146.5, 157.3, 162.4, 180.4, 184.5, 210.3)),
]


class _Results:
    def __init__(self, rows: list[dict[str, Any]]) -> None:
        self.rows: dict[tuple[str, str, float], list[dict[str, Any]]] = defaultdict(list)
        for row in rows:
            for scope in (row["dataset"], _GROUPS[row["dataset"]], "all"):
                self.rows[scope, row["method"], row["rate"]].append(row)
        self.datasets = list(dict.fromkeys(row["dataset"] for row in rows))
        self.groups = list(dict.fromkeys(map(_GROUPS.__getitem__, self.datasets)))

    def by_rate(self, scope: str, method: str, metric: str, rates: Sequence[float] = RATES) -> np.ndarray:
        return np.array([np.mean([row[metric] for row in self.rows[scope, method, rate]]) for rate in rates])


def iml_page(rows: list[dict[str, Any]], notes: list[str]) -> Page:
    results = _Results(rows)
    names = "iml-paper takes the test rows as its queries, and iml the training rows. "
    names += "knn-1 and knn-2 follow so many metric passes."
    parts = [Part("The paper's gains", "The mean relative gain over the rates that the paper quotes.", _gains(results))]
    for metric, heading in _METRICS.items():
        scopes = [*results.datasets, *results.groups]
        table = [
            [scope, *(f"{results.by_rate(scope, method, metric).mean():.3f}" for method in METHODS)] for scope in scopes
        ]
        parts.append(Part(heading, f"The mean over the labelled rates. {names}", [["data", *METHODS], *table]))
    figures = {
        "Figure 5: IML and its rivals": ("iml-paper", "iml", "nsglp", "cddl", "ensemble"),
        "Figure 6: IML and kNN": ("iml-paper", "iml", "knn-1", "knn-2", "knn"),
    }
    for title, methods in figures.items():
        parts += [
            charts.chart(f"{title}, {group}", "", partial(_draw_rates, results, group, methods), 3)
            for group in results.groups
        ]
    passes = Counter(row["n_iter"] for row in rows if row["method"] == "iml-paper")
    counts = range(1, max(passes) + 1)
    draw = partial(
        charts.bars,
        labels=list(map(str, counts)),
        heights=[passes[n] for n in counts],
        x_label="passes",
        y_label="runs",
    )
    parts.append(
        charts.chart(
            "Figure 7: passes until the selection settles",
            f"{passes[2] / passes.total():.0%} of runs stop at two.",
            draw,
        )
    )
    parts.append(
        charts.chart(
            "Figure 8: the matching ratio", "The mean over the labelled rates.", partial(_draw_ratios, results), 3
        )
    )
    auc = {method: results.by_rate("all", method, "auc").mean() for method in METHODS}
    verdicts = [
        f"IML's mean AUC is {auc['iml-paper']:.3f} in the paper's form and {auc['iml']:.3f} in ours, "
        f"where kNN's is {auc['knn']:.3f}.",
        f"NSGLP has {auc['nsglp']:.3f}, CDDL {auc['cddl']:.3f}, and the ensemble {auc['ensemble']:.3f}.",
    ]
    return Page("Iterative Metric Learning (Wang, Zhao, Jiang and Gao, 2018), reproduced", verdicts, notes, parts)


def _gains(results: _Results) -> list[list[str]]:
    rows = [["gain", "the paper", "iml-paper", "iml", "reproduced"]]
    for rival, metric, group, rates, published in _PUBLISHED:
        if group in results.groups:
            theirs = results.by_rate(group, rival, metric, rates)
            ours = [
                100 * np.mean(results.by_rate(group, method, metric, rates) / theirs - 1)
                for method in ("iml-paper", "iml")
            ]
            outcome = "yes" if ours[0] >= np.mean(published) else "smaller" if ours[0] > 0 else "no"
            rows.append(
                [
                    f"{_METRICS[metric]} over {rival}, {group}",
                    *(f"{each:+.1f}%" for each in (np.mean(published), *ours)),
                    outcome,
                ]
            )
    return rows


def _draw_rates(results: _Results, group: str, methods: Sequence[str], *panels: Any) -> None:
    for axes, (metric, heading) in zip(panels, _METRICS.items(), strict=True):
        series = {method: (np.multiply(RATES, 100), results.by_rate(group, method, metric)) for method in methods}
        charts.plot(axes, series, "rows labelled, %", heading, marker="o", markersize=3)


def _draw_ratios(results: _Results, *panels: Any) -> None:
    for axes, (metric, heading) in zip(panels, _METRICS.items(), strict=True):
        means = {
            group: [results.by_rate(group, method, metric).mean() for method in RATIOS.values()]
            for group in results.groups
        }
        charts.plot(
            axes,
            {group: (list(RATIOS), each) for group, each in means.items()},
            "matching ratio",
            heading,
            marker="o",
            markersize=3,
        )
