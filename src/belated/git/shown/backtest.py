"""A backtest as lines of text, and as the page of `--report`."""

from typing import TYPE_CHECKING

import numpy as np

from belated.evaluation.baseline import size_rule
from belated.evaluation.judge import BASELINE
from belated.evaluation.question import within_horizon
from belated.evaluation.verdicts import margin_verdict
from belated.git.risk.backtest import Backtest
from belated.git.risk.features import SIZE
from belated.git.risk.model import HORIZON, WAIT
from belated.report.terminal import table

if TYPE_CHECKING:
    from belated.report.page import Page

_HEADINGS = {
    "auc": "AUC",
    "auc_like_size": "AUC among like sizes",
    "top_10": "bugs in the top 10% of commits",
    "lines_20": "bugs in 20% of the lines",
    "calibration_error": "calibration error at a year",
}
_BASELINE_IS = "The baseline is the lines of production code added."
# The chart of G-mean leaves out the first tenth of the commits, or so many, while the recalls settle.
_WARM_UP = 100


def backtest_lines(result: Backtest) -> list[str]:
    header, *rows = _rows(result)
    return [_summary(result), "", *table(header, rows), "", backtest_verdict(result), _BASELINE_IS]


def backtest_verdict(result: Backtest) -> str:
    margins = {key: margin or 0.0 for key, margin in result.margins["lead"].items()}
    headings = {key: _HEADINGS[key] for key in ("auc", "top_10")}
    ours = result.metrics["model"]
    sentences = margin_verdict(result.model, ours, "the baseline", result.metrics[BASELINE], headings, margins)
    return sentences[0] if sentences else "There is too little history, or there are too few fixes, to judge a model."


def backtest_page(result: Backtest, title: str) -> Page:
    """A backtest as a page: its verdict, its metrics and its charts."""
    from belated.report import charts
    from belated.report.page import Page, Part

    history, predicted = result.judged
    truth = history.event_time <= result.end
    baseline = size_rule(predicted["size"], SIZE)
    flags = {result.model: predicted["flag"], BASELINE: baseline.flag}
    parts = [Part("Metrics", _BASELINE_IS, _rows(result))]
    skip = min(_WARM_UP, len(truth) // 10)
    parts += charts.gmean_over_time(truth, flags, skip, "commits")
    parts += charts.delays((history.event_time - history.time)[truth], WAIT, "first fixes")
    if not np.isnan(predicted["chance"]).any():
        happened = within_horizon(history, HORIZON, result.end)
        parts += charts.calibration(happened, predicted["chance"][: len(happened)], result.model, "a fix within a year")
    parts += charts.gain(truth, {result.model: predicted["score"], BASELINE: baseline.score}, "commits", "bugs")
    return Page(title, [backtest_verdict(result)], [_summary(result)], parts)


def _summary(result: Backtest) -> str:
    return (
        "{commits:,} commits: {judged:,} judged, of which {fixed:,} later needed a fix; {without_code:,} add no "
        "production code, {too_early:,} came before there was enough history, and {young:,} are too young."
    ).format(**result.counts)


def _rows(result: Backtest) -> list[list[str]]:
    def cell(name: str, key: str) -> str:
        value = result.metrics[name].get(key)
        margin = result.margins[name].get(key)
        if value is None:
            return "n/a"
        figure = f"{value:+.3f}" if name == "lead" else f"{value:.3f}"
        return figure if margin is None else f"{figure} ±{margin:.3f}"

    rows = [[heading, *(cell(name, key) for name in result.metrics)] for key, heading in _HEADINGS.items()]
    return [["with 95% intervals", result.model, "baseline", "lead"], *rows]
