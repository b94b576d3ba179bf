"""An evaluation of stream models, for people and for programs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from belated.data.durations import describe_duration
from belated.evaluation.judge import BASELINE, Evaluation
from belated.report.terminal import figure, table
from belated.report.verdict import verdict
from belated.stream.reading import Stream

HEADINGS = {
    "gmean": "G-mean",
    "recall_1": "recall 1",
    "recall_0": "recall 0",
    "precision": "precision",
    "mcc": "MCC",
    "auc": "AUC",
    "top_10": "in top 10%",
    "calibration_error": "calibration",
}


def as_lines(evaluation: Evaluation) -> list[str]:
    header, *rows = as_rows(evaluation)
    return [summary(evaluation), "", *table(header, rows), "", *verdicts(evaluation), *footnotes(evaluation)]


def as_rows(evaluation: Evaluation) -> list[list[str]]:
    headings = {key: text for key, text in HEADINGS.items() if key != "calibration_error" or evaluation.horizon}
    rows = [[name, *(figure(figures[key]) for key in headings)] for name, figures in evaluation.metrics.items()]
    return [["model", *headings.values()], *rows]


def as_document(evaluation: Evaluation) -> dict[str, object]:
    return {
        "wait_seconds": evaluation.wait,
        "horizon_seconds": evaluation.horizon,
        **evaluation.counts,
        "models": {name: {**evaluation.metrics[name], "lead": _leads(evaluation, name)} for name in evaluation.models},
        "baseline": {"rule": evaluation.baseline, **evaluation.metrics[BASELINE]},
        "verdicts": verdicts(evaluation),
        "notes": evaluation.notes,
    }


def summary(evaluation: Evaluation) -> str:
    counts = evaluation.counts
    parts = [f"{counts['judged']:,} judged, of which {counts['events']:,} had an event"]
    parts += [f"{counts['skipped']:,} skipped"] * bool(counts["skipped"])
    parts += [f"{counts['young']:,} too young to judge"] * bool(counts["young"])
    return f"{counts['items']:,} items, wait {describe_duration(evaluation.wait)}: {'; '.join(parts)}."


def verdicts(evaluation: Evaluation) -> list[str]:
    """A sentence for each model on how it fared against the baseline."""
    metrics, headings = evaluation.metrics, {key: HEADINGS[key] for key in ("gmean", "auc")}
    return [
        sentence
        for name in evaluation.models
        for sentence in verdict(
            name, metrics[name], "the baseline", metrics[BASELINE], headings, evaluation.margins.get(name)
        )
    ]


def footnotes(evaluation: Evaluation) -> list[str]:
    notes = [f"The baseline flags by one feature alone: {evaluation.baseline}."]
    if evaluation.horizon:
        young = evaluation.counts["young_for_calibration"]
        left_out = f", without {young:,} items too young for that" if young else ""
        horizon = describe_duration(evaluation.horizon)
        notes.append(f"Calibration is the mean error of the chance of an event within {horizon}{left_out}.")
    return notes + evaluation.notes


def prediction_columns(
    stream: Stream, score: np.ndarray, flag: np.ndarray, reasons: Mapping[str, np.ndarray] | None
) -> dict[str, Any]:
    ids = {} if stream.ids is None else {"id": stream.ids}
    return {"row": stream.rows, "score": score, "flag": flag, **ids, **(_reason_columns(reasons) if reasons else {})}


def _reason_columns(reasons: Mapping[str, np.ndarray], most: int = 3) -> dict[str, list[str]]:
    """For each item, the features that most raised and lowered its log-odds, and by how much."""
    names, effects = list(reasons), np.column_stack(list(reasons.values()))
    columns = {}
    for heading, sign in (("raised", 1), ("lowered", -1)):
        places = np.argsort(-sign * effects, axis=1, kind="stable")[:, :most]
        rows = zip(places.tolist(), np.take_along_axis(effects, places, axis=1).tolist(), strict=True)
        columns[heading] = [
            "; ".join(
                f"{names[place]} {effect:+.2f}" for place, effect in zip(*row, strict=True) if sign * effect >= 0.005
            )
            for row in rows
        ]
    return columns


def suspect_lines(suspects: Sequence[Mapping[str, Any]]) -> list[str]:
    if not suspects:
        return []
    rows = [[figure(cell) if key == "chance" else str(cell) for key, cell in each.items()] for each in suspects]
    return [
        "",
        "The presumed negatives most likely to be hiding an event:",
        *table(list(suspects[0]), rows, left=len(suspects[0]) - 1),
    ]


def _leads(evaluation: Evaluation, name: str) -> dict[str, object]:
    leads: dict[str, object] = {}
    for key, margin in evaluation.margins.get(name, {}).items():
        lead = (evaluation.metrics[name][key] or 0.0) - (evaluation.metrics[BASELINE][key] or 0.0)
        leads[key] = {"difference": lead, "interval": [lead - margin, lead + margin]}
    return leads
