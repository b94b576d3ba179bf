"""The order in which commits landed, and when.

A commit lands with the first-parent commit that brought it in, its lander, at that one's committer time. So merging an
old branch adds to the end, and leaves the past as it was. An imported history keeps the dates that it had.
"""

from collections.abc import Callable, Iterator, Sequence
from time import time as wall_clock
from typing import NamedTuple

from belated.git.history.store import Store
from belated.git.units import DAY

# So many later landers are asked whether a date is true.
WITNESSES = 100
# A date that is less far ahead than this only holds the clock still for a moment.
_TOLERANCE = 7 * DAY
_FEW_WITNESSES = 10


class Slot(NamedTuple):
    """A commit's place in time.

    Attributes:
        landing: The number of its lander. In an imported history, that is its lander there.
        imported_by: The lander that imported it, or 0.
    """

    number: int
    clock: int
    landing: int
    imported_by: int


def landing_clocks(times: Sequence[int], clock: int) -> list[int]:
    """The clock at each of some landers, from their dates. It never goes back, and does not follow a stray date."""
    clocks = []
    for place, time in enumerate(times):
        if time > clock + _TOLERANCE:
            time = _believed(time, clock, times[place + 1 : place + 1 + WITNESSES])
        clock = max(clock, time)
        clocks.append(clock)
    return clocks


def _believed(time: int, clock: int, later: Sequence[int]) -> int:
    """A date that leaps ahead, unless most later ones are before it, or it has not come yet."""
    witnesses = [each for each in later if each >= clock]
    earlier = [each for each in witnesses if each < time - _TOLERANCE]
    is_to_come = time > wall_clock() + _TOLERANCE and len(witnesses) < _FEW_WITNESSES
    if 2 * len(earlier) > len(witnesses) or is_to_come:
        return min(earlier, default=clock or time)
    return time


class Arranger:
    """Gives slots to the commits that new landers bring in.

    Args:
        find_slot: That of a commit which had landed before, or None.
    """

    def __init__(self, store: Store, find_slot: Callable[[int], Slot | None]) -> None:
        self._store = store
        self._find_slot = find_slot
        self._slots: dict[int, Slot] = {}

    def land(self, lander: int, clock: int, imported_by: int = 0) -> Iterator[Slot]:
        """A lander's ancestors that have not landed, parents first, and then itself."""
        sides = self._store.node(lander).parents[1:]
        brought = self._brought_in(sides)
        if brought and self._is_import(brought, is_inner=bool(imported_by)):
            for side in sides:
                yield from self._import(side, clock, imported_by or lander)
            brought = []
        for number in [*brought, lander]:
            self._slots[number] = Slot(number, clock, lander, imported_by)
            yield self._slots[number]

    def _import(self, tip: int, latest: int, importer: int) -> Iterator[Slot]:
        landers = []
        while tip and self._slot(tip) is None:
            landers.append(tip)
            tip = self._store.node(tip).parent
        landers.reverse()
        start = self._slot(tip) if tip else None
        clocks = landing_clocks([self._store.node(each).time for each in landers], start.clock if start else 0)
        for lander, clock in zip(landers, clocks, strict=True):
            yield from self.land(lander, min(clock, latest), importer)

    def _is_import(self, brought: list[int], is_inner: bool) -> bool:
        """Whether the commits have a root of their own, or only carry on a history that was imported before."""
        parents = [self._store.node(number).parents for number in brought]
        if not all(parents):
            return True
        forks = (self._slot(parent) for some in parents for parent in some)
        return not is_inner and all(fork.imported_by for fork in forks if fork)

    def _brought_in(self, tips: Sequence[int]) -> list[int]:
        order = []
        seen = set()
        stack = [(tip, False) for tip in reversed(tips)]
        while stack:
            number, has_parents_done = stack.pop()
            if has_parents_done:
                order.append(number)
            elif number not in seen and self._slot(number) is None:
                seen.add(number)
                stack.append((number, True))
                stack += ((parent, False) for parent in reversed(self._store.node(number).parents))
        return order

    def _slot(self, number: int) -> Slot | None:
        return self._slots.get(number) or self._find_slot(number)
