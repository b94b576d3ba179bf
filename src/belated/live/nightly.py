"""A live run fed from files."""

import hashlib
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from belated.data.durations import describe_duration
from belated.data.ids import read_ids
from belated.data.options import Options
from belated.data.raw import RawColumn, RawTable
from belated.data.reader import Reader
from belated.data.schema import Schema
from belated.evaluation.leaks import refuse_leaks
from belated.evaluation.study import Asked
from belated.io.parts import Working
from belated.learners.base import Model
from belated.live.batches import settle_news
from belated.live.intake import Planned, Ready
from belated.live.monitor import Monitor
from belated.stream import commit_guru
from belated.stream.endings import RETRACTED
from belated.stream.events import Events, scan_news
from belated.stream.files import open_stream, scan_stream
from belated.stream.history import History, Outcomes
from belated.stream.joining import forget_events_of_no_kind
from belated.stream.reading import Scan, Stream
from belated.stream.strays import ITEMS_THAT_CONFIRM, WRONG_YEAR

_DIGEST_BYTES = 10


@dataclass(frozen=True)
class Night:
    """A night's files, read and checked.

    Attributes:
        readers: Those of the files, by path. They hold the notes, and the rows that were set aside.
    """

    items: Stream
    ready: Ready
    readers: dict[str, Reader]

    @property
    def n_other_items(self) -> int:
        """How many items have news in the night's files, and no row."""
        return len({news.id for news in self.ready.batch.events if news.id not in self.ready.plan.row_of})


def start(
    model: Model, asked: Asked, memory: int | None, items: Path, options: Options, working: Working | None = None
) -> tuple[Monitor, Scan, Night]:
    """A new monitor whose durations fit its first files, and those files as they were read."""
    given = asked.given(options)
    table = open_stream(items, options, Schema(), working)
    scan = scan_stream(table, options, needs_events=False, wait=given.wait)
    if scan.schema.preset:
        model, _ = commit_guru.prepare(model, scan.history.features[:0])
    night = check_night(Monitor(model), scan, items)
    history = night.items.history
    durations = asked.fitted(history, options, is_for_good=True)
    refuse_leaks(scan, durations.horizon, history)
    scan.reader.finish()
    if durations.reason:
        scan.reader.notes.append(durations.reason)
    horizon = None if asked.horizon is None and not durations.reason else durations.horizon
    return Monitor(model, durations.wait, horizon=horizon, memory=memory), scan, night


def _with_events(night: Night) -> History:
    """The night's items, with the events of both its files."""
    history = night.items.history
    row_of = night.ready.plan.row_of
    known = history.endings().copy()
    settle_news(known, row_of, [news for news in night.ready.batch.events if news.id in row_of])
    return history.with_outcomes(Outcomes(known))


def scan_items(monitor: Monitor, items: Path | None, options: Options, working: Working | None = None) -> Scan:
    """A later file, read by the monitor's schema. No file, or one with nothing in it, has no items."""
    schema = monitor.schema
    table = open_stream(items, options, schema, working) if items else RawTable([], np.arange(0))
    if schema.features and not table.columns:
        own_roles = [column for role, column in schema.roles.items() if role != "events_outcome"]
        names = [column.name for column in (*own_roles, *schema.features)]
        names += ["time", *commit_guru.FEATURES] if schema.preset else ["time"] * ("time" not in schema.roles)
        table = RawTable([RawColumn.of(name, []) for name in dict.fromkeys(names)], np.arange(0))
    return scan_stream(table, options, schema, monitor.intake.span, needs_events=False)


def check_night(monitor: Monitor, scan: Scan, items: Path | None) -> Night:
    """Check the items against the monitor, and read the events beside them."""
    reader = scan.reader
    schema, history = _as_the_model_takes_them(scan, monitor)
    ids = read_ids(reader, scan.columns["id"]) if "id" in scan.columns else _ids_from_contents(history)
    planned = monitor.intake.plan(reader, ids, history, schema, scan.is_valid)
    stream = scan.finish(with_ids=True)
    _note_a_jump(reader, stream, monitor.clock)
    is_history = not monitor.schema.features
    readers, news = scan_news(reader.options, schema, planned.span, planned.item_times, is_history)
    planned = _without_told_twice(scan, planned, news)
    reader.finish()
    night = Night(stream, planned.with_events(news), {str(items): reader} | readers)
    return replace(night, items=replace(stream, history=_with_events(night))) if news.ids else night


def _without_told_twice(scan: Scan, planned: Planned, news: Events) -> Planned:
    """Where the table of events says how an item ended, that takes the place of a plain event in the item's row."""
    if not news.schema.outcomes.positive:
        return planned
    has_news = {id for id, kind in zip(news.ids, news.kind.tolist(), strict=True) if kind != RETRACTED}
    known = planned.history.endings().copy()
    forget_events_of_no_kind(scan, known, np.flatnonzero([id in has_news for id in planned.ids]), news.schema)
    return planned._replace(history=planned.history.with_outcomes(Outcomes(known, news.schema.outcomes.positive)))


def _as_the_model_takes_them(scan: Scan, monitor: Monitor) -> tuple[Schema, History]:
    """A preset's features are computed from the file's columns, and it is those that the monitor knows."""
    if not scan.schema.preset:
        return scan.schema, scan.history
    _, features = commit_guru.prepare(monitor.model, scan.history.features)
    columns = scan.schema.features or tuple(
        replace(column, kind=commit_guru.kind_of(column.name))
        for column in Schema().naming(features.spec.names, scan.reader.options).features
    )
    return scan.schema.with_features(columns), scan.history._replace(features=features)


def _note_a_jump(reader: Reader, stream: Stream, clock: float) -> None:
    time = stream.history.time
    if 0 < len(time) < ITEMS_THAT_CONFIRM and WRONG_YEAR < time.min() - clock < np.inf:
        place = reader.table.locate(int(stream.rows[time.argmin()]))
        reader.notes.append(
            f"{place} is {describe_duration(time.min() - clock)} after the clock. It is scored as after a pause, "
            "and will be set aside if the next items return to the old time."
        )


def _ids_from_contents(history: History) -> list[str]:
    """For a file with no ids, so that running it twice still changes nothing twice. Equal rows are numbered."""
    seen: Counter[bytes] = Counter()
    ids = []
    for time, row in zip(history.time, history.features.values + 0.0, strict=True):
        digest = hashlib.blake2b(time.tobytes() + row.tobytes(), digest_size=_DIGEST_BYTES).digest()
        seen[digest] += 1
        ids.append(f"#{digest.hex()}-{seen[digest]}")
    return ids
