"""A refit: bring the casebook up to date, then improve the delays, the risk and the level from where they were.

The model is a logistic regression of "has had its event by now" on risk(features) + level + offset(age).
Throughout this package, the gradient is that of the log-likelihood, and the hessian is minus its second derivative.
A Newton step is therefore gradient / hessian, with no change of sign.
"""

import math
from typing import NamedTuple

import numpy as np

from belated.compiled import allocating_kernel, lanes
from belated.compiled.arrays import zeros
from belated.io.archive import require_sound
from belated.learners.hindsight import boosting, curves, delays, drift, likelihood
from belated.learners.hindsight.casebook import Casebook
from belated.learners.hindsight.risk import CURVES, LINEAR, N_TREES, TREES, Risk

# The rows of `Trainer.terms`: the two parts of a casebook entry's risk, and the level of its period.
_CURVE_TERM, _TREE_TERM, _PERIOD_LEVEL = range(3)
# A chance of about 5%, since events are usually rare.
_LOG_ODDS_BEFORE_ANY_EVENT = -3.0
# Keeps a divisor above 0. A total weight below it counts as none.
_TINY = 1e-9

# A round improves the curves and replaces one tree. The more of the events are new, the more rounds it takes to
# catch up: a refit has one for each eighth of them, up to a limit that bounds its cost.
_ROUNDS_IF_ALL_EVENTS_ARE_NEW = 8
_MAX_ROUNDS = 4
# Passes of coordinate descent in a round. Few are needed, since each refit starts from the last one's slopes.
_SWEEPS = 2
# Enough rows to estimate a feature's quantiles, and few enough to sort often.
_RESCALING_ROWS = 1_500
# Of the half-life.
_SHARE_BETWEEN_RESCALINGS = 0.5

# The learning rate of a tree that the held-out rows fully confirm. Any other tree gets less.
_MAX_LEARNING_RATE = 0.4
# The L2 penalty on leaf values is this over prior_scale², so that one setting regularises both slopes and trees.
_LEAF_L2_FACTOR = 0.675
# A tree is grown on this share of the rows. The rest are held out to choose its learning rate.
_ROW_SUBSAMPLE = 0.5
# A tree sees a third of the features, but at least enough to find interactions, and no more than keeps it cheap.
_FEATURE_SUBSAMPLE_DIVISOR = 3
_MIN_TREE_FEATURES = 8
_MAX_TREE_FEATURES = 32

# A period is short beside the half-life, so that the event rate is steady in it, but has enough items to compare.
_PERIODS_IN_HALF_LIFE = 10
_MIN_PERIOD_ITEMS = 100

# The level is a single number and needs few events, so its weights take this many more halvings per half-life.
_LEVEL_EXTRA_HALVINGS = 3
# Holds the level near 0, where the life table alone sets the event rate, while events are few.
_LEVEL_L2_PENALTY = 3.0
_LEVEL_NEWTON_STEPS = 2

# A period with less than this share of its expected events is a drought, and its rows are weighted down.
_DROUGHT_SHARE = 0.6
# They keep some weight, so that the level does follow in the end if events have truly stopped.
_MIN_DROUGHT_WEIGHT = 0.03

# The test for drift looks at the latest items alone: its weights take this many more halvings per half-life.
_DRIFT_EXTRA_HALVINGS = 12
# Drift multiplies the half-life by this, down to a number of items that can still support a fit.
_HALF_LIFE_CUT = 0.6
_MIN_HALF_LIFE = 100
# Each later item lengthens the half-life by this many items, so that a false alarm does no lasting harm.
_HALF_LIFE_REGROWTH = 0.2
# Weights stop fading here, where they no longer matter, and before they become slow subnormal numbers.
_MAX_HALVINGS = 60

_STATE = np.dtype(
    [
        ("refits", np.int64),
        ("trees_grown", np.int64),
        ("items", np.int64),
        ("items_at_rescaling", np.int64),
        ("half_life", np.float64),  # in items
        ("half_life_after_drift", np.float64),  # in items; infinite until drift is first found
        ("events", np.float64),  # the total sample weight of the events at the last refit
        ("level", np.float64),
    ]
)


class _Cases(NamedTuple):
    """The casebook's entries as of now, before any forgetting."""

    items_since: np.ndarray
    age: np.ndarray
    delay: np.ndarray
    has_event: np.ndarray  # 1.0 or 0.0
    sampling_weight: np.ndarray  # 1 / inclusion probability; 0 in a free place


class _TrainingSet(NamedTuple):
    """What a refit learns from, with a row for each place in the casebook."""

    items_since: np.ndarray
    period: np.ndarray  # 0 is the latest
    age_step: np.ndarray  # the age, in the life table's steps
    exit_step: np.ndarray  # the age at the event if there was one, and otherwise the age now
    has_event: np.ndarray  # 1.0 or 0.0
    has_event_in_horizon: np.ndarray  # 1.0 or 0.0
    sample_weight: np.ndarray  # the sampling weight, faded by the half-life


class Trainer:
    """Holds the model and its training sample. The log-odds of an event by some age are risk + level + offsets[age].

    Args:
        prior: The prior mean of each feature's linear slope.
        prior_scale: How far a slope is expected to lie from its prior mean.
        horizon: The age, in seconds, at which the level is calibrated.
        half_life: The number of later events after which an item counts half.
        max_examples: The size of the casebook.
    """

    def __init__(
        self, prior: np.ndarray, prior_scale: float, horizon: float, half_life: float, max_examples: int
    ) -> None:
        self.prior = prior
        self.prior_scale = float(prior_scale)
        self.horizon = horizon
        self.half_life_in_events = half_life

        n_features = len(prior)
        self.risk = Risk(lanes.padded(n_features))
        self.risk.slopes[LINEAR, :n_features] = prior
        self.book = Casebook(lanes.padded(n_features), max_examples)
        self.offsets = np.full(delays.N_STEPS + 1, _LOG_ODDS_BEFORE_ANY_EVENT)
        self.state = np.zeros(1, _STATE)
        self.state["half_life"] = np.inf
        self.state["half_life_after_drift"] = np.inf

        # Kept for each place in the casebook, so that a refit has to assess only the new entries.
        n_places = len(self.book.values)
        self.z_scores = lanes.aligned_zeros((n_features, n_places))
        self.bins = np.zeros((n_places, n_features), np.uint8)
        self.terms = lanes.aligned_zeros((3, n_places))

    def pace(self) -> float:
        """The half-life in force, in items, or the length of the stream if that is less."""
        state = self.state[0]
        return min(float(state["half_life"]), float(state["half_life_after_drift"]), float(state["items"]))

    def risks(self) -> np.ndarray:
        """Those of the casebook's entries."""
        n_rows = len(self.book.entries().item)
        return self.terms[_CURVE_TERM, :n_rows] + self.terms[_TREE_TERM, :n_rows]

    def arrays(self) -> dict[str, np.ndarray]:
        """The arrays to save, by name. To load, fill them in place and call `restore`."""
        return {
            "trainer": self.state,
            "offsets": self.offsets,
            "scaling": self.risk.scaling,
            "slopes": self.risk.slopes,
            "trees": self.risk.trees,
            "casebook": self.book.table,
            "casebook_values": self.book.values,
            "terms": self.terms,
        }

    def restore(self) -> None:
        """Check the arrays that were loaded, and rebuild the z-scores and bins, which are not saved."""
        state = self.state[0]
        self.book.restore()
        entries = self.book.entries()
        require_sound(self.risk.trees["feature"] < len(self.prior), state["trees_grown"] >= 0)
        require_sound(np.isfinite(entries.time), entries.delay >= 0, entries.item <= state["items"])
        z_scores, _ = self.risk.assess(self.book.values[: len(entries.item)])
        boosting.store_and_bin(z_scores, np.arange(len(z_scores)), self.z_scores, self.bins)

    def refit(self, new: np.ndarray, values: np.ndarray, now: float, items: int, random: np.random.Generator) -> None:
        """Learn from the items and events that have come since the last refit.

        Args:
            new: A column for each of them, whose three rows are the item's number, its time and its delay.
                The delay is infinite for an item that has just arrived.
            values: A row of features for each.
            now: The present time.
            items: The number of items in the stream so far.
            random: The source of all sampling.
        """
        state = self.state[0]
        state["half_life_after_drift"] += _HALF_LIFE_REGROWTH * (items - state["items"])
        state["items"] = items
        state["refits"] += 1
        self._admit(new, values, random)

        cases = self._cases(now)
        self._update_half_life(cases)
        data = self._training_set(cases)
        state["events"] = (data.sample_weight * data.has_event).sum()
        if state["events"] < _TINY:
            return

        drought_weight = self._drought_weights(data)
        self.offsets[:] = delays.fit_offsets(data.exit_step, data.has_event, data.sample_weight * drought_weight)
        offsets = delays.offsets_at(self.offsets, data.age_step)

        n_rounds = self._rounds_needed(new)
        gradient, hessian = self._step_period_levels(data, offsets)
        recency = _decay(data.items_since, _DRIFT_EXTRA_HALVINGS / self.pace())
        if drift.has_drifted(self.z_scores, gradient, hessian, data.sample_weight, recency, cases.items_since):
            state["half_life_after_drift"] = max(_HALF_LIFE_CUT * self.pace(), _MIN_HALF_LIFE)
            self._update_half_life(cases)
            data = self._training_set(cases)
            n_rounds = _MAX_ROUNDS

        for round_number in range(n_rounds):
            if round_number > 0:
                gradient, hessian = self._step_period_levels(data, offsets)
            self._fit_curves(gradient, hessian)
            self._replace_oldest_tree(data, offsets, random)
        self._fit_level(data, offsets, drought_weight)

    def _admit(self, new: np.ndarray, values: np.ndarray, random: np.random.Generator) -> None:
        """Add entries to the casebook and assess them. Now and then, rescale and assess all entries anew."""
        state = self.state[0]
        places = self.book.add(new, values, state["half_life"], random)
        self.terms[_PERIOD_LEVEL, places] = state["level"]
        if state["items"] - state["items_at_rescaling"] >= _SHARE_BETWEEN_RESCALINGS * self.pace():
            state["items_at_rescaling"] = state["items"]
            places = np.flatnonzero(self.book.entries().inclusion_probability)
            stride = 1 + len(places) // _RESCALING_ROWS
            self.risk.rescale(self.book.values[places[::stride]])
        z_scores, parts = self.risk.assess(self.book.values.take(places, axis=0))
        boosting.store_and_bin(z_scores, places, self.z_scores, self.bins)
        self.terms[_CURVE_TERM, places] = parts[:, CURVES]
        self.terms[_TREE_TERM, places] = parts[:, TREES]

    def _cases(self, now: float) -> _Cases:
        entries = self.book.entries()
        probability = entries.inclusion_probability
        return _Cases(
            items_since=self.state[0]["items"] - entries.item,
            age=now - entries.time,
            delay=entries.delay,
            has_event=(entries.delay < np.inf).astype(float),
            sampling_weight=(probability > 0) / np.maximum(probability, 1e-100),
        )

    def _update_half_life(self, cases: _Cases) -> None:
        """Convert the half-life from events to items, at the recent event rate.

        It is held to at least half the items in a horizon, so that they reach the horizon before they are forgotten.
        """
        state = self.state[0]
        weight = cases.sampling_weight * _decay(cases.items_since, 1 / state["half_life"])
        n_items = weight.sum() + 1
        n_events = (weight * cases.has_event).sum() + 1
        is_in_horizon = (cases.age <= self.horizon) & (cases.sampling_weight > 0)
        items_in_horizon = (cases.items_since * is_in_horizon).max()
        state["half_life"] = max(self.half_life_in_events * n_items / n_events, items_in_horizon / 2)

    def _training_set(self, cases: _Cases) -> _TrainingSet:
        state = self.state[0]
        half_life = min(state["half_life"], state["half_life_after_drift"])
        period_length = max(self.pace() / _PERIODS_IN_HALF_LIFE, _MIN_PERIOD_ITEMS)
        period = np.minimum(cases.items_since / period_length, likelihood.N_PERIODS - 1)
        has_been_at_risk = cases.age > 0
        return _TrainingSet(
            items_since=cases.items_since,
            period=period.astype(np.uint8),
            age_step=delays.age_steps(cases.age, self.horizon),
            exit_step=delays.age_steps(np.minimum(cases.age, cases.delay), self.horizon),
            has_event=cases.has_event,
            has_event_in_horizon=(cases.delay <= self.horizon).astype(float),
            sample_weight=cases.sampling_weight * has_been_at_risk * _decay(cases.items_since, 1 / half_life),
        )

    def _rounds_needed(self, new: np.ndarray) -> int:
        _item, _time, delay = new
        n_new_events = np.count_nonzero(delay < np.inf)
        n_rounds = int(_ROUNDS_IF_ALL_EVENTS_ARE_NEW * n_new_events / self.state[0]["events"])
        return min(max(n_rounds, 1), _MAX_ROUNDS)

    def _step_period_levels(self, data: _TrainingSet, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Take a Newton step on each period's level, and return the gradient and hessian that are left for the risk."""
        n_rows = len(offsets)
        terms = self.terms[:, :n_rows]
        log_odds = offsets + (terms[_CURVE_TERM] + terms[_TREE_TERM] + terms[_PERIOD_LEVEL])
        gradient = np.empty(n_rows)
        hessian = np.empty(n_rows)
        likelihood.derivatives(log_odds, data.has_event, data.sample_weight, gradient, hessian)
        likelihood.absorb_periods(data.period, terms[_PERIOD_LEVEL], gradient, hessian)
        return gradient, hessian

    def _fit_curves(self, gradient: np.ndarray, hessian: np.ndarray) -> None:
        """Improve the slopes, and move the levels by the change in intercept that goes with them."""
        intercept_change = 0.0
        for _ in range(_SWEEPS):
            intercept_change += curves.descend(
                self.z_scores,
                self.risk.slopes,
                self.prior,
                self.prior_scale,
                gradient,
                hessian,
                self.terms[_CURVE_TERM],
            )
        self.terms[_PERIOD_LEVEL, : len(gradient)] += intercept_change
        self.state[0]["level"] += intercept_change

    def _replace_oldest_tree(self, data: _TrainingSet, offsets: np.ndarray, random: np.random.Generator) -> None:
        """Take the oldest tree out of the risk, and grow another on the gradient that this leaves."""
        state = self.state[0]
        n_rows = len(offsets)
        tree_term = self.terms[_TREE_TERM, :n_rows]
        oldest = state["trees_grown"] % N_TREES
        boosting.add_outputs(self.risk.trees, oldest, self.z_scores, -1.0, tree_term)
        gradient, hessian = self._step_period_levels(data, offsets)

        is_in_bag = random.random(n_rows) < _ROW_SUBSAMPLE
        [rows] = (is_in_bag & (hessian > 0)).nonzero()
        features = _sample_features(len(self.prior), random)
        l2_penalty = _LEAF_L2_FACTOR / self.prior_scale**2
        boosting.grow(self.risk.trees, oldest, self.bins, rows, features, gradient[rows], hessian[rows], l2_penalty)

        outputs = np.zeros(n_rows)
        boosting.add_outputs(self.risk.trees, oldest, self.z_scores, 1.0, outputs)
        learning_rate = _learning_rate(outputs * ~is_in_bag, gradient, hessian)
        self.risk.trees["value"][oldest] *= learning_rate
        tree_term += learning_rate * outputs
        state["trees_grown"] += 1

    def _log_odds_in_horizon(self, offsets: np.ndarray) -> np.ndarray:
        """Each row's log-odds of an event by its age or the horizon, whichever is less, leaving out the level."""
        return np.minimum(offsets, self.offsets[delays.HORIZON_STEP]) + self.risks()

    def _drought_weights(self, data: _TrainingSet) -> np.ndarray:
        """A factor on each row's sample weight: 1, or less in a period that has had far fewer events than expected.

        More often than not, such a period's events went unrecorded. If the level followed it down, the scores of
        that period could no longer be compared with any other's.
        """
        offsets = delays.offsets_at(self.offsets, data.age_step)
        log_odds = self._log_odds_in_horizon(offsets) + self.state[0]["level"]
        surplus = np.empty(len(offsets))
        likelihood.derivatives(log_odds, data.has_event_in_horizon, data.sample_weight, surplus, np.empty(len(offsets)))
        observed = np.bincount(data.period, data.sample_weight * data.has_event_in_horizon)
        expected = np.maximum(observed - np.bincount(data.period, surplus), 0)
        # The added event spares a period that is too short or too young to have had any.
        ratio = (observed + 1) / (_DROUGHT_SHARE * expected + _TINY)
        return np.maximum(np.minimum(ratio**2, 1), _MIN_DROUGHT_WEIGHT).take(data.period)

    def _fit_level(self, data: _TrainingSet, offsets: np.ndarray, drought_weight: np.ndarray) -> None:
        """Calibrate the level on the events within the horizon, with more weight on recent items."""
        state = self.state[0]
        log_odds = self._log_odds_in_horizon(offsets)
        weight = data.sample_weight * drought_weight * _decay(data.items_since, _LEVEL_EXTRA_HALVINGS / self.pace())
        gradient = np.empty(len(offsets))
        hessian = np.empty(len(offsets))
        for _ in range(_LEVEL_NEWTON_STEPS):
            likelihood.derivatives(log_odds + state["level"], data.has_event_in_horizon, weight, gradient, hessian)
            step = (gradient.sum() - _LEVEL_L2_PENALTY * state["level"]) / (hessian.sum() + _LEVEL_L2_PENALTY)
            state["level"] += min(max(step, -likelihood.MAX_LEVEL_STEP), likelihood.MAX_LEVEL_STEP)


def _sample_features(n_features: int, random: np.random.Generator) -> np.ndarray:
    """The features that one tree may split on."""
    count = max(n_features // _FEATURE_SUBSAMPLE_DIVISOR, _MIN_TREE_FEATURES)
    return random.permutation(n_features)[: min(count, _MAX_TREE_FEATURES)]


def _learning_rate(held_out_outputs: np.ndarray, gradient: np.ndarray, hessian: np.ndarray) -> float:
    """A new tree's learning rate, from a line search on the rows that it did not see.

    `held_out_outputs` is 0 in the other rows. The Newton step along it is about 1 for a tree that is all signal,
    and about 0 for one that is all noise.
    """
    gradient_along_tree = (held_out_outputs * gradient).sum()
    hessian_along_tree = (held_out_outputs * held_out_outputs * hessian).sum()
    step = gradient_along_tree / (hessian_along_tree + _TINY)
    return _MAX_LEARNING_RATE * min(max(step, 0), 1)


@allocating_kernel
def _decay(items_since: np.ndarray, halvings_per_item: float) -> np.ndarray:
    """What is left of a weight of 1 after so many later items. The array's length is in whole lanes."""
    left = zeros(len(items_since), np.float64)
    for start in range(0, len(left), lanes.WIDTH):
        halvings = lanes.minimum(halvings_per_item * lanes.load(items_since, start), _MAX_HALVINGS)
        lanes.store(left, start, lanes.exp(-math.log(2) * halvings))
    return left
