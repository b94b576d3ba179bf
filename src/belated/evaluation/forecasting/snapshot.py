"""A history's items in time order, and what was known of them at a date."""

from typing import NamedTuple

import numpy as np

from belated.data.features import Features
from belated.stream.endings import CLOSED
from belated.stream.history import Outcomes


class Snapshot(NamedTuple):
    """The items that had arrived by a date, oldest first. It holds nothing that was learnt after that date.

    Attributes:
        age: The time since each item arrived.
        followed: Its age when it ended or passed the horizon; for an open item, its age.
        is_event, is_closed: Whether it ended so within the horizon.
        kind: The kind of its event, and `CLOSED` where it has had none.
        open_rows: The items that have neither ended nor passed the horizon.
        score: Each item's chance of an event within the horizon, as given on arrival, if the model gives chances.
    """

    horizon: float
    age: np.ndarray
    followed: np.ndarray
    is_event: np.ndarray
    is_closed: np.ndarray
    kind: np.ndarray
    open_rows: np.ndarray
    features: Features
    score: np.ndarray | None

    @property
    def open_age(self) -> np.ndarray:
        return self.age[self.open_rows]

    def open_age_after(self, lead: float) -> np.ndarray:
        """The open items' ages once `lead` has passed, up to the horizon."""
        return np.minimum(self.open_age + lead, self.horizon)


class Portfolio(NamedTuple):
    """Items in time order, with their outcomes and any calibrated scores. Times and the horizon are in seconds."""

    time: np.ndarray
    outcomes: Outcomes
    features: Features
    score: np.ndarray | None
    horizon: float

    def at(self, date: float) -> Snapshot:
        """What was known by `date`, with the items and the news of that very moment."""
        arrived = slice(int(np.searchsorted(self.time, date, "right")))
        age = date - self.time[arrived]
        delay, kind = self._endings_at(arrived, date)
        has_ended = delay <= self.horizon
        is_event = has_ended & (kind != CLOSED)
        return Snapshot(
            horizon=self.horizon,
            age=age,
            followed=np.minimum(np.minimum(age, self.horizon), delay),
            is_event=is_event,
            is_closed=has_ended & ~is_event,
            kind=np.where(is_event, kind, CLOSED),
            open_rows=np.flatnonzero(~has_ended & (age < self.horizon)),
            features=self.features[arrived],
            score=None if self.score is None else self.score[arrived],
        )

    def had_event(self, rows: np.ndarray, date: float) -> np.ndarray:
        """Whether each of these items had an event within its horizon that was known, and stood, at `date`."""
        delay, kind = self._endings_at(rows, date)
        return (delay <= self.horizon) & (kind != CLOSED)

    def _endings_at(self, rows: np.ndarray | slice, date: float) -> tuple[np.ndarray, np.ndarray]:
        """The delay and the kind of the outcome that stood at `date`. The delay is infinite where none did."""
        endings = self.outcomes.endings
        time = endings["time"][rows]
        kind = endings["kind"][rows]
        is_retracted_later = endings["retraction_time"][rows] > date
        if is_retracted_later.any():
            time = np.where(is_retracted_later, endings["retracted_event_time"][rows], time)
            kind = np.where(is_retracted_later, endings["retracted_kind"][rows], kind)
        return np.where(time <= date, time - self.time[rows], np.inf), kind
