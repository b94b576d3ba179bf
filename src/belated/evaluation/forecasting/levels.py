"""A feature as a few levels: the quantiles of a number, or the commonest categories."""

from typing import NamedTuple

import numpy as np

from belated.evaluation.forecasting.ages import quantiles

_QUANTILES = 10
_CATEGORIES = 24
# The last level holds the gaps and the rarer categories.
N_LEVELS = _CATEGORIES + 1
# Levels are chosen from about so many items, spread over the history.
_SAMPLE_SIZE = 2_000


class Levels(NamedTuple):
    """A feature's values, grouped into a few levels.

    Attributes:
        marks: The categories that have a level of their own, or the edges between the levels of a number.
    """

    marks: np.ndarray
    is_text: bool

    @classmethod
    def fit(cls, values: np.ndarray, is_text: bool) -> Levels:
        # An odd step sees both sides of rows that alternate.
        odd_step = (len(values) // _SAMPLE_SIZE) | 1
        values = values[::odd_step]
        values = values[~np.isnan(values)]
        if not is_text:
            return cls(np.unique(quantiles(values, _QUANTILES)[:-1]), is_text)
        categories, counts = np.unique(values, return_counts=True)
        return cls(np.sort(categories[np.argsort(-counts, kind="stable")[:_CATEGORIES]]), is_text)

    def of(self, values: np.ndarray) -> np.ndarray:
        place = np.searchsorted(self.marks, values)
        has_level = np.r_[self.marks, np.nan][place] == values if self.is_text else ~np.isnan(values)
        return np.where(has_level, place, N_LEVELS - 1).astype(np.uint8)
