"""A live run's ids: which item each names, and the events that came before their items."""

from collections import OrderedDict, deque
from collections.abc import Iterable
from typing import Any, NamedTuple

from belated.stream import endings


class EarlyEvent(NamedTuple):
    """The news of an item that has not come, as times and kinds; and how many items there were at the first of it."""

    news: tuple[tuple[float, int], ...]
    items_then: int


class Ledger:
    """It may still hold ids that the schedule has forgotten, since it clears those out only now and then.

    Attributes:
        first, count: `ids` names the items from `first` up to `count`, which is the number of all items so far.
    """

    def __init__(
        self, memory: int, first: int = 0, ids: Iterable[str] = (), early: Iterable[tuple[str, Any, int]] = ()
    ) -> None:
        self.memory = memory
        self.ids = deque(ids)
        self.first = first
        self.count = first + len(self.ids)
        self.items = dict(zip(self.ids, range(first, self.count), strict=True))
        self.early = OrderedDict(
            (str(id), EarlyEvent(tuple((float(time), int(kind)) for time, kind in news), int(count)))
            for id, news, count in early
        )

    def __deepcopy__(self, memo: dict) -> Ledger:
        """Ids never change, and copying each of a million would take seconds."""
        twin = Ledger(self.memory)
        twin.first = self.first
        twin.count = self.count
        twin.ids = self.ids.copy()
        twin.items = self.items.copy()
        twin.early = self.early.copy()
        return twin

    def add(self, ids: list[str]) -> None:
        self.items.update(zip(ids, range(self.count, self.count + len(ids)), strict=True))
        self.ids.extend(ids)
        self.count += len(ids)

    def add_one(self, id: str) -> None:
        self.items[id] = self.count
        self.ids.append(id)
        self.count += 1

    def forget_before(self, first: int) -> None:
        for item in range(self.first, first):
            id = self.ids.popleft()
            if self.items[id] == item:  # or the id was used again
                del self.items[id]
        self.first = max(first, self.first)

    def renumbered(self) -> Ledger:
        """The same ids, with the first of them as item 0."""
        early = ((id, event.news, event.items_then - self.first) for id, event in self.early.items())
        return Ledger(self.memory, 0, self.ids, early)

    def keep_early(self, id: str, time: float, kind: int) -> int:
        """Keep a piece of news for an item to come. Gives the answer of `endings.take_news`."""
        known = self.early.get(id, EarlyEvent((), self.count))
        ending = endings.OPEN.copy()
        for earlier in known.news:
            endings.take_news_of_one(ending, *earlier)
        answer = endings.take_news_of_one(ending, time, kind)
        if news := endings.news_of(id, ending[0]):
            self.early[id] = known._replace(news=tuple((each.time, each.kind) for each in news))
        return endings.REPEATED if known.news and answer == endings.TAKEN and kind != endings.RETRACTED else answer

    def expire_early(self) -> int:
        """Drop and count the events that have waited for `memory` items, and any past that many."""
        before = len(self.early)
        while self.early:
            oldest = next(iter(self.early.values()))
            if len(self.early) <= self.memory and self.count - oldest.items_then < self.memory:
                break
            self.early.popitem(last=False)
        return before - len(self.early)
