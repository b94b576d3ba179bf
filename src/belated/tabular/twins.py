"""Rows with the same features: which are copies of one record, and which are alike by chance.

A model that has seen a row's copy knows its label, so copies must be kept together. But in a table of a few coarse
columns every row has twins, and so will every new row. Those are separate records.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

# Twins are chance if independent columns would give this share of their pairs.
_PAIRS_BY_CHANCE = 0.25
# They are chance too if this share of the rarer class's twinned rows have a twin in the other class.
_SHARE_WITH_CONTRARY_TWIN = 0.5
# A class was oversampled if it has about as many rows as the largest, and so large a share of its records has copies.
_NEARLY_AS_MANY = 0.9
_LEAST_SHARE_COPIED = 0.25
_TIMES_THE_LARGEST_CLASS = 4
_LARGEST_CHAIN = 0.1  # of the rows

OVERSAMPLED_NOTE = "A class looks oversampled by copying, so each of its rows counts once."


class Records(NamedTuple):
    """A table with each record once.

    Attributes:
        rows: The first row of each record.
        weights: Those of all its copies together; or of one, where the copies came from oversampling.
        groups: Records with the same features, or in one of the user's groups, share a number.
        was_oversampled: Whether a class had been copied up to the size of another.
    """

    rows: np.ndarray
    weights: np.ndarray
    groups: np.ndarray
    was_oversampled: bool


def numbered(keys: np.ndarray) -> np.ndarray:
    """A number for each distinct key, or row of keys, from 0 up in the order in which they first come."""
    if keys.ndim == 2:
        keys = np.ascontiguousarray(keys).view(f"V{keys.itemsize * keys.shape[1]}").ravel()
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[places]


def find_twins(X: np.ndarray) -> np.ndarray:
    """A number for each row, shared by the rows with the same features."""
    return numbered(np.where(np.isnan(X), np.nan, X + 0.0))  # one NaN, and no -0


def find_copies(X: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """A number for each row, shared by the twins that chance does not explain."""
    twins = find_twins(X)
    if twins.max() + 1 == len(X):
        return twins
    cells = numbered(np.column_stack([twins, classes]))
    # A table that was pasted in several times has every count divisible by that many.
    n_pastes = np.gcd.reduce(np.bincount(cells))
    turn = _turns(cells)
    is_original = turn % n_pastes == 0
    if _are_chance(X[is_original], classes[is_original], twins[is_original]):
        return numbered(np.column_stack([cells, turn % (np.bincount(cells)[cells] // n_pastes)]))
    return twins


def join_groups(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The smallest groups that keep those of both groupings whole."""
    offset = one.max() + 1
    size = offset + other.max() + 1
    links = coo_array((np.ones(len(one), bool), (one, offset + other)), shape=(size, size))
    _, components = connected_components(links, directed=False)
    return numbered(components[one])


def keep_together(copies: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """The groups, joined where they share a copy; unless that would chain much of the table into one."""
    if groups is None:
        return copies
    joined = join_groups(copies, groups)
    most = np.max([np.bincount(groups).max(), np.bincount(copies).max(), _LARGEST_CHAIN * len(groups)])
    return joined if np.bincount(joined).max() <= most else numbered(groups)


def as_records(X: np.ndarray, classes: np.ndarray, weights: np.ndarray, groups: np.ndarray | None) -> Records:
    """Merge the copies that have one class. `classes` and any `groups` are numbers from 0 up."""
    copies = find_copies(X, classes)
    together = keep_together(copies, groups)
    records = numbered(np.column_stack([copies, classes, together]))
    _, rows, n_copies = np.unique(records, return_index=True, return_counts=True)
    merged_weights = np.bincount(records, weights)
    is_oversampled = _oversampled_classes(classes[rows], n_copies)[classes[rows]]
    merged_weights[is_oversampled] /= n_copies[is_oversampled]
    return Records(rows, merged_weights, numbered(together[rows]), bool(is_oversampled.any()))


def _turns(keys: np.ndarray) -> np.ndarray:
    """How many earlier rows have each row's key."""
    order = np.argsort(keys, kind="stable")
    turns = np.empty(len(keys), int)
    turns[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return turns


def _share_of_pairs_alike(keys: np.ndarray) -> float:
    _, counts = np.unique(keys, return_counts=True)
    return float(counts @ (counts - 1)) / max(len(keys) * (len(keys) - 1), 1)


def _are_chance(X: np.ndarray, classes: np.ndarray, twins: np.ndarray) -> bool:
    share_of_twins = _share_of_pairs_alike(twins)
    if share_of_twins == 0:
        return False
    share_by_chance = np.prod([_share_of_pairs_alike(column) for column in X.T])
    if share_by_chance >= _PAIRS_BY_CHANCE * share_of_twins:
        return True
    is_rarer = classes == np.bincount(classes).argmin()
    sizes = np.bincount(twins)
    rarer_in_set = np.bincount(twins, is_rarer)
    n_twinned = rarer_in_set[sizes > 1].sum()
    n_contradicted = rarer_in_set[rarer_in_set < sizes].sum()
    return bool(n_contradicted > _SHARE_WITH_CONTRARY_TWIN * n_twinned)


def _oversampled_classes(classes: np.ndarray, n_copies: np.ndarray) -> np.ndarray:
    """For each class, whether it was copied up to the size of the class with the most records."""
    n_records = np.bincount(classes)
    n_rows = np.bincount(classes, n_copies)
    share_copied = np.bincount(classes, n_copies > 1) / n_records
    largest = n_records.argmax()
    is_as_large = np.minimum(n_rows, n_rows[largest]) >= _NEARLY_AS_MANY * np.maximum(n_rows, n_rows[largest])
    return is_as_large & (share_copied >= max(_LEAST_SHARE_COPIED, _TIMES_THE_LARGEST_CLASS * share_copied[largest]))
