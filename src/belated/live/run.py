"""The state of a live run, and the changes to it. Whoever calls has checked the input."""

import math
from typing import NamedTuple

import numpy as np

from belated.data.columns import recoded
from belated.data.features import Features, FeatureSpec
from belated.data.schema import Schema
from belated.errors import InputError
from belated.features.step import lengthened
from belated.learners.base import LiveLearner, Model, Predictions
from belated.live.ledger import EarlyEvent, Ledger
from belated.stream.engine import Progress, Taken, schedule_for, take_rows
from belated.stream.history import History
from belated.stream.schedule import PRESUMED

TALLIES = ("repeated_items", "repeated_events", "early_events", "backdated_events", "expired_events", "stray_items")
# What an item was told.
GIVEN = np.dtype([("score", np.float64), ("flag", np.bool_)])
_TIDY_EVERY = 256  # items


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

    def __init__(self, model: Model, wait: float, memory: int | None) -> None:
        self.model = model
        self.wait = wait
        self.schema = Schema()
        self.schedule = schedule_for(model, 0, wait, memory)
        self.memory = None if memory is None else int(memory)
        self.ledger = Ledger(self.schedule.state["memory"].item())
        self.learner: LiveLearner
        self.given = np.zeros(1, GIVEN)
        self.explained = Explained(0, np.zeros((0, 0)))
        self.tallies = dict.fromkeys(TALLIES, 0)
        self.dropped = 0
        # One item's arrays, made once.
        self._row = np.zeros((1, 0))
        self._time = np.zeros(1)
        self._event_time = np.zeros(1)

    def adopt(self, schema: Schema) -> None:
        """Go on under the schema as some new data has left it."""
        if schema.features and not self.schema.features:
            self._start(schema.spec)
        elif changed := _changed_kinds(self.schema, schema):
            self.explained = Explained(0, np.zeros((0, 0)))
            remembers_all = self.schedule.remembered().start == self.dropped == 0
            if remembers_all or any(self.schema.features[place].words for place in changed):
                self._relearn(schema)
            else:
                for place in changed:
                    self.learner.make_text(place)
        self.schema = schema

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
        event_time = np.where(records["event_time"] < np.inf, records["event_time"], np.nan)
        return np.arange(numbers.start, numbers.stop), History(features, records["time"].copy(), event_time)

    def suspicion(self) -> tuple[np.ndarray, np.ndarray]:
        """The presumed negatives with no event reported, and each one's chance of having one."""
        items = self.schedule.presumed()
        items = items[self.schedule.statuses(items) == PRESUMED]
        if len(items) == 0:  # there may be no learner yet
            return items, np.zeros(0)
        return items, self.learner.suspicion(self.schedule.features, items, self.schedule.clock)

    def take_event(self, id: str, time: float) -> None:
        if (item := self.find(id)) is not None:
            self.tallies["repeated_events"] += not self.schedule.report(item, time)
        else:
            self.tallies["early_events" if self.ledger.keep_early(id, time) else "repeated_events"] += 1
            self.tallies["expired_events"] += self.ledger.expire_early()

    def take_one(self, id: str, row: list[float], time: float) -> tuple[float, bool]:
        """A new item's score and flag. It is one step of the engine's loop, without that loop's arrays."""
        ledger = self.ledger
        item = ledger.count
        self._row[0] = row
        self._time[0] = time
        self._event_time[0] = self.claim_event(id, time, item) if ledger.early else math.nan
        predictions = self.learner.take(self.schedule.admit(self._row, self._time, self._event_time))
        answer = predictions.score.item(), predictions.flag.item()
        self.given = lengthened(self.given, len(self.schedule.items))
        self.given[item % len(self.given)] = answer
        ledger.add([id])
        if ledger.early or item % _TIDY_EVERY == 0:
            self.tidy()
        return answer

    def take_many(
        self, ids: list[str], history: History, rows: np.ndarray, into: Taken, progress: Progress | None
    ) -> None:
        """Take the history's `rows`, which are new items with these ids, and write what they are told."""
        items = np.arange(self.ledger.count, self.ledger.count + len(rows))
        take_rows(self.schedule, self.learner, history, rows, into, progress=progress)
        self.given = lengthened(self.given, len(self.schedule.items))
        kept = slice(-len(self.given), None)
        self.given["score"][items[kept] % len(self.given)] = into.score[rows[kept]]
        self.given["flag"][items[kept] % len(self.given)] = into.flag[rows[kept]]
        self.ledger.add(ids)
        self.tidy()

    def claim_event(self, id: str, time: float, item: int) -> float:
        """The time of the event that came before this item, or NaN. One dated before its item is moved up to it."""
        event = self.ledger.early.pop(id, EarlyEvent(math.nan, item))
        if item - event.items_then >= self.ledger.memory:  # it expired in the course of this batch
            self.tallies["expired_events"] += 1
            return math.nan
        self.tallies["backdated_events"] += bool(event.time < time)
        return time if event.time < time else event.time

    def preview(self, values: np.ndarray, time: np.ndarray, explain: bool) -> Predictions:
        """What new items in time order would be told, with nothing changed."""
        step = self.schedule.twin().admit(values, time, np.full(len(time), np.nan))
        return self.learner.preview(step, explain)

    def tidy(self) -> None:
        self.tallies["expired_events"] += self.ledger.expire_early()
        if len(self.ledger.ids) > self.ledger.memory:
            self.ledger.forget_before(self.schedule.remembered().start)

    def _start(self, spec: FeatureSpec) -> None:
        learner = self.model.start(spec, self.wait)
        if not isinstance(learner, LiveLearner):
            raise InputError(f"{type(self.model).__name__} can be replayed, but not run live.")
        self.learner = learner
        self.schedule = schedule_for(self.model, len(spec.names), self.wait, self.memory)
        self._row = np.zeros((1, len(spec.names)))

    def _relearn(self, schema: Schema) -> None:
        """Replay the remembered items as the new schema reads them. They keep the scores that they were given."""
        self.ledger.forget_before(self.schedule.remembered().start)
        items, history = self.remembered()
        history = history._replace(features=Features(self.features_of(items, schema), schema.spec))
        given = self.given_to(items)
        earlier = self.schedule
        self._start(schema.spec)
        take_rows(self.schedule, self.learner, history, np.arange(len(items)), Taken.blank(history, explain=False))
        self.schedule.inherit(earlier)
        self.given = self.schedule.roll(given, self.given)
        self.dropped += self.ledger.first
        self.ledger = self.ledger.renumbered()


def _changed_kinds(before: Schema, after: Schema) -> list[int]:
    """The features that have become text, or ceased to be."""
    if before.spec.is_text == after.spec.is_text:
        return []
    return np.flatnonzero(np.not_equal(before.spec.is_text, after.spec.is_text)).tolist()
