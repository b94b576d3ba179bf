"""From the members' held-out scores to one calibrated chance, and from chances to a threshold."""

from typing import Annotated, NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

# The members' weights are held together until the rarer class has about this many rows to tell them apart.
_ROWS_TO_DIFFER = 600


class Blend(NamedTuple):
    """Logistic regression on the members' scores, with no weight below 0."""

    slopes: Annotated[np.ndarray, "members"]
    intercept: Annotated[np.ndarray, ""]

    @classmethod
    def fit(cls, scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Self:
        centres, spreads = scores.mean(axis=0), np.maximum(scores.std(axis=0), 1e-6)
        design, count = np.c_[(scores - centres) / spreads, np.ones(len(y))], scores.shape[1]
        pull = 1 + (_ROWS_TO_DIFFER / min(y.sum(), (~y).sum())) ** 2

        def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            logits, slopes = design @ parameters, parameters[:-1]
            apart, steepness = slopes - slopes.mean(), slopes.sum() - 1
            loss = weights @ (np.logaddexp(0, logits) - y * logits) + pull * apart @ apart / 2
            gradient = (weights * (expit(logits) - y)) @ design
            gradient[:-1] += pull * apart + steepness / 4
            return loss + steepness**2 / 8, gradient

        # The floor keeps the members' ranking where a handful of rows make every held-out score look useless.
        bounds = [(0.02, None)] * count + [(None, None)]
        best = minimize(objective, np.r_[np.full(count, 1 / count), 0], jac=True, method="L-BFGS-B", bounds=bounds).x
        return cls(best[:-1] / spreads, np.array(best[-1] - best[:-1] @ (centres / spreads)))

    def chance(self, scores: np.ndarray) -> np.ndarray:
        return expit(scores @ self.slopes + self.intercept)


def best_threshold(chance: np.ndarray, weights: np.ndarray, goal: str) -> float:
    """The threshold with the best expected F1 or G-mean. Chances stand in for labels, which are far noisier."""
    order = np.argsort(-chance)
    chance, weights = chance[order], weights[order]
    flagged, caught = np.cumsum(weights), np.cumsum(weights * chance)
    if goal == "f1":  # at the best F1, an item is worth flagging if its chance passes half of it
        return float(np.max(caught / (flagged + caught[-1])))
    best = np.argmax(caught * (flagged[-1] - caught[-1] - (flagged - caught)))
    return float(chance[best : best + 2].mean())
