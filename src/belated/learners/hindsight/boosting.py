"""Histogram-based gradient boosting of small trees, for what the curves miss. `risk.TREE` gives a tree's layout."""

import numpy as np

from belated.compiled import Record, allocating_kernel, inline, kernel
from belated.compiled.arrays import zeros
from belated.learners.hindsight.risk import DEPTH, N_LEAVES, ROOT

# Each side of a split needs a greater sum of hessians than this, which is about one expected event.
_MIN_CHILD_HESSIAN = 1.0

# Bin 0 holds missing values. Bin b holds the z-scores up to _LOWEST_EDGE + b × _BIN_WIDTH, and the two outer bins
# take the tails as well. The middle bin is centred on 0. Fixed edges let a row be binned once, when it arrives.
_N_BINS = 18
_MISSING_BIN = 0
_BIN_WIDTH = 1 / 3
_LOWEST_EDGE = -17 / 6
# As the last bin that goes left, this sends every row left.
_NO_SPLIT = _N_BINS

# The last axis of a histogram, and of the nodes' sums.
_GRADIENT, _HESSIAN = range(2)


@kernel
def store_and_bin(new: np.ndarray, places: np.ndarray, z_scores: np.ndarray, bins: np.ndarray) -> None:
    """Write `new` rows of z-scores to their `places` in `z_scores` (feature, place) and `bins` (place, feature)."""
    for row, place in enumerate(places):
        for feature in range(len(z_scores)):
            z = new[row, feature]
            z_scores[feature, place] = z
            if np.isnan(z):
                bins[place, feature] = _MISSING_BIN
            else:
                unbounded_bin = np.ceil((z - _LOWEST_EDGE) * (1 / _BIN_WIDTH))
                bins[place, feature] = min(max(unbounded_bin, 1), _N_BINS - 1)


@allocating_kernel
def add_outputs(trees: np.ndarray, index: int, z_scores: np.ndarray, sign: float, outputs: np.ndarray) -> None:
    """Add `sign` times the output of tree `index` to each row of `outputs`. `z_scores` is (feature, row)."""
    tree = trees[index]
    nodes = zeros(len(outputs), np.uint8)
    _put_at_root(nodes)
    for _ in range(DEPTH):
        for row, node in enumerate(nodes):
            goes_right = z_scores[tree.feature[node], row] > tree.threshold[node]
            nodes[row] = 2 * node + goes_right
    for row, leaf in enumerate(nodes):
        outputs[row] += sign * (tree.value[leaf] - tree.value[ROOT])


@allocating_kernel
def grow(
    trees: np.ndarray,
    index: int,
    bins: np.ndarray,
    rows: np.ndarray,
    features: np.ndarray,
    gradient: np.ndarray,
    hessian: np.ndarray,
    l2_penalty: float,
) -> None:
    """Overwrite tree `index` with a new one, grown depth by depth on a subsample of `rows` and `features`.

    `bins` is (row, feature), and covers all rows. `gradient` and `hessian` have a value for each of `rows`.
    """
    tree = trees[index]
    nodes = zeros(len(rows), np.uint8)
    _put_at_root(nodes)
    sums = zeros((2 * N_LEAVES, 2), np.float64)
    last_left_bin = zeros(N_LEAVES, np.int64)
    histograms = zeros((N_LEAVES, len(features), _N_BINS, 2), np.float64)
    for depth in range(DEPTH):
        # Only the root and left children are counted. A right child's histogram is its parent's less its sibling's.
        for at, row in enumerate(rows):
            if depth == 0 or nodes[at] % 2 == 0:
                _add_row(histograms[nodes[at]], bins[row], features, gradient[at], hessian[at])
        for node in range(1 << depth, 2 << depth):
            if depth > 0 and node % 2 == 1:
                _subtract_sibling(histograms, node)
            column, split_bin = _best_split(histograms[node], l2_penalty)
            _record_sums(histograms[node], column, split_bin, node, sums)
            last_left_bin[node] = split_bin
            tree.feature[node] = features[column]
            tree.threshold[node] = _threshold(split_bin)
        for at, row in enumerate(rows):
            parent = nodes[at]
            goes_right = bins[row, tree.feature[parent]] > last_left_bin[parent]
            nodes[at] = 2 * parent + goes_right
    _set_values(tree, sums, l2_penalty)


@inline
def _put_at_root(nodes: np.ndarray) -> None:
    for row in range(len(nodes)):
        nodes[row] = ROOT


@inline
def _add_row(histogram: np.ndarray, bins: np.ndarray, features: np.ndarray, gradient: float, hessian: float) -> None:
    for column in range(len(features)):
        bin_ = bins[np.uint32(features[column])]  # an unsigned index spares Numba's check for a negative one
        histogram[column, bin_, _GRADIENT] += gradient
        histogram[column, bin_, _HESSIAN] += hessian


@inline
def _subtract_sibling(histograms: np.ndarray, right: int) -> None:
    for column in range(histograms.shape[1]):
        for bin_ in range(_N_BINS):
            for axis in range(2):
                of_parent = histograms[right // 2, column, bin_, axis]
                histograms[right, column, bin_, axis] = of_parent - histograms[right - 1, column, bin_, axis]


@inline
def _sum_bins(histogram: np.ndarray, column: int, n_bins: int) -> tuple[float, float]:
    """The gradient and hessian in a column's first `n_bins` bins. Over all bins, any column gives the node's totals."""
    gradient = 0.0
    hessian = 0.0
    for bin_ in range(n_bins):
        gradient += histogram[column, bin_, _GRADIENT]
        hessian += histogram[column, bin_, _HESSIAN]
    return gradient, hessian


@inline
def _leaf_gain(gradient: float, hessian: float, l2_penalty: float) -> float:
    """Twice what a leaf with these sums adds to the penalised log-likelihood, to second order."""
    return gradient * gradient / (hessian + l2_penalty)


@inline
def _best_split(histogram: np.ndarray, l2_penalty: float) -> tuple[int, int]:
    """The column and the last bin that goes left in the split of greatest gain. The bin is _NO_SPLIT if none gains."""
    gradient, hessian = _sum_bins(histogram, 0, _N_BINS)
    best_gain = _leaf_gain(gradient, hessian, l2_penalty)
    best_column = 0
    best_bin = _NO_SPLIT
    for column in range(len(histogram)):
        left_gradient = 0.0
        left_hessian = 0.0
        for bin_ in range(_N_BINS - 1):
            left_gradient += histogram[column, bin_, _GRADIENT]
            left_hessian += histogram[column, bin_, _HESSIAN]
            right_gradient = gradient - left_gradient
            right_hessian = hessian - left_hessian
            left_gain = _leaf_gain(left_gradient, left_hessian, l2_penalty)
            gain = left_gain + _leaf_gain(right_gradient, right_hessian, l2_penalty)
            if gain > best_gain and min(left_hessian, right_hessian) > _MIN_CHILD_HESSIAN:
                best_gain = gain
                best_column = column
                best_bin = bin_
    return best_column, best_bin


@inline
def _record_sums(histogram: np.ndarray, column: int, last_left_bin: int, node: int, sums: np.ndarray) -> None:
    """Write the sums of gradients and hessians for a node and for the two children that its split makes."""
    gradient, hessian = _sum_bins(histogram, 0, _N_BINS)
    left_gradient, left_hessian = _sum_bins(histogram, column, min(last_left_bin + 1, _N_BINS))
    sums[node, _GRADIENT] = gradient
    sums[node, _HESSIAN] = hessian
    sums[2 * node, _GRADIENT] = left_gradient
    sums[2 * node, _HESSIAN] = left_hessian
    sums[2 * node + 1, _GRADIENT] = gradient - left_gradient
    sums[2 * node + 1, _HESSIAN] = hessian - left_hessian


@inline
def _threshold(last_left_bin: int) -> float:
    """The z-score above which a row goes right. A missing value exceeds no threshold, so it always goes left."""
    if last_left_bin == _NO_SPLIT:
        return np.inf
    if last_left_bin == _MISSING_BIN:
        return -np.inf
    return _LOWEST_EDGE + last_left_bin * _BIN_WIDTH


@inline
def _set_values(tree: Record, sums: np.ndarray, l2_penalty: float) -> None:
    """Give each leaf its Newton step, and each inner node the mean of its children, weighted by their hessians."""
    for leaf in range(N_LEAVES, 2 * N_LEAVES):
        tree.value[leaf] = sums[leaf, _GRADIENT] / (sums[leaf, _HESSIAN] + l2_penalty)
    for node in range(N_LEAVES - 1, 0, -1):
        right_share = sums[2 * node + 1, _HESSIAN] / (sums[node, _HESSIAN] + 1e-12)
        tree.value[node] = (1 - right_share) * tree.value[2 * node] + right_share * tree.value[2 * node + 1]
