"""Hindsight's settings."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from belated.data.durations import Duration, as_duration
from belated.data.features import FeatureSpec
from belated.data.words import name_key
from belated.errors import InputError, cost_threshold, require_count, require_number
from belated.learners.base import Model, Offer, Terms
from belated.learners.hindsight.learner import HindsightLearner

WAITS_IN_HORIZON = 6


@dataclass(frozen=True, kw_only=True)
class Hindsight(Model):
    """Learns from each item from its first day, and scores the chance of an event within `horizon`.

    The flag aims at the best G-mean, unless a budget or costs are given.

    Args:
        horizon: By default, six waits.
        budget: The share of items to flag, such as 0.1.
        miss_cost, false_alarm_cost: Flag when that costs less than passing, given the score. One left out is 1.
        half_life: An item counts half once about this many later items have had an event. It is never shorter
            than half the horizon, unless the model finds drift.
        prior: What is known before any label, as log-odds per standard deviation of a feature, by name.
        prior_scale: How far a slope is expected to lie from its prior. A smaller one takes more events to move.
        max_examples: The bound on the sample of the past that its cautious member learns from.
        seed: The same seed gives the same scores.

    >>> import belated
    >>> result = belated.replay(belated.Hindsight(budget=0.1), *belated.generate(5_000))
    >>> round(float(result.flag[1_000:].mean()), 1)
    0.1
    """

    offers = Offer.CHANCES | Offer.REASONS | Offer.DOUBT | Offer.SUSPICION | Offer.PRIOR

    horizon: Duration | None = None
    budget: float | None = None
    miss_cost: float | None = None
    false_alarm_cost: float | None = None
    half_life: float = 1_500
    prior: Mapping[str, float] | None = None
    prior_scale: float = 0.125
    max_examples: int = 8_192
    seed: int = 0

    def __post_init__(self) -> None:
        if self.horizon is not None:
            require_number("horizon, in seconds,", as_duration(self.horizon, "horizon"), 0, 1e12, ends=False)
        if cost_threshold(self.miss_cost, self.false_alarm_cost) is not None and self.budget is not None:
            raise InputError("A budget and costs would each set the flag. Give one or the other.")
        if self.budget is not None:
            require_number("budget", self.budget, 0, 1, ends=False)
        if not isinstance(self.prior, Mapping | None):
            raise InputError(f"prior must map features to slopes, such as {{'amount': 0.5}}, not {self.prior!r}.")
        for name, slope in (self.prior or {}).items():
            require_number(f"The prior of {name!r}", slope, -10, 10)
        require_number("prior_scale", self.prior_scale, 0.001, 10)
        require_number("half_life", self.half_life, 1, 1e12)
        require_count("max_examples", self.max_examples, 64, 1_000_000)
        require_count("seed", self.seed, 0, 2**63 - 1)

    def horizon_for(self, wait: float) -> float:
        return max(WAITS_IN_HORIZON * wait, 1.0) if self.horizon is None else as_duration(self.horizon, "horizon")

    @property
    def terms(self) -> Terms:
        return Terms(self.horizon, self.budget, self.miss_cost, self.false_alarm_cost)

    def with_terms(self, terms: Terms) -> Self:
        return replace(self, **terms._asdict())

    def with_prior(self, slopes: Mapping[str, float]) -> Self:
        return replace(self, prior=slopes) if self.prior is None else self

    def prior_slopes(self, spec: FeatureSpec) -> np.ndarray:
        """`prior` for each feature in turn, and 0 for one that it does not name."""
        places = {name_key(name): place for place, name in enumerate(spec.names)}
        slopes = np.zeros(len(spec.names))
        for name, slope in (self.prior or {}).items():
            if name_key(name) not in places:
                raise InputError(f"prior names {name!r}, which is not a feature.")
            slopes[places[name_key(name)]] = slope
        return slopes

    def start(self, spec: FeatureSpec, wait: float) -> HindsightLearner:
        return HindsightLearner(self, spec, wait)
