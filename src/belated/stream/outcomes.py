"""Reading a column that says how each item ended."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from belated.data.options import Advice
from belated.data.outcomes import OutcomeKinds
from belated.data.problems import Problem
from belated.data.raw import RawColumn
from belated.data.reader import Reader
from belated.data.schema import Schema
from belated.data.wording import counted
from belated.data.words import CODED_GAPS, as_text, word_key
from belated.stream.endings import CLOSED

# A column with more kinds than this holds something else, such as notes.
_MOST_KINDS = 100
_MOST_KINDS_SHOWN = 12


class Ended(NamedTuple):
    """For each row, when it ended, or NaN; and its kind of event, or `CLOSED`."""

    time: np.ndarray
    kind: np.ndarray


class _Found(NamedTuple):
    """One kind in a column, and the rows that have it."""

    name: str
    key: str
    rows: np.ndarray


def kind_of(name: str, kinds: OutcomeKinds) -> int | None:
    """The place of a kind of event, or `CLOSED`; None for any other kind."""
    key = word_key(name)
    if key in (positive := list(map(word_key, kinds.positive))):
        return positive.index(key)
    return CLOSED if key in map(word_key, kinds.closed) else None


def read_outcomes(
    reader: Reader, raw: RawColumn, schema: Schema, time: np.ndarray, is_history: bool
) -> tuple[Schema, Ended]:
    """How the rows ended, and the schema with any kinds that they add.

    Args:
        time: The time that each row gives for its outcome, or NaN.
        is_history: Whether this is a stream's first data, in which a kind that has no other meaning closes its item.
    """
    reader.refuse_unreadable(raw)
    has_time = ~np.isnan(time)
    kind = np.zeros(len(time), np.int64)
    found = _find_kinds(reader, raw, schema.outcomes)
    if found is None or not _has_positive_kind(reader, raw, schema.outcomes, found, is_history):
        return schema, Ended(np.full(len(time), np.nan), kind)
    kinds = _with_unnamed(schema.outcomes, found, has_time) if is_history else schema.outcomes
    is_event = np.zeros(len(time), bool)
    has_ended = np.zeros(len(time), bool)
    is_blank = np.ones(len(time), bool)
    for name, _, rows in found:
        is_blank &= ~rows
        if (place := kind_of(name, kinds)) is not None:
            kind[rows] = place
            has_ended |= rows & has_time
            is_event |= rows & (place != CLOSED)
        elif not _means_open(name, kinds):
            _refuse_unseen(reader, raw, name, rows)
    is_undated = is_event & ~has_time & reader.sound_rows()
    reader.refuse(raw, is_undated, "which is an event, but the row gives no time for it", "Give its time.")
    reader.refuse_rows(is_blank & has_time, "has a time for its outcome, but no outcome", "Say how it ended.", raw.name)
    if found and not reader.table.is_one_item:
        reader.notes.append(_listing(raw, found, kinds, has_time))
    schema = schema if kinds == schema.outcomes else replace(schema, outcomes=kinds)
    return schema, Ended(np.where(has_ended, time, np.nan), kind)


def _find_kinds(reader: Reader, raw: RawColumn, kinds: OutcomeKinds) -> list[_Found] | None:
    """The commonest first; None if there are too many. A gap is no kind, unless the user has named it as one."""
    named = set(map(word_key, (*kinds.positive, *kinds.closed, *kinds.open)))
    gaps = (CODED_GAPS | set(map(word_key, reader.options.gaps_of(raw.name)))) - named
    keys = np.array([word_key(value) for value in raw.cells.values], object)
    distinct, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    if len(distinct) > _MOST_KINDS:
        fault = f"{raw.name!r} has {len(distinct):,} values, which is too many to be kinds of outcome."
        reader.problems.append(Problem(fault, f"Correct {reader.options.spell('outcome')}.", raw.name))
        return None
    found = [
        _Found(as_text(raw.cells.values[first]), key, places[raw.cells.places] == place)
        for place, (key, first) in enumerate(zip(distinct, firsts, strict=True))
        if key not in gaps
    ]
    return sorted((each for each in found if each.rows.any()), key=lambda each: -np.count_nonzero(each.rows))


def _has_positive_kind(
    reader: Reader, raw: RawColumn, kinds: OutcomeKinds, found: list[_Found], is_history: bool
) -> bool:
    """Which kind is the event is never guessed. In a history, a name that no row has is probably a slip."""
    held = ", ".join(repr(each.name) for each in found[:_MOST_KINDS_SHOWN])
    option = reader.options.spell("positive")
    absent = [name for name in kinds.positive if word_key(name) not in {each.key for each in found}]
    if not kinds.positive and found:
        fault = f"{raw.name!r} says how items ended: {held}."
        reader.problems.append(Problem(fault, f"Name each kind that is an event with {option}.", raw.name))
        return False
    # The slip would make the real events close their items, unless every kind that is here has been named.
    has_unnamed = any(_is_unnamed(each, kinds) for each in found)
    if is_history and absent and has_unnamed:
        fault = f"No row has the outcome {absent[0]!r}; {raw.name!r} holds {held}."
        cure = f"Correct {option}. If it is right, name the other kinds with {reader.options.spell('closed')}."
        reader.problems.append(Problem(fault, cure, raw.name))
        return False
    return True


def _is_unnamed(found: _Found, kinds: OutcomeKinds) -> bool:
    return kind_of(found.name, kinds) is None and not _means_open(found.name, kinds)


def _means_open(name: str, kinds: OutcomeKinds) -> bool:
    return word_key(name) in map(word_key, kinds.open)


def _with_unnamed(kinds: OutcomeKinds, found: list[_Found], has_time: np.ndarray) -> OutcomeKinds:
    """Each closes its items. One that never has a time cannot say when, and so leaves them open."""
    unnamed = [each for each in found if _is_unnamed(each, kinds)]
    closed = [each.name for each in unnamed if has_time[each.rows].any()]
    return kinds.including(closed, [each.name for each in unnamed if each.name not in closed])


def _refuse_unseen(reader: Reader, raw: RawColumn, name: str, rows: np.ndarray) -> None:
    closes = Advice("closed", name, "if it ends an item without an event")
    cure = reader.options.advise(closes, Advice("open", name, 'if it means "not yet"'))
    if not reader.options.offers("closed"):
        cure = "Correct it, or call close() if it ends the item without an event."
    reader.refuse(raw, rows, "which is an outcome that this state has not seen", cure)


def _listing(raw: RawColumn, found: list[_Found], kinds: OutcomeKinds, has_time: np.ndarray) -> str:
    parts = []
    for name, _, rows in found:
        kind = kind_of(name, kinds)
        count = counted(np.count_nonzero(rows), "row")
        if kind == CLOSED:
            undated = np.count_nonzero(rows & ~has_time)
            but = f", of which {undated:,} have no time and stay open" if undated else ""
            parts.append(f"{name!r} closes an item ({count}{but})")
        elif kind is not None:
            parts.append(f"{name!r} is an event ({count})")
        elif _means_open(name, kinds):
            parts.append(f"{name!r} leaves an item open ({count}{'' if has_time[rows].any() else ', with no time'})")
    return f"Outcomes in {raw.name!r}: {'; '.join(parts)}."
