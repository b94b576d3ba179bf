"""Alarms about one feature: gone missing, stuck, rescaled, or flooded with new categories."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from belated.data.alarms import CONSTANT, MISSING, NEW_CATEGORIES, RESCALED, Alarm
from belated.data.features import FeatureSpec
from belated.data.rescaling import count_changes, find_shift

# A count has collapsed at this share of the lowest earlier one; or sooner, where nearly every item used to count.
_COLLAPSE = 0.25
_LEAST_LOSS = 0.25
_TIMES_THE_WORST_LOSS = 4
# The root of a count has a standard deviation of a half. This gap between roots keeps small counts from alarming.
_LEAST_GAP_OF_ROOTS = 3.0
# A column is stuck if it never came close to constant in so many windows, some weeks of nights.
_WINDOWS_OF_VARIETY = 20
# If its variety is usually this ample, then a window with only a few other values did not come close.
_AMPLE_VARIETY = 30
_FEW = 3
# Values that come in runs, as weekdays do, vary less than their count suggests: a change counts for at most so many.
_VALUES_IN_A_CHANGE = 3
# Such a column may take so many windows to show all its categories once.
_WINDOWS_OF_A_CYCLE = 12


class ColumnWindows(NamedTuple):
    """Rows in windows of equal size, of which the last is judged by the earlier ones.

    Attributes:
        values: By window, row and feature.
        onsets: Each window at which a break that lasts until the end may have begun, latest first.
        newest: The last window, in words.
        is_shuffled: Whether the rows are in random order, so that no value comes in runs.
    """

    spec: FeatureSpec
    values: np.ndarray
    onsets: Sequence[int]
    newest: str
    is_shuffled: bool = False

    @property
    def size(self) -> int:
        """The rows in each window."""
        return self.values.shape[1]


def column_alarms(windows: ColumnWindows) -> list[Alarm]:
    """At most one alarm for each feature."""
    alarms = []
    for place, (name, is_text) in enumerate(zip(*windows.spec, strict=True)):
        values = np.ascontiguousarray(windows.values[:, :, place])
        for check in (_missing, _constant, _new_categories if is_text else _rescaled):
            if alarm := check(name, values, windows):
                alarms.append(alarm)
                break
    return alarms


def _has_collapsed(count: float, lowest: float, size: int) -> bool:
    """Whether a count of a window's items lies far below the lowest of the earlier windows."""
    if math.sqrt(lowest) - math.sqrt(count) < _LEAST_GAP_OF_ROOTS * math.sqrt(1 - lowest / size):
        return False
    is_sudden_loss = size - count >= _LEAST_LOSS * size + _TIMES_THE_WORST_LOSS * (size - lowest)
    return count <= _COLLAPSE * lowest or is_sudden_loss


def _missing(name: str, values: np.ndarray, windows: ColumnWindows) -> Alarm | None:
    present = np.count_nonzero(~np.isnan(values), axis=1)
    for onset in windows.onsets:
        if _has_collapsed(present[onset:].max(), present[:onset].min(), windows.size):
            share = 1 - present[-1] / windows.size
            usual = 1 - present[:onset].mean() / windows.size
            return Alarm(
                MISSING, name, f"{name!r} is missing in {share:.0%} of {windows.newest}, against {usual:.0%} before."
            )
    return None


def _constant(name: str, values: np.ndarray, windows: ColumnWindows) -> Alarm | None:
    newest = values[-1][~np.isnan(values[-1])]
    if len(newest) == 0 or newest.min() != newest.max():
        return None
    value = newest[0]
    commonest, variety = np.transpose([_commonest_and_variety(window) for window in values])
    is_stuck = (commonest == value) & (variety == 0)
    for onset in windows.onsets:
        if not is_stuck[onset:].all():
            break
        recent = slice(max(onset - _WINDOWS_OF_VARIETY, 0), onset)
        if _has_varied(commonest[recent], variety[recent], value, windows.size):
            is_text = windows.spec.is_text[windows.spec.names.index(name)]
            shown = "the same category" if is_text else f"{value:g}"
            message = f"{name!r} is constant: it is {shown} throughout {windows.newest}, and varied before."
            return Alarm(CONSTANT, name, message)
    return None


def _has_varied(commonest: np.ndarray, variety: np.ndarray, value: float, size: int) -> bool:
    """Whether some windows, by their commonest values and their variety, rule out one that is all `value`."""
    if _has_collapsed(0, variety.min(), size) or (variety.min() >= _FEW and np.median(variety) >= _AMPLE_VARIETY):
        return True
    # Long runs of a default, such as 0 or "no", say nothing of another value. Runs of several values do.
    defaults = np.unique(commonest[(variety < _AMPLE_VARIETY) & ~np.isnan(commonest)])
    return len(defaults) == 1 and defaults[0] != value and np.median(variety) > 0


def _commonest_and_variety(values: np.ndarray) -> tuple[float, int]:
    """The commonest value, and the count of all the others; or of the changes, if values come in runs. Gaps aside."""
    present = values[~np.isnan(values)]
    if len(present) == 0:
        return math.nan, 0
    distinct, counts = np.unique(present, return_counts=True)
    n_others = len(present) - int(counts.max())
    return distinct[counts.argmax()], min(n_others, _VALUES_IN_A_CHANGE * count_changes(present))


def _new_categories(name: str, values: np.ndarray, windows: ColumnWindows) -> Alarm | None:
    if _commonest_and_variety(values[-1])[1] == 0:  # one new category is no flood, and may be the name of a new month
        return None
    _, firsts, places = np.unique(values.ravel(), return_index=True, return_inverse=True)
    first_window = (firsts // windows.size)[places].reshape(values.shape)
    is_present = ~np.isnan(values)
    n_present = is_present.sum(axis=1)
    is_known = is_present & (first_window < np.arange(len(values))[:, None])
    known_share = is_known.sum(axis=1) / np.maximum(n_present, 1)
    for onset in windows.onsets:
        # At first every category is new, so only the later half of the past says what is usual.
        usual = slice(onset // 2, onset)
        lowest = known_share[usual].min()
        size = n_present[onset:].min()
        is_in_first_cycle = onset < _WINDOWS_OF_A_CYCLE and not windows.is_shuffled
        if size == 0:
            break
        still_known = (is_present[onset:] & (first_window[onset:] < onset)).sum(axis=1) / n_present[onset:]
        is_replaced = not still_known.any()
        has_lost_a_staple = is_replaced and _has_staple(values[:onset])
        if is_in_first_cycle and not has_lost_a_staple and _comes_in_runs(values[:onset]):
            break
        # A few new categories are a new term or campaign, unless they replace all those of a settled column.
        n_new = np.count_nonzero(firsts >= onset * windows.size)
        is_flood = n_new > _FEW or has_lost_a_staple or (lowest == 1 and is_replaced)
        if is_flood and _has_collapsed(still_known.max() * size, lowest * size, size):
            return Alarm(
                NEW_CATEGORIES,
                name,
                f"{name!r} has a flood of new categories: {1 - still_known[-1]:.0%} of its values in {windows.newest} "
                f"are new, against {1 - known_share[usual].mean():.0%} before.",
            )
    return None


def _has_staple(values: np.ndarray) -> bool:
    """Whether some category is in every window."""
    return len(reduce(np.intersect1d, values)) > 0


def _comes_in_runs(values: np.ndarray) -> bool:
    """Whether windows differ in their commonest value, and yet have little variety."""
    commonest, variety = np.transpose([_commonest_and_variety(window) for window in values])
    return len(np.unique(commonest)) > 1 and bool(np.median(variety) < _AMPLE_VARIETY)


def _rescaled(name: str, values: np.ndarray, windows: ColumnWindows) -> Alarm | None:
    shift = find_shift(values, windows.onsets)
    if shift is None:
        return None
    factor = float(f"{10 ** min(abs(shift), 300):.2g}")
    return Alarm(
        RESCALED,
        name,
        f"{name!r} looks rescaled: its values in {windows.newest} are about {factor:,.12g} times "
        f"{'larger' if shift > 0 else 'smaller'} than before.",
    )
