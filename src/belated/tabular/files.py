"""Table files: which column is the target, the weight, the id, the group or the time, and which are features."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from belated.data.columns import name_features, read_features
from belated.data.features import Features
from belated.data.options import Options
from belated.data.raw import RawColumn, RawTable
from belated.data.reader import Reader
from belated.data.schema import Column, Kind, Schema
from belated.data.targets import read_target
from belated.data.wording import counted
from belated.errors import InputError
from belated.io.header import Wanted
from belated.io.sources import open_table, require_rows
from belated.tabular.groups import number_groups
from belated.tabular.twins import join_groups

_ENDS = {"first": 0, "last": -1}


class Labelling(NamedTuple):
    """What the user says of a table's classes, weights and groups."""

    target: str
    positive: tuple[str, ...] = ()
    negative: tuple[str, ...] = ()
    weight: str | None = None
    group: str | None = None


@dataclass(frozen=True)
class LabelledTable:
    """The rows of a file that have a class and no problem.

    Attributes:
        rows: Their numbers in the file.
        groups: A number for each row, shared by those that the group column or a repeated id keeps together.
        time: A number for each row that grows with its time.
        guessed_positive: The positive class, if the user did not name it.
    """

    features: Features
    is_positive: np.ndarray
    rows: np.ndarray
    schema: Schema
    weights: np.ndarray | None = None
    ids: np.ndarray | None = None
    groups: np.ndarray | None = None
    time: np.ndarray | None = None
    guessed_positive: str | None = None

    def select(self, rows: np.ndarray) -> LabelledTable:
        optional = {name: getattr(self, name) for name in ("weights", "ids", "groups", "time")}
        selected = {name: values[rows] for name, values in optional.items() if values is not None}
        return replace(
            self, features=self.features[rows], is_positive=self.is_positive[rows], rows=self.rows[rows], **selected
        )

    def without(self, name: str) -> LabelledTable:
        """With one feature left out."""
        place = self.schema.spec.names.index(name)
        columns = [column for column in self.schema.features if column.name != name]
        schema = replace(self.schema, features=tuple(columns), ignored=(*self.schema.ignored, name))
        values = np.delete(self.features.values, place, axis=1)
        return replace(self, features=Features(values, schema.spec), schema=schema)

    def weights_or_ones(self) -> np.ndarray:
        return np.ones(len(self.rows)) if self.weights is None else self.weights


class Unlabelled(NamedTuple):
    """The rows of a file that have no problem, as a saved model reads them.

    Attributes:
        text_of: From a column's name and one of these rows to the cell as it was written; None for any other name.
    """

    features: Features
    rows: np.ndarray
    ids: np.ndarray | None
    text_of: Callable[[str, int], str | None]


def open_labelled(path: Path, labelling: Labelling, options: Options) -> RawTable:
    is_named = not (labelling.target.lower() in _ENDS or labelling.target.isdigit())
    others = (labelling.weight, labelling.group, options.time, options.id, *options.ignore)
    names = [labelling.target] * is_named + [name for name in others if name]
    return open_table(path, Wanted([(name,) for name in names], options.header, options.sheet))


def scan_labelled(table: RawTable, labelling: Labelling, options: Options) -> tuple[Reader, LabelledTable]:
    """The sound rows, and the reader that holds the problems of the others."""
    if labelling.positive and labelling.negative:
        raise InputError("--positive and --negative each settle the other. Give one of them.")
    require_rows(table)
    reader = Reader(table, options, Schema())
    columns = {
        "target": _find_target(reader, labelling.target),
        "weight": reader.require(labelling.weight, "Correct --weight.") if labelling.weight else None,
        "id": _find_id(reader, Schema()),
        "group": reader.require(labelling.group, "Correct --group.") if labelling.group else None,
        "time": reader.require(options.time, "Correct --time.") if options.time else None,
    }
    schema = name_features(reader, Schema(), [raw for raw in columns.values() if raw])
    schema, features = read_features(reader, schema)
    has_class = is_positive = np.zeros(len(table.rows), bool)
    weights = None
    if raw := columns["weight"]:
        column, weights = reader.numbers(raw, Column.named(raw.name, options, Kind.NUMBER), "Correct it.")
        schema = schema.with_role("weight", column)
    guessed = None
    if raw := columns["target"]:
        reader.refuse_twins(raw)
        target = read_target(
            reader, raw, Column.named(raw.name, options), labelling.positive, labelling.negative, weights
        )
        has_class = target.has_class
        is_positive = target.is_positive
        guessed = target.guessed
        schema = schema.with_role("target", target.column)
    if (raw := columns["weight"]) and weights is not None:
        reader.refuse(raw, has_class & ~(weights > 0) & reader.sound_rows(), "but a weight must be above 0")
    ids = None
    if raw := columns["id"]:
        ids = reader.texts(raw)
        schema = schema.with_role("id", Column(raw.name, Kind.TEXT))
    if raw := columns["group"]:
        schema = schema.with_role("group", Column(raw.name, Kind.TEXT))
    time = None
    if raw := columns["time"]:
        column, time = _read_time(reader, raw, has_class)
        schema = schema.with_role("time", column)
    groups = _read_groups(reader, columns["group"], columns["id"])
    labelled = LabelledTable(features, is_positive, table.rows, schema, weights, ids, groups, time, guessed)
    return reader, labelled.select(has_class & reader.sound_rows())


def read_unlabelled(path: Path, schema: Schema, options: Options) -> tuple[Reader, Unlabelled]:
    """A file for a saved model, whose columns go by name."""
    table = open_table(path, Wanted([(name,) for name in schema.spec.names], options.header, options.sheet))
    require_rows(table)
    reader = Reader(table, options, schema)
    _, features = read_features(reader, schema, is_fitted=True)
    id = _find_id(reader, schema)
    kept = reader.finish()

    @cache
    def texts(name: str) -> np.ndarray | None:
        raw = table.find(name)
        return None if raw is None else reader.texts(raw)[kept]

    def text_of(name: str, row: int) -> str | None:
        column = texts(name)
        return None if column is None else column[row]

    return reader, Unlabelled(features[kept], table.rows[kept], reader.texts(id)[kept] if id else None, text_of)


def _read_groups(reader: Reader, named: RawColumn | None, id: RawColumn | None) -> np.ndarray | None:
    """By the column that the user named, and by the ids; None if no rows share either."""
    groups = None
    for raw in dict.fromkeys(filter(None, (named, id))):
        own = number_groups(raw)
        n_groups = own.max() + 1
        if n_groups < len(own):
            reader.notes.append(f"Rows with the same {raw.name!r} are kept together, in {counted(n_groups, 'group')}.")
            groups = own if groups is None else join_groups(groups, own)
        elif raw is named:
            reader.notes.append(f"No two rows have the same {raw.name!r}, so each is a group of its own.")
    return groups


def _read_time(reader: Reader, raw: RawColumn, is_needed: np.ndarray) -> tuple[Column, np.ndarray]:
    """Only the order matters, so plain numbers such as years need no unit."""
    named = Schema((Column.named(raw.name, reader.options),))
    schema, features = read_features(reader, named, [raw])
    [column] = schema.features
    time = features.values[:, 0]
    if column.kind == Kind.TEXT:
        reader.refuse_column(raw, ~np.isnan(time), "which is no date or number", "Correct it, or change --time.")
    else:
        reader.refuse(raw, is_needed & np.isnan(time) & reader.sound_rows(), "but each row needs a time")
    return column, time


def _find_id(reader: Reader, schema: Schema) -> RawColumn | None:
    if reader.options.id:
        return reader.require(reader.options.id, "Correct --id.")
    return reader.table.find(*([schema.roles["id"].name] if "id" in schema.roles else []), "id")


def _find_target(reader: Reader, target: str) -> RawColumn | None:
    table = reader.table
    if found := table.find(target, f"column{target}"):
        return found
    if target.lower() in _ENDS:
        return table.columns[_ENDS[target.lower()]]
    return reader.require(target, "Give --target a column's name, or first or last.")
