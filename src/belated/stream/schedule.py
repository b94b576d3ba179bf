"""The label schedule: which labels fall due before which item. It takes one item at a time, or many."""

from copy import copy
from typing import Self

import numpy as np

from belated.compiled import Record, inline, kernel
from belated.errors import require_count
from belated.features.step import NEGATIVE, POSITIVE, SCORE, TURN, Step, lengthened
from belated.io.archive import Archive, require_sound

# How many of the latest items can still take an event once their wait has ended.
DEFAULT_MEMORY = 1_000_000

# The status of a remembered item.
WAITING = 0  # its wait has not ended, and no event is reported
PRESUMED = 1  # its wait has ended with no event reported, so it is presumed negative
CONFIRMED = 2  # an event is reported

# What the kernels answer. They can't allocate, so when an array is full they change nothing and ask for room.
_NEEDS_ROOM = -1
_ALREADY_KNOWN = 0
_QUEUED = 1

ITEM = np.dtype(
    [
        ("time", np.float64),  # the clock's when the item came, and so later than `stated_time` in an old item
        ("stated_time", np.float64),
        ("event_time", np.float64),  # infinite until an event is known
    ]
)
_EVENT = np.dtype([("time", np.float64), ("item", np.int64)])
_STATE = np.dtype(
    [
        ("wait", np.float64),
        ("memory", np.int64),
        ("clock", np.float64),
        ("items", np.int64),  # so far
        ("first_waiting", np.int64),  # the wait of every item before this one has ended
        ("queued_events", np.int64),
        ("old_items", np.int64),  # that came after the clock had passed their time
        ("late_events", np.int64),  # likewise
        ("expired_events", np.int64),  # that fell due after their item was forgotten
        ("open_for", np.float64),  # an item is remembered for at least this long
        ("first_open", np.int64),  # every item before this one is older than that
    ]
)
_RELEASED_STATE = np.dtype(_STATE.descr[:-2])


class Schedule:
    """Holds items until their labels are due.

    An item is remembered while it waits, and after that while it is among the latest `memory`.
    Waits end in the order of arrival, so a cursor finds them; events queue in a heap.

    Args:
        n_features: The number of features of each item.
        wait: The seconds after which an item with no event is presumed negative.
        memory: How many of the latest items can still take an event.
        open_for: The seconds for which an item is remembered even if it is not among those.
    """

    def __init__(self, n_features: int, wait: float, memory: int = DEFAULT_MEMORY, open_for: float = 0.0) -> None:
        require_count("memory", memory, 1, 2**40)
        self.state = np.zeros(1, _STATE)
        self.state["wait"] = wait
        self.state["memory"] = memory
        self.state["open_for"] = open_for
        self.state["clock"] = -np.inf
        # Rings whose length is a power of two: item i is at i % length.
        self.items = np.zeros(1, ITEM)
        self.features = np.zeros((1, n_features))
        self.events = np.zeros(1, _EVENT)  # a heap, with the earliest first
        self._turns = np.empty(0, TURN)

    @property
    def expired_events(self) -> int:
        """The number of events that came after their item was forgotten."""
        return self.state["expired_events"].item()

    @property
    def clock(self) -> float:
        """The latest time of any item so far."""
        return self.state["clock"].item()

    def remembered(self) -> range:
        """The numbers of the items that are still held. Items count from 0 in the order of their arrival."""
        return range(first_remembered(self.state[0]), self.state["items"].item())

    def stated_time(self, item: int) -> float:
        """The time that a remembered item came with, even if the clock had passed it."""
        return self.items["stated_time"].item(item % len(self.items))

    def statuses(self, items: np.ndarray) -> np.ndarray:
        """`WAITING`, `PRESUMED` or `CONFIRMED` for each of some remembered items."""
        has_event = self._event_times(items) < np.inf
        wait_has_ended = items < self.state["first_waiting"]
        without_event = np.where(wait_has_ended, PRESUMED, WAITING)
        return np.where(has_event, CONFIRMED, without_event)

    def presumed(self) -> np.ndarray:
        """The remembered items whose wait has ended, and that have had no event before the clock."""
        items = np.arange(self.remembered().start, self.state["first_waiting"].item())
        return items[self._event_times(items) >= self.clock]

    def admit(self, features: np.ndarray, times: np.ndarray, event_times: np.ndarray) -> Step:
        """Take items in, and move the clock on to the latest.

        Args:
            features: One row for each item.
            times: When each item arrived.
            event_times: The event already known for each item, or NaN. An event waits for its time.

        Returns:
            The items, each after the labels that fell due before it.
        """
        while True:
            n_turns = _admit(
                self.state, self.items, self.features, self.events, features, times, event_times, self._turns
            )
            if n_turns != _NEEDS_ROOM:
                return Step(self._turns[:n_turns], self.features, len(times))
            self._grow(len(times))

    def report(self, item: int, time: float) -> bool:
        """Queue the event of a remembered item, and say whether it was news.

        Of two reports the earlier stands, unless the clock has passed the other.
        """
        while True:
            answer = _report(self.state, self.items, self.events, item, time)
            if answer != _NEEDS_ROOM:
                return answer == _QUEUED
            self._grow(1)

    def twin(self) -> Self:
        """A copy that can take items without changing this one. The rings are shared: new items go in free places."""
        twin = copy(self)
        twin.state = self.state.copy()
        twin.events = self.events.copy()
        return twin

    def inherit(self, earlier: "Schedule") -> None:
        """After admitting another schedule's remembered items afresh: take over their stated times, and its counts."""
        self.items["stated_time"][self._remembered_slots(self.items)] = earlier.unroll(earlier.items)["stated_time"]
        for count in ("old_items", "late_events", "expired_events"):
            self.state[count] = earlier.state[count]

    def arrays(self) -> dict[str, np.ndarray]:
        """The state as saved files hold it, with the remembered items in order."""
        n_queued = self.state["queued_events"].item()
        return {
            "schedule": self.state,
            "events": self.events[:n_queued],
            "items": self.unroll(self.items),
            "features": self.unroll(self.features),
        }

    def restore(self, archive: Archive, is_released: bool = False) -> None:
        """Load what `arrays` gave into a new schedule with the same settings, and refuse it if it is unsound."""
        wait = self.state["wait"].item()
        memory = self.state["memory"].item()
        if is_released:  # format version 1, which kept no item for being open
            [saved] = archive.array("schedule", _RELEASED_STATE)
            self.state[list(_RELEASED_STATE.names or ())] = saved
            self.state["first_open"] = max(0, min(saved["first_waiting"], saved["items"] - memory))
        else:
            archive.read_into("schedule", self.state)
        state = self.state[0]
        events = archive.array("events", _EVENT)
        items = archive.array("items", ITEM)

        require_sound(state["wait"] == wait, state["memory"] == memory)
        require_sound(0 <= state["first_waiting"] <= state["items"], 0 <= state["first_open"] <= state["items"])
        require_sound(events.shape == (state["queued_events"],))
        require_sound(events["item"] < state["items"], np.isfinite(events["time"]))
        require_sound(np.isfinite(items["time"]), state["clock"] < np.inf)

        self.items = self.roll(items, self.items)
        self.features = self.roll(archive.array("features", float), self.features)
        # The spare place keeps the heap from being empty, which doubling could not lengthen.
        self.events = np.concatenate([events, self.events])

    def unroll(self, ring: np.ndarray) -> np.ndarray:
        """A ring's rows for the remembered items, oldest first."""
        return ring[self._remembered_slots(ring)]

    def roll(self, rows: np.ndarray, like: np.ndarray) -> np.ndarray:
        """The reverse of `unroll`: a new ring that holds `rows`, with the type and row shape of `like`."""
        row_shape = like.shape[1:]
        require_sound(rows.shape == (len(self.remembered()), *row_shape))
        length = 2 ** len(rows).bit_length()  # the least power of two that leaves a place free
        ring = np.zeros((length, *row_shape), like.dtype)
        ring[self._remembered_slots(ring)] = rows
        return ring

    def _remembered_slots(self, ring: np.ndarray) -> np.ndarray:
        remembered = self.remembered()
        return np.arange(remembered.start, remembered.stop) % len(ring)

    def _event_times(self, items: np.ndarray) -> np.ndarray:
        return self.items["event_time"][items % len(self.items)]

    def _grow(self, n_new: int) -> None:
        """Make room for `n_new` more items, and as many events."""
        n_items = len(self.remembered()) + n_new
        n_events = self.state["queued_events"].item() + n_new
        self.items = lengthened(self.items, n_items)
        self.features = lengthened(self.features, n_items)
        self.events = lengthened(self.events, n_events)
        self._turns = np.empty(_most_turns(len(self.items), len(self.events)), TURN)


@kernel
def first_remembered(state: Record) -> int:
    """The oldest item that still waits, is still open, or is among the latest `memory`."""
    oldest_in_memory = state["items"] - state["memory"]
    return max(0, min(state["first_waiting"], state["first_open"], oldest_in_memory))


@kernel
def _most_turns(n_items: int, n_events: int) -> int:
    """The bound on a step: each item may be scored and presumed negative, and each event may fall due."""
    return 2 * n_items + n_events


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
    """Write the turns that the new items bring, and count them; or answer `_NEEDS_ROOM`."""
    state = states[0]
    n_new = len(times)
    n_remembered = state.items - first_remembered(state)
    if (
        len(items) < n_remembered + n_new
        or len(events) < state.queued_events + n_new
        or len(turns) < _most_turns(len(items), len(events))
    ):
        return _NEEDS_ROOM

    n_turns = 0
    for new in range(n_new):
        state.old_items += times[new] < state.clock
        state.clock = max(state.clock, times[new])
        n_turns = _release_labels(state, items, events, turns, n_turns)
        while (
            state.first_open < state.items and items[_slot(items, state.first_open)].time + state.open_for < state.clock
        ):
            state.first_open += 1

        item = state.items
        n_turns = _add_turn(turns, n_turns, item, SCORE, state.clock)
        slot = _slot(items, item)
        for column in range(features.shape[1]):
            features[slot, column] = new_features[new, column]
        items[slot].time = state.clock
        items[slot].stated_time = times[new]
        items[slot].event_time = np.inf
        if not np.isnan(event_times[new]):
            _queue_event(state, items, events, item, event_times[new])
        state.items += 1
    return n_turns


@kernel
def _report(states: np.ndarray, items: np.ndarray, events: np.ndarray, item: int, time: float) -> int:
    """Queue one event, and answer `_QUEUED`, `_ALREADY_KNOWN` or `_NEEDS_ROOM`."""
    state = states[0]
    known_time = items[_slot(items, item)].event_time
    if known_time <= time or known_time < state.clock:
        return _ALREADY_KNOWN
    if state.queued_events == len(events):
        return _NEEDS_ROOM
    _queue_event(state, items, events, item, time)
    return _QUEUED


@inline
def _slot(ring: np.ndarray, item: int) -> int:
    """An item's place in a ring. The length is a power of two, so a mask takes the remainder."""
    return item & (len(ring) - 1)


@inline
def _queue_event(state: Record, items: np.ndarray, events: np.ndarray, item: int, time: float) -> None:
    items[_slot(items, item)].event_time = time
    state.late_events += time < state.clock
    _push(state, events, time, item)


@inline
def _release_labels(state: Record, items: np.ndarray, events: np.ndarray, turns: np.ndarray, n_turns: int) -> int:
    """Add every label due strictly before the clock, by due time and then by item. Give the new count of turns."""
    while True:
        waiting = items[_slot(items, state.first_waiting)]
        wait_end = np.inf
        if state.first_waiting < state.items:
            wait_end = waiting.time + state.wait

        event_time = np.inf
        event_item = 0
        if state.queued_events:
            earliest = events[0]
            event_time = earliest.time
            event_item = earliest.item

        if min(wait_end, event_time) >= state.clock:
            return n_turns
        if _precedes(wait_end, state.first_waiting, event_time, event_item):
            if waiting.event_time > wait_end:
                n_turns = _add_turn(turns, n_turns, state.first_waiting, NEGATIVE, wait_end)
            state.first_waiting += 1
        else:
            _pop(state, events)
            if event_item < first_remembered(state):
                state.expired_events += 1
            elif items[_slot(items, event_item)].event_time == event_time:  # or an earlier report replaced this one
                n_turns = _add_turn(turns, n_turns, event_item, POSITIVE, event_time)


@inline
def _add_turn(turns: np.ndarray, n_turns: int, item: int, role: int, time: float) -> int:
    """Append a turn, and give the new count."""
    turn = turns[n_turns]
    turn.item = item
    turn.role = role
    turn.time = time
    return n_turns + 1


# The heap of events


@inline
def _precedes(time: float, item: int, other_time: float, other_item: int) -> bool:
    """Whether one label falls due before another. At the same time, the older item's comes first."""
    return (time < other_time) | ((time == other_time) & (item < other_item))


@inline
def _is_earlier(event: Record, other: Record) -> bool:
    return _precedes(event.time, event.item, other.time, other.item)


@inline
def _push(state: Record, heap: np.ndarray, time: float, item: int) -> None:
    """Add an event at the end of the heap, and sift it up."""
    hole = state.queued_events
    state.queued_events += 1
    while hole > 0:
        parent = (hole - 1) // 2
        if not _precedes(time, item, heap[parent].time, heap[parent].item):
            break
        heap[hole] = heap[parent]
        hole = parent
    heap[hole].time = time
    heap[hole].item = item


@inline
def _pop(state: Record, heap: np.ndarray) -> None:
    """Remove the earliest event, and sift the last one down from its place."""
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
