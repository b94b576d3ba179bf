"""What was made of a file: in a line or two for every command, and column by column for `belated check`."""

from collections.abc import Mapping
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from belated.data.durations import DAY, describe_duration, describe_time
from belated.data.features import Features
from belated.data.placeholders import Span
from belated.data.raw import RawColumn
from belated.data.reader import Reader
from belated.data.schema import Column, Kind, Schema
from belated.data.time_units import TimeUnit
from belated.data.wording import counted, first_few
from belated.data.words import GAPS, as_text, name_key, word_key
from belated.report.terminal import table
from belated.stream.history import History

_KIND_NOUNS = {Kind.NUMBER: "numeric", Kind.YES_NO: "yes/no", Kind.TEXT: "text", Kind.TIME: "time", Kind.EMPTY: "empty"}
_DATE_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_MOST_NAMED = 6
_SAMPLES = 3
_LONGEST_SAMPLE = 24  # characters
# Samples are looked for among so many first numbers, or so many first cells, of which many may be gaps.
_NUMBERS_SAMPLED = 1_000
_CELLS_SAMPLED = 10_000
_LEAST_SHOWN_SHARE = 0.001
_DELAY_QUANTILES = {"shortest": 0.0, "median": 0.5, "90th percentile": 0.9, "longest": 1.0}


class Checked(NamedTuple):
    """A file as it was read.

    Attributes:
        features: Those of its sound rows.
        history: The same rows, if it is a stream.
        is_positive: Their classes, if it is a table with a target.
    """

    reader: Reader
    schema: Schema
    features: Features
    history: History | None = None
    is_positive: np.ndarray | None = None


def stream_line(history: History) -> str:
    """A sentence on how many items and events were read, and from when."""
    if len(history.time) == 0:
        return "Read no items."
    span = Span().including(history.time)
    events = np.count_nonzero(~np.isnan(history.event_time))
    return (
        f"Read {counted(len(history.time), 'item')} from {describe_time(span.first)} to {describe_time(span.last)}, "
        f"with {counted(events, 'event')}."
    )


def table_line(is_positive: np.ndarray) -> str:
    return f"Read {counted(len(is_positive), 'row')}, of which {np.count_nonzero(is_positive):,} are positive."


def schema_lines(schema: Schema) -> list[str]:
    """The features by kind, and any spelling that is not the plain one."""
    parts = []
    for kind, noun in _KIND_NOUNS.items():
        names = [column.name for column in schema.features if column.kind == kind]
        shown = first_few(names, _MOST_NAMED)
        if names:
            parts.append(f"{len(names):,} {noun}" + ("" if kind == Kind.NUMBER else f" ({shown})"))
    columns = (*schema.roles.values(), *schema.features)
    spellings = dict.fromkeys(each for column in columns for each in _spellings(column) if each != "Unix time")
    sentences = [f"Features: {', '.join(parts)}."] if parts else []
    sentences += [f"Spelling: {'; '.join(spellings)}."] if spellings else []
    return [" ".join(sentences)] if sentences else []


def as_document(checked: Checked) -> dict[str, Any]:
    """The document of `belated check --json`."""
    reader = checked.reader
    document: dict[str, Any] = {"rows": len(checked.features), "columns": _describe_columns(checked)}
    if checked.history is not None:
        document["stream"] = _describe_stream(checked.history)
    if checked.is_positive is not None:
        document["positives"] = int(np.count_nonzero(checked.is_positive))
    document["notes"] = reader.notes
    document["problems"] = [
        {"message": problem.describe(can_reject=True), "column": problem.column, "rows": problem.rows.tolist()}
        for problem in reader.problems
    ]
    return document


def as_lines(checked: Checked) -> list[str]:
    """What `belated check` prints: the columns, the counts, and then the problems."""
    document = as_document(checked)
    header = ["column", "role", "read as", "gaps", "range", "samples"]
    lines = [*table(header, list(map(_column_row, document["columns"])), left=len(header)), ""]
    if checked.history is not None:
        lines += [stream_line(checked.history), *_delay_lines(document["stream"])]
    elif checked.is_positive is not None:
        lines.append(table_line(checked.is_positive))
    else:
        lines.append(f"Read {counted(document['rows'], 'row')}. For a stream give --time, and for a table --target.")
    lines += [*document["notes"], ""]
    if not document["problems"]:
        return [*lines, "No problems."]
    numbered = [f"{number}. {each['message']}" for number, each in enumerate(document["problems"], 1)]
    return [*lines, f"{counted(len(numbered), 'problem')}:", *numbered]


def _describe_columns(checked: Checked) -> list[dict[str, Any]]:
    schema = checked.schema
    history = checked.history
    described: dict[str, tuple[str, Column, np.ndarray | None]] = {}
    times = {} if history is None else {"time": history.time, "event_time": history.event_time}
    for role, column in schema.roles.items():
        described[name_key(column.name)] = role, column, times.get(role)
    for column, values in zip(schema.features, checked.features.values.T, strict=False):
        described[name_key(column.name)] = "feature", column, values * DAY if column.kind == Kind.TIME else values
    columns = []
    for raw in checked.reader.table.columns:
        role, column, values = described.get(name_key(raw.name), ("left out", Column(raw.name, Kind.TEXT), None))
        if values is None and raw.numbers is not None and column.kind != Kind.TEXT:
            values = raw.numbers
        columns.append({"name": raw.name, "role": role, **_describe_column(raw, column, values, role != "left out")})
    return columns


def _describe_column(raw: RawColumn, column: Column, values: np.ndarray | None, is_read: bool) -> dict[str, Any]:
    if values is None:
        is_gap = np.isnan(raw.numbers) if raw.numbers is not None else raw.cells.map(_is_gap, bool)
    else:
        is_gap = np.isnan(values)
    filled = None if values is None else values[~is_gap]
    has_range = filled is not None and len(filled) > 0 and column.kind != Kind.TEXT
    return {
        "kind": str(column.kind) if is_read else None,
        "spelling": _spellings(column),
        "gaps": float(is_gap.mean()) if len(is_gap) else 0.0,
        "range": [float(filled.min()), float(filled.max())] if filled is not None and has_range else None,
        "categories": len(np.unique(filled)) if filled is not None and column.kind == Kind.TEXT else None,
        "samples": _samples(raw, column),
    }


def _is_gap(cell: object) -> bool:
    return word_key(cell) in GAPS


def _samples(raw: RawColumn, column: Column) -> list[str]:
    """The first distinct cells that hold anything."""
    if raw.numbers is not None and column.kind != Kind.TEXT:  # loading the cells as text would cost a pass
        cells = dict.fromkeys(raw.numbers[~np.isnan(raw.numbers)][:_NUMBERS_SAMPLED].tolist())
    else:
        cells = dict.fromkeys(raw.cells.values[place] for place in raw.cells.places[:_CELLS_SAMPLED].tolist())
    return [as_text(cell) for cell in islice((cell for cell in cells if not _is_gap(cell)), _SAMPLES)]


def _spellings(column: Column) -> list[str]:
    spellings = []
    if column.kind == Kind.TIME and column.date_order:
        spellings.append(_DATE_ORDERS[column.date_order])
    if column.time_unit:
        unit = TimeUnit(column.time_unit, column.time_origin)
        spellings.append(unit.describe())
    if column.kind == Kind.TIME and column.has_time_of_day is False:
        spellings.append("dates known at day's end")
    if column.kind in (Kind.NUMBER, Kind.TIME) and column.decimal == ",":
        spellings.append("decimal commas")
    return spellings


def _describe_stream(history: History) -> dict[str, Any]:
    delays = history.delays()
    span = Span().including(history.time)
    quantiles = np.quantile(delays, list(_DELAY_QUANTILES.values())).tolist() if len(delays) else []
    return {
        "items": len(history.time),
        "events": int(np.count_nonzero(~np.isnan(history.event_time))),
        "span": list(span) if span.first <= span.last else None,
        "delay_seconds": dict(zip(_DELAY_QUANTILES, quantiles, strict=False)),
    }


def _delay_lines(stream: Mapping[str, Any]) -> list[str]:
    quantiles = stream["delay_seconds"]
    delays = ", ".join(f"{name} {describe_duration(delay, digits=3)}" for name, delay in quantiles.items())
    return [f"{stream['events'] / stream['items']:.1%} have an event. Delays: {delays}."] if delays else []


def _column_row(column: Mapping[str, Any]) -> list[str]:
    if column["range"] and column["kind"] == Kind.TIME:
        extent = " to ".join(describe_time(end // DAY * DAY) for end in column["range"])
    elif column["range"]:
        extent = " to ".join(f"{end:.7g}" for end in column["range"])
    else:
        extent = counted(column["categories"], "category", "categories") if column["categories"] else ""
    samples = [each[: _LONGEST_SAMPLE - 1] + "…" if len(each) > _LONGEST_SAMPLE else each for each in column["samples"]]
    read_as = ", ".join(filter(None, [column["kind"], *column["spelling"]]))
    return [column["name"], column["role"], read_as, _show_gaps(column["gaps"]), extent, " | ".join(samples)]


def _show_gaps(share: float) -> str:
    if share == 0:
        return "none"
    return f"{share:.1%}" if share >= _LEAST_SHOWN_SHARE else f"<{_LEAST_SHOWN_SHARE:.1%}"
