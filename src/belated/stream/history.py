"""A stream's past: its items, their times and their events."""

from typing import NamedTuple

import numpy as np

from belated.data import scratch
from belated.data.features import Features
from belated.stream.endings import CLOSED, endings_of


class Outcomes(NamedTuple):
    """How each item ended, with any event that was taken back before that.

    Attributes:
        endings: A record for each item, as `endings.ENDING` lays it out.
        names: The kinds of event; none if events have no kinds.
    """

    endings: np.ndarray
    names: tuple[str, ...] = ()

    @classmethod
    def of(cls, time: np.ndarray, kind: np.ndarray | int = 0, names: tuple[str, ...] = ()) -> Outcomes:
        """The outcomes of items that ended at these times, with nothing retracted."""
        return cls(endings_of(time, kind), names)

    @property
    def time(self) -> np.ndarray:
        """When each item ended, or NaN for one that is still open."""
        return np.where(self.endings["time"] < np.inf, self.endings["time"], np.nan)

    @property
    def kind(self) -> np.ndarray:
        """The place of each item's kind of event in `names`, or `CLOSED`; 0 for one that is open."""
        return self.endings["kind"]

    @property
    def event_time(self) -> np.ndarray:
        """The time of each item's event that stands, of any kind; else NaN."""
        return np.where(self.kind != CLOSED, self.time, np.nan)

    def select(self, rows: np.ndarray | slice) -> Outcomes:
        return Outcomes(scratch.take(self.endings, rows), self.names)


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

    def select(self, rows: np.ndarray | slice) -> History:
        outcomes = self.outcomes and self.outcomes.select(rows)
        time = scratch.take(self.time, rows)
        return History(self.features[rows], time, scratch.take(self.event_time, rows), outcomes)

    def spilled(self) -> History:
        """The same history. If its features are on disk, so is the rest."""
        if not self.features.is_on_disk:
            return self
        outcomes = self.outcomes and self.outcomes._replace(endings=scratch.spilled(self.outcomes.endings))
        return History(self.features, scratch.spilled(self.time), scratch.spilled(self.event_time), outcomes)

    def with_outcomes(self, outcomes: Outcomes) -> History:
        return History(self.features, self.time, outcomes.event_time, outcomes).spilled()

    def all_outcomes(self) -> Outcomes:
        """The outcomes, which are just the events if no more is known."""
        return self.outcomes or Outcomes.of(self.event_time)

    def endings(self) -> np.ndarray:
        return self.all_outcomes().endings

    @property
    def kinds(self) -> tuple[str, ...]:
        """The names of the kinds of event."""
        return self.outcomes.names if self.outcomes else ()

    def delays(self) -> np.ndarray:
        """The time from each item that has an event to that event."""
        return (self.event_time - self.time)[~np.isnan(self.event_time)]


def time_order(time: np.ndarray) -> np.ndarray:
    """Rows by time. Ties keep their order, reversed if the rows run newest first."""
    if len(time) and time[0] > time[-1] and (time[1:] <= time[:-1]).all():
        return np.arange(len(time))[::-1]
    return np.argsort(time, kind="stable")
