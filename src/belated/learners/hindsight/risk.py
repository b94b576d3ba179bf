"""The risk of an item: a curve for each feature plus small trees, all over the features' standard scores."""

import numpy as np

from belated.compiled import Lanes, inline, kernel, lanes
from belated.compiled.lanes import WIDTH, load, store, where

MAX_SCORE = 4.0
# The rows of `scaling`. A feature's score is (arcsinh((x − origin) / unit) − centre) / spread.
_ORIGIN, _UNIT, _CENTRE, _SPREAD = range(4)

# A feature's curve has three terms: its score, a bend that is near 0 on average, and whether it is missing.
N_TERMS = 3
_BEND_SCALE, _BEND_CENTRE = 0.6, 0.8

N_TREES = 32
DEPTH = 4
# Node 1 is the root, and node n has the children 2n and 2n + 1. A node's value is its rows' mean output.
TREE = np.dtype(
    [("feature", np.uint64, 2**DEPTH), ("threshold", np.float64, 2**DEPTH), ("value", np.float64, 2 ** (DEPTH + 1))]
)
_NOWHERE = np.empty((0, 0))


class Risk:
    """Log-odds up to a constant. A typical item has about 0. Rows are padded to `width`, in whole lanes."""

    def __init__(self, width: int) -> None:
        self.scaling = np.zeros((4, width))
        self.scaling[[_UNIT, _SPREAD]] = 1
        self.slopes = np.zeros((N_TERMS, width))
        self.trees = np.zeros(N_TREES, TREE)

    def rescale(self, sample: np.ndarray) -> None:
        """Amounts and counts get a log scale. Features of either sign keep theirs, with the tails pulled in."""
        ordered = np.sort(sample.T, axis=1)
        is_amount = _quantiles(ordered, 0.03) >= 0
        origin = np.where(is_amount, 0, np.nan_to_num(_quantiles(ordered, 0.5)))
        gaps = abs(ordered - origin[:, None])
        gaps[gaps < 1e-100] = np.nan
        unit = np.nan_to_num(_quantiles(np.sort(gaps, axis=1), np.where(is_amount, 0.05, 0.75)), nan=1.0)
        known = ~np.isnan(ordered)
        scores, counts = np.arcsinh((ordered - origin[:, None]) / unit[:, None]), np.maximum(known.sum(axis=1), 1)
        centre = scores.sum(axis=1, where=known) / counts
        spread = np.sqrt(np.square(scores - centre[:, None]).sum(axis=1, where=known) / counts)
        self.scaling[:] = origin, unit, centre, np.where(spread > 1e-12, spread, 1.0)

    def assess(self, rows: np.ndarray, by_feature: np.ndarray = _NOWHERE) -> tuple[np.ndarray, np.ndarray]:
        """The rows' standard scores, and their risk in two parts: the curves' and the trees'.

        `by_feature` receives each feature's share of the risk.
        """
        scores, parts = np.empty(rows.shape), np.empty((len(rows), 2))
        _assess(self.scaling, self.slopes, self.trees, rows, scores, parts, by_feature)
        return scores, parts


def _quantiles(ordered: np.ndarray, share: float | np.ndarray) -> np.ndarray:
    """Of each sorted row, leaving out the NaNs at its end."""
    places = np.count_nonzero(~np.isnan(ordered), axis=1) * share
    return ordered[np.arange(len(ordered)), places.astype(int)]


@inline
def term(z: Lanes, which: int) -> Lanes:
    if which == 2:
        return 1 - lanes.present(z)
    return where(lanes.present(z), z if which == 0 else _BEND_SCALE * (lanes.absolute(z) - _BEND_CENTRE), 0.0)


@inline
def _standard_scores(scaling: np.ndarray, x: Lanes, start: int) -> Lanes:
    u = (x - load(scaling[_ORIGIN], start)) / load(scaling[_UNIT], start)
    size = lanes.minimum(lanes.absolute(u), 1e100)
    arcsinh = where(u < 0, -1.0, 1.0) * lanes.log(size + lanes.sqrt(size * size + 1))
    z = (arcsinh - load(scaling[_CENTRE], start)) / load(scaling[_SPREAD], start)
    return where(lanes.present(x), lanes.minimum(lanes.maximum(z, -MAX_SCORE), MAX_SCORE), x)


@kernel
def _assess(
    scaling: np.ndarray,
    slopes: np.ndarray,
    trees: np.ndarray,
    rows: np.ndarray,
    scores: np.ndarray,
    parts: np.ndarray,
    by_feature: np.ndarray,
) -> None:
    for row in range(len(rows)):
        total = lanes.full(0.0)
        for start in range(0, rows.shape[1], WIDTH):
            z, curve = _standard_scores(scaling, load(rows[row], start), start), lanes.full(0.0)
            for which in range(N_TERMS):
                curve += load(slopes[which], start) * term(z, which)
            store(scores[row], start, z)
            total += curve
            if len(by_feature):
                store(by_feature[row], start, curve)
        parts[row, 0] = lanes.total(total)
    for row in range(len(rows)):
        from_trees = 0.0
        for tree in trees:
            node = np.uint64(1)
            for _ in range(DEPTH):
                feature, parent = tree.feature[node], node
                node = node + node + np.uint64(scores[row, feature] > tree.threshold[node])
                if len(by_feature):
                    by_feature[row, feature] += tree.value[node] - tree.value[parent]
            from_trees += tree.value[node] - tree.value[1]
        parts[row, 1] = from_trees


def sigmoid(log_odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.clip(log_odds, -700, 36)))
