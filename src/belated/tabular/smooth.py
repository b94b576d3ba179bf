"""The ensemble's smooth members. Each gets its leave-one-out scores from its leverages, with no refit."""

from collections.abc import Iterator
from typing import Annotated, NamedTuple, Self

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

_MAX_LANDMARKS = 384
_BLOCK = 4_096
_KERNEL_PENALTY = 2.0


def _half_balanced(y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weights that go halfway, on a log scale, to making the classes even."""
    rate = np.average(y, weights=weights)
    weights = weights / np.sqrt(np.where(y, rate, 1 - rate))
    return weights / weights.mean()


def _quadratic_forms(factor: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """xᵀH⁻¹x for each row, given H's lower Cholesky factor."""
    return np.square(solve_triangular(factor, rows.T, lower=True, check_finite=False)).sum(axis=0)


class Linear(NamedTuple):
    """Ridge logistic regression."""

    slopes: Annotated[np.ndarray, "columns"]

    @classmethod
    def fit(
        cls, X: np.ndarray, y: np.ndarray, weights: np.ndarray, random: np.random.RandomState
    ) -> tuple[Self, np.ndarray]:
        weights, penalty = _half_balanced(y, weights), max(1.0, X.shape[1] / 2)
        model = LogisticRegression(solver="newton-cholesky", tol=1e-3).fit(X, y, weights / penalty)
        scores, design = X @ model.coef_[0], np.c_[X, np.ones(len(X))]
        chance = expit(scores + model.intercept_)
        curvature = weights * chance * (1 - chance)
        hessian = (design.T * curvature) @ design + np.diag([*[penalty] * X.shape[1], 1e-3])
        reach = _quadratic_forms(cholesky(hessian, lower=True), design)
        # One Newton step away from the fit that includes the row.
        return cls(model.coef_[0]), scores - reach * weights * (y - chance) / (1 - reach * curvature)

    def score(self, X: np.ndarray) -> np.ndarray:
        return X @ self.slopes


class Kernel(NamedTuple):
    """Kernel ridge regression on landmark rows: a Gaussian kernel in a half-whitened space, plus a Laplacian one."""

    whitening: Annotated[np.ndarray, "columns directions"]
    landmarks: Annotated[np.ndarray, "landmarks columns"]
    widths: Annotated[np.ndarray, "2"]
    coefficients: Annotated[np.ndarray, "landmarks"]

    @classmethod
    def fit(
        cls, X: np.ndarray, y: np.ndarray, weights: np.ndarray, random: np.random.RandomState
    ) -> tuple[Self, np.ndarray]:
        weights = _half_balanced(y, weights)
        chosen = np.argsort(random.exponential(size=len(X)) / weights)[:_MAX_LANDMARKS]
        _, singular, directions = np.linalg.svd(X[random.permutation(len(X))[:2_000]], full_matrices=False)
        whitening = directions.T / (singular**2 / min(len(X), 2_000) + 0.3) ** 0.25
        member = cls(whitening, X[chosen], np.ones(2), np.zeros(len(chosen)))
        gaussian, laplacian = member._distances(X[chosen])
        member = member._replace(widths=np.array([gaussian.mean() / 2, laplacian.mean()]) + 1e-9)

        target = y - np.average(y, weights=weights)
        hessian = _KERNEL_PENALTY * member._kernel(X[chosen]) + 1e-9 * len(X) * np.eye(len(chosen))
        pull = np.zeros(len(chosen))
        blocks = list(member._blocks(X)) if len(X) <= _BLOCK else None
        for rows, kernel in blocks or member._blocks(X):
            scaled = kernel * np.sqrt(weights[rows, None])
            hessian += scaled.T @ scaled
            pull += (weights * target)[rows] @ kernel
        factor = cholesky(hessian, lower=True)
        member = member._replace(coefficients=cho_solve((factor, True), pull))
        held_out = np.empty(len(X))
        for rows, kernel in blocks or member._blocks(X):
            leverage = weights[rows] * _quadratic_forms(factor, kernel)
            held_out[rows] = target[rows] - (target[rows] - kernel @ member.coefficients) / (1 - leverage)
        return member, held_out

    def score(self, X: np.ndarray) -> np.ndarray:
        return np.concatenate([kernel @ self.coefficients for _, kernel in self._blocks(X)])

    def _blocks(self, X: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        for start in range(0, len(X), _BLOCK):
            yield slice(start, start + _BLOCK), self._kernel(X[start : start + _BLOCK])

    def _kernel(self, X: np.ndarray) -> np.ndarray:
        gaussian, laplacian = self._distances(X)
        return 1 + np.exp(gaussian / -self.widths[0]) + np.exp(laplacian / -self.widths[1])

    def _distances(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gaussian = cdist(X @ self.whitening, self.landmarks @ self.whitening, "sqeuclidean")
        return gaussian, cdist(X, self.landmarks, "cityblock")
