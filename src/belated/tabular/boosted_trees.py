"""The ensemble's member for larger tables: gradient-boosted trees, one model for each fold that is held out."""

import math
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
_CUTS_IN_AN_INPUT = binning.N_BINS - 1
# With so many rows, a number that is really a code, such as a postcode, is worth telling apart more finely.
_ROWS_FOR_FINE_BINS = 6_000
_MOST_INPUTS_OF_A_COLUMN = 4
_LEARNING_RATE = 0.08
_L2_PENALTY = 1.0
_SHARE_OF_ROWS = 0.7
_SHARE_OF_INPUTS = 0.5
_FEWEST_INPUTS = 4
_MOST_ROUNDS = 400
_ROWS_FOR_A_ROUND = 20
# It stops once the held-out loss has not fallen by this share in so many rounds.
_LEAST_GAIN = 0.0005
_PATIENCE = 20


class BoostedTrees(NamedTuple):
    """The trees of all the folds' models, which sum to the models' mean.

    Attributes:
        columns, edges: For each input of the trees, the column that it bins, and the least value of each bin.
    """

    columns: Annotated[np.ndarray, "inputs", np.int64]
    edges: Annotated[np.ndarray, f"inputs {binning.N_BINS}", np.float32]
    trees: Annotated[np.ndarray, "trees", trees.TREE]

    @classmethod
    def suits(cls, training: Training) -> bool:
        return training.is_large and training.n_rarer >= _LEAST_OF_EACH_CLASS

    @classmethod
    def fit(cls, training: Training, random: np.random.RandomState) -> tuple[Self, np.ndarray]:
        """The member, and each training row's score from the model that did not see its group."""
        columns, edges = _make_inputs(training.X)
        bins = _bins(training.X, columns, edges)
        folds = deal_folds(training.y, training.groups, _FOLDS, random)
        generator = np.random.default_rng(random.randint(2**31))
        # A tree sees a share of the inputs, but no more of them than there are columns.
        n_inputs = min(max(round(_SHARE_OF_INPUTS * len(columns)), _FEWEST_INPUTS), training.X.shape[1])
        models = [_FoldModel(training, bins, folds == fold, n_inputs) for fold in range(_FOLDS)]
        losses: list[float] = []
        most_rounds = min(_MOST_ROUNDS, len(bins) // _ROWS_FOR_A_ROUND)
        while len(losses) < most_rounds and _is_improving(losses):
            losses.append(sum(model.grow_tree(generator) for model in models))
        held_out = np.empty(len(bins))
        for model in models:
            held_out[model.held_out_rows] = model.held_out_margins()
        grown = np.concatenate([model.trees[: len(losses)] for model in models])
        grown["value"] /= _FOLDS
        return cls(columns, edges, grown), held_out

    def score(self, X: np.ndarray) -> np.ndarray:
        return trees.predict_margins(self.trees, _bins(X, self.columns, self.edges))

    def check(self, n_columns: int) -> None:
        """Refuse saved trees that would lead compiled code astray."""
        require_sound(self.trees["input"] < len(self.columns), self.columns >= 0, self.columns < n_columns)


class _FoldModel:
    """One fold's model as it grows. Its arrays hold the rows that it learns from, and then the held-out ones."""

    def __init__(self, training: Training, bins: np.ndarray, is_held_out: np.ndarray, n_inputs: int) -> None:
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
        self._n_inputs = n_inputs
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


def _make_inputs(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each input's column and edges. A column with more cuts than fit in one input deals them out to several."""
    most_inputs = _MOST_INPUTS_OF_A_COLUMN if len(X) >= _ROWS_FOR_FINE_BINS else 1
    columns = []
    edges = []
    for column, values in enumerate(X.T):
        cuts = _cuts(values, most_inputs * _CUTS_IN_AN_INPUT)
        n_inputs = max(math.ceil(len(cuts) / _CUTS_IN_AN_INPUT), 1)
        for first in range(n_inputs):
            own = cuts[first::n_inputs]
            columns.append(column)
            edges.append(np.concatenate([[-np.inf], own, np.full(_CUTS_IN_AN_INPUT - len(own), np.inf)]))
    return np.array(columns, np.int64), np.array(edges, np.float32)


def _cuts(values: np.ndarray, most: int) -> np.ndarray:
    """Halfway between neighbouring values. A common value takes little room, and leaves the rest to the others."""
    distinct, counts = np.unique(values.astype(np.float32), return_counts=True)
    uppers = np.arange(1, len(distinct))
    if len(uppers) > most:
        running = np.cumsum(np.sqrt(counts))
        steps = running[-1] * np.arange(1, most + 1) / (most + 1)
        uppers = np.unique(np.searchsorted(running, steps).clip(1))
    return (distinct[uppers - 1].astype(float) + distinct[uppers]) / 2


def _bins(X: np.ndarray, columns: np.ndarray, edges: np.ndarray) -> np.ndarray:
    inputs = X.astype(np.float32).take(columns, axis=1)
    bins = np.empty(inputs.shape, np.uint8)
    binning.find_bins(inputs, edges, bins)
    return bins
