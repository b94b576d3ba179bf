"""The page of `belated git backtest --report`."""

import numpy as np

from belated.evaluation.baseline import size_rule
from belated.evaluation.judge import BASELINE
from belated.evaluation.question import within_horizon
from belated.git import wording
from belated.git.backtest import Backtest
from belated.git.risk import HORIZON, SIZE, WAIT
from belated.report import charts
from belated.report.page import Page, Part


def backtest_page(result: Backtest, title: str) -> Page:
    judged = slice(result.counts["judged"])
    history, (score, flag, chance) = result.history.select(judged), (each[judged] for each in result.verdicts)
    truth, baseline = history.event_time <= result.end, size_rule(history.features.column(SIZE), SIZE)
    parts = [Part("Metrics", "The baseline is the lines of production code added.", wording.backtest_rows(result))]
    parts += charts.gmean_over_time(
        truth, {result.model: flag, BASELINE: baseline.flag}, min(100, len(truth) // 10), "commits"
    )
    parts += charts.delays((history.event_time - history.time)[truth], WAIT, "first fixes")
    if not np.isnan(chance).any():
        happened = within_horizon(history, HORIZON, result.end)
        parts += charts.calibration(happened, chance[: len(happened)], result.model, "a fix within a year")
    parts += charts.gain(truth, {result.model: score, BASELINE: baseline.score}, "commits", "bugs")
    return Page(title, [wording.backtest_verdict(result)], [wording.backtest_summary(result)], parts)
