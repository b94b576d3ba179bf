"""Alarms about the model: it ranks worse than its baseline, or has lost most of its skill."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from belated.data.alarms import BEHIND_BASELINE, DECAY, Alarm
from belated.data.durations import describe_duration
from belated.evaluation import contenders, metrics
from belated.evaluation.contenders import Contender
from belated.evaluation.figures import Estimate, difference, estimate, measure_figures
from belated.evaluation.judge import LEAST_OF_EACH_CLASS
from belated.evaluation.question import Question, within_horizon
from belated.stream.history import History

MOST_SCORED = 25_000
# The latest so many judged items are tested in turn: few show a sharp fall soon, and many a slight one at all.
_STRETCHES = (400, 800, 1_600, 3_200, 6_400)
# Identical items, such as a group's bookings, fare alike. A short stretch is too little evidence if it has many.
_LEAST_DISTINCT_SHARE = 0.8
_LONGEST_SHORT_STRETCH = 800
# A model that has not seen so many events is still learning, and can't be said to have fallen.
_EVENTS_TO_LEARN = 100
# The tests are repeated every night, so a 95% interval is widened by this factor, to 99.9%.
_WIDENING = 1.86
# A gap in AUC below this is not worth an alarm, however sure it is.
_LEAST_GAP = 0.05
# Nor is one within so many standard deviations of the earlier stretches, whose swings outlast an interval's blocks.
# That is estimated from their steps, which a trend or one lasting fall hardly changes.
_STANDARD_DEVIATIONS = 2.5
_MEAN_STEP_OF_A_NORMAL = 1.128
_CHANCE_AUC = 0.5
# A model has decayed when it keeps less than this share of its usual lead over chance.
_SKILL_KEPT = 1 / 3
_LEAST_EARLIER_STRETCHES = 3


class Scored(NamedTuple):
    """The latest items that are as old as the question's horizon, their scores, and the baseline's feature if fixed."""

    history: History
    score: np.ndarray
    question: Question
    size: str | None


def judging_ages(question: Question) -> list[float]:
    """Items are judged at the horizon, and at the end of the wait too, which tells of a fall sooner."""
    return [question.horizon, question.wait] if 0 < question.wait < question.horizon else [question.horizon]


def performance_alarms(at_each_age: list[Scored]) -> list[Alarm]:
    """The first alarm of each kind."""
    alarms: dict[str, Alarm] = {}
    for scored in at_each_age:
        for alarm in _alarms(scored):
            alarms.setdefault(alarm.kind, alarm)
    return list(alarms.values())


def _alarms(scored: Scored) -> Iterator[Alarm]:
    question = scored.question
    truth = within_horizon(scored.history, question.horizon, np.inf)
    stretches = [length for length in _STRETCHES if _can_be_judged(scored.history, truth, length)]
    if not stretches:
        return
    model = Contender(scored.score, np.zeros(len(truth), bool))
    baseline, rule = contenders.of_baseline(scored.history, question, scored.size)
    for length in stretches:
        rows = slice(-length, None)
        ours = measure_figures(truth[rows], model.select(rows), question)
        theirs = measure_figures(truth[rows], baseline.select(rows), question)
        auc = estimate(ours, "auc")
        lead = difference(ours, theirs, "auc")
        where = f"on the latest {length:,} items that are {describe_duration(question.horizon)} old"
        earlier = _earlier_aucs(truth, scored.score, length)
        earlier_leads = earlier - _earlier_aucs(truth, baseline.score, length)
        is_behind = lead.value <= -_least_gap(earlier_leads) and _upper_bound(lead) < 0
        if is_behind and _had_kept_up(truth[:-length], scored.score[:-length], baseline.score[:-length]):
            yield Alarm(
                BEHIND_BASELINE,
                None,
                f"The model has fallen behind its baseline ({rule}): {where}, its AUC is {auc.value:.3f} "
                f"against {auc.value - lead.value:.3f}, which chance can't explain.",
            )
        if _has_decayed(auc, earlier):
            yield Alarm(
                DECAY,
                None,
                f"The model has decayed: {where}, its AUC is {auc.value:.3f}, against {np.median(earlier):.3f} before.",
            )


def _can_be_judged(history: History, truth: np.ndarray, length: int) -> bool:
    """Whether the latest so many items are evidence enough, of a model that has had time to learn."""
    latest = slice(-length, None)
    n_events = np.count_nonzero(truth[latest])
    if truth[:-length].sum() < _EVENTS_TO_LEARN or min(n_events, length - n_events) < LEAST_OF_EACH_CLASS:
        return False
    return length > _LONGEST_SHORT_STRETCH or not _has_many_twins(history.select(latest))


def _has_many_twins(history: History) -> bool:
    rows = np.column_stack([history.time, history.features.values])
    n_distinct = len({row.tobytes() for row in rows})
    return n_distinct < _LEAST_DISTINCT_SHARE * len(rows)


def _upper_bound(figure: Estimate) -> float:
    return figure.value + _WIDENING * (figure.high - figure.value)


def _earlier_aucs(truth: np.ndarray, score: np.ndarray, length: int) -> np.ndarray:
    """Those of the stretches of this length before the latest, where they have both classes."""
    stretches = [slice(stop - length, stop) for stop in range(len(truth) - length, length - 1, -length)]
    aucs = [metrics.auc(truth[rows], score[rows]) for rows in stretches]
    return np.array([auc for auc in aucs if auc is not None])


def _least_gap(earlier: np.ndarray) -> float:
    """The least fall in a figure that counts, given how it has swung from one earlier stretch to the next."""
    if len(earlier) < _LEAST_EARLIER_STRETCHES:
        return _LEAST_GAP
    standard_deviation = np.abs(np.diff(earlier)).mean() / _MEAN_STEP_OF_A_NORMAL
    return max(_LEAST_GAP, _STANDARD_DEVIATIONS * standard_deviation)


def _had_kept_up(truth: np.ndarray, score: np.ndarray, baseline_score: np.ndarray) -> bool:
    """A model that has always been behind has not fallen. The verdict tells of it, and no night is to blame."""
    ours = metrics.auc(truth, score)
    theirs = metrics.auc(truth, baseline_score)
    return ours is not None and theirs is not None and ours > theirs - _LEAST_GAP / 2


def _has_decayed(auc: Estimate, earlier: np.ndarray) -> bool:
    if len(earlier) < _LEAST_EARLIER_STRETCHES:
        return False
    usual = np.median(earlier)
    has_lost_its_skill = auc.value - _CHANCE_AUC < _SKILL_KEPT * (usual - _CHANCE_AUC)
    is_far = usual - auc.value >= _least_gap(earlier) and _upper_bound(auc) < usual
    return bool(usual >= _CHANCE_AUC + _LEAST_GAP and has_lost_its_skill and is_far)
