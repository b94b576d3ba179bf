"""Growing one tree from histograms of gradients and hessians."""

import numpy as np

from belated.boosting.binning import N_BINS
from belated.boosting.trees import N_LEAVES, ROOT, goes_right
from belated.compiled import Record, allocating_kernel, inline, lanes
from belated.compiled.arrays import zeros

# Each side of a split needs a hessian of at least the L2 penalty over this.
_PENALTY_OVER_LEAST_HESSIAN = 20
# Sorting categories by their gradients finds a split in noise too, so each one that is sorted costs this much gain.
CATEGORY_PENALTY = 0.6
_LONGEST_STEP = 2.0

# A histogram has a cell for each input and bin: a complex number, so that one instruction adds both of its sums.
# The real part is the gradient, and the imaginary part the hessian.
CELL = np.complex128
_load_cell = lanes.loader(2)
_CELLS_IN_LANES = lanes.WIDTH // 2
_lanes_of_a_cell = lanes.counter(2)


@inline
def node_gain(sums: complex, l2_penalty: float) -> float:
    """Twice the gain in penalised log-likelihood from giving a node its best value."""
    return sums.real * sums.real / (sums.imag + l2_penalty)


@inline
def _newton_step(sums: complex, l2_penalty: float) -> float:
    return sums.real / (sums.imag + l2_penalty)


@inline
def _fill_histogram(
    histogram: np.ndarray,
    bins: np.ndarray,
    rows: np.ndarray,
    inputs: np.ndarray,
    gradient: np.ndarray,
    hessian: np.ndarray,
) -> None:
    for start in range(0, len(histogram), _CELLS_IN_LANES):
        lanes.store(histogram, start, lanes.full(0.0))
    for row in rows:
        addition = lanes.where(_lanes_of_a_cell(0), hessian[row], gradient[row])
        row_bins = bins[row]
        for place in range(len(inputs)):
            cell = place * N_BINS + row_bins[inputs[place]]
            lanes.store(histogram, cell, _load_cell(histogram, cell) + addition)


@inline
def _order_bins(cells: np.ndarray, is_category: bool, l2_penalty: float, order: np.ndarray, steps: np.ndarray) -> int:
    """List one input's bins that hold anything, and count them. Categories are sorted by their Newton step."""
    if not is_category:
        n_filled = np.uint64(0)  # unsigned, so that Numba does not check it for being negative
        for bin in range(N_BINS):
            order[n_filled] = bin
            n_filled += np.uint64(cells[bin].imag > 1e-9)
        return np.int64(n_filled)  # type: ignore[return-value]
    count = 0
    for bin in range(N_BINS):
        if cells[bin].imag > l2_penalty / _PENALTY_OVER_LEAST_HESSIAN:
            step = _newton_step(cells[bin], l2_penalty)
            place = count
            while place > 0 and steps[place - 1] > step:
                steps[place] = steps[place - 1]
                order[place] = order[place - 1]
                place -= 1
            steps[place] = step
            order[place] = bin
            count += 1
    return count


@inline
def _best_split(
    histogram: np.ndarray, is_category: np.ndarray, l2_penalty: float, order: np.ndarray, steps: np.ndarray
) -> tuple[int, np.uint64]:
    """The place of the best input, and its bins that go right; none if no split gains. The last two are room."""
    least_hessian = l2_penalty / _PENALTY_OVER_LEAST_HESSIAN
    whole = 0j
    for bin in range(N_BINS):
        whole += histogram[bin]
    best_gain = node_gain(whole, l2_penalty)
    best_place = 0
    best_bins = np.uint64(0)
    for place in range(len(is_category)):
        cells = histogram[place * N_BINS : (place + 1) * N_BINS]
        count = _order_bins(cells, is_category[place], l2_penalty, order, steps)
        penalty = CATEGORY_PENALTY * count * is_category[place]
        right = 0j
        right_bins = np.uint64(0)
        for rank in range(count - 1, 0, -1):
            last = np.uint64(order[np.uint64(rank)])
            right += cells[last]
            right_bins |= np.uint64(1) << last
            left = whole - right
            gain = node_gain(left, l2_penalty) + node_gain(right, l2_penalty) - penalty
            if gain > best_gain and min(left.imag, right.imag) >= least_hessian:
                best_gain = gain
                best_place = place
                best_bins = right_bins if is_category[place] else ~np.uint64(0) << last
    return best_place, best_bins


@inline
def _partition(rows: np.ndarray, spare: np.ndarray, bins: np.ndarray, input: int, right_bins: np.uint64) -> int:
    """Put the rows that go left first, each side in its old order, and count those."""
    n_left = np.uint64(0)  # unsigned, so that Numba does not check them for being negative
    n_right = np.uint64(0)
    for row in rows:
        is_right = goes_right(right_bins, bins[row, input])
        rows[n_left] = row
        spare[n_right] = row
        n_left += np.uint64(1) - is_right
        n_right += is_right
    for place in range(n_right):
        rows[n_left + place] = spare[place]
    return np.int64(n_left)  # type: ignore[return-value]


@allocating_kernel
def grow_splits(
    trees: np.ndarray,
    index: int,
    bins: np.ndarray,
    rows: np.ndarray,
    inputs: np.ndarray,
    is_category: np.ndarray,
    gradient: np.ndarray,
    hessian: np.ndarray,
    l2_penalty: float,
    histograms: np.ndarray,
) -> None:
    """Choose one tree's splits on some rows and inputs. `histograms` is room for one to each inner node."""
    tree = trees[index]
    spare = zeros(len(rows), np.uint32)
    starts = zeros(N_LEAVES, np.int64)
    stops = zeros(N_LEAVES, np.int64)
    order = zeros(N_BINS, np.uint8)
    steps = zeros(N_BINS, np.float64)
    stops[ROOT] = len(rows)
    _fill_histogram(histograms[ROOT], bins, rows, inputs, gradient, hessian)
    for node in range(ROOT, N_LEAVES):
        tree.input[node] = 0
        tree.right_bins[node] = 0
        if starts[node] == stops[node]:
            continue
        place, right_bins = _best_split(histograms[node], is_category, l2_penalty, order, steps)
        tree.input[node] = inputs[place]
        tree.right_bins[node] = right_bins
        left = 2 * node
        right = left + 1
        if right_bins and right < N_LEAVES:
            middle = starts[node] + _partition(rows[starts[node] : stops[node]], spare, bins, inputs[place], right_bins)
            starts[left] = starts[node]
            stops[left] = middle
            starts[right] = middle
            stops[right] = stops[node]
            # The larger child's histogram is its parent's less the smaller's.
            small = left if stops[left] - starts[left] <= stops[right] - starts[right] else right
            large = left + right - small
            _fill_histogram(histograms[small], bins, rows[starts[small] : stops[small]], inputs, gradient, hessian)
            _subtract(histograms[node], histograms[small], histograms[large])


@inline
def _subtract(whole: np.ndarray, part: np.ndarray, rest: np.ndarray) -> None:
    for start in range(0, len(whole), _CELLS_IN_LANES):
        lanes.store(rest, start, lanes.load(whole, start) - lanes.load(part, start))


@allocating_kernel
def set_values(
    trees: np.ndarray,
    index: int,
    leaves: np.ndarray,
    gradient: np.ndarray,
    hessian: np.ndarray,
    l2_penalty: float,
    learning_rate: float,
) -> None:
    """Give each leaf its Newton step on all the rows, and each inner node the mean of the leaves below it."""
    tree: Record = trees[index]
    sums = zeros(2 * N_LEAVES, CELL)
    for row, leaf in enumerate(leaves):
        sums[leaf] += complex(gradient[row], hessian[row])
    for leaf in range(N_LEAVES, 2 * N_LEAVES):
        tree.value[leaf] = learning_rate * min(max(_newton_step(sums[leaf], l2_penalty), -_LONGEST_STEP), _LONGEST_STEP)
    for node in range(N_LEAVES - 1, 0, -1):
        left = 2 * node
        right = left + 1
        sums[node] = sums[left] + sums[right]
        share = sums[right].imag / (sums[node].imag + 1e-300)
        tree.value[node] = (1 - share) * tree.value[left] + share * tree.value[right]
