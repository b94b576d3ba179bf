"""How an item ends: the one rule that settles its events, closings and retractions, in whatever order they are told.

The earliest outcome stands. At one time an event goes before a closing, and of two kinds the first. A retraction
takes back the event that stands, and the item is then open to any outcome that is dated after the retraction.
"""

from typing import NamedTuple

import numpy as np

from belated.compiled import Record, allocating_kernel, inline, kernel

# What a piece of news is, if it is no event. The kinds of event count from 0.
CLOSED = -1
RETRACTED = -2
# The time of a retraction that has none of its own: it is that of the event.
UNDATED = -np.inf

# What became of a piece of news.
TAKEN = 0
REPEATED = 1  # it was known
OVERRULED = 2  # the item had already ended in another way
UNMATCHED = 3  # it retracts an event that the item does not have
N_ANSWERS = 4

ENDING = np.dtype(
    [
        ("time", np.float64),  # of the outcome that stands; infinite while the item is open
        ("retracted_event_time", np.float64),  # of the latest event that was taken back; infinite if none was
        ("retraction_time", np.float64),  # minus infinity if there was none
        ("kind", np.int32),
        ("retracted_kind", np.int32),
    ]
)
OPEN = np.array([(np.inf, np.inf, -np.inf, 0, 0)], ENDING)


class News(NamedTuple):
    """An event of some kind, a closing or a retraction, for the item with an id."""

    id: str
    time: float
    kind: int


def endings_of(time: np.ndarray, kind: np.ndarray | int = 0) -> np.ndarray:
    """The endings of items with at most one outcome each, where a time of NaN is none."""
    endings = np.repeat(OPEN, len(time))
    endings["time"] = np.fmin(time, np.inf)
    if np.any(kind):
        endings["kind"] = np.where(np.isnan(time), 0, kind)
    return endings


def news_of(id: str, ending: np.void) -> list[News]:
    """The news that would bring an open item to this ending."""
    news = [
        News(id, float(ending["retracted_event_time"]), int(ending["retracted_kind"])),
        News(id, float(ending["retraction_time"]), RETRACTED),
        News(id, float(ending["time"]), int(ending["kind"])),
    ]
    return [each for each in news if abs(each.time) < np.inf]


def order_of(time: np.ndarray, kind: np.ndarray) -> np.ndarray:
    """The order in which to tell news that has come together: by time, and each retraction after its event."""
    return np.lexsort((kind == RETRACTED, np.where(time == UNDATED, np.inf, time)))


def settle(endings: np.ndarray, rows: np.ndarray, time: np.ndarray, kind: np.ndarray) -> np.ndarray:
    """Tell each of some rows of `endings` a piece of news, in place. Gives how many pieces got each answer."""
    order = order_of(time, kind)
    return _settle(endings, rows[order].astype(np.int64), time[order].astype(float), kind[order].astype(np.int64))


@allocating_kernel
def _settle(endings: np.ndarray, rows: np.ndarray, time: np.ndarray, kind: np.ndarray) -> np.ndarray:
    counts = np.zeros(N_ANSWERS, np.int64)
    for place, row in enumerate(rows):
        counts[take_news(endings[row], time[place], kind[place], -np.inf)] += 1
    return counts


@kernel
def take_news_of_one(endings: np.ndarray, time: float, kind: int) -> int:
    """`take_news`, for an array of one ending."""
    return take_news(endings[0], time, kind, -np.inf)


@inline
def take_news(ending: Record, time: float, kind: int, clock: float) -> int:
    """Take one piece of news, and answer what became of it. An outcome that the clock has passed is not replaced."""
    if kind == RETRACTED:
        return _retract(ending, time)
    if time <= ending.retraction_time:
        if ending.retracted_event_time <= time or (kind != CLOSED and ending.retracted_event_time < np.inf):
            return REPEATED
        if kind != CLOSED:  # its retraction was told first
            ending.retracted_event_time = time
            ending.retracted_kind = kind
            return TAKEN
    wins_a_tie = kind != CLOSED and (ending.kind == CLOSED or kind < ending.kind)
    if ending.time >= clock and (time < ending.time or (time == ending.time and wins_a_tie)):
        ending.time = time
        ending.kind = kind
        return TAKEN
    return REPEATED if kind == ending.kind else OVERRULED


@inline
def _retract(ending: Record, time: float) -> int:
    has_event = ending.time < np.inf and ending.kind != CLOSED
    was_retracted = ending.retracted_event_time < np.inf
    if (UNDATED < time <= ending.retraction_time) or (was_retracted and not has_event):
        return REPEATED
    if not has_event:
        ending.retraction_time = max(time, ending.retraction_time)  # its event may yet be told
        return UNMATCHED
    ending.retracted_event_time = ending.time
    ending.retracted_kind = ending.kind
    ending.retraction_time = max(time, ending.time)
    ending.time = np.inf
    ending.kind = 0
    return TAKEN
