"""A stream's items as they were read, and the reading of those that a Python caller gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from belated.data import scratch
from belated.data.columns import read_features
from belated.data.durations import refuse_minutes_for_months
from belated.data.features import Features
from belated.data.frames import raw_column, raw_table
from belated.data.options import Options
from belated.data.placeholders import Span
from belated.data.raw import Cells, LongTexts, RawColumn, RawTable
from belated.data.reader import Reader
from belated.data.rows import match_features
from belated.data.schema import Column, Kind, Schema
from belated.data.shelves import LongList
from belated.data.times import read_times
from belated.data.words import as_text
from belated.errors import InputError
from belated.learners.base import Model
from belated.stream import commit_guru, endings, timing
from belated.stream.history import History, Outcomes
from belated.stream.outcomes import read_outcomes

NO_ITEMS = Span()


@dataclass(frozen=True)
class Stream:
    """The sound rows of a source, in its order.

    Attributes:
        rows: Their numbers in the source.
        ids: As they were written, if they were asked for.
        texts: The cells of the text features, beside the ids.
    """

    history: History
    rows: np.ndarray
    schema: Schema = field(default_factory=Schema)
    ids: np.ndarray | LongTexts | None = None
    texts: Mapping[str, Cells] = field(default_factory=dict)

    def text_of(self, name: str, row: int) -> str:
        """What a text column holds in one of these rows."""
        return as_text(self.texts[name].values[self.texts[name].places[row]]) if name in self.texts else ""

    def prepare(self, model: Model) -> tuple[Model, History]:
        """The model and the history as they suit each other, by the preset if there is one."""
        if not self.schema.preset:
            return model, self.history
        model, features = commit_guru.prepare(model, self.history.features)
        return model, self.history._replace(features=features)


@dataclass(frozen=True)
class Scan:
    """Every row of a source, with NaN where a cell was refused. The reader holds the problems.

    Attributes:
        columns: The source's column for each role that it has.
        is_valid: The rows that a preset does not leave out.
        others: The readers of the tables that were joined to it, by their names.
    """

    reader: Reader
    schema: Schema
    history: History
    columns: dict[str, RawColumn]
    is_valid: np.ndarray | bool = True
    others: Mapping[str, Reader] = field(default_factory=dict)

    def sound_history(self) -> History:
        return _only(self.history, self.reader.sound_rows() & self.is_valid)

    def finish(self, with_ids: bool = False) -> Stream:
        """The sound rows; or the first problem as an error, unless bad rows are set aside."""
        is_kept = self.reader.finish() & self.is_valid
        ids = self._ids(is_kept) if with_ids and "id" in self.columns else None
        texts = self._text_cells(is_kept) if with_ids else {}
        for reader in (self.reader, *self.others.values()):
            reader.release()
        return Stream(_only(self.history, is_kept), _kept(self.reader.table.rows, is_kept), self.schema, ids, texts)

    def _ids(self, is_kept: np.ndarray) -> np.ndarray | LongTexts:
        cells = _kept_cells(self.columns["id"], is_kept)
        return LongTexts(cells) if isinstance(cells.values, LongList) else cells.map(as_text, object)

    def _text_cells(self, is_kept: np.ndarray) -> dict[str, Cells]:
        names = [column.name for column in self.schema.features if column.kind == Kind.TEXT]
        return {name: _kept_cells(raw, is_kept) for name in names if (raw := self.reader.table.find(name))}


def scan_given(
    X: Any, time: Any, event_time: Any, options: Options, schema: Schema, known: Span = NO_ITEMS, outcome: Any = None
) -> Scan:
    """Read a frame or an array, and its times. A frame needs every feature of the schema, an array also their order."""
    is_history = not schema.features
    schema = schema.with_named_outcomes(options)
    table = RawTable([], np.arange(len(X))) if isinstance(X, Features) else raw_table(X, schema.spec.names or None)
    columns = {"time": raw_column("time", time)}
    if event_time is not None:
        columns["event_time"] = raw_column("event_time", event_time)
    reader = Reader(table, options, schema, besides=list(columns.values()))
    if isinstance(X, Features):
        features = X
    else:
        schema, features = _read_given_features(reader, schema)
    lengths = [len(features), *(len(each) for each in (time, event_time, outcome) if each is not None)]
    if len(set(lengths)) > 1:
        raise InputError(f"X and the times must be equally long, not {', '.join(map(str, lengths))}.")
    schema, times = timing.read_item_times(reader, columns["time"], schema, known)
    times = timing.refuse_stray_items(reader, columns["time"], times, known)
    event_times = np.full(len(times), np.nan)
    if event_time is not None:
        schema, event_times = timing.read_event_times(
            reader, columns["event_time"], schema, times, known.including(times)
        )
    kind: np.ndarray | int = 0
    if outcome is not None:
        columns["outcome"] = raw_column("outcome", outcome)
        schema, (event_times, kind) = read_outcomes(reader, columns["outcome"], schema, event_times, is_history)
    elif not np.isnan(event_times).all():
        require_one_kind(schema)
    if event_time is not None:
        timing.refuse_early_events(reader, columns["event_time"], event_times, times)
    # Another layout, or a read-only array, would make the kernels compile again.
    times = np.require(times, float, ("C", "W"))
    event_times = np.require(event_times, float, ("C", "W"))
    history = History(features, times, event_times)
    if outcome is not None:
        history = history.with_outcomes(Outcomes.of(event_times, kind, schema.outcomes.positive))
    return Scan(reader, schema, history, columns)


def require_one_kind(schema: Schema) -> None:
    """Refuse events of no kind, where there are several."""
    if len(kinds := schema.outcomes.positive) > 1:
        raise InputError(f"Each event needs its outcome, since there are several kinds: {', '.join(kinds)}.")


def as_history(
    X: Any, time: Any, event_time: Any, options: Options | None = None, outcome: Any = None, retracted: Any = None
) -> History:
    """Check and convert a whole history that a Python caller gives."""
    options = options or Options.from_python()
    if options.positive and outcome is None:
        raise InputError("positive names kinds of outcome. Give outcome too.")
    scan = scan_given(X, time, event_time, options, Schema(), outcome=outcome)
    if retracted is not None:
        scan = _with_retractions(scan, retracted)
    history = scan.finish().history
    if len(history.time) == 0:
        raise InputError("There are no rows. Give at least one item.")
    return history


def read_moment(value: Any, name: str, options: Options, stream: Stream) -> float:
    """One time that the user gives beside a stream, in any spelling that its items could have."""
    raw = RawColumn.of(name, [value])
    reader = Reader(RawTable([raw], np.arange(1), is_one_item=True), options, stream.schema)
    column = stream.schema.roles.get("time", Column(name))
    [seconds] = read_times(reader, raw, column, near=float(stream.history.time.max())).seconds
    if np.isnan(seconds) and not reader.problems:
        raise InputError(f"{name} must be a time such as 2024-01-31, not {value!r}.")
    for problem in reader.problems:
        raise InputError(problem.describe(can_reject=False))
    return float(seconds)


def refuse_slips(history: History, **durations: object) -> None:
    """Refuse a duration in minutes, by its option's name, that this history shows to be meant as months."""
    written = {name: value for name, value in durations.items() if isinstance(value, str) and value[-1:] in "mM"}
    if written and len(history.time):
        delays = history.delays()
        usual_delay = float(np.median(delays)) if len(delays) else np.inf
        for name, value in written.items():
            refuse_minutes_for_months(value, name, float(np.ptp(history.time)), usual_delay)


def _with_retractions(scan: Scan, retracted: Any) -> Scan:
    history = scan.history
    if len(retracted) != len(history.time):
        raise InputError("X and retracted must be equally long.")
    raw = raw_column("retracted", retracted)
    _, time = timing.read_event_times(scan.reader, raw, scan.schema, history.time, NO_ITEMS.including(history.time))
    is_idle = ~np.isnan(time) & np.isnan(history.event_time)
    scan.reader.refuse(raw, is_idle, "but the item has no event to take back")
    rows = np.flatnonzero(~np.isnan(time))
    outcomes = history.all_outcomes()
    endings.settle(outcomes.endings, rows, time[rows], np.full(len(rows), endings.RETRACTED))
    return replace(scan, history=history.with_outcomes(outcomes))


def _read_given_features(reader: Reader, schema: Schema) -> tuple[Schema, Features]:
    raws = reader.table.columns
    if not schema.features:
        schema = schema.naming((raw.name for raw in raws), reader.options)
    by_place = dict(zip(match_features(schema, [raw.name for raw in raws]), raws, strict=True))
    for place, name in enumerate(schema.spec.names):
        if place not in by_place:
            raise InputError(f"There is no column {name!r}. Add it, empty if need be.")
    return read_features(reader, schema, [by_place[place] for place in range(len(by_place))])


def _kept_cells(raw: RawColumn, is_kept: np.ndarray) -> Cells:
    return Cells(raw.cells.values, _kept(raw.cells.places, is_kept))


def _kept(values: np.ndarray, is_kept: np.ndarray) -> np.ndarray:
    return values if is_kept.all() else scratch.take(values, is_kept)


def _only(history: History, is_kept: np.ndarray) -> History:
    return history if is_kept.all() else history.select(is_kept)
