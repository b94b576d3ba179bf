"""The page of `belated evaluate --report`."""

import numpy as np

from belated.data.durations import describe_duration
from belated.evaluation import verdicts
from belated.evaluation.figures import value_of
from belated.evaluation.judge import Evaluation
from belated.evaluation.question import within_horizon
from belated.report import charts, streams
from belated.report.page import Page, Part


def stream_page(evaluation: Evaluation, title: str, with_charts: bool = True) -> Page:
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
    history, truth, skip = evaluation.history, evaluation.truth, evaluation.counts["skipped"]
    # A rival's name is the user's text, which stays out of the drawings.
    contenders = {"rival" if name == evaluation.rival else name: each for name, each in evaluation.contenders.items()}
    if evaluation.question.is_papers or len(evaluation.periods) < 3:
        parts = charts.gmean_over_time(truth, {name: each.flag for name, each in contenders.items()}, skip, "items")
    else:
        aucs = np.array(
            [[value_of(each["auc"]) for each in period.figures.values()] for period in evaluation.periods], float
        )
        parts = charts.auc_by_period(
            [period.label for period in evaluation.periods], dict(zip(contenders, aucs.T, strict=True))
        )
    delays = (history.event_time - history.time)[history.event_time <= evaluation.end]
    parts += charts.delays(delays, evaluation.wait, "events", evaluation.horizon)
    happened = within_horizon(history, evaluation.horizon, evaluation.end)[skip:]
    what = f"an event within {describe_duration(evaluation.horizon)}"
    for name, each in contenders.items():
        if each.is_calibrated:
            parts += charts.calibration(happened, each.score[skip:][: len(happened)], name, what)
    return parts + charts.gain(
        truth[skip:], {name: each.score[skip:] for name, each in contenders.items()}, "items", "events"
    )
