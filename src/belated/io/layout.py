"""The layout of a CSV or TSV text: its separator, its header, and where each row lies."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from belated.data.numbers import read_numbers
from belated.data.shapes import Shapes
from belated.io import limits
from belated.io.header import FIRST_ROWS, LAST_ROWS, Wanted, count_footer, find_header, usual_width

_SEPARATORS = "\t;|,"  # of two that fit equally well the earlier wins, since a comma may be a decimal mark
_SPACES = " "
_LINE = re.compile(r"^.*+\n", re.MULTILINE)
_SPACED_CELL = re.compile(r'(?:"[^"]*")+|\S+')
_EMPTY_ROW = re.compile(r"\n[ \t,;|]+(?=\n)")


class Line(NamedTuple):
    """A row of a text: the number of its first line, from 1; where it starts and ends; and its cells.

    `cells` is None if its quotes do not pair up.
    """

    number: int
    start: int
    end: int
    cells: list[str] | None


@dataclass(frozen=True)
class Layout:
    """A delimited text. Its data starts at character `start`, below `lines_above` lines, and runs to its end.

    Where spaces stood between the cells, `was_spaced` is true, and tabs now do.
    """

    text: str
    separator: str
    names: list[str]
    start: int
    lines_above: int
    first_rows: list[list[str]]
    notes: list[str]
    was_spaced: bool

    def lines(self) -> Iterator[Line]:
        """The rows of data. A blank line is none."""
        return _lines(self.text, self.separator, self.start, self.lines_above)

    def line_of(self, row: int) -> int:
        return self._line_numbers[row]

    @cached_property
    def _line_numbers(self) -> list[int]:
        return [line.number for line in self.lines()]


def with_plain_line_ends(text: str) -> str:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text if text.endswith("\n") else text + "\n"


def find_layout(text: str, wanted: Wanted) -> Layout:
    """Find the separator, the header and the footer of a text with plain line ends.

    The layout's text is this very one, unless that needed tidying.
    """
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE))
    separator = _find_separator(text[: limits.MAX_LINE], wanted)
    was_spaced = separator == _SPACES
    if was_spaced:
        text = _with_tabs_for_spaces(text)
        separator = "\t"
    first = _first_lines(text, separator)
    limits.require_shape(0, usual_width([line.cells or [] for line in first]))
    header = find_header([line.cells or [] for line in first], wanted)
    last_above = first[header.first_data - 1].end if header.first_data else 0
    text, footer_notes = _without_footer(text, separator, last_above, len(header.names))
    lines_above = text.count("\n", 0, last_above)
    empty_row = "\n" + separator * (len(header.names) - 1)
    text = _EMPTY_ROW.sub(lambda row: empty_row if separator in row[0] else "\n", text)
    start = sum(len(line[0]) for line in islice(_LINE.finditer(text), lines_above))
    rows = [line.cells or [] for line in first[header.first_data :] if line.start < len(text)]
    return Layout(text, separator, header.names, start, lines_above, rows, header.notes + footer_notes, was_spaced)


def _find_separator(sample: str, wanted: Wanted) -> str:
    """The one that shows the wanted names, and then that cuts most lines into the same number of cells."""
    rows = {each: [line.cells or [] for line in _first_lines(sample, each)] for each in _SEPARATORS}
    ranks = {each: _rank(rows[each], wanted) for each in _SEPARATORS}
    best = max(ranks, key=ranks.__getitem__)
    spaced_sample = _with_tabs_for_spaces("".join(line[0] for line in islice(_LINE.finditer(sample), 2 * FIRST_ROWS)))
    spaced = [line.cells or [] for line in _first_lines(spaced_sample, "\t")]
    spaced_rank = _rank(spaced, wanted)
    if spaced_rank == ranks[best] and best == "\t":  # figures aligned with both, or texts of equally many words
        half_the_cells = sum(map(len, spaced[:LAST_ROWS])) // 2
        return _SPACES if _count_numbers(spaced) > max(_count_numbers(rows[best]), half_the_cells) else best
    is_cut = 2 * ranks[best].even_rows > len(rows[best])
    return _SPACES if spaced_rank > ranks[best] and (spaced_rank.names > ranks[best].names or not is_cut) else best


class _Rank(NamedTuple):
    """How well a separator fits: the wanted names that it finds in a header, and the rows of the usual width."""

    names: int
    even_rows: int


def _rank(rows: list[list[str]], wanted: Wanted) -> _Rank:
    width = usual_width(rows)
    if width < 2:
        return _Rank(0, 0)
    # A sentence in a title has the wanted words too, but not the table's width.
    headers = [row for row in rows[: FIRST_ROWS // 4] if abs(len(row) - width) <= 1]
    return _Rank(max(map(wanted.found_in, headers), default=0), sum(len(row) == width for row in rows))


def _count_numbers(rows: list[list[str]]) -> int:
    return int(read_numbers(Shapes([cell for row in rows[:LAST_ROWS] for cell in row])).is_number.sum())


def _with_tabs_for_spaces(text: str) -> str:
    cut = _SPACED_CELL.findall if '"' in text else str.split
    return "\n".join("\t".join(cut(line)) for line in text.split("\n"))


def _without_footer(text: str, separator: str, start: int, width: int) -> tuple[str, list[str]]:
    tail = len(text)
    for _ in range(LAST_ROWS):
        tail = max(text.rfind("\n", start, tail - 1) + 1, start)
    last = list(_lines(text, separator, tail))
    # The end of a cell of several lines is no remark.
    if any(line.cells is None or text.count('"', line.start, line.end) % 2 for line in last):
        return text, []
    count, notes = count_footer([line.cells or [] for line in last], width)
    return (text[: last[-count].start], notes) if count else (text, [])


def _first_lines(text: str, separator: str) -> list[Line]:
    """The first rows that hold anything."""
    filled = (line for line in _lines(text, separator) if line.cells and any(map(str.strip, line.cells)))
    return list(islice(filled, FIRST_ROWS))


def _lines(text: str, separator: str, start: int = 0, lines_above: int = 0) -> Iterator[Line]:
    end = start

    def pieces(first: int) -> Iterator[str]:
        nonlocal end
        while found := text.find("\n", first) + 1:
            end = found
            yield text[first:end]
            first = end

    reader = csv.reader(pieces(start), delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        number = lines_above + reader.line_num + 1
        try:
            cells: list[str] | None = next(reader)
        except StopIteration:
            return
        except csv.Error:
            cells = _leniently(text[start:end], separator)
        if cells != []:
            yield Line(number, start, end, cells)
        start = end


def _leniently(row: str, separator: str) -> list[str] | None:
    """The cells of one line that has text after a closing quote, or escapes its quotes as MySQL does."""
    if row.count("\n") == 1 and (row.count('"') - row.count('\\"')) % 2 == 0:
        with suppress(csv.Error):
            escape = "\\" if '\\"' in row else None
            return next(csv.reader([row], delimiter=separator, skipinitialspace=True, escapechar=escape))
    return None
