"""How an item's delay depends on its features, given that it has an event within the horizon.

The horizon is cut into parts that hold equal shares of all events. An event can be seen only if its delay is below its
item's age, so the delays are right-truncated. The reverse hazard is free of that bias: the chance that an event lies
in some part, given that it lies there or earlier. Its log-odds are the part's intercept, plus the item's lateness,
plus what the item adds in that part alone. Each of those last two is a few boosted trees.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from belated.compiled import allocating_kernel
from belated.compiled.arrays import zeros
from belated.learners.hindsight.risk import sigmoid
from belated.learners.hindsight.sharp.ensemble import Draw, Ensemble
from belated.learners.hindsight.sharp.exposure import DelayCurve

N_PARTS = 5
# The first part has no reverse hazard: an event that is in it or earlier is in it.
N_HAZARDS = N_PARTS - 1
_LATENESS_TREES = 12
_TREES_OF_A_PART = 12
_LEARNING_RATE = 0.2
# A refit replaces this share of the trees.
_SHARE_REPLACED = 1 / 3
_MOST_INPUTS = 20
# Every event tells of the timing, so leaves can be shrunk less than those of the risk.
_WEIGHT = 2.0
_FIRST_INTERCEPT_STEPS = 8
# An event shows that its part was entered, however little of it the delay curve has counted.
LEAST_EXPOSURE = 0.01
_LARGEST_LOG_ODDS = 30.0


class Timing:
    """The intercepts and trees.

    Args:
        is_category: For each input. Trees split on the first `n_features` alone, since histories move with the date.
    """

    def __init__(self, is_category: np.ndarray, n_features: int) -> None:
        self.n_features = n_features
        self.intercepts = np.zeros(N_HAZARDS)
        self.lateness = Ensemble(_LATENESS_TREES, _LEARNING_RATE, is_category)
        self.by_part = [Ensemble(_TREES_OF_A_PART, _LEARNING_RATE, is_category) for _ in range(N_HAZARDS)]

    @property
    def ensembles(self) -> list[Ensemble]:
        return [self.lateness, *self.by_part]

    def odds(self, bins: np.ndarray) -> np.ndarray:
        """For each row, the odds of each reverse hazard."""
        own = np.column_stack([ensemble.margins(bins) for ensemble in self.by_part])
        log_odds = own + self.lateness.margins(bins)[:, None] + self.intercepts
        return np.exp(np.minimum(log_odds, _LARGEST_LOG_ODDS))

    def refit(
        self,
        bins: np.ndarray,
        age: np.ndarray,
        delay: np.ndarray,
        weights: np.ndarray,
        curve: DelayCurve,
        random: np.random.Generator,
    ) -> None:
        """Improve the fit to some items that have had their event."""
        events = _Events(curve.share_known_at(age), curve.share_up_to(delay), _WEIGHT * weights)
        lateness = self.lateness.margins(bins)
        own = np.array([ensemble.margins(bins) for ensemble in self.by_part])

        def of_lateness(margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            gradients, hessians = events.derivatives(margins + own + self.intercepts[:, None])
            self.intercepts += np.clip(gradients.sum(axis=1) / (hessians.sum(axis=1) + 1), -1, 1)
            return gradients.sum(axis=0), hessians.sum(axis=0)

        def of_part(hazard: int, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return events.derivatives(margins + lateness + self.intercepts[hazard], hazard)

        for _ in range(1 if self.lateness.has_started else _FIRST_INTERCEPT_STEPS):
            of_lateness(lateness)
        everyone = np.arange(len(bins))
        self.lateness.boost(bins, lateness, of_lateness, self._draws(self.lateness, everyone, random))
        for hazard, ensemble in enumerate(self.by_part):
            at_risk = np.flatnonzero(events.weights[hazard])
            ensemble.boost(bins, own[hazard], partial(of_part, hazard), self._draws(ensemble, at_risk, random))

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = {"timing_intercepts": self.intercepts}
        for place, ensemble in enumerate(self.ensembles):
            arrays |= ensemble.arrays(f"timing{place}")
        return arrays

    def _draws(self, ensemble: Ensemble, rows: np.ndarray, random: np.random.Generator) -> Iterator[Draw]:
        share = _SHARE_REPLACED if ensemble.has_started else 1
        for _ in range(round(share * len(ensemble.trees))):
            inputs = np.sort(random.permutation(self.n_features)[:_MOST_INPUTS])
            yield Draw(rows[random.random(len(rows)) < 0.5].astype(np.uint32), inputs.astype(np.uint32))


class _Events:
    """Events as trials of the reverse hazards: arrays with a row for each hazard.

    Args:
        known, reached: The delay curve's share at each item's age, and at its delay.
    """

    def __init__(self, known: np.ndarray, reached: np.ndarray, weights: np.ndarray) -> None:
        part = np.clip(np.ceil(N_PARTS * reached) - 1, 0, N_HAZARDS)
        parts = np.arange(1, N_PARTS)[:, None]
        is_in_part = part == parts
        passed = np.maximum(np.clip(N_PARTS * known - parts, 0, 1), LEAST_EXPOSURE * is_in_part)
        self.is_in_part = is_in_part.astype(float)
        self.weights = weights * (part <= parts) * (passed > 0)
        self.offsets = np.log(np.maximum(passed, 1e-20))

    def derivatives(self, log_odds: np.ndarray, hazards: int | slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        chance = sigmoid(log_odds + self.offsets[hazards])
        weights = self.weights[hazards]
        return weights * (self.is_in_part[hazards] - chance), weights * chance * (1 - chance)


@allocating_kernel
def exposure_of(known: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """The chance that each item's event, if it has one within the horizon, has shown by now.

    Args:
        known: The delay curve's share at each item's age.
        odds: Its reverse hazards' odds.
    """
    exposure = zeros(len(known), np.float64)
    for row in range(len(known)):
        parts_passed = N_PARTS * known[row]
        shown = min(parts_passed, 1.0)
        whole = 1.0
        for hazard in range(N_HAZARDS):
            passed = min(max(parts_passed - (hazard + 1), 0.0), 1.0)
            shown *= 1 + passed * odds[row, hazard]
            whole *= 1 + odds[row, hazard]
        exposure[row] = shown / whole
    return exposure
