"""A bounded, weighted sample of past items, each with the inputs that it had when it came."""

from typing import NamedTuple

import numpy as np

from belated.compiled import inline, kernel
from belated.compiled.random import uniform
from belated.features.step import POSITIVE, RETRACTION, SCORE, lengthened
from belated.io.archive import require_sound
from belated.learners.hindsight.casebook import is_before_retraction
from belated.learners.hindsight.risk import sigmoid
from belated.learners.hindsight.sharp.timing import N_HAZARDS

# So many items with an event are kept, and so many in all. Beyond a few others for each event, more add little.
_MOST_EVENTS = 9_000
_MOST_ENTRIES = 24_000
_OTHERS_TO_AN_EVENT = 4
_LEAST_OTHERS = 4_096
# With thousands of inputs, the sample is smaller.
_MOST_VALUES = 50_000_000
# An item is kept by how far its score was from its label, to this power. The few negatives that look like events
# are what sharpens the top of the ranking, and a uniform sample would hold hardly any of them.
_SURPRISE_POWER = 0.6
# The least surprise: a share of the event rate for an item with no event, and a plain number for one with an event.
_LEAST_SURPRISE_OF_OTHERS = 0.3
_LEAST_SURPRISE_OF_EVENTS = 0.05

# What each member of Hindsight said of an item when it came, as log-odds; NaN before that member starts.
MEMO = np.dtype([("time", np.float64), ("cautious", np.float64), ("additive", np.float64), ("sharp", np.float64)])
ENTRY = np.dtype(
    [
        *MEMO.descr,
        ("item", np.int64),
        ("delay", np.float64),  # infinite while there is no event within the horizon
        ("draw", np.float64),  # uniform in (0, 1]; the entry stays while this is below `inclusion`
        ("inclusion", np.float64),  # the probability of having been kept so far
        ("is_new", np.int32),  # whether its bins, margin and timing are still to be computed
        ("new_events", np.int32),  # 1 for an event that has come since the last thinning, and -1 for a retraction
    ]
)


class Store(NamedTuple):
    """What kernels need to add to a `Sample`."""

    entries: np.ndarray
    inputs: np.ndarray
    horizon: float
    seed: int


class Sample:
    """A priority sample by recency and surprise. Events are sampled apart, and each brings its item back.

    Attributes:
        size: The number of entries, which are the first rows of each array.
        margins: For each entry, what the trees add to its log-odds.
        timing_odds: For each entry whose horizon has not ended, the odds of its reverse hazards.
    """

    def __init__(self, width: int, horizon: float, seed: int) -> None:
        self.horizon = horizon
        self.seed = int(seed)
        self.size = 0
        self.most_entries = min(_MOST_ENTRIES, _MOST_VALUES // width)
        self.entries = np.zeros(2, ENTRY)
        self.inputs = np.zeros((2, width), np.float32)
        self.bins = np.zeros((2, width), np.uint8)
        self.margins = np.zeros(2)
        self.timing_odds = np.zeros((2, N_HAZARDS))

    def add(self, turns: np.ndarray, inputs: np.ndarray, memos: np.ndarray) -> None:
        """Take in each item that is scored, and each again that has its event within the horizon or loses it."""
        self.size = _add(self.with_room(len(turns)), self.size, turns, inputs, memos)

    def with_room(self, n_turns: int) -> Store:
        """Its arrays, once they have room for so many more entries."""
        if len(self.entries) <= self.size + n_turns:
            for name, array in self._columns().items():
                setattr(self, name, lengthened(array, self.size + n_turns + 1))
        return Store(self.entries, self.inputs, float(self.horizon), self.seed)

    def thin(self, n_items: int, half_life: float, event_rate: float) -> None:
        """Drop the entries that an event has replaced, and then the least recent, surprising and lucky ones."""
        entries = self.entries[: self.size]
        has_event = entries["delay"] < np.inf
        is_kept = np.ones(self.size, bool)
        if (is_retraction := entries["new_events"] < 0).any():
            is_kept = ~is_before_retraction(entries["item"], is_retraction)
        is_kept &= has_event | ~np.isin(entries["item"], entries["item"][is_kept & (entries["new_events"] > 0)])
        entries["new_events"] = 0
        events = np.flatnonzero(is_kept & has_event)
        others = np.flatnonzero(is_kept & ~has_event)
        room_for_events = min(len(events), self.most_entries * _MOST_EVENTS // _MOST_ENTRIES)
        wanted_others = max(_LEAST_OTHERS, _OTHERS_TO_AN_EVENT * room_for_events)
        room_for_others = min(self.most_entries - room_for_events, wanted_others)
        importance = recency_of(entries["item"], n_items, half_life) * _surprise(entries, event_rate)
        for rows, room in ((events, room_for_events), (others, room_for_others)):
            if len(rows) > room:
                priority = importance[rows] / entries["draw"][rows]
                cut = np.partition(priority, -room - 1)[-room - 1]
                entries["inclusion"][rows] = np.minimum(entries["inclusion"][rows], importance[rows] / cut)
                is_kept[rows] = priority > cut
        self._keep(is_kept)

    def growing(self) -> dict[str, np.ndarray]:
        is_new = self.entries["is_new"][: self.size] > 0
        self.margins[: self.size][is_new] = 0
        self.bins[: self.size][is_new] = 0
        self.timing_odds[: self.size][is_new] = 0
        return {f"sample_{name}": array[: self.size] for name, array in self._columns().items()}

    def restore(self, grown: dict[str, np.ndarray], n_bins: int) -> None:
        self.size = len(grown["sample_entries"])
        for name, empty in self._columns().items():
            array = grown[f"sample_{name}"]
            require_sound(array.shape == (self.size, *empty.shape[1:]))
            setattr(self, name, np.concatenate([array, empty[:2]]))
        require_sound(self.bins < n_bins)

    def _columns(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in ("entries", "inputs", "bins", "margins", "timing_odds")}

    def _keep(self, is_kept: np.ndarray) -> None:
        """The last entries move into the holes, so that most stay where they are."""
        self.size = int(np.count_nonzero(is_kept))
        holes = np.flatnonzero(~is_kept[: self.size])
        last = self.size + np.flatnonzero(is_kept[self.size :])
        for array in self._columns().values():
            array[holes] = array[last]


def recency_of(items: np.ndarray, n_items: int, half_life: float) -> np.ndarray:
    return np.exp2(np.maximum((items - n_items) / half_life, -500))


def _surprise(entries: np.ndarray, event_rate: float) -> np.ndarray:
    """By the score that each item got when it came, so it never changes with what the sample teaches."""
    log_odds = np.where(np.isnan(entries["sharp"]), entries["cautious"], entries["sharp"])
    chance = np.nan_to_num(sigmoid(log_odds), nan=event_rate)
    of_others = chance + _LEAST_SURPRISE_OF_OTHERS * event_rate
    of_events = 1 - chance + _LEAST_SURPRISE_OF_EVENTS
    return np.where(entries["delay"] < np.inf, of_events, of_others) ** _SURPRISE_POWER


@kernel
def _add(store: Store, size: int, turns: np.ndarray, inputs: np.ndarray, memos: np.ndarray) -> int:
    return append(store, size, turns, inputs, memos)


@inline
def append(store: Store, size: int, turns: np.ndarray, inputs: np.ndarray, memos: np.ndarray) -> int:
    """`Sample.add`, which gives the new size."""
    entries, kept_inputs, horizon, seed = store
    for index in range(len(turns)):
        turn = turns[index]
        memo = memos[turn.item & (len(memos) - 1)]
        delay = max(turn.event_time - memo.time, 0.0)
        new_events = int(turn.role == POSITIVE) - int(turn.cause == RETRACTION)
        if turn.role == SCORE or (new_events and delay <= horizon):
            entry = entries[size]
            entry.time = memo.time
            entry.cautious = memo.cautious
            entry.additive = memo.additive
            entry.sharp = memo.sharp
            entry["item"] = turn.item
            entry.delay = delay if turn.role == POSITIVE else np.inf
            entry.draw = 1 - uniform(seed, turn.item)
            entry.inclusion = 1.0
            entry.is_new = 1
            entry.new_events = new_events
            for column in range(inputs.shape[1]):
                kept_inputs[size, column] = inputs[index, column]
            size += 1
    return size
