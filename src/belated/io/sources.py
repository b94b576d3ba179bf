"""From a file to a DuckDB table of raw cells."""

import gzip
import tempfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer
import duckdb

from belated.errors import InputError
from belated.io.arff import arff_layout, is_arff
from belated.io.delimited import Delimited, find_layout, tidy_lines
from belated.io.features import MAX_FEATURES

MAX_BYTES = 1 << 30
MAX_COLUMNS = MAX_FEATURES + 1_000


@dataclass(frozen=True)
class Source:
    """`database` has a table `cells` with the columns c0, c1 and so on; an empty cell is NULL."""

    database: duckdb.DuckDBPyConnection
    names: list[str]
    locate: Callable[[int], str]  # a data row's place, in the words of the file's format
    notes: list[str]
    separator: str = ""
    text_names: tuple[str, ...] = ()


def open_source(path: Path) -> Source:
    database = duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""})
    database.execute("SET enable_progress_bar = false")
    text = _as_text(_read_bytes(path))
    return _load_delimited(database, arff_layout(text) if is_arff(text) else find_layout(text))


def _read_bytes(path: Path) -> bytes:
    too_large = InputError(f"The file holds more than the limit of {MAX_BYTES >> 30} GB. Split it, or use Python.")
    if path.stat().st_size > MAX_BYTES:
        raise too_large
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError("The file is not a whole gzip file. Compress or download it again.") from None
    if len(data) > MAX_BYTES:
        raise too_large
    return data


def _as_text(data: bytes) -> str:
    match = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10).best()
    if match is None or "\0" in str(match):
        raise InputError("The file is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV in UTF-8.")
    return tidy_lines(str(match))


def _load_delimited(database: duckdb.DuckDBPyConnection, layout: Delimited) -> Source:
    if len(layout.names) > MAX_COLUMNS:
        raise InputError(f"The file has {len(layout.names):,} columns, and the limit is {MAX_COLUMNS:,}.")
    columns = {f"c{index}": "VARCHAR" for index in range(len(layout.names))}
    with tempfile.TemporaryDirectory() as folder:
        body = Path(folder, "body.csv")
        body.write_bytes(layout.body.encode())
        try:
            database.execute(
                "CREATE TABLE cells AS FROM read_csv(?, columns = ?, delim = ?, quote = ?, escape = ?, "
                f"header = false, auto_detect = false) WHERE coalesce({', '.join(columns)}) IS NOT NULL",
                [str(body), columns, layout.separator, layout.quote, layout.quote],
            )
        except duckdb.InvalidInputException:
            raise InputError(layout.fault()) from None
    return Source(
        database,
        layout.names,
        lambda row: f"Line {layout.line_of(row)} (row {row})",
        layout.notes,
        layout.separator,
        layout.text_names,
    )
