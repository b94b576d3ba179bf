"""The times of a stream's items and events: what stands for none, what a bare date means, and what cannot be."""

import math
from dataclasses import replace

import numpy as np

from belated.data import placeholders
from belated.data.durations import DAY, describe_duration, describe_time
from belated.data.options import Advice
from belated.data.placeholders import Span
from belated.data.raw import RawColumn
from belated.data.reader import Reader
from belated.data.schema import Column, Kind, Schema
from belated.data.time_units import LEAST_UNIX_TIME, UNIX
from belated.data.times import Times, read_times
from belated.data.words import as_text, name_key
from belated.stream import strays

# Fewer rows, or a longer span than this count of days could have, raise no doubt that small numbers are seconds.
_LEAST_ROWS_IN_DOUBT = 20
_MOST_DAYS = 40_000
# So many distinct events, all at midnight, are dates, even if earlier ones had a time of day.
_LEAST_MIDNIGHTS = 5


def _role_column(reader: Reader, schema: Schema, role: str, name: str) -> Column:
    """The schema's column for a role, or a new one; with the gaps that the user names now."""
    column = schema.roles.get(role) or Column.named(
        name if reader.options.is_command else role, reader.options, Kind.TIME
    )
    return column.with_gaps(reader.options.gaps_of(name))


def read_item_times(
    reader: Reader, raw: RawColumn, schema: Schema, known: Span, wait: float | None = None
) -> tuple[Schema, np.ndarray]:
    """Unix seconds, and NaN in a row that was refused.

    Args:
        known: The span of the items that a live run has already taken.
        wait: If given, small numbers that span less than this are not taken for seconds unasked.
    """
    n_problems = len(reader.problems)
    near = known.last if math.isfinite(known.last) else math.nan
    times = read_times(reader, raw, _role_column(reader, schema, "time", raw.name), near)
    is_placeholder = placeholders.among_items(times.seconds, times.numbers)
    seconds = np.where(is_placeholder, np.nan, times.seconds) if is_placeholder.any() else times.seconds
    has_no_time = np.isnan(seconds) & reader.sound_rows(since=n_problems)
    reader.refuse_rows(has_no_time, "has no time", "Give every item its time.", raw.name)
    if reader.options.like_a_file:
        _doubt_the_unit(reader, raw, times, seconds, known, wait)
    column = times.column
    if not column.has_time_of_day and _have_time_of_day(seconds):
        column = replace(column, has_time_of_day=True)
    return schema.with_role("time", column), seconds


def refuse_stray_items(reader: Reader, raw: RawColumn, time: np.ndarray, known: Span) -> np.ndarray:
    """The times, with NaN for the strays."""
    if _is_trusted(reader, raw):
        return time
    is_stray = strays.stray_items(time, known, trusts_order=not reader.options.like_a_file)
    if not is_stray.any():
        return time
    time = np.where(is_stray, np.nan, time)
    span = known.including(time)
    reason = f"which is far from the other items' times, {describe_time(span.first)} to {describe_time(span.last)}"
    cure = _cure_for_stray(reader, raw) if reader.options.like_a_file else "Correct it, or put the rows in time order."
    reader.refuse(raw, is_stray, reason, cure)
    return time


def read_event_times(
    reader: Reader, raw: RawColumn, schema: Schema, item_time: np.ndarray, items: Span
) -> tuple[Schema, np.ndarray]:
    """Unix seconds, and NaN where there is no event.

    Args:
        item_time: The time of each event's item; NaN if that is not known.
        items: The span of all the items that are known.
    """
    near = (items.first + items.last) / 2 if items.first <= items.last else math.nan
    item_column = schema.roles.get("time")
    times = read_times(reader, raw, _role_column(reader, schema, "event_time", raw.name), near, item_column)
    times = _without_placeholders(reader, raw, times, item_time, items)
    if item_column and item_column.has_time_of_day:
        times = _at_the_end_of_bare_dates(times, item_time)
    return schema.with_role("event_time", times.column), times.seconds


def refuse_early_events(reader: Reader, raw: RawColumn, event_time: np.ndarray, item_time: np.ndarray) -> None:
    is_early = event_time < item_time
    if is_early.any():
        as_gap = Advice("missing", f"{raw.name}={reader.first_cell(raw, is_early)}", "if that means no event")
        cure = reader.options.advise(as_gap, otherwise="Correct one of them")
        reader.refuse_rows(is_early, "has its event before its own time", cure, raw.name)


def refuse_stray_events(reader: Reader, raw: RawColumn, event_time: np.ndarray, items: Span) -> None:
    """Refuse those that can only be slips, and name those that could be."""
    if _is_trusted(reader, raw) or not math.isfinite(items.last):
        return
    is_stray = strays.stray_events(event_time, items.last, are_sure=True)
    reason = f"which is far after all other times, as the last item is at {describe_time(items.last)}"
    reader.refuse(raw, is_stray, reason, _cure_for_stray(reader, raw))
    is_doubtful = strays.stray_events(np.where(is_stray, np.nan, event_time), items.last, are_sure=False)
    if is_doubtful.any():
        reader.notes.append(
            f"{reader.holding(raw, is_doubtful)}, which is far after all other times. "
            "It is not taken for the end of the data, and counts as an event that has not yet come."
        )


def _have_time_of_day(seconds: np.ndarray) -> bool:
    """Whether any is not a midnight. `%` would take ten times as long."""
    return bool((np.floor(seconds / DAY) * DAY < seconds).any())


def _is_trusted(reader: Reader, raw: RawColumn) -> bool:
    return name_key(raw.name) in map(name_key, reader.options.keep)


def _cure_for_stray(reader: Reader, raw: RawColumn) -> str:
    return reader.options.advise(Advice("keep", raw.name, "if it is right"))


def _doubt_the_unit(
    reader: Reader, raw: RawColumn, times: Times, seconds: np.ndarray, known: Span, wait: float | None
) -> None:
    """Small numbers that were taken for seconds: beside Unix times, or with nothing to learn in so short a span."""
    options = reader.options
    is_small = (abs(times.numbers) < LEAST_UNIX_TIME) & (seconds == times.numbers)
    if options.time_unit or options.time_origin or not is_small.any() or (~is_small & ~np.isnan(seconds)).any():
        return
    cure = options.advise(
        Advice("time_unit", "days", "if they count days"), Advice("time_unit", "s", "for seconds"), otherwise=""
    )
    cure += f" {options.spell('time_origin')} says from when."
    span = float(np.ptp(seconds[is_small]))
    if known.last > 2 * LEAST_UNIX_TIME and times.column.time_unit == UNIX:
        reader.refuse_column(raw, is_small, f"which as seconds is decades before {describe_time(known.last)}", cure)
    elif wait is not None and 0 < span < min(wait, _MOST_DAYS) and np.count_nonzero(is_small) >= _LEAST_ROWS_IN_DOUBT:
        reason = f"whose unit is not plain: as seconds, all the items would lie within {describe_duration(span)}"
        reader.refuse_column(raw, is_small, reason, cure)


def _without_placeholders(reader: Reader, raw: RawColumn, times: Times, item_time: np.ndarray, items: Span) -> Times:
    is_placeholder = placeholders.among_events(times.seconds, times.numbers, item_time, items)
    if not is_placeholder.any():
        return times
    numbers = times.numbers[is_placeholder]
    spellings = [
        *map(as_text, np.unique(numbers[~np.isnan(numbers)]).tolist()),
        *map(describe_time, np.unique(times.seconds[is_placeholder][np.isnan(numbers)]).tolist()),
    ]
    reader.notes.append(f'Read {" and ".join(spellings)} in {raw.name!r} as "no event".')
    return times._replace(
        column=times.column.with_gaps(spellings), seconds=np.where(is_placeholder, np.nan, times.seconds)
    )


def _at_the_end_of_bare_dates(times: Times, item_time: np.ndarray) -> Times:
    """Beside items with a time of day, an event with a bare date is known only when that day ends.

    Spreadsheets, frames and databases give a date as its midnight, so a column of midnights holds dates too.
    """
    column = times.column
    seconds = times.seconds
    has_event = ~np.isnan(seconds)
    is_bare = times.is_bare & has_event
    if not has_event.any():
        return times
    if _have_time_of_day(seconds):
        has_time_of_day: bool | None = True
    else:
        is_on_its_items_day = (seconds < item_time) & (item_time < seconds + DAY)
        is_stated = times.numbers == seconds  # seconds say just what they mean
        are_many = len(np.unique(seconds[has_event & ~is_stated])) >= _LEAST_MIDNIGHTS
        # One midnight is enough, or a live run that gets its events one by one would differ from the replay.
        are_dates = (has_event & ~is_stated).any() or is_on_its_items_day.any() or column.has_time_of_day is False
        is_bare = has_event if are_dates and (are_many or not column.has_time_of_day) else is_bare | is_on_its_items_day
        has_time_of_day = False if are_dates else None
    if not column.has_time_of_day and has_time_of_day is not None:
        column = replace(column, has_time_of_day=has_time_of_day)
    return times._replace(column=column, seconds=np.where(is_bare, seconds + DAY, seconds))
