"""Features as one matrix of floats, which is all that a learner sees."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from belated.data import scratch
from belated.errors import InputError

MAX_FEATURES = 4_000
# Columns are written into the matrix so many rows at a time, so that the strided writes stay in the cache.
_BLOCK = 4_096


class FeatureSpec(NamedTuple):
    """The features' names, and which of them are text."""

    names: tuple[str, ...]
    is_text: tuple[bool, ...]


@dataclass(frozen=True)
class Features:
    """A row for each item. NaN is a gap, and text stands as its `category_code`."""

    values: np.ndarray
    spec: FeatureSpec

    @property
    def is_on_disk(self) -> bool:
        return scratch.is_on_disk(self.values)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: np.ndarray | slice) -> Features:
        return Features(scratch.take(self.values, rows), self.spec)

    def column(self, name: str) -> np.ndarray:
        return self.values[:, self.spec.names.index(name)]

    @classmethod
    def from_numbers(cls, columns: Mapping[str, np.ndarray]) -> Features:
        """Features with no text, from columns by name."""
        values = list(columns.values())
        spec = FeatureSpec(names=tuple(columns), is_text=(False,) * len(columns))
        return cls(side_by_side(values, n_rows=len(values[0])), spec)


def side_by_side(columns: Sequence[np.ndarray], n_rows: int, is_on_disk: bool = False) -> np.ndarray:
    """The columns as a matrix of floats, row by row in memory."""
    shape = (n_rows, len(columns))
    matrix = scratch.on_disk(shape) if is_on_disk else np.empty(shape)
    for piece in scratch.pieces(matrix):
        for start in range(piece.start, piece.stop, _BLOCK):
            block = slice(start, min(start + _BLOCK, piece.stop))
            for place, column in enumerate(columns):
                matrix[block, place] = column[block]
    return matrix


def require_feature_count(count: int) -> None:
    if count == 0:
        raise InputError("There are no features to learn from. Give at least one feature column.")
    if count > MAX_FEATURES:
        raise InputError(f"There are {count:,} features, and the limit is {MAX_FEATURES:,}. Leave some out.")
