"""The state of a live run, and the changes to it. Each change is checked whole before any of it is made."""

import math
from collections.abc import Callable, Iterable
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from belated.data.features import Features, FeatureSpec
from belated.errors import InputError
from belated.features.step import lengthened
from belated.learners.base import LiveLearner, Model, Offer, Predictions, require_offer
from belated.live.columns import Columns
from belated.live.ledger import Ledger
from belated.stream.engine import Taken, take_rows
from belated.stream.history import History, time_order
from belated.stream.schedule import Schedule

TALLIES = ("repeated_items", "repeated_events", "early_events", "backdated_events", "expired_events")
_TIDY_EVERY = 256


class Batch(NamedTuple):
    """Items and events that have passed every check."""

    history: History
    new_rows: np.ndarray  # in time order
    new_ids: list[str]
    items: np.ndarray  # that each row is, or repeats
    events: list[tuple[str, float]]
    explain: bool


class Run:
    """A schedule, a learner and a ledger that move together. The learner starts once the features are known."""

    def __init__(self, model: Model, wait: float, memory: int, text: list[str]) -> None:
        self.model, self.wait, self.text = model, wait, text
        self.schedule, self.ledger = Schedule(0, wait, memory), Ledger(int(memory))
        self.columns: Columns | None = None
        self.learner: LiveLearner
        self.verdicts = np.zeros((1, 2))  # a ring of scores and flags, like the schedule's
        self.tallies = dict.fromkeys(TALLIES, 0)
        self.is_torn = False  # true while a change is under way
        self._time, self._event_time = np.zeros(1), np.zeros(1)

    def columns_for(self, names: Iterable[str]) -> Columns:
        return Columns.named(names, self.text)

    def adopt(self, columns: Columns) -> None:
        if self.columns is None:
            self.learner = self._start(columns.schema)
            self.schedule = Schedule(len(columns.names), self.wait, self.ledger.memory)
        else:
            _follow(self.learner, self.columns, columns)
        self.columns, self._row = columns, np.zeros((1, len(columns.names)))

    def find(self, id: str) -> int | None:
        """The remembered item with this id."""
        item = self.ledger.items.get(id)
        if (
            item is not None
            and self.ledger.count - item > self.ledger.memory
            and item not in self.schedule.remembered()
        ):
            return None
        return item

    def ids_of(self, items: np.ndarray) -> np.ndarray:
        return np.array(self.ledger.ids, object)[items - self.ledger.first]

    def features_of(self, items: np.ndarray) -> np.ndarray:
        return self.schedule.features[items % len(self.schedule.features)]

    def verdicts_of(self, items: np.ndarray | int) -> np.ndarray:
        return self.verdicts[items % len(self.verdicts)].T

    def remembered(self) -> tuple[np.ndarray, History]:
        span, records = self.schedule.remembered(), self.schedule.unroll(self.schedule.items)
        features = Features(
            self.schedule.unroll(self.schedule.features), self.columns.schema if self.columns else FeatureSpec((), ())
        )
        event_time = np.where(records["event_time"] < np.inf, records["event_time"], np.nan)
        return np.arange(span.start, span.stop), History(features, records["time"].copy(), event_time)

    def suspicion(self) -> tuple[np.ndarray, np.ndarray]:
        """The presumed negatives with no event reported, and each one's chance of having one."""
        items = self.schedule.presumed()
        items = items[self.schedule.statuses(items) == 1]
        if len(items) == 0:  # there may be no learner yet
            return items, np.zeros(0)
        return items, self.learner.suspicion(self.schedule.features, items, self.schedule.clock)

    def require_same(self, ids: list[str], values: np.ndarray, earlier: np.ndarray) -> None:
        differs = (values != earlier) & ~(np.isnan(values) & np.isnan(earlier))
        if differs.any():
            row, column = np.argwhere(differs)[0]
            feature = f" in {self.columns.names[column]!r}" if self.columns else ""
            raise InputError(
                f"The id {ids[row]!r} comes again with different features{feature}. Give a new item a new id."
            )

    def check_event(self, id: str, time: float) -> None:
        if (item := self.find(id)) is not None:
            _require_in_order(id, self.schedule.stated_time(item), time)

    def take_event(self, id: str, time: float) -> None:
        if (item := self.find(id)) is not None:
            self.tallies["repeated_events"] += not self.schedule.report(item, time)
        else:
            self.tallies["early_events" if self.ledger.keep_early(id, time) else "repeated_events"] += 1
            self.tallies["expired_events"] += self.ledger.expire_early()

    def take_one(self, id: str, columns: Columns, row: list[float], time: float) -> tuple[float, bool]:
        if columns is not self.columns:
            self.adopt(columns)
        self._begin_change()
        ledger = self.ledger
        item = ledger.count
        self._row[0], self._time[0] = row, time
        self._event_time[0] = self._claim_event(id, time, item) if ledger.early else math.nan
        verdicts = self.learner.take(self.schedule.admit(self._row, self._time, self._event_time))
        verdict = verdicts.score.item(), verdicts.flag.item()
        self.verdicts = lengthened(self.verdicts, len(self.schedule.items))
        self.verdicts[item % len(self.verdicts)] = verdict
        ledger.add([id])
        if ledger.early or item % _TIDY_EVERY == 0:
            self.tidy()
        self.is_torn = False
        return verdict

    def check_batch(
        self, ids: list[str], history: History, event_ids: list[str], event_times: list[float], explain: bool
    ) -> Batch:
        if explain:
            require_offer(self.model.offers, Offer.REASONS)
        first, items = self.ledger.count, [0] * len(ids)
        row_of: dict[str, int] = {}
        for row in time_order(history.time).tolist():
            item = self.find(ids[row])
            if item is None:
                item = first + len(row_of) if ids[row] not in row_of else items[row_of[ids[row]]]
                row_of.setdefault(ids[row], row)
            items[row] = item
        batch = Batch(history, np.array(list(row_of.values()), int), list(row_of), np.array(items, int), [], explain)
        repeats = np.setdiff1d(np.arange(len(ids)), batch.new_rows, assume_unique=True)
        self._check_repeats(batch, [ids[row] for row in repeats], repeats)
        batch.events.extend(
            (ids[row], history.event_time[row]) for row in repeats[~np.isnan(history.event_time[repeats])]
        )
        batch.events.extend(zip(event_ids, event_times, strict=True))
        for id, time in batch.events:
            if id in row_of:
                _require_in_order(id, history.time[row_of[id]], time)
            else:
                self.check_event(id, time)
        return batch

    def take_batch(
        self, columns: Columns, batch: Batch, progress: Callable[[int], object] | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """Each row's score, flag and reasons."""
        self.adopt(columns)
        self._begin_change()
        first, new = self.ledger.count, self._with_events(batch)
        results = np.empty((len(batch.items), 2))
        results[batch.items < first] = self.verdicts_of(batch.items[batch.items < first]).T
        taken = Taken.blank(new, batch.explain)
        done = len(batch.new_ids)
        take_rows(self.schedule, self.learner, new, np.arange(done), taken, progress=progress)
        fresh = np.column_stack([taken.score, taken.flag])
        reasons = np.full(batch.history.features.values.shape, np.nan) if batch.explain else None
        if reasons is not None:
            reasons[batch.new_rows] = taken.reasons
        results[batch.items >= first] = fresh[batch.items[batch.items >= first] - first]
        self.verdicts = lengthened(self.verdicts, len(self.schedule.items))
        self.verdicts[np.arange(first, first + done)[-len(self.verdicts) :] % len(self.verdicts)] = fresh[
            -len(self.verdicts) :
        ]
        self.ledger.add(batch.new_ids)
        self.tallies["repeated_items"] += len(batch.items) - done
        self.tidy()
        self.is_torn = False
        return results[:, 0].copy(), results[:, 1] > 0, reasons

    def preview(self, columns: Columns, values: np.ndarray, time: np.ndarray, explain: bool) -> Predictions:
        """The verdicts on new items in time order, with nothing changed."""
        if explain:
            require_offer(self.model.offers, Offer.REASONS)
        if len(time) == 0:
            return Predictions(time, time > 0, time, time, values)
        if self.columns is None:
            schedule, learner = Schedule(len(columns.names), self.wait, self.ledger.memory), self._start(columns.schema)
        else:
            schedule, learner = self.schedule.twin(), self.learner
            if columns.schema != self.columns.schema:
                learner = deepcopy(learner)
                _follow(learner, self.columns, columns)
        return learner.preview(schedule.admit(values, time, np.full(len(time), np.nan)), explain)

    def tidy(self) -> None:
        self.tallies["expired_events"] += self.ledger.expire_early()
        if len(self.ledger.ids) > self.ledger.memory:
            self.ledger.forget_before(self.schedule.remembered().start)

    def require_whole(self) -> None:
        if self.is_torn:
            raise RuntimeError("An earlier call was interrupted halfway. Load this monitor from its last save.")

    def _begin_change(self) -> None:
        self.require_whole()
        self.is_torn = True

    def _start(self, schema: FeatureSpec) -> LiveLearner:
        learner = self.model.start(schema, self.wait)
        if not isinstance(learner, LiveLearner):
            raise InputError(f"{type(self.model).__name__} can be replayed, but not run live.")
        return learner

    def _check_repeats(self, batch: Batch, ids: list[str], rows: np.ndarray) -> None:
        values, places = batch.history.features.values, batch.items[rows] - self.ledger.count
        earlier = np.empty((len(rows), values.shape[1]))
        earlier[places >= 0] = values[batch.new_rows[places[places >= 0]]]
        if (places < 0).any():
            earlier[places < 0] = self.features_of(batch.items[rows[places < 0]])
        self.require_same(ids, values[rows], earlier)

    def _with_events(self, batch: Batch) -> History:
        """The new items with the earliest event known for each. The events of other items are reported."""
        new, first = batch.history.select(batch.new_rows), self.ledger.count
        places = {id: place for place, id in enumerate(batch.new_ids)} if batch.events or self.ledger.early else {}
        claims = [
            (id, self._claim_event(id, new.time[place], first + place))
            for id, place in places.items()
            if id in self.ledger.early
        ]
        for id, time in claims + batch.events:
            if id not in places:
                self.take_event(id, time)
            else:
                known = new.event_time[places[id]]
                self.tallies["repeated_events"] += not (math.isnan(known) or math.isnan(time))
                new.event_time[places[id]] = np.fmin(known, time)
        return new

    def _claim_event(self, id: str, time: float, item: int) -> float:
        """The time of the event that came before this item, or NaN. One dated before its item is moved up to it."""
        event_time, since = self.ledger.early.pop(id, (math.nan, item))
        if item - since >= self.ledger.memory:  # it expired in the course of this batch
            self.tallies["expired_events"] += 1
            return math.nan
        self.tallies["backdated_events"] += bool(event_time < time)
        return time if event_time < time else event_time


def _follow(learner: LiveLearner, before: Columns, after: Columns) -> None:
    for column in before.undecided:
        if after.schema.is_text[column]:
            learner.make_text(column)


def _require_in_order(id: str, time: float, event_time: float) -> None:
    if event_time < time:
        raise InputError(f"The event of {id!r} is dated before the item itself. Correct the event's time.")
