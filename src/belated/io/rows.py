"""Raw tables from lists of rows, and the tidying that every file's table gets."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from belated.data.problems import Problem
from belated.data.raw import RawColumn, RawTable
from belated.data.wording import counted
from belated.data.words import as_text, name_key
from belated.io.output import unescape_cell

_NO_NAME = re.compile(r"(Unnamed: \d+|__index_level_\d+__)?")  # the last two are pandas's names for its index


def table_of_rows(
    names: Sequence[str],
    rows: list[list[Any]],
    line_of: Callable[[int], int],
    separator: str = ",",
    categorical: Collection[int] = (),
) -> RawTable:
    """A row with too few cells, or too many that hold something, is a problem. One with none at all is empty."""
    width = len(names)
    ragged = [number for number, row in enumerate(rows) if 0 < len(row) < width or any(row[width:])]
    kept = np.setdiff1d(np.arange(len(rows)), ragged)
    whole = [rows[number] or [""] * width for number in kept.tolist()]
    columns = [
        RawColumn.of(name, [row[place] for row in whole], place in categorical) for place, name in enumerate(names)
    ]
    table = RawTable(columns, kept, line_of)
    if ragged:
        fault = f"Line {line_of(ragged[0])} has {counted(len(rows[ragged[0]]), 'cell')}, and the header has {width}."
        cure = "Add or remove a separator there, or put quotes around a cell that holds one."
        texts = [separator.join(map(as_text, rows[number])) for number in ragged]
        table.problems.append(Problem(fault, cure, None, np.array(ragged), f"does not have {width} cells", texts))
    return table


def tidied(table: RawTable) -> RawTable:
    """Without its empty rows and unnamed columns, and with each repeated name made distinct as pandas would."""
    named = []
    for column in table.columns:
        column.name = unescape_cell(column.name.strip())
        if not _NO_NAME.fullmatch(column.name):
            named.append(column)
    notes = list(table.notes)
    if unnamed := len(table.columns) - len(named):
        notes.append(f"Left out {counted(unnamed, 'column')} with no name.")
    rows = table.rows
    is_empty = _find_empty_rows(named, len(rows))
    if is_empty.any():
        rows = rows[~is_empty]
        named = [column.select(~is_empty) for column in named]
        if len(rows) and (among := np.count_nonzero(table.rows[is_empty] < rows[-1])):
            notes.append(f"Left out {counted(among, 'empty row')}.")
    repeats = _rename_repeats(named)
    notes += [
        f"The name {first.name!r} is repeated, so its later columns are called {', '.join(each.name for each in rest)}."
        for first, *rest in repeats.values()
    ]
    return replace(table, columns=named, rows=rows, notes=notes, repeats=repeats)


def _find_empty_rows(columns: list[RawColumn], n_rows: int) -> np.ndarray:
    is_empty = np.ones(n_rows, bool)
    # Numbers first: they are at hand, and one full column settles it.
    for column in sorted(columns, key=lambda column: column.numbers is None):
        if not is_empty.any():
            break
        if column.numbers is not None:
            is_empty &= np.isnan(column.numbers)
        else:
            is_empty &= column.cells.map(lambda cell: as_text(cell) == "", bool)
    return is_empty


def _rename_repeats(columns: list[RawColumn]) -> dict[str, list[RawColumn]]:
    by_key: dict[str, list[RawColumn]] = {}
    for column in columns:
        by_key.setdefault(name_key(column.name), []).append(column)
    repeats = {key: group for key, group in by_key.items() if len(group) > 1}
    for key, (_, *later) in repeats.items():
        number = 0
        for column in later:
            number += 1
            while f"{key}.{number}" in by_key:
                number += 1
            column.name = f"{column.name}.{number}"
    return repeats
