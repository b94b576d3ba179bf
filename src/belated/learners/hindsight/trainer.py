"""A refit: bring the casebook up to date, then improve the delays, the risk and the level from where they were."""

from typing import NamedTuple

import numpy as np

from belated.compiled import lanes
from belated.io.archive import require_sound
from belated.learners.hindsight import boosting, curves, delays, likelihood
from belated.learners.hindsight.casebook import Casebook
from belated.learners.hindsight.risk import N_TREES, Risk, sigmoid

# The rows of `terms`: a casebook entry's risk in two parts, and the level of its period.
_CURVES, _TREES, _LEVELS = range(3)
_LOG_ODDS_BEFORE_ANY_EVENT = -3.0
_MOST_ROUNDS = 4
_SWEEPS = 2
_LEARNING_RATE = 0.4
_LEAF_FIRMNESS = 0.675

_PERIODS_IN_HALF_LIFE = 10
_SHORTEST_PERIOD = 100
# The level forgets so many times faster than the rest, and so does the look for drift.
_LEVEL_HASTE, _DRIFT_HASTE = 3, 12
_LEVEL_PENALTY = 3.0
# A period is a drought below this share of its expected events, and then counts for as little as the second.
_DROUGHT, _LEAST_TRUST = 0.6, 0.03
# A surprise of so many deviations cuts the half-life. It grows back by a share of each new item.
_DRIFT_SURPRISE, _DRIFT_CUT, _REGROWTH, _SHORTEST_HALF_LIFE = 4.5, 0.6, 0.2, 100

_STATE = np.dtype(
    [
        ("refits", np.int64),
        ("trees_grown", np.int64),
        ("items", np.int64),
        ("items_at_rescaling", np.int64),
        ("half_life", np.float64),  # in items
        ("half_life_after_drift", np.float64),
        ("events", np.float64),  # that the last refit saw, faded
        ("level", np.float64),
    ]
)


class _Evidence(NamedTuple):
    """The casebook as of now."""

    lag: np.ndarray  # the items since each one, in half-lives
    periods: np.ndarray
    steps: np.ndarray  # each one's age
    ends: np.ndarray  # its age at its event, if it has had one
    outcome: np.ndarray
    soon: np.ndarray  # whether it had its event within the horizon
    weights: np.ndarray


class Trainer:
    """The log-odds of an event by some age are risk + level + offsets[age]."""

    def __init__(
        self, prior: np.ndarray, prior_scale: float, horizon: float, half_life: float, max_examples: int
    ) -> None:
        self.prior, self.horizon, self.half_life_in_events = prior, horizon, half_life
        self.prior_scale = float(prior_scale)
        self.risk, self.book = Risk(lanes.padded(len(prior))), Casebook(lanes.padded(len(prior)), max_examples)
        self.risk.slopes[0, : len(prior)] = prior
        self.offsets = np.full(delays.N_STEPS + 1, _LOG_ODDS_BEFORE_ANY_EVENT)
        self.state = np.zeros(1, _STATE)
        self.state[["half_life", "half_life_after_drift"]] = np.inf, np.inf
        # What the risk makes of each place in the casebook.
        places = len(self.book.values)
        self.scores, self.bins = lanes.aligned_zeros((len(prior), places)), np.zeros((places, len(prior)), np.uint8)
        self.terms = lanes.aligned_zeros((3, places))

    def pace(self) -> float:
        """The half-life in force, in items. In a young stream, its length."""
        state = self.state[0]
        return float(min(state["half_life"], state["half_life_after_drift"], state["items"]))

    def arrays(self) -> dict[str, np.ndarray]:
        risk = {"scaling": self.risk.scaling, "slopes": self.risk.slopes, "trees": self.risk.trees}
        book = {"casebook": self.book.table, "casebook_values": self.book.values, "terms": self.terms}
        return {"trainer": self.state, "offsets": self.offsets, **risk, **book}

    def restore(self) -> None:
        state, entries = self.state[0], self.book.entries()
        require_sound(self.risk.trees["feature"] < len(self.prior), state["trees_grown"] >= 0)
        require_sound(np.isfinite(entries.time), entries.delay >= 0, entries.item <= state["items"])
        scores, _ = self.risk.assess(self.book.values[: len(entries.item)])
        boosting.file_scores(scores, np.arange(len(scores)), self.scores, self.bins)

    def refit(self, new: np.ndarray, values: np.ndarray, now: float, items: int, random: np.random.Generator) -> None:
        """`new` holds the item, time and delay of the items and events since the last refit."""
        state = self.state[0]
        state["half_life_after_drift"] += _REGROWTH * (items - state["items"])
        state["items"], state["refits"] = items, state["refits"] + 1
        self._assess(self.book.add(new, values, state["half_life"], random))
        evidence = self._gather(now)
        state["events"] = (evidence.weights * evidence.outcome).sum()
        if state["events"] < 1e-9:
            return
        usual = self._outside_droughts(evidence)
        self.offsets[:] = delays.fit_offsets(evidence.ends, evidence.outcome, evidence.weights * usual)
        offsets = delays.offsets_at(self.offsets, evidence.steps)
        # The more of the evidence is new, the more rounds it takes to catch up.
        rounds = min(max(int(8 * np.count_nonzero(new[2] < np.inf) / state["events"]), 1), _MOST_ROUNDS)
        gradient, curvature = self._derivatives(evidence, offsets)
        if self._has_drifted(evidence, gradient, curvature):
            state["half_life_after_drift"], rounds = max(_DRIFT_CUT * self.pace(), _SHORTEST_HALF_LIFE), _MOST_ROUNDS
            evidence = self._gather(now)
        for done in range(rounds):
            self._fit_curves(*(self._derivatives(evidence, offsets) if done else (gradient, curvature)))
            self._replace_oldest_tree(evidence, offsets, random)
        self._fit_level(evidence, offsets, usual)

    def _assess(self, places: np.ndarray) -> None:
        state = self.state[0]
        self.terms[_LEVELS, places] = state["level"]
        if state["items"] - state["items_at_rescaling"] >= self.pace() / 2:
            state["items_at_rescaling"], places = state["items"], np.flatnonzero(self.book.entries().chance)
            self.risk.rescale(self.book.values[places[:: 1 + len(places) // 2_000]])
        scores, parts = self.risk.assess(self.book.values[places])
        boosting.file_scores(scores, places, self.scores, self.bins)
        self.terms[_CURVES, places], self.terms[_TREES, places] = parts.T

    def _gather(self, now: float) -> _Evidence:
        state, entries = self.state[0], self.book.entries()
        lag, age, outcome = state["items"] - entries.item, now - entries.time, (entries.delay < np.inf) * 1.0
        stands_for = (entries.chance > 0) / np.maximum(entries.chance, 1e-100)
        remembered = stands_for * _halved(lag / state["half_life"])
        # Long enough to hold so many events, and for items to reach the horizon before they are forgotten.
        state["half_life"] = max(
            self.half_life_in_events * (remembered.sum() + 1) / ((remembered * outcome).sum() + 1),
            (lag * ((age <= self.horizon) & (entries.chance > 0))).max() / 2,
        )
        weights = stands_for * (age > 0) * _halved(lag / min(state["half_life"], state["half_life_after_drift"]))
        periods = np.minimum(
            lag / max(self.pace() / _PERIODS_IN_HALF_LIFE, _SHORTEST_PERIOD), likelihood.N_PERIODS - 1
        ).astype(np.uint8)
        steps, ends = (delays.age_steps(each, self.horizon) for each in (age, np.minimum(age, entries.delay)))
        return _Evidence(
            lag / self.pace(), periods, steps, ends, outcome, (entries.delay <= self.horizon) * 1.0, weights
        )

    def _derivatives(self, evidence: _Evidence, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log-likelihood's gradient and curvature in each row's risk. It improves the periods' levels too."""
        gradient, curvature, terms = np.empty(len(offsets)), np.empty(len(offsets)), self.terms[:, : len(offsets)]
        likelihood.derivatives(offsets + terms.sum(axis=0), evidence.outcome, evidence.weights, gradient, curvature)
        likelihood.absorb_periods(evidence.periods, terms[_LEVELS], gradient, curvature)
        return gradient, curvature

    def _has_drifted(self, evidence: _Evidence, gradient: np.ndarray, curvature: np.ndarray) -> bool:
        """Whether the latest items call for a slope that the rest do not."""
        recency = _halved(_DRIFT_HASTE * evidence.lag)
        # Half from the residuals, which show the noise of sampling, and half from the model, for when they are few.
        variance = recency**2 * (gradient**2 + curvature * np.minimum(evidence.weights, 1)) / 2
        return curves.largest_surprise(self.scores, gradient * recency, curvature * recency, variance) > _DRIFT_SURPRISE

    def _fit_curves(self, gradient: np.ndarray, curvature: np.ndarray) -> None:
        for _ in range(_SWEEPS):
            shift = curves.descend(
                self.scores, self.risk.slopes, self.prior, self.prior_scale, gradient, curvature, self.terms[_CURVES]
            )
            self.terms[_LEVELS] += shift
            self.state[0]["level"] += shift

    def _replace_oldest_tree(self, evidence: _Evidence, offsets: np.ndarray, random: np.random.Generator) -> None:
        state, outputs, width = self.state[0], self.terms[_TREES, : len(offsets)], len(self.prior)
        index, state["trees_grown"] = state["trees_grown"] % N_TREES, state["trees_grown"] + 1
        boosting.add_outputs(self.risk.trees, index, self.scores, -1.0, outputs)
        gradient, curvature = self._derivatives(evidence, offsets)
        is_seen = random.random(len(offsets)) < 0.5
        rows, features = (
            np.flatnonzero(is_seen & (curvature > 0)),
            random.permutation(width)[: min(32, max(8, width // 3))],
        )
        penalty = _LEAF_FIRMNESS / self.prior_scale**2
        boosting.grow(self.risk.trees, index, self.bins, rows, features, gradient[rows], curvature[rows], penalty)
        tree = np.zeros(len(offsets))
        boosting.add_outputs(self.risk.trees, index, self.scores, 1.0, tree)
        # The rows that the tree did not see tell how much of it is signal.
        unseen = tree * ~is_seen
        borne_out = (unseen * gradient).sum() / ((unseen * unseen * curvature).sum() + 1e-9)
        rate = _LEARNING_RATE * min(max(borne_out, 0), 1)
        self.risk.trees["value"][index] *= rate
        outputs += rate * tree

    def _log_odds_of_soon(self, offsets: np.ndarray) -> np.ndarray:
        """Of an event by each row's age or the horizon, whichever is less; without the level."""
        return np.minimum(offsets, self.offsets[delays.HORIZON_STEP]) + self.terms[:2, : len(offsets)].sum(axis=0)

    def _outside_droughts(self, evidence: _Evidence) -> np.ndarray:
        """A factor on each row's weight: 1, or less in a period that has had far fewer events than expected.

        More often than not, such a period's events went unrecorded. If the level followed it down, the scores of
        that period could no longer be compared with any other's.
        """
        log_odds = self._log_odds_of_soon(delays.offsets_at(self.offsets, evidence.steps)) + self.state[0]["level"]
        seen, expected = (
            np.bincount(evidence.periods, evidence.weights * each) for each in (evidence.soon, sigmoid(log_odds))
        )
        return np.clip(((seen + 1) / (_DROUGHT * expected + 1e-9)) ** 2, _LEAST_TRUST, 1)[evidence.periods]

    def _fit_level(self, evidence: _Evidence, offsets: np.ndarray, usual: np.ndarray) -> None:
        """Calibrate on the events within the horizon, with more weight on recent items."""
        state, (gradient, curvature) = self.state[0], np.empty((2, len(offsets)))
        logits = self._log_odds_of_soon(offsets)
        weights = evidence.weights * usual * _halved(_LEVEL_HASTE * evidence.lag)
        for _ in range(2):
            likelihood.derivatives(logits + state["level"], evidence.soon, weights, gradient, curvature)
            step = (gradient.sum() - _LEVEL_PENALTY * state["level"]) / (curvature.sum() + _LEVEL_PENALTY)
            state["level"] += min(max(step, -1), 1)


def _halved(times: np.ndarray) -> np.ndarray:
    return np.exp2(-np.minimum(times, 60))
