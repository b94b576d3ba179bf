"""Replay a stream with some models, and judge them beside the baseline and any rival."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from belated.data.wording import counted
from belated.evaluation import contenders
from belated.evaluation.contenders import Contender
from belated.evaluation.extras import NO_EXTRAS, Extras
from belated.evaluation.judge import BASELINE, Evaluation, Stakes, judge
from belated.evaluation.leaks import strengths
from belated.evaluation.metrics import CHANCE_AUC, auc
from belated.evaluation.question import Question
from belated.learners.base import Model, Offer
from belated.stream import commit_guru
from belated.stream.history import History, time_order
from belated.stream.reading import Stream
from belated.stream.replay import Replay, replay_history
from belated.stream.strays import end_of_data

# A feature is named if it alone has this share of a model's lead over chance, and the model has this AUC.
_MOST_OF_THE_LEAD = 0.85
_LEAST_AUC_TO_EXPLAIN = 0.6


def replay_all(stream: Stream, models: Mapping[str, Model], wait: float, **options: Any) -> dict[str, Replay]:
    """Replay a stream with each model. `options` are those of `replay_history`."""
    return {name: replay_history(*stream.prepare(model), wait, **options) for name, model in models.items()}


def judge_replays(
    stream: Stream,
    models: Mapping[str, Model],
    replays: Mapping[str, Replay],
    question: Question,
    extras: Extras = NO_EXTRAS,
) -> Evaluation:
    """Judge each model's replay beside the baseline and any rival, and note what the user should know besides."""
    history, extras, ordered = _in_time_order(stream.history, extras, replays)
    notes: list[str] = []
    judged = {}
    for name, each in ordered.items():
        contender = contenders.of_model(each.score, each.flag, Offer.CHANCES in models[name].offers, history, question)
        judged[name] = contender._replace(by_kind=each.by_kind)
    rival = extras.rival_name
    if rival and extras.rival is not None:
        rival = f"{rival} (rival)" if rival in (*models, BASELINE) else rival
        judged[rival] = _rival(rival, extras.rival, history, question, notes).spilled(history)
    size = commit_guru.SIZE if stream.schema.preset else None
    evaluation = judge(history, judged, question, size, rival, Stakes(extras.amount, extras.segments))
    expired = max(each.expired_events for each in replays.values())
    evaluation.counts["expired_events"] = expired
    if expired:
        notes.append(f"{expired:,} events came after their item was forgotten. Raise the memory.")
    evaluation.notes.extend([*notes, *_strongest_feature(stream, evaluation, list(models))])
    return evaluation


def _in_time_order(
    history: History, extras: Extras, replays: Mapping[str, Replay]
) -> tuple[History, Extras, dict[str, Contender]]:
    said = {
        name: Contender(each.score, each.flag, by_kind=tuple(each.by_kind.values())) for name, each in replays.items()
    }
    order = time_order(history.time)
    if (order[1:] > order[:-1]).all():
        return history, extras, said
    return history.select(order), extras.select(order), {name: each.select(order) for name, each in said.items()}


def _rival(name: str, score: np.ndarray, history: History, question: Question, notes: list[str]) -> Contender:
    """A rival is given the benefit of the doubt: its gaps rank in the middle, and it may run either way."""
    is_gap = np.isnan(score)
    if is_gap.any():
        notes.append(f"{name} has no score for {counted(np.count_nonzero(is_gap), 'item')}, which get its median.")
        score = np.where(is_gap, 0.0 if is_gap.all() else np.nanquantile(score, 0.5, method="lower"), score)
    end = end_of_data(history.time, history.event_time) if question.as_of is None else question.as_of
    truth = question.labels(history, end)
    as_given = auc(truth[question.skip :], score[question.skip : len(truth)])
    if as_given is not None and as_given < CHANCE_AUC:
        notes.append(f"A lower {name} goes with more events, so it is judged that way round.")
        score = 1 - score if score.min() >= 0 and score.max() <= 1 else -score
    return contenders.of_rival(score, history, question)


def _strongest_feature(stream: Stream, evaluation: Evaluation, models: list[str]) -> list[str]:
    """A column that carries most of the lead could be a leak too weak to refuse."""
    best_auc = max(evaluation.metrics[name]["auc"] or 0.0 for name in models)
    if best_auc < _LEAST_AUC_TO_EXPLAIN or len(stream.history.features.spec.names) < 2 or stream.schema.preset:
        return []
    is_judged = np.arange(len(evaluation.truth)) >= evaluation.question.skip
    found = strengths(evaluation.history, stream.schema, evaluation.truth, is_judged)
    strongest = max(found, key=lambda strength: strength.auc, default=None)
    if strongest is None or strongest.auc - CHANCE_AUC < _MOST_OF_THE_LEAD * (best_auc - CHANCE_AUC):
        return []
    return [
        f"{strongest.name!r} carries most of the lead: {strongest.how} alone has an AUC of {strongest.auc:.3f}. "
        "Make sure that it is known when an item arrives."
    ]
