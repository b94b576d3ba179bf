"""Rows of plain numbers for the forest and the clusters: a category stands for its event rate so far."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from belated.compiled import inline, kernel, unrolled
from belated.compiled.lanes import padded
from belated.data.features import FeatureSpec
from belated.data.words import NULL_WORDS, category_code
from belated.features.step import NEGATIVE, POSITIVE, SCORE, Step

# Categories are hashed into this many counters a column, so that memory does not grow with them.
BUCKETS = 1 << 16
# Two more counters follow the buckets: one for a missing value, and one for the whole stream.
_MISSING = BUCKETS
_STREAM = BUCKETS + 1
_N_COUNTERS = BUCKETS + 2
# A category's rate starts at the stream's, with the weight of this many labels of the rarer class.
_PRIOR_LABELS = 2.0
# Counts fade past this many such labels, so that rates follow drift.
_CATEGORY_MEMORY = 200.0
_STREAM_MEMORY = 2_000.0
# Counts that fade keep this share, so that they forget a little at a time.
_FADING = 0.9
# A gap may be spelt "None", so such a category does not end a column's emptiness either.
_NULL_CODES = tuple(sorted(map(category_code, NULL_WORDS)))
# Squares of features, and their ratios, must stay finite.
LARGEST = 1e100


class RowMaker:
    """Turns a step into rows of numbers, and target-encodes its categories from the labels so far.

    Args:
        n_lanes: How many features the reader of the rows loads at once.

    Attributes:
        width: The length of a row: the features, padded with NaN to whole lanes.
        text_columns: The features that hold categories, in order.
        counts: The faded count of labels, by text column, counter and class.
    """

    def __init__(self, spec: FeatureSpec, n_lanes: int = 1) -> None:
        self.width = padded(len(spec.names), n_lanes)
        self.text_columns = np.flatnonzero(spec.is_text)
        self.counts = np.zeros((len(self.text_columns), _N_COUNTERS, 2))

    def make_text(self, column: int) -> int:
        """Give the column counters, and say which of the text columns it is."""
        place = int(np.searchsorted(self.text_columns, column))
        self.text_columns = np.insert(self.text_columns, place, column)
        self.counts = np.insert(self.counts, place, 0, axis=0)
        return place

    def rows(self, step: Step) -> np.ndarray:
        """Make one row for each of the step's turns, and count its labels."""
        rows = np.empty((len(step.turns), self.width))
        _fill_rows(step.turns, step.features, self.text_columns, self.counts, rows)
        return rows

    @contextmanager
    def trial(self, step: Step) -> Iterator[None]:
        """Afterwards, put back the few counters that this step can change."""
        codes = step.features[(step.turns["item"] % len(step.features))[:, None], self.text_columns]
        buckets = np.where(np.isnan(codes), _MISSING, codes % BUCKETS).astype(int)
        counters = np.vstack([buckets, np.full(len(self.text_columns), _STREAM)])
        columns = np.arange(len(self.text_columns))
        counts = self.counts[columns, counters]
        try:
            yield
        finally:
            self.counts[columns, counters] = counts


@inline
def _balanced(counts: np.ndarray, stream: np.ndarray) -> tuple[float, float]:
    """Counts of negatives and positives, with the stream's commoner class scaled down to the size of the rarer."""
    # One more of each keeps the ratios finite before both classes have come.
    stream_negatives = stream[NEGATIVE] + 1
    stream_positives = stream[POSITIVE] + 1
    negatives = counts[NEGATIVE] * min(1, stream_positives / stream_negatives)
    positives = counts[POSITIVE] * min(1, stream_negatives / stream_positives)
    return negatives, positives


@inline
def _log_odds_ratio(category: np.ndarray, stream: np.ndarray) -> float:
    """How much likelier an event is in a category than in the stream, shrunk towards no difference."""
    negatives, positives = _balanced(category, stream)
    return math.log((positives + _PRIOR_LABELS) / (negatives + _PRIOR_LABELS))


@inline
def _count_label(counts: np.ndarray, stream: np.ndarray, label: int, memory: float) -> None:
    """Add a label to one counter, which fades if it then holds more than `memory`."""
    counts[label] += 1
    negatives, positives = _balanced(counts, stream)
    if max(negatives, positives) > memory:
        counts[NEGATIVE] *= _FADING
        counts[POSITIVE] *= _FADING


@inline
def copy_clipped(values: np.ndarray, row: np.ndarray) -> None:
    """Copy an item's values into a row, held within ±`LARGEST`, and pad the rest with NaN."""
    for column in range(len(values)):
        value = values[column]
        row[column] = math.copysign(LARGEST, value) if abs(value) > LARGEST else value
    for column in range(len(values), len(row)):
        row[column] = np.nan


@inline
def _encode_and_count(counters: np.ndarray, code: float, role: int) -> float:
    """The number that stands for a category in one turn. If the turn is a label, it is then counted."""
    stream = counters[_STREAM]
    is_missing = math.isnan(code)
    # Until a label has come with a category, the column is as good as empty, whatever its kind.
    is_empty = stream[NEGATIVE] + stream[POSITIVE] == 0
    if is_empty and (role == SCORE or is_missing or code in _NULL_CODES):
        return np.nan

    bucket = _MISSING if is_missing else int(code) % BUCKETS
    category = counters[bucket]
    # The rate is read before the label is counted, or a row would give its own label away.
    encoded = _log_odds_ratio(category, stream)
    if role != SCORE:
        _count_label(category, stream, role, _CATEGORY_MEMORY)
        _count_label(stream, stream, role, _STREAM_MEMORY)
    return encoded


@kernel
@unrolled
def _fill_rows(
    turns: np.ndarray, features: np.ndarray, text_columns: np.ndarray, counts: np.ndarray, rows: np.ndarray
) -> None:
    ring_mask = len(features) - 1  # the length is a power of two, so a mask takes the remainder
    for index in range(len(turns)):
        turn = turns[index]
        values = features[turn.item & ring_mask]
        row = rows[index]
        copy_clipped(values, row)
        for place in range(len(text_columns)):
            column = text_columns[place]
            row[column] = _encode_and_count(counts[place], values[column], turn.role)
