"""A live run's ids: which item each names, and the events that came before their items."""

from collections import OrderedDict, deque
from collections.abc import Iterable
from typing import Any

import numpy as np

from belated.data.features import is_missing
from belated.errors import InputError

MAX_ID_LENGTH = 1_000


def as_id(id: Any) -> str:
    """Ids are text, so 7, 7.0 and "7" are one id, and "007" another."""
    if isinstance(id, float) and id.is_integer():
        id = int(id)
    text = id if type(id) is str else "" if is_missing(id) else str(id)
    if not 0 < len(text) <= MAX_ID_LENGTH:
        raise InputError(f"An id must have from 1 to {MAX_ID_LENGTH:,} characters, not {repr(id)[:80]}.")
    return text


def as_ids(ids: Iterable[Any]) -> list[str]:
    if isinstance(ids, str):
        raise InputError("ids must be a sequence of ids, not one id.")
    texts = []
    for row, id in enumerate(ids.tolist() if isinstance(ids, np.ndarray) else ids):
        try:
            texts.append(as_id(id))
        except InputError as error:
            raise InputError(f"Row {row}: {error}") from None
    return texts


class Ledger:
    """It may still hold ids that the schedule has forgotten, since it clears those out only now and then."""

    def __init__(self, memory: int, first: int = 0, ids: Iterable[str] = (), early: Iterable[Any] = ()) -> None:
        self.memory, self.ids, self.first = memory, deque(ids), first
        self.count = first + len(self.ids)
        self.items = dict(zip(self.ids, range(first, self.count), strict=True))
        # For each id that has an event and no item: its time, and how many items there were when it came.
        self.early = OrderedDict((str(id), (float(time), int(count))) for id, time, count in early)

    def add(self, ids: list[str]) -> None:
        self.items.update(zip(ids, range(self.count, self.count + len(ids)), strict=True))
        self.ids.extend(ids)
        self.count += len(ids)

    def forget_before(self, first: int) -> None:
        for item in range(self.first, first):
            if self.items[id := self.ids.popleft()] == item:  # or the id was used again
                del self.items[id]
        self.first = max(first, self.first)

    def keep_early(self, id: str, time: float) -> bool:
        """Keep an event for an item to come, and say whether it was the first for that id."""
        known = self.early.get(id)
        self.early[id] = (time, self.count) if known is None else (min(time, known[0]), known[1])
        return known is None

    def expire_early(self) -> int:
        """Drop and count the events that have waited for `memory` items, and any past that many."""
        before = len(self.early)
        while self.early and (
            len(self.early) > self.memory or self.count - next(iter(self.early.values()))[1] >= self.memory
        ):
            self.early.popitem(last=False)
        return before - len(self.early)
