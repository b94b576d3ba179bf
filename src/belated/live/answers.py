"""What a live run says of new items."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from belated.learners.reasons import Reasons


class _Prediction(NamedTuple):
    score: float
    flag: bool


class Prediction(_Prediction):
    """One item's score and flag, which unpack as a pair.

    Attributes:
        by_kind: With several kinds of event, Hindsight's chance of each, by its name. They sum to `score`.
    """

    by_kind: Mapping[str, float] = MappingProxyType({})


class _Scores(NamedTuple):
    score: np.ndarray
    flag: np.ndarray
    reasons: Reasons | None = None


class Scores(_Scores):
    """Arrays in the order of the input. `reasons` is there if it was asked for; `by_kind` is as in `Prediction`."""

    by_kind: Mapping[str, np.ndarray] = MappingProxyType({})
