"""Table files: which column is the target, the weight or the id, and which are features."""

from dataclasses import dataclass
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
from belated.errors import InputError
from belated.io.header import Wanted
from belated.io.sources import open_table, require_rows

_ENDS = {"first": 0, "last": -1}


class Labelling(NamedTuple):
    """What the user says of a table's classes and weights."""

    target: str
    positive: tuple[str, ...] = ()
    negative: tuple[str, ...] = ()
    weight: str | None = None


@dataclass(frozen=True)
class LabelledTable:
    """The rows of a file that have a class and no problem. `rows` are their numbers in the file."""

    features: Features
    is_positive: np.ndarray
    weights: np.ndarray | None
    rows: np.ndarray
    schema: Schema


class Unlabelled(NamedTuple):
    """The rows of a file that have no problem, as a saved model reads them."""

    features: Features
    rows: np.ndarray
    ids: np.ndarray | None


def open_labelled(path: Path, labelling: Labelling, options: Options) -> RawTable:
    is_named = not (labelling.target.lower() in _ENDS or labelling.target.isdigit())
    names = [labelling.target] * is_named + [name for name in (labelling.weight, options.id, *options.ignore) if name]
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
    }
    schema = name_features(reader, Schema(), [raw for raw in columns.values() if raw])
    schema, features = read_features(reader, schema)
    has_class = is_positive = np.zeros(len(table.rows), bool)
    if raw := columns["target"]:
        reader.refuse_twins(raw)
        target = read_target(reader, raw, Column.named(raw.name, options), labelling.positive, labelling.negative)
        has_class = target.has_class
        is_positive = target.is_positive
        schema = schema.with_role("target", target.column)
    weights = None
    if raw := columns["weight"]:
        column, weights = reader.numbers(raw, Column.named(raw.name, options, Kind.NUMBER), "Correct it.")
        reader.refuse(raw, has_class & ~(weights > 0) & reader.sound_rows(), "but a weight must be above 0")
        schema = schema.with_role("weight", column)
    if raw := columns["id"]:
        schema = schema.with_role("id", Column(raw.name, Kind.TEXT))
    kept = has_class & reader.sound_rows()
    kept_weights = None if weights is None else weights[kept]
    return reader, LabelledTable(features[kept], is_positive[kept], kept_weights, table.rows[kept], schema)


def read_unlabelled(path: Path, schema: Schema, options: Options) -> tuple[Reader, Unlabelled]:
    """A file for a saved model, whose columns go by name."""
    table = open_table(path, Wanted([(name,) for name in schema.spec.names], options.header, options.sheet))
    require_rows(table)
    reader = Reader(table, options, schema)
    _, features = read_features(reader, schema, is_fitted=True)
    id = _find_id(reader, schema)
    kept = reader.finish()
    return reader, Unlabelled(features[kept], table.rows[kept], reader.texts(id)[kept] if id else None)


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
