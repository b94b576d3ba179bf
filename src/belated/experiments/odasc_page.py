"""The ODaSC paper's Tables I to III and Figure 2, with its own figures beside ours."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from belated.experiments.odasc import CURVE_STEP, METHODS, PAPERS_METHODS, TUNING_ITEMS
from belated.experiments.odasc_published import PUBLISHED
from belated.experiments.significance import LEVEL, holm, rank_methods, wilcoxon
from belated.report import charts
from belated.report.page import Page, Part
from belated.stream.history import History


class _Results:
    """Means over the seeds. A column is named by its metric and method, such as "gmean odasc"."""

    def __init__(self, cells: list[dict[str, Any]]) -> None:
        self.cells = {(cell["rows"][0]["dataset"], cell["rows"][0]["method"]): cell for cell in cells}
        self.datasets = list(dict.fromkeys(dataset for dataset, _ in self.cells))

    def __getitem__(self, column: str) -> np.ndarray:
        metric, method = column.split()
        return np.array([np.mean([row[metric] for row in self.cells[name, method]["rows"]]) for name in self.datasets])

    def published(self, column: str) -> np.ndarray:
        return np.array([PUBLISHED[name].get(column, np.nan) for name in self.datasets])

    def rows(self, columns: Sequence[str], headings: Sequence[str]) -> list[list[str]]:
        pairs = [[np.r_[each, each.mean()] for each in (self[column], self.published(column))] for column in columns]
        cells = [
            [f"{a:.3f}" if np.isnan(b) else f"{a:.3f} ({b:.3f})" for a, b in zip(*pair, strict=True)] for pair in pairs
        ]
        return [["stream", *headings], *map(list, zip([*self.datasets, "mean"], *cells, strict=True))]


def odasc_page(streams: dict[str, History], cells: list[dict[str, Any]], notes: list[str]) -> Page:
    results, beside = _Results(cells), "The paper's figures are in brackets."
    ranking = rank_methods(np.column_stack([results[f"gmean {method}"] for method in PAPERS_METHODS]))
    gmeans = results.rows([f"gmean {method}" for method in METHODS], METHODS)
    gmeans.append(["mean rank", *(f"{rank:.2f}" for rank in ranking.mean_ranks), "", ""])
    gmeans.append(["p against odasc", "", *(f"{p:.2g}" for p in ranking.p_values[1:]), "", ""])
    tests = f"Friedman's test on the paper's six methods gives p = {ranking.friedman:.2g}. "
    tests += "The last row is after Holm's correction."
    confident, compared = ("odasc", "odasc-rnd", "hindsight"), ("odasc", "oob", "hindsight", "size-rule")
    recalls = [f"{recall} {method}" for recall in ("recall_1", "recall_0") for method in compared]
    parts = [
        Part(
            "The paper's claims",
            f"Tests are across streams, at the level {LEVEL}.",
            _claims(results, ranking.p_values),
            is_prose=True,
        ),
        Part("Table I: the streams", beside, _overview(streams)),
        Part("Table II: G-mean", f"{beside} {tests}", gmeans),
        Part(
            "Table II: RMSE of the label confidence",
            beside,
            results.rows([f"rmse {each}" for each in confident], confident),
        ),
        Part("Table III: recalls", beside, results.rows(recalls, [each.replace("_", " ") for each in recalls])),
    ]
    for name in results.datasets:
        curves = {method: results.cells[name, method]["curve"] for method in compared}
        series = {
            method: (TUNING_ITEMS + CURVE_STEP * np.arange(len(curve)), curve) for method, curve in curves.items()
        }
        draw = partial(charts.plot, series=series, x_label="commits, in time order", y_label="G-mean")
        parts.append(charts.chart(f"Figure 2: {name}", "The mean over the seeds.", draw))
    mean = {method: results[f"gmean {method}"].mean() for method in METHODS}
    verdicts = [
        f"ODaSC's mean G-mean is {mean['odasc']:.3f}, "
        f"where the paper has {results.published('gmean odasc').mean():.3f}.",
        f"OOB has {mean['oob']:.3f} and OB {mean['ob']:.3f}. "
        f"The size rule has {mean['size-rule']:.3f}, and Hindsight {mean['hindsight']:.3f}.",
    ]
    return Page("ODaSC (Song, Li, Minku and Yao, 2022), reproduced", verdicts, notes, parts)


def _overview(streams: dict[str, History]) -> list[list[str]]:
    rows = [["stream", "commits used", "commits in the project", "defect-inducing", "period used"]]
    for name, (_, time, event_time, _) in streams.items():
        paper, months = PUBLISHED[name], time[[0, -1]].astype("datetime64[s]").astype("datetime64[M]")
        rate = f"{np.isfinite(event_time).mean():.2%} ({paper['defect_rate_at_10000']:.2%})"
        rows.append([name, f"{len(time):,}", f"({paper['commits']:,.0f})", rate, "{} to {}".format(*months)])
    return rows


def _claims(results: _Results, against_odasc: np.ndarray) -> list[list[str]]:
    def lead(one: str, other: str, p: float) -> tuple[str, bool]:
        gap = float(np.mean(results[one] - results[other]))
        return f"{gap:+.3f}, p = {p:.2g}", gap > 0 and p < LEVEL

    pairs = {
        "Its confidence has a lower RMSE than a random one": ("rmse odasc-rnd", "rmse odasc"),
        "ODaSC has a higher recall 1 than OOB": ("recall_1 odasc", "recall_1 oob"),
        "OOB has a higher recall 0 than ODaSC": ("recall_0 oob", "recall_0 odasc"),
    }
    p_values = holm([wilcoxon(results[one], results[other]) for one, other in pairs.values()])
    claims = {claim: lead(*pair, p) for (claim, pair), p in zip(pairs.items(), p_values, strict=True)}
    for method, p in zip(PAPERS_METHODS[1:], against_odasc[1:], strict=True):
        figures, is_better = lead("gmean odasc", f"gmean {method}", p)
        if method in ("odasc-opt", "odasc-flt"):
            claims[f"ODaSC's G-mean is not significantly different from {method}'s"] = figures, p >= LEVEL
        else:
            claims[f"ODaSC's G-mean is significantly above {method}'s"] = figures, is_better
    losses = [
        name
        for name, gap in zip(results.datasets, results["gmean odasc"] - results["gmean oob"], strict=True)
        if gap <= 0
    ]
    claims["ODaSC beats OOB on every stream but wp-calypso"] = (
        f"not on: {', '.join(losses) or 'none'}",
        set(losses) <= {"wp-calypso"},
    )
    return [
        ["claim", "here", "reproduced"],
        *([claim, figures, "yes" if holds else "no"] for claim, (figures, holds) in claims.items()),
    ]
