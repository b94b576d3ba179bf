"""A wait and a horizon that fit a history's delays, for a user who gave neither."""

from typing import NamedTuple

import numpy as np

from belated.data.durations import DAY, HOUR, MINUTE, YEAR, describe_duration
from belated.stream.history import History
from belated.stream.strays import end_of_data

DEFAULT_WAIT = 15 * DAY
WAITS_IN_HORIZON = 6

# Durations that people would name.
_ROUND = np.array(
    [
        *(1, 2, 5, 10, 15, 30),
        *(count * MINUTE for count in (1, 2, 5, 10, 15, 30)),
        *(count * HOUR for count in (1, 2, 3, 6, 12)),
        *(count * DAY for count in (1, 2, 3, 5, 7, 10, 14, 21, 30, 45, 60, 90, 120, 180, 270, 545)),
        *(count * YEAR for count in (1, 2, 3, 4, 5, 7, 10, 15, 20, 30, 50, 100)),
    ]
)
_ROUND.sort()
# The defaults stand if they hold this share of the known events, and leave this share of the items to judge.
_ENOUGH = 0.5
# Fewer events than this say too little about the delays.
_LEAST_EVENTS = 5
# No horizon need hold more of the events than this.
_NEARLY_ALL = 0.9
# Of horizons that leave nearly as many events to judge as the best, the shortest is chosen.
_NEARLY_AS_MANY = 0.9
# A horizon past half the items' span leaves a model few ended items to learn from. It must bring this many times
# more events to judge.
_WORTH_A_LONG_HORIZON = 3
# Delays are known to be short only if the data has run this many times as long as nearly all of them.
_WATCHED_LONG_ENOUGH = 4


class Durations(NamedTuple):
    """A wait and a horizon in seconds, and why they are not the defaults if they were chosen."""

    wait: float
    horizon: float
    reason: str | None = None


def default_durations(wait: float | None = None, horizon: float | None = None) -> Durations:
    wait = DEFAULT_WAIT if wait is None else wait
    return Durations(wait, max(WAITS_IN_HORIZON * wait, 1.0) if horizon is None else horizon)


def choose_durations(history: History, end: float | None = None, is_for_good: bool = False) -> Durations:
    """The defaults, unless they would hold few of the events or leave few items to judge.

    Args:
        end: When the data ends; by default, at its latest time.
        is_for_good: Whether a live run will keep them. A young history has had time for short delays alone,
            and is then no reason to shorten the horizon.
    """
    defaults = default_durations()
    if len(history.time) == 0:
        return defaults
    end = end_of_data(history.time, history.event_time) if end is None else end
    has_event = history.event_time <= end
    time = history.time[has_event]
    delays = history.event_time[has_event] - time
    if len(delays) < _LEAST_EVENTS:
        return defaults
    held = np.mean(delays <= defaults.horizon)
    judged = np.mean(history.time + defaults.horizon <= end)
    if min(held, judged) >= _ENOUGH:
        return defaults
    long_delay = np.quantile(delays, _NEARLY_ALL)
    candidates = _ROUND[: np.searchsorted(_ROUND, long_delay) + 1]
    events = np.array([np.count_nonzero((delays <= each) & (time + each <= end)) for each in candidates], float)
    events[candidates > np.ptp(history.time) / 2] /= _WORTH_A_LONG_HORIZON
    horizon = float(candidates[np.argmax(events >= _NEARLY_AS_MANY * events.max())])
    is_young = end - history.time.min() < _WATCHED_LONG_ENOUGH * long_delay
    if events.max() == 0 or horizon == defaults.horizon or (is_for_good and is_young and horizon < defaults.horizon):
        return defaults
    wait = float(_ROUND[np.searchsorted(_ROUND, np.median(delays[delays <= horizon]))])
    fault = f"hold {held:.0%} of the events" if held < _ENOUGH else f"leave {judged:.0%} of the items to judge"
    reason = (
        f"Chose a horizon of {describe_duration(horizon)} and a wait of {describe_duration(wait)} from the delays, "
        f"since {describe_duration(defaults.horizon)} would {fault}."
    )
    return Durations(wait, horizon, reason)
