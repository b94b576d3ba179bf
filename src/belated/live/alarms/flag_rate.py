"""The alarm for a flag rate that jumps or drops.

Rates are compared on the arcsine scale, where a share's noise is the same at any level.
"""

import math

import numpy as np

from belated.data.alarms import FLAG_RATE, Alarm
from belated.live.alarms.windows import Windows

# A share must leave its earlier range by a fixed amount, such as from 10% to 17%, and by so many standard errors.
_LEAST_EXCESS = 0.1
_STANDARD_ERRORS = 2.0
# A young model's flags swing, and few windows show little of their range. So this, over their count, is added.
_EXCESS_WHILE_YOUNG = 1.5
# A model flags nothing until its first events come. Within so many windows, that is no usual rate to compare with.
_WINDOWS_TO_SETTLE = 12
# The scores must account for this share of a change in the rate. The rest may come from a new budget or new costs.
_SHARE_FROM_SCORES = 0.5
# A budget lets the rate no more than double. So a rise by this factor counts, if the high scores have soared.
_LEAST_RISE = 1.5
# It must also exceed the rate in each of so many windows.
_WINDOWS_TO_EXCEED = 20
# A score is high if it would have been flagged in so many windows before the break.
_RECENT_WINDOWS = 5
# Scores move together far more than flags do, as on a day of bad weather, so their share must go further.
_LEAST_EXCESS_OF_HIGH_SCORES = 0.25


def flag_rate_alarms(windows: Windows) -> list[Alarm]:
    """An alarm if far more items are flagged than before, or far fewer.

    The scores must have moved too. Otherwise it was the budget or the costs that changed.
    """
    rates = windows.flag.mean(axis=1)
    for onset in windows.onsets():
        if onset < _WINDOWS_TO_SETTLE and not rates[:onset].all():
            break
        recent = slice(max(onset - _RECENT_WINDOWS, 0), onset)
        usual = rates[recent].mean()
        is_high = windows.score > np.quantile(windows.score[recent], 1 - usual)
        high_shares = is_high.mean(axis=1)
        for sign, change in ((1, "jumped"), (-1, "dropped")):
            from_scores = sign * (high_shares[onset:] - usual)
            if (from_scores < _SHARE_FROM_SCORES * sign * (rates[onset:] - usual)).any():
                continue
            is_held_down = sign > 0 and _is_held_down(rates, high_shares, recent, windows.size)
            if is_held_down or _is_far(sign * rates, onset, windows.size):
                message = (
                    f"The flag rate has {change}: {rates[-1]:.1%} of {windows.newest} were flagged, "
                    f"against {rates[:onset].mean():.1%} before."
                )
                return [Alarm(FLAG_RATE, None, message)]
    return []


def _is_far(shares: np.ndarray, onset: int, size: int, least_excess: float = _LEAST_EXCESS) -> bool:
    """Whether the shares from the onset on lie far above all earlier ones. Negate them to look below."""
    angles = np.sign(shares) * np.arcsin(np.sqrt(np.abs(shares)))
    standard_error = 1 / (2 * math.sqrt(size))
    margin = least_excess + _STANDARD_ERRORS * standard_error + _EXCESS_WHILE_YOUNG / onset
    return bool(angles[onset:].min() >= angles[:onset].max() + margin)


def _is_held_down(rates: np.ndarray, high_shares: np.ndarray, recent: slice, size: int) -> bool:
    """Whether the rate has risen since the recent windows, and would have jumped had the threshold stayed."""
    onset = recent.stop
    if rates[onset:].min() <= max(_LEAST_RISE * rates[recent].mean(), rates[:onset][-_WINDOWS_TO_EXCEED:].max()):
        return False
    # The scores' level drifts, so only the recent windows can say how many high ones are usual.
    return _is_far(high_shares[recent.start :], onset - recent.start, size, _LEAST_EXCESS_OF_HIGH_SCORES)
