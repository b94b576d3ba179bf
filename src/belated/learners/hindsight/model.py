"""Hindsight's settings, and the learner that scores items between refits."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from belated.compiled import inline, kernel
from belated.data.durations import Duration, as_duration
from belated.data.features import FeatureSpec
from belated.data.words import name_key
from belated.errors import InputError, cost_threshold, require_count, require_number, require_room
from belated.features.categories import LARGEST, RowMaker
from belated.features.step import NEGATIVE, POSITIVE, SCORE, Step, lengthened
from belated.io.archive import require_sound
from belated.learners.base import LiveLearner, Model, Offer, Predictions, Terms
from belated.learners.hindsight import delays
from belated.learners.hindsight.risk import sigmoid
from belated.learners.hindsight.trainer import Trainer

WAITS_IN_HORIZON = 6
_INBOX = 4_096
# The threshold is set on at least so many of the latest items.
_LATEST = 768

_STATE = np.dtype(
    [
        ("items", np.int64),
        ("in_inbox", np.int64),
        ("items_until_refit", np.int64),
        ("events_until_refit", np.int64),
        # Log-odds of an event are the risk plus one of these.
        ("by_wait", np.float64),
        ("by_horizon", np.float64),
        ("ever", np.float64),
        ("threshold", np.float64),  # on the score
    ]
)


@dataclass(frozen=True, kw_only=True)
class Hindsight(Model):
    """Learns from each item from its first day, and scores the chance of an event within `horizon`.

    The flag aims at the best G-mean, unless a budget or costs are given.

    Args:
        horizon: By default, six waits.
        budget: The share of items to flag, such as 0.1.
        miss_cost, false_alarm_cost: Flag when that costs less than passing, given the score. One left out is 1.
        half_life: An item counts half once about this many later items have had an event. It is never shorter
            than half the horizon, unless the model finds drift.
        prior: What is known before any label, as log-odds per standard deviation of a feature, by name.
        prior_scale: How far a slope is expected to lie from its prior. A smaller one takes more events to move.
        max_examples: The bound on the sample of the past that it learns from.
        seed: The same seed gives the same scores.

    >>> import belated
    >>> result = belated.replay(belated.Hindsight(budget=0.1), *belated.generate(5_000))
    >>> round(float(result.flag[1_000:].mean()), 1)
    0.1
    """

    offers = Offer.CHANCES | Offer.REASONS | Offer.DOUBT | Offer.SUSPICION | Offer.PRIOR

    horizon: Duration | None = None
    budget: float | None = None
    miss_cost: float | None = None
    false_alarm_cost: float | None = None
    half_life: float = 1_500
    prior: Mapping[str, float] | None = None
    prior_scale: float = 0.15
    max_examples: int = 8_192
    seed: int = 0

    def __post_init__(self) -> None:
        if self.horizon is not None:
            require_number("horizon, in seconds,", as_duration(self.horizon, "horizon"), 0, 1e12, ends=False)
        if cost_threshold(self.miss_cost, self.false_alarm_cost) is not None and self.budget is not None:
            raise InputError("A budget and costs would each set the flag. Give one or the other.")
        if self.budget is not None:
            require_number("budget", self.budget, 0, 1, ends=False)
        if not isinstance(self.prior, Mapping | None):
            raise InputError(f"prior must map features to slopes, such as {{'amount': 0.5}}, not {self.prior!r}.")
        for name, slope in (self.prior or {}).items():
            require_number(f"The prior of {name!r}", slope, -10, 10)
        require_number("prior_scale", self.prior_scale, 0.001, 10)
        require_number("half_life", self.half_life, 1, 1e12)
        require_count("max_examples", self.max_examples, 64, 1_000_000)
        require_count("seed", self.seed, 0, 2**63 - 1)

    def horizon_for(self, wait: float) -> float:
        return max(WAITS_IN_HORIZON * wait, 1.0) if self.horizon is None else as_duration(self.horizon, "horizon")

    @property
    def terms(self) -> Terms:
        return Terms(self.horizon, self.budget, self.miss_cost, self.false_alarm_cost)

    def with_terms(self, terms: Terms) -> Self:
        return replace(self, **terms._asdict())

    def with_prior(self, slopes: Mapping[str, float]) -> Self:
        return replace(self, prior=slopes) if self.prior is None else self

    def start(self, spec: FeatureSpec, wait: float) -> "HindsightLearner":
        return HindsightLearner(self, spec, wait)


class HindsightLearner(LiveLearner):
    """Items and events gather in an inbox. A refit falls due by their counts alone, so batching cannot move it."""

    def __init__(self, model: Hindsight, spec: FeatureSpec, wait: float) -> None:
        require_room(model.max_examples * len(spec.names) * 17, "Lower max_examples.")
        self.model, self.wait, self.horizon = model, wait, model.horizon_for(wait)
        self.row_maker, self.n_features = RowMaker(spec), len(spec.names)
        self.trainer = Trainer(
            _prior_slopes(model, spec), model.prior_scale, self.horizon, model.half_life, model.max_examples
        )
        self.state = np.zeros(1, _STATE)
        self.inbox, self.inbox_values = np.zeros((3, _INBOX)), np.zeros((_INBOX, self.row_maker.width))
        # A small budget needs more items to show where its threshold lies.
        self.latest = np.zeros((int(np.clip(20 / (model.budget or 1), _LATEST, 8_192)), self.row_maker.width))
        # For each item that the schedule remembers: its time, and its categories' rates as they were then.
        self.memos = np.zeros((1, 1 + len(self.row_maker.text_columns)))
        self.state[["by_wait", "by_horizon", "ever"]] = self.trainer.offsets[-1]
        self.state["threshold"] = 1

    def take(self, step: Step, explain: bool = False) -> Predictions:
        self.memos = lengthened(self.memos, len(step.features))
        turns, rows = step.turns, self.row_maker.rows(step)
        score, flag, confidence = np.empty(step.n_items), np.empty(step.n_items, bool), np.empty(len(turns))
        by_feature = np.empty((len(turns) * explain, rows.shape[1]))
        start = scored = 0
        while True:
            stop = start + _collect(
                self.state,
                turns[start:],
                rows[start:],
                self.row_maker.text_columns,
                self.memos,
                self.inbox,
                self.inbox_values,
                self.latest,
            )
            _, parts = self.trainer.risk.assess(rows[start:stop], by_feature[start:stop])
            scored = _judge(self.state, turns[start:stop], parts, score, flag, scored, confidence[start:stop])
            if stop == len(turns):
                break
            self._refit(turns["time"][stop])
            start = stop
        return Predictions(
            score, flag, turns, confidence, by_feature[turns["role"] == SCORE, : self.n_features] if explain else None
        )

    def take_and_explain(self, step: Step) -> Predictions:
        return self.take(step, explain=True)

    def preview(self, step: Step, explain: bool = False) -> Predictions:
        state, count = self.state[0], step.n_items
        room = min(state["items_until_refit"], _INBOX - state["in_inbox"])
        if len(step.turns) > count or room < count or state["events_until_refit"] <= 0:
            return super().preview(step, explain)
        rows = self.row_maker.rows(step)
        score, flag, confidence, reasons = np.empty(count), np.empty(count, bool), np.empty(count), np.empty(rows.shape)
        _judge(self.state, step.turns, self.trainer.risk.assess(rows, reasons)[1], score, flag, 0, confidence)
        return Predictions(score, flag, step.turns, confidence, reasons[:, : self.n_features])

    def make_text(self, column: int) -> None:
        self.memos = np.insert(self.memos, 1 + self.row_maker.make_text(column), np.nan, axis=1)

    def arrays(self) -> dict[str, np.ndarray]:
        own = {"learner": self.state, "inbox": self.inbox, "inbox_values": self.inbox_values, "latest": self.latest}
        return {"categories": self.row_maker.counts, **own, **self.trainer.arrays()}

    def restore(self) -> None:
        state = self.state[0]
        require_sound(0 <= state["in_inbox"] <= _INBOX, state["items"] >= 0)
        require_sound(np.isfinite(self.inbox[:2]), self.inbox[2] >= 0, np.isfinite(self.memos[:, 0]))
        self.trainer.restore()

    def suspicion(self, features: np.ndarray, items: np.ndarray, now: float) -> np.ndarray:
        memos, state, risk = self.memos[items % len(self.memos)], self.state[0], np.empty(len(items))
        for start in range(0, len(items), _INBOX):
            part = slice(start, start + _INBOX)
            rows = np.full((len(items[part]), self.row_maker.width), np.nan)
            rows[:, : self.n_features] = np.clip(features[items[part] % len(features)], -LARGEST, LARGEST)
            rows[:, self.row_maker.text_columns] = memos[part, 1:]
            risk[part] = self.trainer.risk.assess(rows)[1].sum(axis=1)
        by_now = sigmoid(risk + self._log_odds_by(now - memos[:, 0]))
        return np.maximum(sigmoid(risk + state["ever"]) - by_now, 0) / (1 - by_now)

    def _refit(self, now: float) -> None:
        state, trainer = self.state[0], self.trainer
        fitted = trainer.state[0]
        random = np.random.default_rng([self.model.seed, fitted["refits"]])
        count, state["in_inbox"] = state["in_inbox"], 0
        trainer.refit(self.inbox[:, :count], self.inbox_values[:count], now, state["items"], random)
        # Often enough to notice drift soon, and seldom enough to keep the cost of an item flat.
        interval = min(max(trainer.pace() / 10, 64), max(trainer.pace() / 100, 384), _INBOX // 2)
        state["items_until_refit"] = min(interval, state["items"])
        state["events_until_refit"] = max(fitted["events"] / 6, 1)
        state["ever"] = fitted["level"] + trainer.offsets[-1]
        state["by_horizon"] = fitted["level"] + delays.horizon_offset(trainer.offsets)
        [state["by_wait"]] = self._log_odds_by(np.array([self.wait]))
        state["threshold"] = self._choose_threshold()

    def _log_odds_by(self, ages: np.ndarray) -> np.ndarray:
        return self.trainer.state["level"] + delays.offsets_at(
            self.trainer.offsets, delays.age_steps(ages, self.horizon)
        )

    def _choose_threshold(self) -> float:
        """From the latest items' scores alone, so that it follows a drift in them without waiting for labels."""
        state, model = self.state[0], self.model
        if (by_cost := cost_threshold(model.miss_cost, model.false_alarm_cost)) is not None:
            return by_cost
        if state["items"] < 2:
            return 1.0
        risk = np.sort(self.trainer.risk.assess(self.latest[: state["items"]])[1].sum(axis=1))[::-1]
        if model.budget:
            last = min(round(model.budget * len(risk)), len(risk) - 1)
        else:  # the best expected G-mean, with each item's chance of an event standing in for its label
            caught = np.cumsum(sigmoid(risk + state["ever"]))
            false_alarms = np.arange(1, len(risk) + 1) - caught
            last = min(int(np.argmax(caught * (false_alarms[-1] - false_alarms))) + 1, len(risk) - 1)
        return float(sigmoid(risk[last] + state["by_horizon"] + 1e-9))


def _prior_slopes(model: Hindsight, spec: FeatureSpec) -> np.ndarray:
    places = {name_key(name): place for place, name in enumerate(spec.names)}
    slopes = np.zeros(len(spec.names))
    for name, slope in (model.prior or {}).items():
        if name_key(name) not in places:
            raise InputError(f"prior names {name!r}, which is not a feature.")
        slopes[places[name_key(name)]] = slope
    return slopes


@kernel
def _collect(
    states: np.ndarray,
    turns: np.ndarray,
    rows: np.ndarray,
    text_columns: np.ndarray,
    memos: np.ndarray,
    inbox: np.ndarray,
    inbox_values: np.ndarray,
    latest: np.ndarray,
) -> int:
    """Put items and events in the inbox until a refit is due, and count the turns taken."""
    state = states[0]
    for at in range(len(turns)):
        turn, row = turns[at], rows[at]
        is_due = turn.role == SCORE and state.items > 0 and min(state.items_until_refit, state.events_until_refit) <= 0
        if is_due or state.in_inbox == len(inbox_values):
            return at
        memo = memos[turn.item & (len(memos) - 1)]
        if turn.role == SCORE:
            memo[0] = turn.time
            for text, column in enumerate(text_columns):
                memo[1 + text] = row[column]
            _copy(row, latest[state.items % len(latest)])
            state.items += 1
            state.items_until_refit -= 1
        # A label must teach what was known of its item then, not what the category has shown since.
        for text, column in enumerate(text_columns):
            row[column] = memo[1 + text]
        if turn.role != NEGATIVE:
            inbox[0, state.in_inbox], inbox[1, state.in_inbox] = turn.item, memo[0]
            inbox[2, state.in_inbox] = max(turn.time - memo[0], 0.0) if turn.role == POSITIVE else np.inf
            _copy(row, inbox_values[state.in_inbox])
            state.in_inbox += 1
            state.events_until_refit -= turn.role == POSITIVE
    return len(turns)


@inline
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for index in range(len(target)):
        target[index] = source[index]


@inline
def _chance(log_odds: float) -> float:
    return 1 / (1 + math.exp(-min(max(log_odds, -700.0), 36.0)))


@kernel
def _judge(
    states: np.ndarray,
    turns: np.ndarray,
    parts: np.ndarray,
    score: np.ndarray,
    flag: np.ndarray,
    scored: int,
    confidence: np.ndarray,
) -> int:
    """Write scores from place `scored` on, and give the next place."""
    state = states[0]
    for at in range(len(turns)):
        risk = parts[at, 0] + parts[at, 1]
        confidence[at] = 1.0
        if turns[at].role == SCORE:
            score[scored] = _chance(risk + state.by_horizon)
            flag[scored] = score[scored] > state.threshold
            scored += 1
        elif turns[at].role == NEGATIVE:
            confidence[at] = _chance(-risk - state.ever) / _chance(-risk - state.by_wait)
    return scored
