"""The state of a live run, and the changes to it. Whoever calls has checked the input."""

from collections.abc import Sequence
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from belated.data.columns import recoded
from belated.data.features import Features
from belated.data.schema import Schema
from belated.errors import InputError
from belated.features.step import lengthened
from belated.learners.base import Answer, LiveLearner, Model, Predictions
from belated.learners.competing import n_scored_kinds, start_learner
from belated.live.ledger import Ledger
from belated.stream import endings
from belated.stream.endings import News
from belated.stream.engine import Progress, Taken, schedule_for, take_rows
from belated.stream.history import History, Outcomes
from belated.stream.schedule import PRESUMED

TALLIES = (
    *("repeated_items", "repeated_events", "early_events", "backdated_events", "expired_events", "stray_items"),
    *("overruled_outcomes", "retractions", "unmatched_retractions"),
)
# The tally for each answer to a piece of news that was not simply taken.
TALLY_OF_ANSWER = {
    endings.REPEATED: "repeated_events",
    endings.OVERRULED: "overruled_outcomes",
    endings.UNMATCHED: "unmatched_retractions",
}
_TIDY_EVERY = 256  # items


def given_type(n_kinds: int) -> np.dtype:
    """That of what an item was told."""
    return np.dtype([("score", np.float64), ("flag", np.bool_), ("by_kind", np.float64, (n_kinds,))])


class Explained(NamedTuple):
    """The reasons of the latest batch that asked for them, so that it gets the same ones if it comes again."""

    first_item: int
    reasons: np.ndarray


class Run:
    """A schedule, a learner and a ledger that move together. The learner starts once the features are known.

    Attributes:
        given: A ring like the schedule's, of what each remembered item was told.
        dropped: The items that came before the learner last started afresh, and that its numbering leaves out.
    """

    # Python reads any other attribute slowly once its object has been copied, and these are read for every item.
    __slots__ = (
        *("model", "wait", "schema", "schedule", "memory", "ledger", "learner", "given", "explained", "tallies"),
        "dropped",
    )

    def __init__(self, model: Model, wait: float, memory: int | None) -> None:
        self.model = model
        self.wait = wait
        self.schema = Schema()
        self.schedule = schedule_for(model, 0, wait, memory)
        self.memory = None if memory is None else int(memory)
        self.ledger = Ledger(self.schedule.state["memory"].item())
        self.learner: LiveLearner
        self.given = np.zeros(1, given_type(0))
        self.explained = Explained(0, np.zeros((0, 0)))
        self.tallies = dict.fromkeys(TALLIES, 0)
        self.dropped = 0

    @property
    def n_kinds(self) -> int:
        """Of those that get a chance of their own."""
        return self.given["by_kind"].shape[1]

    def adopt(self, schema: Schema) -> None:
        """Go on under the schema as some new data has left it."""
        if schema.features and not self.schema.features:
            self._start(schema)
            self.given = np.zeros(1, given_type(n_scored_kinds(self.model, schema.outcomes.positive)))
        elif changed := _changed_kinds(self.schema, schema):
            self.explained = Explained(0, np.zeros((0, 0)))
            remembers_all = self.schedule.remembered().start == self.dropped == 0
            if remembers_all or any(self.schema.features[place].words for place in changed):
                self._relearn(schema)
            else:
                for place in changed:
                    self.learner.make_text(place)
        self.schema = schema

    def snapshot(self) -> Run:
        """A copy to go back to. Before the first item, it leaves out the learner, which `adopt` starts again."""
        if self.dropped or self.ledger.count:
            return deepcopy(self)
        twin = Run(self.model, self.wait, self.memory)
        twin.ledger = deepcopy(self.ledger)
        twin.tallies = self.tallies.copy()
        return twin

    def set_terms(self, model: Model) -> None:
        """Go on with a model that differs only in its budget or costs."""
        self.model = model
        if self.schema.features:
            self.learner.set_terms(model, self.schedule.features, self.schedule.remembered())

    def find(self, id: str) -> int | None:
        """The remembered item with this id."""
        item = self.ledger.items.get(id)
        if item is None or self.ledger.count - item <= self.ledger.memory or item in self.schedule.remembered():
            return item
        return None

    def ids_of(self, items: np.ndarray) -> np.ndarray:
        return np.array(self.ledger.ids, object)[items - self.ledger.first]

    def features_of(self, items: np.ndarray, schema: Schema) -> np.ndarray:
        """As they would be read under a later schema."""
        return recoded(self.schedule.features[items % len(self.schedule.features)], self.schema, schema)

    def given_to(self, items: np.ndarray | int) -> np.ndarray:
        return self.given[items % len(self.given)]

    def remembered(self) -> tuple[np.ndarray, History]:
        """The remembered items' numbers, oldest first, and their history."""
        numbers = self.schedule.remembered()
        records = self.schedule.unroll(self.schedule.items)
        features = Features(self.schedule.unroll(self.schedule.features), self.schema.spec)
        outcomes = Outcomes(self.schedule.unroll(self.schedule.endings), self.schema.outcomes.positive)
        history = History(features, records["time"].copy(), outcomes.event_time, outcomes)
        return np.arange(numbers.start, numbers.stop), history

    def suspicion(self) -> tuple[np.ndarray, np.ndarray]:
        """The presumed negatives with no event reported, and each one's chance of having one."""
        items = self.schedule.presumed()
        items = items[self.schedule.statuses(items) == PRESUMED]
        if len(items) == 0:  # there may be no learner yet
            return items, np.zeros(0)
        return items, self.learner.suspicion(self.schedule.features, items, self.schedule.clock)

    def take_event(self, id: str, time: float, kind: int = 0) -> None:
        """An event of some kind, a closing or a retraction."""
        if (item := self.find(id)) is not None:
            answer = self.schedule.report(item, time, kind)
        else:
            answer = self.ledger.keep_early(id, time, kind)
            self.tallies["early_events"] += answer == endings.TAKEN and kind != endings.RETRACTED
            self.tallies["expired_events"] += self.ledger.expire_early()
        if answer != endings.TAKEN:
            self.tallies[TALLY_OF_ANSWER[answer]] += 1
        elif kind == endings.RETRACTED:
            self.tallies["retractions"] += 1

    def take_one(self, id: str, row: Sequence[float], time: float) -> Answer:
        """A new item's score, flag and kinds' chances. It is one step of the engine's loop, without its arrays."""
        ledger = self.ledger
        item = ledger.count
        schedule = self.schedule
        if id in ledger.early:
            known = endings.OPEN.copy()
            for news in self.claim_news(id, time, item):
                endings.take_news_of_one(known, news.time, news.kind)
            step = schedule.admit(np.array([row], float), np.array([time]), known)
        else:
            step = schedule.admit_one(row, time)
        answer = self.learner.take_one(step)
        if len(self.given) < len(schedule.items):
            self.given = lengthened(self.given, len(schedule.items))
        self.given[item % len(self.given)] = answer
        ledger.add_one(id)
        if ledger.early or item % _TIDY_EVERY == 0:
            self.tidy()
        return answer

    def take_queue(self, ids: list[str], values: np.ndarray, time: np.ndarray) -> Predictions:
        """`take_one` for each of some new items that have no news yet, as one step."""
        items = np.arange(self.ledger.count, self.ledger.count + len(ids))
        predictions = self.learner.take(self.schedule.admit(values, time, np.repeat(endings.OPEN, len(ids))))
        self._note_given(items, predictions.score, predictions.flag, predictions.by_kind)
        self.ledger.add(ids)
        self.tidy()
        return predictions

    def take_many(
        self, ids: list[str], history: History, rows: np.ndarray, into: Taken, progress: Progress | None
    ) -> None:
        """Take the history's `rows`, which are new items with these ids, and write what they are told."""
        items = np.arange(self.ledger.count, self.ledger.count + len(rows))
        take_rows(self.schedule, self.learner, history, rows, into, progress=progress)
        self._note_given(items, into.score[rows], into.flag[rows], into.by_kind[rows])
        self.ledger.add(ids)
        self.tidy()

    def claim_news(self, id: str, time: float, item: int) -> list[News]:
        """The news that came before this item. Any that is dated before the item is moved up to it."""
        early = self.ledger.early.pop(id)
        if item - early.items_then >= self.ledger.memory:  # it expired in the course of this batch
            self.tallies["expired_events"] += 1
            return []
        self.tallies["backdated_events"] += any(at < time for at, _ in early.news)
        return [News(id, max(at, time), kind) for at, kind in early.news]

    def preview(self, values: np.ndarray, time: np.ndarray, explain: bool) -> Predictions:
        """What new items in time order would be told, with nothing changed."""
        with self.schedule.trial(time[-1]) as twin:
            step = twin.admit(values, time, np.repeat(endings.OPEN, len(time)))
            return self.learner.preview(step, explain)

    def tidy(self) -> None:
        self.tallies["expired_events"] += self.ledger.expire_early()
        if len(self.ledger.ids) > self.ledger.memory:
            self.ledger.forget_before(self.schedule.remembered().start)

    def _note_given(self, items: np.ndarray, score: np.ndarray, flag: np.ndarray, by_kind: np.ndarray | None) -> None:
        self.given = lengthened(self.given, len(self.schedule.items))
        kept = slice(-len(self.given), None)
        places = items[kept] % len(self.given)
        self.given["score"][places] = score[kept]
        self.given["flag"][places] = flag[kept]
        if by_kind is not None:
            self.given["by_kind"][places] = by_kind[kept]

    def _start(self, schema: Schema) -> None:
        spec = schema.spec
        learner = start_learner(self.model, spec, self.wait, schema.outcomes.positive)
        if not isinstance(learner, LiveLearner):
            raise InputError(f"{type(self.model).__name__} can be replayed, but not run live.")
        self.learner = learner
        self.schedule = schedule_for(self.model, len(spec.names), self.wait, self.memory)

    def _relearn(self, schema: Schema) -> None:
        """Replay the remembered items as the new schema reads them. They keep the scores that they were given."""
        self.ledger.forget_before(self.schedule.remembered().start)
        items, history = self.remembered()
        history = history._replace(features=Features(self.features_of(items, schema), schema.spec))
        given = self.given_to(items)
        earlier = self.schedule
        self._start(schema)
        taken = Taken.blank(history, explain=False, n_kinds=self.n_kinds)
        take_rows(self.schedule, self.learner, history, np.arange(len(items)), taken)
        self.schedule.inherit(earlier)
        self.given = self.schedule.roll(given, self.given)
        self.dropped += self.ledger.first
        self.ledger = self.ledger.renumbered()


def _changed_kinds(before: Schema, after: Schema) -> list[int]:
    """The features that have become text, or ceased to be."""
    if before.spec.is_text == after.spec.is_text:
        return []
    return np.flatnonzero(np.not_equal(before.spec.is_text, after.spec.is_text)).tolist()
