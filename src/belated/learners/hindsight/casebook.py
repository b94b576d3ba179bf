"""The training sample: a bounded, weighted sample of the past, to which a late event brings its item back."""

from typing import Any, NamedTuple

import numpy as np

from belated.compiled import lanes

# The delay of a new entry that takes back its item's event.
TAKEN_BACK = -1.0
# Events may fill this share of the casebook however many other items there are, and any room that those leave.
_EVENT_SHARE = 3 / 8
# Keeps the recency weight of a very old entry above 0.
_MAX_HALVINGS = 500


class Entries(NamedTuple):
    """The rows of the casebook's table, each with a value for every place."""

    item: np.ndarray  # the item's number in the stream
    time: np.ndarray
    delay: np.ndarray  # infinite while there is no event
    uniform_draw: np.ndarray  # in (0, 1], drawn once, on entry; 0 in a place that was never filled
    inclusion_probability: np.ndarray  # of having been kept so far; 0 in a free place


_INCLUSION_ROW = Entries._fields.index("inclusion_probability")


class Casebook:
    """Two priority samples that favour recent items: one of those with an event, and one of those without.

    They are sampled apart so that rare events are all kept. Weighting each entry by the inverse of its inclusion
    probability makes a sum over the casebook an unbiased estimate of that over the stream.

    Args:
        width: The length of a row of features.
        size: The most entries that it holds.
    """

    def __init__(self, width: int, size: int) -> None:
        self.size = size
        self.table = np.zeros((len(Entries._fields), lanes.padded(size)))
        self.values = np.zeros((lanes.padded(size), width))
        self._set_extent(0)

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        """A copy of a view is no view of the copy."""
        vars(self).update(attributes)
        self._set_extent(len(self._entries.item))

    def entries(self) -> Entries:
        """Views of the table up to the last place that was ever filled, rounded up to whole lanes."""
        return self._entries

    def restore(self) -> None:
        """Count the places that were ever filled, once the table has been loaded."""
        self._set_extent(int(np.count_nonzero(Entries(*self.table).uniform_draw)))

    def n_events_within(self, horizon: float) -> int:
        entries = self.entries()
        return int(np.count_nonzero((entries.delay <= horizon) & (entries.inclusion_probability > 0)))

    def add(self, new: np.ndarray, values: np.ndarray, half_life: float, random: np.random.Generator) -> np.ndarray:
        """Take in new entries, sample the whole down to size, and return the places of the new ones that were kept.

        Args:
            new: A column for each entry, whose three rows are its item, time and delay.
            values: A row of features for each.
            half_life: The number of later items that halves an entry's priority.
            random: The source of the uniform draws.
        """
        old = self.entries()
        n_old = len(old.item)
        uniform_draw = 1 - random.random(len(values))
        new_table = np.concatenate([new, [uniform_draw, np.ones(len(values))]])
        table = np.concatenate([self.table[:, :n_old], new_table], axis=1)
        candidates = Entries(*table)
        if (is_retraction := candidates.delay == TAKEN_BACK).any():
            candidates.inclusion_probability[is_before_retraction(candidates.item, is_retraction)] = 0
            candidates.delay[is_retraction] = np.inf
        _drop_superseded(candidates, n_old)
        self._sample_to_size(candidates, half_life)

        old.inclusion_probability[:] = candidates.inclusion_probability[:n_old]
        [kept] = (candidates.inclusion_probability[n_old:] > 0).nonzero()
        [free_places] = (self.table[_INCLUSION_ROW] == 0).nonzero()
        places = free_places[: len(kept)]
        self.table[:, places] = table.take(n_old + kept, axis=1)
        self.values[places] = values.take(kept, axis=0)
        if len(places) and places[-1] >= n_old:
            self._set_extent(int(places[-1]) + 1)
        return places

    def _set_extent(self, n_ever_filled: int) -> None:
        self._entries = Entries(*self.table[:, : lanes.padded(n_ever_filled)])

    def _sample_to_size(self, candidates: Entries, half_life: float) -> None:
        """Share the room between the entries with and without an event, and sample each group down to its share."""
        is_included = candidates.inclusion_probability > 0
        if np.count_nonzero(is_included) <= self.size:
            return
        has_event = candidates.delay < np.inf
        [events] = (is_included & has_event).nonzero()
        [others] = (is_included & ~has_event).nonzero()
        most_events = max(int(self.size * _EVENT_SHARE), self.size - len(others))
        room_for_events = min(len(events), most_events)
        _priority_sample(candidates, events, room_for_events, half_life)
        _priority_sample(candidates, others, self.size - room_for_events, half_life)


def is_before_retraction(items: np.ndarray, is_retraction: np.ndarray) -> np.ndarray:
    """Which entries are followed by a retraction for the same item. At least one entry is a retraction."""
    last_first = np.flatnonzero(is_retraction)[::-1]
    retracted, firsts = np.unique(items[last_first], return_index=True)
    places = np.minimum(np.searchsorted(retracted, items), len(retracted) - 1)
    return (retracted[places] == items) & (np.arange(len(items)) < last_first[firsts][places])


def _drop_superseded(candidates: Entries, n_old: int) -> None:
    """Drop the "no event yet" entry of each item whose event is among the entries after the first `n_old`."""
    is_event = (candidates.delay[n_old:] < np.inf) & (candidates.inclusion_probability[n_old:] > 0)
    items_with_event = candidates.item[n_old:][is_event].astype(np.int64)
    if len(items_with_event):
        # A table of the items from the first of them to the last, with a "no" at each end for all others.
        before_first = items_with_event.min() - 1
        has_event = np.zeros(items_with_event.max() - before_first + 2, bool)
        has_event[items_with_event - before_first] = True
        is_superseded = has_event.take(candidates.item.astype(np.int64) - before_first, mode="clip")
        candidates.inclusion_probability[is_superseded & (candidates.delay == np.inf)] = 0


def _priority_sample(entries: Entries, rows: np.ndarray, room: int, half_life: float) -> None:
    """Keep the `room` of `rows` with the highest priority, and update the inclusion probabilities of all of them.

    An entry's priority is its recency weight over its uniform draw. The highest priority that is dropped is the
    threshold, and an entry had a probability of min(1, weight / threshold) of exceeding it.
    """
    if len(rows) <= room:
        return
    item = entries.item[rows]
    recency = np.exp2(np.maximum((item - item.max()) / half_life, -_MAX_HALVINGS))
    priority = recency / entries.uniform_draw[rows]
    threshold = np.partition(priority, -room - 1)[-room - 1]
    probability = np.minimum(entries.inclusion_probability[rows], recency / threshold)
    entries.inclusion_probability[rows] = probability * (priority > threshold)
