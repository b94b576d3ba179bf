"""Replay a stream file with some models, and judge them beside the baseline."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from belated.io.times import describe_duration
from belated.learners.base import Model
from belated.stream import commit_guru
from belated.stream.baseline import best_single_feature, size_rule
from belated.stream.files import StreamFile
from belated.stream.history import time_order
from belated.stream.metrics import measure
from belated.stream.replay import Replay, replay
from belated.stream.schedule import DEFAULT_MEMORY

BASELINE = "baseline"


@dataclass(frozen=True)
class Evaluation:
    """`counts` accounts for every item. `metrics` has an entry for each model, and one for the baseline."""

    wait: float
    counts: dict[str, int]
    metrics: dict[str, dict[str, float | None]]
    baseline: str
    replays: dict[str, Replay]
    notes: list[str]


def evaluate(
    stream: StreamFile,
    models: Mapping[str, Model],
    wait: float,
    *,
    skip: int = 0,
    as_of: float | None = None,
    memory: int = DEFAULT_MEMORY,
    threads: int | None = None,
    progress: Callable[[int], object] | None = None,
) -> Evaluation:
    replays = {
        name: replay(model, *stream.history_for(model), wait, memory=memory, threads=threads, progress=progress)
        for name, model in models.items()
    }
    order = time_order(stream.history.time)
    history = stream.history if (order[1:] > order[:-1]).all() else stream.history.select(order)
    baseline = (
        size_rule(history.features.column(commit_guru.SIZE), commit_guru.SIZE)
        if stream.preset
        else best_single_feature(history)
    )
    end = np.nanmax(history.event_time, initial=history.time[-1]) if as_of is None else as_of
    grown = int(np.count_nonzero(history.time + wait <= end))
    truth = history.event_time[:grown] <= end
    verdicts = {name: (each.score[order], each.flag[order]) for name, each in replays.items()}
    verdicts[BASELINE] = baseline.score, baseline.flag
    metrics = {name: measure(truth, score[:grown], flag[:grown], skip) for name, (score, flag) in verdicts.items()}
    skipped = min(skip, len(order))
    counts = {
        "items": len(order),
        "skipped": skipped,
        "young": len(order) - max(grown, skipped),
        "judged": len(truth[skip:]),
        "events": int(truth[skip:].sum()),
        "expired_events": max(each.expired_events for each in replays.values()),
    }
    return Evaluation(wait, counts, metrics, baseline.description, replays, _explain_gaps(counts, metrics, wait))


def _explain_gaps(counts: dict[str, int], metrics: dict[str, dict[str, float | None]], wait: float) -> list[str]:
    notes = []
    if counts["expired_events"]:
        notes.append(f"{counts['expired_events']:,} events came after their item was forgotten. Raise --memory.")
    if counts["judged"] == 0:
        cure = f"Shorten --wait from {describe_duration(wait)}" if counts["young"] else "Lower --skip"
        return [*notes, f"No item is left to judge, so every metric is undefined. {cure}."]
    if counts["events"] == 0:
        return [*notes, "No judged item has an event, so G-mean, recall 1, MCC and AUC are undefined."]
    if counts["events"] == counts["judged"]:
        return [*notes, "Every judged item has an event, so G-mean, recall 0, MCC and AUC are undefined."]
    for name, figures in metrics.items():
        if figures["precision"] is None:
            notes.append(f"{name} flagged nothing, so its precision and MCC are undefined.")
        elif figures["mcc"] is None:
            notes.append(f"{name} flagged everything, so its MCC is undefined.")
    return notes
