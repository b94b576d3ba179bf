"""A sample of the training rows, by which the columns of a later table are checked."""

import warnings
from typing import Annotated, NamedTuple, Self

import numpy as np

from belated.data.alarms import CONSTANT, Alarm
from belated.data.column_alarms import ColumnWindows, column_alarms
from belated.data.features import Features

_MOST_ROWS = 2_000
_MOST_VALUES = 400_000
# The sample is cut into at least so many windows, and a later table is thinned to the size of one.
_LEAST_WINDOWS = 4
_MOST_WINDOWS = 12
# Fewer rows than this tell nothing about a column.
_LEAST_SIZE = 20


class Reference(NamedTuple):
    """Raw rows, in random order."""

    values: Annotated[np.ndarray, "sampled features"]

    @classmethod
    def of(cls, features: Features) -> Self:
        n_rows = min(_MOST_ROWS, _MOST_VALUES // features.values.shape[1])
        return cls(features.values[np.random.default_rng(0).permutation(len(features))[:n_rows]])

    def alarms(self, later: Features) -> list[Alarm]:
        """One for each column that has gone missing, stuck, been rescaled, or been flooded with new categories."""
        size = min(len(later), len(self.values) // _LEAST_WINDOWS)
        if size < _LEAST_SIZE:
            return []
        n_windows = min(len(self.values) // size, _MOST_WINDOWS)
        rows = np.random.default_rng(0).choice(len(later), size, replace=False)
        values = np.concatenate([self.values[: n_windows * size], later.values[rows]])
        windows = values.reshape(n_windows + 1, size, -1)
        return column_alarms(ColumnWindows(later.spec, windows, [n_windows], "these rows", is_shuffled=True))

    def warn(self, later: Features) -> None:
        """The alarms as warnings; but for a constant column, which a caller may well have set on purpose."""
        for alarm in self.alarms(later):
            if alarm.kind != CONSTANT:
                warnings.warn(alarm.message, stacklevel=3)
