"""The label schedule: which labels fall due before which item. It takes one item at a time, or many."""

import math
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np

from belated.compiled import Record, entry_point, inline, kernel
from belated.compiled.packs import Pack, packed
from belated.data import scratch
from belated.errors import require_count
from belated.features.step import CLOSING, NEGATIVE, POSITIVE, PRESUMPTION, RETRACTION, SCORE, TURN, Step, lengthened
from belated.io.archive import require_sound
from belated.stream import endings, heap
from belated.stream.endings import CLOSED, ENDING, RETRACTED

# How many of the latest items can still take an event once their wait has ended.
DEFAULT_MEMORY = 1_000_000
# Rings that have to grow for more than this move to disk, if they may. They can be twice as long as their items need.
MOST_BYTES_IN_MEMORY = 300 << 20

# The status of a remembered item.
WAITING = 0  # its wait has not ended, and no outcome is reported
PRESUMED = 1  # its wait has ended with no outcome reported, so it is presumed negative
CONFIRMED = 2  # an event is reported
SURELY_NEGATIVE = 3  # it is closed

# The kernels can't allocate, so when an array is full they change nothing and give this answer.
_NEEDS_ROOM = -1
# An item may come with a retracted event, its retraction, and a later outcome.
_MOST_NEWS_OF_AN_ITEM = 3
# Growing takes as long as dozens of items do, so it makes room for at least so many.
_LEAST_GROWTH = 100
_ITEMS_IN_A_PIECE = 1 << 20

ITEM = np.dtype(
    [
        ("time", np.float64),  # the clock's when the item came, and so later than `stated_time` in an old item
        ("stated_time", np.float64),
        ("taught_time", np.float64),  # of the outcome that has fallen due and still holds; infinite if none does
        ("taught_kind", np.int64),
    ]
)
_STATED_TIME = list(ITEM.fields or ()).index("stated_time")
STATE = np.dtype(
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


class _Arrays(NamedTuple):
    """Those of a `Schedule`, for its kernels."""

    state: np.ndarray
    items: np.ndarray
    endings: np.ndarray
    features: np.ndarray
    events: np.ndarray
    turns: np.ndarray


class _Arrivals(NamedTuple):
    """The arguments of `Schedule.admit`, for its kernel."""

    features: np.ndarray
    times: np.ndarray
    known: np.ndarray


class Schedule:
    """Holds items until their labels are due.

    An item is remembered while it waits, and after that while it is among the latest `memory`.
    Waits end in the order of arrival, so a cursor finds them; news queues in a heap.

    Args:
        n_features: The number of features of each item.
        wait: The seconds after which an item with no event is presumed negative.
        memory: How many of the latest items can still take an event.
        open_for: The seconds for which an item is remembered even if it is not among those.

    Attributes:
        clock: The latest time of any item so far.
        may_spill: Whether large rings move to disk.
    """

    # Python reads any other attribute slowly once its object has been copied, and these are read for every item.
    __slots__ = (
        *("state", "clock", "items", "endings", "features", "events", "may_spill"),
        *("_turns", "_arrays", "_one_row", "_one_time", "_one_item", "_row_format"),
    )

    def __init__(self, n_features: int, wait: float, memory: int = DEFAULT_MEMORY, open_for: float = 0.0) -> None:
        require_count("memory", memory, 1, 2**40)
        self.state = np.zeros(1, STATE)
        self.state["wait"] = wait
        self.state["memory"] = memory
        self.state["open_for"] = open_for
        self.state["clock"] = -np.inf
        self.clock = -math.inf
        # Rings whose length is a power of two: item i is at i % length.
        self.items = np.zeros(1, ITEM)
        self.endings = np.zeros(1, ENDING)
        self.features = np.zeros((1, n_features))
        self.events = np.zeros(1, heap.ENTRY)
        self._turns = np.empty(0, TURN)
        self._one_row = np.zeros((1, n_features))
        self._one_time = np.zeros(1)
        self._row_format = f"{n_features}d"
        self.may_spill = False
        self._pack()

    def __getstate__(self) -> dict[str, Any]:
        """Without the packs, since joblib would give them arrays of their own."""
        return {name: value for name in self.__slots__ if not isinstance(value := getattr(self, name), Pack)}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        for name, value in attributes.items():
            setattr(self, name, value)
        self._pack()

    @property
    def expired_events(self) -> int:
        """The number of events that came after their item was forgotten."""
        return self.state["expired_events"].item()

    def remembered(self) -> range:
        """The numbers of the items that are still held. Items count from 0 in the order of their arrival."""
        return range(int(first_remembered(self.state[0])), self.state["items"].item())

    def stated_time(self, item: int) -> float:
        """The time that a remembered item came with, even if the clock had passed it."""
        return self.items.item(item % len(self.items))[_STATED_TIME]

    def statuses(self, items: np.ndarray) -> np.ndarray:
        """`WAITING`, `PRESUMED`, `CONFIRMED` or `SURELY_NEGATIVE` for each of some remembered items."""
        ending = self.endings[items % len(self.endings)]
        while_open = np.where(items < self.state["first_waiting"], PRESUMED, WAITING)
        once_ended = np.where(ending["kind"] == CLOSED, SURELY_NEGATIVE, CONFIRMED)
        return np.where(ending["time"] < np.inf, once_ended, while_open)

    def presumed(self) -> np.ndarray:
        """The remembered items whose wait has ended, that are not closed, and that had no event before the clock."""
        return self._presumed_among(np.arange(self.remembered().start, self.state["first_waiting"].item()))

    def presumed_in_pieces(self) -> Iterator[np.ndarray]:
        """`presumed`, so few at a time that work on them takes little memory."""
        stop = self.state["first_waiting"].item()
        for start in range(self.remembered().start, stop, _ITEMS_IN_A_PIECE):
            yield self._presumed_among(np.arange(start, min(start + _ITEMS_IN_A_PIECE, stop)))

    def _presumed_among(self, items: np.ndarray) -> np.ndarray:
        ending = self.endings[items % len(self.endings)]
        return items[(ending["time"] >= self.clock) & (ending["kind"] != CLOSED)]

    def admit(self, features: np.ndarray, times: np.ndarray, known: np.ndarray) -> Step:
        """Take items in, and move the clock on to the latest.

        Args:
            features: One row for each item.
            times: When each item arrived.
            known: The ending that is already known for each item. News waits for its time.

        Returns:
            The items, each after the labels that fell due before it.
        """
        new = _Arrivals(
            np.ascontiguousarray(features, float),
            np.ascontiguousarray(times, float),
            np.ascontiguousarray(known, ENDING),
        )
        return self._admit(packed(new), len(times))

    def admit_one(self, features: Sequence[float], time: float) -> Step:
        """`admit` for one item, of which no ending is known."""
        struct.pack_into(self._row_format, self._one_row, 0, *features)
        self._one_time[0] = time
        return self._admit(self._one_item, 1)

    def report(self, item: int, time: float, kind: int = 0) -> int:
        """Queue an event, a closing or a retraction of a remembered item. Gives the answer of `endings.take_news`."""
        while (answer := _unchecked_report()(self._arrays, item, time, kind)) == _NEEDS_ROOM:
            self._grow(1)
        return answer

    @contextmanager
    def trial(self, until: float) -> Iterator[Self]:
        """A twin that can take items up to a time. It shares the rings, as new items go in free places."""
        own = {"state": self.state.copy()}
        queued = self.events[: self.state["queued_events"].item()]
        slots = np.zeros(0, int)
        if len(queued) and queued[0]["time"] < until:
            own["events"] = self.events.copy()
            slots = queued["item"][queued["time"] < until] % len(self.items)
        twin = object.__new__(type(self))
        twin.__setstate__(self.__getstate__() | own)
        untaught = self.items[slots]
        try:
            yield twin
        finally:
            self.items[slots] = untaught

    def inherit(self, earlier: Schedule) -> None:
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
            "endings": self.unroll(self.endings),
            "features": self.unroll(self.features),
        }

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        """Load what `arrays` gave into a new schedule with the same settings, and refuse it if it is unsound."""
        wait = self.state["wait"].item()
        memory = self.state["memory"].item()
        require_sound(arrays["schedule"].shape == self.state.shape)
        self.state[:] = arrays["schedule"]
        state = self.state[0]
        self.clock = float(state["clock"])
        events = arrays["events"]
        items = arrays["items"]

        require_sound(state["wait"] == wait, state["memory"] == memory)
        require_sound(0 <= state["first_waiting"] <= state["items"], 0 <= state["first_open"] <= state["items"])
        require_sound(events.shape == (state["queued_events"],))
        require_sound(events["item"] < state["items"], np.isfinite(events["time"]))
        require_sound(np.isfinite(items["time"]), state["clock"] < np.inf)

        self.items = self.roll(items, self.items)
        self.endings = self.roll(arrays["endings"], self.endings)
        self.features = self.roll(arrays["features"], self.features)
        # The spare place keeps the heap from being empty, which doubling could not lengthen.
        self.events = np.concatenate([events, self.events])
        self._pack()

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

    def _pack(self) -> None:
        """Hand the arrays to the kernels. Whatever replaces one of them must call this."""
        self._arrays = packed(_Arrays(self.state, self.items, self.endings, self.features, self.events, self._turns))
        self._one_item = packed(_Arrivals(self._one_row, self._one_time, endings.OPEN))

    def _admit(self, new: Pack, n_new: int) -> Step:
        while True:
            n_turns, self.clock = _unchecked_admit()(self._arrays, new)
            if n_turns != _NEEDS_ROOM:
                return Step(self._turns[:n_turns], self.features, n_new)
            self._grow(n_new)

    def _remembered_slots(self, ring: np.ndarray) -> np.ndarray:
        remembered = self.remembered()
        return np.arange(remembered.start, remembered.stop) % len(ring)

    def _grow(self, n_new: int) -> None:
        """Make room for `n_new` more items, and their news."""
        n_new = max(n_new, _LEAST_GROWTH)
        n_items = len(self.remembered()) + n_new
        n_events = self.state["queued_events"].item() + _MOST_NEWS_OF_AN_ITEM * n_new
        item_bytes = ITEM.itemsize + ENDING.itemsize + self.features[0].nbytes
        is_too_large = self.may_spill and n_items * item_bytes > MOST_BYTES_IN_MEMORY
        lengthen = _lengthened_on_disk if is_too_large else lengthened
        self.items = lengthen(self.items, n_items)
        self.endings = lengthen(self.endings, n_items)
        self.features = lengthen(self.features, n_items)
        self.events = lengthened(self.events, n_events)
        self._turns = np.empty(_most_turns(len(self.items), len(self.events)), TURN)
        self._pack()


@cache
def _unchecked_admit() -> Callable[..., Any]:
    empty = Schedule(1, 0.0)
    return entry_point(_admit, empty._arrays, empty._one_item)


@cache
def _unchecked_report() -> Callable[..., Any]:
    return entry_point(_report, Schedule(1, 0.0)._arrays, 0, 0.0, 0)


def _lengthened_on_disk(ring: np.ndarray, length: int) -> np.ndarray:
    """As `lengthened`, in a temporary file."""
    if len(ring) >= length:
        return ring
    longer = scratch.on_disk((2 ** (length - 1).bit_length(), *ring.shape[1:]), ring.dtype)
    for copy_of_ring in longer.reshape(-1, *ring.shape):
        for piece in scratch.pieces(copy_of_ring):
            copy_of_ring[piece] = ring[piece]
    return longer


@inline
def first_remembered(state: Record) -> int:
    """The oldest item that still waits, is still open, or is among the latest `memory`."""
    oldest_in_memory = state["items"] - state["memory"]
    return max(0, min(state["first_waiting"], state["first_open"], oldest_in_memory))


@inline
def _most_turns(n_items: int, n_events: int) -> int:
    """The bound on a step: each item may be scored and presumed negative, and each piece of news may fall due."""
    return 2 * n_items + n_events


@kernel
def _admit(arrays: _Arrays, arrivals: _Arrivals) -> tuple[int, float]:
    """Write the turns that the new items bring. Gives their count or `_NEEDS_ROOM`, and the clock."""
    states, items, ends, features, events, turns = arrays
    new_features, times, known = arrivals
    state = states[0]
    n_new = len(times)
    n_remembered = state.items - first_remembered(state)
    if (
        len(items) < n_remembered + n_new
        or len(events) < state.queued_events + _MOST_NEWS_OF_AN_ITEM * n_new
        or len(turns) < _most_turns(len(items), len(events))
    ):
        return _NEEDS_ROOM, state.clock

    n_turns = 0
    for new in range(n_new):
        state.old_items += times[new] < state.clock
        state.clock = max(state.clock, times[new])
        n_turns = _release_labels(state, items, ends, events, turns, n_turns)
        while (
            state.first_open < state.items and items[_slot(items, state.first_open)].time + state.open_for < state.clock
        ):
            state.first_open += 1

        item = state.items
        n_turns = _add_turn(turns, n_turns, item, SCORE, state.clock, PRESUMPTION, 0, 0.0)
        slot = _slot(items, item)
        for column in range(features.shape[1]):
            features[slot, column] = new_features[new, column]
        items[slot].time = state.clock
        items[slot].stated_time = times[new]
        items[slot].taught_time = np.inf
        items[slot].taught_kind = 0
        ends[slot] = known[new]
        for time in (known[new].retracted_event_time, known[new].retraction_time, known[new].time):
            if math.isfinite(time):
                _queue(state, events, item, time)
        state.items += 1
    return n_turns, state.clock


@kernel
def _report(arrays: _Arrays, item: int, time: float, kind: int) -> int:
    """Tell an item one piece of news, and queue it if it may have to be taught; or answer `_NEEDS_ROOM`."""
    state = arrays.state[0]
    events = arrays.events
    if state.queued_events == len(events):
        return _NEEDS_ROOM
    ending = arrays.endings[_slot(arrays.endings, item)]
    earlier_retraction = ending.retraction_time
    answer = endings.take_news(ending, time, kind, state.clock)
    if kind != RETRACTED and answer == endings.TAKEN:
        _queue(state, events, item, time)
    elif ending.retraction_time > earlier_retraction:
        heap.push(state, events, ending.retraction_time, item)
    return answer


@inline
def _slot(ring: np.ndarray, item: int) -> int:
    """An item's place in a ring. The length is a power of two, so a mask takes the remainder."""
    return item & (len(ring) - 1)


@inline
def _queue(state: Record, events: np.ndarray, item: int, time: float) -> None:
    state.late_events += time < state.clock
    heap.push(state, events, time, item)


@inline
def _release_labels(
    state: Record, items: np.ndarray, ends: np.ndarray, events: np.ndarray, turns: np.ndarray, n_turns: int
) -> int:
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
        if heap.precedes(wait_end, state.first_waiting, event_time, event_item):
            if waiting.taught_time == np.inf:
                n_turns = _add_turn(turns, n_turns, state.first_waiting, NEGATIVE, wait_end, PRESUMPTION, 0, 0.0)
            state.first_waiting += 1
        else:
            heap.pop(state, events)
            if event_item < first_remembered(state):
                state.expired_events += 1
            else:
                slot = _slot(items, event_item)
                n_turns = _teach(state, items[slot], ends[slot], event_item, event_time, turns, n_turns)


@inline
def _teach(state: Record, record: Record, ending: Record, item: int, time: float, turns: np.ndarray, count: int) -> int:
    """Add the turn for an item's news at this time, unless other news has replaced it. Give the new count of turns."""
    if record.taught_time < np.inf:
        if time != ending.retraction_time or record.taught_kind == CLOSED:
            return count
        count = _add_turn(turns, count, item, NEGATIVE, time, RETRACTION, record.taught_kind, record.taught_time)
        record.taught_time = np.inf
        return count
    if time == ending.time:
        record.taught_kind = ending.kind
    # An event that is taken back before the next item comes is never taught.
    elif time == ending.retracted_event_time and ending.retraction_time >= state.clock:
        record.taught_kind = ending.retracted_kind
    else:
        return count
    record.taught_time = time
    if record.taught_kind != CLOSED:
        return _add_turn(turns, count, item, POSITIVE, time, PRESUMPTION, record.taught_kind, time)
    if item >= state.first_waiting:  # or it is a negative already
        return _add_turn(turns, count, item, NEGATIVE, time, CLOSING, 0, 0.0)
    return count


@inline
def _add_turn(
    turns: np.ndarray, n_turns: int, item: int, role: int, time: float, cause: int, kind: int, event_time: float
) -> int:
    """Append a turn, and give the new count."""
    turn = turns[n_turns]
    turn.item = item
    turn.role = role
    turn.time = time
    turn.cause = cause
    turn.kind = kind
    turn.event_time = event_time
    return n_turns + 1
