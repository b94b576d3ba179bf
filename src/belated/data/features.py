"""Features as one matrix of floats, from an array, a pandas or Polars frame, or a file's columns."""

import math
import re
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from belated.errors import InputError

MAX_FEATURES = 4_000
# A column is numeric when more than this share of its filled cells are numbers.
NUMERIC_SHARE = 0.9
# In lower case. The last two are how NumPy and pandas print a missing value.
MISSING_WORDS = ("", "?", "na", "n/a", "#n/a", "nan", "null", "nat", "<na>")
_TRUTHS = {"true": 1.0, "yes": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "n": 0.0}


class FeatureSpec(NamedTuple):
    """The features' names, and which of them are text."""

    names: tuple[str, ...]
    is_text: tuple[bool, ...]

    @classmethod
    def from_header(cls, header: Mapping[str, Any]) -> "FeatureSpec":
        """From a saved file's header, which holds the fields as lists."""
        require_feature_count(len(header["names"]))
        pairs = [(str(name), bool(kind)) for name, kind in zip(header["names"], header["is_text"], strict=True)]
        return cls(*zip(*pairs, strict=True))


@dataclass(frozen=True)
class Features:
    """A row for each item. NaN is a missing value, and text stands as its `category_code`."""

    values: np.ndarray
    spec: FeatureSpec

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: np.ndarray | slice) -> "Features":
        return Features(self.values[rows], self.spec)

    def column(self, name: str) -> np.ndarray:
        return self.values[:, self.spec.names.index(name)]

    @classmethod
    def from_columns(cls, columns: Mapping[str, np.ndarray], text: Collection[str] = ()) -> "Features":
        require_feature_count(len(columns))
        values = np.empty((len(next(iter(columns.values()))), len(columns)))
        # In blocks, so that the strided writes stay in the cache.
        for start in range(0, len(values), 4096):
            for index, column in enumerate(columns.values()):
                values[start : start + 4096, index] = column[start : start + 4096]
        return cls(values, FeatureSpec(tuple(columns), tuple(name in text for name in columns)))


def require_feature_count(count: int) -> None:
    if count == 0:
        raise InputError("There are no features to learn from. Give at least one feature column.")
    if count > MAX_FEATURES:
        raise InputError(f"There are {count:,} features, and the limit is {MAX_FEATURES:,}. Leave some out.")


def name_key(name: str) -> str:
    """What is left of a column's name when case and spacing don't count."""
    return re.sub(r"[\s_]+", "_", name.strip().casefold())


def is_missing(cell: object) -> bool:
    return cell is None or str(cell).strip().lower() in MISSING_WORDS


def category_code(cell: object) -> float:
    """A category's code depends on its text alone, so it needs no dictionary and no look at other rows."""
    if is_missing(cell):
        return math.nan
    if isinstance(cell, float) and cell.is_integer():  # pandas turns whole numbers to floats beside a gap
        cell = int(cell)
    return float(zlib.crc32(str(cell).strip().casefold().encode(errors="replace")))


def as_number(cell: Any) -> float | None:
    """The cell as a number, NaN if it is missing, or None if it is a word."""
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        return math.nan if is_missing(cell) else None


def as_number_or_truth(cell: str) -> float | None:
    """`as_number` for a file's cell, where True and yes stand for 1, and False and no for 0."""
    return _TRUTHS.get(cell.strip().lower(), as_number(cell))


def as_numbers(cells: list[Any], read: Callable[[Any], float | None] = as_number) -> tuple[np.ndarray, np.ndarray]:
    """The cells as numbers, and which of them are words."""
    distinct, inverse = _distinct(cells)
    numbers = [read(cell) for cell in distinct]
    return np.array(numbers, float)[inverse], np.array([number is None for number in numbers], bool)[inverse]


def is_mostly_numeric(values: np.ndarray, words: np.ndarray) -> bool:
    numbers = np.count_nonzero(~np.isnan(values))
    return bool(numbers > NUMERIC_SHARE * (numbers + words.sum()))


def category_codes(cells: list[Any]) -> np.ndarray:
    distinct, inverse = _distinct(cells)
    return np.array([category_code(cell) for cell in distinct], float)[inverse]


def _distinct(cells: list[Any]) -> tuple[list[Any], np.ndarray]:
    """The distinct cells, and each cell's place among them."""
    places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
    return list(places), np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))


def as_features(X: Any, text: Collection[str] = (), kinds: Sequence[bool | None] | None = None) -> Features:
    """Check and convert what a Python caller gives. An array's columns are named x0, x1 and so on.

    `kinds` says of each column whether it is text, whatever these few rows suggest; None leaves it to them.
    """
    if isinstance(X, Features):
        return X
    if not hasattr(X, "columns"):
        X = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
        if X.ndim != 2:
            raise InputError(f"X must have a row for each item and a column for each feature, not shape {X.shape}.")
    columns = columns_of(X)
    text = [text] if isinstance(text, str) else text
    settled = dict(zip(columns, kinds or [None] * len(columns), strict=True))
    text = {*text, *(name for name in columns if settled[name])}
    if unknown := [name for name in text if name not in columns]:
        raise InputError(f"text names {unknown[0]!r}, which is not a column of X.")
    require_feature_count(len(columns))
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf" and not text:
        values = np.require(np.asarray(np.ma.filled(X.astype(float, copy=False), np.nan)), requirements=("C", "W"))
        features = Features(values, FeatureSpec(tuple(columns), (False,) * len(columns)))
    else:
        converted = {
            name: _convert(name, column, name in text, settled[name] is not None) for name, column in columns.items()
        }
        features = Features.from_columns(
            {name: values for name, (values, _) in converted.items()},
            {name for name, (_, is_text) in converted.items() if is_text},
        )
    if np.isinf(features.values).any():
        row, column = np.argwhere(np.isinf(features.values))[0]
        raise InputError(
            f"Row {row}, column {features.spec.names[column]!r} is infinite. Use a finite number, or NaN for missing."
        )
    return features


def columns_of(X: Any) -> dict[str, Any]:
    if isinstance(X, np.ndarray):
        return {f"x{index}": X[:, index] for index in range(X.shape[1])}
    names = [str(name) for name in X.columns]
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise InputError(f"The column name {repeated!r} is repeated. Rename one of them.")
    return {str(name): X[name] for name in X.columns}


def _convert(name: str, column: Any, is_text: bool, is_settled: bool) -> tuple[np.ndarray, bool]:
    """One column's values, and whether it is text."""
    is_text = is_text or (not is_settled and str(column.dtype).lower().startswith(("categor", "enum")))
    cells = np.asarray(column)
    if cells.dtype.kind in "mMc":
        raise InputError(f"Column {name!r} holds {cells.dtype} values. Turn it into real numbers, or leave it out.")
    if cells.dtype.kind in "biuf" and not is_text:
        return cells, False
    try:
        if not is_text:
            values, words = as_numbers(cells.tolist())
            if not words.any():
                return values, False
            if is_settled or is_mostly_numeric(values, words):
                raise InputError(
                    f"Row {words.argmax()}, column {name!r} holds {str(cells[words.argmax()])!r} among numbers. "
                    f"Correct it, or pass text=[{name!r}] to read the column as text."
                )
        return category_codes(cells.tolist()), True
    except TypeError:
        raise TypeError(
            f"Column {name!r} holds lists or the like, but the argument must be a string or a number."
        ) from None
