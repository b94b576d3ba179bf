"""The ensemble's smooth members. Each gets its held-out scores from its Hessian, with no refit."""

from collections.abc import Callable, Iterator
from typing import Annotated, NamedTuple, Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, solve_triangular
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from belated.compiled import kernel, lanes, unrolled
from belated.compiled.lanes import WIDTH
from belated.tabular.neighbours import in_lanes
from belated.tabular.training import Training, deal_folds

_MOST_LANDMARKS = 384
_LANDMARKS_IF_LARGE = 128
_KERNEL_PENALTY = 2.0
_MOST_ROWS_TO_WHITEN = 2_000
# Added to each direction's variance, so that whitening does not blow up the small ones.
_WHITENING_RIDGE = 0.3
# Where rows come in groups, so many folds of groups are held out in turn.
_FOLDS = 10
# A design matrix is made so many rows at a time.
_BLOCK = 16_384

# From some training rows to their rows of the design matrix.
Design = Callable[[np.ndarray], np.ndarray]


class Linear(NamedTuple):
    """Ridge logistic regression."""

    slopes: Annotated[np.ndarray, "columns"]

    @classmethod
    def fit(cls, training: Training, random: np.random.RandomState) -> tuple[Self, np.ndarray]:
        """The member, and each training row's held-out score."""
        X, y = training.X, training.y
        weights = _half_balanced(training)
        penalty = max(1.0, X.shape[1] / 2)
        model = LogisticRegression(solver="newton-cholesky", tol=1e-3).fit(X, y, weights / penalty)
        member = cls(model.coef_[0])
        scores = member.score(X)
        chance = expit(scores + model.intercept_)
        curvature = weights * chance * (1 - chance)
        gradient = weights * (y - chance)
        design = np.column_stack([X, np.ones(len(X))])
        hessian = _gram(design.__getitem__, np.arange(len(X)), curvature) + np.diag([*[penalty] * X.shape[1], 1e-3])
        return member, scores - _own_influence(design.__getitem__, hessian, curvature, gradient, training, random)

    def score(self, X: np.ndarray) -> np.ndarray:
        return X @ self.slopes


class Kernel(NamedTuple):
    """Kernel ridge regression on landmark rows: a Gaussian kernel in a half-whitened space, plus a Laplacian one."""

    whitening: Annotated[np.ndarray, "columns directions"]
    landmarks: Annotated[np.ndarray, "landmarks columns"]
    widths: Annotated[np.ndarray, "2"]
    coefficients: Annotated[np.ndarray, "landmarks"]

    @classmethod
    def fit(cls, training: Training, random: np.random.RandomState) -> tuple[Self, np.ndarray]:
        """The member, and each training row's held-out score."""
        X = training.X
        weights = _half_balanced(training)
        n_landmarks = _LANDMARKS_IF_LARGE if training.is_large else _MOST_LANDMARKS
        chosen = np.argsort(random.exponential(size=len(X)) / weights)[:n_landmarks]
        member = cls._around(X[chosen], X[random.permutation(len(X))[:_MOST_ROWS_TO_WHITEN]])
        whole = member._kernel(X) if len(X) <= _BLOCK else None

        def design(rows: np.ndarray) -> np.ndarray:
            return member._kernel(X[rows]) if whole is None else whole[rows]

        rows = np.arange(len(X))
        target = training.y - np.average(training.y, weights=weights)
        penalty = _KERNEL_PENALTY * design(chosen) + 1e-9 * len(X) * np.eye(len(chosen))
        hessian = _gram(design, rows, weights) + penalty
        coefficients = cho_solve(cho_factor(hessian), _column_sums(design, rows, weights * target))
        scores = _product(design, rows, coefficients)
        influence = _own_influence(design, hessian, weights, weights * (target - scores), training, random)
        return member._replace(coefficients=coefficients), scores - influence

    @classmethod
    def _around(cls, landmarks: np.ndarray, sample: np.ndarray) -> Self:
        """With the whitening and the widths that suit some rows, and no coefficients yet."""
        _, singular_values, directions = np.linalg.svd(sample, full_matrices=False)
        variances = singular_values**2 / len(sample)
        whitening = directions.T / (variances + _WHITENING_RIDGE) ** 0.25
        half_mean_square = (landmarks @ whitening).var(axis=0).sum()
        # Over all pairs, the nth smallest value is added once for each below it, and taken away for each above.
        times_added = 2 * np.arange(len(landmarks)) - (len(landmarks) - 1)
        mean_city_block = 2 * (times_added @ np.sort(landmarks, axis=0)).sum() / len(landmarks) ** 2
        widths = np.array([half_mean_square, mean_city_block]) + 1e-9
        return cls(whitening, landmarks, widths, np.zeros(len(landmarks)))

    def score(self, X: np.ndarray) -> np.ndarray:
        return self._kernel(X) @ self.coefficients

    def _kernel(self, X: np.ndarray) -> np.ndarray:
        """Between each row and each landmark."""
        values = np.empty((len(X), lanes.padded(len(self.landmarks))))
        gaussian_width, laplacian_width = self.widths
        _fill_kernel(
            X @ self.whitening,
            in_lanes(self.landmarks @ self.whitening),
            gaussian_width,
            np.require(X, float, ("C", "W")),
            in_lanes(self.landmarks),
            laplacian_width,
            values,
        )
        return values[:, : len(self.landmarks)]


@kernel
@unrolled
def _fill_kernel(
    whitened: np.ndarray,
    whitened_landmarks: np.ndarray,
    gaussian_width: float,
    X: np.ndarray,
    landmarks: np.ndarray,
    laplacian_width: float,
    values: np.ndarray,
) -> None:
    for row in range(len(X)):
        for group in range(len(landmarks)):
            square = lanes.squared_distances(whitened[row], whitened_landmarks[group])
            city_block = lanes.full(0.0)
            for column in range(X.shape[1]):
                city_block += lanes.absolute(lanes.load(landmarks[group, column], 0) - X[row, column])
            gaussian = lanes.exp(square * (-1 / gaussian_width))
            laplacian = lanes.exp(city_block * (-1 / laplacian_width))
            lanes.store(values[row], group * WIDTH, 1 + gaussian + laplacian)


def _half_balanced(training: Training) -> np.ndarray:
    """Weights that go halfway, on a log scale, to making the classes even."""
    rate = np.average(training.y, weights=training.weights)
    weights = training.weights / np.sqrt(np.where(training.y, rate, 1 - rate))
    return weights / weights.mean()


def _own_influence(
    design: Design,
    hessian: np.ndarray,
    curvature: np.ndarray,
    gradient: np.ndarray,
    training: Training,
    random: np.random.RandomState,
) -> np.ndarray:
    """What each row's score owes to the row itself, or to its fold of groups, by one Newton step without them.

    Args:
        curvature, gradient: Those of each row's log-likelihood with respect to its score; the former is negated.
    """
    if not training.has_groups:
        factor = cholesky(hessian, lower=True)
        blocks = _blocks(np.arange(len(gradient)))
        solved = (solve_triangular(factor, design(rows).T, lower=True, check_finite=False) for rows in blocks)
        leverage = np.concatenate([np.vecdot(each.T, each.T) for each in solved])
        return leverage * gradient / (1 - leverage * curvature)
    influence = np.empty(len(gradient))
    folds = deal_folds(training.y, training.groups, _FOLDS, random)
    for fold in np.unique(folds):
        rows = np.flatnonzero(folds == fold)
        step = np.linalg.solve(hessian - _gram(design, rows, curvature), _column_sums(design, rows, gradient))
        influence[rows] = _product(design, rows, step)
    return influence


def _blocks(rows: np.ndarray) -> Iterator[np.ndarray]:
    return (rows[start : start + _BLOCK] for start in range(0, len(rows), _BLOCK))


def _gram(design: Design, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """DᵀWD over some rows."""
    scaled = (design(block) * np.sqrt(weights[block, None]) for block in _blocks(rows))
    return sum((each.T @ each for each in scaled), np.zeros(()))


def _column_sums(design: Design, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Dᵀw over some rows."""
    return sum((weights[block] @ design(block) for block in _blocks(rows)), np.zeros(()))


def _product(design: Design, rows: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    return np.concatenate([design(block) @ coefficients for block in _blocks(rows)])
