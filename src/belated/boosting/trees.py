"""Trees on binned inputs, and their predictions."""

import numpy as np

from belated.compiled import Record, allocating_kernel, inline, kernel
from belated.compiled.arrays import zeros

DEPTH = 5
N_LEAVES = 2**DEPTH
ROOT = 1
# Node n has the children 2n and 2n + 1. Bit b of `right_bins` says that bin b goes right; with none, all go left.
TREE = np.dtype(
    [("input", np.uint32, N_LEAVES), ("right_bins", np.uint64, N_LEAVES), ("value", np.float64, 2 * N_LEAVES)]
)
# Rows pass through all the trees so many at a time, which keeps them in the processor's cache.
_ROWS_IN_A_BLOCK = 256


@inline
def goes_right(right_bins: np.uint64, bin: np.uint8) -> np.uint64:
    return (right_bins >> np.uint64(bin)) & np.uint64(1)


@inline
def _child(tree: Record, node: np.uint64, bins: np.ndarray) -> np.uint64:
    return node + node + goes_right(tree.right_bins[node], bins[tree.input[node]])


@inline
def _descend(tree: Record, bins: np.ndarray, leaves: np.ndarray) -> None:
    """A level at a time, so that the rows' steps overlap in the processor."""
    for row in range(len(bins)):
        leaves[row] = _child(tree, np.uint64(ROOT), bins[row])
    for _ in range(DEPTH - 1):
        for row in range(len(bins)):
            leaves[row] = _child(tree, np.uint64(leaves[row]), bins[row])


@kernel
def find_leaves(trees: np.ndarray, index: int, bins: np.ndarray, leaves: np.ndarray) -> None:
    """Each row's leaf in one tree."""
    _descend(trees[index], bins, leaves)


@kernel
def add_leaf_values(trees: np.ndarray, index: int, leaves: np.ndarray, sign: float, margins: np.ndarray) -> None:
    values = trees[index].value
    for row in range(len(leaves)):
        margins[row] += sign * values[leaves[row]]


@inline
def add_margins(trees: np.ndarray, bins: np.ndarray, leaves: np.ndarray, margins: np.ndarray) -> None:
    """Add what all the trees give each row. `leaves` is room for one to each."""
    for tree in trees:
        _descend(tree, bins, leaves)
        for row in range(len(bins)):
            margins[row] += tree.value[leaves[row]]


def predict_margins(trees: np.ndarray, bins: np.ndarray) -> np.ndarray:
    """What all the trees add, for each row."""
    margins = np.zeros(len(bins))
    _add_margins_by_block(trees, bins, np.empty(_ROWS_IN_A_BLOCK, np.uint8), margins)
    return margins


@kernel
def _add_margins_by_block(trees: np.ndarray, bins: np.ndarray, leaves: np.ndarray, margins: np.ndarray) -> None:
    for start in range(0, len(bins), len(leaves)):
        add_margins(trees, bins[start : start + len(leaves)], leaves, margins[start:])


@allocating_kernel
def path_effects(trees: np.ndarray, bins: np.ndarray) -> np.ndarray:
    """For each row and input, how far the splits on that input moved the value."""
    effects = zeros(bins.shape, np.float64)
    for row in range(len(bins)):
        for tree in trees:
            node = np.uint64(ROOT)
            for _ in range(DEPTH):
                child = _child(tree, node, bins[row])
                effects[row, tree.input[node]] += tree.value[child] - tree.value[node]
                node = child
    return effects
