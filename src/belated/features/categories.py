"""Rows of plain numbers for the forest and the clusters: a category stands for its event rate so far."""

import math

import numpy as np

from belated.compiled import inline, kernel
from belated.compiled.lanes import padded
from belated.data.features import FeatureSpec
from belated.features.step import SCORE, Step

# Categories are hashed into this many counters a column, so that memory does not grow with them.
BUCKETS = 1 << 16
_MISSING, _ALL = BUCKETS, BUCKETS + 1
# A category's rate starts at the stream's, with the weight of this many labels of the rarer class.
_PRIOR_LABELS = 2.0
# Counts fade past this many such labels, so that rates follow drift.
_CATEGORY_MEMORY, _STREAM_MEMORY = 200.0, 2_000.0
# Squares of features, and their ratios, must stay finite.
LARGEST = 1e100


class RowMaker:
    """Turns a step into one row for each turn, padded with NaN to whole lanes."""

    def __init__(self, spec: FeatureSpec) -> None:
        self.width = padded(len(spec.names))
        self.text_columns = np.flatnonzero(spec.is_text)
        self.counts = np.zeros((len(self.text_columns), BUCKETS + 2, 2))

    def make_text(self, column: int) -> int:
        """Give the column counters, and say which of the text columns it is."""
        place = int(np.searchsorted(self.text_columns, column))
        self.text_columns = np.insert(self.text_columns, place, column)
        self.counts = np.insert(self.counts, place, 0, axis=0)
        return place

    def rows(self, step: Step) -> np.ndarray:
        rows = np.empty((len(step.turns), self.width))
        _fill_rows(step.turns, step.features, self.text_columns, self.counts, rows)
        return rows


@inline
def _evened(category: np.ndarray, stream: np.ndarray) -> tuple[float, float]:
    """A category's counts, with the stream's commoner class scaled down to the size of the rarer."""
    negatives, positives = stream[0] + 1, stream[1] + 1
    return category[0] * min(1, positives / negatives), category[1] * min(1, negatives / positives)


@inline
def _log_odds_ratio(category: np.ndarray, stream: np.ndarray) -> float:
    """How much likelier an event is in a category than in the stream, shrunk towards no difference."""
    negatives, positives = _evened(category, stream)
    return math.log((positives + _PRIOR_LABELS) / (negatives + _PRIOR_LABELS))


@inline
def _count(category: np.ndarray, stream: np.ndarray, label: int) -> None:
    for counts, memory in ((category, _CATEGORY_MEMORY), (stream, _STREAM_MEMORY)):
        counts[label] += 1
        if max(_evened(counts, stream)) > memory:
            counts[0], counts[1] = 0.9 * counts[0], 0.9 * counts[1]


@kernel
def _fill_rows(
    turns: np.ndarray, features: np.ndarray, text_columns: np.ndarray, counts: np.ndarray, rows: np.ndarray
) -> None:
    for at in range(len(turns)):
        role, row = turns[at].role, rows[at]
        item = features[turns[at].item & (len(features) - 1)]
        for column in range(len(item)):
            row[column] = math.copysign(LARGEST, item[column]) if abs(item[column]) > LARGEST else item[column]
        for column in range(len(item), len(row)):
            row[column] = np.nan
        for text in range(len(text_columns)):
            code = item[text_columns[text]]
            # Until a label has come with a category, the column is as good as empty, whatever its kind.
            if counts[text, _ALL, 0] + counts[text, _ALL, 1] == 0 and (role == SCORE or math.isnan(code)):
                row[text_columns[text]] = np.nan
                continue
            bucket = _MISSING if math.isnan(code) else int(code) % BUCKETS
            # The rate is read before the label is counted, or a row would give its own label away.
            row[text_columns[text]] = _log_odds_ratio(counts[text, bucket], counts[text, _ALL])
            if role != SCORE:
                _count(counts[text, bucket], counts[text, _ALL], role)
