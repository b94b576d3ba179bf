"""The page of `belated evaluate --report`."""

from belated.io.times import describe_duration
from belated.report import charts, streams
from belated.report.page import Page, Part
from belated.stream.judge import Evaluation, within_horizon


def stream_page(evaluation: Evaluation, title: str) -> Page:
    history, verdicts, skip = evaluation.history, evaluation.verdicts, evaluation.counts["skipped"]
    truth = history.event_time <= evaluation.end
    parts = [Part("Metrics", " ".join(streams.footnotes(evaluation)), streams.as_rows(evaluation))]
    parts += charts.gmean_over_time(truth, {name: flag for name, (_, flag) in verdicts.items()}, skip, "items")
    parts += charts.delays((history.event_time - history.time)[truth], evaluation.wait, "events")
    if evaluation.horizon:
        happened = within_horizon(history, evaluation.horizon, evaluation.end)[skip:]
        what = f"an event within {describe_duration(evaluation.horizon)}"
        parts += charts.calibration(happened, verdicts["hindsight"][0][skip:][: len(happened)], "hindsight", what)
    parts += charts.gain(truth[skip:], {name: score[skip:] for name, (score, _) in verdicts.items()}, "items", "events")
    return Page(title, streams.verdicts(evaluation) or evaluation.notes, [streams.summary(evaluation)], parts)
