"""The ensemble's member for thresholds and interactions: extremely randomised trees on undersampled rows."""

from typing import Annotated, NamedTuple, Self

import numpy as np
from scipy.special import logit

from belated.compiled import allocating_kernel, inline
from belated.compiled.random import mix, uniform
from belated.io.archive import require_sound

_TREES = 200
_MAX_SAMPLE = 2_000  # of each class, for each tree
_MAX_IMBALANCE = 3
_MAX_TRIES = 32
_SMALLEST_LEAF = 2
# A node's columns. A leaf has no left child, and its value is its share of positives.
_FEATURE, _VALUE, _LEFT = 0, 1, 2


class ExtraTrees(NamedTuple):
    """The nodes of all trees in one array. A child comes after its parent, and a right child after the left."""

    nodes: Annotated[np.ndarray, "nodes 3"]
    roots: Annotated[np.ndarray, "trees"]

    @classmethod
    def fit(
        cls, X: np.ndarray, y: np.ndarray, weights: np.ndarray, random: np.random.RandomState
    ) -> tuple[Self, np.ndarray]:
        """The member, and each training row's score from the trees that did not see it."""
        classes = np.flatnonzero(y), np.flatnonzero(~y)
        size = min(_MAX_SAMPLE, _MAX_IMBALANCE * min(map(len, classes)))
        samples = np.hstack(
            [
                random.choice(rows, (_TREES, min(len(rows), size)), p=weights[rows] / weights[rows].sum())
                for rows in classes
            ]
        )
        tries, key = min(_MAX_TRIES, max(3, X.shape[1])), random.randint(2**31)
        columns, labels = np.ascontiguousarray(X.T), y.astype(np.int64)
        nodes, roots = _grow_trees(columns, labels, samples, tries, key)
        member = cls(nodes, roots)
        return member, member.score(X, samples)

    def score(self, X: np.ndarray, excluded: np.ndarray | None = None) -> np.ndarray:
        excluded = np.zeros((len(self.roots), 0), int) if excluded is None else excluded
        return logit(0.02 + 0.96 * _mean_leaf(self.nodes, self.roots, np.require(X, float, ("C", "W")), excluded))

    def check(self, n_columns: int) -> None:
        feature, left, places = self.nodes[:, _FEATURE], self.nodes[:, _LEFT], np.arange(len(self.nodes))
        require_sound((left == 0) | ((left >= places + 1) & (left + 1 < len(places))))
        require_sound(feature >= 0, feature < n_columns, self.roots >= 0, self.roots < len(places))


@allocating_kernel
def _grow_trees(
    columns: np.ndarray, y: np.ndarray, samples: np.ndarray, tries: int, key: int
) -> tuple[np.ndarray, np.ndarray]:
    nodes, roots = np.zeros((samples.size + len(samples), 3)), np.empty(len(samples))
    spans = np.empty((len(nodes), 2), np.int64)
    n_nodes = 0
    for tree in range(len(samples)):
        roots[tree] = n_nodes
        n_nodes = _grow_tree(columns, y, samples[tree], tries, key, nodes, spans, n_nodes)
    return nodes[:n_nodes].copy(), roots


@inline
def _grow_tree(
    columns: np.ndarray,
    y: np.ndarray,
    rows: np.ndarray,
    tries: int,
    key: int,
    nodes: np.ndarray,
    spans: np.ndarray,
    root: int,
) -> int:
    """Breadth first; each node's rows are a span of `rows`, which is reordered as it goes. Gives the next free node."""
    spans[root, 0], spans[root, 1] = 0, len(rows)
    node, end = root, root + 1
    while node < end:
        first, last = spans[node, 0], spans[node, 1]
        feature, value = _best_split(columns, y, rows[first:last], tries, mix(key, node))
        nodes[node, _VALUE] = value
        if feature >= 0:
            middle = first + _partition(columns[feature], rows[first:last], value)
            nodes[node, _FEATURE], nodes[node, _LEFT] = feature, end
            spans[end, 0], spans[end, 1], spans[end + 1, 0], spans[end + 1, 1] = first, middle, middle, last
            end += 2
        node += 1
    return end


@inline
def _best_split(columns: np.ndarray, y: np.ndarray, rows: np.ndarray, tries: int, key: np.uint64) -> tuple[int, float]:
    """The purest of some random splits, as its feature and threshold; or -1 and the share of positives."""
    positives = 0
    for row in rows:
        positives += y[row]
    best_purity, best_feature, best_value = 0.0, -1, positives / len(rows)
    for attempt in range(tries if 0 < positives < len(rows) and len(rows) >= 2 * _SMALLEST_LEAF else 0):
        feature = int(uniform(key, 2 * attempt) * len(columns))
        low, high = np.inf, -np.inf
        for row in rows:
            low, high = min(low, columns[feature, row]), max(high, columns[feature, row])
        threshold, left, left_positives = low + (high - low) * uniform(key, 2 * attempt + 1), 0, 0
        for row in rows:
            goes_left = columns[feature, row] <= threshold
            left, left_positives = left + goes_left, left_positives + goes_left * y[row]
        if min(left, len(rows) - left) >= _SMALLEST_LEAF:
            purity = left_positives**2 / left + (positives - left_positives) ** 2 / (len(rows) - left)
            if purity > best_purity:
                best_purity, best_feature, best_value = purity, feature, threshold
    return best_feature, best_value


@inline
def _partition(column: np.ndarray, rows: np.ndarray, threshold: float) -> int:
    left = 0
    for place in range(len(rows)):
        row = rows[place]
        rows[place], rows[left] = rows[left], row
        left += column[row] <= threshold
    return left


@allocating_kernel
def _mean_leaf(nodes: np.ndarray, roots: np.ndarray, X: np.ndarray, excluded: np.ndarray) -> np.ndarray:
    totals, counts, last_excluded_by = np.full(len(X), 0.5), np.ones(len(X)), np.full(len(X), -1)
    for tree in range(len(roots)):
        for row in excluded[tree]:
            last_excluded_by[row] = tree
        for row in range(len(X)):
            if last_excluded_by[row] != tree:
                node = int(roots[tree])
                while nodes[node, _LEFT]:
                    node = int(nodes[node, _LEFT]) + (X[row, int(nodes[node, _FEATURE])] > nodes[node, _VALUE])
                totals[row] += nodes[node, _VALUE]
                counts[row] += 1
    return totals / counts
