"""Small boosted trees for what the curves miss. The oldest tree keeps giving way to a new one."""

import numpy as np

from belated.compiled import Record, allocating_kernel, inline, kernel
from belated.learners.hindsight.risk import DEPTH

_LEAST_CURVATURE = 1.0
# Bin 0 holds missing values. The rest cut the standard scores evenly.
_BINS, _BIN_WIDTH, _LOWEST = 18, 1 / 3, -17 / 6


@kernel
def file_scores(new: np.ndarray, places: np.ndarray, scores: np.ndarray, bins: np.ndarray) -> None:
    """Put rows of scores at their places in `scores`, which is (feature, row), and in `bins`, which is not."""
    for row, place in enumerate(places):
        for feature in range(len(scores)):
            z = scores[feature, place] = new[row, feature]
            bins[place, feature] = (
                0 if np.isnan(z) else min(max(np.ceil((z - _LOWEST) * (1 / _BIN_WIDTH)), 1), _BINS - 1)
            )


@inline
def _threshold(last_left_bin: int) -> float:
    return _LOWEST + last_left_bin * _BIN_WIDTH if last_left_bin else -np.inf


@allocating_kernel
def add_outputs(trees: np.ndarray, index: int, scores: np.ndarray, sign: float, outputs: np.ndarray) -> None:
    """Add one tree's outputs, or take them away. `scores` is (feature, row)."""
    tree, nodes = trees[index], np.ones(len(outputs), np.uint8)
    for _ in range(DEPTH):
        for row, node in enumerate(nodes):
            nodes[row] = 2 * node + (scores[tree.feature[node], row] > tree.threshold[node])
    for row, node in enumerate(nodes):
        outputs[row] += sign * (tree.value[node] - tree.value[1])


@allocating_kernel
def grow(
    trees: np.ndarray,
    index: int,
    bins: np.ndarray,
    rows: np.ndarray,
    features: np.ndarray,
    gradient: np.ndarray,
    curvature: np.ndarray,
    penalty: float,
) -> None:
    """Fit tree `index`, a level at a time, on some rows and features. `bins` is (row, feature)."""
    tree, nodes = trees[index], np.ones(len(rows), np.uint8)
    sums, last_left = np.zeros((2 ** (DEPTH + 1), 2)), np.zeros(2**DEPTH, np.int64)
    histograms = np.zeros((2**DEPTH, len(features), _BINS, 2))
    for depth in range(DEPTH):
        for at, row in enumerate(rows):
            if depth == 0 or nodes[at] % 2 == 0:  # a right child's histogram is its parent's less the left's
                _count(histograms[nodes[at]], bins[row], features, gradient[at], curvature[at])
        for node in range(2**depth, 2 ** (depth + 1)):
            if depth and node % 2:
                _subtract(histograms[node // 2].ravel(), histograms[node - 1].ravel(), histograms[node].ravel())
            column, last_left[node] = _best_split(histograms[node], sums, node, penalty)
            tree.feature[node] = features[column]
            tree.threshold[node] = _threshold(last_left[node]) if last_left[node] < _BINS else np.inf
        for at, row in enumerate(rows):
            nodes[at] = 2 * nodes[at] + (bins[row, tree.feature[nodes[at]]] > last_left[nodes[at]])
    _set_values(tree, sums, penalty)


@inline
def _count(histogram: np.ndarray, bins: np.ndarray, features: np.ndarray, gradient: float, curvature: float) -> None:
    for column in range(len(features)):
        cell = bins[np.uint32(features[column])]
        histogram[column, cell, 0] += gradient
        histogram[column, cell, 1] += curvature


@inline
def _subtract(whole: np.ndarray, part: np.ndarray, rest: np.ndarray) -> None:
    for cell in range(len(whole)):
        rest[cell] = whole[cell] - part[cell]


@inline
def _best_split(histogram: np.ndarray, sums: np.ndarray, node: int, penalty: float) -> tuple[int, int]:
    """The column and the last bin that goes left, past them all if no split gains. Sets the sums too."""
    gradient = curvature = 0.0
    for cell in range(_BINS):
        gradient, curvature = gradient + histogram[0, cell, 0], curvature + histogram[0, cell, 1]
    best, best_column, best_cell = gradient**2 / (curvature + penalty), 0, _BINS
    left_gradient, left_curvature = gradient, curvature
    for column in range(len(histogram)):
        pull = weight = 0.0
        for cell in range(_BINS - 1):
            pull, weight = pull + histogram[column, cell, 0], weight + histogram[column, cell, 1]
            gain = pull**2 / (weight + penalty) + (gradient - pull) ** 2 / (curvature - weight + penalty)
            if gain > best and min(weight, curvature - weight) > _LEAST_CURVATURE:
                best, best_column, best_cell, left_gradient, left_curvature = gain, column, cell, pull, weight
    sums[node, 0], sums[node, 1] = gradient, curvature
    sums[2 * node, 0], sums[2 * node, 1] = left_gradient, left_curvature
    sums[2 * node + 1, 0], sums[2 * node + 1, 1] = gradient - left_gradient, curvature - left_curvature
    return best_column, best_cell


@inline
def _set_values(tree: Record, sums: np.ndarray, penalty: float) -> None:
    for node in range(2 ** (DEPTH + 1) - 1, 0, -1):
        if node >= 2**DEPTH:
            tree.value[node] = sums[node, 0] / (sums[node, 1] + penalty)
        else:
            right = sums[2 * node + 1, 1] / (sums[node, 1] + 1e-12)
            tree.value[node] = (1 - right) * tree.value[2 * node] + right * tree.value[2 * node + 1]
