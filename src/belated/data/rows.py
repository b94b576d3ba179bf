"""One item's features from a dict. The usual cells are read at once; any other goes through the reader."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from decimal import Decimal
from functools import lru_cache, partial
from itertools import compress
from operator import itemgetter
from typing import Any

import numpy as np

from belated.data.categories import code_in
from belated.data.columns import read_features
from belated.data.durations import DAY
from belated.data.frames import array_column
from belated.data.options import Options
from belated.data.raw import RawColumn, RawTable, Unreadable
from belated.data.reader import Reader, gap_numbers
from belated.data.schema import Column, Kind, Schema
from belated.data.survey import as_moment, as_seconds
from belated.data.words import name_key
from belated.errors import InputError

_NUMPY_NUMBER_TYPES = [np.dtype(code).type for code in np.typecodes["AllInteger"] + np.typecodes["Float"]]
_NUMBER_TYPES = frozenset({float, int, bool, Decimal, np.bool_, *_NUMPY_NUMBER_TYPES})
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?", re.ASCII)
# How many distinct texts of each column keep their reading.
_REMEMBERED = 4_096


class _UnusualError(Exception):
    """A cell that could change the schema, or that does not fit it."""


class RowReader:
    """Reads dicts by one schema. A feature left out is a gap; an unknown one may be a slip, and is refused."""

    def __init__(self, schema: Schema, options: Options) -> None:
        self.schema = schema
        self._options = options
        self._names = schema.spec.names
        names = self._names
        self._pick = itemgetter(*names) if len(names) > 1 else lambda features: (features[names[0]],)
        self._cell_readers = [self._cell_reader(column) for column in schema.features]
        # In a plain column, any number stands for itself.
        self._is_plain = [_takes_numbers(column) and not column.gaps for column in schema.features]
        self._other_places = [place for place, is_plain in enumerate(self._is_plain) if not is_plain]

    def __reduce__(self) -> tuple[Any, ...]:
        return RowReader, (self.schema, self._options)

    def read(self, features: Mapping[str, Any]) -> tuple[Schema, Sequence[float]]:
        """The schema as this item would leave it, and the item's row. A whole number in it may be an `int`."""
        try:
            cells = self._pick(features) if len(features) == len(self._names) else self._in_order(features)
        except KeyError:
            cells = self._in_order(features)
        if not self._other_places and _are_finite_numbers(cells):
            return self.schema, cells
        try:
            row = self._read_usual(cells)
            if not (math.inf in row or -math.inf in row):
                return self.schema, row
        except _UnusualError, TypeError, OverflowError:
            pass
        schema, values = _read_fully(self.schema, self._options, cells)
        return schema, values.tolist()

    def _read_usual(self, cells: Sequence[Any]) -> list[float]:
        if not _NUMBER_TYPES.issuperset(map(type, compress(cells, self._is_plain))):
            return [read(cell) for read, cell in zip(self._cell_readers, cells, strict=True)]
        numbers = list(cells)
        for place in self._other_places:
            numbers[place] = self._cell_readers[place](cells[place])
        return list(map(float, numbers))

    def _in_order(self, features: Mapping[str, Any]) -> list[Any]:
        cells: list[Any] = [None] * len(self._names)
        for place, cell in zip(match_features(self.schema, list(features.keys())), features.values(), strict=True):
            cells[place] = cell
        return cells

    def _cell_reader(self, column: Column) -> Callable[[Any], float]:
        if column.kind == Kind.TEXT and not column.is_open:
            return lru_cache(_REMEMBERED, typed=True)(partial(code_in, column))
        alone = Schema((column,), self.schema.roles)
        takes_numbers = _takes_numbers(column)
        takes_points = takes_numbers and column.decimal == "." and self._options.decimal != "comma"
        takes_times = column.kind == Kind.TIME and not column.gaps
        gaps = gap_numbers(column.gaps, column.decimal)

        @lru_cache(_REMEMBERED, typed=True)
        def read_alone(cell: Any) -> float:
            try:
                schema, [value] = _read_fully(alone, self._options, [cell])
            except InputError:
                raise _UnusualError from None
            if schema is not alone:
                raise _UnusualError
            return float(value)

        def read(cell: Any) -> float:
            if type(cell) in _NUMBER_TYPES and (takes_numbers or cell != cell):
                return math.nan if gaps and float(cell) in gaps else float(cell)
            if takes_numbers and type(cell) is str and (plain := _PLAIN_NUMBER.fullmatch(cell)):
                has_fraction = plain[1] is not None
                if takes_points or not has_fraction:
                    return math.nan if float(cell) in gaps else float(cell)
            if takes_times and (moment := as_moment(cell)) is not None:
                return as_seconds(moment) / DAY
            return read_alone(cell)

        return read


def match_features(schema: Schema, names: list[Any]) -> list[int]:
    """The place of each name among the schema's features."""
    places = [schema.places.get(name_key(str(name)), -1) for name in names]
    if -1 in places or len(set(places)) < len(places):
        name = next(name for name, place in zip(names, places, strict=True) if place < 0 or places.count(place) > 1)
        known = ", ".join(schema.spec.names)
        raise InputError(f"The feature {name!r} is unknown or repeated. The features are: {known}.")
    return places


def _are_finite_numbers(cells: Sequence[Any]) -> bool:
    """Whether all are Python's own. Adding them up is the quickest way to tell."""
    try:
        total = sum(cells, 0.0)
    except TypeError, ValueError, OverflowError:
        return False
    return type(total) is float and math.isfinite(total)


def _takes_numbers(column: Column) -> bool:
    """Whether a number tells nothing new about this column, and stands for itself unless it is one of its gaps."""
    return column.kind in (Kind.NUMBER, Kind.YES_NO) and not column.words


def _as_column(name: str, cell: Any) -> RawColumn:
    """A duration is refused as in a frame, or each one would become a category."""
    if type(cell) is float:  # as in an array, which spares it a survey
        return array_column(name, np.array([cell]))
    is_duration = isinstance(cell, timedelta | np.timedelta64)
    return RawColumn.of(name, [Unreadable.duration(cell) if is_duration else cell])


def _read_fully(schema: Schema, options: Options, cells: Any) -> tuple[Schema, np.ndarray]:
    raws = [_as_column(name, cell) for name, cell in zip(schema.spec.names, cells, strict=True)]
    reader = Reader(RawTable(raws, np.arange(1), is_one_item=True), options, schema)
    schema, features = read_features(reader, schema, raws)
    reader.finish()
    return schema, features.values[0]
