"""The trivial rule that every model is shown beside: one feature under a running threshold."""

import math
from typing import NamedTuple

import numpy as np

from belated.compiled import allocating_kernel, inline, lanes
from belated.compiled.lanes import WIDTH, load
from belated.features.categories import BUCKETS
from belated.stream.history import History

WINDOW = 500
FLAGGED_SHARE = 0.4
# An event's item is compared with this many before it, to see which feature set it apart.
_NEIGHBOURS = 32


class Baseline(NamedTuple):
    score: np.ndarray
    flag: np.ndarray
    description: str


def size_rule(size: np.ndarray, name: str) -> Baseline:
    """Flag the items whose size is in the top 40% of the 500 before them. Items are in time order."""
    size = np.fmax(size, 0.0)
    ranks = _running_ranks(size[:, None], np.zeros(len(size), np.int64))
    return Baseline(size / (size + 1), ranks > 1 - FLAGGED_SHARE, f"high {name}")


def best_single_feature(history: History) -> Baseline:
    """The same rule on whichever feature, high or low, has best marked the events known so far."""
    names, is_text = history.features.spec
    events = np.flatnonzero(~np.isnan(history.event_time))
    events = events[np.argsort(history.event_time[events], kind="stable")]
    known = np.searchsorted(history.event_time[events], history.time, "left")
    values = history.features.values.copy() if any(is_text) else history.features.values
    for column in np.flatnonzero(is_text):
        values[:, column] = _running_event_rates(values[:, column].copy(), events, known)
    columns, signs = _choose_features(values, events)
    score = 0.5 + signs[known] * (_running_ranks(values, columns[known]) - 0.5)
    column, sign = columns[known[-1]], signs[known[-1]]
    last_choice = f"{'high' if sign > 0 else 'low'} {'event rate of ' * is_text[column]}{names[column]}"
    return Baseline(score, score > 1 - FLAGGED_SHARE, last_choice if sign else "no feature yet")


@allocating_kernel
def _running_event_rates(codes: np.ndarray, events: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Each item's category's known events per item so far, shrunk towards the stream's."""
    buckets = np.where(np.isnan(codes), BUCKETS, codes % BUCKETS).astype(np.int64)
    items, hits, rates = np.zeros(BUCKETS + 1), np.zeros(BUCKETS + 1), np.empty(len(codes))
    for item in range(len(codes)):
        for event in events[known[max(item - 1, 0)] : known[item]]:
            hits[buckets[event]] += 1
        rates[item] = (hits[buckets[item]] + 1) / (items[buckets[item]] * known[item] / max(item, 1) + 1)
        items[buckets[item]] += 1
    return rates


@allocating_kernel
def _choose_features(values: np.ndarray, events: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best feature and its direction, after none of the events, after one, and so on."""
    columns, signs = np.zeros(len(events) + 1, np.int64), np.zeros(len(events) + 1)
    wins = np.zeros(values.shape[1])
    for count, item in enumerate(events):
        for other in range(max(item - _NEIGHBOURS, 0), item):
            for column in range(len(wins)):
                wins[column] += _compare(values[item, column], values[other, column])
        best = 0
        for column in range(len(wins)):
            best = column if abs(wins[column]) > abs(wins[best]) else best
        columns[count + 1], signs[count + 1] = best, np.sign(wins[best])
    return columns, signs


@inline
def _compare(one: float, other: float) -> int:
    return int(one > other) - int(one < other)


@allocating_kernel
def _running_ranks(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Each item's mid-rank in its own column among the items just before it. A missing value ties with all."""
    ranks = np.full(len(values), 0.5)
    window = np.full(-(-WINDOW // WIDTH) * WIDTH, math.nan)
    for item in range(1, len(values)):
        for other in range(item - 1 if columns[item] == columns[item - 1] else max(item - WINDOW, 0), item):
            window[other % WINDOW] = values[other, columns[item]]
        value, wins = values[item, columns[item]], lanes.full(0.0)
        for start in range(0, len(window), WIDTH):
            wins += (load(window, start) < value) - (load(window, start) > value)
        size = min(item, WINDOW)
        ranks[item] = (size + lanes.total(wins)) / (2 * size)
    return ranks
