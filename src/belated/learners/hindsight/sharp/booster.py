"""The sharp member: boosted trees for the chance of an event within the horizon, and others for its timing."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from belated.compiled import lanes
from belated.io.archive import require_sound
from belated.learners.hindsight.sharp import binning, cure, trees
from belated.learners.hindsight.sharp.ensemble import Draw, Ensemble
from belated.learners.hindsight.sharp.exposure import DelayCurve
from belated.learners.hindsight.sharp.sample import Sample, recency_of
from belated.learners.hindsight.sharp.timing import LEAST_EXPOSURE, Timing, exposure_of

N_TREES = 160
_LEARNING_RATE = 0.06
_TREES_AT_A_REFIT = 28
# Trees need this many events; before that, they would only repeat the cautious member, with more noise.
_LEAST_EVENTS = 40
# With fewer events than this, each weighs more, or the leaves' penalty would hide even a very strong cause.
_EVENTS_AT_PLAIN_WEIGHT = 2_000
# The timing changes slowly, so it is refitted at one refit in so many.
_REFITS_TO_A_TIMING_REFIT = 4
# A refit comes after this share of the items so far, within bounds: often enough to follow a drift, and seldom
# enough to keep the cost of an item flat.
_SHARE_BETWEEN_REFITS = 1 / 60
_FEWEST_BETWEEN_REFITS = 384
_MOST_BETWEEN_REFITS = 4_096
# Refits are this many times further apart while the trees have yet to earn their cost. Histories of categories soon go
# stale, so with those they get the benefit of the doubt.
_SLOWER_WHILE_LEVEL = 6
_SLOWER_WHILE_BEHIND = 20
# An item counts half once so many later items have had an event. Sharp trees need a longer memory than slopes do.
_HALF_LIFE_IN_EVENTS = 4_000
# The bins are drawn afresh whenever the stream has grown by this factor.
_GROWTH_BETWEEN_BINNINGS = 1.5
# A tree's splits see half of the items, drawn in runs, since items that come together often share a fate.
_ITEMS_IN_A_RUN = 20
# They also see half of the inputs, within bounds. Histories drift as the stream ages and can stand in for the date,
# so a feature is this many times likelier to be drawn.
_FEWEST_INPUTS = 6
_MOST_INPUTS = 20
_MOST_INPUTS_IF_WIDE = 32
_FEATURE_PREFERENCE = 8.0
# Newton steps on the intercept: from nothing, and at each later refit.
_FIRST_INTERCEPT_STEPS = 12

_STATE = np.dtype(
    [
        ("refits", np.int64),
        ("events", np.int64),  # within the horizon, so far
        ("next_refit", np.int64),  # in items so far, as is the next
        ("next_binning", np.int64),
        ("intercept", np.float64),
    ]
)


class Standing(Enum):
    """How the trees have done beside the cautious member, on items that neither had learnt from."""

    BEHIND = auto()
    LEVEL = auto()
    AHEAD = auto()


class Evidence(NamedTuple):
    """The sample at a refit. An event's weight is 1 on average.

    An item's exposure is the chance that its event, if it has one within the horizon, has shown by now.
    """

    entries: np.ndarray
    weights: np.ndarray
    exposure: np.ndarray


class Booster:
    """The trees, their bins, and the sample that they are fitted to.

    Args:
        is_category: For each input. The first `n_features` are the features, and the rest histories.
        is_usable: The inputs that trees may split on.
        first_refit: The count of items at which it may start.
    """

    def __init__(
        self,
        is_category: np.ndarray,
        is_usable: np.ndarray,
        n_features: int,
        horizon: float,
        first_refit: int,
        seed: int,
    ) -> None:
        self.is_category = is_category
        self.usable = np.flatnonzero(is_usable)
        self.n_features = n_features
        self.seed = seed
        self.sample = Sample(len(is_category), horizon, seed)
        self.edges = np.zeros((len(is_category), binning.N_BINS), np.float32)
        self.risk = Ensemble(N_TREES, _LEARNING_RATE, is_category)
        self.timing = Timing(is_category, n_features)
        self.state = np.zeros(1, _STATE)
        self.state["next_refit"] = first_refit

    @property
    def has_started(self) -> bool:
        return self.risk.has_started

    def log_odds(self, inputs: np.ndarray) -> np.ndarray:
        """Of an event within the horizon."""
        return self.risk.margins(self._bins_of(inputs)) + self.state["intercept"]

    def effects(self, inputs: np.ndarray) -> np.ndarray:
        """What each input adds to `log_odds`. They sum to it, less that of an item that no split has moved."""
        return trees.path_effects(self.risk.trees, self._bins_of(inputs))

    def is_due(self, n_items: int) -> bool:
        return n_items >= self.state["next_refit"].item() or self.sample.size > 2 * self.sample.most_entries

    def refit(self, now: float, n_items: int, half_life_after_drift: float) -> Evidence | None:
        """Bring the sample up to date, and replace some trees. Gives their evidence, or None before they start."""
        state = self.state[0]
        self.set_pace(n_items, Standing.LEVEL)
        half_life = self.thin(n_items)
        # Histories of categories follow a drift, and need the long memory. Without any, only forgetting can follow it.
        if not self.is_category.any():
            half_life = min(half_life, half_life_after_drift)
        entries = self.sample.entries[: self.sample.size]
        has_event = entries["delay"] < np.inf
        if np.count_nonzero(has_event) < _LEAST_EVENTS:
            return None
        if n_items >= state["next_binning"]:
            state["next_binning"] = _GROWTH_BETWEEN_BINNINGS * n_items
            self._draw_bins(has_event)
        self._place_new_entries()
        weights = recency_of(entries["item"], n_items, half_life) / entries["inclusion"]
        weights /= weights[has_event].mean()
        random = np.random.default_rng([self.seed, state["refits"], 1])
        evidence = Evidence(entries, weights, self._refit_timing(now - entries["time"], weights, random))
        self._boost(evidence, random)
        state["refits"] += 1
        return evidence

    def set_pace(self, n_items: int, standing: Standing) -> None:
        """Set the next refit, after one at this count of items."""
        interval = np.clip(_SHARE_BETWEEN_REFITS * n_items, _FEWEST_BETWEEN_REFITS, _MOST_BETWEEN_REFITS)
        if standing is Standing.BEHIND:
            interval *= _SLOWER_WHILE_BEHIND
        elif standing is Standing.LEVEL and not self.is_category.any():
            interval *= _SLOWER_WHILE_LEVEL
        self.state["next_refit"] = n_items + interval

    def thin(self, n_items: int) -> float:
        """Count the new events, and cut the sample to size. Gives the half-life in items."""
        entries = self.sample.entries[: self.sample.size]
        self.state["events"] += np.count_nonzero(entries["is_uncounted"])
        event_rate = (self.state["events"].item() + 1) / (n_items + 1)
        half_life = _HALF_LIFE_IN_EVENTS / event_rate
        self.sample.thin(n_items, half_life, event_rate)
        return half_life

    def arrays(self) -> dict[str, np.ndarray]:
        return {"sharp": self.state, "sharp_edges": self.edges} | self.risk.arrays("sharp") | self.timing.arrays()

    def restore(self, grown: dict[str, np.ndarray]) -> None:
        require_sound(self.state["refits"] >= 0)
        for ensemble in (self.risk, *self.timing.ensembles):
            ensemble.require_sound()
        self.sample.restore(grown, binning.N_BINS)

    def _bins_of(self, inputs: np.ndarray) -> np.ndarray:
        bins = np.empty(inputs.shape, np.uint8)
        binning.find_bins(inputs, self.edges, bins)
        return bins

    def _draw_bins(self, has_event: np.ndarray) -> None:
        sample = self.sample
        edges = binning.quantile_edges(sample.inputs, has_event, self.is_category)
        for ensemble in (self.risk, *self.timing.ensembles):
            ensemble.move_splits(self.edges, edges)
        self.edges = edges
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
        columns = self.sample.margins[:size], evidence.exposure, has_event, weights
        margins, exposure, outcome, weights = (np.pad(1.0 * column, (0, -size % lanes.WIDTH)) for column in columns)
        gradient = np.empty(len(margins))
        hessian = np.empty(len(margins))

        def derivatives(margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            cure.fill_derivatives(margins, state["intercept"], exposure, outcome, weights, gradient, hessian)
            return gradient, hessian

        for _ in range(1 if self.has_started else _FIRST_INTERCEPT_STEPS):
            derivatives(margins)
            state["intercept"] += np.clip(gradient.sum() / (hessian.sum() + 1), -1, 1)
        self.risk.boost(self.sample.bins[:size], margins, derivatives, self._draws(evidence, random))
        self.sample.margins[:size] = margins[:size]

    def _draws(self, evidence: Evidence, random: np.random.Generator) -> Iterator[Draw]:
        at_risk = np.flatnonzero(evidence.exposure > 0).astype(np.uint32)
        runs, run_of_row = np.unique(evidence.entries["item"][at_risk] // _ITEMS_IN_A_RUN, return_inverse=True)
        for _ in range(_TREES_AT_A_REFIT if self.has_started else N_TREES):
            is_drawn = random.random(len(runs)) < 0.5
            yield Draw(np.compress(is_drawn[run_of_row], at_risk), self._draw_inputs(random))

    def _n_inputs(self) -> int:
        most = min(max(_MOST_INPUTS, self.n_features // 2), _MOST_INPUTS_IF_WIDE)
        return min(max(len(self.usable) // 2, _FEWEST_INPUTS), most, len(self.usable))

    def _draw_inputs(self, random: np.random.Generator) -> np.ndarray:
        """Weighted draws without replacement: the first to finish in a race of exponential times."""
        times = random.exponential(size=len(self.usable))
        times[self.usable < self.n_features] /= _FEATURE_PREFERENCE
        return np.sort(self.usable[np.argsort(times)[: self._n_inputs()]]).astype(np.uint32)
