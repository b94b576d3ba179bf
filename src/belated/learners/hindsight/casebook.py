"""A bounded, weighted sample of the past, to which a late event brings its item back."""

from typing import NamedTuple

import numpy as np

from belated.compiled import lanes


class Entries(NamedTuple):
    """The rows of the casebook's table. New entries come with the first three."""

    item: np.ndarray
    time: np.ndarray
    delay: np.ndarray  # infinite while there is no event
    ticket: np.ndarray  # uniform in (0, 1]; the entry stays while this is below `chance`
    chance: np.ndarray  # of having been kept so far; 0 in a free place


class Casebook:
    """Items with and without an event are sampled apart, so that rare events are all kept.

    Each sample is a priority sample by recency. An entry counts for 1 / `chance` items, which keeps sums unbiased.
    """

    def __init__(self, width: int, size: int) -> None:
        self.size = size
        self.table = np.zeros((len(Entries._fields), lanes.padded(size)))
        self.values = np.zeros((lanes.padded(size), width))

    def entries(self) -> Entries:
        """Those up to the last place that was ever filled, in whole lanes."""
        return Entries(*self.table[:, : lanes.padded(int(np.count_nonzero(Entries(*self.table).ticket)))])

    def add(self, new: np.ndarray, values: np.ndarray, half_life: float, random: np.random.Generator) -> np.ndarray:
        """Take entries in, thin the whole to size, and give the places that changed hands."""
        old, count = self.entries(), len(values)
        new = np.vstack([new, 1 - random.random(count), np.ones(count)])
        both = Entries(*np.hstack([self.table[:, : len(old.item)], new]))
        has_event = both.delay < np.inf
        if len(upgraded := both.item[len(old.item) :][has_event[len(old.item) :]].astype(np.int64)):
            both.chance[~has_event & np.isin(both.item.astype(np.int64), upgraded)] = 0
        events, others = (np.flatnonzero(side & (both.chance > 0)) for side in (has_event, ~has_event))
        room_for_events = min(len(events), max(self.size * 3 // 8, self.size - len(others)))
        for rows, room in ((events, room_for_events), (others, self.size - room_for_events)):
            if len(rows) > room:
                both.chance[rows] = _thin(both, rows, room, half_life)
        old.chance[:], new[-1] = np.split(both.chance, [len(old.item)])
        kept = np.flatnonzero(new[-1])
        places = np.flatnonzero(Entries(*self.table).chance == 0)[: len(kept)]
        self.table[:, places], self.values[places] = new[:, kept], values[kept]
        return places


def _thin(entries: Entries, rows: np.ndarray, room: int, half_life: float) -> np.ndarray:
    """New chances for `rows`, of which `room` are not 0."""
    item = entries.item[rows]
    recency = np.exp2(np.maximum((item - item.max()) / half_life, -500))
    priority = recency / entries.ticket[rows]
    cut = np.partition(priority, -room - 1)[-room - 1]
    return np.minimum(entries.chance[rows], recency / cut) * (priority > cut)
