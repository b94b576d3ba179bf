"""A CSV or TSV text as a raw table. DuckDB parses a sound one; a ragged one is read line by line."""

import re
from pathlib import Path

import duckdb
import numpy as np

from belated.data.numbers import read_numbers
from belated.data.problems import Problem
from belated.data.raw import Cells, RawColumn, RawTable
from belated.data.shapes import Shapes
from belated.data.words import GAPS
from belated.io import limits
from belated.io.database import Database, if_whole, literal, number_or_gap
from belated.io.layout import Layout
from belated.io.output import unescape_cell
from belated.io.rows import table_of_rows

_PLAIN_NUMBERS = {mark: re.compile(rf" *-?\d*(\d|[{mark}]\d+)([eE][-+]?\d+)?") for mark in ".,"}
_LEAST_SHORT_ROWS = 8
_LEAST_SHORT_SHARE = 0.05
_UNDERSCORE_IN_NUMBER = re.compile(r"_\d")


def read_delimited(layout: Layout, original: Path | None) -> RawTable:
    """The table in a delimited text. `original` is any file with the layout's very text, for DuckDB to read."""
    limits.require_shape(layout.text.count("\n") if len(layout.text) > limits.MAX_CELLS else 0, len(layout.names))
    try:
        table = _parse(layout, original)
    except duckdb.InvalidInputException:
        table = _read_line_by_line(layout)
    table.line_of = layout.line_of
    table.separator = layout.separator
    table.notes += layout.notes
    return table


def _parse(layout: Layout, original: Path | None) -> RawTable:
    database = Database()
    # Copying a large file costs as much as parsing it, so a plain one is read where it lies.
    is_in_place = original is not None and layout.lines_above == 1
    file = original if is_in_place else database.copy(layout.text[layout.start :].encode(errors="replace"))
    names = [f"c{place}" for place in range(len(layout.names))]
    mark, numeric = _find_plain_numbers(layout)

    def source(as_numbers: set[int]) -> str:
        types = {name: "DOUBLE" if place in as_numbers else "VARCHAR" for place, name in enumerate(names)}
        return (
            f"read_csv({literal(file)}, columns = {types}, delim = {literal(layout.separator)}, quote = '\"', "
            f"escape = '\"', header = {is_in_place}, auto_detect = false, compression = 'none', "
            "hive_partitioning = false)"
        )

    def fetch(as_numbers: set[int]) -> list[np.ndarray]:
        def expression(place: int, name: str) -> str:
            if place in as_numbers:
                return f"coalesce({name}, 'NaN'::DOUBLE)"
            return number_or_gap(name, mark) if place in numeric else f"coalesce({name}, '')"

        return database.arrays(map(expression, range(len(names)), names, strict=True), source(as_numbers))

    # The parser's own numbers are the quickest, but it stops at the first cell that is none, and allows 1_825.
    is_safe = mark == "." and not _UNDERSCORE_IN_NUMBER.search(layout.text, layout.start)
    try:
        arrays = fetch({place for place, has_words in numeric.items() if is_safe and not has_words})
    except duckdb.ConversionException:
        arrays = fetch(set())
    unescape = _unescaped if "'" in layout.text else lambda cells: cells
    columns = []
    for place, (name, array) in enumerate(zip(layout.names, arrays, strict=True)):
        if place in numeric:
            column = database.lazy_column(name, names[place], source(set()), unescape)
            column.numbers = if_whole(array)
            column.mark = mark
        else:
            column = RawColumn(name, lambda texts=array: unescape(Cells.of_texts(texts.tolist())))  # type: ignore[misc]
        columns.append(column)
    return RawTable(columns, np.arange(len(arrays[0])))


def _find_plain_numbers(layout: Layout) -> tuple[str, dict[int, bool]]:
    """The decimal mark that the first rows show, and the columns that hold plain numbers there.

    For each such column, whether it spells a gap with a word. Where the mark is in doubt, there are none.
    """
    rows = [row for row in layout.first_rows if len(row) == len(layout.names)]
    numbers = read_numbers(Shapes([cell for row in rows for cell in row]))
    marks = numbers.shown_marks()
    if len(marks) > 1 or (not marks and layout.separator == ";"):
        return ".", {}
    mark = marks.pop() if marks else "."
    numeric = {}
    for place, cells in enumerate(zip(*rows, strict=True)):
        others = {cell.strip().lower() for cell in set(cells) if not _PLAIN_NUMBERS[mark].fullmatch(cell)}
        if others <= GAPS and (len(others) < len(set(cells)) or others == {""}):
            numeric[place] = bool(others - {""})
    return mark, numeric


def _unescaped(cells: Cells) -> Cells:
    return Cells([unescape_cell(cell) if cell[:1] == "'" else cell for cell in cells.values], cells.places)


def _fill_ends(rows: list[list[str]], width: int) -> list[str]:
    """Some writers, Excel among them, leave off a row's last empty cells. The odd short row is a fault instead."""
    short = [row for row in rows if width / 2 < len(row) < width]
    if len(short) < max(_LEAST_SHORT_ROWS, _LEAST_SHORT_SHARE * len(rows)):
        return []
    for row in short:
        row += [""] * (width - len(row))
    return [f"{len(short):,} rows end early, and their last cells are taken to be empty."]


def _read_line_by_line(layout: Layout) -> RawTable:
    rows = []
    broken = []
    for line in layout.lines():
        if line.cells is None:
            broken.append(line.number)
        rows.append(list(map(unescape_cell, line.cells or [])))
    notes = [] if layout.was_spaced else _fill_ends(rows, len(layout.names))  # spaces hide an empty cell anywhere
    table = table_of_rows(layout.names, rows, layout.line_of, layout.separator)
    table.notes += notes
    if broken:
        fault = f"Line {broken[0]} has a quote that is never closed, or a cell past the limit of 2 MB."
        # Such a row may have swallowed all those after it, so it is not one to set aside.
        table.problems.insert(0, Problem(fault, "Close the quote, or double one that is part of the text."))
    return table
