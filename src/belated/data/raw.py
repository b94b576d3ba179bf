"""A table as its source holds it, before anything is decided. Files, frames and dicts all become one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from belated.data.problems import Problem
from belated.data.wording import first_few
from belated.data.words import as_text, name_key

# So many first cells tell whether a column repeats itself enough to be worth a dictionary.
_GLANCE = 2_000
# It is not, if more than this share of them are distinct.
_MOSTLY_DISTINCT = 0.9
_MOST_NAMES_SHOWN = 30


@dataclass(frozen=True)
class Unreadable:
    """A cell that holds no single value, such as a list. `reason` ends a sentence about it."""

    shown: str
    reason: str

    @classmethod
    def nested(cls, cell: object) -> Unreadable:
        return cls(str(cell), "which is not a single value")

    @classmethod
    def duration(cls, cell: object) -> Unreadable:
        return cls(str(cell), "which is a duration")

    def __str__(self) -> str:
        return self.shown


class Cells(NamedTuple):
    """A column's cells: row i holds `values[places[i]]`. So a value that rows share is read just once."""

    values: Sequence[Any]
    places: np.ndarray

    @classmethod
    def of(cls, cells: list[Any]) -> Cells:
        try:
            return cls._of_hashable(cells)
        except TypeError:
            return cls._of_hashable([cell if cell.__hash__ else Unreadable.nested(cell) for cell in cells])

    @classmethod
    def of_texts(cls, cells: list[str]) -> Cells:
        """Like `of`, but with no dictionary where nearly every cell is new, as times and ids are."""
        if len(set(cells[:_GLANCE])) > _MOSTLY_DISTINCT * _GLANCE:
            return cls(cells, np.arange(len(cells)))
        return cls._of_hashable(cells)

    @classmethod
    def _of_hashable(cls, cells: list[Any]) -> Cells:
        places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
        return cls(list(places), np.fromiter(map(places.__getitem__, cells), np.intp, len(cells)))

    def sample(self, size: int) -> Cells:
        """About so many of the rows, evenly spread, with their values in memory."""
        return self.in_memory(self.places[:: 1 + len(self.places) // size])

    def in_memory(self, places: np.ndarray) -> Cells:
        """A cell for each of some places, with only the values that those need."""
        wanted, new_places = np.unique(places, return_inverse=True)
        return Cells(list(map(self.values.__getitem__, wanted.tolist())), new_places)

    def map(self, function: Callable[[Any], Any], dtype: Any) -> np.ndarray:
        """The function's result for each row."""
        return np.fromiter(map(function, self.values), dtype, len(self.values))[self.places]


class LongTexts:
    """Cells whose values are on disk, as text. It stands for an array of them, and makes one of any rows asked for."""

    def __init__(self, cells: Cells) -> None:
        self._cells = cells

    def __len__(self) -> int:
        return len(self._cells.places)

    def __getitem__(self, rows: Any) -> Any:
        places = self._cells.places[rows]
        if np.ndim(places) == 0:
            return as_text(self._cells.values[places])
        return self._cells.in_memory(places).map(as_text, object)

    def __iter__(self) -> Iterator[str]:
        return iter(self.tolist())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def tolist(self) -> list[str]:
        return self[:].tolist()


@dataclass(eq=False)
class RawColumn:
    """One column. A source that can give it as one array does, and its cells are then loaded only if needed.

    Attributes:
        numbers: The cells, if each is a number or empty.
        mark: The decimal mark that `numbers` were parsed with; None if the source stores numbers as such.
        moments: The cells as datetime64, if the source stores them as such.
        is_categorical: Whether the source declares it to be categories.
        peek: Gives one row's cell, where loading them all for it would cost too much.
        may_be_infinite: False if none of `numbers` is.
    """

    name: str
    load: Callable[[], Cells]
    numbers: np.ndarray | None = None
    mark: str | None = None
    moments: np.ndarray | None = None
    is_categorical: bool = False
    peek: Callable[[int], Any] | None = None
    may_be_infinite: bool = True

    @classmethod
    def of(cls, name: str, cells: list[Any], is_categorical: bool = False) -> RawColumn:
        return cls(name, lambda: Cells.of(cells), is_categorical=is_categorical)

    @cached_property
    def cells(self) -> Cells:
        return self.load()

    def select(self, rows: np.ndarray) -> RawColumn:
        """The column with only some of its rows."""

        def load() -> Cells:
            return Cells(self.cells.values, self.cells.places[rows])

        numbers = None if self.numbers is None else self.numbers[rows]
        moments = None if self.moments is None else self.moments[rows]
        return replace(self, load=load, numbers=numbers, moments=moments, peek=None)

    def cell(self, row: int) -> Any:
        return self.peek(row) if self.peek else self.cells.values[self.cells.places[row]]


class Origins(NamedTuple):
    """The parts behind a joined table.

    Attributes:
        file_of, locate: A row number's file, and its place in words.
        close: Frees the memory of a part that was opened again to show a row.
    """

    file_of: Callable[[int], str]
    locate: Callable[[int], str]
    close: Callable[[], None]


@dataclass
class RawTable:
    """Named columns of equal length.

    Attributes:
        rows: Each row's number in its source, from 0. Empty and ragged rows leave holes.
        line_of: A row number's line in the file, if it has lines.
        problems: Those of rows that could not be cut into cells, and so are not here.
        separator: That of a delimited text.
        matrix: The array whose columns these are, if there is one.
        repeats: For each name that the source repeats, the columns that it was given to.
        is_one_item: Whether it is a dict, which has no row to name.
        origins: Where its rows come from, if it was joined from parts.
    """

    columns: list[RawColumn]
    rows: np.ndarray
    line_of: Callable[[int], int] | None = None
    notes: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    separator: str = ""
    matrix: np.ndarray | None = None
    repeats: dict[str, list[RawColumn]] = field(default_factory=dict)
    is_one_item: bool = False
    origins: Origins | None = None

    @property
    def is_on_disk(self) -> bool:
        """Whether its columns are, so that what is read from them should be too."""
        return self.origins is not None

    @cached_property
    def _by_key(self) -> dict[str, RawColumn]:
        return {name_key(column.name): column for column in self.columns}

    def find(self, *names: str) -> RawColumn | None:
        """The first of `names` that the table has, in any letter case."""
        return next((self._by_key[key] for key in map(name_key, names) if key in self._by_key), None)

    def hint(self, name: str) -> str:
        """A sentence for someone who asked for a column that is not here."""
        names = [column.name for column in self.columns]
        if near := get_close_matches(name, names, 1):
            return f"Did you mean {near[0]!r}?"
        return f"The columns are: {first_few(names, _MOST_NAMES_SHOWN)}."

    def locate(self, row: int) -> str:
        """Where the row with this number is, to start a sentence with."""
        if self.is_one_item:
            return "The item"
        if self.origins:
            return self.origins.locate(row)
        return f"Line {self.line_of(row)} (row {row})" if self.line_of else f"Row {row}"
