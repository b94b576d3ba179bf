"""Parts as one raw table on disk. Nothing is decided here, so the reader sees what it would in one file."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from belated.data import scratch
from belated.data.raw import Cells, Origins, RawColumn, RawTable
from belated.data.shelves import LongList
from belated.data.wording import counted
from belated.data.words import name_key
from belated.io.parts import Part, PartColumn

# A column with more distinct cells than this keeps them on disk.
MOST_VALUES_IN_MEMORY = 1_000_000
_PARTITION = re.compile(r"(?P<name>[^=]+)=.*")
_CELL_BYTES = 8  # of a number or a moment


def join_parts(parts: Sequence[Part]) -> RawTable:
    """The rows of each part in turn, numbered as they would be in one file."""
    starts = [0, *accumulate(part.extent for part in parts)]
    first = parts[0]
    n_rows = sum(part.n_rows for part in parts)
    rows = scratch.on_disk((n_rows,), np.int64)
    for start, (part, places) in zip(starts, _with_places(parts), strict=False):
        rows[places] = start + part.shelf[part.rows_place]
    typed = {key: column for key in first.columns if (column := _shared_type(parts, key))}
    # One file for all, since a process may have only so many open.
    arrays = dict(zip(typed, scratch.on_disk((len(typed), n_rows), f"V{_CELL_BYTES}"), strict=True))
    columns = {key: _cells_column(parts, key) for key in first.columns}
    for key, shared in typed.items():
        _fill(columns[key], arrays[key].view(shared.dtype), shared.mark, parts)

    def part_of(row: int) -> tuple[Part, int]:
        place = bisect_right(starts, row) - 1
        return parts[place], row - starts[place]

    def line_of(row: int) -> int | None:
        part, own_row = part_of(row)
        lines = part.opener.open(part.path).line_of if part.has_lines else None
        return lines(own_row) if lines else None

    def locate(row: int) -> str:
        part, own_row = part_of(row)
        line = line_of(row)
        return f"Line {line} of {part.path} (row {row})" if line else f"Row {own_row} of {part.path} (row {row} of all)"

    return RawTable(
        list(columns.values()),
        rows,
        notes=_notes(parts),
        problems=[
            replace(problem, rows=start + problem.rows)
            for start, part in zip(starts, parts, strict=False)
            for problem in part.problems
        ],
        separator=";" if any(part.separator == ";" for part in parts) else first.separator,
        repeats={key: [columns[each] for each in group] for key, group in first.repeats.items()},
        origins=Origins(lambda row: str(part_of(row)[0].path), locate, first.opener.close),
    )


def _with_places(parts: Sequence[Part]) -> Iterator[tuple[Part, slice]]:
    """Each part, and where its rows lie in the joined columns."""
    start = 0
    for part in parts:
        yield part, slice(start, start + part.n_rows)
        start += part.n_rows
        scratch.evict()


def _shared_type(parts: Sequence[Part], key: str) -> PartColumn | None:
    """One part's column whose type and decimal mark are those of all; None if only the cells can tell."""
    columns = [part.columns[key] for part in parts]
    filled = [column for column in columns if not column.is_blank] or columns[:1]
    dtypes = {str(column.dtype) for column in filled}
    marks = {column.mark for column in filled} - {None}
    if filled[0].dtype is None or len(dtypes) > 1 or len(marks) > 1:
        return None
    return next((column for column in filled if column.mark), filled[0])


def _fill(raw: RawColumn, array: np.ndarray, mark: str | None, parts: Sequence[Part]) -> None:
    has_moments = array.dtype.kind == "M"
    gap = np.array("NaT" if has_moments else "NaN", array.dtype)
    for part, places in _with_places(parts):
        column = part.columns[name_key(raw.name)]
        array[places] = gap if column.is_blank else part.shelf[column.place]
    if has_moments:
        raw.moments = array
    else:
        raw.numbers = array
        raw.mark = mark


def _cells_column(parts: Sequence[Part], key: str) -> RawColumn:
    starts = [0, *accumulate(part.n_rows for part in parts)]

    def peek(row: int) -> Any:
        place = bisect_right(starts, row) - 1
        return parts[place].reopened_column(key).cell(row - starts[place])

    is_categorical = any(part.columns[key].is_categorical for part in parts)
    name = parts[0].columns[key].name
    return RawColumn(name, partial(_joined_cells, parts, key), is_categorical=is_categorical, peek=peek)


def _joined_cells(parts: Sequence[Part], key: str) -> Cells:
    """The parts share one list of values until it grows too long. After that, each adds its own."""
    places = scratch.full((sum(part.n_rows for part in parts),), np.intp(0))
    known: dict[Any, int] = {}
    long_list: LongList | None = None
    for part, rows in _with_places(parts):
        cells = part.cells(key)
        if long_list is not None:
            places[rows] = len(long_list) + cells.places
            long_list.extend(list(cells.values))
            continue
        places[rows] = cells.map(lambda value: known.setdefault(value, len(known)), np.intp)
        if len(known) > MOST_VALUES_IN_MEMORY:
            long_list = LongList([list(known)])
            known.clear()
    return Cells(list(known) if long_list is None else long_list, places)


def _notes(parts: Sequence[Part]) -> list[str]:
    """A note that several parts have is given once."""
    having: dict[str, list[Part]] = {}
    for part in parts:
        for note in part.notes:
            having.setdefault(note, []).append(part)
    notes = [f"Joined {counted(len(parts), 'part')}."]
    for note, (first, *others) in having.items():
        more = f" and {counted(len(others), 'more part')}" if others else ""
        notes.append(f"In {first.path}{more}: {note}")
    folders = (match["name"] for name in parts[0].path.parent.parts if (match := _PARTITION.fullmatch(name)))
    if absent := [name for name in folders if name_key(name) not in parts[0].columns]:
        notes.append(f"Only the folders' names hold {', '.join(map(repr, absent))}, and those are not read as columns.")
    return notes
