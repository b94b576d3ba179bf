"""The heap of times at which some item has news, with the earliest first. `state.queued_events` is its size."""

import numpy as np

from belated.compiled import Record, inline

ENTRY = np.dtype([("time", np.float64), ("item", np.int64)])


@inline
def precedes(time: float, item: int, other_time: float, other_item: int) -> bool:
    """Whether one label falls due before another. At the same time, the older item's comes first."""
    return (time < other_time) | ((time == other_time) & (item < other_item))


@inline
def _is_earlier(event: Record, other: Record) -> bool:
    return precedes(event.time, event.item, other.time, other.item)


@inline
def push(state: Record, heap: np.ndarray, time: float, item: int) -> None:
    """Add an entry at the end of the heap, and sift it up."""
    hole = state.queued_events
    state.queued_events += 1
    while hole > 0:
        parent = (hole - 1) // 2
        if not precedes(time, item, heap[parent].time, heap[parent].item):
            break
        heap[hole] = heap[parent]
        hole = parent
    heap[hole].time = time
    heap[hole].item = item


@inline
def pop(state: Record, heap: np.ndarray) -> None:
    """Remove the earliest entry, and sift the last one down from its place."""
    state.queued_events -= 1
    size = state.queued_events
    last = heap[size]
    hole = 0
    while 2 * hole + 1 < size:
        child = 2 * hole + 1
        if child + 1 < size:
            # Either child is as likely to be the earlier, so a branch would often be mispredicted.
            child += _is_earlier(heap[child + 1], heap[child])
        if not _is_earlier(heap[child], last):
            break
        heap[hole] = heap[child]
        hole = child
    heap[hole] = last
