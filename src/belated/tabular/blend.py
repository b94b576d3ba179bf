"""Calibration: the members' scores as one chance, and several classes' chances as ones that sum to 1."""

from typing import Annotated, NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, log_softmax, softmax

# The members' weights are held together until the rarer class has about this many rows to tell them apart.
_ROWS_TO_DIFFER = 600
# The least weight keeps the members' ranking where a handful of rows make every held-out score look useless.
_LEAST_SLOPE = 0.02
# The variance of the prior on the sum of the weights, which is centred on 1.
_STEEPNESS_VARIANCE = 4.0
# The precision of the prior that holds a `Normaliser` to the plain division of the chances by their sum.
_NORMALISER_PRECISION = 10.0


class Blend(NamedTuple):
    """Logistic regression on the members' scores, with no weight below 0."""

    slopes: Annotated[np.ndarray, "members"]
    intercept: Annotated[np.ndarray, ""]

    @classmethod
    def fit(cls, scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Self:
        """`scores` has a column for each member."""
        n_members = scores.shape[1]
        centres = scores.mean(axis=0)
        spreads = np.maximum(scores.std(axis=0), 1e-6)
        design = np.column_stack([(scores - centres) / spreads, np.ones(len(y))])
        n_rarer = min(y.sum(), (~y).sum())
        penalty = 1 + (_ROWS_TO_DIFFER / n_rarer) ** 2

        def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            log_odds = design @ parameters
            slopes = parameters[:-1]
            apart = slopes - slopes.mean()
            excess = slopes.sum() - 1
            loss = weights @ (np.logaddexp(0, log_odds) - y * log_odds)
            loss += penalty * apart @ apart / 2 + excess**2 / (2 * _STEEPNESS_VARIANCE)
            gradient = (weights * (expit(log_odds) - y)) @ design
            gradient[:-1] += penalty * apart + excess / _STEEPNESS_VARIANCE
            return loss, gradient

        start = np.append(np.full(n_members, 1 / n_members), 0)
        bounds = [(_LEAST_SLOPE, None)] * n_members + [(None, None)]
        best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds).x
        slopes = best[:-1] / spreads
        return cls(slopes, np.array(best[-1] - slopes @ centres))

    def log_odds(self, scores: np.ndarray) -> np.ndarray:
        return scores @ self.slopes + self.intercept


class Normaliser(NamedTuple):
    """Multinomial logistic regression on each class's log chance against the rest: one slope, and an intercept each."""

    slope: float
    intercepts: np.ndarray

    @classmethod
    def fit(cls, log_odds: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> Self:
        """`log_odds` has a column for each class."""
        log_chances = log_expit(log_odds)
        is_class = classes[:, None] == np.arange(log_odds.shape[1])
        plain = np.append(1.0, np.zeros(log_odds.shape[1]))

        def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            normalised = log_softmax(parameters[0] * log_chances + parameters[1:], axis=1)
            errors = weights[:, None] * (np.exp(normalised) - is_class)
            shift = parameters - plain
            loss = -weights @ normalised[is_class] + _NORMALISER_PRECISION * shift @ shift / 2
            gradient = np.append((errors * log_chances).sum(), errors.sum(axis=0))
            return loss, gradient + _NORMALISER_PRECISION * shift

        bounds = [(_LEAST_SLOPE, None)] + [(None, None)] * log_odds.shape[1]
        best = minimize(loss_and_gradient, plain, jac=True, method="L-BFGS-B", bounds=bounds).x
        return cls(float(best[0]), best[1:])

    def chances(self, log_odds: np.ndarray) -> np.ndarray:
        return softmax(self.slope * log_expit(log_odds) + self.intercepts, axis=1)
