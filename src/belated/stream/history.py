"""A stream's past: its items, their times and their events."""

from typing import NamedTuple

import numpy as np

from belated.data.features import Features

# The kind of an outcome that is no event. The kinds of event count from 0.
CLOSED = -1


class Outcomes(NamedTuple):
    """How each item ended, as it was told at the time.

    Attributes:
        time: When, or NaN for an item that is still open.
        kind: The place of its kind of event in `names`, or `CLOSED`.
        retracted: When its event was taken back, or NaN.
        names: The kinds of event; none if events have no kinds.
    """

    time: np.ndarray
    kind: np.ndarray
    retracted: np.ndarray
    names: tuple[str, ...] = ()

    @classmethod
    def of_events(cls, event_time: np.ndarray, names: tuple[str, ...] = ()) -> "Outcomes":
        """Events of the first kind, with nothing closed or retracted."""
        return cls(event_time, np.zeros(len(event_time), np.int64), np.full(len(event_time), np.nan), names)

    @property
    def event_time(self) -> np.ndarray:
        """Of the events that stand, of any kind; else NaN."""
        return np.where((self.kind != CLOSED) & np.isnan(self.retracted), self.time, np.nan)

    @property
    def closed_time(self) -> np.ndarray:
        """When each item was closed, or NaN."""
        return np.where(self.kind == CLOSED, self.time, np.nan)

    def select(self, rows: np.ndarray | slice) -> "Outcomes":
        return Outcomes(self.time[rows], self.kind[rows], self.retracted[rows], self.names)


class History(NamedTuple):
    """Items in any order. Times are Unix seconds.

    Attributes:
        event_time: Of each item's event, of whatever kind; NaN where there is none, or it was retracted.
        outcomes: If more is known than that: closings, kinds and retractions.
    """

    features: Features
    time: np.ndarray
    event_time: np.ndarray
    outcomes: Outcomes | None = None

    def select(self, rows: np.ndarray | slice) -> "History":
        outcomes = self.outcomes and self.outcomes.select(rows)
        return History(self.features[rows], self.time[rows], self.event_time[rows], outcomes)

    def with_outcomes(self, outcomes: Outcomes) -> "History":
        return History(self.features, self.time, outcomes.event_time, outcomes)

    def all_outcomes(self) -> Outcomes:
        """`outcomes`, or else its events as such."""
        return self.outcomes or Outcomes.of_events(self.event_time)

    def delays(self) -> np.ndarray:
        """From each item that has an event to that event."""
        return (self.event_time - self.time)[~np.isnan(self.event_time)]


def time_order(time: np.ndarray) -> np.ndarray:
    """Rows by time. Ties keep their order, reversed if the rows run newest first."""
    if len(time) and time[0] > time[-1] and (time[1:] <= time[:-1]).all():
        return np.arange(len(time))[::-1]
    return np.argsort(time, kind="stable")
