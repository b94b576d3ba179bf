"""Gradient boosting that never starts again: at each refit, the oldest trees give way to new ones."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from belated.compiled import lanes
from belated.io.archive import require_sound
from belated.learners.hindsight.sharp import binning, growing, hazards, trees
from belated.learners.hindsight.sharp.exposure import N_PARTS, Exposure, exposure_of
from belated.learners.hindsight.sharp.sample import Sample, recency_of

N_TREES = 160
_LEARNING_RATE = 0.06
_TREES_AT_A_REFIT = 20
# Trees need this many events; before that, they would only repeat the cautious member, with more noise.
_LEAST_EVENTS = 100
# A refit comes after this share of the items so far, within bounds: often enough to follow a drift, and seldom
# enough to keep the cost of an item flat.
_SHARE_BETWEEN_REFITS = 1 / 60
_FEWEST_BETWEEN_REFITS = 384
_MOST_BETWEEN_REFITS = 4_096
# Refits are this many times further apart while the trees have yet to earn their cost. Histories of categories soon go
# stale, so with those they get the benefit of the doubt.
_SLOWER_WHILE_LEVEL = 6
_SLOWER_WHILE_BEHIND = 12
# An item counts half once so many later items have had an event. Sharp trees need a longer memory than slopes do.
_HALF_LIFE_IN_EVENTS = 8_000
# The bins are drawn afresh whenever the stream has grown by this factor.
_GROWTH_BETWEEN_BINNINGS = 1.5
# A tree's splits see half of the items, drawn in runs, since items that come together often share a fate.
_ITEMS_IN_A_RUN = 20
# They also see half of the inputs, within bounds. Histories drift as the stream ages and can stand in for the date,
# so a feature is this many times likelier to be drawn.
_FEWEST_INPUTS = 6
_MOST_INPUTS = 20
_MOST_INPUTS_IF_WIDE = 64
_FEATURE_PREFERENCE = 8.0
# Newton steps on the intercepts: from nothing, and at each later refit.
_FIRST_INTERCEPT_STEPS = 12

_STATE = np.dtype(
    [
        ("refits", np.int64),
        ("trees_grown", np.int64),
        ("events", np.int64),  # within the horizon, so far
        ("next_refit", np.int64),  # in items so far, as is the next
        ("next_binning", np.int64),
        ("intercepts", np.float64, N_PARTS),
    ]
)


class Standing(Enum):
    """How the trees have done beside the cautious member, on items that neither had learnt from."""

    BEHIND = auto()
    LEVEL = auto()
    AHEAD = auto()


class Evidence(NamedTuple):
    """The sample at a refit. An event's weight is 1 on average."""

    entries: np.ndarray
    weights: np.ndarray
    exposure: Exposure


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
        self.trees = np.zeros(N_TREES, trees.TREE)
        self.state = np.zeros(1, _STATE)
        self.state["next_refit"] = first_refit
        self.has_started = False

    def log_odds(self, inputs: np.ndarray) -> np.ndarray:
        """Of an event within the horizon."""
        return hazards.log_odds_within_horizon(
            trees.predict_margins(self.trees, self._bins_of(inputs)), self._intercepts
        )

    def effects(self, inputs: np.ndarray) -> np.ndarray:
        """What each input adds to `log_odds`. They sum to it, less that of an item that no split has moved."""
        bins = self._bins_of(inputs)
        margins = trees.predict_margins(self.trees, bins)
        roots = self.trees["value"][:, trees.ROOT].sum(axis=0, keepdims=True)
        odds = np.exp(np.clip((margins + roots) / 2 + self._intercepts, -50, 50))
        effects = trees.path_effects(self.trees, bins, odds / odds.sum(axis=1, keepdims=True))
        whole, typical = (hazards.log_odds_within_horizon(each, self._intercepts) for each in (margins, roots))
        # The parts do not add in log-odds, so a little is left over. It is shared out by size.
        left_over = whole - typical - effects.sum(axis=1)
        sizes = abs(effects)
        return effects + sizes * (left_over / (sizes.sum(axis=1) + 1e-300))[:, None]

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
        evidence = Evidence(entries, weights, exposure_of(now - entries["time"], entries["delay"], weights))
        self._boost(evidence, np.random.default_rng([self.seed, state["refits"], 1]))
        state["refits"] += 1
        self.has_started = True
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
        return {"sharp": self.state, "sharp_edges": self.edges, "sharp_trees": self.trees}

    def restore(self, grown: dict[str, np.ndarray]) -> None:
        require_sound(
            self.trees["input"] < len(self.is_category), self.state["trees_grown"] >= 0, self.state["refits"] >= 0
        )
        self.sample.restore(grown, binning.N_BINS)
        self.has_started = bool(self.state["trees_grown"].item())

    @property
    def _intercepts(self) -> np.ndarray:
        return self.state["intercepts"][0]

    def _bins_of(self, inputs: np.ndarray) -> np.ndarray:
        bins = np.empty(inputs.shape, np.uint8)
        binning.find_bins(inputs, self.edges, bins)
        return bins

    def _draw_bins(self, has_event: np.ndarray) -> None:
        sample = self.sample
        edges = binning.quantile_edges(sample.inputs, has_event, self.is_category)
        inputs = self.trees["input"]
        is_on_number = (self.trees["right_bins"] > 0) & ~self.is_category[inputs]
        moved = inputs[is_on_number]
        right_bins = self.trees["right_bins"][is_on_number]
        self.trees["right_bins"][is_on_number] = binning.moved_splits(right_bins, self.edges[moved], edges[moved])
        self.edges = edges
        sample.entries["is_new"] = 1

    def _place_new_entries(self) -> None:
        sample = self.sample
        new = np.flatnonzero(sample.entries["is_new"][: sample.size])
        bins = self._bins_of(sample.inputs[new])
        sample.bins[new] = bins
        sample.margins[new] = trees.predict_margins(self.trees, bins)
        sample.entries["is_new"][new] = 0

    def _boost(self, evidence: Evidence, random: np.random.Generator) -> None:
        state = self.state[0]
        size = self.sample.size
        bins = self.sample.bins[:size]
        margins = self.sample.margins[: size + size % 2]
        margins[size:] = 0
        exposure = np.zeros(margins.shape)
        exposure[:size] = evidence.exposure.by_part
        derivatives = lanes.aligned_zeros((size, lanes.WIDTH))

        def differentiate(odds: np.ndarray) -> None:
            hazards.fill_derivatives(margins, odds, evidence.exposure.event_part, evidence.weights, derivatives)

        for _ in range(1 if self.has_started else _FIRST_INTERCEPT_STEPS):
            differentiate(exposure * np.exp(self._intercepts))
            gradients, hessians = np.split(derivatives.sum(axis=0), 2)
            self._intercepts[:] += np.clip(gradients / (hessians + 1), -1, 1)
        odds = exposure * np.exp(self._intercepts)
        at_risk = np.flatnonzero(evidence.exposure.lived > 0).astype(np.uint32)
        runs = np.unique(evidence.entries["item"][at_risk] // _ITEMS_IN_A_RUN, return_inverse=True)[1]
        histograms = lanes.aligned_zeros((trees.N_LEAVES, self._n_inputs() * binning.N_BINS * lanes.WIDTH))
        leaves = np.empty(size, np.uint8)
        for _ in range(_TREES_AT_A_REFIT if self.has_started else N_TREES):
            oldest = state["trees_grown"] % N_TREES
            trees.find_leaves(self.trees, oldest, bins, leaves)
            trees.add_leaf_values(self.trees, oldest, leaves, -1.0, margins)
            differentiate(odds)
            rows = at_risk[(random.random(runs.max(initial=0) + 1) < 0.5)[runs]]
            inputs = self._draw_inputs(random)
            growing.grow_splits(
                self.trees, oldest, bins, rows, inputs, self.is_category[inputs], derivatives, histograms
            )
            trees.find_leaves(self.trees, oldest, bins, leaves)
            growing.set_values(self.trees, oldest, leaves, derivatives, _LEARNING_RATE)
            trees.add_leaf_values(self.trees, oldest, leaves, 1.0, margins)
            state["trees_grown"] += 1

    def _n_inputs(self) -> int:
        most = min(max(_MOST_INPUTS, self.n_features // 2), _MOST_INPUTS_IF_WIDE)
        return min(max(len(self.usable) // 2, _FEWEST_INPUTS), most, len(self.usable))

    def _draw_inputs(self, random: np.random.Generator) -> np.ndarray:
        """Weighted draws without replacement: the first to finish in a race of exponential times."""
        times = random.exponential(size=len(self.usable))
        times[self.usable < self.n_features] /= _FEATURE_PREFERENCE
        return np.sort(self.usable[np.argsort(times)[: self._n_inputs()]]).astype(np.uint32)
