"""The label schedule: which labels fall due before which item. It takes one item at a time, or many."""

import numpy as np

from belated.compiled import Record, inline, kernel
from belated.errors import require_count
from belated.learners.base import NEGATIVE, POSITIVE, SCORE, TURN, Step

DEFAULT_MEMORY = 1_000_000

_ITEM = np.dtype([("time", np.float64), ("event_time", np.float64)])  # infinite until an event is known
_EVENT = np.dtype([("time", np.float64), ("item", np.int64)])
_STATE = np.dtype(
    [
        ("wait", np.float64),
        ("memory", np.int64),
        ("clock", np.float64),
        ("items", np.int64),  # so far
        ("first_waiting", np.int64),  # the wait of every item before this one has ended
        ("queued_events", np.int64),
        ("old_items", np.int64),
        ("expired_events", np.int64),
    ]
)


class Schedule:
    """Holds items until their labels are due.

    An item is remembered while it waits, and after that while it is among the latest `memory`.
    Waits end in the order of arrival, so a cursor finds them; events queue in a heap.
    """

    def __init__(self, n_features: int, wait: float, memory: int = DEFAULT_MEMORY) -> None:
        require_count("memory", memory, 1, 2**40)
        self.state = np.zeros(1, _STATE)
        self.state[["wait", "memory", "clock"]] = wait, memory, -np.inf
        # Rings whose length is a power of two: item i is at i % length.
        self.items = np.zeros(1, _ITEM)
        self.features = np.zeros((1, n_features))
        self.events = np.zeros(1, _EVENT)
        self._turns = np.empty(0, TURN)

    @property
    def expired_events(self) -> int:
        """Events that came after their item was forgotten."""
        return int(self.state["expired_events"][0])

    @property
    def clock(self) -> float:
        return float(self.state["clock"][0])

    def remembered(self) -> range:
        return range(first_remembered(self.state[0]), self.state["items"][0])

    def presumed(self) -> np.ndarray:
        """The remembered items whose wait has ended, and that have had no event before the clock."""
        items = np.arange(self.remembered().start, self.state["first_waiting"][0])
        return items[self.items["event_time"][items % len(self.items)] >= self.clock]

    def admit(self, features: np.ndarray, times: np.ndarray, event_times: np.ndarray) -> Step:
        """Take items in, with the events already known for them (else NaN). Each event waits for its time."""
        while (
            n_turns := _admit(
                self.state, self.items, self.features, self.events, features, times, event_times, self._turns
            )
        ) < 0:
            self._grow(len(times))
        return Step(self._turns[:n_turns], self.features, len(times))

    def _grow(self, n_new: int) -> None:
        state = self.state[0]
        # Repeating a ring keeps every item at its index modulo the new length.
        while len(self.items) < state["items"] + n_new - first_remembered(state):
            self.items, self.features = np.tile(self.items, 2), np.tile(self.features, (2, 1))
        while len(self.events) < state["queued_events"] + n_new:
            self.events = np.tile(self.events, 2)
        self._turns = np.empty(2 * len(self.items) + len(self.events), TURN)


@kernel
def first_remembered(state: Record) -> int:
    return max(0, min(state["first_waiting"], state["items"] - state["memory"]))


@kernel
def _admit(
    states: np.ndarray,
    items: np.ndarray,
    features: np.ndarray,
    events: np.ndarray,
    new_features: np.ndarray,
    times: np.ndarray,
    event_times: np.ndarray,
    turns: np.ndarray,
) -> int:
    """Write the turns that the new items bring, and count them; or change nothing and give -1 for more room."""
    state = states[0]
    if (
        len(items) < state.items + len(times) - first_remembered(state)
        or len(events) < state.queued_events + len(times)
        or len(turns) < 2 * len(items) + len(events)
    ):
        return -1
    n_turns = 0
    for new in range(len(times)):
        state.old_items += times[new] < state.clock
        state.clock = max(state.clock, times[new])
        n_turns = _release_labels(state, items, events, turns, n_turns)
        n_turns = _add_turn(turns, n_turns, state.items, SCORE, state.clock)
        slot = state.items & (len(items) - 1)
        for column in range(features.shape[1]):
            features[slot, column] = new_features[new, column]
        items[slot].time, items[slot].event_time = state.clock, np.inf
        if not np.isnan(event_times[new]):
            items[slot].event_time = event_times[new]
            _push(state, events, event_times[new], state.items)
        state.items += 1
    return n_turns


@inline
def _release_labels(state: Record, items: np.ndarray, events: np.ndarray, turns: np.ndarray, n_turns: int) -> int:
    """Every label due strictly before the clock, by due time and then by item."""
    while True:
        waiting = items[state.first_waiting & (len(items) - 1)]
        deadline = waiting.time + state.wait if state.first_waiting < state.items else np.inf
        event_time, item = (events[0].time, events[0].item) if state.queued_events else (np.inf, 0)
        if min(deadline, event_time) >= state.clock:
            return n_turns
        if _precedes(deadline, state.first_waiting, event_time, item):
            if waiting.event_time > deadline:
                n_turns = _add_turn(turns, n_turns, state.first_waiting, NEGATIVE, deadline)
            state.first_waiting += 1
        else:
            _pop(state, events)
            if item >= first_remembered(state):
                n_turns = _add_turn(turns, n_turns, item, POSITIVE, event_time)
            else:
                state.expired_events += 1


@inline
def _add_turn(turns: np.ndarray, n_turns: int, item: int, role: int, time: float) -> int:
    turn = turns[n_turns]
    turn.item, turn.role, turn.time = item, role, time
    return n_turns + 1


@inline
def _precedes(time: float, item: int, other_time: float, other_item: int) -> bool:
    return (time < other_time) | ((time == other_time) & (item < other_item))


@inline
def _push(state: Record, heap: np.ndarray, time: float, item: int) -> None:
    at = state.queued_events
    state.queued_events += 1
    while at > 0 and _precedes(time, item, heap[(at - 1) // 2].time, heap[(at - 1) // 2].item):
        heap[at] = heap[(at - 1) // 2]
        at = (at - 1) // 2
    heap[at].time, heap[at].item = time, item


@inline
def _pop(state: Record, heap: np.ndarray) -> None:
    state.queued_events -= 1
    size = state.queued_events
    last, at = heap[size], 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size:
            child += _precedes(heap[child + 1].time, heap[child + 1].item, heap[child].time, heap[child].item)
        if not _precedes(heap[child].time, heap[child].item, last.time, last.item):
            break
        heap[at] = heap[child]
        at = child
    heap[at] = last
