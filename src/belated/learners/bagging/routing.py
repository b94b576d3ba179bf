"""Taking turns down a tree to their leaves.

At the top of a tree, where each node gets many turns, all the turns pass each node in lanes. Below that, a node
partitions its own.
"""

import numpy as np

from belated.compiled import Record, inline, kernel, lanes
from belated.compiled.lanes import store, where
from belated.learners.bagging.leaves import ROOT

# The top of a tree is the nodes that its first 15 splits made.
TOP_NODES = 31
TURNS_AT_ONCE = 2 * lanes.WIDTH
_load = lanes.loader(TURNS_AT_ONCE)
_full = lanes.filler(TURNS_AT_ONCE)


@inline
def transpose(rows: np.ndarray, columns: np.ndarray) -> None:
    for turn in range(len(rows)):
        for feature in range(len(columns)):
            columns[feature, turn] = rows[turn, feature]


@inline
def descend_top(nodes: np.ndarray, columns: np.ndarray, reached: np.ndarray) -> None:
    """Fill `reached` with the last node of the top that each turn comes to. `columns` has a row for each feature."""
    for start in range(0, len(reached), TURNS_AT_ONCE):
        store(reached, start, _full(ROOT))
    for index in range(min(len(nodes), TOP_NODES)):  # a parent comes before its children
        node = nodes[index]
        if not 0 < node.left < TOP_NODES - 1:
            continue
        values = columns[node.feature]
        threshold = node.threshold
        missing_goes_right = node.missing_goes_right
        to_left = float(node.left - index)
        for start in range(0, len(reached), TURNS_AT_ONCE):
            if missing_goes_right:
                move = where(_load(values, start) <= threshold, to_left, to_left + 1)
            else:
                move = where(_load(values, start) > threshold, to_left + 1, to_left)
            at = _load(reached, start)
            is_elsewhere = at - index
            store(reached, start, at + where(is_elsewhere, 0.0, move))


@inline
def partition(node: Record, rows: np.ndarray, visits: np.ndarray, spare: np.ndarray) -> int:
    """Put the visits that go left before those that go right, each side in its order. Count those that go left."""
    values = rows[:, node.feature]
    # A loop for each rule is much shorter than one for both.
    if node.missing_goes_right:
        n_left = _set_aside(values, node.threshold, True, visits, spare)
    else:
        n_left = _set_aside(values, node.threshold, False, visits, spare)
    for place in range(n_left, np.uint64(len(visits))):
        visits[place] = spare[place - n_left]
    return np.int64(n_left)  # type: ignore[return-value]


@inline
def _set_aside(
    values: np.ndarray, threshold: float, missing_goes_right: bool, visits: np.ndarray, spare: np.ndarray
) -> np.uint64:
    """Move the visits that go right into `spare`, close up the rest, and count those."""
    n_right = np.uint64(0)  # unsigned, so that Numba does not check it for being negative
    for place in range(np.uint64(len(visits))):
        turn = visits[place]
        # A branch would often be mispredicted, so the turn goes both ways, and the wrong copy is overwritten.
        visits[place - n_right] = turn
        spare[n_right] = turn
        n_right += np.uint64(_goes_right(values[turn], threshold, missing_goes_right))
    return np.uint64(len(visits)) - n_right


@kernel
def find_leaves(nodes: np.ndarray, rows: np.ndarray, leaves: np.ndarray) -> None:
    """For each tree and each of a few rows, the row's leaf. The rows go down one by one."""
    for tree in range(len(nodes)):
        for row in range(len(rows)):
            index = np.uint32(ROOT)
            while nodes[tree, index].left:
                node = nodes[tree, index]
                goes_right = _goes_right(rows[row, node.feature], node.threshold, node.missing_goes_right)
                index = np.uint32(node.left + goes_right)
            leaves[tree, row] = index


@inline
def _goes_right(value: float, threshold: float, missing_goes_right: bool) -> bool:
    return not value <= threshold if missing_goes_right else value > threshold
