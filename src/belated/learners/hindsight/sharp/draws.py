"""Subsampling: the rows and inputs that each of the sharp member's trees may see."""

from collections.abc import Iterator

import numpy as np

from belated.compiled import allocating_kernel
from belated.compiled.arrays import zeros
from belated.learners.hindsight.sharp.ensemble import Draw

# A tree's splits see half of the items, drawn in runs, since items that come together often share a fate.
_ITEMS_IN_A_RUN = 20
# They also see half of the inputs, within bounds. Histories drift as the stream ages and can stand in for the date,
# so a feature is this many times likelier to be drawn.
_FEWEST_INPUTS = 6
_MOST_INPUTS = 20
_MOST_INPUTS_IF_WIDE = 32
_FEATURE_PREFERENCE = 12.0


def draws(
    n_trees: int, rows: np.ndarray, items: np.ndarray, usable: np.ndarray, n_features: int, random: np.random.Generator
) -> Iterator[Draw]:
    """One for each tree.

    Args:
        rows, items: The rows to draw from, and each one's number in the stream.
        usable: The inputs to draw from. Those below `n_features` are features, and the rest histories.
    """
    runs, run_of_row = np.unique(items // _ITEMS_IN_A_RUN, return_inverse=True)
    rows = rows.astype(np.uint32)
    most_inputs = min(max(_MOST_INPUTS, n_features // 2), _MOST_INPUTS_IF_WIDE)
    n_inputs = min(max(len(usable) // 2, _FEWEST_INPUTS), most_inputs)
    rates = np.where(usable < n_features, _FEATURE_PREFERENCE, 1.0)
    is_drawn = np.empty((n_trees, len(runs)), bool)
    times = np.empty((n_trees, len(usable)))
    for tree in range(n_trees):
        is_drawn[tree] = random.random(len(runs)) < 0.5
        times[tree] = random.exponential(size=len(usable))
    # Weighted draws without replacement: the first to finish in a race of exponential times.
    inputs = np.sort(usable[np.argsort(times / rates)[:, :n_inputs]]).astype(np.uint32)
    for tree in range(n_trees):
        yield Draw(_rows_in_runs(rows, run_of_row, is_drawn[tree]), inputs[tree])


@allocating_kernel
def _rows_in_runs(rows: np.ndarray, run_of_row: np.ndarray, is_drawn: np.ndarray) -> np.ndarray:
    """Those whose run is drawn. With no branch, this is several times as quick as a mask."""
    drawn = zeros(len(rows) + 1, np.uint32)
    count = 0
    for place, row in enumerate(rows):
        drawn[count] = row
        count += is_drawn[run_of_row[place]]
    return drawn[:count]
