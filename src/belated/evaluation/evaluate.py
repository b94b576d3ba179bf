"""Replay a stream file with some models, and judge them beside the baseline."""

from collections.abc import Mapping
from typing import Any

from belated.evaluation.judge import Evaluation, judge
from belated.learners.base import Model, Offer
from belated.stream import commit_guru
from belated.stream.history import time_order
from belated.stream.reading import Stream
from belated.stream.replay import Replay, replay_history


def replay_all(stream: Stream, models: Mapping[str, Model], wait: float, **options: Any) -> dict[str, Replay]:
    prepared = {name: stream.prepare(model) for name, model in models.items()}
    return {name: replay_history(model, history, wait, **options) for name, (model, history) in prepared.items()}


def evaluate(
    stream: Stream,
    models: Mapping[str, Model],
    replays: Mapping[str, Replay],
    wait: float,
    skip: int = 0,
    as_of: float | None = None,
) -> Evaluation:
    order = time_order(stream.history.time)
    history = stream.history if (order[1:] > order[:-1]).all() else stream.history.select(order)
    verdicts = {name: (each.score[order], each.flag[order]) for name, each in replays.items()}
    horizons = {name: model.horizon_for(wait) for name, model in models.items() if Offer.CHANCES in model.offers}
    evaluation = judge(
        history, verdicts, horizons, wait, skip, as_of, commit_guru.SIZE if stream.schema.preset else None
    )
    evaluation.counts["expired_events"] = expired = max(each.expired_events for each in replays.values())
    if expired:
        evaluation.notes.append(f"{expired:,} events came after their item was forgotten. Raise --memory.")
    return evaluation
