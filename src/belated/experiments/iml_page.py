"""The IML paper's Figures 5 to 8, the gains that its text quotes beside ours, and tests across its data sets."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from belated.experiments.iml import METHODS, RATES, RATIOS, Dataset
from belated.experiments.sources import TABLES, name_of
from belated.experiments.standings import (
    HEADINGS,
    Report,
    Standings,
    added_verdict,
    charted,
    compare_all,
    comparison_part,
)
from belated.report import charts
from belated.report.page import Page, Part

_TITLE = "Iterative Metric Learning (Wang, Zhao, Jiang and Gao, 2018), reproduced"
_METRICS = ("pd", "f1", "auc")
_GROUPS = {name_of(file): file.partition("/")[0].upper() for file in TABLES}
_ALL_SETS = "all"
_EVEN_RATES = (0.2, 0.4, 0.6, 0.8)
_MARKERS = {"marker": "o", "markersize": 3}
_METHOD_NAMES = (
    "iml-paper takes the test rows as its queries, and iml the training rows. "
    "knn-1 and knn-2 follow so many metric passes."
)


class _Gain(NamedTuple):
    """IML's gain over a rival, as the paper's section 4.4 quotes it: in percent, at each of some rates."""

    rival: str
    metric: str
    group: str
    rates: Sequence[float]
    percents: Sequence[float]


_PUBLISHED = [
    _Gain("knn", "auc", "NASA", _EVEN_RATES, (6.8, 12.7, 9.3, 10.7)),
    _Gain("knn", "f1", "NASA", _EVEN_RATES, (38.1, 32.7, 22.4, 22.5)),
    _Gain("knn-1", "pd", "UCI", _EVEN_RATES, (2.1, 1.2, 1.3, 2.2)),
    _Gain("knn-1", "f1", "UCI", _EVEN_RATES, (0.6, 1.7, 2.7, 2.6)),
    _Gain("knn-2", "auc", "NASA", _EVEN_RATES, (1.2, 0.2, 0.8, 0.1)),
    _Gain("nsglp", "f1", "UCI", RATES, (20.4, 29.8, 31.5, 31, 23.3, 22.3, 18.3, 19.2)),
    _Gain("cddl", "auc", "NASA", RATES, (140.2, 143.2, 146.5, 157.3, 162.4, 180.4, 184.5, 210.3)),
]


class _Results:
    """The rows of results by scope, which is a data set, a group of them, or all."""

    def __init__(self, datasets: list[str], rows: list[dict[str, Any]]) -> None:
        self.rows: dict[tuple[str, str, float], list[dict[str, Any]]] = defaultdict(list)
        for row in rows:
            for scope in (row["dataset"], _GROUPS[row["dataset"]], _ALL_SETS):
                self.rows[scope, row["method"], row["rate"]].append(row)
        self.datasets = datasets
        self.groups = list(dict.fromkeys(_GROUPS[dataset] for dataset in self.datasets))

    def by_rate(self, scope: str, method: str, metric: str, rates: Sequence[float] = RATES) -> np.ndarray:
        return np.array([np.mean([row[metric] for row in self.rows[scope, method, rate]]) for rate in rates])

    def mean(self, scope: str, method: str, metric: str) -> float:
        return self.by_rate(scope, method, metric).mean()

    def by_dataset(self, method: str, metric: str) -> np.ndarray:
        """One figure for each data set, since its splits share rows and so are no independent trials."""
        return np.array([self.mean(dataset, method, metric) for dataset in self.datasets])


def report(datasets: dict[str, Dataset], cells: list[dict[str, Any]], added: Sequence[str], notes: list[str]) -> Report:
    """Lay out the results of the IML protocol.

    Args:
        datasets: The tables that were run, by name.
        cells: The results of `iml.cells`.
        added: The names of the user's own methods among them.
        notes: Lines for the head of the page.
    """
    rows = [row for cell in cells for row in cell["rows"]]
    results = _Results(list(datasets), rows)
    methods = [*METHODS, *added]
    scores = {metric: {method: results.by_dataset(method, metric) for method in methods} for metric in _METRICS}
    standings = [Standings(metric, scores[metric]) for metric in _METRICS]
    comparisons = {method: compare_all(method, scores) for method in (*added, "iml-paper")}
    gains = _gain_rows(results)
    figures = {
        "Figure 5: IML and its rivals": charted(("iml-paper", "iml", "nsglp", "cddl", "ensemble"), added),
        "Figure 6: IML and kNN": ["iml-paper", "iml", "knn-1", "knn-2", "knn"],
    }
    parts = [
        Part("The paper's gains", "The mean relative gain over the rates that the paper quotes.", gains),
        *(_metric_table(results, methods, each) for each in standings),
        *map(comparison_part, comparisons.values()),
    ]
    for title, shown in figures.items():
        for group in results.groups:
            draw = partial(_draw_rates, results, group, shown)
            parts.append(charts.chart(f"{title}, {group}", "", draw, len(_METRICS)))
    parts += [_figure_7(rows), _figure_8(results)]
    verdicts = [*_verdicts(results), *(added_verdict(method, "auc", scores["auc"]) for method in added)]
    page = Page(_TITLE, verdicts, notes, parts)
    return Report(page, gains, standings, [each for method in added for each in comparisons[method]])


def _verdicts(results: _Results) -> list[str]:
    auc = {method: results.mean(_ALL_SETS, method, "auc") for method in METHODS}
    return [
        f"IML's mean AUC is {auc['iml-paper']:.3f} in the paper's form and {auc['iml']:.3f} in ours, "
        f"where kNN's is {auc['knn']:.3f}.",
        f"NSGLP has {auc['nsglp']:.3f}, CDDL {auc['cddl']:.3f}, and the ensemble {auc['ensemble']:.3f}.",
    ]


def _metric_table(results: _Results, methods: Sequence[str], standings: Standings) -> Part:
    rows = [["data", *methods]]
    for scope in (*results.datasets, *results.groups):
        rows.append([scope, *(f"{results.mean(scope, method, standings.metric):.3f}" for method in methods)])
    rows += standings.rank_rows(methods)
    caption = f"The mean over the labelled rates. {_METHOD_NAMES} {standings.caption()}"
    return Part(HEADINGS[standings.metric], caption, rows)


def _gain_rows(results: _Results) -> list[list[str]]:
    rows = [["gain", "the paper", "iml-paper", "iml", "reproduced"]]
    for gain in _PUBLISHED:
        if gain.group not in results.groups:
            continue
        published = float(np.mean(gain.percents))
        in_papers_form = _our_gain(results, gain, "iml-paper")
        in_our_form = _our_gain(results, gain, "iml")
        if in_papers_form >= published:
            reproduced = "yes"
        elif in_papers_form > 0:
            reproduced = "smaller"
        else:
            reproduced = "no"
        percents = [f"{each:+.1f}%" for each in (published, in_papers_form, in_our_form)]
        rows.append([f"{HEADINGS[gain.metric]} over {gain.rival}, {gain.group}", *percents, reproduced])
    return rows


def _our_gain(results: _Results, gain: _Gain, method: str) -> float:
    ours = results.by_rate(gain.group, method, gain.metric, gain.rates)
    rivals = results.by_rate(gain.group, gain.rival, gain.metric, gain.rates)
    return float(100 * np.mean(ours / rivals - 1))


def _figure_7(rows: list[dict[str, Any]]) -> Part:
    runs_by_passes = Counter(row["n_iter"] for row in rows if row["method"] == "iml-paper")
    passes = range(1, max(runs_by_passes) + 1)
    heights = [runs_by_passes[count] for count in passes]
    draw = partial(charts.bars, labels=list(map(str, passes)), heights=heights, x_label="passes", y_label="runs")
    caption = f"{runs_by_passes[2] / runs_by_passes.total():.0%} of runs stop at two."
    return charts.chart("Figure 7: passes until the selection settles", caption, draw)


def _figure_8(results: _Results) -> Part:
    draw = partial(_draw_ratios, results)
    return charts.chart("Figure 8: the matching ratio", "The mean over the labelled rates.", draw, len(_METRICS))


def _draw_rates(results: _Results, group: str, methods: Sequence[str], *panels: Any) -> None:
    percents = np.multiply(RATES, 100)
    for axes, metric in zip(panels, _METRICS, strict=True):
        series = {method: (percents, results.by_rate(group, method, metric)) for method in methods}
        charts.plot(axes, series, "rows labelled, %", HEADINGS[metric], **_MARKERS)


def _draw_ratios(results: _Results, *panels: Any) -> None:
    for axes, metric in zip(panels, _METRICS, strict=True):
        series = {}
        for group in results.groups:
            means = [results.mean(group, method, metric) for method in RATIOS.values()]
            series[group] = (list(RATIOS), means)
        charts.plot(axes, series, "matching ratio", HEADINGS[metric], **_MARKERS)
