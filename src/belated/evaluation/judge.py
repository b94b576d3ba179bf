"""Judge scores and flags beside the baseline, on the items that are old enough."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from belated.data.durations import describe_duration
from belated.evaluation.baseline import best_single_feature, size_rule
from belated.evaluation.metrics import BLOCKS, calibration_error, margins, measure
from belated.stream.history import History
from belated.stream.strays import end_of_data

BASELINE = "baseline"


@dataclass(frozen=True)
class Evaluation:
    """How some models did, and the baseline.

    Attributes:
        counts: They account for every item.
        metrics: By model, and for the baseline.
        margins: By model: half the 95% interval of its lead over the baseline.
        horizon: That of the calibration error, if a model has one.
        history, verdicts: The items that are old enough to judge, in time order, and each one's (score, flag).
    """

    wait: float
    horizon: float | None
    counts: dict[str, int]
    metrics: dict[str, dict[str, float | None]]
    margins: dict[str, dict[str, float]]
    baseline: str
    notes: list[str]
    history: History
    verdicts: Mapping[str, tuple[np.ndarray, ...]]
    end: float

    @property
    def models(self) -> list[str]:
        return [name for name in self.metrics if name != BASELINE]


def judge(
    history: History,
    verdicts: Mapping[str, tuple[np.ndarray, ...]],
    horizons: Mapping[str, float],
    wait: float,
    skip: int = 0,
    as_of: float | None = None,
    size: str | None = None,
) -> Evaluation:
    """Judge scores and flags on items in time order. The baseline goes by the feature `size`, or finds its own."""
    baseline = size_rule(history.features.column(size), size) if size else best_single_feature(history)
    items = len(history.time)
    end = end_of_data(history.time, history.event_time) if as_of is None else as_of
    grown = slice(int(np.count_nonzero(history.time + wait <= end)))
    verdicts = {**verdicts, BASELINE: (baseline.score, baseline.flag)}
    verdicts = {name: (score[grown], flag[grown]) for name, (score, flag) in verdicts.items()}
    history = history.select(grown)
    truth = history.event_time <= end
    metrics = {name: measure(truth, score, flag, skip) for name, (score, flag) in verdicts.items()}
    counts = {
        "items": items,
        "skipped": min(skip, items),
        "young": max(items - max(len(truth), skip), 0),
        "judged": len(truth[skip:]),
        "events": int(truth[skip:].sum()),
    }
    for name, figures in metrics.items():
        figures["calibration_error"] = None
        if name in horizons:
            happened = within_horizon(history, horizons[name], end)[skip:]
            figures["calibration_error"] = calibration_error(happened, verdicts[name][0][skip:][: len(happened)])
            counts["young_for_calibration"] = counts["judged"] - len(happened)
    leads = {}
    if counts["judged"] >= BLOCKS and 0 < counts["events"] < counts["judged"]:
        leads = {
            name: margins(truth, verdicts[name], verdicts[BASELINE], skip) for name in verdicts if name != BASELINE
        }
    horizon, notes = next(iter(horizons.values()), None), _explain_gaps(counts, metrics, wait)
    return Evaluation(wait, horizon, counts, metrics, leads, baseline.description, notes, history, verdicts, end)


def within_horizon(history: History, horizon: float, end: float) -> np.ndarray:
    """Whether the event came within the horizon, for the first items, whose horizon has ended."""
    deadline = history.time + horizon
    return (history.event_time <= deadline)[deadline <= end]


def _explain_gaps(counts: dict[str, int], metrics: dict[str, dict[str, float | None]], wait: float) -> list[str]:
    if counts["judged"] == 0:
        cure = f"Shorten --wait from {describe_duration(wait)}" if counts["young"] else "Lower --skip"
        return [f"No item is left to judge, so every metric is undefined. {cure}."]
    if counts["events"] == 0:
        return ["No judged item has an event, so G-mean, recall 1, MCC and AUC are undefined."]
    if counts["events"] == counts["judged"]:
        return ["Every judged item has an event, so G-mean, recall 0, MCC and AUC are undefined."]
    notes = []
    for name, figures in metrics.items():
        if figures["precision"] is None:
            notes.append(f"{name} flagged nothing, so its precision and MCC are undefined.")
        elif figures["mcc"] is None:
            notes.append(f"{name} flagged everything, so its MCC is undefined.")
    return notes
