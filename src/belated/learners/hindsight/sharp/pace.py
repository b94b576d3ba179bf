"""When the additive member and the trees start, and how often they are refitted. All of it is counted in items."""

from enum import Enum, auto

import numpy as np

_EARLIEST_START = 256
_EARLIEST_START_OF_TREES = 2_048
_START_OF_TREES_WITH_CATEGORIES = 4_096  # their many histories take more items to sift
# On numbers alone, what they add to the cautious member is mostly interactions. So both wait for so many items for
# each pair of features, up to a limit.
_ITEMS_FOR_A_PAIR = 128
LATEST_START = 16_384
# A refit comes after this share of the items so far, within bounds: often enough to follow a drift, and seldom
# enough to keep the cost of an item flat.
_SHARE_BETWEEN_REFITS = 1 / 60
_FEWEST_BETWEEN_REFITS = 384
_MOST_BETWEEN_REFITS = 4_096
_MOST_GROWTH_BETWEEN_REFITS = 1 / 8
# Refits are this many times further apart while the trees have yet to earn their cost. Histories of categories soon go
# stale, so with those they get the benefit of the doubt.
_SLOWER_WHILE_LEVEL = 6
_SLOWER_WHILE_BEHIND = 20


class Standing(Enum):
    """How the trees have done beside the other members, on items that none had learnt from."""

    BEHIND = auto()
    LEVEL = auto()
    AHEAD = auto()


def first_refit(n_features: int, has_categories: bool) -> int:
    if has_categories:
        return _EARLIEST_START
    return min(max(_ITEMS_FOR_A_PAIR * n_features**2 // 2, _EARLIEST_START_OF_TREES), LATEST_START)


def start_of_trees(has_categories: bool) -> int:
    return _START_OF_TREES_WITH_CATEGORIES if has_categories else _EARLIEST_START_OF_TREES


def next_refit(n_items: int, has_categories: bool, standing: Standing, half_life_after_drift: float) -> int:
    """After one at this count of items. It comes within the half-life that a drift has left."""
    interval = np.clip(_SHARE_BETWEEN_REFITS * n_items, _FEWEST_BETWEEN_REFITS, _MOST_BETWEEN_REFITS)
    interval = min(interval, _MOST_GROWTH_BETWEEN_REFITS * n_items)
    if standing is Standing.BEHIND:
        interval *= _SLOWER_WHILE_BEHIND
    elif standing is Standing.LEVEL and not has_categories:
        interval *= _SLOWER_WHILE_LEVEL
    return int(n_items + min(interval, max(half_life_after_drift, _FEWEST_BETWEEN_REFITS)))
