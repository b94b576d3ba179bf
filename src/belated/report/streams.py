"""An evaluation of stream models, for people and for programs."""

from belated.io.times import describe_duration
from belated.report.terminal import figure, table
from belated.report.verdict import verdict
from belated.stream.evaluate import BASELINE, Evaluation

HEADINGS = {
    "gmean": "G-mean",
    "recall_1": "recall 1",
    "recall_0": "recall 0",
    "precision": "precision",
    "mcc": "MCC",
    "auc": "AUC",
}


def as_lines(evaluation: Evaluation) -> list[str]:
    counts = evaluation.counts
    parts = [f"{counts['judged']:,} judged, of which {counts['events']:,} had an event"]
    parts += [f"{counts['skipped']:,} skipped"] * bool(counts["skipped"])
    parts += [f"{counts['young']:,} too young to judge"] * bool(counts["young"])
    rows = [[name, *(figure(figures[key]) for key in HEADINGS)] for name, figures in evaluation.metrics.items()]
    return [
        f"{counts['items']:,} items, wait {describe_duration(evaluation.wait)}: {'; '.join(parts)}.",
        "",
        *table(["model", *HEADINGS.values()], rows),
        "",
        f"The baseline flags by one feature alone: {evaluation.baseline}.",
        *verdicts(evaluation),
        *evaluation.notes,
    ]


def as_document(evaluation: Evaluation) -> dict[str, object]:
    return {
        "wait_seconds": evaluation.wait,
        **evaluation.counts,
        "models": {name: evaluation.metrics[name] for name in evaluation.replays},
        "baseline": {"rule": evaluation.baseline, **evaluation.metrics[BASELINE]},
        "verdicts": verdicts(evaluation),
        "notes": evaluation.notes,
    }


def verdicts(evaluation: Evaluation) -> list[str]:
    """A sentence for each model on how it fared against the baseline."""
    rival = evaluation.metrics[BASELINE]
    return [
        sentence
        for name in evaluation.replays
        for sentence in verdict(
            name, evaluation.metrics[name], "the baseline", rival, {"gmean": "G-mean", "auc": "AUC"}
        )
    ]
