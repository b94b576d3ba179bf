"""The ensemble's member for larger tables: gradient-boosted trees, one model for each fold that is held out."""

from typing import Annotated, NamedTuple, Self

import numpy as np
from scipy.special import logit

from belated.boosting import binning, growing, trees
from belated.compiled import kernel, lanes
from belated.compiled.lanes import WIDTH
from belated.io.archive import require_sound
from belated.tabular.training import Training, deal_folds

# With fewer rows in a class it adds nothing to the other members.
_LEAST_OF_EACH_CLASS = 50
_FOLDS = 5
_LEARNING_RATE = 0.08
_L2_PENALTY = 1.0
_SHARE_OF_ROWS = 0.7
_SHARE_OF_COLUMNS = 0.5
_MOST_ROUNDS = 400
_ROWS_FOR_A_ROUND = 20
# It stops once the held-out loss has not fallen by this share in so many rounds.
_LEAST_GAIN = 0.0005
_PATIENCE = 20


class BoostedTrees(NamedTuple):
    """The trees of all the folds' models, and the edges of each column's bins. The trees sum to the models' mean."""

    edges: Annotated[np.ndarray, f"columns {binning.N_BINS}", np.float32]
    trees: Annotated[np.ndarray, "trees", trees.TREE]

    @classmethod
    def suits(cls, training: Training) -> bool:
        return training.is_large and training.n_rarer >= _LEAST_OF_EACH_CLASS

    @classmethod
    def fit(cls, training: Training, random: np.random.RandomState) -> tuple[Self, np.ndarray]:
        """The member, and each training row's score from the model that did not see its group."""
        edges = _edges(training.X)
        bins = _bins(training.X, edges)
        folds = deal_folds(training.y, training.groups, _FOLDS, random)
        generator = np.random.default_rng(random.randint(2**31))
        models = [_FoldModel(training, bins, folds == fold) for fold in range(_FOLDS)]
        losses: list[float] = []
        most_rounds = min(_MOST_ROUNDS, len(bins) // _ROWS_FOR_A_ROUND)
        while len(losses) < most_rounds and _is_improving(losses):
            losses.append(sum(model.grow_tree(generator) for model in models))
        held_out = np.empty(len(bins))
        for model in models:
            held_out[model.held_out_rows] = model.held_out_margins()
        grown = np.concatenate([model.trees[: len(losses)] for model in models])
        grown["value"] /= _FOLDS
        return cls(edges, grown), held_out

    def score(self, X: np.ndarray) -> np.ndarray:
        return trees.predict_margins(self.trees, _bins(X, self.edges))

    def check(self, n_columns: int) -> None:
        """Refuse saved trees that would lead compiled code astray."""
        require_sound(self.trees["input"] < n_columns)


class _FoldModel:
    """One fold's model as it grows. Its arrays hold the rows that it learns from, and then the held-out ones."""

    def __init__(self, training: Training, bins: np.ndarray, is_held_out: np.ndarray) -> None:
        self.held_out_rows = np.flatnonzero(is_held_out)
        order = np.concatenate([np.flatnonzero(~is_held_out), self.held_out_rows])
        self.trees = np.zeros(_MOST_ROUNDS, trees.TREE)
        self._n_trees = 0
        self._n_learnt = len(order) - len(self.held_out_rows)
        self._bins = bins[order]
        self._prior = float(logit(np.average(training.y, weights=training.weights)))
        # Each is padded to whole lanes, with rows of no weight.
        padding = (0, lanes.padded(len(order)) - len(order))
        self._y = np.pad(training.y[order].astype(float), padding)
        self._weights = np.pad(training.weights[order], padding)
        self._margins = np.zeros(len(self._y))
        self._gradient = np.empty(len(self._y))
        self._hessian = np.empty(len(self._y))
        self._leaves = np.empty(len(order), np.uint8)
        self._n_inputs = max(round(_SHARE_OF_COLUMNS * bins.shape[1]), min(bins.shape[1], 4))
        self._histograms = np.empty((trees.N_LEAVES, self._n_inputs * binning.N_BINS), growing.CELL)
        self._update_derivatives()

    def grow_tree(self, generator: np.random.Generator) -> float:
        """Add a tree, and give the log loss of the held-out rows."""
        rows = np.flatnonzero(generator.random(self._n_learnt, np.float32) < _SHARE_OF_ROWS).astype(np.uint32)
        inputs = np.sort(generator.permutation(self._bins.shape[1])[: self._n_inputs]).astype(np.uint32)
        index = self._n_trees
        derivatives = self._gradient, self._hessian
        is_category = np.zeros(len(inputs), bool)
        growing.grow_splits(
            self.trees, index, self._bins, rows, inputs, is_category, *derivatives, _L2_PENALTY, self._histograms
        )
        trees.find_leaves(self.trees, index, self._bins, self._leaves)
        growing.set_values(self.trees, index, self._leaves[: self._n_learnt], *derivatives, _L2_PENALTY, _LEARNING_RATE)
        trees.add_leaf_values(self.trees, index, self._leaves, 1.0, self._margins)
        self._n_trees += 1
        return self._update_derivatives()

    def held_out_margins(self) -> np.ndarray:
        return self._margins[self._n_learnt : len(self._bins)]

    def _update_derivatives(self) -> float:
        return _logistic_derivatives(
            self._prior, self._margins, self._y, self._weights, self._n_learnt, self._gradient, self._hessian
        )


@kernel
def _logistic_derivatives(
    prior: float,
    margins: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    n_learnt: int,
    gradient: np.ndarray,
    hessian: np.ndarray,
) -> float:
    """Fill in those of the log-likelihood, and give the log loss of the rows from `n_learnt` on."""
    loss = lanes.full(0.0)
    for start in range(0, len(margins), WIDTH):
        log_odds = lanes.load(margins, start) + prior
        label = lanes.load(y, start)
        weight = lanes.load(weights, start)
        chance = 1 / (1 + lanes.exp(0 - log_odds))
        lanes.store(gradient, start, weight * (label - chance))
        lanes.store(hessian, start, weight * chance * (1 - chance))
        if start + WIDTH > n_learnt:
            is_held_out = lanes.lane_numbers(start) >= n_learnt
            loss += is_held_out * weight * ((1 - label) * log_odds - lanes.log(chance))
    return lanes.total(loss)


def _is_improving(losses: list[float]) -> bool:
    return len(losses) <= _PATIENCE or losses[-1] < (1 - _LEAST_GAIN) * losses[-1 - _PATIENCE]


def _edges(X: np.ndarray) -> np.ndarray:
    """For each column, the least value of each bin. A common value fills one bin, and leaves the rest to the others."""
    edges = np.full((X.shape[1], binning.N_BINS), np.inf, np.float32)
    edges[:, 0] = -np.inf
    for column, values in enumerate(X.T.astype(np.float32)):
        distinct, counts = np.unique(values, return_counts=True)
        firsts = np.arange(1, len(distinct))
        if len(distinct) > binning.N_BINS:
            running = np.cumsum(np.sqrt(counts))
            steps = running[-1] * np.arange(1, binning.N_BINS) / binning.N_BINS
            firsts = np.unique(np.searchsorted(running, steps).clip(1))
        edges[column, 1 : 1 + len(firsts)] = (distinct[firsts - 1].astype(float) + distinct[firsts]) / 2
    return edges


def _bins(X: np.ndarray, edges: np.ndarray) -> np.ndarray:
    bins = np.empty(X.shape, np.uint8)
    binning.find_bins(np.array(X, np.float32, order="C"), edges, bins)
    return bins
