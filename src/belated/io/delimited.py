"""The layout of a CSV or TSV text: its separator, where its header is, and where each row lies."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from belated.data.features import as_number
from belated.errors import InputError

_SEPARATORS = "\t;|,"  # of two that fit equally well the earlier wins, since a comma may be a decimal mark
_SAMPLE_ROWS = 200
_SAMPLE_CHARACTERS = 2_000_000
_PLAIN_NUMBER = re.compile(r"(-?\d+\.?\d*([eE][-+]?\d+)?)?")
_EMPTY_ROW = re.compile(r"\n[ \t,;|]+(?=\n)")

Line = tuple[int, list[str]]


@dataclass(frozen=True)
class Delimited:
    """Rows of cells. They start at character `start` of `text`, after `lines_above` lines of the file."""

    names: list[str]
    text: str
    start: int
    lines_above: int
    separator: str = ","
    quote: str = '"'
    notes: list[str] = field(default_factory=list)
    text_names: tuple[str, ...] = ()  # the columns that the file itself declares to be categories

    def locate(self, row: int) -> str:
        return f"Line {next(islice(self._lines(), row, None))[0]} (row {row})"

    def plain_numbers(self) -> list[int]:
        """The columns whose first cells are all numbers or empty, in a text that can hold no decimal comma."""
        if self.separator != "," or self.quote in self.text:
            return []
        rows = [cells for _, cells in _sample(self.text[self.start : self.start + _SAMPLE_CHARACTERS], ",")]
        columns = zip(*(cells for cells in rows if len(cells) == len(self.names)), strict=True)
        return [place for place, cells in enumerate(columns) if all(map(_PLAIN_NUMBER.fullmatch, cells))]

    def fault(self) -> str:
        """Why the body cannot be read as a table."""
        number = self.lines_above
        try:
            for number, cells in self._lines(strict=True):
                if len(cells) != len(self.names):
                    return _ragged(number, len(cells), len(self.names))
        except csv.Error:
            pass
        return f"The rows after line {number} can't be read. Look for a quote that is never closed, or a huge cell."

    def _lines(self, strict: bool = False) -> Iterator[Line]:
        for number, cells in _filled_lines(self.text[self.start :], self.separator, self.quote, strict):
            yield self.lines_above + number, cells


def tidy_lines(text: str) -> str:
    """One kind of line end, and nothing on a row of separators alone. Line numbers stay as they were."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return _EMPTY_ROW.sub("\n", text if text.endswith("\n") else text + "\n")


def find_layout(text: str) -> Delimited:
    separator, sample = max(((each, _sample(text, each)) for each in _SEPARATORS), key=lambda pair: _fit(pair[1]))
    if not sample:
        raise InputError("The file is empty. Give it a header, and a row for each item.")
    width = _usual_width(sample)
    titles = next((at for at, (_, cells) in enumerate(sample) if len(cells) == width and _is_full(cells, width)), 0)
    header_line, names = sample[titles]
    notes = [f"Skipped {titles} line{'s' * (titles > 1)} above the table."] if titles else []
    if _is_data(names, [cells for _, cells in sample[titles + 1 :] if len(cells) == len(names)]):
        if titles and _is_full(sample[titles - 1][1], width):
            raise InputError(_ragged(header_line, width, len(sample[titles - 1][1])))
        header_line = sample[titles - 1][0] if titles else 0
        names = [f"column{number}" for number in range(1, len(names) + 1)]
        notes.append(f"The file has no header, so its columns are named column1 to {names[-1]}.")
    start = 0
    for _ in range(header_line):
        start = text.find("\n", start) + 1
    return Delimited(names, text, start, header_line, separator, notes=notes)


def _ragged(line: int, found: int, expected: int) -> str:
    return (
        f"Line {line} has {found} cell{'s' * (found != 1)}, and the header has {expected}. "
        "Add or remove a separator there, or put quotes around a cell that holds one."
    )


def _filled_lines(text: str, separator: str, quote: str = '"', strict: bool = False) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, quotechar=quote, skipinitialspace=True, strict=strict)
    return ((reader.line_num, cells) for cells in reader if any(cells))


def _sample(text: str, separator: str) -> list[Line]:
    lines: list[Line] = []
    # With the wrong separator, or a stray quote, the rest of the file can look like one overlong cell.
    with suppress(csv.Error):
        lines.extend(islice(_filled_lines(text[:_SAMPLE_CHARACTERS], separator), _SAMPLE_ROWS))
    return lines


def _usual_width(sample: list[Line]) -> int:
    widths = Counter(len(cells) for _, cells in sample)
    return max(widths, key=lambda width: widths[width] * min(width, 2), default=0)


def _fit(sample: list[Line]) -> int:
    """How many lines a separator cuts into the same number of cells."""
    width = _usual_width(sample)
    return sum(len(cells) == width for _, cells in sample) if width > 1 else min(len(sample), 1) - 1


def _is_full(cells: list[str], width: int) -> bool:
    """More than a title has, even one padded with separators."""
    return 2 * sum(map(bool, cells)) > width


def _is_data(first: list[str], later: list[list[str]]) -> bool:
    """Whether each cell of the first row is like those below it: a number or date, or a word among its like."""
    if first == [str(number) for number in range(len(first))]:  # the header of an unnamed pandas frame
        return False
    columns = [[row[column] for row in later] for column in range(len(first))]
    return all(
        _is_figure(cell) or (cell in below and 2 * sum(map(_is_figure, below)) < len(below))
        for cell, below in zip(first, columns, strict=True)
    )


def _is_figure(cell: str) -> bool:
    return as_number(cell) is not None or re.fullmatch(r"[-+]?\d[-+\d.,:/ TZ]*", cell) is not None
