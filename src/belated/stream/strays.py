"""Stray times, such as a mistyped year: a few rows that lie far from all the rest.

A real pause differs in that the stream goes on after it.
"""

import numpy as np

from belated.data.durations import DAY, YEAR
from belated.data.placeholders import Span

# The least that a mistyped year, or month, moves a time.
WRONG_YEAR = 300 * DAY
WRONG_MONTH = 28 * DAY
# So many items after a gap show that it was a pause; and fewer do if they end a file that is in order.
ITEMS_THAT_CONFIRM = 8
_LAST_ROWS_THAT_CONFIRM = 3
# In a file that is otherwise in order, up to this share of the rows can be told to be strays.
_MOST_SHARE = 0.01
# With fewer rows, chance alone leaves wide gaps.
_LEAST_ROWS = 20
# A row that is out of order is a stray beyond so many times the widest gap among the rest.
_GAPS_BEYOND_THE_REST = 3
# Late events thin out, so a gap is judged by how far those before it already reach past the last item.
_DOUBTFUL_REACHES = 3
_SURE_REACHES = 10
_SURE_GAP = 5 * YEAR


def stray_items(time: np.ndarray, known: Span, trusts_order: bool = False) -> np.ndarray:
    """Which items lie far before or after the rest, and outside the `known` items' span.

    Args:
        time: In the order of the file. NaN is no stray.
        trusts_order: Whether to name only rows that break the order of the others.
    """
    is_stray = np.zeros(len(time), bool)
    rows = np.flatnonzero(np.isfinite(time))
    has_past = known.first <= known.last
    if len(rows) >= (2 if has_past else _LEAST_ROWS):
        times = time[rows]
        ordered = np.sort(times)
        if np.diff(ordered).max() > WRONG_MONTH:
            is_stray[rows] = _far_ahead(times, ordered, known.last, WRONG_MONTH, trusts_order)
            is_stray[rows] |= _far_ahead(-times, -ordered[::-1], -known.first, WRONG_YEAR, trusts_order)
    return is_stray


def stray_events(event_time: np.ndarray, last_item: float, are_sure: bool) -> np.ndarray:
    """Which events lie far after the last item and all other events.

    Args:
        are_sure: Whether to name only those that no long tail of delays could explain.
    """
    late = np.sort(event_time[event_time > last_item])
    ends = np.r_[last_item, late][-ITEMS_THAT_CONFIRM:]
    reach = ends[:-1] - last_item
    least = (
        np.maximum(_SURE_REACHES * reach, _SURE_GAP) if are_sure else np.maximum(_DOUBTFUL_REACHES * reach, WRONG_YEAR)
    )
    is_far = np.diff(ends) > least
    return event_time > ends[is_far.argmax()] if is_far.any() else np.zeros(len(event_time), bool)


def end_of_data(time: np.ndarray, event_time: np.ndarray) -> float:
    """The latest time of any item or event, strays aside."""
    last_item = float(time.max())
    is_stray = stray_events(event_time, last_item, are_sure=False)
    return Span(last_item, last_item).including(event_time[~is_stray]).last


def _far_ahead(time: np.ndarray, ordered: np.ndarray, clock: float, least_gap: float, trusts_order: bool) -> np.ndarray:
    gaps = np.diff(ordered)
    most = min(max(ITEMS_THAT_CONFIRM - 1, int(_MOST_SHARE * len(time))), len(time) // 2)
    start = ordered[most] if len(time) >= _LEAST_ROWS else ordered[0]  # past any strays at the other end
    for place in np.flatnonzero(gaps[-most:] > least_gap) + len(gaps) - most:
        if ordered[place + 1] - clock <= least_gap:
            continue
        is_beyond = time > ordered[place]
        count = len(time) - place - 1
        is_in_order = _is_in_order(time[~is_beyond])
        is_at_an_end = is_in_order and _go_on_in_order(time, is_beyond)
        is_very_far = gaps[place] > max(WRONG_YEAR, (ordered[place] - start) / 2)
        if is_in_order and not is_at_an_end:
            is_stray = is_very_far or gaps[place] > _GAPS_BEYOND_THE_REST * gaps[most:place].max(initial=0)
        else:
            confirming = _LAST_ROWS_THAT_CONFIRM if is_at_an_end else ITEMS_THAT_CONFIRM
            is_stray = is_very_far and count < confirming and not trusts_order
        if is_stray:
            return is_beyond
    return np.zeros(len(time), bool)


def _is_in_order(time: np.ndarray) -> bool:
    """Oldest first or newest first, but for the odd stray."""
    steps = np.diff(time)
    return bool(min(np.count_nonzero(steps < 0), np.count_nonzero(steps > 0)) <= _MOST_SHARE * len(time))


def _go_on_in_order(time: np.ndarray, is_beyond: np.ndarray) -> bool:
    """Whether the latest rows stand where the order of the others would put them."""
    count = np.count_nonzero(is_beyond)
    steps = np.diff(time[~is_beyond])
    rises = np.count_nonzero(steps > 0)
    falls = np.count_nonzero(steps < 0)
    return bool((rises >= falls and is_beyond[-count:].all()) or (falls >= rises and is_beyond[:count].all()))
