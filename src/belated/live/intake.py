"""Reading and checking what is given to a live run. Nothing here changes the run."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from belated.data.frames import raw_column
from belated.data.ids import read_ids
from belated.data.options import Options
from belated.data.placeholders import Span
from belated.data.problems import Problem
from belated.data.raw import RawColumn, RawTable
from belated.data.reader import Reader
from belated.data.rows import RowReader
from belated.data.schema import Schema
from belated.errors import InputError
from belated.live import batches, moments
from belated.live.batches import Batch, Plan
from belated.live.pauses import GuardedRun
from belated.live.run import Run
from belated.stream import timing
from belated.stream.events import Events, ItemTimes, read_given_events
from belated.stream.history import History
from belated.stream.outcomes import kind_of
from belated.stream.reading import Scan, require_one_kind, scan_given

_NEW_ID = "Give a new item a new id."


class Ready(NamedTuple):
    """A batch that has passed every check, with the schema as it leaves it."""

    batch: Batch
    plan: Plan
    schema: Schema


class Planned(NamedTuple):
    """The items of a batch, before its events are read.

    Attributes:
        span: That of these items and the run's.
        item_times: The time of the item that each id names, here or in the run.
    """

    ids: list[str]
    history: History
    plan: Plan
    span: Span
    item_times: ItemTimes

    def with_events(self, events: Events) -> Ready:
        return Ready(Batch(self.ids, self.history, events.as_news()), self.plan, events.schema)


class Intake:
    """Reads by the run's schema, and by the `options` that the monitor was made with."""

    def __init__(self, guarded: GuardedRun, options: Options) -> None:
        self._guarded = guarded
        self.options = options
        self._row_reader: RowReader | None = None

    @property
    def span(self) -> Span:
        """From the first remembered item to the clock, as it stood before any jump that is still in doubt."""
        runs = [*(checkpoint.run for checkpoint in self._guarded.checkpoints), self._guarded.run]
        for schedule in (run.schedule for run in runs):
            if remembered := schedule.remembered():
                return Span(min(schedule.stated_time(remembered.start), schedule.clock), schedule.clock)
        return Span()

    def one_item(
        self, features: Mapping[str, Any], at: Any, may_be_now: bool = False
    ) -> tuple[Schema, Sequence[float], float]:
        """The schema as the item leaves it, its row, and its time."""
        if not hasattr(features, "keys"):
            raise InputError(f"features must map names to values, not be a {type(features).__name__}.")
        run = self._guarded.run
        if self._row_reader is None or self._row_reader.schema is not run.schema:
            named = run.schema if run.schema.features else run.schema.naming(features.keys(), self.options)
            self._row_reader = RowReader(named, self.options)
        schema, row = self._row_reader.read(features)
        if at is None and may_be_now:
            return schema, row, self._now()
        time = moments.usual_item_time(at, schema.roles.get("time"), run.schedule.clock)
        if time is None:
            raw = RawColumn.of("at", [at])
            reader = Reader(RawTable([raw], np.arange(1), is_one_item=True), self.options, schema)
            schema, [time] = timing.read_item_times(reader, raw, schema, self.span)
            reader.finish()
        return schema, row, float(time)

    def one_event(self, id: str, at: Any, outcome: Any) -> tuple[Schema, tuple[float, int] | None]:
        """The schema as the news leaves it, and its time and kind; or None for an outcome that leaves the item open.

        Args:
            outcome: A list of its kind's name; None for a plain event; or `CLOSED` or `RETRACTED`.
        """
        run = self._guarded.run
        roles = run.schema.roles
        item = run.find(id)
        near = run.schedule.clock if item is None else run.schedule.stated_time(item)
        time = moments.usual_event_time(at, roles.get("event_time"), roles.get("time"), near)
        kind = kind_of(outcome[0], run.schema.outcomes) if isinstance(outcome, list) else outcome
        if outcome is None:
            require_one_kind(run.schema)
            kind = 0
        if time is not None and kind is not None and (item is None or time >= near):
            return run.schema, (time, kind)
        events = self.many_events([id], [at], outcome)
        return events.schema, next(((news.time, news.kind) for news in events.as_news()), None)

    def scan(self, X: Any, at: Any, event_time: Any = None, outcome: Any = None) -> Scan:
        """Read a frame or an array. With no times, its items are at the clock."""
        schema = self._guarded.run.schema
        if at is None:
            scan = scan_given(X, np.zeros(len(X)), None, self.options, replace(schema, roles={}))
            return replace(scan, history=scan.history._replace(time=np.full(len(X), self._now())))
        return scan_given(X, at, event_time, self.options, schema, self.span, outcome)

    def many_items(
        self, ids: Iterable[Any], X: Any, at: Any, event_time: Any, outcome: Any, events: tuple[Any, ...]
    ) -> Ready:
        id_column = raw_column("id", _as_sequence(ids))
        scan = self.scan(X, [None] * len(X) if at is None else at, event_time, outcome)
        if len(id_column.cells.places) != len(scan.history.time):
            raise InputError("The ids, X and the times must be equally long.")
        planned = self.plan(scan.reader, read_ids(scan.reader, id_column), scan.history, scan.schema)
        scan.reader.finish()
        event_ids, event_times = events[:2]
        event_kinds = events[2] if len(events) > 2 else None
        return planned.with_events(
            read_given_events(
                _as_sequence(event_ids),
                event_times,
                event_kinds,
                self.options,
                scan.schema,
                planned.span,
                planned.item_times,
            )
        )

    def many_events(self, ids: Iterable[Any], at: Any, outcome: Any) -> Events:
        run = self._guarded.run
        nothing = np.zeros(0)
        item_times = partial(batches.item_times, run, batches.plan_batch(run, [], nothing), nothing)
        return read_given_events(_as_sequence(ids), at, outcome, self.options, run.schema, self.span, item_times)

    def plan(self, reader: Reader, ids: list[str], history: History, schema: Schema, is_valid: Any = True) -> Planned:
        """Plan the reader's sound rows. An id that comes again with other features becomes one of its problems."""
        while True:
            places = np.flatnonzero(reader.sound_rows() & is_valid)
            are_all = len(places) == len(ids)
            sound_ids = ids if are_all else [ids[place] for place in places.tolist()]
            sound = history if are_all else history.select(places)
            run = self._guarded.run_for(sound_ids, sound.time)
            plan = batches.plan_batch(run, sound_ids, sound.time)
            item_times = partial(batches.item_times, run, plan, sound.time)
            n_problems = len(reader.problems)
            _refuse_conflicts(
                reader, places, sound_ids, batches.find_conflicts(run, plan, sound.features.values, schema)
            )
            _refuse_early_repeats(reader, places, Batch(sound_ids, sound, []), plan, item_times)
            if len(reader.problems) == n_problems:
                return Planned(sound_ids, sound, plan, self.span.including(sound.time), item_times)

    def require_same(self, run: Run, id: str, row: Sequence[float], schema: Schema) -> None:
        """Refuse an id that comes again with other features."""
        plan = batches.plan_batch(run, [id], np.zeros(1))
        for feature in batches.find_conflicts(run, plan, np.array([row], float), schema).values():
            raise InputError(f"{_conflict(id, feature)} {_NEW_ID}")

    def _now(self) -> float:
        clock = self._guarded.run.schedule.clock
        return clock if clock > -math.inf else 0.0


def _conflict(id: str, feature: str) -> str:
    return f"The id {id!r} comes again with different features in {feature!r}."


def _refuse_conflicts(reader: Reader, places: np.ndarray, ids: list[str], conflicts: dict[int, str]) -> None:
    if conflicts:
        rows = reader.table.rows[places[list(conflicts)]]
        first, feature = next(iter(conflicts.items()))
        fault = f"{reader.table.locate(int(rows[0]))}: {_conflict(ids[first], feature)}"
        reader.problems.append(Problem(fault, _NEW_ID, None, rows, "its id came before with different features"))


def _refuse_early_repeats(reader: Reader, places: np.ndarray, batch: Batch, plan: Plan, item_times: ItemTimes) -> None:
    """A row that repeats an item may state another time for it, so its event is checked against the first."""
    event_time = batch.history.all_outcomes().time
    rows = np.setdiff1d(np.flatnonzero(~np.isnan(event_time)), plan.new_rows, assume_unique=True)
    is_early = np.zeros(len(reader.table.rows), bool)
    is_early[places[rows]] = event_time[rows] < item_times([batch.ids[row] for row in rows.tolist()])
    reader.refuse_rows(is_early, "has an event that is dated before the item itself", "Correct the event's time.")


def _as_sequence(ids: Iterable[Any]) -> Any:
    if isinstance(ids, str):
        raise InputError("ids must be a sequence of ids, not one id.")
    return ids if hasattr(ids, "dtype") else list(ids)
