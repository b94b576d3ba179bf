"""The alarm for items that come much faster than usual, or much slower."""

import numpy as np

from belated.data.alarms import VOLUME, Alarm
from belated.data.durations import describe_duration
from belated.live.alarms.windows import Windows

# In a surge, items come so many times faster than in the busiest quarter of some recent windows, and so many times
# faster than in the busiest of them. No older window may have been as busy.
_RECENT_WINDOWS = 20
_SURGE = 3.0
_SURGE_OVER_THE_BUSIEST = 2.0
# In a slump, they come so many times slower than in the quietest window of all.
_SLUMP = 4.0
# A slump is measured without this share of the gaps, the longest, so that a holiday or one stray time is none.
_LONGEST_GAPS = 0.01


def volume_alarms(windows: Windows) -> list[Alarm]:
    """An alarm if the newest window spans far less time than earlier ones, or far more."""
    time = np.sort(windows.time, axis=1)
    steps = np.diff(np.unique(time))
    if len(steps) == 0:
        return []
    # Items that share a date may have come at any time of that day.
    resolution = steps.min()
    spans = time[:, -1] - time[:, 0] + resolution
    gaps = np.sort(np.diff(time, axis=1), axis=1)
    n_longest = int(_LONGEST_GAPS * windows.size) + 1
    steady_spans = gaps[:, :-n_longest].sum(axis=1) + resolution
    for onset in windows.onsets():
        recent = spans[:onset][-_RECENT_WINDOWS:]
        surge_span = min(np.quantile(recent, 0.25) / _SURGE, recent.min() / _SURGE_OVER_THE_BUSIEST)
        is_surge = spans[onset:].max() < min(surge_span, spans[:onset].min())
        is_slump = steady_spans[onset:].min() >= _SLUMP * spans[:onset].max()
        if is_surge or is_slump:
            span = describe_duration(spans[-1], 2)
            usual = describe_duration(float(np.median(recent)), 2)
            change = "jumped" if is_surge else "dropped"
            message = f"The volume has {change}: {windows.newest} came within {span}, and so many usually take {usual}."
            return [Alarm(VOLUME, None, message)]
    return []
