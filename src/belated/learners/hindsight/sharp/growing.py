"""Growing one tree from histograms of gradients and hessians.

A node's value in each part is a shared value plus that part's own deviation, each under an L2 penalty. So hazards
stay proportional until the evidence shows that a feature moves the delay too.
"""

import numpy as np

from belated.compiled import Record, allocating_kernel, inline, kernel, lanes
from belated.compiled.lanes import WIDTH, load, store
from belated.learners.hindsight.sharp.binning import N_BINS
from belated.learners.hindsight.sharp.exposure import N_PARTS
from belated.learners.hindsight.sharp.trees import N_LEAVES, ROOT, goes_right

# In units of events: a leaf with 40 of them gets half of its plain Newton step.
SHARED_PENALTY = 40.0
PART_PENALTY = 120.0
LEAST_HESSIAN = 2.0
# Sorting categories by their gradients finds a split in noise too, so each one that is sorted costs this much gain.
CATEGORY_PENALTY = 0.3
_LONGEST_STEP = 2.0

# A cell of a histogram, like a row of `derivatives`, holds each part's gradient and then each part's hessian.
_HESSIANS = N_PARTS
_CELLS_OF_AN_INPUT = N_BINS * WIDTH


@inline
def _shared_sums(sums: np.ndarray) -> tuple[float, float, float]:
    """The gradient and hessian that the parts leave for the shared value, and the gain that they take."""
    gradient = 0.0
    hessian = 0.0
    gain = 0.0
    for part in range(N_PARTS):
        variance = 1 / (sums[_HESSIANS + part] + PART_PENALTY)
        gradient += variance * sums[part]
        hessian += variance * sums[_HESSIANS + part]
        gain += variance * sums[part] * sums[part]
    return PART_PENALTY * gradient, PART_PENALTY * hessian, gain


@inline
def node_gain(sums: np.ndarray) -> float:
    """Twice the gain in penalised log-likelihood from giving a node its best values."""
    gradient, hessian, gain_of_parts = _shared_sums(sums)
    return gradient * gradient / (hessian + SHARED_PENALTY) + gain_of_parts


@inline
def node_values(sums: np.ndarray, values: np.ndarray) -> None:
    gradient, hessian, _ = _shared_sums(sums)
    shared = gradient / (hessian + SHARED_PENALTY)
    for part in range(N_PARTS):
        own = (sums[part] - shared * sums[_HESSIANS + part]) / (sums[_HESSIANS + part] + PART_PENALTY)
        values[part] = min(max(shared + own, -_LONGEST_STEP), _LONGEST_STEP)


@inline
def _total(sums: np.ndarray, start: int) -> float:
    total = 0.0
    for part in range(N_PARTS):
        total += sums[start + part]
    return total


@kernel
def _fill_histogram(
    histogram: np.ndarray, bins: np.ndarray, rows: np.ndarray, inputs: np.ndarray, derivatives: np.ndarray
) -> None:
    for start in range(0, len(inputs) * _CELLS_OF_AN_INPUT, WIDTH):
        store(histogram, start, lanes.full(0.0))
    for row in rows:
        addition = load(derivatives[row], 0)
        row_bins = bins[row]
        for place in range(len(inputs)):
            start = place * _CELLS_OF_AN_INPUT + row_bins[inputs[place]] * WIDTH
            store(histogram, start, load(histogram, start) + addition)


@inline
def _order_bins(cells: np.ndarray, is_category: bool, order: np.ndarray, keys: np.ndarray) -> int:
    """List one input's bins that hold anything, and count them. Categories are sorted by their Newton step."""
    count = 0
    for bin in range(N_BINS):
        hessian = _total(cells, bin * WIDTH + _HESSIANS)
        if hessian > (LEAST_HESSIAN if is_category else 1e-9):
            place = count
            if is_category:
                step = _total(cells, bin * WIDTH) / (hessian + SHARED_PENALTY)
                while place > 0 and keys[place - 1] > step:
                    keys[place] = keys[place - 1]
                    order[place] = order[place - 1]
                    place -= 1
                keys[place] = step
            order[place] = bin
            count += 1
    return count


@allocating_kernel
def best_split(histogram: np.ndarray, is_category: np.ndarray) -> tuple[int, np.uint64]:
    """The place of the best input, and its bins that go right; none if no split gains."""
    whole = np.zeros(WIDTH)
    left = np.empty(WIDTH)
    right = np.empty(WIDTH)
    order = np.empty(N_BINS, np.int64)
    keys = np.empty(N_BINS)
    for bin in range(N_BINS):
        store(whole, 0, load(whole, 0) + load(histogram, bin * WIDTH))
    best_gain = node_gain(whole)
    best_place = 0
    best_bins = np.uint64(0)
    for place in range(len(is_category)):
        cells = histogram[place * _CELLS_OF_AN_INPUT : (place + 1) * _CELLS_OF_AN_INPUT]
        count = _order_bins(cells, is_category[place], order, keys)
        penalty = CATEGORY_PENALTY * count * is_category[place]
        sums = lanes.full(0.0)
        right_bins = np.uint64(0)
        for bin in order[count - 1 : 0 : -1] if count else order[:0]:
            sums += load(cells, bin * WIDTH)
            store(right, 0, sums)
            store(left, 0, load(whole, 0) - sums)
            if is_category[place]:
                right_bins |= np.uint64(1) << np.uint64(bin)
            else:
                right_bins = ~np.uint64(0) << np.uint64(bin)
            if min(_total(left, _HESSIANS), _total(right, _HESSIANS)) >= LEAST_HESSIAN:
                gain = node_gain(left) + node_gain(right) - penalty
                if gain > best_gain:
                    best_gain = gain
                    best_place = place
                    best_bins = right_bins
    return best_place, best_bins


@inline
def _partition(rows: np.ndarray, spare: np.ndarray, bins: np.ndarray, input: int, right_bins: np.uint64) -> int:
    """Put the rows that go left first, each side in its old order, and count those."""
    n_left = 0
    n_right = 0
    for row in rows:
        is_right = int(goes_right(right_bins, bins[row, input]) > 0)
        rows[n_left] = row
        spare[n_right] = row
        n_left += 1 - is_right
        n_right += is_right
    for place in range(n_right):
        rows[n_left + place] = spare[place]
    return n_left


@allocating_kernel
def grow_splits(
    trees: np.ndarray,
    index: int,
    bins: np.ndarray,
    rows: np.ndarray,
    inputs: np.ndarray,
    is_category: np.ndarray,
    derivatives: np.ndarray,
    histograms: np.ndarray,
) -> None:
    """Choose one tree's splits on some rows and inputs. `histograms` is room for one to each inner node."""
    tree = trees[index]
    spare = np.empty_like(rows)
    starts = np.zeros(N_LEAVES, np.int64)
    stops = np.zeros(N_LEAVES, np.int64)
    stops[ROOT] = len(rows)
    _fill_histogram(histograms[ROOT], bins, rows, inputs, derivatives)
    for node in range(ROOT, N_LEAVES):
        tree.input[node] = 0
        tree.right_bins[node] = 0
        if starts[node] == stops[node]:
            continue
        place, right_bins = best_split(histograms[node], is_category)
        tree.input[node] = inputs[place]
        tree.right_bins[node] = right_bins
        left = 2 * node
        right = left + 1
        if right_bins and right < N_LEAVES:
            middle = starts[node] + _partition(rows[starts[node] : stops[node]], spare, bins, inputs[place], right_bins)
            starts[left] = starts[node]
            stops[left] = starts[right] = middle
            stops[right] = stops[node]
            # The larger child's histogram is its parent's less the smaller's.
            small = left if stops[left] - starts[left] <= stops[right] - starts[right] else right
            large = left + right - small
            _fill_histogram(histograms[small], bins, rows[starts[small] : stops[small]], inputs, derivatives)
            _subtract(histograms[node], histograms[small], histograms[large])


@inline
def _subtract(whole: np.ndarray, part: np.ndarray, rest: np.ndarray) -> None:
    for start in range(0, len(whole), WIDTH):
        store(rest, start, load(whole, start) - load(part, start))


@allocating_kernel
def set_values(
    trees: np.ndarray, index: int, leaves: np.ndarray, derivatives: np.ndarray, learning_rate: float
) -> None:
    """Give each leaf its Newton step on all the rows, and each inner node the mean of the leaves below it."""
    tree: Record = trees[index]
    sums = np.zeros((2 * N_LEAVES, WIDTH))
    for row, leaf in enumerate(leaves):
        store(sums[leaf], 0, load(sums[leaf], 0) + load(derivatives[row], 0))
    for leaf in range(N_LEAVES, 2 * N_LEAVES):
        node_values(sums[leaf], tree.value[leaf])
        for part in range(N_PARTS):
            tree.value[leaf, part] *= learning_rate
    for node in range(N_LEAVES - 1, 0, -1):
        left = 2 * node
        right = left + 1
        store(sums[node], 0, load(sums[left], 0) + load(sums[right], 0))
        share = _total(sums[right], _HESSIANS) / (_total(sums[node], _HESSIANS) + 1e-300)
        for part in range(N_PARTS):
            tree.value[node, part] = (1 - share) * tree.value[left, part] + share * tree.value[right, part]
