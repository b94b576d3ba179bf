"""A stream's items from a file."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from belated.data.columns import name_features, read_features
from belated.data.durations import DAY
from belated.data.features import Features
from belated.data.options import Options
from belated.data.placeholders import Span
from belated.data.raw import RawColumn, RawTable
from belated.data.reader import Reader
from belated.data.schema import Column, Schema
from belated.data.wording import counted
from belated.errors import InputError
from belated.io.folders import has_parts
from belated.io.header import Wanted
from belated.io.joined import join_parts
from belated.io.parts import Working, read_parts
from belated.io.sources import open_table, require_rows
from belated.stream import commit_guru, roles, strays, timing
from belated.stream.history import History, Outcomes
from belated.stream.outcomes import Ended, read_outcomes
from belated.stream.part_order import in_stream_order
from belated.stream.reading import NO_ITEMS, Scan, Stream


def read_stream(path: Path, options: Options) -> Stream:
    """A whole history with its events."""
    return scan_stream(open_stream(path, options, Schema()), options).finish()


def open_stream(path: Path, options: Options, schema: Schema, working: Working | None = None) -> RawTable:
    """The table that has the columns of this stream: in a file, or in the parts of a folder or a pattern."""
    schema = roles.with_named_roles(schema, options)
    names = [roles.names_for(role, schema, options) for role in roles.roles_of(schema, options) if role != "id"]
    names += [] if schema.preset else [(name,) for name in schema.spec.names]
    wanted = Wanted(names, options.header, options.sheet)
    if not has_parts(path):
        return open_table(path, wanted)
    parts = read_parts(path, wanted, working)
    return join_parts(in_stream_order(parts, roles.names_for("time", schema, options), options))


def scan_stream(
    table: RawTable,
    options: Options,
    saved: Schema | None = None,
    known: Span = NO_ITEMS,
    *,
    needs_events: bool = True,
    wait: float | None = None,
) -> Scan:
    """Read every row of a file's table, and collect its problems.

    Args:
        saved: The schema of the live run that the file is for.
        known: The span of that run's items.
        wait: That of a new run, by which its times' unit is checked.
    """
    schema = roles.with_named_roles(saved or Schema(), options)
    is_first = not schema.features
    if is_first:
        require_rows(table)
    reader = Reader(table, options, schema)
    columns = roles.find_roles(reader, schema, needs_events)
    for role, raw in columns.items():
        if role not in schema.roles:
            schema = schema.with_role(role, roles.new_column(role, raw.name, options))
    time = np.full(len(table.rows), np.nan)
    if "time" in columns:
        schema, time = timing.read_item_times(reader, columns["time"], schema, known, wait)
        if not schema.preset:
            time = timing.refuse_stray_items(reader, columns["time"], time, known)
    time = reader.spilled(time)
    schema, ended = read_events_of(reader, columns, schema, time, known.including(time), is_first)
    ended = Ended(*map(reader.spilled, ended))
    if "outcome" in schema.roles and "outcome" not in columns:
        require_outcomes(reader, schema.roles["outcome"].name, ended)
    is_valid: np.ndarray | bool = True
    if schema.preset:
        features, is_valid = _read_preset(reader, schema, time, ended.time, known)
    else:
        schema, features = _read_features(reader, schema, columns)
    if is_first:
        for name in options.keep:
            reader.require(name, "Correct --keep.")
    history = History(features, time, ended.time)
    if "outcome" in columns:
        history = history.with_outcomes(Outcomes.of(*ended, schema.outcomes.positive))
    return Scan(reader, schema, history, columns, is_valid)


def read_events_of(
    reader: Reader, columns: dict[str, RawColumn], schema: Schema, time: np.ndarray, items: Span, is_history: bool
) -> tuple[Schema, Ended]:
    """When and how each row ended: from a column of times, or from a delay. A row labelled 0 has no event.

    Args:
        is_history: As for `read_outcomes`.
    """
    had_event = _read_labels(reader, columns["label"]) if "label" in columns else None
    end_time = np.full(len(time), np.nan)
    raw = columns.get("event_time")
    if "delay" in columns and (had_event is not None or "outcome" in columns):
        schema, end_time = _read_delays(reader, columns["delay"], schema, time, had_event)
    elif raw is not None:
        schema, end_time = timing.read_event_times(reader, raw, schema, time, items)
        if had_event is not None:
            is_undated = had_event & np.isnan(end_time) & reader.sound_rows()
            reader.refuse(raw, is_undated, "but the row had an event", "Give its time.")
            end_time = np.where(had_event, end_time, np.nan)
    ended = Ended(end_time, np.zeros(len(time), np.int64))
    if "outcome" in columns:
        schema, ended = read_outcomes(reader, columns["outcome"], schema, end_time, is_history)
    if raw is not None:
        timing.refuse_early_events(reader, raw, ended.time, time)
        timing.refuse_stray_events(reader, raw, np.where(reader.sound_rows(), ended.time, np.nan), items)
    return schema, ended


def require_outcomes(reader: Reader, name: str, ended: Ended) -> None:
    """Refuse a table without the column of outcomes that earlier ones had. Its closings would pass for events."""
    if not np.isnan(ended.time).all():
        reader.require(name, f"Each outcome needs its kind; name that column with {reader.options.spell('outcome')}.")


def _read_labels(reader: Reader, raw: RawColumn) -> np.ndarray:
    cure = "A label is 1 or 0, True or False, yes or no."
    n_problems = len(reader.problems)
    _, label = reader.numbers(raw, roles.new_column("label", raw.name, reader.options), cure)
    reader.refuse(raw, ~np.isin(label, (0, 1)) & reader.sound_rows(since=n_problems), "which is not a label", cure)
    return label == 1


def _read_delays(
    reader: Reader, raw: RawColumn, schema: Schema, time: np.ndarray, had_event: np.ndarray | None
) -> tuple[Schema, np.ndarray]:
    column, delay = reader.numbers(raw, schema.roles["delay"], "Give a number of days.")
    if had_event is None:  # the outcomes say what each delay led to
        had_event = ~np.isnan(delay)
    if not schema.preset:  # which leaves such rows out
        is_undated = had_event & ~(delay >= 0) & reader.sound_rows()
        reader.refuse(raw, is_undated, "but the row had an event", "Give its delay in days, which is 0 or more.")
    event_time = np.where(had_event, time + np.nan_to_num(delay, nan=-1.0) * DAY, np.nan)
    if not schema.preset:
        timing.refuse_stray_events(reader, raw, event_time, NO_ITEMS.including(time))
    return schema.with_role("delay", column), event_time


def _read_features(reader: Reader, schema: Schema, columns: dict[str, RawColumn]) -> tuple[Schema, Features]:
    table = reader.table
    if not schema.features:
        schema = name_features(reader, schema, columns.values())
    else:
        names = (*schema.spec.names, *schema.ignored, *reader.options.ignore)
        used = {*columns.values(), *map(table.find, names)}
        if unknown := [raw.name for raw in table.columns if raw not in used]:
            reader.notes.append(f"Left out columns that the model does not know: {', '.join(unknown)}.")
    return read_features(reader, schema)


def _read_preset(
    reader: Reader, schema: Schema, time: np.ndarray, event_time: np.ndarray, known: Span
) -> tuple[Features, np.ndarray]:
    """Commit Guru's bookkeeping makes some figures negative, and git's clocks can be years off."""
    saved = {column.name: column for column in schema.features}
    values = {}
    for name, spellings in commit_guru.FEATURES.items():
        raw = reader.table.find(*spellings) or reader.require(name, "The commit-guru preset needs it.")
        column = replace(saved.get(name) or Column.named(name, reader.options), kind=commit_guru.kind_of(name))
        values[name] = np.full(len(time), np.nan) if raw is None else reader.numbers(raw, column, "Correct it.")[1]
    is_future = strays.stray_items(time, known) & (time > np.nanmedian(np.r_[time, 0.0]))
    faults = {
        "whose lt or age is negative": (values["lt"] < 0) | (values["age"] < 0),
        "whose fix has a negative delay, or none": event_time < time,
        "dated far after all the others": is_future,
    }
    is_valid = np.ones(len(time), bool)
    for fault, rows in faults.items():
        if count := np.count_nonzero(rows & is_valid):
            first = reader.table.rows[(rows & is_valid).argmax()]
            reader.notes.append(f"Left out {counted(count, 'invalid row')}, {fault}; the first is row {first}.")
        is_valid &= ~rows
    if len(time) and not is_valid.any() and not schema.features:
        raise InputError("Every row has a negative lt, age or delay, so no valid rows are left. Export the data again.")
    return Features.from_numbers(values), is_valid
