"""Events that come apart from their items, in a file or from a Python caller."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from belated.data import kinds
from belated.data.frames import raw_column
from belated.data.ids import read_ids
from belated.data.options import Advice, Options
from belated.data.placeholders import Span
from belated.data.problems import Problem, counted
from belated.data.raw import RawColumn, RawTable
from belated.data.reader import Reader
from belated.data.schema import Column, Kind, Schema
from belated.data.words import name_key, word_key
from belated.errors import InputError
from belated.io.header import Wanted
from belated.io.sources import open_table
from belated.stream import roles, timing
from belated.stream.files import read_events_of

# A column of such a name says how items ended, so that not every row need be an event.
_OUTCOME_WORDS = frozenset({"label", "outcome", "status", "state", "result", "class", "target", "event", "y"})
_WORD_OF_A_NAME = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")  # in final_status, FinalStatus or final.status

# The time of the item with each id, or NaN.
ItemTimes = Callable[[list[str]], np.ndarray]


@dataclass(frozen=True)
class Events:
    """Ids and the times of their events, with the schema as they leave it."""

    ids: list[str]
    time: np.ndarray
    schema: Schema


def read_given_events(
    ids: Any, at: Any, options: Options, schema: Schema, items: Span, item_times: ItemTimes
) -> Events:
    """Each of them needs its time, and may not precede its item."""
    id_column = raw_column("id", ids)
    raw = raw_column("at", at)
    if len(id_column.cells.places) != len(at):
        raise InputError("The events' ids and times must be equally long.")
    reader = Reader(RawTable([raw], np.arange(len(at)), is_one_item=len(at) == 1), options, schema)
    keys = read_ids(reader, id_column)
    item_time = item_times(keys)
    schema, time = timing.read_event_times(reader, raw, schema, item_time, items)
    reader.refuse(raw, np.isnan(time) & reader.sound_rows(), "which is no time", "Give the event one, or leave it out.")
    _refuse_early(reader, raw, keys, time, item_time)
    reader.finish()
    return Events(keys, time, schema)


def scan_events(
    path: Path, options: Options, schema: Schema, items: Span, item_times: ItemTimes
) -> tuple[Reader, Events]:
    """A file's reader, with its problems, and its sound events. A row with no time, or labelled 0, is no event."""
    id_names = (*roles.names_for("id", schema, options), "id")
    time_names = (*roles.names_for("event_time", schema, options), "event_time", "time")
    table = open_table(path, Wanted([id_names, time_names]))
    reader = Reader(table, options, schema)
    nothing = Events([], np.zeros(0), schema)
    if len(table.rows) == 0:
        return reader, nothing
    columns = {
        "id": table.find(*id_names) or reader.require(id_names[0], "Each event needs its item's id."),
        "label": table.find(*roles.names_for("label", schema, options), "label"),
        "delay": table.find(*roles.names_for("delay", schema, options)) if "delay" in schema.roles else None,
    }
    if not (columns["label"] and columns["delay"]):
        columns["delay"] = None
        columns["event_time"] = table.find(*time_names) or reader.require(time_names[0], "Each event needs its time.")
    found = {role: raw for role, raw in columns.items() if raw}
    if "id" not in found or not found.keys() & {"delay", "event_time"}:
        return reader, nothing
    keys = read_ids(reader, found["id"], may_be_empty=True)
    item_time = item_times(keys)
    schema, time = read_events_of(reader, found, schema, item_time, items)
    has_event = ~np.isnan(time)
    reader.refuse(found["id"], has_event & (np.array(keys, object) == ""), "but each event needs its item's id", "")
    if "label" not in found:
        _refuse_hidden_labels(reader, schema, set(found.values()), has_event)
    is_sound = reader.sound_rows()
    if left_out := np.count_nonzero(is_sound & ~has_event):
        reader.notes.append(f"Left out {counted(left_out, 'row')} of {path.name} with no event.")
    kept = np.flatnonzero(has_event & is_sound)
    return reader, Events([keys[row] for row in kept.tolist()], time[kept], schema)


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
                cure = reader.options.advise(as_ignored, otherwise="Keep only the rows that are events")
                reader.refuse_column(raw, has_event, "and other outcomes too, of which some may be no event", cure)
