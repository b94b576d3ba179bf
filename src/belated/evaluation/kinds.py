"""The figures for each kind of event."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from belated.evaluation import contenders
from belated.evaluation.contenders import Contender
from belated.evaluation.groups import Group, Judged
from belated.evaluation.question import Question
from belated.stream.history import History


class KindFigures(NamedTuple):
    """The judged items, with an event of one kind as their label.

    Attributes:
        expected: By model, the sum of its chances of that kind, if it gives any.
    """

    group: Group
    expected: dict[str, float]


def by_kind(
    history: History, models: Mapping[str, Contender], baseline: str, question: Question, end: float, size: str | None
) -> list[KindFigures]:
    """The figures for each of several kinds of event. A model with no chance for a kind is judged by its score.

    Args:
        baseline: The name for the baseline, which chooses its feature anew for each kind.
    """
    outcomes = history.outcomes
    if outcomes is None or len(outcomes.names) < 2:
        return []
    figures = []
    for kind, name in enumerate(outcomes.names):
        own = History(history.features, history.time, np.where(outcomes.kind == kind, history.event_time, np.nan))
        own = own.spilled()
        truth = question.labels(own, end)
        rows = slice(min(question.skip, len(truth)), len(truth))
        everyone = {model: each.of_kind(kind).select(rows) for model, each in models.items()}
        expected = {model: float(each.score.sum()) for model, each in everyone.items() if each.is_calibrated}
        everyone[baseline] = contenders.of_baseline(own, question, size)[0].spilled(own).select(rows)
        group = Judged(own.time[rows], truth[rows], None, everyone).group(name, slice(None), question)
        figures.append(KindFigures(group, expected))
    return figures
