"""Inputs as small whole numbers: quantile bins for a number, and its own number for a category."""

import numpy as np

from belated.compiled import inline, kernel

# A split is a set of bins, and this many fit the bits of one word. Bin 0 holds the gaps.
N_BINS = 64
# Quantiles come from so many items with an event and as many without, so that the bins are fine where events are.
_ITEMS_OF_EACH_CLASS = 2_000


def quantile_edges(inputs: np.ndarray, has_event: np.ndarray, is_category: np.ndarray) -> np.ndarray:
    """For each input, the least value of each bin. Bins that are not needed start at infinity."""
    classes = [rows for rows in (np.flatnonzero(has_event), np.flatnonzero(~has_event)) if len(rows)]
    count = min(_ITEMS_OF_EACH_CLASS, *map(len, classes))
    chosen = np.concatenate([rows[np.linspace(0, len(rows) - 1, count).astype(int)] for rows in classes])
    edges = np.full((len(is_category), N_BINS), np.inf, np.float32)
    edges[:, :2] = -np.inf
    for column, values in enumerate(np.sort(inputs[chosen].T, axis=1)):
        values = values[~np.isnan(values)]
        if is_category[column]:
            edges[column, 1:] = np.arange(1, N_BINS)
        elif len(values):
            quantiles = np.unique(values[np.arange(1, N_BINS - 1) * len(values) // (N_BINS - 1)])
            edges[column, 2 : 2 + len(quantiles)] = quantiles
    return edges


@inline
def bin_row(inputs: np.ndarray, edges: np.ndarray, bins: np.ndarray) -> None:
    """A binary search with no branch. Its six steps are written out, since a loop takes four times as long."""
    for column in range(len(inputs)):
        value = inputs[column]
        least = edges[column]
        found = 32 * (value >= least[32])
        found += 16 * (value >= least[found + 16])
        found += 8 * (value >= least[found + 8])
        found += 4 * (value >= least[found + 4])
        found += 2 * (value >= least[found + 2])
        bins[column] = found + (value >= least[found + 1])


@kernel
def find_bins(inputs: np.ndarray, edges: np.ndarray, bins: np.ndarray) -> None:
    for row in range(len(inputs)):
        bin_row(inputs[row], edges, bins[row])


def moved_splits(right_bins: np.ndarray, old_edges: np.ndarray, new_edges: np.ndarray) -> np.ndarray:
    """Splits on numbers, as near as new bins allow. Each split has its own row of old edges and of new ones."""
    first_right = N_BINS - np.bitwise_count(right_bins).astype(int)
    threshold = old_edges[np.arange(len(right_bins)), first_right]
    first_right = np.minimum(1 + (new_edges[:, 1:] < threshold[:, None]).sum(axis=1), N_BINS - 1)
    return ~np.uint64(0) << first_right.astype(np.uint64)
