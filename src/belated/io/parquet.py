"""A Parquet file as a raw table. A number or a time keeps its type."""

import re
from pathlib import Path

import duckdb
import numpy as np

from belated.data.frames import array_column
from belated.data.raw import Cells, RawColumn, RawTable, Unreadable
from belated.errors import InputError
from belated.io import limits
from belated.io.database import Database, literal

_NUMBER = re.compile(r"BOOLEAN|DOUBLE|FLOAT|DECIMAL\(\d+, ?\d+\)|U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)")
_NESTED = re.compile(r".*\]|(STRUCT|MAP|UNION)\(.*", re.DOTALL)


def read_parquet(data: bytes) -> RawTable:
    """The table in the bytes of a Parquet file."""
    database = Database()
    source = f"read_parquet({literal(database.copy(data))}, hive_partitioning = false)"
    try:
        kinds = {name: kind for name, kind, *_ in database.rows(f"DESCRIBE FROM {source}")}
        [(n_rows,)] = database.rows(f"SELECT count(*) FROM {source}")
        limits.require_shape(n_rows, len(kinds))
        arrays = database.arrays(
            (_expression(f"#{place}", kind) for place, kind in enumerate(kinds.values(), 1)), source
        )
    except duckdb.Error:
        raise InputError("The file is not a whole Parquet file. Export or download it again.") from None
    columns = [_column(name, kind, array) for (name, kind), array in zip(kinds.items(), arrays, strict=True)]
    return RawTable(columns, np.arange(n_rows))


def read_shape(paths: list[Path]) -> tuple[int, int]:
    """The files' rows in all, and the first one's columns. A broken file gives none, and is named when it is read."""
    if not paths:
        return 0, 0
    database = Database()
    names = list(map(literal, paths))
    try:
        [(n_rows,)] = database.rows(f"SELECT sum(num_rows) FROM parquet_file_metadata([{', '.join(names)}])")
        return n_rows, len(database.rows(f"DESCRIBE FROM read_parquet({names[0]}, hive_partitioning = false)"))
    except duckdb.Error:
        return 0, 0


def _expression(column: str, kind: str) -> str:
    if _NUMBER.fullmatch(kind):
        # Whole decimals may be ids, too long for a float.
        return f"coalesce({column}::VARCHAR, '')" if kind.endswith(",0)") else column
    if _is_time(kind):
        return f"epoch_us({column})"
    return f"coalesce({column}::VARCHAR, '')"


def _column(name: str, kind: str, array: np.ndarray) -> RawColumn:
    if _NESTED.fullmatch(kind):
        return RawColumn.of(name, [Unreadable.nested(text) if text else "" for text in array.tolist()])
    if _is_time(kind):
        moments = array.astype("datetime64[us]")
        return array_column(name, moments.astype("datetime64[D]") if kind == "DATE" else moments)
    if array.dtype.kind == "O":
        return RawColumn(name, lambda: Cells.of_texts(array.tolist()))
    return array_column(name, array)


def _is_time(kind: str) -> bool:
    return kind.startswith(("DATE", "TIMESTAMP")) and not _NESTED.fullmatch(kind)
