"""Trees whose nodes hold a value for each part of the horizon, and their predictions."""

import numpy as np

from belated.compiled import Record, allocating_kernel, inline, kernel
from belated.learners.hindsight.sharp.exposure import N_PARTS

DEPTH = 5
N_LEAVES = 2**DEPTH
ROOT = 1
# Node n has the children 2n and 2n + 1. Bit b of `right_bins` says that bin b goes right; with none, all go left.
TREE = np.dtype(
    [
        ("input", np.uint32, N_LEAVES),
        ("right_bins", np.uint64, N_LEAVES),
        ("value", np.float64, (2 * N_LEAVES, N_PARTS)),
    ]
)


@inline
def goes_right(right_bins: np.uint64, bin: np.uint8) -> np.uint64:
    return (right_bins >> np.uint64(bin)) & np.uint64(1)


@inline
def _child(tree: Record, node: np.uint64, bins: np.ndarray) -> np.uint64:
    return node + node + goes_right(tree.right_bins[node], bins[tree.input[node]])


@kernel
def find_leaves(trees: np.ndarray, index: int, bins: np.ndarray, leaves: np.ndarray) -> None:
    """Each row's leaf in one tree. A level at a time, so that the rows' steps overlap in the processor."""
    tree = trees[index]
    for row in range(len(leaves)):
        leaves[row] = ROOT
    for _ in range(DEPTH):
        for row in range(len(leaves)):
            leaves[row] = _child(tree, np.uint64(leaves[row]), bins[row])


@kernel
def add_leaf_values(trees: np.ndarray, index: int, leaves: np.ndarray, sign: float, margins: np.ndarray) -> None:
    values = trees[index].value
    for row in range(len(leaves)):
        for part in range(N_PARTS):
            margins[row, part] += sign * values[leaves[row], part]


@allocating_kernel
def predict_margins(trees: np.ndarray, bins: np.ndarray) -> np.ndarray:
    """What all the trees add, for each row and part."""
    margins = np.zeros((len(bins), N_PARTS))
    leaves = np.empty(len(bins), np.uint8)
    for index in range(len(trees)):
        find_leaves(trees, index, bins, leaves)
        add_leaf_values(trees, index, leaves, 1.0, margins)
    return margins


@allocating_kernel
def path_effects(trees: np.ndarray, bins: np.ndarray, part_weights: np.ndarray) -> np.ndarray:
    """For each row and input, how far the splits on that input moved the value, as a weighted mean over the parts."""
    effects = np.zeros(bins.shape)
    for row in range(len(bins)):
        for tree in trees:
            node = np.uint64(ROOT)
            for _ in range(DEPTH):
                child = _child(tree, node, bins[row])
                for part in range(N_PARTS):
                    change = tree.value[child, part] - tree.value[node, part]
                    effects[row, tree.input[node]] += part_weights[row, part] * change
                node = child
    return effects
