"""The label schedule: which labels fall due before which item. It takes one item at a time, or many."""

from copy import copy
from typing import Self

import numpy as np

from belated.compiled import Record, inline, kernel
from belated.errors import require_count
from belated.features.step import NEGATIVE, POSITIVE, SCORE, TURN, Step, lengthened
from belated.io.archive import Archive, require_sound

DEFAULT_MEMORY = 1_000_000

# `time` is the clock's when the item came, and so later than `stated_time` in an old item.
# `event_time` is infinite until an event is known.
_ITEM = np.dtype([("time", np.float64), ("stated_time", np.float64), ("event_time", np.float64)])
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
        ("late_events", np.int64),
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

    def stated_time(self, item: int) -> float:
        return self.items["stated_time"].item(item % len(self.items))

    def statuses(self, items: np.ndarray) -> np.ndarray:
        """0 for a remembered item that waits, 1 for a presumed negative, and 2 once an event is reported."""
        has_event = self.items["event_time"][items % len(self.items)] < np.inf
        return np.where(has_event, 2, items < self.state["first_waiting"])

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

    def report(self, item: int, time: float) -> bool:
        """Queue the event of a remembered item, and say whether it was news.

        Of two reports the earlier stands, unless the clock has passed the other.
        """
        while (outcome := _report(self.state, self.items, self.events, item, time)) < 0:
            self._grow(1)
        return bool(outcome)

    def twin(self) -> Self:
        """A copy that can take items without changing this one. The rings are shared: new items go in free places."""
        twin = copy(self)
        twin.state, twin.events = self.state.copy(), self.events.copy()
        return twin

    def arrays(self) -> dict[str, np.ndarray]:
        """The state as saved files hold it, with the remembered items in order."""
        queued = self.events[: self.state["queued_events"][0]]
        return {
            "schedule": self.state,
            "events": queued,
            "items": self.unroll(self.items),
            "features": self.unroll(self.features),
        }

    def restore(self, archive: Archive) -> None:
        wait, memory = self.state[["wait", "memory"]][0]
        archive.read_into("schedule", self.state)
        state, events, items = self.state[0], archive.array("events", _EVENT), archive.array("items", _ITEM)
        require_sound(state["wait"] == wait, state["memory"] == memory, 0 <= state["first_waiting"] <= state["items"])
        require_sound(
            events.shape == (state["queued_events"],), events["item"] < state["items"], np.isfinite(events["time"])
        )
        require_sound(np.isfinite(items["time"]), state["clock"] < np.inf)
        self.items, self.features = (
            self.roll(items, self.items),
            self.roll(archive.array("features", float), self.features),
        )
        self.events = np.concatenate([events, self.events])

    def unroll(self, ring: np.ndarray) -> np.ndarray:
        """A ring's rows for the remembered items, oldest first."""
        remembered = self.remembered()
        return ring[np.arange(remembered.start, remembered.stop) % len(ring)]

    def roll(self, rows: np.ndarray, like: np.ndarray) -> np.ndarray:
        """The reverse of `unroll`."""
        remembered = self.remembered()
        require_sound(rows.shape == (len(remembered), *like.shape[1:]))
        ring = np.zeros((1 << len(rows).bit_length(), *like.shape[1:]), like.dtype)
        ring[np.arange(remembered.start, remembered.stop) % len(ring)] = rows
        return ring

    def _grow(self, n_new: int) -> None:
        length = len(self.remembered()) + n_new
        self.items, self.features = lengthened(self.items, length), lengthened(self.features, length)
        self.events = lengthened(self.events, self.state["queued_events"][0] + n_new)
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
        items[slot].time, items[slot].stated_time, items[slot].event_time = state.clock, times[new], np.inf
        if not np.isnan(event_times[new]):
            _queue_event(state, items, events, state.items, event_times[new])
        state.items += 1
    return n_turns


@kernel
def _report(states: np.ndarray, items: np.ndarray, events: np.ndarray, item: int, time: float) -> int:
    """1 if the event was queued, 0 if it was known, and -1 for more room."""
    state, known = states[0], items[item & (len(items) - 1)].event_time
    if known <= time or known < state.clock:
        return 0
    if state.queued_events == len(events):
        return -1
    _queue_event(state, items, events, item, time)
    return 1


@inline
def _queue_event(state: Record, items: np.ndarray, events: np.ndarray, item: int, time: float) -> None:
    items[item & (len(items) - 1)].event_time = time
    state.late_events += time < state.clock
    _push(state, events, time, item)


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
            if item < first_remembered(state):
                state.expired_events += 1
            elif items[item & (len(items) - 1)].event_time == event_time:  # or an earlier report replaced this one
                n_turns = _add_turn(turns, n_turns, item, POSITIVE, event_time)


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
