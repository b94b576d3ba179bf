"""Raw tables from what Python callers give: arrays, lists, and pandas or Polars frames."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from belated.data.features import require_feature_count
from belated.data.raw import Cells, RawColumn, RawTable, Unreadable
from belated.errors import InputError


def raw_table(X: Any, names: Sequence[str] | None = None) -> RawTable:
    """A frame's columns by their own names. An array's are named by `names`, or else x0, x1 and so on."""
    if hasattr(X, "columns"):
        return _from_frame(X)
    X = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
    if X.ndim != 2:
        raise InputError(f"X must have a row for each item and a column for each feature, not shape {X.shape}.")
    require_feature_count(X.shape[1])
    if names is None:
        names = [f"x{place}" for place in range(X.shape[1])]
    elif len(names) != X.shape[1]:
        raise InputError(f"X must have a column for each of the {len(names)} features, not shape {X.shape}.")
    matrix = None
    if X.dtype.kind in "iuf":
        matrix = np.require(np.asarray(np.ma.filled(X.astype(float, copy=False), np.nan)), requirements=("C", "W"))
        X = matrix if X.dtype.kind == "f" or np.ma.is_masked(X) else X
    columns = [raw_column(name, X[:, place]) for place, name in enumerate(names)]
    if matrix is not None:
        has_infinite = bool(np.isinf(matrix).any())  # one pass along the rows is quicker than one down each column
        for place, column in enumerate(columns):
            column.numbers = matrix[:, place]
            column.may_be_infinite = has_infinite
    return RawTable(columns, np.arange(len(X)), matrix=matrix)


def raw_column(name: str, values: Any) -> RawColumn:
    """A series, an array or a list as a raw column."""
    dtype = getattr(values, "dtype", None)
    frame_type = "" if isinstance(dtype, np.dtype) else str(dtype).lower()
    is_categorical = frame_type.startswith(("categor", "enum"))
    if getattr(dtype, "tz", None):  # pandas would box each time
        values = values.to_numpy("datetime64[us]")
    array = np.asarray(values) if dtype is not None else np.array(values, dtype=object)
    if array.ndim != 1:
        raise InputError(f"{name} must hold one value for each item, not have shape {array.shape}.")
    column = array_column(name, array, is_categorical)
    if array.dtype.kind == "f" and frame_type.startswith(("int", "uint")):
        # A gap turned whole numbers into floats, which lose the last digits of a long code.
        column.load = lambda: Cells.of(values.to_list() if hasattr(values, "to_list") else list(values))
    return column


def array_column(name: str, array: np.ndarray, is_categorical: bool = False) -> RawColumn:
    """An array of any type, whose gaps may be masked, as a raw column."""
    kind = array.dtype.kind
    if kind == "m":
        return RawColumn.of(name, list(map(Unreadable.duration, array)))
    if kind == "c":
        return RawColumn.of(name, [Unreadable(str(cell), "which is a complex number") for cell in array])
    if kind == "M":
        moments = np.ma.filled(array, np.datetime64("NaT", "s"))
        unit = "D" if np.datetime_data(array.dtype)[0] in ("D", "W", "M", "Y") else "us"
        moments = moments.astype(f"datetime64[{unit}]")
        return RawColumn(name, lambda: Cells.of(moments.tolist()), moments=moments)
    numbers = np.ma.filled(array.astype(float, copy=False), np.nan) if kind in "biuf" else None

    def load() -> Cells:
        if kind == "f" and numbers is not None:  # each NaN would be a value of its own
            values, places = np.unique(numbers, return_inverse=True)
            return Cells(values.tolist(), places)
        return Cells.of(array.tolist())

    return RawColumn(name, load, numbers, is_categorical=is_categorical)


def _from_frame(frame: Any) -> RawTable:
    names = [str(name) for name in frame.columns]
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise InputError(f"The column name {repeated!r} is repeated. Rename one of them.")
    return RawTable([raw_column(str(name), frame[name]) for name in frame.columns], np.arange(len(frame)))
