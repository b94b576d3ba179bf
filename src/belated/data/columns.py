"""A table's feature columns as one matrix, each read by its kind."""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from belated.data import kinds
from belated.data.categories import code_in
from belated.data.durations import DAY
from belated.data.features import Features, side_by_side
from belated.data.frames import raw_table
from belated.data.options import Advice, Options
from belated.data.raw import RawColumn
from belated.data.reader import Reader
from belated.data.schema import Column, Kind, Schema
from belated.data.shelves import LongList
from belated.data.survey import Survey
from belated.data.times import read_times
from belated.data.wording import shortened
from belated.data.words import TRUTHS, name_key
from belated.errors import InputError

# So many rows decide the kind of a column whose distinct cells are too many for the memory.
_KIND_SAMPLE = 500_000


def name_features(reader: Reader, schema: Schema, taken: Collection[RawColumn] = ()) -> Schema:
    """The schema with a feature for each of the first data's columns that has no other role, and is not ignored."""
    table = reader.table
    options = reader.options
    ignored = set()
    for name in options.ignore:
        if raw := reader.require(name, f"Correct {options.spell('ignore')}."):
            ignored.update(table.repeats.get(name_key(name), [raw]))
    for raw in taken:  # a copy of the target under the same name is no feature
        ignored.update(table.repeats.get(name_key(raw.name), [])[1:])
    names = [raw.name for raw in table.columns if raw not in ignored and raw not in taken]
    ignored_names = tuple(raw.name for raw in table.columns if raw in ignored)
    return replace(schema, ignored=ignored_names).naming(names, options)


def read_features(
    reader: Reader, schema: Schema, raws: Sequence[RawColumn | None] | None = None, *, is_fitted: bool = False
) -> tuple[Schema, Features]:
    """The features, and the schema as they leave it.

    Args:
        raws: The table's column for each feature, or None for one that is all gaps. By default, they go by name.
        is_fitted: Whether the kinds are final, as in a table model. A stream's open columns may still change theirs.
    """
    table = reader.table
    if raws is None:
        raws = [
            reader.require(column.name, "The model needs it; add it, empty if need be.") for column in schema.features
        ]
    columns = []
    values = []
    for column, raw in zip(schema.features, raws, strict=True):
        column = column.with_gaps(reader.options.gaps_of(column.name))
        if raw is not None and column.is_open and not is_fitted:
            column = _decide(reader, raw, column)
        column, numbers = _read_by_kind(reader, raw, column)
        columns.append(column)
        values.append(reader.spilled(numbers))
    schema = schema.with_features(columns)
    are_unchanged = len(values) == len(table.columns) and all(
        numbers is raw.numbers for numbers, raw in zip(values, table.columns, strict=True)
    )
    if table.matrix is not None and are_unchanged:
        return schema, Features(table.matrix, schema.spec)
    return schema, Features(side_by_side(values, len(table.rows), table.is_on_disk), schema.spec)


def features_of(X: Any, options: Options, fitted: Schema | None = None) -> tuple[Schema, Features]:
    """Read what a Python caller gives. With a `fitted` schema, X has its columns in their order."""
    if isinstance(X, Features):
        return fitted or Schema.of_spec(X.spec), X
    reader = Reader(raw_table(X, fitted.spec.names if fitted else None), options, fitted or Schema())
    schema = fitted or Schema().naming((raw.name for raw in reader.table.columns), options)
    schema, features = read_features(reader, schema, reader.table.columns, is_fitted=fitted is not None)
    reader.finish()
    return schema, features


def features_by_name(X: Any, fitted: Schema) -> Features:
    """Read a frame as a file would be, whatever other columns it has; or an array of the features in their order."""
    if isinstance(X, Features):
        return X
    reader = Reader(raw_table(X, fitted.spec.names), Options.from_python(), fitted)
    if len(reader.table.rows) == 0:
        raise InputError("There are no rows. Give at least one.")
    _, features = read_features(reader, fitted, is_fitted=True)
    reader.finish()
    return features


def recoded(values: np.ndarray, before: Schema, after: Schema) -> np.ndarray:
    """Rows that were read by one schema, as a later one reads them. Only a column of open words can differ."""
    if before.spec.is_text == after.spec.is_text or not before.features:
        return values
    result = values.copy()
    for place, (old, new) in enumerate(zip(before.features, after.features, strict=True)):
        if before.spec.is_text[place] != after.spec.is_text[place]:
            for word in reversed(old.words):  # where "y" and "yes" were both 1, the first stands for both
                result[values[:, place] == _value_of(word, old), place] = _value_of(word, new)
    return result


def survey_for_kind(reader: Reader, raw: RawColumn) -> Survey:
    """The survey that decides a column's kind: of a sample, if its distinct cells are too many for the memory."""
    return Survey(raw.cells.sample(_KIND_SAMPLE)) if isinstance(raw.cells.values, LongList) else reader.survey(raw)


def _value_of(word: str, column: Column) -> float:
    return code_in(column, word) if column.kind == Kind.TEXT else TRUTHS.get(word, np.nan)


def _decide(reader: Reader, raw: RawColumn, column: Column) -> Column:
    if raw.moments is not None:
        return column if np.isnat(raw.moments).all() else replace(column, kind=Kind.TIME, words=())
    numbers = reader.plain_numbers(raw, column)
    if numbers is None:
        decision = kinds.decide(column, survey_for_kind(reader, raw))
    else:
        decision = kinds.decide_for_numbers(column, numbers)
    decided = decision.column
    if raw.is_categorical and not decided.is_open:
        return replace(decided, kind=Kind.TEXT, unit=None)
    if decision.is_doubtful:
        _tell_of_words_among_numbers(reader, raw)
    if decided.unit:
        reader.notes.append(f"Read {raw.name!r} as numbers, without their unit {decided.unit!r}.")
    if column.kind == Kind.YES_NO and decided.kind == Kind.TEXT:
        reader.notes.append(f"{raw.name!r} now holds more than yes and no, so it is read as text.")
    return decided


def _tell_of_words_among_numbers(reader: Reader, raw: RawColumn) -> None:
    survey = survey_for_kind(reader, raw)
    words = survey.words(~survey.numbers.is_number)
    example = next(word for word in words.values() if kinds.is_plain_word(word))
    note = f"Read {raw.name!r} as text: it is mostly numbers, but also holds words such as {shortened(example)!r}."
    reader.notes.append(note)
    if not reader.options.is_command:
        warnings.warn(f"{note} Pass {reader.options.spell('text', raw.name)} to confirm that.", stacklevel=2)


def _read_by_kind(reader: Reader, raw: RawColumn | None, column: Column) -> tuple[Column, np.ndarray]:
    if raw is None or column.kind == Kind.EMPTY:
        return column, np.full(len(reader.table.rows), np.nan)
    if column.kind == Kind.TEXT:
        return column, reader.categories(raw, column)
    if column.kind == Kind.TIME:
        return _read_days(reader, raw, column)
    return reader.numbers(raw, column)


def _read_days(reader: Reader, raw: RawColumn, column: Column) -> tuple[Column, np.ndarray]:
    n_problems = len(reader.problems)
    times = read_times(reader, raw, column)
    if reader.is_deciding(raw) and reader.options.offers("text"):  # codes can look like dates
        cure = reader.options.advise(Advice("text", raw.name, "if the column holds categories"), otherwise="")
        reader.problems[n_problems:] = [
            replace(problem, cure=f"{problem.cure} {cure}") for problem in reader.problems[n_problems:]
        ]
    return times.column, times.seconds / DAY
