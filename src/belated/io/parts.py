"""The parts of a table, each read as a file and then set aside on disk."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from belated.data.problems import Problem
from belated.data.raw import Cells, RawColumn, RawTable
from belated.data.shelves import Shelf
from belated.data.words import name_key
from belated.errors import InputError
from belated.io import limits
from belated.io.folders import find_parts
from belated.io.header import Wanted
from belated.io.sources import open_table, stated_shape

# Makes a progress bar, given a description and a total.
Working = Callable[[str, int], AbstractContextManager[Callable[[int], object]]]


class Opener:
    """Reads parts as files, and holds only the latest."""

    def __init__(self, wanted: Wanted) -> None:
        self._wanted = wanted
        self._held: dict[Path, RawTable] = {}

    def open(self, path: Path) -> RawTable:
        if path not in self._held:
            self.close()
            with _naming(path):
                self._held[path] = open_table(path, self._wanted)
        return self._held[path]

    def close(self) -> None:
        self._held.clear()


class PartColumn(NamedTuple):
    """What one part holds in one column.

    Attributes:
        dtype: That of its numbers or moments; None if it has only cells.
        place: Where those, or else its cells, are on the shelf.
        is_blank: Whether it holds only gaps, and so says nothing of the column's type.
    """

    name: str
    dtype: np.dtype | None
    mark: str | None
    is_categorical: bool
    is_blank: bool
    place: int


@dataclass(frozen=True)
class Part:
    """A file that has been read. Its columns go by the `name_key` of their names.

    Attributes:
        extent: How many row numbers it uses, with those of its empty and ragged rows.
        rows_place: Where the numbers of its `n_rows` whole rows are on the shelf.
        repeats: As in a raw table, by the columns' keys.
        opener: Reads its file again, for what is seldom needed: its lines, and its numbers as they were written.
    """

    path: Path
    columns: dict[str, PartColumn]
    n_rows: int
    extent: int
    rows_place: int
    has_lines: bool
    separator: str
    notes: list[str]
    problems: list[Problem]
    repeats: dict[str, list[str]]
    shelf: Shelf
    opener: Opener

    def cells(self, key: str) -> Cells:
        column = self.columns[key]
        return self.shelf[column.place] if column.dtype is None else self.reopened_column(key).cells

    def reopened_column(self, key: str) -> RawColumn:
        table = self.opener.open(self.path)
        raw = table.find(key)
        if raw is None or len(table.rows) != self.n_rows:
            raise InputError(f"{self.path} changed while it was being read. Run the command again.")
        return raw


def read_parts(path: Path, wanted: Wanted, working: Working | None = None) -> list[Part]:
    """Read the files of a folder or a pattern, by name. Those with no rows are left out, unless all are such."""
    paths = find_parts(path)
    sizes = [each.stat().st_size for each in paths]
    _require_room(paths, sizes)
    shelf = Shelf()
    opener = Opener(wanted)
    parts: list[Part] = []
    empty: list[Part] = []
    n_rows = 0
    with working("Reading", sum(sizes)) if working else nullcontext(None) as advance:
        for each, size in zip(paths, sizes, strict=True):
            part = _shelve(each, opener, shelf)
            if part.extent or part.problems:
                parts.append(part)
            else:
                empty.append(part)
            if part.extent:
                _require_same_columns(part, parts[0])
            n_rows += part.n_rows
            limits.require_total(n_rows, len(part.columns))
            if advance:
                advance(size)
    opener.close()
    return parts or [max(empty, key=lambda part: len(part.columns))]


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"In {path}: {error}") from None


def _require_room(paths: list[Path], sizes: list[int]) -> None:
    """Refuse at once what the files' sizes, and the footers of those in Parquet, show to be past a limit."""
    for path, size in zip(paths, sizes, strict=True):
        with _naming(path):
            limits.require_bytes(size)
    limits.require_total(*stated_shape(paths))


def _shelve(path: Path, opener: Opener, shelf: Shelf) -> Part:
    table = opener.open(path)
    numbered = [table.rows, *(problem.rows for problem in table.problems)]
    return Part(
        path=path,
        columns={name_key(raw.name): _shelve_column(raw, shelf) for raw in table.columns},
        n_rows=len(table.rows),
        extent=max(int(rows.max(initial=-1)) for rows in numbered) + 1,
        rows_place=shelf.add(table.rows),
        has_lines=table.line_of is not None,
        separator=table.separator,
        notes=table.notes,
        problems=[replace(problem, fault=f"In {path}: {problem.fault}") for problem in table.problems],
        repeats={key: [name_key(raw.name) for raw in group] for key, group in table.repeats.items()},
        shelf=shelf,
        opener=opener,
    )


def _shelve_column(raw: RawColumn, shelf: Shelf) -> PartColumn:
    array = raw.moments if raw.numbers is None else raw.numbers
    if array is None:
        cells = raw.load()
        is_blank = all(value is None or value == "" for value in cells.values)
        return PartColumn(raw.name, None, None, raw.is_categorical, is_blank, shelf.add(cells))
    is_blank = bool(np.isnan(array).all())
    return PartColumn(raw.name, array.dtype, raw.mark, raw.is_categorical, is_blank, shelf.add(array))


def _require_same_columns(part: Part, first: Part) -> None:
    for lacking, having in ((part, first), (first, part)):
        for key, column in having.columns.items():
            if key not in lacking.columns:
                raise InputError(
                    f"{lacking.path} has no column {column.name!r}, which {having.path} has. "
                    "Give every part the same columns, empty if need be, or name the parts with a pattern."
                )
