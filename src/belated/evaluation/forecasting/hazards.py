"""Hazards by stratum and band of age, with recent experience weighed most.

A table starts from the hazard of all strata together. Each refinement multiplies it by a ratio of actual to expected
endings, with some endings added to both, so that a ratio that rests on little stays near 1.
"""

from typing import NamedTuple

import numpy as np

from belated.evaluation.forecasting.experience import Experience
from belated.evaluation.forecasting.levels import N_LEVELS

# A stratum has a ratio of its own in each of so many spans of age, which hold equal shares of the endings.
_STRATUM_SPANS = 8
_TREND_SPANS = 3
# The endings added to each ratio: a stratum's level, its level in one span, and the latest experience.
_STRATUM_PRIOR = 5.0
_SPAN_PRIOR = 2.0
_TREND_PRIOR = 10.0
_TINY = 1e-12


class Tally(NamedTuple):
    """Weighted endings and items at risk, with a row for each stratum and a column for each band."""

    endings: np.ndarray
    exposure: np.ndarray


class Decrement(NamedTuple):
    """One way in which the items of an experience end.

    Attributes:
        has_ended: Whether each item ended in this way.
        last_exposure: The share of its last band for which it was at risk of that.
        risk: How many times its stratum's hazard each item has.
    """

    experience: Experience
    stratum: np.ndarray
    has_ended: np.ndarray
    last_exposure: np.ndarray
    risk: np.ndarray | float = 1.0

    @classmethod
    def of_events(cls, experience: Experience, stratum: np.ndarray) -> Decrement:
        return cls(experience, stratum, experience.is_event, experience.exit.passed)

    @classmethod
    def of_closings(cls, experience: Experience, stratum: np.ndarray) -> Decrement:
        """The decrement by closings. Within a band events come first, so it is among the items with none there."""
        return cls(experience, stratum, experience.is_closed, experience.exit.passed * ~experience.is_event)

    def tally(self, half_life: float) -> Tally:
        """An item's time in a band fades from when it was spent there, so old items still tell of late ages."""
        experience = self.experience
        n_bands = len(experience.bands.edges)
        cell = self.stratum.astype(np.intp) * n_bands + experience.exit.band

        def total(weights: np.ndarray) -> np.ndarray:
            return np.bincount(cell, weights, N_LEVELS * n_bands).reshape(N_LEVELS, n_bands)

        weight = experience.faded(half_life)
        at_risk = weight * self.risk
        exposure = total(at_risk * self.last_exposure)
        exposure[:, :-1] += np.cumsum(total(at_risk)[:, :0:-1], axis=1)[:, ::-1]
        since_arrival = np.exp2(experience.bands.starts / half_life)
        return Tally(total(weight * self.has_ended) * since_arrival, exposure * since_arrival)

    def hazards(self, half_life: float, trend_half_life: float | None = None) -> np.ndarray:
        """The table by `half_life`, and then brought to the level of the experience by `trend_half_life`."""
        if not self.has_ended.any():
            return np.zeros((N_LEVELS, len(self.experience.bands.edges)))
        tally = self.tally(half_life)
        hazards = _stratified(tally)
        if trend_half_life is not None:
            hazards *= _trend(hazards, self.tally(trend_half_life), _spans(tally, _TREND_SPANS))
        return hazards

    def expected(self, hazards: np.ndarray) -> np.ndarray:
        """Each item's cumulative hazard while it was observed."""
        cell = self.stratum, self.experience.exit.band
        before = np.cumsum(hazards, axis=1) - hazards
        return before[cell] + hazards[cell] * self.last_exposure


def _stratified(tally: Tally) -> np.ndarray:
    endings, exposure = tally
    hazards = _balanced(np.ones_like(exposure), tally)
    hazards *= _ratio(endings.sum(axis=1), (hazards * exposure).sum(axis=1), _STRATUM_PRIOR)[:, None]
    spans = _spans(tally, _STRATUM_SPANS)
    hazards *= _ratio(endings @ spans, (hazards * exposure) @ spans, _SPAN_PRIOR) @ spans.T
    return _balanced(hazards, tally)


def _balanced(hazards: np.ndarray, tally: Tally) -> np.ndarray:
    """Scaled so that each band expects the endings that it had."""
    return hazards * tally.endings.sum(axis=0) / np.maximum((hazards * tally.exposure).sum(axis=0), _TINY)


def _trend(hazards: np.ndarray, latest: Tally, spans: np.ndarray) -> np.ndarray:
    """For each band, how the latest experience stands to the table: at all ages, and then in its own span."""
    actual = latest.endings.sum(axis=0)
    expected = (hazards * latest.exposure).sum(axis=0)
    overall = _ratio(actual.sum(), expected.sum(), _TREND_PRIOR)
    return overall * _ratio(actual @ spans, overall * expected @ spans, _TREND_PRIOR) @ spans.T


def _ratio(actual: np.ndarray, expected: np.ndarray, prior: float) -> np.ndarray:
    return (actual + prior) / (expected + prior)


def _spans(tally: Tally, count: int) -> np.ndarray:
    """A row for each band, with a 1 in the column of its span."""
    endings = tally.endings.sum(axis=0)
    midpoint = (np.cumsum(endings) - endings / 2) / max(endings.sum(), _TINY)
    return np.eye(count)[np.minimum(midpoint * count, count - 1).astype(int)]
