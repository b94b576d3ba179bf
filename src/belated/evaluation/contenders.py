"""What is judged: each model's scores, the baseline's and a rival's, all flagging by the same budget or costs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from belated.compiled import allocating_kernel
from belated.compiled.arrays import zeros
from belated.data import scratch
from belated.evaluation.baseline import FLAGGED_SHARE, best_single_feature, running_ranks, size_rule
from belated.evaluation.question import Question
from belated.stream.history import History

# A rule's chance is the event rate so far in its tenth of the ranks.
_BINS = 10
# That rate starts from the stream's with the weight of so many events; and the stream's from its young items', with
# the weight of so many items.
_PRIOR_EVENTS = 5.0
_PRIOR_ITEMS = 50.0


class Contender(NamedTuple):
    """Scores and flags for items in time order.

    Attributes:
        chance: What its log loss is taken from, if it has one: the score itself, or a rule's running event rate.
        is_calibrated: Whether the score claims to be the chance of an event within the horizon.
        by_kind: Its chances of each of several kinds of event, if it gives them.
    """

    score: np.ndarray
    flag: np.ndarray
    chance: np.ndarray | None = None
    is_calibrated: bool = False
    by_kind: tuple[np.ndarray, ...] = ()

    def of_kind(self, kind: int) -> Contender:
        """This contender as a forecast of one kind of event alone."""
        if not self.by_kind:
            return Contender(self.score, self.flag)
        return Contender(self.by_kind[kind], self.flag, self.by_kind[kind], is_calibrated=True)

    def select(self, rows: np.ndarray | slice) -> Contender:
        return self._map(lambda values: scratch.take(values, rows))

    def spilled(self, history: History) -> Contender:
        """The same; on disk, if the history is."""
        return self._map(lambda values: scratch.spilled(values, history.features.is_on_disk))

    def _map(self, function: Callable[[np.ndarray], np.ndarray]) -> Contender:
        chance = None if self.chance is None else function(self.chance)
        by_kind = tuple(map(function, self.by_kind))
        return Contender(function(self.score), function(self.flag), chance, self.is_calibrated, by_kind)


def of_model(
    score: np.ndarray, flag: np.ndarray, is_calibrated: bool, history: History, question: Question
) -> Contender:
    """A calibrated model has set its flags by the budget or the costs itself."""
    if is_calibrated:
        return Contender(score, flag, score, True)
    return _flagging_as_asked(Contender(score, flag, score), history, question)


def of_baseline(history: History, question: Question, size: str | None) -> tuple[Contender, str]:
    """The rule on the feature `size`, or on the best one; and its description."""
    if size:
        rule = size_rule(history.features.column(size), size)
        ranks = running_ranks(rule.score)
    else:
        is_soon = question.is_papers | (history.event_time <= history.time + question.horizon)
        known = history._replace(event_time=np.where(is_soon, history.event_time, np.nan)).spilled()
        rule = best_single_feature(known, question.budget)
        ranks = rule.score
    scratch.evict()
    chance = running_chances(ranks, history, question.horizon)
    if question.budget and not size:
        return Contender(rule.score, rule.flag, chance), rule.description
    return _flagging_as_asked(Contender(rule.score, rule.flag, chance), history, question, chance), rule.description


def of_rival(score: np.ndarray, history: History, question: Question) -> Contender:
    """Someone else's score, with no gaps. A rule of yes and no keeps its own flags."""
    if np.isin(score, (0, 1)).all():
        return Contender(score, score > 0)
    is_chance = score.min() >= 0 and score.max() <= 1
    flag = running_ranks(score, breaks_ties=True) > 1 - FLAGGED_SHARE
    return _flagging_as_asked(Contender(score, flag, score if is_chance else None), history, question)


def running_chances(ranks: np.ndarray, history: History, horizon: float) -> np.ndarray:
    """For each item, the rate of events within the horizon among earlier items of like rank, as far as it was known."""
    is_soon = history.event_time <= history.time + horizon
    n_ended = np.searchsorted(history.time + horizon, history.time, "left")
    n_known = np.searchsorted(np.sort(history.event_time[is_soon]), history.time, "left")
    return _running_chances(np.minimum(ranks * _BINS, _BINS - 1).astype(np.int64), is_soon, n_ended, n_known)


def _flagging_as_asked(
    contender: Contender, history: History, question: Question, chance: np.ndarray | None = None
) -> Contender:
    if question.budget:
        return contender._replace(flag=running_ranks(contender.score, breaks_ties=True) > 1 - question.budget)
    if question.threshold is None:
        return contender
    if chance is None:
        chance = running_chances(running_ranks(contender.score), history, question.horizon)
    return contender._replace(flag=chance > question.threshold)


@allocating_kernel
def _running_chances(bins: np.ndarray, is_soon: np.ndarray, n_ended: np.ndarray, n_known: np.ndarray) -> np.ndarray:
    items = zeros(_BINS, np.float64)
    events = zeros(_BINS, np.float64)
    all_events = 0.0
    chances = zeros(len(bins), np.float64)
    for item, own in enumerate(bins):
        for ended in range(n_ended[max(item - 1, 0)], n_ended[item]):
            items[bins[ended]] += 1
            events[bins[ended]] += is_soon[ended]
            all_events += is_soon[ended]
        young_rate = (n_known[item] + 0.5) / (item + 1)
        rate = (all_events + _PRIOR_ITEMS * young_rate) / (n_ended[item] + _PRIOR_ITEMS)
        chances[item] = (events[own] + _PRIOR_EVENTS) / (items[own] + _PRIOR_EVENTS / rate)
    return chances
