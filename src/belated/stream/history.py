"""A stream's past: its items, their times and their events, checked once."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np

from belated.data.features import Features, as_features
from belated.data.times import as_times
from belated.errors import InputError


class History(NamedTuple):
    """Items in any order. Times are Unix seconds; `event_time` is NaN where there is no event."""

    features: Features
    time: np.ndarray
    event_time: np.ndarray

    def select(self, rows: np.ndarray | slice) -> "History":
        return History(self.features[rows], self.time[rows], self.event_time[rows])


def as_history(X: Any, time: Any, event_time: Any, text: Collection[str] = ()) -> History:
    """Check and convert what a Python caller gives."""
    history = History(as_features(X, text), as_times(time, "time"), as_times(event_time, "event_time"))
    lengths = len(history.features), len(history.time), len(history.event_time)
    if len(set(lengths)) > 1:
        raise InputError("X, time and event_time must be equally long, not {}, {} and {}.".format(*lengths))
    if len(history.time) == 0:
        raise InputError("There are no rows. Give at least one item.")
    check_times(history.time, history.event_time, lambda row: f"Row {row}")
    return history


def check_times(time: np.ndarray, event_time: np.ndarray, locate: Callable[[int], str]) -> None:
    """Refuse times that cannot be, naming the first such row by `locate`."""
    faults = {
        "has no time, or an infinite one. Give every item its time.": ~np.isfinite(time),
        "has an infinite event time. Leave it empty where there is no event.": np.isinf(event_time),
        "has its event before its own time. Correct one of them, or leave the event time empty "
        "if there was no event.": event_time < time,
    }
    for fault, rows in faults.items():
        if rows.any():
            raise InputError(f"{locate(int(rows.argmax()))} {fault}")


def time_order(time: np.ndarray) -> np.ndarray:
    """Rows by time. Ties keep their order, reversed if the rows run newest first."""
    if len(time) and time[0] > time[-1] and (time[1:] <= time[:-1]).all():
        return np.arange(len(time))[::-1]
    return np.argsort(time, kind="stable")
