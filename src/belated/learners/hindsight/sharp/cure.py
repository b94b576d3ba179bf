"""The likelihood of the additive and sharp members: a mixture cure model.

An item has its event within the horizon with the chance p = sigmoid(log-odds). If it does, that has shown by now with
the chance F, its exposure. So it has had its event by now with the chance p · F.
"""

import numpy as np

from belated.compiled import kernel, lanes
from belated.compiled.lanes import WIDTH, load, store

# Odds are held below exp(20), so that a chance of 1 keeps a hessian.
_LARGEST_LOG_ODDS = 20.0


class Likelihood:
    """That of some items. Its arrays, and the margins that it takes, are padded to whole lanes."""

    def __init__(self, exposure: np.ndarray, has_event: np.ndarray, weights: np.ndarray) -> None:
        self._data = self.padded(exposure), self.padded(has_event), self.padded(weights)
        self._gradient = self.padded(weights)
        self._hessian = self.padded(weights)

    @staticmethod
    def padded(values: np.ndarray) -> np.ndarray:
        padded = np.zeros(lanes.padded(len(values)))
        padded[: len(values)] = values
        return padded

    def derivatives(self, margins: np.ndarray, intercept: float) -> tuple[np.ndarray, np.ndarray]:
        """Each item's gradient and hessian. They hold until the next call."""
        fill_derivatives(margins, intercept, *self._data, self._gradient, self._hessian)
        return self._gradient, self._hessian

    def intercept_step(self, margins: np.ndarray, intercept: float) -> float:
        """A damped Newton step."""
        gradient, hessian = self.derivatives(margins, intercept)
        return min(max(gradient.sum() / (hessian.sum() + 1), -1), 1)


@kernel
def fill_derivatives(
    margins: np.ndarray,
    intercept: float,
    exposure: np.ndarray,
    has_event: np.ndarray,
    weights: np.ndarray,
    gradient: np.ndarray,
    hessian: np.ndarray,
) -> None:
    """Each row's gradient of the log-likelihood in its log-odds, and its Fisher information. Arrays are whole lanes."""
    for start in range(0, len(gradient), WIDTH):
        odds = lanes.exp(lanes.minimum(load(margins, start) + intercept, _LARGEST_LOG_ODDS))
        never = 1 / (1 + odds)
        by_now = odds * never * load(exposure, start)
        # The chance that an item with no event so far will have none.
        never_given_none = never / (1 - by_now)
        weight = load(weights, start) * never_given_none
        store(gradient, start, weight * (load(has_event, start) - by_now))
        store(hessian, start, weight * by_now * never)
