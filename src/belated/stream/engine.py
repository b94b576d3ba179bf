"""The one loop that drives a learner, for replays and live runs alike."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from belated.compiled import available_cores
from belated.data import scratch
from belated.data.features import FeatureSpec
from belated.features.step import NEGATIVE, PRESUMPTION, Step
from belated.learners.base import Learner, Model, Offer
from belated.learners.reasons import Reasons, reasons_width
from belated.stream.history import History
from belated.stream.schedule import DEFAULT_MEMORY, Schedule

# A step holds about this many feature values: enough to hide Python's cost, few enough to stay in the cache.
_STEP_CELLS = 75_000
_SHORTEST_STEP = 256
_LONGEST_STEP = 6_144
# A long step pays only once the model is large. So it holds this share of the items so far, and at least a third of
# what it could.
_SHARE_OF_THE_PAST = 1 / 12
_LEAST_SHARE_OF_A_STEP = 1 / 3
# On a shorter stream, threads would save milliseconds and add a fifth to the CPU time.
_LEAST_ITEMS_FOR_THREADS = 50_000

Progress = Callable[[int], object]


class Taken(NamedTuple):
    """What a learner said about each row of a history. The rows that it did not take have NaN.

    Attributes:
        doubt: For a row that was presumed negative meanwhile, the chance given then that this was wrong.
        by_kind: A column of chances for each kind of event that has its own.
        reasons: If asked for, what each feature added to each row's log-odds.
    """

    score: np.ndarray
    flag: np.ndarray
    doubt: np.ndarray
    by_kind: np.ndarray
    reasons: np.ndarray | None

    @classmethod
    def blank(cls, history: History, explain: bool, n_kinds: int) -> Taken:
        n_rows = len(history.time)

        def unknown(*row_shape: int) -> np.ndarray:
            return scratch.full((n_rows, *row_shape), np.nan, history.features.is_on_disk)

        reasons = unknown(reasons_width(len(history.features.spec.names))) if explain else None
        return cls(unknown(), np.zeros(n_rows, bool), unknown(), unknown(n_kinds), reasons)


def schedule_for(model: Model, n_features: int, wait: float, memory: int | None) -> Schedule:
    """With no `memory` given, a model of chances also remembers every item whose horizon has not ended."""
    if memory is not None:
        return Schedule(n_features, wait, memory)
    return Schedule(n_features, wait, DEFAULT_MEMORY, model.horizon_for(wait) if Offer.CHANCES in model.offers else 0.0)


def named_reasons(rows: np.ndarray | None, model: Model, spec: FeatureSpec, wait: float) -> Reasons | None:
    return None if rows is None else Reasons(rows, spec, model.horizon_for(wait))


def named_kinds(by_kind: np.ndarray | None, kinds: tuple[str, ...]) -> dict[str, np.ndarray]:
    """Each kind's chances by its name; none unless there are several, and the model tells them apart."""
    return {} if by_kind is None else dict(zip(kinds, by_kind.T, strict=False))


def take_rows(
    schedule: Schedule,
    learner: Learner,
    history: History,
    rows: np.ndarray,
    into: Taken,
    *,
    threads: int | None = None,
    progress: Progress | None = None,
) -> None:
    """Admit the history's `rows` in that order, teach the labels that fall due, and write what the learner says."""
    if threads is None:
        threads = available_cores() if len(rows) >= _LEAST_ITEMS_FOR_THREADS else 1
    first_item = schedule.remembered().stop
    steps = steps_of(schedule, history, rows)
    answers = learner.take_all(steps, threads) if into.reasons is None else map(learner.take_and_explain, steps)
    done = 0
    for predictions in answers:
        scored = rows[done : done + len(predictions.score)]
        into.score[scored] = predictions.score
        into.flag[scored] = predictions.flag
        if predictions.by_kind is not None:
            into.by_kind[scored] = predictions.by_kind
        if into.reasons is not None:
            into.reasons[scored] = predictions.reasons
        turns = predictions.turns
        is_presumption = (turns["role"] == NEGATIVE) & (turns["cause"] == PRESUMPTION)
        presumed = np.flatnonzero(is_presumption & (turns["item"] >= first_item))
        into.doubt[rows[turns["item"][presumed] - first_item]] = 1 - predictions.confidence[presumed]
        done += len(scored)
        if progress:
            progress(len(scored))


def steps_of(schedule: Schedule, history: History, rows: np.ndarray) -> Iterator[Step]:
    """Admit the history's `rows`, some at a time."""
    size = _STEP_CELLS // len(history.features.spec.names)
    size = min(max(size, _SHORTEST_STEP), _LONGEST_STEP)
    # Rows on disk are fetched many steps at a time, since each fetch may have to pass over the whole file.
    fetched = max(scratch.piece_length(history.features.values), size) if history.features.is_on_disk else size
    for first in range(0, len(rows), fetched):
        piece = history.select(rows[first : first + fetched])
        scratch.evict()
        start = 0
        while start < len(piece.time):
            wanted = max(_SHARE_OF_THE_PAST * (first + start), _LEAST_SHARE_OF_A_STEP * size)
            part = piece.select(slice(start, start + int(min(wanted, size))))
            start += len(part.time)
            yield schedule.admit(part.features.values, part.time, part.endings())
            if scratch.is_on_disk(schedule.features):  # late events touch pages all over the rings
                scratch.evict()
