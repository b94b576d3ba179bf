"""JSON Lines, an array of objects, or one object that holds a table, as a raw table. A number keeps its type."""

import json
import re
from contextlib import suppress
from typing import Any

import duckdb
import numpy as np

from belated.data.raw import Cells, RawTable, Unreadable
from belated.errors import InputError
from belated.io import limits
from belated.io.database import Database, if_whole, literal, number_or_gap

_REMARKS = re.compile(r"\A(?:[ \t]*(?:#|//|```).*\n)++|```\s*\Z")
_START = re.compile(r"(?:[ \t]*(?:#|//|```).*\n)*+\s*(?P<array>\[\s*)?(?:\{\s*[\"}]|\])")


def is_json(text: str) -> bool:
    return _START.match(text) is not None


def read_json(text: str) -> RawTable:
    """The columns are the objects' keys, in the order in which they first appear."""
    if text.startswith(("#", "//", "```")):
        text = _REMARKS.sub("", text)
    start = _START.match(text)
    form = "array" if start and start["array"] else "newline_delimited"
    if form != "array" and (records := _records_in_one_object(text)) is not None:
        return read_json(json.dumps(records))
    database = Database()
    objects = f"read_json_objects({literal(database.copy(text.encode(errors='replace')))}, format = '{form}')"
    try:
        shapes = database.rows(
            "SELECT json_keys(json), count(*) "
            f"FROM (SELECT json, row_number() OVER () AS line FROM {objects}) "
            "GROUP BY ALL ORDER BY min(line)"
        )
        names = list(dict.fromkeys(name for keys, _ in shapes for name in keys or ()))
        n_rows = sum(count for _, count in shapes)
        limits.require_shape(n_rows, len(names))
        if not all(keys and len(set(keys)) == len(keys) for keys, _ in shapes):
            raise InputError("A line of the JSON is no object, is empty, or has a repeated key. Correct it.")
        if not names:
            return RawTable([], np.arange(0))
        pointers = ", ".join(literal("/" + name.replace("~", "~0").replace("/", "~1")) for name in names)
        cells = ", ".join(f"row[{place + 1}]::VARCHAR AS c{place}" for place in range(len(names)))
        source = f"(SELECT {cells} FROM (SELECT json_extract(json, [{pointers}]) AS row FROM {objects}))"
        numbers = database.arrays(
            (number_or_gap(f"c{place}") for place in range(len(names))), database.keep_texts(source)
        )
    except (duckdb.InvalidInputException, duckdb.ParserException) as error:
        detail = str(error).partition("\n")[0].rpartition('", ')[2]
        raise InputError(f"The file is not JSON Lines, which has one object on each line: {detail}") from None
    columns = [database.lazy_column(name, f"c{place}", source, _decoded) for place, name in enumerate(names)]
    for column, array in zip(columns, numbers, strict=True):
        column.numbers = if_whole(array)
    return RawTable(columns, np.arange(n_rows))


def _records_in_one_object(text: str) -> list[Any] | None:
    """The rows of a frame that pandas wrote by columns or split, or of an answer such as {"data": [...]}."""
    try:
        whole = json.loads(text)
    except ValueError, RecursionError:  # several lines of objects, or a fault that DuckDB will place
        return None
    parts = list(whole.values())
    if all(isinstance(part, dict) for part in parts) and parts:
        return [{name: cells.get(row) for name, cells in whole.items()} for row in parts[0]]
    lists = [part for part in parts if isinstance(part, list)]
    tables = [part for part in lists if part and isinstance(part[0], dict)]
    if len(tables) == 1:
        return tables[0]
    with suppress(TypeError, ValueError):
        if {"columns", "data"} <= whole.keys():
            return [dict(zip(map(str, whole["columns"]), row, strict=True)) for row in whole["data"]]
        if len(lists) == len(parts):
            return [dict(zip(whole, row, strict=True)) for row in zip(*lists, strict=True)]
    return [whole]


def _decoded(cells: Cells) -> Cells:
    """From each cell's JSON to its value."""
    is_nested = [text[:1] in ("[", "{") for text in cells.values]
    flat = ["null" if nested or not text else text for text, nested in zip(cells.values, is_nested, strict=True)]
    values = json.loads(f"[{','.join(flat)}]")
    for place in np.flatnonzero(is_nested).tolist():
        values[place] = Unreadable.nested(cells.values[place])
    return Cells(values, cells.places)
