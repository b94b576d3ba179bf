"""Gradient boosting that never starts again: the oldest tree gives way to a new one."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from belated.boosting import binning, growing, trees
from belated.io.archive import require_sound

# In units of events: a leaf with 40 of them gets half of its plain Newton step.
_L2_PENALTY = 40.0

# From each row's margin to its gradient and hessian.
Derivatives = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class Draw(NamedTuple):
    """The rows and the inputs on which one tree's splits are chosen."""

    rows: np.ndarray
    inputs: np.ndarray


class Ensemble:
    """A ring of trees.

    Args:
        is_category: For each input.
    """

    def __init__(self, n_trees: int, learning_rate: float, is_category: np.ndarray) -> None:
        self.learning_rate = learning_rate
        self.is_category = is_category
        self.trees = np.zeros(n_trees, trees.TREE)
        self.n_grown = np.zeros(1, np.int64)

    @property
    def has_started(self) -> bool:
        return self.n_grown.item() > 0

    def margins(self, bins: np.ndarray) -> np.ndarray:
        return trees.predict_margins(self.trees[: self.n_grown.item()], bins)

    def boost(self, bins: np.ndarray, margins: np.ndarray, derivatives: Derivatives, draws: Iterable[Draw]) -> None:
        """For each draw, take the oldest tree out, and grow another on the gradient that this leaves.

        Args:
            margins: What the trees add for each row of `bins`; it may be longer. It is kept up to date.
        """
        leaves = np.empty(len(bins), np.uint8)
        for rows, inputs in draws:
            oldest = self.n_grown.item() % len(self.trees)
            if self.n_grown.item() >= len(self.trees):
                trees.find_leaves(self.trees, oldest, bins, leaves)
                trees.add_leaf_values(self.trees, oldest, leaves, -1.0, margins)
            gradient, hessian = derivatives(margins)
            histograms = np.empty((trees.N_LEAVES, len(inputs) * binning.N_BINS), growing.CELL)
            is_category = self.is_category[inputs]
            growing.grow_splits(
                self.trees, oldest, bins, rows, inputs, is_category, gradient, hessian, _L2_PENALTY, histograms
            )
            trees.find_leaves(self.trees, oldest, bins, leaves)
            growing.set_values(self.trees, oldest, leaves, gradient, hessian, _L2_PENALTY, self.learning_rate)
            trees.add_leaf_values(self.trees, oldest, leaves, 1.0, margins)
            self.n_grown[0] += 1

    def move_splits(self, old_edges: np.ndarray, new_edges: np.ndarray) -> None:
        """Keep the splits on numbers as near as new bins allow."""
        inputs = self.trees["input"]
        is_on_number = (self.trees["right_bins"] > 0) & ~self.is_category[inputs]
        moved = inputs[is_on_number]
        right_bins = self.trees["right_bins"][is_on_number]
        self.trees["right_bins"][is_on_number] = binning.moved_splits(right_bins, old_edges[moved], new_edges[moved])

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        return {f"{name}_trees": self.trees, f"{name}_grown": self.n_grown}

    def require_sound(self) -> None:
        require_sound(self.trees["input"] < len(self.is_category), self.n_grown >= 0)
