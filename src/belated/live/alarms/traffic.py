"""Alarms about the stream as a whole: how fast items come, and how many are flagged."""

import numpy as np

from belated.data.durations import describe_duration
from belated.live.alarms.alarm import FLAG_RATE, VOLUME, Alarm
from belated.live.alarms.windows import Windows

# Items must come this many times faster than in the busiest earlier window, or slower than in the quietest.
_SURGE = 2.5
_SLUMP = 4.0
# A window's pace is taken without this share of its gaps, the longest, so that a weekend or one stray time is no slump.
_LONGEST_GAPS = 0.01
# How far a flag rate must leave its earlier range, on the arcsine scale, where a share's noise is the same at any
# level: by a fixed amount, such as from 10% to 20%, and by so many standard errors.
_LEAST_FLAG_EXCESS = 0.1
_STANDARD_ERRORS = 2.0
# The scores must also lie beyond those of this share of the earlier windows, or it was the budget that changed.
_SCORE_QUANTILE = 0.9


def volume_alarms(windows: Windows) -> list[Alarm]:
    """An alarm if items come much faster, or much slower, than in any earlier window."""
    time = np.sort(windows.time, axis=1)
    gaps = np.sort(np.diff(time, axis=1), axis=1)
    steps = np.diff(np.unique(time))
    if len(steps) == 0:
        return []
    # Items that share a date may have come at any time of that day.
    spans = time[:, -1] - time[:, 0] + steps.min()
    n_longest = int(_LONGEST_GAPS * windows.size) + 1
    steady_spans = gaps[:, :-n_longest].sum(axis=1) + steps.min()
    for onset in windows.onsets():
        is_surge = _SURGE * spans[onset:].max() <= spans[:onset].min()
        is_slump = steady_spans[onset:].min() >= _SLUMP * spans[:onset].max()
        if is_surge or is_slump:
            span = describe_duration(spans[-1], 2)
            usual = describe_duration(float(np.median(spans[:onset])), 2)
            change = "jumped" if is_surge else "dropped"
            message = f"The volume has {change}: {windows.newest} came within {span}, and so many usually take {usual}."
            return [Alarm(VOLUME, None, message)]
    return []


def flag_rate_alarms(windows: Windows) -> list[Alarm]:
    """An alarm if the scores have moved so that far more items are flagged, or far fewer, than in any earlier window."""
    rates = windows.flag.mean(axis=1)
    angles = np.arcsin(np.sqrt(rates))
    scores = windows.score.mean(axis=1)
    margin = _LEAST_FLAG_EXCESS + _STANDARD_ERRORS / (2 * np.sqrt(windows.size))
    for onset in windows.onsets():
        for sign, change in ((1, "jumped"), (-1, "dropped")):
            is_far = (sign * angles[onset:]).min() >= (sign * angles[:onset]).max() + margin
            has_moved = (sign * scores[onset:]).min() > np.quantile(sign * scores[:onset], _SCORE_QUANTILE)
            if is_far and has_moved:
                message = (
                    f"The flag rate has {change}: {rates[-1]:.1%} of {windows.newest} were flagged, "
                    f"against {rates[:onset].mean():.1%} before."
                )
                return [Alarm(FLAG_RATE, None, message)]
    return []
