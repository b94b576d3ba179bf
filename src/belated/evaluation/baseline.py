"""The trivial rule that every model is shown beside: one feature, ranked among the latest items."""

import math
from typing import NamedTuple

import numpy as np

from belated.compiled import allocating_kernel, inline, kernel, lanes
from belated.compiled.arrays import zeros
from belated.compiled.lanes import WIDTH, load
from belated.compiled.random import uniform
from belated.data import scratch
from belated.data.features import Features, FeatureSpec
from belated.features.categories import BUCKETS
from belated.stream.history import History

# An item is ranked among so many before it.
WINDOW = 500
_PADDED_WINDOW = lanes.padded(WINDOW)
# With no budget and no costs, the rule flags this share, which suits the G-mean.
FLAGGED_SHARE = 0.4
# An event's item is compared with this many from the window before it, to see which feature set it apart.
_COMPARISONS = 32
# A feature is a trend if it rises, or falls, this much more often than not, beyond chance.
_TREND = 0.5


class Baseline(NamedTuple):
    """The rule's score and flag for each item, and the rule in words, such as "high amount"."""

    score: np.ndarray
    flag: np.ndarray
    description: str


def size_rule(size: np.ndarray, name: str) -> Baseline:
    """Flag the items whose size is in the top 40% of the 500 before them. Items are in time order."""
    size = np.fmax(size, 0.0)
    score = size / (size + 1)
    flag = running_ranks(size) > 1 - FLAGGED_SHARE
    return Baseline(score, flag, f"high {name}")


def best_single_feature(history: History, budget: float | None = None) -> Baseline:
    """The same rule on whichever feature, high or low, has best marked the events known so far."""
    spec = history.features.spec
    events = np.flatnonzero(~np.isnan(history.event_time))
    events = events[np.argsort(history.event_time[events], kind="stable")]
    n_known = np.searchsorted(history.event_time[events], history.time, "left")
    n_known = scratch.spilled(n_known, history.features.is_on_disk)
    values = _with_rates_for_text(history.features, events, n_known)
    columns, signs = _choose_features(values, np.array(spec.is_text), events, n_known)
    score = 0.5 + signs * (_running_ranks(values, columns, breaks_ties=False) - 0.5)
    if budget is None:
        flag = score > 1 - FLAGGED_SHARE
    else:  # ranked twice, as a feature that drifts has more than its share of high ranks
        ranks = _running_ranks(values, columns, breaks_ties=True)
        flag = running_ranks(np.where(signs < 0, 1 - ranks, ranks), breaks_ties=True) > 1 - budget
    return Baseline(score, flag, _describe_rule(spec, columns[-1], signs[-1]))


def _describe_rule(spec: FeatureSpec, column: int, sign: int) -> str:
    if sign == 0:
        return "no feature yet"
    direction = "high" if sign > 0 else "low"
    name = spec.names[column]
    return f"{direction} event rate of {name}" if spec.is_text[column] else f"{direction} {name}"


def running_ranks(score: np.ndarray, breaks_ties: bool = False) -> np.ndarray:
    """Each score's rank, from 0 to 1, among the 500 before it.

    A tie counts half. With `breaks_ties` it falls at random, so that any top share holds that share of the items.
    """
    return _running_ranks(np.array(score, float)[:, None], np.zeros(len(score), np.int16), breaks_ties)


def _with_rates_for_text(features: Features, events: np.ndarray, n_known: np.ndarray) -> np.ndarray:
    if not any(features.spec.is_text):
        return features.values
    values = scratch.copied_to_disk(features.values) if features.is_on_disk else features.values.copy()
    for column in np.flatnonzero(features.spec.is_text).tolist():
        rates = _running_event_rates(scratch.column_of(values, column), events, n_known)
        for piece in scratch.pieces(values):
            values[piece, column] = rates[piece]
    return values


@allocating_kernel
def _running_event_rates(codes: np.ndarray, events: np.ndarray, n_known: np.ndarray) -> np.ndarray:
    """For each item, its category's known events over those that its items so far would lead one to expect."""
    buckets = np.where(np.isnan(codes), BUCKETS, codes % BUCKETS).astype(np.int64)
    items = np.zeros(BUCKETS + 1)
    hits = np.zeros(BUCKETS + 1)
    rates = np.empty(len(codes))
    for item, bucket in enumerate(buckets):
        for event in events[n_known[max(item - 1, 0)] : n_known[item]]:
            hits[buckets[event]] += 1
        expected = items[bucket] * n_known[item] / max(item, 1)
        rates[item] = (hits[bucket] + 1) / (expected + 1)
        items[bucket] += 1
    return rates


class _Search(NamedTuple):
    """The search for the best feature: its choice for each item, and its tallies for each feature so far."""

    columns: np.ndarray
    signs: np.ndarray
    wins: np.ndarray  # of events' items over earlier items, less their losses
    drift: np.ndarray  # the same for all items, with one comparison each
    moves: np.ndarray  # of those comparisons, the ones that were no tie


def _choose_features(
    values: np.ndarray, is_text: np.ndarray, events: np.ndarray, n_known: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each item, the best feature by the events known then, and its direction.

    An order number is above every earlier one, event or not. So a feature's lead at events is measured from its lead
    at all items, and a number that nearly always moves the same way is passed over.
    """
    n_items, n_features = values.shape
    search = _Search(
        columns=np.zeros(n_items, np.int16),
        signs=np.zeros(n_items, np.int8),
        wins=np.zeros(n_features),
        drift=np.zeros(n_features),
        moves=np.zeros(n_features),
    )
    n_compared = 0
    for piece in scratch.pieces(values):
        n_compared = _search_on(search, values, is_text, events, n_known, piece.start, piece.stop, n_compared)
    return search.columns, search.signs


@kernel
def _search_on(
    search: _Search,
    values: np.ndarray,
    is_text: np.ndarray,
    events: np.ndarray,
    n_known: np.ndarray,
    start: int,
    stop: int,
    n_compared: int,
) -> int:
    """Choose for the items from `start` to `stop`, and give the new count of comparisons with events' items."""
    columns, signs, wins, drift, moves = search
    n_features = values.shape[1]
    for item in range(max(start, 1), stop):
        other = item - 1 - int(uniform(0, item) * min(item, WINDOW))
        for column in range(n_features):
            move = _compare(values[item, column], values[other, column])
            drift[column] += move
            moves[column] += abs(move)
        columns[item] = columns[item - 1]
        signs[item] = signs[item - 1]
        if n_known[item] == n_known[item - 1]:
            continue
        for event in events[n_known[item - 1] : n_known[item]]:
            n_compared += _compare_with_window(values, event, wins)
        best = 0.0
        signs[item] = 0
        for column in range(n_features):
            lead = wins[column] - n_compared * drift[column] / item
            is_trend = abs(drift[column]) > _TREND * moves[column] + math.sqrt(moves[column])
            if abs(lead) > best and (is_text[column] or not is_trend):
                best = abs(lead)
                columns[item] = column
                signs[item] = 1 if lead > 0 else -1
    return n_compared


@inline
def _compare_with_window(values: np.ndarray, item: int, wins: np.ndarray) -> int:
    """Add an item's wins over others spread through the window before it, and count those."""
    reach = min(item, WINDOW)
    count = min(reach, _COMPARISONS)
    for comparison in range(count):
        other = item - 1 - comparison * reach // count
        for column in range(len(wins)):
            wins[column] += _compare(values[item, column], values[other, column])
    return count


@inline
def _compare(one: float, other: float) -> int:
    return int(one > other) - int(one < other)


def _running_ranks(values: np.ndarray, columns: np.ndarray, breaks_ties: bool) -> np.ndarray:
    """Each item's rank in its own column among the items just before it. A gap ties with all."""
    ranks = np.full(len(values), 0.5)
    for piece in scratch.pieces(values):
        _rank_on(ranks, values, columns, breaks_ties, max(piece.start, 1), piece.stop)
    return ranks


@allocating_kernel
def _rank_on(
    ranks: np.ndarray, values: np.ndarray, columns: np.ndarray, breaks_ties: bool, first: int, stop: int
) -> None:
    window = zeros(_PADDED_WINDOW, np.float64)
    for place in range(_PADDED_WINDOW):
        window[place] = math.nan
    for item in range(first, stop):
        column = columns[item]
        first_new = item - 1 if item > first and column == columns[item - 1] else max(item - WINDOW, 0)
        for other in range(first_new, item):
            window[other % WINDOW] = values[other, column]
        below = lanes.full(0.0)
        above = lanes.full(0.0)
        for start in range(0, len(window), WIDTH):
            below += load(window, start) < values[item, column]
            above += load(window, start) > values[item, column]
        size = min(item, WINDOW)
        n_below = lanes.total(below)
        n_tied = size - n_below - lanes.total(above)
        if breaks_ties:
            ranks[item] = (n_below + uniform(1, item) * (n_tied + 1)) / (size + 1)
        else:
            ranks[item] = (n_below + n_tied / 2) / size
