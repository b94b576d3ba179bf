"""The rows that a member learns from, and the ways to divide and sample them."""

from typing import NamedTuple

import numpy as np

# From so many rows on, boosted trees join the ensemble, and the other members can be lighter.
LARGE = 1_500


class Training(NamedTuple):
    """Encoded rows. No row's held-out score may draw on a row of its own group.

    Attributes:
        y: Which rows are positive.
        weights: Their mean is 1.
        groups: A number for each row, from 0 up and with none left out.
    """

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    groups: np.ndarray

    @property
    def has_groups(self) -> bool:
        """Whether any rows share a group."""
        return bool(self.groups.max() + 1 < len(self.groups))

    @property
    def is_large(self) -> bool:
        return len(self.y) >= LARGE

    @property
    def n_rarer(self) -> int:
        """The rows of the smaller class."""
        return min(map(len, self.classes()))

    def classes(self) -> tuple[np.ndarray, np.ndarray]:
        """The positive rows, and the negative ones."""
        return np.flatnonzero(self.y), np.flatnonzero(~self.y)


def deal_folds(y: np.ndarray, groups: np.ndarray, n_folds: int, random: np.random.RandomState) -> np.ndarray:
    """Each row's fold. Groups stay whole, and each fold gets both classes if they have groups enough.

    Groups are dealt to the folds in turn, the large ones first: those with positives alone, then the mixed, then
    the rest.
    """
    sizes = np.bincount(groups)
    positives = np.bincount(groups, y)
    purity_rank = (positives < sizes).astype(int) + (positives == 0)
    size_rank = -np.log2(np.maximum(sizes, 1)).astype(int)
    order = np.lexsort((random.random_sample(len(sizes)), size_rank, purity_rank))
    fold_of_group = np.empty(len(sizes), int)
    fold_of_group[order] = np.arange(len(sizes)) % n_folds
    return fold_of_group[groups]


def groups_in_rarer_class(y: np.ndarray, groups: np.ndarray) -> int:
    """The most folds that can each hold both classes."""
    return min(len(np.unique(groups[y])), len(np.unique(groups[~y])))


def resample(rows: np.ndarray, weights: np.ndarray, size: int, random: np.random.RandomState) -> np.ndarray:
    """A systematic sample of `rows`, in proportion to their `weights`. Of equal weights, none is drawn twice."""
    shuffled = random.permutation(rows)
    running_weight = np.cumsum(weights[shuffled])
    steps = (np.arange(size) + 0.5) * running_weight[-1] / size
    return shuffled[np.searchsorted(running_weight, steps)]
