"""The page of `belated evaluate --report`."""

from belated.data.durations import describe_duration
from belated.evaluation.judge import Evaluation, within_horizon
from belated.report import charts, streams
from belated.report.page import Page, Part


def stream_page(evaluation: Evaluation, title: str) -> Page:
    history, verdicts, skip = evaluation.history, evaluation.verdicts, evaluation.counts["skipped"]
    truth = history.event_time <= evaluation.end
    parts = [Part("Metrics", " ".join(streams.footnotes(evaluation)), streams.as_rows(evaluation))]
    parts += charts.gmean_over_time(truth, {name: flag for name, (_, flag) in verdicts.items()}, skip, "items")
    parts += charts.delays((history.event_time - history.time)[truth], evaluation.wait, "events")
    if evaluation.horizon:
        happened = within_horizon(history, evaluation.horizon, evaluation.end)[skip:]
        what = f"an event within {describe_duration(evaluation.horizon)}"
        for name in evaluation.models:
            if evaluation.metrics[name]["calibration_error"] is not None:
                parts += charts.calibration(happened, verdicts[name][0][skip:][: len(happened)], name, what)
    parts += charts.gain(truth[skip:], {name: score[skip:] for name, (score, _) in verdicts.items()}, "items", "events")
    return Page(title, streams.verdicts(evaluation) or evaluation.notes, [streams.summary(evaluation)], parts)
