"""The additive member: a smooth curve for each number, and a random effect for each category, fitted together.

It sees no history and has a long memory. So it is the steadiest member, where the others can mistake the date for
a cause.
"""

from typing import NamedTuple

import numpy as np

from belated.boosting.binning import N_BINS
from belated.compiled import allocating_kernel, inline, kernel
from belated.compiled.arrays import zeros
from belated.learners.hindsight.sharp.cure import Likelihood

# A text feature's values are hashed into so many cells. A prime, so that every bit of a value's code counts.
N_CELLS = 16_381
# A refit improves at most so many features, in turn, which bounds its cost.
_MOST_FEATURES_IN_A_SWEEP = 64
# The L2 penalty on a feature's random effects starts here, and then follows their spread. The start weighs as much
# as so many well-measured categories.
_FIRST_PENALTY = 10.0
_PRIOR_CATEGORIES = 2.0
_LEAST_PENALTY = 1.0
_MOST_PENALTY = 1_000.0
# The L2 penalties on a curve's constant, its slopes in the value and in the rank, its bend, and its term for a gap.
_CURVE_PENALTIES = np.diag([1e-6, 100.0, 100.0, 280.0, 10.0])
# 1 in each bin but that of the gaps.
_IS_VALUE = np.minimum(np.arange(N_BINS), 1.0)
_MAX_Z_SCORE = 5.0
# The expansion of the likelihood holds only near the present effects.
_LONGEST_STEP = 1.0
_TINY = 1e-9


class Sums(NamedTuple):
    """Over each cell's rows, as if their feature had no effect yet."""

    gradient: np.ndarray
    hessian: np.ndarray
    squared_gradient: np.ndarray
    squared_hessian: np.ndarray


class Smoother(NamedTuple):
    """A ridge regression on a few smooth functions of a feature's bin, of which the first is a constant.

    Attributes:
        design: Each function's value in each bin.
        projection: From the bins' gradients to the functions' slopes.
    """

    design: np.ndarray
    projection: np.ndarray

    def fit(self, gradients: np.ndarray) -> tuple[float, np.ndarray]:
        """The mean effect, and each bin's deviation from it."""
        slopes = self.projection @ gradients
        return slopes[0], slopes[1:] @ self.design[1:]


class Effects(NamedTuple):
    """The arrays of an `Additive`, for kernels."""

    table: np.ndarray
    intercept: np.ndarray
    cell_inputs: np.ndarray
    starts: np.ndarray


class Additive:
    """A table of effects, in which each feature has a stretch: a cell for each bin, or for each hashed category.

    Args:
        cell_inputs: For each feature, the input that holds its category's cell; -1 for a number.
    """

    def __init__(self, cell_inputs: np.ndarray) -> None:
        self.cell_inputs = cell_inputs
        self.starts = np.r_[0, np.cumsum(np.where(cell_inputs < 0, N_BINS, N_CELLS))]
        self.table = np.zeros(self.starts[-1])
        self.penalties = np.full(len(cell_inputs), _FIRST_PENALTY)
        self.intercept = np.zeros(1)
        self.n_steps = np.zeros(1, np.int64)

    def as_effects(self) -> Effects:
        return Effects(self.table, self.intercept, self.cell_inputs, self.starts)

    def effects(self, inputs: np.ndarray, bins: np.ndarray) -> np.ndarray:
        """For each row, what each feature adds."""
        return self.table[self._cells(inputs, bins).T]

    def move_bins(self, old_edges: np.ndarray, new_edges: np.ndarray) -> None:
        """Each new bin takes the effect of the old one in which it starts."""
        for feature in np.flatnonzero(self.cell_inputs < 0).tolist():
            effects = self._stretch(feature)
            effects[1:] = effects[np.searchsorted(old_edges[feature], new_edges[feature, 1:], "right") - 1]

    def refit(self, inputs: np.ndarray, bins: np.ndarray, edges: np.ndarray, likelihood: Likelihood) -> None:
        """A sweep of backfitting: each feature in turn takes a Newton step on what the others leave."""
        cells = self._cells(inputs, bins)
        margins = likelihood.padded(self.table.take(cells).sum(axis=0))
        self.intercept += likelihood.intercept_step(margins, self.intercept.item())
        gradient, hessian = likelihood.derivatives(margins, self.intercept.item())
        n_features = len(cells)
        features = (self.n_steps.item() + np.arange(min(n_features, _MOST_FEATURES_IN_A_SWEEP))) % n_features
        numbers = features[self.cell_inputs[features] < 0]
        hessians = [
            np.bincount(cells[number] - self.starts[number], hessian[: len(bins)], N_BINS) for number in numbers
        ]
        smoothers = iter(smoothers_of(np.reshape(hessians, (-1, N_BINS)), values_of_bins(edges[numbers])))
        for feature in features.tolist():
            effects = self._stretch(feature)
            own_cells = cells[feature] - self.starts[feature]
            sums = Sums(*_sum_by_cell(own_cells, gradient, hessian, effects))
            if self.cell_inputs[feature] < 0:
                mean, fitted = next(smoothers).fit(sums.gradient)
            else:
                mean, fitted, self.penalties[feature] = fit_random_effects(sums, self.penalties[feature])
            step = np.minimum(np.maximum(mean + fitted - effects, -_LONGEST_STEP), _LONGEST_STEP)
            _follow_step(own_cells, step, hessian, gradient)
            mean_step = min(max(mean, -_LONGEST_STEP), _LONGEST_STEP)
            effects += step - mean_step
            self.intercept[0] += mean_step
        self.n_steps += len(features)

    def arrays(self) -> dict[str, np.ndarray]:
        return {f"additive_{name}": getattr(self, name) for name in ("table", "penalties", "intercept", "n_steps")}

    def _stretch(self, feature: int) -> np.ndarray:
        return self.table[self.starts[feature] : self.starts[feature + 1]]

    def _cells(self, inputs: np.ndarray, bins: np.ndarray) -> np.ndarray:
        """For each feature, each row's place in the table."""
        cells = np.empty((len(self.cell_inputs), len(bins)), np.int64)
        _find_cells(self.as_effects(), inputs, bins, cells)
        return cells


def fit_random_effects(sums: Sums, penalty: float) -> tuple[float, np.ndarray, float]:
    """The mean effect, each category's shrunken deviation from it, and the next estimate of the penalty.

    The penalty is 1 over the effects' variance, for which the lesser of two estimates is taken. MacKay's is too high
    where sampling weights are uneven; that from pairs of items is too high where several items share one event.
    """
    shrinkage = 1 / (sums.hessian + penalty)
    degrees_of_freedom = np.sum(sums.hessian * shrinkage)
    mean = np.sum(sums.gradient * shrinkage) / (degrees_of_freedom + _TINY)
    deviations = (sums.gradient - sums.hessian * mean) * shrinkage
    squares = np.sum(np.square(deviations)) + _PRIOR_CATEGORIES / _FIRST_PENALTY
    by_mackay = squares / (degrees_of_freedom + _PRIOR_CATEGORIES)
    weights = np.square(shrinkage)
    pairs = np.sum(weights * (np.square(sums.hessian) - sums.squared_hessian))
    by_pairs = (squares - np.sum(weights * sums.squared_gradient)) / (pairs + _PRIOR_CATEGORIES)
    variance = max(min(by_mackay, by_pairs, 1 / _LEAST_PENALTY), 1 / _MOST_PENALTY)
    return mean, deviations, np.sqrt(penalty / variance)  # halfway there, to damp it


def values_of_bins(edges: np.ndarray) -> np.ndarray:
    """For each feature, its bins' least values on an arcsinh scale. The lowest bin has none, and takes the next's."""
    return np.arcsinh(np.nan_to_num(np.maximum(edges, edges[:, 2:3]), posinf=0), dtype=float)


def smoothers_of(hessians: np.ndarray, values: np.ndarray) -> list[Smoother]:
    """One for each row of the bins' hessians and values. A sweep's hessians are fixed, so all are made at once."""
    weights = hessians * _IS_VALUE
    shares = weights / (weights.sum(axis=1, keepdims=True) + _TINY)

    def standardised(values: np.ndarray) -> np.ndarray:
        centred = values - np.vecdot(shares, values)[:, None]
        z_scores = centred / np.sqrt(np.vecdot(shares, np.square(centred))[:, None] + _TINY)
        return np.clip(z_scores, -_MAX_Z_SCORE, _MAX_Z_SCORE) * _IS_VALUE

    ranks = standardised(np.cumsum(shares, axis=1) - shares / 2)
    functions = np.broadcast_arrays(1.0, standardised(values), ranks, standardised(abs(ranks)), 1 - _IS_VALUE)
    designs = np.stack(functions, axis=1)
    projections = np.linalg.solve(designs * hessians[:, None] @ designs.mT + _CURVE_PENALTIES, designs)
    return list(map(Smoother, designs, projections, strict=True))


@inline
def _cell(effects: Effects, feature: int, inputs: np.ndarray, bins: np.ndarray) -> int:
    source = effects.cell_inputs[feature]
    within = np.int64(bins[feature]) if source < 0 else np.int64(inputs[source]) % N_CELLS
    return effects.starts[feature] + within


@inline
def log_odds(effects: Effects, inputs: np.ndarray, bins: np.ndarray) -> float:
    """Those of one row."""
    total = effects.intercept[0]
    for feature in range(len(effects.cell_inputs)):
        total += effects.table[_cell(effects, feature, inputs, bins)]
    return total


@kernel
def _find_cells(effects: Effects, inputs: np.ndarray, bins: np.ndarray, cells: np.ndarray) -> None:
    for row in range(len(bins)):
        for feature in range(len(cells)):
            cells[feature, row] = _cell(effects, feature, inputs[row], bins[row])


@allocating_kernel
def _sum_by_cell(cells: np.ndarray, gradient: np.ndarray, hessian: np.ndarray, effects: np.ndarray) -> np.ndarray:
    """The fields of `Sums`, as rows."""
    sums = zeros((4, len(effects)), np.float64)
    for row, cell in enumerate(cells):
        without_effect = gradient[row] + hessian[row] * effects[cell]
        sums[0, cell] += without_effect
        sums[1, cell] += hessian[row]
        sums[2, cell] += without_effect * without_effect
        sums[3, cell] += hessian[row] * hessian[row]
    return sums


@kernel
def _follow_step(cells: np.ndarray, step: np.ndarray, hessian: np.ndarray, gradient: np.ndarray) -> None:
    """Update each row's gradient, to first order, for a step in its cell's effect."""
    for row, cell in enumerate(cells):
        gradient[row] -= hessian[row] * step[cell]
