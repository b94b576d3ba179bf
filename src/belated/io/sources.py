"""From a file of any format to a raw table. The content tells the format; the name does not."""

import glob
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from bs4 import UnicodeDammit

from belated.data.raw import RawTable
from belated.errors import InputError
from belated.io import packing
from belated.io.arff import is_arff, read_arff
from belated.io.delimited import read_delimited
from belated.io.header import Wanted
from belated.io.json_objects import is_json, read_json
from belated.io.layout import find_layout, with_plain_line_ends
from belated.io.parquet import read_parquet, read_shape
from belated.io.rows import tidied

_PARQUET = b"PAR1"
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
# A text may hold the odd NUL, where a fixed-width field was padded. Binary files, and UTF-16 with no mark, hold many.
_MOST_NULS = 0.05
_GLANCE = 4_096


def open_table(path: Path, wanted: Wanted) -> RawTable:
    """A path of "-" is standard input. A file with nothing in it gives a table with no columns."""
    stored = packing.read_bytes(path)
    data = packing.decompress(stored)
    if data.startswith(packing.ZIP) and (member := packing.unzip(data, wanted.sheet)) is not None:
        data = packing.decompress(member)
        wanted = wanted._replace(sheet=None)
    if data.startswith((packing.ZIP, _OLD_WORKBOOK)):
        from belated.io.workbook import read_workbook

        return tidied(read_workbook(data, wanted))
    if data.startswith(_PARQUET):
        return tidied(read_parquet(data))
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup or ""
    if text.count("\0", 0, _GLANCE) > _MOST_NULS * len(text[:_GLANCE]):
        raise InputError("The file is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV in UTF-8, or as xlsx.")
    is_as_on_disk = data is stored and decoded.original_encoding == "utf-8" and _suits_duckdb(path)
    del stored, data, decoded
    return tidied(_read_text(text, wanted, path.resolve() if is_as_on_disk else None))


def stated_shape(paths: Iterable[Path]) -> tuple[int, int]:
    """The rows of those files that are plain Parquet, and the first one's columns, without reading their data."""
    return read_shape([path.resolve() for path in paths if _suits_duckdb(path) and _is_parquet(path)])


def require_rows(table: RawTable) -> None:
    if not table.columns:
        raise InputError("The file is empty. Give it a header, and a row for each item.")
    if len(table.rows) == 0 and not table.problems:
        raise InputError("The file has no rows. Give it at least one below the header.")


def _read_text(written: str, wanted: Wanted, original: Path | None) -> RawTable:
    if not written or written.isspace():
        return RawTable([], np.arange(0))
    text = with_plain_line_ends(written)
    if is_json(text):
        return read_json(text)
    if is_arff(text):
        return read_arff(text)
    layout = find_layout(text, wanted)
    return read_delimited(layout, original if layout.text is written else None)


def _is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_PARQUET)) == _PARQUET


def _suits_duckdb(path: Path) -> bool:
    """Whether DuckDB would take the path for just that file."""
    name = str(path.resolve())
    return path.is_file() and str(path) != "-" and name.isascii() and not glob.has_magic(name)
