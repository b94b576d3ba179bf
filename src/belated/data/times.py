"""A column of times as Unix seconds, whether they are dates, numbers or typed."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from belated.data import zones
from belated.data.dates import read_dates
from belated.data.options import TIME_UNITS, Advice, Options
from belated.data.placeholders import are_round_numbers
from belated.data.raw import RawColumn
from belated.data.reader import Reader
from belated.data.schema import Column
from belated.data.shapes import Shapes
from belated.data.survey import Survey
from belated.data.time_units import LEAST_UNIX_TIME, UNIX, TimeUnit, named_unit, shown_unit
from belated.data.words import GAPS_AMONG_FIGURES, ZERO_DATES
from belated.errors import InputError

# The last two are PostgreSQL's and R's times without end.
_NO_TIME = GAPS_AMONG_FIGURES | {"never", "no", "false", "not yet", "infinity", "-infinity", "inf"}
# A saved unit holds, unless another puts the times this many times nearer to where they are expected.
_PLAINLY_NEARER = 10


class Times(NamedTuple):
    """A column's times.

    Attributes:
        seconds: Unix seconds; NaN for a gap, and for a cell that was refused.
        numbers: The cells that are numbers, as they stand; else NaN.
        is_bare: The dates with no time of day.
    """

    column: Column
    seconds: np.ndarray
    numbers: np.ndarray
    is_bare: np.ndarray


def read_times(
    reader: Reader, raw: RawColumn, column: Column, near: float = math.nan, like: Column | None = None
) -> Times:
    """Read a column of times. A number such as -1 that is no time in the column's unit is left for the caller to judge.

    Args:
        near: About when the times are expected, if that is known.
        like: The items' times, whose unit this column may share.
    """
    n_rows = len(reader.table.rows)
    if raw.moments is not None:
        seconds = (raw.moments.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")
        times = Times(column, seconds, np.full(n_rows, np.nan), np.full(n_rows, raw.moments.dtype == "datetime64[D]"))
    elif (numbers := reader.plain_numbers(raw, column)) is not None:
        times = Times(column, np.full(n_rows, np.nan), numbers, np.zeros(n_rows, bool))
    else:
        times = _read_cells(reader, raw, column)
    if not np.isnan(times.numbers).all():
        times = _with_numbers_as_times(reader, raw, times, near, like)
    if column.gaps:
        gaps = read_dates(Shapes(column.gaps)).seconds[times.column.date_order or "dmy"]
        times = times._replace(seconds=np.where(np.isin(times.seconds, gaps), np.nan, times.seconds))
    return times


def origin_of(options: Options) -> float | None:
    """`time_origin` in Unix seconds."""
    if options.time_origin is None:
        return None
    dates = read_dates(Shapes([options.time_origin]))
    seconds = dates.seconds[options.date_order or dates.shown_order() or "dmy"]
    if np.isnan(seconds[0]) or (dates.is_open[0] and not options.date_order):
        name = options.spell("time_origin")
        raise InputError(f"{name} must be a date such as 1960-01-01, not {options.time_origin!r}.")
    return float(seconds[0])


def _read_cells(reader: Reader, raw: RawColumn, column: Column) -> Times:
    survey = reader.survey(raw)
    places = survey.cells.places
    column, seconds = _ordered_dates(reader, raw, survey, column)
    numbers = np.full(len(seconds), np.nan)
    is_other = np.isnan(seconds) & ~reader.refuse_unreadable(raw)
    if survey.numbers.is_number.any():
        column, numbers = reader.marked_numbers(raw, survey, column)
        is_other &= ~survey.numbers.is_number
    for place, word in survey.words(is_other).items():
        is_other[place] = not (word in _NO_TIME or word in column.gaps or word.startswith(ZERO_DATES))
    for zone, groups in survey.dates.unclear_zones.items():
        has_zone = np.isin(np.arange(len(seconds)), np.concatenate(groups))
        is_other &= ~has_zone
        reason = f"whose zone could be that of {zones.AMBIGUOUS[zone]}"
        reader.refuse(raw, has_zone[places], reason, f"Write an offset such as +01:00 in place of {zone.upper()}.")
    in_other_order = is_other & survey.dates.is_date
    reader.refuse(raw, in_other_order[places], "which has its day and month in another order than the rest")
    _refuse_as_no_time(reader, raw, (is_other & ~in_other_order)[places])
    return Times(column, seconds[places], numbers[places], survey.dates.is_bare[places])


def _ordered_dates(reader: Reader, raw: RawColumn, survey: Survey, column: Column) -> tuple[Column, np.ndarray]:
    """Each of the survey's values as a date, or NaN; and the column, with its date order."""
    dates = survey.dates
    order = reader.options.date_order or dates.shown_order()
    if column.date_order == "ymd" and not reader.options.date_order and dates.allow("ymd"):
        order = "ymd"  # a few dates such as 24-01-31 look as if they showed the day first
    if order is None and dates.is_open.any():
        order = reader.settle("date_order", column, lambda other: _shown_order(reader, other))
        if order is None:
            cure = reader.options.advise(Advice("date_order", "dmy"), Advice("date_order", "mdy"), otherwise="")
            is_open = dates.is_open[survey.cells.places]
            reader.refuse_column(raw, is_open, "which could have the day or the month first", cure)
    if order and not column.date_order:
        column = replace(column, date_order=order)
    return column, dates.seconds[order or "dmy"]


def _shown_order(reader: Reader, raw: RawColumn) -> str | None:
    return reader.survey(raw).dates.shown_order() if raw.numbers is None and raw.moments is None else None


def _with_numbers_as_times(reader: Reader, raw: RawColumn, times: Times, near: float, like: Column | None) -> Times:
    column = times.column
    numbers = times.numbers
    is_number = np.isfinite(numbers)  # an infinite time never comes
    is_round = are_round_numbers(numbers)
    unit = _choose_unit(reader.options, numbers[is_number & ~is_round], column, near, like)
    seconds = np.where(is_number, unit.seconds(np.where(is_number, numbers, 0.0)), times.seconds)
    _refuse_as_no_time(reader, raw, is_number & ~is_round & np.isnan(seconds))
    if column.time_unit is None and not np.isnan(seconds).all():
        column = replace(column, time_unit=unit.name, time_origin=unit.origin)
    return Times(column, seconds, numbers, times.is_bare | unit.is_bare(numbers))


def _choose_unit(options: Options, numbers: np.ndarray, column: Column, near: float, like: Column | None) -> TimeUnit:
    known = [TimeUnit(each.time_unit, each.time_origin) for each in (column, like) if each and each.time_unit]
    origin = origin_of(options)
    if options.time_unit or origin is not None:
        name = options.time_unit or "s"
        saved = next((unit for unit in known if unit.name == name), None)
        return saved if saved and origin is None else named_unit(name, origin, numbers)
    if len(numbers) == 0:
        return next(iter(known), TimeUnit(UNIX))
    # Python callers are promised that a small number is seconds, where nothing else is known.
    candidates = [*known, shown_unit(numbers, options.like_a_file or not math.isnan(near)), TimeUnit(UNIX)]
    if math.isnan(near):
        return candidates[0]
    middle = np.partition(numbers, len(numbers) // 2)[[len(numbers) // 2]]
    if known and known[0].name in TIME_UNITS and abs(middle[0]) < LEAST_UNIX_TIME:
        # A small number never shows itself to be seconds, though as such it may lie nearer to a start in 1970.
        candidates = [unit for unit in candidates if unit.name != UNIX]
    distances = np.nan_to_num([abs(unit.seconds(middle)[0] - near) for unit in candidates], nan=np.inf)
    if known and distances[0] <= _PLAINLY_NEARER * distances.min():
        return known[0]
    return candidates[int(distances.argmin())]


def _refuse_as_no_time(reader: Reader, raw: RawColumn, is_bad: np.ndarray) -> None:
    if is_bad.any():
        as_gap = Advice("missing", reader.first_cell(raw, is_bad), "if it stands for no time")
        cure = reader.options.advise(as_gap, otherwise="Write a date such as 2024-01-31 09:30")
        reader.refuse(raw, is_bad, "which is not a time", cure)
