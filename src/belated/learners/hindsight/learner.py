"""Hindsight at work: histories, then a cautious member, an additive one and a sharp one, blended.

Items and events gather between refits. A refit falls due by their counts alone, so batching cannot move it.
"""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from belated.compiled import entry_point
from belated.compiled.lanes import padded
from belated.compiled.packs import Pack, packed
from belated.data.features import FeatureSpec
from belated.errors import cost_threshold, require_room
from belated.features.categories import LARGEST
from belated.features.histories import STEP, UNKNOWN, Histories
from belated.features.step import NEGATIVE, RETRACTION, SCORE, Step, lengthened
from belated.features.terms import CONTEXT, OfValue, Term
from belated.io.archive import require_sound
from belated.learners.base import Answer, LiveLearner, Model, Predictions
from belated.learners.hindsight import blend, delays, flags
from belated.learners.hindsight.casebook import TAKEN_BACK
from belated.learners.hindsight.droughts import drought_shift
from belated.learners.hindsight.inbox import DELAY, INBOX_SIZE, ITEM, TIME
from belated.learners.hindsight.risk import sigmoid
from belated.learners.hindsight.scoring import blend_all
from belated.learners.hindsight.sharp.booster import ADDITIVE, N_MEMBERS, SHARP, Booster, Inputs
from belated.learners.hindsight.sharp.sample import MEMO, Sample
from belated.learners.hindsight.trainer import Trainer
from belated.learners.hindsight.turns import (
    DESCRIBE,
    LEARN,
    LEARN_AND_DOUBT,
    NEW_STEP,
    TRIAL,
    Parts,
    Workspace,
    advance,
)
from belated.learners.reasons import pack_reasons

if TYPE_CHECKING:
    from belated.learners.hindsight.model import Hindsight

# The cautious member is refitted after a tenth of its half-life, within these bounds; in a long stream after a
# hundredth. That is often enough to notice drift soon, and seldom enough to keep the cost of an item flat.
_FEWEST_BETWEEN_REFITS = 64
_USUAL_BETWEEN_REFITS = 384
_MOST_BETWEEN_REFITS = INBOX_SIZE // 2
# It is refitted sooner once the new events reach this share of those that it knows.
_SHARE_OF_NEW_EVENTS = 1 / 6
_BYTES_OF_A_CAUTIOUS_VALUE = 17

_STATE = np.dtype(
    [
        ("items", np.int64),
        ("in_inbox", np.int64),
        ("items_until_refit", np.int64),
        ("events_until_refit", np.int64),
        # The cautious member's log-odds of an event by some age are the risk plus one of these.
        ("by_wait", np.float64),
        ("by_horizon", np.float64),
        ("ever", np.float64),
        ("threshold", np.float64),  # on the score
    ]
)
_OUTPUT = np.dtype(
    [
        ("drought_shift", np.float64),
        ("most_flags", np.int64),
        ("flags_in_run", np.int64),
    ]
)
# The arrays are given room for at least so many turns at a time, and a workspace for so many is kept.
_TURNS_OF_ROOM = 2_048
_TURNS_IN_KEPT_WORKSPACE = 128
# The kernel's machine code, for a stream with text and for one without. Looking it up takes milliseconds.
_advance_by_text: dict[bool, Callable[..., tuple[int, int, int]]] = {}


@dataclass(slots=True)
class _Bound:
    """The kernel, and a learner's arrays as they now are.

    Attributes:
        ring_length: That of the schedule's rings, which the learner's own match.
        room: How many more turns the arrays can take.
    """

    advance: Callable[..., tuple[int, int, int]]
    parts: Pack
    sample: Sample
    ring_length: int
    room: int


class HindsightLearner(LiveLearner):
    """The members, and what they have yet to learn.

    Attributes:
        inbox, inbox_values: The items and events that the cautious member has not yet seen.
        latest, latest_others: Rings of the latest items' rows and other log-odds, on which the threshold is set.
        memos: A ring like the schedule's, of when each item came and what each member said of it.
    """

    def __init__(self, model: Hindsight, spec: FeatureSpec, wait: float) -> None:
        self.model = model
        self.spec = spec
        self.wait = wait
        self.horizon = model.horizon_for(wait)
        self.n_features = len(spec.names)
        cautious_size = model.max_examples * self.n_features * _BYTES_OF_A_CAUTIOUS_VALUE
        require_room(cautious_size, "Lower max_examples, or leave some features out.")
        self.histories = Histories(spec, self.horizon)
        self.trainer = Trainer(
            model.prior_slopes(spec), model.prior_scale, self.horizon, model.half_life, model.max_examples
        )
        self.state = np.zeros(1, _STATE)
        self.state[["by_wait", "by_horizon", "ever"]] = self.trainer.offsets[-1]
        self.output = np.zeros(1, _OUTPUT)
        self.state["threshold"] = 1
        self.output["most_flags"] = flags.most_flags(model.budget)
        self.inbox = np.zeros((len((ITEM, TIME, DELAY)), INBOX_SIZE))
        self.inbox_values = np.zeros((INBOX_SIZE, padded(self.n_features)))
        self.latest = np.zeros((flags.n_latest(model.budget), padded(self.n_features)))
        self.latest_others = np.full((len(self.latest), N_MEMBERS), np.nan)
        self.run_of_flags = np.zeros(flags.run_length(model.budget), bool)
        self.memos = np.zeros(1, MEMO)
        self._bound: _Bound | None
        self._start_other_members()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_bound": None}

    def take(self, step: Step) -> Predictions:
        return self._take(step, LEARN_AND_DOUBT, explain=False)

    def take_one(self, step: Step) -> Answer:
        work = self._run(step, LEARN)
        return work.score.item(0), work.flag.item(0), ()

    def take_and_explain(self, step: Step) -> Predictions:
        return self._take(step, LEARN_AND_DOUBT, explain=True)

    def preview(self, step: Step, explain: bool = False) -> Predictions:
        """One item needs no copy of anything, unless a refit falls due before it."""
        is_news = (step.turns["role"] != NEGATIVE) | (step.turns["cause"] == RETRACTION)
        step = Step(step.turns[is_news], step.features, step.n_items)  # the other labels teach nothing
        n_events = len(step.turns) - step.n_items
        state = self.state[0]
        is_due = state["items_until_refit"] <= 0 or state["events_until_refit"] <= n_events
        with self.histories.trial(step):
            if step.n_items > 1 or is_due or state["in_inbox"] + n_events >= INBOX_SIZE:
                return self._preview_with_refits(step, explain)
            return self._take(step, TRIAL, explain)

    def make_text(self, column: int) -> None:
        """The cautious member is as if it had been text from the start; the others start again."""
        self.spec = self.spec._replace(
            is_text=tuple(each or place == column for place, each in enumerate(self.spec.is_text))
        )
        self.histories = self.histories.with_text(self.spec)
        self._start_other_members()

    def set_terms(self, model: Model, features: np.ndarray, remembered: range) -> None:
        self.model = self.model.with_terms(model.terms)
        budget = self.model.budget
        if flags.n_latest(budget) != len(self.latest):
            self._refill_latest(flags.n_latest(budget), features, remembered)
        # Flags that were set under the old terms do not count against the new budget.
        self.run_of_flags = np.zeros(flags.run_length(budget), bool)
        self.output["flags_in_run"] = 0
        self.output["most_flags"] = flags.most_flags(budget)
        self.state["threshold"] = self._choose_threshold()
        self._bound = None

    def catch_up(self, step: Step) -> None:
        """Give the histories and the sharp member's sample a step that the cautious member has already taken."""
        self.memos = lengthened(self.memos, len(step.features))
        scored = step.turns[step.turns["role"] == SCORE]
        self.memos[scored["item"] % len(self.memos)] = np.nan
        self.memos["time"][scored["item"] % len(self.memos)] = scored["time"]
        work = self._new_workspace(len(step.turns))
        bound = self._bind(step)
        bound.advance(bound.parts, work, step.turns, step.features, DESCRIBE, NEW_STEP, 0, 0)
        self.booster.sample.add(step.turns, work.contents.inputs, self.memos)
        self._bound = None
        self.booster.thin(int(scored["item"][-1]) + 1)

    def rings(self) -> dict[str, np.ndarray]:
        return {"memos": self.memos, "histories": self.histories.notes}

    def cautious_arrays(self) -> dict[str, np.ndarray]:
        own = {"learner": self.state, "inbox": self.inbox, "inbox_values": self.inbox_values, "latest": self.latest}
        return own | self.trainer.arrays()

    def arrays(self) -> dict[str, np.ndarray]:
        own = {
            "output": self.output,
            "blend": self.blend,
            "latest_others": self.latest_others,
            "run_of_flags": self.run_of_flags,
        }
        return self.cautious_arrays() | own | self.histories.arrays() | self.booster.arrays()

    def growing(self) -> dict[str, np.ndarray]:
        return self.histories.growing() | self.booster.sample.growing()

    def restore(self, grown: dict[str, np.ndarray]) -> None:
        state = self.state[0]
        self.memos = grown["memos"]
        self.histories.notes = grown["histories"]
        require_sound(0 <= state["in_inbox"] <= INBOX_SIZE, state["items"] >= 0)
        require_sound(
            np.isfinite(self.inbox[[ITEM, TIME]]), self.inbox[DELAY] >= TAKEN_BACK, np.isfinite(self.memos["time"])
        )
        self.trainer.restore()
        self.histories.restore(grown)
        self.booster.restore(grown)
        self._bound = None

    def suspicion(self, features: np.ndarray, items: np.ndarray, now: float) -> np.ndarray:
        """By the cautious member alone, which is the one that looks past the horizon."""
        risk = np.empty(len(items))
        for start in range(0, len(items), INBOX_SIZE):
            part = items[start : start + INBOX_SIZE]
            risk[start : start + INBOX_SIZE] = self._risk_of(self._cautious_rows(features, part))
        by_now = sigmoid(risk + self._log_odds_by(now - self.memos["time"][items % len(self.memos)]))
        return np.maximum(sigmoid(risk + self.state["ever"]) - by_now, 0) / (1 - by_now)

    def _preview_with_refits(self, step: Step, explain: bool) -> Predictions:
        """By a twin that shares all but the members that may be refitted. A step only adds to what they share."""
        sample = self.booster.sample
        size = sample.size
        shared: list[object] = [self.memos, self.histories]
        if not self.booster.is_due(self.state["items"].item() + step.n_items, len(step.turns)):
            shared.append(self.booster)
        twin = deepcopy(self, {id(each): each for each in shared})
        try:
            return twin._take(step, LEARN, explain)
        finally:
            sample.size = size
            self._bound = None  # the twin may have lengthened the shared arrays

    def _cautious_rows(self, features: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Some remembered items, as the cautious member saw them when they came."""
        notes = self.histories.notes
        rows = np.full((len(items), padded(self.n_features)), np.nan)
        rows[:, : self.n_features] = np.clip(features[items % len(features)], -LARGEST, LARGEST)
        odds_ratios = notes[(items % len(notes))[:, None], self._odds_ratio_places]
        rows[:, self.histories.layout.text_columns] = np.where(odds_ratios == UNKNOWN, np.nan, odds_ratios * STEP)
        return rows

    def _refill_latest(self, length: int, features: np.ndarray, remembered: range) -> None:
        """Make the rings of the latest items anew at this length. A remembered item stands in for a forgotten one."""
        self.latest = np.zeros((length, padded(self.n_features)))
        self.latest_others = np.full((length, N_MEMBERS), np.nan)
        if not remembered:
            return
        items = np.arange(max(remembered.stop - length, 0), remembered.stop)
        sources = remembered.start + (items - remembered.start) % len(remembered)
        memos = self.memos[sources % len(self.memos)]
        self.latest[items % length] = self._cautious_rows(features, sources)
        self.latest_others[items % length, ADDITIVE] = memos["additive"]
        self.latest_others[items % length, SHARP] = memos["sharp"]

    def _start_other_members(self) -> None:
        """Their inputs are the features, with each text as its category's number, and then the histories."""
        self._terms = self.histories.layout.terms()
        self._odds_ratio_places = self.histories.odds_ratio_places()
        is_category = np.r_[self.spec.is_text, np.zeros(len(self._terms), bool)]
        is_usable = np.r_[np.ones(self.n_features, bool), [term.kind is not OfValue.CATEGORY for term in self._terms]]
        cell_inputs = np.full(self.n_features, -1)
        first_terms = self.n_features + self._odds_ratio_places - OfValue.ODDS_RATIO
        cell_inputs[self.histories.layout.text_columns] = first_terms + OfValue.CATEGORY
        of_twins = Term(OfValue.AT_ONCE, CONTEXT)
        twins = self.n_features + self._terms.index(of_twins) if is_category.any() else None
        self.booster = Booster(Inputs(is_category, is_usable, cell_inputs, twins), self.horizon, self.model.seed)
        if self.model.prior:  # which only the cautious member knows
            self.booster.postpone()
        self.blend = blend.new_blend()
        self._workspace = self._new_workspace(_TURNS_IN_KEPT_WORKSPACE)
        self._bound = None

    def _new_workspace(self, n_turns: int, with_figures: bool = False) -> Pack:
        return packed(Workspace.of(n_turns, self.n_features, self.histories.width, with_figures))

    def _bind(self, step: Step) -> _Bound:
        """Lengthen the arrays for this step and some more, and bind the kernel to them.

        Whatever else replaces one of them must set `_bound` to None.
        """
        room = max(len(step.turns), _TURNS_OF_ROOM)
        self.memos = lengthened(self.memos, len(step.features))
        parts = Parts(
            state=self.state,
            output=self.output,
            blend=self.blend,
            memos=self.memos,
            inbox=self.inbox,
            inbox_values=self.inbox_values,
            latest=self.latest,
            latest_others=self.latest_others,
            run_of_flags=self.run_of_flags,
            text_columns=self.histories.layout.text_columns,
            odds_ratio_places=self._odds_ratio_places,
            histories=self.histories.with_room(room, len(step.features)),
            risk=self.trainer.risk.parameters(),
            booster=self.booster.fitted(),
            sample=self.booster.sample.with_room(room),
        )
        pack = packed(parts)
        has_text = parts.histories.of_values is not None
        if has_text not in _advance_by_text:
            examples = pack, self._workspace, step.turns, step.features, LEARN, NEW_STEP, 0, 0
            _advance_by_text[has_text] = entry_point(advance, *examples)
        self._bound = _Bound(_advance_by_text[has_text], pack, self.booster.sample, len(step.features), room)
        return self._bound

    def _take(self, step: Step, mode: int, explain: bool) -> Predictions:
        reasons: list[np.ndarray] = []
        work = self._run(step, mode, reasons if explain else None)
        score = work.score[: step.n_items].copy()
        flag = work.flag[: step.n_items].copy()
        confidence = work.confidence[: len(step.turns)].copy()
        return Predictions(score, flag, step.turns, confidence, np.vstack(reasons) if explain else None)

    def _run(self, step: Step, mode: int, reasons: list[np.ndarray] | None = None) -> Workspace:
        """Take a step, with any refits that fall due in it. The workspace holds the results until the next step.

        Args:
            reasons: If given, it gains the reasons of the items between each two refits.
        """
        turns = step.turns
        features = step.features
        n_turns = len(turns)
        bound = self._bound
        if bound is None or n_turns > bound.room or len(features) != bound.ring_length:
            bound = self._bind(step)
        bound.room -= n_turns
        is_usual = n_turns <= _TURNS_IN_KEPT_WORKSPACE and reasons is None
        work = self._workspace if is_usual else self._new_workspace(n_turns, reasons is not None)
        sample = bound.sample
        start = NEW_STEP
        n_scored = 0
        while True:
            stop, n_scored, sample.size = bound.advance(
                bound.parts, work, turns, features, mode, start, n_scored, sample.size
            )
            if reasons is not None:
                places = np.arange(max(start, 0), stop)
                reasons.append(self._reasons(work.contents, places[turns["role"][places] == SCORE]))
            if stop == n_turns:
                return work.contents
            self._refit(turns["time"][stop])
            start = stop

    def _reasons(self, work: Workspace, places: np.ndarray) -> np.ndarray:
        """Those of some of a step's turns."""
        by_feature = self.trainer.risk.effects(work.rows[places])
        additive_share, sharp_share = self.blend[["additive_share", "sharp_share"]].item()
        effects = self.booster.effects(work.inputs[places], additive_share, sharp_share)
        by_feature = (1 - additive_share - sharp_share) * by_feature[:, : self.n_features]
        by_term = effects[:, self.n_features :]
        # What the cautious member makes of a text column, it makes of its odds ratio.
        text_columns = self.histories.layout.text_columns
        by_term[:, self._odds_ratio_places] += by_feature[:, text_columns]
        by_feature[:, text_columns] = 0
        return pack_reasons(by_feature + effects[:, : self.n_features], by_term, work.figures[places], self._terms)

    def _refit(self, now: float) -> None:
        self._refit_cautious_member(now)
        output = self.output[0]
        n_items = self.state["items"].item()
        after_drift = self.trainer.state["half_life_after_drift"].item()
        if self.booster.is_due(n_items) and (evidence := self.booster.refit(now, n_items, after_drift)):
            standing = blend.refit(self.blend[0], evidence, n_items, self.booster.risk.has_started)
            if not any(self.spec.is_text):
                blend.yield_to_drift(self.blend[0], after_drift / self.trainer.state["half_life"].item())
            self.booster.set_pace(n_items, standing, after_drift)
        output["drought_shift"] = drought_shift(self.trainer, now, self.state["by_horizon"].item())
        self.state["threshold"] = self._choose_threshold()

    def _refit_cautious_member(self, now: float) -> None:
        state = self.state[0]
        trainer = self.trainer
        fitted = trainer.state[0]
        random = np.random.default_rng([self.model.seed, fitted["refits"]])
        count = state["in_inbox"]
        trainer.refit(self.inbox[:, :count], self.inbox_values[:count], now, state["items"], random)
        state["in_inbox"] = 0
        pace = trainer.pace()
        longest = min(max(pace / 100, _USUAL_BETWEEN_REFITS), _MOST_BETWEEN_REFITS)
        state["items_until_refit"] = min(max(pace / 10, _FEWEST_BETWEEN_REFITS), longest, state["items"])
        state["events_until_refit"] = max(fitted["events"] * _SHARE_OF_NEW_EVENTS, 1)
        state["ever"] = fitted["level"] + trainer.offsets[-1]
        n_events_within = trainer.book.n_events_within(self.horizon)
        state["by_horizon"] = fitted["level"] + delays.horizon_offset(trainer.offsets, n_events_within)
        [by_wait] = self._log_odds_by(np.array([self.wait]))
        state["by_wait"] = min(by_wait, state["ever"])  # which rounding could pass

    def _log_odds_by(self, ages: np.ndarray) -> np.ndarray:
        offsets = delays.offsets_at(self.trainer.offsets, delays.age_steps(ages, self.horizon))
        return self.trainer.state["level"] + offsets

    def _risk_of(self, rows: np.ndarray) -> np.ndarray:
        return self.trainer.risk.assess(rows)[1].sum(axis=1)

    def _latest_risks(self) -> np.ndarray:
        """Those of the rows of `latest`. The casebook holds most of them already."""
        n_items = self.state["items"].item()
        entries = self.trainer.book.entries()
        is_latest = (entries.item >= n_items - len(self.latest)) & (entries.inclusion_probability > 0)
        [places] = is_latest.nonzero()
        risks = np.full(min(n_items, len(self.latest)), np.nan)
        risks[entries.item[places].astype(int) % len(self.latest)] = self.trainer.risks()[places]
        [others] = np.isnan(risks).nonzero()
        if len(others):
            risks[others] = self._risk_of(self.latest[others])
        return risks

    def _choose_threshold(self) -> float:
        state = self.state[0]
        output = self.output[0]
        if (by_cost := cost_threshold(self.model.miss_cost, self.model.false_alarm_cost)) is not None:
            return by_cost
        if state["items"] < 2:
            return 1.0
        cautious = self._latest_risks() + state["by_horizon"]
        log_odds = blend_all(self.blend, cautious, self.latest_others) + output["drought_shift"]
        to_ever = state["ever"] - state["by_horizon"] - output["drought_shift"]
        return flags.choose_threshold(log_odds, to_ever, self.model.budget)
