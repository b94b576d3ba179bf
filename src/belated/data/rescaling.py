"""Whether a column has changed its unit, as from euros to cents. Scales, steps and shifts are in decades.

The values may have moved further than they ever did by themselves. Or they may have moved less far, together with
their step: counts that are suddenly all multiples of ten have been multiplied, however much their size used to swing.
"""

import math
from collections.abc import Sequence

import numpy as np

# A column's scale is taken at these quantiles of its magnitudes. Counts keep their least, and capped values their most.
_QUANTILES = np.array([0.0, 0.25, 0.5, 0.75, 0.95])
# The scale that a window is compared with is that of so many before it.
_RECENT_WINDOWS = 5
# The typical quantile must move 25 times, or 5 times where that is twice its earlier range.
_SURE_SHIFT = math.log10(25)
_LEAST_SHIFT = math.log10(5)
_RANGES_IN_A_SHIFT = 2
# Every quantile must move the same way, as it would not for a changed mix of items; and one must leave its range.
_LEAST_SHIFT_OF_ALL = math.log10(2)
_LEAST_EXCESS = math.log10(3)
# Fewer magnitudes than this may be outliers, so they count only where the column's magnitudes have hardly varied.
_LEAST_MAGNITUDES = 10
_NARROW_RANGE = 1.0
# Where the step has changed too, the typical quantile need only move this far.
_LEAST_SHIFT_WITH_THE_STEP = math.log10(3)
# It takes so many values to show a step; and enough that earlier ones would all fit it only with this chance.
_LEAST_VALUES_IN_A_STEP = 3
_CHANCE_OF_A_STEP = 1e-6
# No window with the finer step may have more than this share of its values on the coarser grid.
_MOST_ON_THE_GRID = 0.5
# Values that come in long runs, such as the month, show no step.
_LEAST_CHANGES = 4
# A value with more decimals or digits than these has no step. The tolerance is for a float's rounding.
_MOST_DECIMALS = 6
_MOST_STEPS = 1e11
_TOLERANCE = 1e-14


def find_shift(values: np.ndarray, onsets: Sequence[int]) -> float | None:
    """How far the last window has been rescaled, along with all since one of the onsets; None if it has not been.

    Args:
        values: A row for each window, oldest first.
    """
    magnitudes = np.where(values == 0, np.nan, np.abs(values))  # a zero has no scale
    scales, counts = _scales(magnitudes)
    for onset in onsets:
        earlier = scales[:onset][counts[:onset] > 0]
        fewest = counts[onset:].min()
        if fewest == 0 or len(earlier) < 2:
            break
        shifts = scales[onset:] - np.median(earlier[-_RECENT_WINDOWS:], axis=0)
        shift = float(np.median(shifts[-1]))
        sign = math.copysign(1, shift)
        if np.median(sign * shifts, axis=1).min() < _LEAST_SHIFT_WITH_THE_STEP:
            continue
        if _is_far(sign * scales[onset:], sign * shifts, sign * earlier, fewest):
            return shift
        if count_changes(values[-1]) >= _LEAST_CHANGES and _has_new_step(magnitudes[onset:], magnitudes[:onset], sign):
            return shift
    return None


def _scales(magnitudes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each window, the quantiles of its magnitudes, and their count."""
    ordered = np.sort(magnitudes, axis=1)
    counts = np.count_nonzero(~np.isnan(ordered), axis=1)
    places = (counts[:, None] * _QUANTILES).astype(int)
    return np.log10(np.take_along_axis(ordered, places, axis=1)), counts


def _is_far(scales: np.ndarray, shifts: np.ndarray, earlier: np.ndarray, fewest: int) -> bool:
    """Whether some windows' scales lie far above the earlier ones. Negate all three to look below."""
    is_sparse = fewest < _LEAST_MAGNITUDES
    if is_sparse and np.ptp(earlier) > _NARROW_RANGE:
        return False
    least_shift = np.clip(_RANGES_IN_A_SHIFT * np.median(np.ptp(earlier, axis=0)), _LEAST_SHIFT, _SURE_SHIFT)
    # A window that is mostly one value, such as the hour after midnight, says little of a scale.
    _, lower_quartile, _, upper_quartile, _ = scales[-1]
    if is_sparse or lower_quartile == upper_quartile:
        least_shift = _SURE_SHIFT
    has_moved = np.median(shifts, axis=1) >= least_shift
    have_all_moved = shifts.min(axis=1) >= _LEAST_SHIFT_OF_ALL
    is_unprecedented = (scales - earlier.max(axis=0)).max(axis=1) >= _LEAST_EXCESS
    return bool((has_moved & have_all_moved & is_unprecedented).all())


def _has_new_step(later: np.ndarray, earlier: np.ndarray, sign: float) -> bool:
    """Whether each later window's magnitudes lie on a coarser grid than any earlier one's, or a finer one."""
    coarse, fine = (later, earlier) if sign > 0 else (earlier, later)
    coarse = coarse[~np.isnan(coarse)]
    step = _step_of(coarse)
    if step is None:
        return False
    windows = [window[~np.isnan(window)] for window in fine if not np.isnan(window).all()]
    shares_on_grid = [_is_whole(window / step).mean() for window in windows]
    if max(shares_on_grid) > _MOST_ON_THE_GRID:
        return False
    if sign < 0:
        return min(map(len, windows)) >= _LEAST_VALUES_IN_A_STEP
    chance = np.mean(shares_on_grid) ** (1 + count_changes(coarse))
    return len(coarse) >= _LEAST_VALUES_IN_A_STEP and chance <= _CHANCE_OF_A_STEP


def count_changes(values: np.ndarray) -> int:
    """How many values differ from the one before them, gaps aside."""
    present = values[~np.isnan(values)]
    return int(np.count_nonzero(present[1:] != present[:-1]))


def _step_of(magnitudes: np.ndarray) -> float | None:
    """Their greatest common divisor, such as 0.05 for prices; None if they have too many digits for one."""
    for decimals in range(_MOST_DECIMALS + 1):
        in_units = magnitudes * 10.0**decimals
        if in_units.max() > _MOST_STEPS:
            break
        if _is_whole(in_units).all():
            return np.gcd.reduce(np.rint(in_units).astype(np.int64)) / 10**decimals
    return None


def _is_whole(numbers: np.ndarray) -> np.ndarray:
    return np.abs(numbers - np.rint(numbers)) <= _TOLERANCE * numbers
