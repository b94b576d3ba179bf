"""The one reader: a file's columns as numbers, times, labels or text, with errors that name the cell."""

import re
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

import numpy as np

from belated.data.features import (
    MISSING_WORDS,
    Features,
    FeatureSpec,
    as_number_or_truth,
    as_numbers,
    category_codes,
    is_mostly_numeric,
    name_key,
    require_feature_count,
)
from belated.errors import InputError
from belated.io import dates
from belated.io.numbers import find_decimal_mark, number_sql
from belated.io.output import unescape_cell
from belated.io.sources import open_source

_NO_NAME = re.compile(r"(Unnamed: \d+|__index_level_\d+__)?")  # the last two are pandas's names for its index

# A column's values, and which of its filled cells gave none.
Reading = tuple[np.ndarray, np.ndarray]


class Table:
    """A file's cells. Names match in any letter case, and rows count from 0.

    Args:
        decimal: "." or ",", where the file's numbers leave it open.
        date_order: "dmy" or "mdy", where the file's dates leave it open.
        could_be_days: False if small times are known to be seconds, and no spreadsheet's day numbers.
    """

    def __init__(
        self, path: Path, decimal: str | None = None, date_order: str | None = None, could_be_days: bool = True
    ) -> None:
        self._source = open_source(path, decimal)
        self._database, self._decimal, self._date_order = self._source.database, decimal, date_order
        self._could_be_days = could_be_days
        self.locate, self.notes = self._source.locate, self._source.notes
        names = [unescape_cell(name.strip()) for name in self._source.names]
        self._columns = {name: f"c{index}" for index, name in enumerate(names) if not _NO_NAME.fullmatch(name)}
        self._by_key: dict[str, str] = {}
        for name in filter(self._columns.__contains__, names):
            if name_key(name) in self._by_key:
                raise InputError(f"The column name {name!r} is repeated. Rename one of them.")
            self._by_key[name_key(name)] = name
        if unnamed := len(names) - len(self._columns):
            self.notes.append(f"Left out {unnamed} column{'s' * (unnamed > 1)} with no name.")
        self._numbers: dict[str, Reading] = {}
        self.names = list(self._columns)
        [(self.n_rows,)] = self._database.execute("SELECT count(*) FROM cells").fetchall()

    def require_rows(self) -> None:
        if self.n_rows == 0:
            raise InputError("The file has no rows. Give it at least one below the header.")

    def find(self, *names: str) -> str | None:
        """The file's own spelling of the first of `names` that it has."""
        return next((self._by_key[key] for key in map(name_key, names) if key in self._by_key), None)

    def require(self, name: str, cure: str) -> str:
        if found := self.find(name):
            return found
        near = get_close_matches(name, self.names, 1)
        shown = ", ".join(self.names[:30]) + ", …" * (len(self.names) > 30)
        hint = f"Did you mean {near[0]!r}?" if near else f"The file has: {shown}."
        raise InputError(f"There is no column {name!r}. {cure} {hint}")

    def require_all(self, names: Sequence[str], option: str) -> set[str]:
        return {self.require(name, f"Correct {option}.") for name in names}

    def text(self, name: str) -> list[str]:
        """The cells as they were written, less the spaces around them."""
        column = self._columns[name]
        rows = self._source.written if column in self._source.typed else "cells"
        cells = self._database.execute(f"SELECT trim(coalesce({column}::VARCHAR, '')) AS cell FROM {rows}").fetchnumpy()
        return [unescape_cell(cell) if cell[:1] == "'" else cell for cell in cells["cell"].tolist()]

    def numbers(self, name: str, cure: str = "Correct it.") -> np.ndarray:
        """Finite numbers, and NaN where a cell is empty. True and yes are 1; False and no are 0."""
        values, words = self._read_numbers(name)
        self.refuse(name, words, f"which is not a number. {cure}")
        self.refuse(name, np.isinf(values), "which is infinite. Give a finite number, or leave the cell empty.")
        return values

    def features(self, names: Sequence[str], text: Collection[str] = (), numeric: Collection[str] = ()) -> Features:
        """Columns are text or numeric as `text` and `numeric` say, and otherwise as their cells suggest."""
        require_feature_count(len(names))
        text = {name for name in names if name not in numeric and (name in text or self._is_text(name))}
        cure = "Correct it, or read the column as text with --text {!r}."
        columns = {
            name: category_codes(self.text(name))
            if name in text
            else self.numbers(name, "Correct it." if name in numeric else cure.format(name))
            for name in names
        }
        return Features.from_columns(columns, text)

    def features_like(self, schema: FeatureSpec, undecided: Collection[int] = ()) -> Features:
        """The features that a saved model knows, matched by name and read as it read them, if it has decided how."""
        names = [self.require(name, "The model needs it.") for name in schema.names]
        text = {name for name, is_text in zip(names, schema.is_text, strict=True) if is_text}
        features = self.features(names, text, set(names) - text - {names[column] for column in undecided})
        return Features(features.values, FeatureSpec(schema.names, features.spec.is_text))

    def times(self, *names: str) -> list[np.ndarray]:
        """Unix seconds, and NaN where a cell is empty. The columns settle their order of day and month together."""
        numbers = dates.as_seconds(np.array([self._cast[name][0] for name in names]), self.notes, self._could_be_days)
        times = [self._with_iso_dates(name, seconds) for name, seconds in zip(names, numbers, strict=True)]
        if any(unread.any() for _, unread in times):
            times = self._with_spelled_dates(names, times)
        for name, (_, unread) in zip(names, times, strict=True):
            self.refuse(name, unread, "which is not a time. Give Unix seconds or a date such as 2024-01-31 09:30.")
        return [seconds for seconds, _ in times]

    def refuse(self, name: str, rows: np.ndarray, reason: str) -> None:
        """Raise an error about the first of `rows` that is true, if there is one."""
        if rows.any():
            row = int(rows.argmax())
            raise InputError(f"{self.locate(row)}, column {name!r} holds {self.text(name)[row][:80]!r}, {reason}")

    def _is_text(self, name: str) -> bool:
        if name in self._source.text_names:
            return True
        values, words = self._read_numbers(name)
        return bool(words.any()) and not is_mostly_numeric(values, words)

    def _with_iso_dates(self, name: str, seconds: np.ndarray) -> Reading:
        unread = self._cast[name][1]
        self.refuse(name, np.isinf(seconds), "which is infinite. Give a time, or leave the cell empty.")
        if unread.any():
            seconds = np.where(unread, dates.read_iso_dates(self._database, self._columns[name]), seconds)
            unread = unread & np.isnan(seconds)
        return seconds, unread

    def _with_spelled_dates(self, names: Sequence[str], times: list[Reading]) -> list[Reading]:
        def read(order: str) -> list[Reading]:
            merged = [
                np.where(unread, dates.read_spelled_dates(self._database, self._columns[name], order), seconds)
                if unread.any()
                else seconds
                for name, (seconds, unread) in zip(names, times, strict=True)
            ]
            return [(seconds, unread & np.isnan(seconds)) for seconds, (_, unread) in zip(merged, times, strict=True)]

        if self._date_order:
            return read(self._date_order)
        best, other = sorted(map(read, dates.ORDERS), key=lambda each: sum(unread.sum() for _, unread in each))
        if not any(unread.any() for _, unread in other):
            for name, (one, _), (another, _) in zip(names, best, other, strict=True):
                self.refuse(
                    name,
                    abs(one - another) > 0,
                    "which could have the day or the month first. Say which with --date-order dmy or --date-order mdy.",
                )
        return best

    def _read_numbers(self, name: str) -> Reading:
        """The column as numbers, and which cells are words."""
        if name not in self._numbers:
            values, unread = self._cast[name]
            if unread.any():
                values, unread = values.copy(), unread.copy()
                cells = np.array(self.text(name), object)[unread].tolist()
                values[unread], unread[unread] = as_numbers(cells, as_number_or_truth)
            self._numbers[name] = values, unread
        return self._numbers[name]

    @cached_property
    def _cast(self) -> dict[str, Reading]:
        """Each column's numbers, and which filled cells are not numbers. A clean file takes one pass."""
        cast = self._fetch_numbers({name: f"try_cast({column} AS DOUBLE)" for name, column in self._columns.items()})
        local = {name: column for name, column in self._columns.items() if cast[name][1].any()}
        # Where semicolons separate the cells, 1.234 may be a thousand and more.
        point_is_doubtful = self._source.separator == ";"
        if not (local or point_is_doubtful or self._decimal == ","):
            return cast
        written = {name: column for name, column in self._columns.items() if column not in self._source.typed}
        decimal = self._decimal or find_decimal_mark(self._database, written, point_is_doubtful)
        readings = {
            name: f"coalesce({number_sql(column, decimal)}, try_cast({column} AS DOUBLE))"
            for name, column in (written if decimal == "," else local).items()
        }
        return cast | self._fetch_numbers(readings)

    def _fetch_numbers(self, readings: dict[str, str]) -> dict[str, Reading]:
        if not readings:
            return {}
        # Missing cells come as NaN, so that NULL, which comes masked, is left for the unread ones.
        selected = [
            f"coalesce({reading}, CASE WHEN coalesce(lower(trim({self._columns[name]}::VARCHAR)), '') "
            f"IN {MISSING_WORDS} THEN 'NaN'::DOUBLE END) AS {self._columns[name]}"
            for name, reading in readings.items()
        ]
        fetched = self._database.execute(f"SELECT {', '.join(selected)} FROM cells").fetchnumpy()
        return {
            name: (np.ma.filled(values, np.nan), np.ma.getmaskarray(values))
            for name, values in zip(readings, fetched.values(), strict=True)
        }
