"""Where the table is among a sheet's or a text's rows: below any title, and above any totals."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from belated.data.raw import Cells
from belated.data.survey import Survey
from belated.data.wording import counted
from belated.data.words import GAPS, name_key, word_key
from belated.errors import InputError

# The header is looked for among so many first rows that hold anything, and a footer among so many last ones.
FIRST_ROWS = 200
LAST_ROWS = 12
# Whether the first row is like the rest shows in so many rows below it.
_ROWS_COMPARED = 50
_FIGURES_TO_A_WORD = 9  # in a column of figures
# Of a skipped line, the user is shown this many characters.
_LONGEST_SHOWN = 60
# Numbers above this that count up across a header are years.
_EARLIEST_YEAR = 1900
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt):?")
_RULE = re.compile(r"[-+:| ]*--[-+:| ]*")  # what SQL consoles draw below the names
_NUMBERED = re.compile(r"column\d+")

Row = Sequence[str]


class Wanted(NamedTuple):
    """What the user says of the table.

    Attributes:
        columns: For each column that it should have, the names that this may go by.
        header: Whether it has a header; None leaves that to the rows.
        sheet: The sheet of a workbook, or the file in a zip.
    """

    columns: Sequence[Sequence[str]] = ()
    header: bool | None = None
    sheet: str | None = None

    def found_in(self, row: Row) -> int:
        """How many of the columns a row names."""
        keys = {name_key(cell) for cell in row}
        return sum(any(name_key(name) in keys for name in names) for names in self.columns)


class Header(NamedTuple):
    """The columns' names, the place of the first row of data, and what to tell the user."""

    names: list[str]
    first_data: int
    notes: list[str]


def find_header(rows: Sequence[Row], wanted: Wanted) -> Header:
    """Among the first rows that hold anything."""
    if not rows:
        raise InputError("The file is empty. Give it a header, and a row for each item.")
    width = usual_width(rows)
    full = [place for place, row in enumerate(rows) if _is_full(row, width)] or [0]
    top = max(full, key=lambda place: wanted.found_in(rows[place]))
    has_header = wanted.header
    # A wanted name can also be a value, as "left" can.
    if wanted.found_in(rows[top]) and (top == full[0] or not _is_data(rows[top], rows[top + 1 :])):
        has_header = has_header is not False
    else:
        top = next((place for place in full if len(rows[place]) == width), full[0])
        if top and _is_full(rows[top - 1], width) and _is_data(rows[top], rows[top + 1 :]):
            top -= 1  # a header with a cell too few or too many
    if has_header is None:
        expects_none = any(_NUMBERED.fullmatch(name) for names in wanted.columns for name in names)
        has_header = _has_name_above_figures(rows[top:]) if expects_none else not _is_data(rows[top], rows[top + 1 :])
    notes = [f"Skipped {counted(top, 'line')} above the table."] if top else []
    if not has_header:
        names = [f"column{number}" for number in range(1, len(rows[top]) + 1)]
        cure = " If its first row is one, give --header." if wanted.header is None else ""
        return Header(names, top, [*notes, f"The file has no header, so its columns are column1 to {names[-1]}.{cure}"])
    has_rule = top + 1 < len(rows) and _RULE.fullmatch(" ".join(rows[top + 1])) is not None
    below = rows[top + 1 + has_rule :]
    return Header(_fitted(list(rows[top]), below), top + 1 + has_rule, notes)


def count_footer(rows: Sequence[Row], width: int) -> tuple[int, list[str]]:
    """How many of the last rows are totals or remarks, or lie empty among those; and what to tell the user."""
    count = 0
    notes: list[str] = []
    for place, row in enumerate(reversed(rows), 1):
        filled = [cell.strip() for cell in row if cell.strip()]
        if not filled:
            continue
        is_remark = len(filled) == 1 and width > 2 and not _are_figures(filled)[0]
        is_total = _TOTAL.fullmatch(filled[0].lower()) and _are_figures(filled[1:]).all()
        if not (is_remark or is_total):
            break
        count = place
        notes.insert(0, f"Skipped a line below the table: {' '.join(filled)[:_LONGEST_SHOWN]!r}.")
    return count, notes


def usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: widths[width] * min(width, 2), default=0)


def _is_full(row: Row, width: int) -> bool:
    """More than a title has, even one padded with separators."""
    return 2 * sum(bool(cell.strip()) for cell in row) > width


def _fitted(names: list[str], below: Sequence[Row]) -> list[str]:
    """The names, made as many as the cells below where the cause of a difference is plain."""
    width = usual_width(below)
    if width > len(names) and not any(cell for row in below for cell in row[len(names) :]):
        return names + [""] * (width - len(names))
    if width == len(names) + 1 and _has_row_names(below):
        return ["", *names]
    return names[:width] if below and not any(names[width:]) else names


def _has_row_names(rows: Sequence[Row]) -> bool:
    """R writes a row's name, by default its number, in a first cell that the header lacks."""
    firsts = [row[0] for row in rows]
    return len(set(firsts)) == len(firsts) > 2 and all(map(str.isdigit, firsts))


def _is_data(first: Row, later: Sequence[Row]) -> bool:
    """Whether a row is like those below it, and so no header."""
    if _has_name_above_figures([first, *later]) or _counts_up(first):
        return False
    if _are_figures(first).any():
        return True
    columns = zip(*(row for row in later if len(row) == len(first)), strict=True)
    recurring = sum(cell in column for cell, column in zip(first, columns, strict=False))
    return 2 * recurring > len(first)


def _has_name_above_figures(rows: Sequence[Row]) -> bool:
    """Whether some column has a word above numbers or dates. With no rows below, whether the row is all words."""
    alike = [row for row in rows[: _ROWS_COMPARED + 1] if len(row) == len(rows[0])]
    cells = [cell for row in alike for cell in row]
    is_figure = _are_figures(cells).reshape(len(alike), -1)
    if len(alike) == 1:
        return not is_figure.any()
    is_word = ~is_figure & np.array([word_key(cell) not in GAPS for cell in cells]).reshape(is_figure.shape)
    are_figures = is_figure[1:].sum(axis=0) > _FIGURES_TO_A_WORD * is_word[1:].sum(axis=0)
    return bool((is_word[0] & are_figures).any())


def _counts_up(row: Row) -> bool:
    """As the names of an unnamed pandas frame do, or years across a sheet."""
    numbers = [int(cell) for cell in row if cell.isdecimal() and len(cell) <= len("2024")]
    is_frame = list(row) == [str(number) for number in range(len(row))]
    return is_frame or (len(numbers) > 2 and numbers[0] > _EARLIEST_YEAR and set(np.diff(numbers)) == {1})


def _are_figures(cells: Sequence[str]) -> np.ndarray:
    survey = Survey(Cells(list(cells), np.arange(len(cells))))
    return survey.numbers.is_number | survey.dates.is_sure
