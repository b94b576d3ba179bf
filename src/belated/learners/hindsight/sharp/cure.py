"""The likelihood of the sharp member: a mixture cure model.

An item has its event within the horizon with the chance p = sigmoid(log-odds). If it does, that has shown by now with
the chance F, its exposure. So it has had its event by now with the chance p · F.
"""

import numpy as np

from belated.compiled import kernel, lanes
from belated.compiled.lanes import WIDTH, load, store

# Odds are held below exp(20), so that a chance of 1 keeps a hessian.
_LARGEST_LOG_ODDS = 20.0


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
