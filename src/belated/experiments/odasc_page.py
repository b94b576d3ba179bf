"""The ODaSC paper's Tables I to III and Figure 2, with its own figures beside ours."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from belated.experiments.odasc import CURVE_STEP, METHODS, ORACLES, PAPERS_METHODS, TUNING_ITEMS
from belated.experiments.odasc_published import PUBLISHED
from belated.experiments.significance import LEVEL, compare, holm, wilcoxon
from belated.experiments.standings import Report, Standings, added_verdict, charted, comparison_part
from belated.report import charts
from belated.report.page import Page, Part
from belated.stream.history import History

_TITLE = "ODaSC (Song, Li, Minku and Yao, 2022), reproduced"
_BRACKETS = "The paper's figures are in brackets."
_WITH_CONFIDENCE = ("odasc", "odasc-rnd", "hindsight")
_WITH_RECALLS_AND_CURVES = ("odasc", "oob", "hindsight", "size-rule")


class _Column(NamedTuple):
    metric: str
    method: str


class _Claim(NamedTuple):
    text: str
    finding: str
    holds: bool


class _Results:
    """The cells' figures, as means over the seeds."""

    def __init__(self, cells: list[dict[str, Any]]) -> None:
        self.cells = {}
        for cell in cells:
            first_row = cell["rows"][0]
            self.cells[first_row["dataset"], first_row["method"]] = cell
        self.datasets = list(dict.fromkeys(dataset for dataset, _ in self.cells))

    def ours(self, metric: str, method: str) -> np.ndarray:
        """A figure for each stream; NaN where a seed has none."""
        by_stream = [[row[metric] for row in self.cells[name, method]["rows"]] for name in self.datasets]
        return np.array([np.array(figures, float).mean() for figures in by_stream])

    def published(self, metric: str, method: str) -> np.ndarray:
        """The paper's figure for each stream; NaN where it gives none."""
        return np.array([PUBLISHED[name].get(f"{metric} {method}", np.nan) for name in self.datasets])

    def gmeans(self, methods: Sequence[str]) -> dict[str, np.ndarray]:
        return {method: self.ours("gmean", method) for method in methods}

    def table(self, columns: dict[str, _Column]) -> list[list[str]]:
        """A header of the columns' keys, a row for each stream, and a row of means."""
        rows = [[name] for name in (*self.datasets, "mean")]
        for column in columns.values():
            ours = _with_mean(self.ours(*column))
            published = _with_mean(self.published(*column))
            for row, our_figure, their_figure in zip(rows, ours, published, strict=True):
                row.append(_side_by_side(our_figure, their_figure))
        return [["stream", *columns], *rows]


def report(streams: dict[str, History], cells: list[dict[str, Any]], added: Sequence[str], notes: list[str]) -> Report:
    """Lay out the results of the ODaSC protocol.

    Args:
        streams: The streams that were run, by name.
        cells: The results of `odasc.cells`.
        added: The names of the user's own methods among them.
        notes: Lines for the head of the page.
    """
    results = _Results(cells)
    methods = [*METHODS, *added]
    gmeans = results.gmeans(methods)
    standings = Standings("gmean", results.gmeans([*PAPERS_METHODS, *added]))
    comparisons = {method: compare(method, "gmean", gmeans) for method in added}
    claims = _claim_rows(results)

    gmean_rows = results.table({method: _Column("gmean", method) for method in methods})
    gmean_rows += standings.rank_rows(methods)
    confident = [*_WITH_CONFIDENCE, *(method for method in added if np.isfinite(results.ours("rmse", method)).any())]
    rmse_rows = results.table({method: _Column("rmse", method) for method in confident})
    recall_columns = {
        f"recall {label} {method}": _Column(f"recall_{label}", method)
        for label in (1, 0)
        for method in (*_WITH_RECALLS_AND_CURVES, *added)
    }
    tests = f"Tests are across streams, at the level {LEVEL}, and among the paper's methods alone."
    parts = [
        Part("The paper's claims", tests, claims, is_prose=True),
        *map(comparison_part, comparisons.values()),
        Part("Table I: the streams", _BRACKETS, _overview(streams)),
        Part("Table II: G-mean", f"{_BRACKETS} {standings.caption()}", gmean_rows),
        Part("Table II: RMSE of the label confidence", _BRACKETS, rmse_rows),
        Part("Table III: recalls", _BRACKETS, results.table(recall_columns)),
        *(_figure_2(results, name, charted(_WITH_RECALLS_AND_CURVES, added)) for name in results.datasets),
    ]
    verdicts = [*_verdicts(results), *(added_verdict(method, "gmean", gmeans) for method in added)]
    page = Page(_TITLE, verdicts, notes, parts)
    return Report(page, claims, [standings], [each for method in added for each in comparisons[method]])


def _with_mean(figures: np.ndarray) -> np.ndarray:
    return np.append(figures, figures.mean())


def _side_by_side(ours: float, published: float) -> str:
    shown = "n/a" if np.isnan(ours) else f"{ours:.3f}"
    return shown if np.isnan(published) else f"{shown} ({published:.3f})"


def _verdicts(results: _Results) -> list[str]:
    mean = {method: figures.mean() for method, figures in results.gmeans(METHODS).items()}
    published = results.published("gmean", "odasc").mean()
    return [
        f"ODaSC's mean G-mean is {mean['odasc']:.3f}, where the paper has {published:.3f}.",
        f"OOB has {mean['oob']:.3f} and OB {mean['ob']:.3f}. "
        f"The size rule has {mean['size-rule']:.3f}, and Hindsight {mean['hindsight']:.3f}.",
    ]


def _figure_2(results: _Results, dataset: str, methods: Sequence[str]) -> Part:
    series = {}
    for method in methods:
        curve = results.cells[dataset, method]["curve"]
        series[method] = (TUNING_ITEMS + CURVE_STEP * np.arange(len(curve)), curve)
    draw = partial(charts.plot, series=series, x_label="commits, in time order", y_label="G-mean")
    return charts.chart(f"Figure 2: {dataset}", "The mean over the seeds.", draw)


def _overview(streams: dict[str, History]) -> list[list[str]]:
    rows = [["stream", "commits used", "commits in the project", "defect-inducing", "period used"]]
    for name, history in streams.items():
        paper = PUBLISHED[name]
        first_month, last_month = history.time[[0, -1]].astype("datetime64[s]").astype("datetime64[M]")
        rate = f"{np.isfinite(history.event_time).mean():.2%} ({paper['defect_rate_at_10000']:.2%})"
        period = f"{first_month} to {last_month}"
        rows.append([name, f"{len(history.time):,}", f"({paper['commits']:,.0f})", rate, period])
    return rows


def _claim_rows(results: _Results) -> list[list[str]]:
    claims = [*_paired_claims(results), *_ranked_claims(results), _claim_on_each_stream(results)]
    rows = [[claim.text, claim.finding, "yes" if claim.holds else "no"] for claim in claims]
    return [["claim", "here", "reproduced"], *rows]


def _lead_claim(text: str, higher: np.ndarray, lower: np.ndarray, p_value: float) -> _Claim:
    lead = float(np.mean(higher - lower))
    return _Claim(text, f"{lead:+.3f}, p = {p_value:.2g}", lead > 0 and p_value < LEVEL)


def _paired_claims(results: _Results) -> list[_Claim]:
    """Those that the paper tests by Wilcoxon's test."""
    ours = results.ours
    pairs = {
        "Its confidence has a lower RMSE than a random one": (ours("rmse", "odasc-rnd"), ours("rmse", "odasc")),
        "ODaSC has a higher recall 1 than OOB": (ours("recall_1", "odasc"), ours("recall_1", "oob")),
        "OOB has a higher recall 0 than ODaSC": (ours("recall_0", "oob"), ours("recall_0", "odasc")),
    }
    p_values = holm([wilcoxon(higher, lower) for higher, lower in pairs.values()])
    return [_lead_claim(text, *pairs[text], p_value) for text, p_value in zip(pairs, p_values, strict=True)]


def _ranked_claims(results: _Results) -> list[_Claim]:
    """Those that it tests by rank. An added method would change the ranks, so it has no part in them."""
    gmeans = results.gmeans(PAPERS_METHODS)
    claims = []
    for method, p_value in Standings("gmean", gmeans).p_values.items():
        claim = _lead_claim(
            f"ODaSC's G-mean is significantly above {method}'s", gmeans["odasc"], gmeans[method], p_value
        )
        if method in ORACLES:
            text = f"ODaSC's G-mean is not significantly different from {method}'s"
            claim = _Claim(text, claim.finding, p_value >= LEVEL)
        claims.append(claim)
    return claims


def _claim_on_each_stream(results: _Results) -> _Claim:
    leads = results.ours("gmean", "odasc") - results.ours("gmean", "oob")
    losses = [name for name, lead in zip(results.datasets, leads, strict=True) if lead <= 0]
    finding = f"not on: {', '.join(losses) or 'none'}"
    return _Claim("ODaSC beats OOB on every stream but wp-calypso", finding, set(losses) <= {"wp-calypso"})
