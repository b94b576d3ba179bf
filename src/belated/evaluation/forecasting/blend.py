"""How much each method counts in a forecast, by how far off it has been."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# A method's weight is its loss to this negative power: with a loss 12% higher, it counts half.
_SHARPNESS = 6
# A past forecast counts half for each so many later ones.
_HALF_LIFE = 4
# Added to each loss, so that a near miss or two cannot give one method all the weight.
_PRIOR_LOSS = 1.0


class Check(NamedTuple):
    """The events that each method expected between two dates, and those that came."""

    expected: np.ndarray
    actual: int


def blend_weights(checks: Sequence[Check], n_methods: int) -> np.ndarray:
    """Weights that sum to 1, from checks in the order of their forecasts. With no checks they are equal."""
    loss = np.zeros(n_methods)
    for expected, actual in checks:
        # In units of counting noise, so that a busy date does not drown out the others.
        miss = np.abs(expected - actual) / np.sqrt(actual + expected.mean() + 1)
        loss = loss * 0.5 ** (1 / _HALF_LIFE) + miss
    weights = (loss + _PRIOR_LOSS) ** -_SHARPNESS
    return weights / weights.sum()
