"""Outcomes and retractions that come apart from their items, in a table or from a Python caller."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from belated.data import kinds
from belated.data.frames import raw_column, raw_table
from belated.data.ids import read_ids
from belated.data.options import Advice, Options
from belated.data.placeholders import Span
from belated.data.problems import Problem
from belated.data.raw import RawColumn, RawTable
from belated.data.reader import Reader
from belated.data.schema import Column, Kind, Schema
from belated.data.wording import counted
from belated.data.words import name_key, word_key
from belated.errors import InputError
from belated.io.folders import has_parts
from belated.io.header import Wanted
from belated.io.joined import join_parts
from belated.io.parts import read_parts
from belated.io.sources import open_table
from belated.stream import roles, timing
from belated.stream.endings import RETRACTED, UNDATED, News, order_of
from belated.stream.files import read_events_of, require_outcomes
from belated.stream.outcomes import read_outcomes
from belated.stream.reading import require_one_kind

# A column of such a name says how items ended, so that not every row need be an event.
_OUTCOME_WORDS = frozenset({"label", "outcome", "status", "state", "result", "class", "target", "event", "y"})
_WORD_OF_A_NAME = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")  # in final_status, FinalStatus or final.status

_RETRACTION_TIMES = ("retracted", "retracted_at", "retraction_time", "time", "event_time")

# The time of the item with each id, or NaN.
ItemTimes = Callable[[list[str]], np.ndarray]


@dataclass(frozen=True)
class Events:
    """Ids, with the time and the kind of each one's news; and the schema as they leave it."""

    ids: list[str]
    time: np.ndarray
    kind: np.ndarray
    schema: Schema

    @classmethod
    def none(cls, schema: Schema) -> Events:
        return cls([], np.zeros(0), np.zeros(0, np.int64), schema)

    def select(self, is_kept: np.ndarray) -> Events:
        return Events(list(compress(self.ids, is_kept.tolist())), self.time[is_kept], self.kind[is_kept], self.schema)

    def followed_by(self, later: Events) -> Events:
        return Events(self.ids + later.ids, np.r_[self.time, later.time], np.r_[self.kind, later.kind], later.schema)

    def as_news(self) -> list[News]:
        """The news, in the order in which to tell it."""
        news = list(map(News, self.ids, self.time.tolist(), self.kind.tolist(), strict=True))
        return [news[place] for place in order_of(self.time, self.kind).tolist()]


def read_given_events(
    ids: Any, at: Any, outcome: Any, options: Options, schema: Schema, items: Span, item_times: ItemTimes
) -> Events:
    """Each of them needs its time, and may not precede its item.

    Args:
        outcome: Each one's kind by name; None for plain events; or, for all of them, `CLOSED` or `RETRACTED`.
    """
    id_column = raw_column("id", ids)
    raw = raw_column("at", at)
    has_names = outcome is not None and not isinstance(outcome, int)
    if len(id_column.cells.places) != len(at) or (has_names and len(outcome) != len(at)):
        raise InputError("The events' ids and times must be equally long, and so must any outcomes.")
    reader = Reader(RawTable([raw], np.arange(len(at)), is_one_item=len(at) == 1), options, schema)
    keys = read_ids(reader, id_column)
    item_time = item_times(keys)
    schema, time = timing.read_event_times(reader, raw, schema, item_time, items)
    kind = np.full(len(keys), 0 if has_names or outcome is None else outcome)
    if has_names:
        schema, (time, kind) = read_outcomes(reader, raw_column("outcome", outcome), schema, time, is_history=False)
    else:
        is_undated = np.isnan(time) & reader.sound_rows()
        reader.refuse(raw, is_undated, "which is no time", "Give the event one, or leave it out.")
    if outcome is None and keys:
        require_one_kind(schema)
    _refuse_early(reader, raw, keys, time, item_time)
    reader.finish()
    return Events(keys, time, kind, schema).select(~np.isnan(time))


def scan_news(
    options: Options, schema: Schema, items: Span, item_times: ItemTimes, is_history: bool
) -> tuple[dict[str, Reader], Events]:
    """The tables of events and retractions that the options name: their readers by name, and their sound rows.

    Args:
        is_history: As for `read_outcomes`.
    """
    readers = {}
    news = Events.none(schema)
    id_names = (*roles.names_for("id", schema, options), "id")
    time_names = (*roles.names_for("event_time", schema, options), "event_time", "time")
    if options.events is not None:
        reader = Reader(_open(options.events, [id_names, time_names]), options, schema)
        news = _scan_events(reader, schema, id_names, time_names, items, item_times, is_history)
        reader.finish(source=Path(_name(options.events, "events")).name)
        readers[_name(options.events, "events")] = reader
    if options.retract is not None:
        reader = Reader(_open(options.retract, [id_names]), options, schema)
        news = news.followed_by(_scan_retractions(reader, news.schema, id_names, items, item_times))
        reader.finish(source=Path(_name(options.retract, "retract")).name)
        readers[_name(options.retract, "retract")] = reader
    return readers, news


def _open(source: Any, names: list[tuple[str, ...]]) -> RawTable:
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        return join_parts(read_parts(path, Wanted(names))) if has_parts(path) else open_table(path, Wanted(names))
    if not hasattr(source, "columns"):
        raise InputError(f"Events and retractions must be a frame or a path, not a {type(source).__name__}.")
    return raw_table(source)


def _name(source: Any, otherwise: str) -> str:
    return str(source) if isinstance(source, str | os.PathLike) else otherwise


def _scan_events(
    reader: Reader,
    schema: Schema,
    id_names: tuple[str, ...],
    time_names: tuple[str, ...],
    items: Span,
    item_times: ItemTimes,
    is_history: bool,
) -> Events:
    """A row with no time, or labelled 0, is no event."""
    table = reader.table
    if len(table.rows) == 0:
        return Events.none(schema)
    found = _find_columns(reader, schema, id_names, time_names)
    if "id" not in found or not found.keys() & {"delay", "event_time"}:
        return Events.none(schema)
    keys = read_ids(reader, found["id"], may_be_empty=True)
    schema, ended = read_events_of(reader, found, schema, item_times(keys), items, is_history)
    has_ended = ~np.isnan(ended.time)
    reader.refuse(found["id"], has_ended & (np.array(keys, object) == ""), "but each event needs its item's id", "")
    if "outcome" in found:
        schema = schema.with_role("events_outcome", Column(found["outcome"].name, Kind.TEXT))
    elif _needs_outcomes(schema, is_history):
        require_outcomes(reader, _outcome_names(reader.options, schema)[0], ended)
    elif "label" not in found:
        _refuse_hidden_labels(reader, schema, set(found.values()), has_ended)
    is_sound = reader.sound_rows()
    if (left_out := np.count_nonzero(is_sound & ~has_ended)) and "outcome" not in found:
        name = Path(_name(reader.options.events, "events")).name
        reader.notes.append(f"Left out {counted(left_out, 'row')} of {name} with no event.")
    return Events(keys, ended.time, ended.kind, schema).select(has_ended & is_sound)


def _find_columns(
    reader: Reader, schema: Schema, id_names: tuple[str, ...], time_names: tuple[str, ...]
) -> dict[str, RawColumn]:
    """Those of a table of events, by role."""
    table = reader.table
    options = reader.options
    has_kinds = options.outcome or schema.outcomes.positive
    columns = {
        "id": table.find(*id_names) or reader.require(id_names[0], "Each event needs its item's id."),
        "label": table.find(*roles.names_for("label", schema, options), "label"),
        "outcome": table.find(*_outcome_names(options, schema)) if has_kinds else None,
        "delay": table.find(*roles.names_for("delay", schema, options)) if "delay" in schema.roles else None,
    }
    if options.outcome and not columns["outcome"] and "outcome" not in schema.roles:
        reader.require(options.outcome, f"Correct {options.spell('outcome')}.")
    if columns["label"] is columns["outcome"]:
        columns["label"] = None
    if not (columns["delay"] and (columns["label"] or columns["outcome"])):
        columns["delay"] = None
        columns["event_time"] = table.find(*time_names) or reader.require(time_names[0], "Each event needs its time.")
    return {role: raw for role, raw in columns.items() if raw}


def _needs_outcomes(schema: Schema, is_history: bool) -> bool:
    """Whether the rows of a table of events with no column of outcomes could be other than plain events."""
    kinds = schema.outcomes.positive
    is_unused = is_history and bool(kinds) and "outcome" not in schema.roles
    return is_unused or len(kinds) > 1 or "events_outcome" in schema.roles


def _outcome_names(options: Options, schema: Schema) -> tuple[str, ...]:
    saved = [schema.roles[role].name for role in ("events_outcome", "outcome") if role in schema.roles]
    return (options.outcome,) if options.outcome else (*saved, "outcome")


def _scan_retractions(
    reader: Reader, schema: Schema, id_names: tuple[str, ...], items: Span, item_times: ItemTimes
) -> Events:
    """One with no time says that the event never was."""
    table = reader.table
    if len(table.rows) == 0:
        return Events.none(schema)
    id_column = table.find(*id_names) or reader.require(id_names[0], "Each retraction needs its item's id.")
    if id_column is None:
        return Events.none(schema)
    keys = read_ids(reader, id_column)
    time = np.full(len(keys), np.nan)
    if raw := table.find(*_RETRACTION_TIMES):
        _, time = timing.read_event_times(reader, raw, schema, item_times(keys), items)
    elif len(table.columns) > 1:
        reader.notes.append("The retractions have no column 'time', so each event is taken back as of its own time.")
    retractions = Events(keys, np.nan_to_num(time, nan=UNDATED), np.full(len(keys), RETRACTED), schema)
    return retractions.select(reader.sound_rows())


def _refuse_early(reader: Reader, raw: RawColumn, ids: list[str], time: np.ndarray, item_time: np.ndarray) -> None:
    if (is_early := time < item_time).any():
        fault = f"The event of {ids[is_early.argmax()]!r} is dated before the item itself."
        reader.problems.append(Problem(fault, "Correct the event's time.", raw.name))


def _refuse_hidden_labels(reader: Reader, schema: Schema, used: set[RawColumn], has_event: np.ndarray) -> None:
    """Refuse a column that may say that some of the rows with a time are no events."""
    known = {*map(name_key, (*schema.spec.names, *schema.ignored, *reader.options.ignore))}
    for raw in reader.table.columns:
        if raw in used or name_key(raw.name) in known or raw.moments is not None:
            continue
        as_label = Advice("label", raw.name, "if it says which rows are events")
        as_ignored = Advice("ignore", raw.name, "if every row is one")
        if kinds.may_be_labels(reader.survey(raw)):
            _, label = reader.numbers(raw, Column(raw.name, Kind.YES_NO))
            is_negative = label != 1 if (label == 1).any() else label == 0  # beside a 1, so may be -1 or a gap
            if (is_doubtful := has_event & is_negative).any():
                advice = [as_label, as_ignored] if (label[is_doubtful] == 0).all() else [as_ignored]
                cure = reader.options.advise(*advice, otherwise="Keep only the rows that are events")
                reader.refuse_column(raw, is_doubtful, "which may mean that this row is no event", cure)
        elif not _OUTCOME_WORDS.isdisjoint(map(str.lower, _WORD_OF_A_NAME.findall(raw.name))):
            words = raw.cells.map(word_key, object)[has_event]
            if len(set(words.tolist())) > 1:
                naming = f"{reader.options.spell('outcome', raw.name)} with {reader.options.spell('positive')}"
                cure = reader.options.advise(as_ignored, otherwise=f"Say which outcomes are events, by {naming}")
                reader.refuse_column(raw, has_event, "and other outcomes too, of which some may be no event", cure)
