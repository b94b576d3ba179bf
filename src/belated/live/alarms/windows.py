"""The latest items as windows of equal size, so that the newest can be judged by what the earlier ones did.

Real streams come in bursts and seasons. The spread of earlier windows shows that, where independent draws would not.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from belated.data.column_alarms import ColumnWindows
from belated.data.features import FeatureSpec

# A night of fewer items is judged together with those just before it.
_LEAST_SIZE = 50
# A night of more items is thinned evenly to at most so many, and so is its past.
_MOST_SIZE = 1_000
# So many items are looked at, or so many values in a wide table; but never fewer windows than `_LEAST_WINDOWS`.
_MOST_ITEMS = 25_000
_MOST_VALUES = 2_000_000
_LEAST_WINDOWS = 10
# It takes so many earlier windows to say what is usual. A short history is cut into smaller windows to have them.
_LEAST_EARLIER = 4
# A break that goes on keeps its alarm for so many nights, and is the norm from then on.
NIGHTS_OF_AN_ALARM = 5
# The size of a night when none is given, and of the part of a first history that is judged.
USUAL_NIGHT = 400


class Layout(NamedTuple):
    """Which items make up the windows.

    Attributes:
        rows: A row for each window, oldest first, of its items' places among the remembered ones.
        stride: One item in so many is taken.
        most_broken: A break may have begun up to so many windows ago.
    """

    rows: np.ndarray
    stride: int
    most_broken: int

    @classmethod
    def of(cls, n_items: int, latest: int, n_features: int) -> Layout | None:
        """None if there is no new item, or too little to compare the new ones with."""
        if latest == 0:
            return None
        if n_items - latest < _LEAST_EARLIER * _LEAST_SIZE:
            latest = min(latest, USUAL_NIGHT, n_items // (_LEAST_EARLIER + 1))
        length = min(max(latest, _LEAST_SIZE), (n_items - latest) // _LEAST_EARLIER)
        if length < _LEAST_SIZE:
            return None
        stride = math.ceil(length / _MOST_SIZE)
        size = length // stride
        windows_in_a_night = math.ceil(latest / length)
        room = min(_MOST_ITEMS, _MOST_VALUES // n_features) // size
        n_windows = min(max(room, _LEAST_WINDOWS), n_items // (size * stride))
        steps_back = np.arange(n_windows * size)[::-1]
        rows = n_items - 1 - stride * steps_back
        return cls(rows.reshape(n_windows, size), stride, NIGHTS_OF_AN_ALARM * windows_in_a_night)


class Windows(NamedTuple):
    """The items of a layout. Each array has a row for each window, and `values` a last axis for the features."""

    layout: Layout
    spec: FeatureSpec
    values: np.ndarray
    time: np.ndarray
    score: np.ndarray
    flag: np.ndarray

    @property
    def size(self) -> int:
        """The items that are looked at in each window."""
        return self.time.shape[1]

    @property
    def newest(self) -> str:
        """The newest window, in words."""
        return f"the latest {self.size * self.layout.stride:,} items"

    def columns(self) -> ColumnWindows:
        return ColumnWindows(self.spec, self.values, list(self.onsets()), self.newest)

    def onsets(self) -> Iterator[int]:
        """Each window at which a break that lasts until now may have begun, newest first."""
        n_windows = len(self.time)
        earliest = max(n_windows - self.layout.most_broken, _LEAST_EARLIER)
        return reversed(range(earliest, n_windows))
