"""Columns that would flatter a table model: a counter of the rows, and the target under another name."""

import re
from collections.abc import Iterator

import numpy as np

from belated.data.problems import Problem
from belated.data.reader import Reader
from belated.data.schema import Kind
from belated.data.words import name_key
from belated.evaluation.leaks import Strength, held_out_auc, strength_of_gaps
from belated.tabular.files import LabelledTable

_LEAST_ROWS = 20
_LEAST_OF_EACH_CLASS = 4
# As R and spreadsheets name a column of row numbers. One with no name has been left out already.
_COUNTER_NAME = re.compile(r"\.\.\.1|row(_?(names?|number|no|id))?|index")
# A counter starts again where files were joined, and skips numbers where rows were taken out.
_MOST_RESTARTS = 3
_SPAN_IN_ANY_ORDER = 1.1
_SPAN_IN_FILE_ORDER = 3

# A good measurement can have as high an AUC as a stream's leak, so here it takes a column that is shaped like a
# label: two or three values, or a few words, or one value for a whole class, or two tight clusters.
_COPY_AUC = 0.975
_LEVELS_OF_A_COPY = 4
_AUC_OF_MORE_WORDS = 0.995
_MOST_WORDS = 16
_COPY_CORRELATION = 0.98


def without_counters(reader: Reader, table: LabelledTable) -> LabelledTable:
    """The table without the features that count its rows. The reader notes each that goes.

    In a file that was sorted by its classes, a row's number tells its class.
    """
    kept = set(map(name_key, reader.options.keep))
    for column, values in zip(table.schema.features, table.features.values.T, strict=True):
        if column.kind == Kind.NUMBER and name_key(column.name) not in kept and _is_counter(column.name, values):
            keep = reader.options.spell("keep", column.name)
            if len(table.schema.features) == 1:
                fault = f"The only feature, {column.name!r}, counts the rows."
                reader.problems.append(Problem(fault, f"Add features, or give {keep}.", column.name))
            else:
                reader.notes.append(f"Left out {column.name!r}, which counts the rows. {keep} makes it a feature.")
                table = table.without(column.name)
    return table


def refuse_copies(reader: Reader, table: LabelledTable) -> None:
    """Record a problem for each feature that is nearly the target, unless the user keeps it."""
    truth = table.is_positive
    if len(truth) < _LEAST_ROWS or min(truth.sum(), (~truth).sum()) < _LEAST_OF_EACH_CLASS:
        return
    options = reader.options
    kept = set(map(name_key, options.keep))
    # Every other row of each class.
    is_second_half = np.where(truth, np.cumsum(truth), np.cumsum(~truth)) % 2 == 0
    for name, is_text, values in zip(*table.features.spec, table.features.values.T, strict=True):
        if name_key(name) not in kept and (leak := next(_leaks(name, is_text, values, truth, is_second_half), None)):
            cure = (
                f"It is probably the target again, or was filled in from it. Drop it with "
                f"{options.spell('ignore', name)}, or, if it is truly known beforehand, keep it with "
                f"{options.spell('keep', name)}."
            )
            reader.problems.append(Problem(leak.as_fault(), cure, name))


def _is_counter(name: str, values: np.ndarray) -> bool:
    if len(values) < _LEAST_ROWS or not (values % 1 == 0).all():
        return False
    steps = np.diff(values)
    forwards = steps * np.sign(np.median(steps))
    n_restarts = np.count_nonzero(forwards <= 0)
    if n_restarts <= _MOST_RESTARTS and np.count_nonzero(forwards != 1) == n_restarts:
        return True
    if len(np.unique(values)) < len(values):
        return False
    span = np.ptp(values) / len(values)
    is_named_so = bool(_COUNTER_NAME.fullmatch(name_key(name)))
    return is_named_so or span <= (_SPAN_IN_FILE_ORDER if n_restarts <= _MOST_RESTARTS else _SPAN_IN_ANY_ORDER)


def _leaks(
    name: str, is_text: bool, values: np.ndarray, truth: np.ndarray, is_second_half: np.ndarray
) -> Iterator[Strength]:
    yield from (each for each in strength_of_gaps(name, values, truth) if each.auc >= _COPY_AUC)
    is_filled = ~np.isnan(values)
    levels, counts = np.unique(values[is_filled], return_counts=True)
    if len(levels) < 2:
        return
    by_value = Strength(name, held_out_auc(values, is_text, truth, is_second_half), "its value")
    if by_value.auc < _COPY_AUC:
        return
    if len(levels) <= _LEVELS_OF_A_COPY:
        yield by_value
    elif is_text:
        if len(levels) <= _MOST_WORDS and by_value.auc >= _AUC_OF_MORE_WORDS:
            yield by_value
    elif 0 < truth[is_filled].mean() < 1:
        scaled = values[is_filled] / abs(levels).max()
        if abs(np.corrcoef(scaled, truth[is_filled])[0, 1]) >= _COPY_CORRELATION:
            yield by_value
    is_commonest = np.where(is_filled, values == levels[counts.argmax()], np.nan)
    by_commonest = held_out_auc(is_commonest, True, truth, is_second_half)
    if by_commonest >= _COPY_AUC:
        yield Strength(name, by_commonest, "whether it has its commonest value")
