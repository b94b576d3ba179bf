"""From a file of any format to a DuckDB table of raw cells. The content tells the format; the name does not."""

import glob
import gzip
import os
import re
import sys
import tempfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

import charset_normalizer
import duckdb

from belated.data.features import MAX_FEATURES
from belated.errors import InputError
from belated.io.arff import arff_layout, is_arff
from belated.io.delimited import Delimited, find_layout, tidy_lines
from belated.io.workbook import workbook_as_csv

MAX_BYTES = 1 << 30
MAX_COLUMNS = MAX_FEATURES + 1_000
MAX_CELLS = 200_000_000
_JSON = re.compile(r"\s*(\[\s*)?\{")
_NUMERIC_TYPES = ("BOOLEAN", "DOUBLE", "FLOAT", "DECIMAL", "HUGEINT", "BIGINT", "INTEGER", "SMALLINT", "TINYINT")


@dataclass(frozen=True)
class Source:
    """`database` has a table `cells` with the columns c0, c1 and so on, as text; an empty cell is NULL."""

    database: duckdb.DuckDBPyConnection
    names: list[str]
    locate: Callable[[int], str] = field(default=lambda row: f"Row {row}")  # a data row's place in the file
    notes: list[str] = field(default_factory=list)
    separator: str = ""
    text_names: tuple[str, ...] = ()
    typed: tuple[str, ...] = ()  # the columns that hold numbers instead
    written: str = "cells"  # where the typed columns are as the file wrote them


def open_source(path: Path, decimal: str | None) -> Source:
    """A path of "-" is standard input."""
    data = _read_bytes(path)
    database = duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""})
    database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    with tempfile.TemporaryDirectory() as folder:
        # DuckDB would take a user's path for a pattern or an address, so it gets a copy.
        copy = Path(folder, "copy")
        try:
            if data.startswith(b"PAR1"):
                copy.write_bytes(data)
                return _load_parquet(database, copy)
            notes, size = list[str](), len(data)
            raw = workbook_as_csv(data, notes) if data.startswith(b"PK\3\4") else _as_text(data)
            del data
            text = tidy_lines(raw)
            if json_start := _JSON.match(text):
                copy.write_bytes(text.encode())
                return _load_json(database, copy, is_array=bool(json_start[1]))
            layout = arff_layout(text) if is_arff(text) else find_layout(text)
            layout.notes.extend(notes)
            # Copying a large file costs as much as parsing it, so a plain one is read where it lies.
            if layout.text is raw and layout.lines_above == 1 and _is_as_on_disk(path, raw, size):
                return _load_delimited(
                    database, layout, path.resolve(), True, [] if decimal == "," else layout.plain_numbers()
                )
            copy.write_bytes(layout.text[layout.start :].encode())
            return _load_delimited(database, layout, copy, False, [])
        except duckdb.OutOfMemoryException:
            raise MemoryError from None


def _read_bytes(path: Path) -> bytes:
    too_large = InputError(f"The file holds more than the limit of {MAX_BYTES >> 30} GB. Split it, or use Python.")
    with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file, tempfile.TemporaryFile() as spool:
        if not file.seekable():  # a pipe tells its size only by being read
            while spool.tell() <= MAX_BYTES and (chunk := file.read(1 << 20)):
                spool.write(chunk)
        whole = file if file.seekable() else spool
        if whole.seek(0, os.SEEK_END) > MAX_BYTES:
            raise too_large
        whole.seek(0)
        data = whole.read()
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        # Seeking holds no more than a chunk, so a file that would unpack to too much is refused in little memory.
        if gzip.GzipFile(fileobj=BytesIO(data)).seek(MAX_BYTES + 1) > MAX_BYTES:
            raise too_large
        return gzip.decompress(data)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError("The file is not a whole gzip file. Compress or download it again.") from None


def _is_as_on_disk(path: Path, text: str, size: int) -> bool:
    is_plain_name = (
        path.is_file()
        and str(path) != "-"
        and str(path.resolve()).isascii()
        and not glob.has_magic(str(path.resolve()))
    )
    return is_plain_name and text.isascii() and len(text) == size == path.stat().st_size


def _as_text(data: bytes) -> str:
    match = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10).best()
    if match is None or "\0" in str(match):
        raise InputError("The file is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV in UTF-8, or as xlsx.")
    return str(match)


def _require_size(n_rows: int, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise InputError(f"The file has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. Leave some out.")
    if n_rows * n_columns > MAX_CELLS:
        raise InputError(f"The file has {n_rows * n_columns:,} cells, and the limit is {MAX_CELLS:,}. Split it.")


def _literal(text: object) -> str:
    """Binding a parameter instead would make DuckDB import pandas, which takes longer than most files do."""
    return "'{}'".format(str(text).replace("'", "''"))


def _load_delimited(
    database: duckdb.DuckDBPyConnection, layout: Delimited, file: Path, has_header: bool, numeric: list[int]
) -> Source:
    """The `numeric` columns are parsed at once, and their text is left in the file, which must then last."""
    _require_size(layout.text.count("\n") if len(layout.text) > MAX_CELLS else 0, len(layout.names))
    columns, quote = {f"c{index}": "VARCHAR" for index in range(len(layout.names))}, _literal(layout.quote)
    typed = {f"c{index}": "DOUBLE" for index in numeric}

    def rows(kinds: dict[str, str]) -> str:
        return (
            f"FROM read_csv({_literal(file)}, columns = {kinds}, delim = '{layout.separator}', quote = {quote}, "
            f"escape = {quote}, header = {has_header}, auto_detect = false, compression = 'none', "
            f"hive_partitioning = false) WHERE {' OR '.join(f'{name} IS NOT NULL' for name in kinds)}"
        )

    try:
        database.execute(f"CREATE TABLE cells AS {rows(columns | typed)}")
    except duckdb.ConversionException:  # a later cell is no plain number
        return _load_delimited(database, layout, file, has_header, [])
    except duckdb.InvalidInputException:
        raise InputError(layout.fault()) from None
    written = f"({rows(columns)})" if typed else "cells"
    return Source(
        database, layout.names, layout.locate, layout.notes, layout.separator, layout.text_names, tuple(typed), written
    )


def _load_parquet(database: duckdb.DuckDBPyConnection, copy: Path) -> Source:
    file = f"read_parquet({_literal(copy)}, hive_partitioning = false)"
    try:
        names, kinds, *_ = zip(*database.execute(f"DESCRIBE FROM {file}").fetchall(), strict=True)
        _require_size(database.execute(f"SELECT count(*) FROM {file}").fetchall()[0][0], len(names))
        typed = tuple(f"c{at}" for at, kind in enumerate(kinds) if kind.lstrip("U").partition("(")[0] in _NUMERIC_TYPES)
        cells = (f"#{at + 1}{'' if f'c{at}' in typed else '::VARCHAR'} AS c{at}" for at in range(len(names)))
        database.execute(f"CREATE TABLE cells AS SELECT {', '.join(cells)} FROM {file}")
    except duckdb.OutOfMemoryException:
        raise
    except duckdb.Error:
        raise InputError("The file is not a whole Parquet file. Export or download it again.") from None
    return Source(database, list(names), typed=typed)


def _load_json(database: duckdb.DuckDBPyConnection, copy: Path, is_array: bool) -> Source:
    """The columns are the objects' keys, in the order in which they first appear."""
    objects = f"read_json_objects({_literal(copy)}, format = '{'array' if is_array else 'newline_delimited'}')"
    try:
        shapes = database.execute(
            "SELECT json_keys(json), count(*) "
            f"FROM (SELECT json, row_number() OVER () AS line FROM {objects}) "
            "GROUP BY ALL ORDER BY min(line)"
        ).fetchall()
        names = list(dict.fromkeys(name for keys, _ in shapes for name in keys))
        _require_size(sum(count for _, count in shapes), len(names))
        if not all(keys and len(set(keys)) == len(keys) for keys, _ in shapes):
            raise InputError("A line of the JSON is no object, is empty, or has a repeated key. Correct it.")
        pointers = ", ".join(_literal("/" + name.replace("~", "~0").replace("/", "~1")) for name in names)
        database.execute(
            f"CREATE TABLE cells AS SELECT {', '.join(f'row[{at + 1}] AS c{at}' for at in range(len(names)))} "
            f"FROM (SELECT json_extract_string(json, [{pointers}]) AS row FROM {objects})"
        )
    except (duckdb.InvalidInputException, duckdb.ParserException) as error:
        detail = str(error).partition("\n")[0].rpartition('", ')[2]
        raise InputError(f"The file is not JSON Lines, which has one object on each line: {detail}") from None
    return Source(database, names)
