"""Taking a batch of turns down a tree to their leaves."""

import numpy as np

from belated.compiled import Record, inline, kernel
from belated.features.step import SCORE
from belated.learners.bagging.leaves import ROOT

# The rows of the room for a batch. A visit is a turn that one tree takes part in.
VISITS = 0  # their turns, in order
LEAVES = 1  # by the turn's place in the batch
_SORTED = 2  # and the next: the visits as they are sorted into nodes, in turns from one row to the other
_WAITING = 4  # a stack of the nodes that routing has yet to come to
_WAITING_STOPS = 5  # where the visits of each end
_WAITING_ROWS = 6  # and which row they are in
ROWS_OF_ROOM = 7


@inline
def list_visits(turns: np.ndarray, weights: np.ndarray, tree: np.uint64, room: np.ndarray) -> np.uint64:
    """List the turns that a tree takes part in, and count them."""
    count = np.uint64(0)
    for turn in range(np.uint64(len(turns))):
        # A branch on random weights would often be mispredicted, so an unwanted visit is overwritten.
        room[VISITS, count] = turn
        room[_SORTED, count] = turn
        count += np.uint64((turns[turn].role == SCORE) | (weights[turn, tree] > 0))
    return count


@inline
def route(nodes: np.ndarray, rows: np.ndarray, n_visits: np.uint64, room: np.ndarray) -> None:
    """Find each visit's leaf. They all go down the tree together, so that the processor need not guess at each."""
    room[_WAITING, 0] = ROOT
    room[_WAITING_STOPS, 0] = n_visits
    room[_WAITING_ROWS, 0] = _SORTED
    n_waiting = 1
    start = np.uint64(0)
    while n_waiting:
        n_waiting -= 1
        node = room[_WAITING, n_waiting]
        stop = np.uint64(room[_WAITING_STOPS, n_waiting])
        source = room[_WAITING_ROWS, n_waiting]
        while nodes[node].left and start < stop:
            target = np.uint32(source ^ 1)
            values = rows[:, nodes[node].feature]
            # A loop for each rule is much shorter than one for both.
            if nodes[node].missing_goes_right:
                middle = _partition(values, nodes[node].threshold, True, room[source], room[target], start, stop)
            else:
                middle = _partition(values, nodes[node].threshold, False, room[source], room[target], start, stop)
            left = nodes[node].left
            room[_WAITING, n_waiting] = left + 1
            room[_WAITING_STOPS, n_waiting] = stop
            room[_WAITING_ROWS, n_waiting] = target
            n_waiting += int((start < middle) & (middle < stop))
            node = np.uint32(left + (middle == start))
            stop = stop if middle == start else middle
            source = target
        for place in range(start, stop):
            room[LEAVES, room[source, place]] = node
        start = stop


@inline
def _partition(
    values: np.ndarray,
    threshold: float,
    missing_goes_right: bool,
    source: np.ndarray,
    target: np.ndarray,
    start: np.uint64,
    stop: np.uint64,
) -> np.uint64:
    """Copy a span of visits with those that go left first, and say where they end."""
    front = start
    back = stop - np.uint64(1)
    for place in range(start, stop):
        turn = source[place]
        goes_right = np.uint64(_goes_right(values[turn], threshold, missing_goes_right))
        target[front] = turn
        target[back] = turn
        front += np.uint64(1) - goes_right
        back -= goes_right
    return front


@kernel
def find_leaves(nodes: np.ndarray, rows: np.ndarray, leaves: np.ndarray) -> None:
    """For each tree and each of a few rows, the row's leaf. The rows go down one by one."""
    for tree in range(len(nodes)):
        for row in range(len(rows)):
            node = np.uint32(ROOT)
            while nodes[tree, node].left:
                node = child(nodes[tree, node], rows[row])
            leaves[tree, row] = node


@inline
def child(node: Record, row: np.ndarray) -> np.uint32:
    """The index of the child that a row goes to."""
    return np.uint32(node.left + _goes_right(row[node.feature], node.threshold, node.missing_goes_right))


@inline
def _goes_right(value: float, threshold: float, missing_goes_right: bool) -> bool:
    return not value <= threshold if missing_goes_right else value > threshold
