"""A stream's past: its items, their times and their events."""

from typing import NamedTuple

import numpy as np

from belated.data.features import Features


class History(NamedTuple):
    """Items in any order. Times are Unix seconds; `event_time` is NaN where there is no event."""

    features: Features
    time: np.ndarray
    event_time: np.ndarray

    def select(self, rows: np.ndarray | slice) -> "History":
        return History(self.features[rows], self.time[rows], self.event_time[rows])

    def delays(self) -> np.ndarray:
        """From each item that has an event to that event."""
        return (self.event_time - self.time)[~np.isnan(self.event_time)]


def time_order(time: np.ndarray) -> np.ndarray:
    """Rows by time. Ties keep their order, reversed if the rows run newest first."""
    if len(time) and time[0] > time[-1] and (time[1:] <= time[:-1]).all():
        return np.arange(len(time))[::-1]
    return np.argsort(time, kind="stable")
