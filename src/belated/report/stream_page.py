"""The page of `belated evaluate --report`."""

import numpy as np

from belated.data.durations import describe_duration
from belated.evaluation import verdicts
from belated.evaluation.contenders import Contender
from belated.evaluation.figures import value_of
from belated.evaluation.judge import Evaluation
from belated.evaluation.question import within_horizon
from belated.report import charts, streams
from belated.report.page import Page, Part

# Fewer periods than this make no curve, so the faded G-mean is drawn instead.
_LEAST_PERIODS = 3


def stream_page(evaluation: Evaluation, title: str, with_charts: bool = True) -> Page:
    """An evaluation as a page: its verdicts and notes, its tables, and its charts."""
    parts = [Part("Figures", " ".join(streams.footnotes(evaluation)), streams.as_rows(evaluation))]
    if len(kinds := streams.kind_rows(evaluation)) > 1:
        parts.append(Part("By kind of event", "What was expected is the sum of the first model's chances.", kinds))
    if len(segments := streams.segment_rows(evaluation)) > 1:
        parts.append(Part("By segment", "The flags are the first model's.", segments))
    if with_charts:
        parts += _charts(evaluation)
    if len(periods := streams.period_rows(evaluation)) > 1:
        parts.append(
            Part("By period", "Items are grouped by when they arrived. The flags are the first model's.", periods)
        )
    notes = [streams.summary(evaluation), *streams.beside(evaluation)]
    return Page(title, verdicts.verdicts(evaluation), notes, parts)


def _charts(evaluation: Evaluation) -> list[Part]:
    # A rival's name is the user's text, which stays out of the drawings.
    contenders = {"rival" if name == evaluation.rival else name: each for name, each in evaluation.contenders.items()}
    return [
        *_over_time(evaluation, contenders),
        *_delays(evaluation),
        *_calibrations(evaluation, contenders),
        *_gain(evaluation, contenders),
    ]


def _over_time(evaluation: Evaluation, contenders: dict[str, Contender]) -> list[Part]:
    periods = evaluation.periods
    if evaluation.question.is_papers or len(periods) < _LEAST_PERIODS:
        flags = {name: each.flag for name, each in contenders.items()}
        return charts.gmean_over_time(evaluation.truth, flags, evaluation.counts["skipped"], "items")
    by_period = [[value_of(figures["auc"]) for figures in period.figures.values()] for period in periods]
    by_contender = np.array(by_period, float).T
    labels = [period.label for period in periods]
    return charts.auc_by_period(labels, dict(zip(contenders, by_contender, strict=True)))


def _delays(evaluation: Evaluation) -> list[Part]:
    history = evaluation.history
    is_known = history.event_time <= evaluation.end
    delays = history.event_time[is_known] - history.time[is_known]
    return charts.delays(delays, evaluation.wait, "events", evaluation.horizon)


def _calibrations(evaluation: Evaluation, contenders: dict[str, Contender]) -> list[Part]:
    happened = within_horizon(evaluation.history, evaluation.horizon, evaluation.end)
    judged = slice(evaluation.counts["skipped"], len(happened))
    what = f"an event within {describe_duration(evaluation.horizon)}"
    parts = []
    for name, each in contenders.items():
        if each.is_calibrated:
            parts += charts.calibration(happened[judged], each.score[judged], name, what)
    return parts


def _gain(evaluation: Evaluation, contenders: dict[str, Contender]) -> list[Part]:
    skip = evaluation.counts["skipped"]
    scores = {name: each.score[skip:] for name, each in contenders.items()}
    return charts.gain(evaluation.truth[skip:], scores, "items", "events")
