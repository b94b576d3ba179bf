"""The alarm for events that stop coming.

A silence is measured by the events that it should have held, given the items so far and the usual delays. It is then
judged by the earlier silences, since events come in batches and keep office hours.
"""

from typing import NamedTuple

import numpy as np

from belated.data.alarms import EVENTS_STOPPED, Alarm
from belated.data.durations import describe_time

# It takes so many events, at so many different times, to know their rate and delays.
_LEAST_EVENTS = 20
_LEAST_MOMENTS = 10
# The delays are summed up by so many of their quantiles.
_N_DELAYS = 64
# The rate is that of the latest so many events; and the earlier silences are those between the latest so many.
_EVENTS_FOR_THE_RATE = 100
_MOST_SILENCES = 4_000
# A silence must lack so many events, which independent ones would do once in 160,000 times; and so many times more
# than the longest earlier silence did.
_LEAST_LACKING = 12.0
_TIMES_THE_LONGEST = 1.5
# Items that come together often fare alike, so a run of items without an event must lack more.
_LEAST_LACKING_IN_A_RUN = 30.0


class Arrivals(NamedTuple):
    """When items came, in order, and when their events did.

    Attributes:
        grace: An event may take so long to be reported after its date.
        stride: One item in so many is here.
    """

    time: np.ndarray
    event_time: np.ndarray
    clock: float
    grace: float = 0.0
    stride: int = 1


class _Delays(NamedTuple):
    """Some delays in order, and for each the share of items whose event takes about that long."""

    lengths: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, time: np.ndarray, delays: np.ndarray, until: float) -> _Delays:
        """Only items that were old enough by `until` could show a delay, so a long one stands for more."""
        delays = np.sort(delays)
        n_old_enough = np.maximum(np.searchsorted(time, until - delays, "right"), _LEAST_EVENTS)
        parts = np.array_split(np.arange(len(delays)), min(_N_DELAYS, len(delays)))
        lengths = [delays[part[len(part) // 2]] for part in parts]
        shares = [np.sum(1 / n_old_enough[part]) for part in parts]
        return cls(np.array(lengths), np.array(shares))

    def events_by(self, moments: np.ndarray, time: np.ndarray) -> np.ndarray:
        """The events expected by each moment, of items that came at these times."""
        return self.shares @ np.searchsorted(time, moments - self.lengths[:, None], "right")

    def share_by(self, ages: np.ndarray) -> np.ndarray:
        """The share of items that have had their event by each age."""
        return np.r_[0, np.cumsum(self.shares)][np.searchsorted(self.lengths, ages, "right")]


def silence_alarms(arrivals: Arrivals) -> list[Alarm]:
    """An alarm if no event has come for too long, or none for the newer items while older ones still get theirs."""
    time = arrivals.time
    now = arrivals.clock - arrivals.grace
    with_event = np.flatnonzero(~np.isnan(arrivals.event_time))
    known = with_event[arrivals.event_time[with_event] <= arrivals.clock]
    moments = np.sort(arrivals.event_time[known])
    if len(known) < _LEAST_EVENTS or len(np.unique(moments)) < _LEAST_MOMENTS:
        return []
    moments = moments[-_MOST_SILENCES:]
    delays = _Delays.of(time, arrivals.event_time[known] - time[known], moments[-1])

    by_date = _lacking(delays.events_by(np.r_[moments, now], time))
    # As of the latest event, since the newer items' events may be in the next batch.
    expected_of_items = np.cumsum(delays.share_by(min(now, moments[-1]) - time))
    by_item = _lacking(expected_of_items[np.r_[with_event[-_MOST_SILENCES:], -1]])
    # An event that is dated after the clock, as on a night without items, shows that the feed is alive.
    is_alive = len(with_event) > len(known)
    if not is_alive and by_date >= _LEAST_LACKING:
        lacking = by_date
        silence = f"none is dated after {describe_time(moments[-1])}"
    elif by_item >= _LEAST_LACKING_IN_A_RUN:
        lacking = by_item
        silence = f"no item after {describe_time(time[with_event[-1]])} has had one"
    else:
        return []
    message = f"Events have stopped coming: {silence}, and about {lacking * arrivals.stride:,.0f} are overdue."
    return [Alarm(EVENTS_STOPPED, None, message)]


def _lacking(expected: np.ndarray) -> float:
    """The events that the last silence lacks, or 0 if it is no longer than is usual.

    Args:
        expected: The running count of expected events, at each real one and then now.
    """
    silences = np.diff(expected)
    earlier = silences[:-1]
    lately = earlier[-_EVENTS_FOR_THE_RATE:].mean()
    # A rate that has lately been lower than expected is believed, and a burst is not.
    lacking = silences[-1] / max(lately, 1.0)
    return float(lacking) if silences[-1] >= _TIMES_THE_LONGEST * earlier.max() else 0.0
