"""The members that fit the chance of an event within the horizon: boosted trees, and an additive model."""

from functools import partial
from typing import NamedTuple

import numpy as np

from belated.boosting import binning, trees
from belated.io.archive import require_sound
from belated.learners.hindsight.sharp import pace
from belated.learners.hindsight.sharp.additive import Additive, Effects
from belated.learners.hindsight.sharp.cure import Likelihood
from belated.learners.hindsight.sharp.draws import draws
from belated.learners.hindsight.sharp.ensemble import Ensemble
from belated.learners.hindsight.sharp.exposure import DelayCurve
from belated.learners.hindsight.sharp.sample import Sample, recency_of
from belated.learners.hindsight.sharp.timing import LEAST_EXPOSURE, Timing, exposure_of

# The columns of the two members' log-odds.
N_MEMBERS = 2
ADDITIVE, SHARP = range(N_MEMBERS)

N_TREES = 160
_LEARNING_RATE = 0.05
_TREES_AT_A_REFIT = 28
# The additive member needs this many events, and the trees more; before that they would only add noise.
_LEAST_EVENTS = 20
_LEAST_EVENTS_FOR_TREES = 40
# With fewer events than this, each weighs more, or the leaves' penalty would hide even a very strong cause.
_EVENTS_AT_PLAIN_WEIGHT = 2_000
# The timing changes slowly, so it is refitted at one refit in so many.
_REFITS_TO_A_TIMING_REFIT = 2
# An item counts half once so many later items have had an event. Sharp trees need a longer memory than slopes do.
_HALF_LIFE_IN_EVENTS = 4_000
# The bins are drawn afresh whenever the stream has grown by this factor.
_GROWTH_BETWEEN_BINNINGS = 2.0
# Newton steps on the intercept: from nothing, and at each later refit.
_FIRST_INTERCEPT_STEPS = 12
# Likewise, sweeps of the additive member.
_FIRST_SWEEPS = 8

_STATE = np.dtype(
    [
        ("refits", np.int64),
        ("events", np.int64),  # within the horizon, so far
        ("next_refit", np.int64),  # in items so far, as is the next
        ("next_binning", np.int64),
        ("intercept", np.float64),
    ]
)


class Evidence(NamedTuple):
    """The sample at a refit. An event's weight is 1 on average.

    An item's exposure is the chance that its event, if it has one within the horizon, has shown by now.
    """

    entries: np.ndarray
    weights: np.ndarray
    exposure: np.ndarray


class Inputs(NamedTuple):
    """What the inputs are. The first are the features, and the rest histories.

    Attributes:
        is_usable: Whether trees may split on each.
        cell_inputs: For each feature, the input that holds its category's hash; -1 for a number.
        twins: The input that counts the identical items that came just before, at the same time; if there is one.
    """

    is_category: np.ndarray
    is_usable: np.ndarray
    cell_inputs: np.ndarray
    twins: int | None


class Fitted(NamedTuple):
    """The arrays of a `Booster` that scoring needs, for kernels."""

    state: np.ndarray
    edges: np.ndarray
    trees: np.ndarray
    trees_grown: np.ndarray
    additive: Effects
    additive_steps: np.ndarray


class Booster:
    """The additive member, the trees, their bins, and the sample that they are fitted to."""

    def __init__(self, inputs: Inputs, horizon: float, seed: int) -> None:
        is_category, is_usable, cell_inputs, self.twins = inputs
        self.is_category = is_category
        self.usable = np.flatnonzero(is_usable)
        self.n_features = len(cell_inputs)
        self.seed = seed
        self.sample = Sample(len(is_category), horizon, seed)
        self.edges = np.zeros((len(is_category), binning.N_BINS), np.float32)
        self.risk = Ensemble(N_TREES, _LEARNING_RATE, is_category)
        self.timing = Timing(is_category, self.n_features)
        self.additive = Additive(cell_inputs)
        self.state = np.zeros(1, _STATE)
        self.has_categories = bool(is_category.any())
        self.state["next_refit"] = pace.first_refit(self.n_features, self.has_categories)

    @property
    def has_started(self) -> bool:
        return self.additive.n_steps.item() > 0

    def fitted(self) -> Fitted:
        return Fitted(
            self.state,
            self.edges,
            self.risk.trees,
            self.risk.n_grown,
            self.additive.as_effects(),
            self.additive.n_steps,
        )

    def effects(self, inputs: np.ndarray, additive_share: float, sharp_share: float) -> np.ndarray:
        """What each input adds to those shares of the members' log-odds."""
        bins = self._bins_of(inputs)
        effects = sharp_share * trees.path_effects(self.risk.trees, bins)
        effects[:, : self.n_features] += additive_share * self.additive.effects(inputs, bins)
        return effects

    def postpone(self) -> None:
        """Start as late as it ever does."""
        self.state["next_refit"] = pace.LATEST_START

    def is_due(self, n_items: int, n_more_entries: int = 0) -> bool:
        """Whether a refit is due at this count of items, or would be with so many more entries in the sample."""
        is_full = self.sample.size + n_more_entries > 2 * self.sample.most_entries
        return is_full or n_items >= self.state["next_refit"].item()

    def refit(self, now: float, n_items: int, half_life_after_drift: float) -> Evidence | None:
        """Bring the sample up to date, and improve each member. Gives their evidence, or None before they start."""
        state = self.state[0]
        self.set_pace(n_items, pace.Standing.LEVEL, np.inf)
        half_life = self.thin(n_items)
        # Histories of categories follow a drift, and need the long memory. Without any, only forgetting can follow it.
        if not self.has_categories:
            half_life = min(half_life, half_life_after_drift)
        entries = self.sample.entries[: self.sample.size]
        has_event = entries["delay"] < np.inf
        if np.count_nonzero(has_event) < _LEAST_EVENTS:
            return None
        if n_items >= state["next_binning"]:
            state["next_binning"] = _GROWTH_BETWEEN_BINNINGS * n_items
            self._draw_bins(has_event)
        self._place_new_entries()
        weights = self._weights(n_items, half_life)
        random = np.random.default_rng([self.seed, state["refits"], 1])
        evidence = Evidence(entries, weights, self._refit_timing(now - entries["time"], weights, random))
        likelihood = Likelihood(evidence.exposure, has_event, weights)
        inputs = self.sample.inputs[: len(entries)]
        bins = self.sample.bins[: len(entries)]
        for _ in range(1 if self.has_started else _FIRST_SWEEPS):
            self.additive.refit(inputs, bins, self.edges, likelihood)
        has_enough_events = np.count_nonzero(has_event) >= _LEAST_EVENTS_FOR_TREES
        if has_enough_events and n_items >= pace.start_of_trees(self.has_categories):
            self._boost(evidence, random)
        state["refits"] += 1
        return evidence

    def set_pace(self, n_items: int, standing: pace.Standing, half_life_after_drift: float) -> None:
        """Set the next refit, after one at this count of items."""
        self.state["next_refit"] = pace.next_refit(n_items, self.has_categories, standing, half_life_after_drift)

    def thin(self, n_items: int) -> float:
        """Count the new events, and cut the sample to size. Gives the half-life in items."""
        entries = self.sample.entries[: self.sample.size]
        self.state["events"] += entries["new_events"].sum()
        event_rate = (max(self.state["events"].item(), 0) + 1) / (n_items + 1)
        half_life = _HALF_LIFE_IN_EVENTS / event_rate
        self.sample.thin(n_items, half_life, event_rate)
        return half_life

    def arrays(self) -> dict[str, np.ndarray]:
        own = {"sharp": self.state, "sharp_edges": self.edges}
        return own | self.risk.arrays("sharp") | self.timing.arrays() | self.additive.arrays()

    def restore(self, grown: dict[str, np.ndarray]) -> None:
        require_sound(self.state["refits"] >= 0)
        for ensemble in (self.risk, *self.timing.ensembles):
            ensemble.require_sound()
        self.sample.restore(grown, binning.N_BINS)

    def _weights(self, n_items: int, half_life: float) -> np.ndarray:
        entries = self.sample.entries[: self.sample.size]
        weights = recency_of(entries["item"], n_items, half_life) / entries["inclusion"] * self._twin_weights()
        return weights / weights[entries["delay"] < np.inf].mean()

    def _twin_weights(self) -> np.ndarray | float:
        """Identical items that come at once, such as a group's bookings, share a fate. So n of them weigh √n."""
        if self.twins is None:
            return 1.0
        earlier = np.nan_to_num(self.sample.inputs[: self.sample.size, self.twins]).astype(float)
        return np.sqrt(earlier + 1) - np.sqrt(earlier)

    def _bins_of(self, inputs: np.ndarray) -> np.ndarray:
        bins = np.empty(inputs.shape, np.uint8)
        binning.find_bins(inputs, self.edges, bins)
        return bins

    def _draw_bins(self, has_event: np.ndarray) -> None:
        sample = self.sample
        edges = binning.quantile_edges(sample.inputs, has_event, self.is_category)
        for ensemble in (self.risk, *self.timing.ensembles):
            ensemble.move_splits(self.edges, edges)
        self.additive.move_bins(self.edges, edges)
        self.edges[:] = edges
        sample.entries["is_new"] = 1

    def _place_new_entries(self) -> None:
        sample = self.sample
        new = np.flatnonzero(sample.entries["is_new"][: sample.size])
        bins = self._bins_of(sample.inputs[new])
        sample.bins[new] = bins
        sample.margins[new] = self.risk.margins(bins)
        sample.timing_odds[new] = self.timing.odds(bins)
        sample.entries["is_new"][new] = 0

    def _refit_timing(self, age: np.ndarray, weights: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Gives each entry's exposure."""
        sample = self.sample
        delay = sample.entries["delay"][: sample.size]
        curve = DelayCurve.fit(age, delay, weights)
        events = np.flatnonzero(delay < np.inf)
        if self.state["refits"] % _REFITS_TO_A_TIMING_REFIT == 0:
            self.timing.refit(sample.bins[events], age[events], delay[events], weights[events], curve, random)
            young = np.flatnonzero(age <= sample.horizon)
            sample.timing_odds[young] = self.timing.odds(sample.bins[young])
        exposure = exposure_of(curve.share_known_at(age), sample.timing_odds[: sample.size])
        exposure[events] = np.maximum(exposure[events], LEAST_EXPOSURE)
        return exposure

    def _boost(self, evidence: Evidence, random: np.random.Generator) -> None:
        state = self.state[0]
        size = self.sample.size
        has_event = evidence.entries["delay"] < np.inf
        weights = evidence.weights * max(_EVENTS_AT_PLAIN_WEIGHT / np.count_nonzero(has_event), 1)
        likelihood = Likelihood(evidence.exposure, has_event, weights)
        margins = likelihood.padded(self.sample.margins[:size])
        for _ in range(1 if self.risk.has_started else _FIRST_INTERCEPT_STEPS):
            state["intercept"] += likelihood.intercept_step(margins, state["intercept"])
        derivatives = partial(likelihood.derivatives, intercept=state["intercept"])
        at_risk = np.flatnonzero(evidence.exposure > 0)
        n_trees = _TREES_AT_A_REFIT if self.risk.has_started else N_TREES
        drawn = draws(n_trees, at_risk, evidence.entries["item"][at_risk], self.usable, self.n_features, random)
        self.risk.boost(self.sample.bins[:size], margins, derivatives, drawn)
        self.sample.margins[:size] = margins[:size]
