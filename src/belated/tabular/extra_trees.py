"""The ensemble's member for thresholds and interactions: extremely randomised trees on undersampled rows."""

from typing import Annotated, NamedTuple, Self

import numpy as np
from scipy.special import logit

from belated.compiled import allocating_kernel, inline, unrolled
from belated.compiled.random import mix, uniform
from belated.io.archive import require_sound
from belated.tabular.training import Training, deal_folds, resample

# The groups are dealt into folds several times. Each fold is left out of a bag, on which several trees grow.
_DEALS = 16
_DEALS_IF_LARGE = 8
_FOLDS = 4
_TREES_IN_A_BAG = 3
_MOST_OF_A_CLASS = 2_000  # in a bag
_MOST_IMBALANCE = 3
# All the trees together see at most about so many rows, so a large table gets fewer trees.
_MOST_ROWS_IN_ALL = 250_000
_MOST_TRIES = 32
_SMALLEST_LEAF = 2
# Keeps the log-odds of a pure leaf finite.
_LEAST_SHARE = 0.02
# A node's columns. A leaf has no left child, and its value is its share of positives.
_FEATURE = 0
_VALUE = 1
_LEFT = 2


class ExtraTrees(NamedTuple):
    """The nodes of all trees in one array. A child comes after its parent, and a right child after the left."""

    nodes: Annotated[np.ndarray, "nodes 3"]
    roots: Annotated[np.ndarray, "trees"]

    @classmethod
    def fit(cls, training: Training, random: np.random.RandomState) -> tuple[Self, np.ndarray]:
        """The member, and each training row's score from the trees that did not see its group."""
        columns = np.ascontiguousarray(training.X.T)
        labels = training.y.astype(np.int64)
        tries = min(_MOST_TRIES, max(3, len(columns)))
        most_of_a_class = min(_MOST_OF_A_CLASS, _MOST_IMBALANCE * training.n_rarer)
        sizes = [max(min(len(rows) * (_FOLDS - 1) // _FOLDS, most_of_a_class), 1) for rows in training.classes()]
        most_deals = _DEALS_IF_LARGE if training.is_large else _DEALS
        n_deals = np.clip(_MOST_ROWS_IN_ALL // (sum(sizes) * _FOLDS * _TREES_IN_A_BAG), 1, most_deals)
        bags = []
        held_out_total = np.zeros(len(labels))
        for _ in range(n_deals):
            folds = deal_folds(training.y, training.groups, _FOLDS, random)
            for fold in range(_FOLDS):
                is_out = folds == fold
                sample = _sample(training, ~is_out, sizes, random)
                bag = cls(*_grow_trees(columns, labels, sample, _TREES_IN_A_BAG, tries, random.randint(2**31)))
                held_out_total[is_out] += bag._leaf_totals(training.X[is_out])
                bags.append(bag)
        return cls._joined(bags), _log_odds(held_out_total, n_deals * _TREES_IN_A_BAG)

    def score(self, X: np.ndarray) -> np.ndarray:
        return _log_odds(self._leaf_totals(X), len(self.roots))

    def check(self, n_columns: int) -> None:
        """Refuse saved nodes that would lead compiled code astray."""
        feature = self.nodes[:, _FEATURE]
        left = self.nodes[:, _LEFT]
        places = np.arange(len(self.nodes))
        require_sound((left == 0) | ((left >= places + 1) & (left + 1 < len(places))))
        require_sound(feature >= 0, feature < n_columns, self.roots >= 0, self.roots < len(places))

    @classmethod
    def _joined(cls, bags: list[Self]) -> Self:
        starts = np.cumsum([0, *(len(bag.nodes) for bag in bags[:-1])])
        nodes = np.concatenate([bag.nodes for bag in bags])
        nodes[:, _LEFT] += (nodes[:, _LEFT] > 0) * np.repeat(starts, [len(bag.nodes) for bag in bags])
        return cls(nodes, np.concatenate([bag.roots + start for bag, start in zip(bags, starts, strict=True)]))

    def _leaf_totals(self, X: np.ndarray) -> np.ndarray:
        return _sum_leaves(self.nodes, self.roots, np.array(X.T, float, order="C"))


def _sample(training: Training, is_in_bag: np.ndarray, sizes: list[int], random: np.random.RandomState) -> np.ndarray:
    """So many rows of each class, if the bag has any of it."""
    candidates = (rows[is_in_bag[rows]] for rows in training.classes())
    sized = zip(candidates, sizes, strict=True)
    return np.concatenate([resample(rows, training.weights, size, random) for rows, size in sized if len(rows)])


def _log_odds(leaf_totals: np.ndarray, n_trees: int) -> np.ndarray:
    share = (leaf_totals + 0.5) / (n_trees + 1)
    return logit(_LEAST_SHARE + (1 - 2 * _LEAST_SHARE) * share)


@allocating_kernel
@unrolled
def _grow_trees(
    columns: np.ndarray, y: np.ndarray, rows: np.ndarray, n_trees: int, tries: int, key: int
) -> tuple[np.ndarray, np.ndarray]:
    """The nodes and the roots. Trees grow breadth first, and each node's rows are a span of `rows`."""
    nodes = np.zeros((n_trees * (len(rows) + 1), 3))
    roots = np.empty(n_trees)
    starts = np.empty(len(nodes), np.int64)
    stops = np.empty(len(nodes), np.int64)
    values = np.empty(len(rows))
    labels = np.empty(len(rows), np.int64)
    node = 0
    for tree in range(n_trees):
        roots[tree] = node
        starts[node] = 0
        stops[node] = len(rows)
        free = node + 1
        while node < free:
            own_rows = rows[starts[node] : stops[node]]
            feature, value = _best_split(columns, y, own_rows, tries, mix(key, node), values, labels)
            nodes[node, _VALUE] = value
            if feature >= 0:
                nodes[node, _FEATURE] = feature
                nodes[node, _LEFT] = free
                middle = starts[node] + _partition(columns[feature], own_rows, value)
                starts[free] = starts[node]
                stops[free] = middle
                starts[free + 1] = middle
                stops[free + 1] = stops[node]
                free += 2
            node += 1
    return nodes[:node].copy(), roots


@inline
def _best_split(
    columns: np.ndarray,
    y: np.ndarray,
    rows: np.ndarray,
    tries: int,
    key: np.uint64,
    values: np.ndarray,
    labels: np.ndarray,
) -> tuple[int, float]:
    """The purest of some random splits, as its feature and threshold; or -1 and the share of positives.

    `values` and `labels` are room for those of the rows, side by side.
    """
    n_rows = len(rows)
    n_positives = 0
    for place in range(n_rows):
        labels[place] = y[np.uint64(rows[place])]
        n_positives += labels[place]
    best_purity = 0.0
    best_feature = -1
    best_value = n_positives / n_rows
    if n_positives == 0 or n_positives == n_rows or n_rows < 2 * _SMALLEST_LEAF:
        return best_feature, best_value
    for attempt in range(tries):
        feature = int(uniform(key, 2 * attempt) * len(columns))
        low = np.inf
        high = -np.inf
        for place in range(n_rows):
            value = columns[feature, np.uint64(rows[place])]
            values[place] = value
            low = value if value < low else low
            high = value if value > high else high
        if low == high:
            continue
        threshold = low + (high - low) * uniform(key, 2 * attempt + 1)
        n_left = 0
        n_left_positives = 0
        for place in range(n_rows):
            goes_left = values[place] <= threshold
            n_left += goes_left
            n_left_positives += goes_left * labels[place]
        n_right = n_rows - n_left
        if min(n_left, n_right) >= _SMALLEST_LEAF:
            purity = n_left_positives**2 / n_left + (n_positives - n_left_positives) ** 2 / n_right
            if purity > best_purity:
                best_purity = purity
                best_feature = feature
                best_value = threshold
    return best_feature, best_value


@inline
def _partition(column: np.ndarray, rows: np.ndarray, threshold: float) -> int:
    """Put the rows at or below the threshold first, and count them."""
    n_left = np.uint64(0)
    for place in range(len(rows)):
        row = rows[place]
        rows[place] = rows[n_left]
        rows[n_left] = row
        n_left += np.uint64(column[np.uint64(row)] <= threshold)
    return np.int64(n_left)  # type: ignore[return-value]


@allocating_kernel
@unrolled
def _sum_leaves(nodes: np.ndarray, roots: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Each row's leaves, summed. All rows go down a tree together, which spares a branch for each row at each node."""
    n_rows = columns.shape[1]
    totals = np.zeros(n_rows)
    rows = np.arange(n_rows)
    # A stack of the right children still to visit, and their spans of `rows`. Each has a row of its own.
    waiting = np.empty(n_rows + 1, np.int64)
    stops = np.empty(n_rows + 1, np.int64)
    for root in roots:
        waiting[0] = int(root)
        stops[0] = n_rows
        depth = 1
        start = 0
        while depth:
            depth -= 1
            node = waiting[depth]
            stop = stops[depth]
            while nodes[node, _LEFT]:
                left = int(nodes[node, _LEFT])
                middle = start + _partition(columns[int(nodes[node, _FEATURE])], rows[start:stop], nodes[node, _VALUE])
                if start < middle < stop:
                    waiting[depth] = left + 1
                    stops[depth] = stop
                    depth += 1
                node = left if middle > start else left + 1
                stop = middle if middle > start else stop
            for row in rows[start:stop]:
                totals[np.uint64(row)] += nodes[node, _VALUE]
            start = stop
    return totals
