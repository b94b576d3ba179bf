"""Competing risks: one learner for an event of any kind, and one for each kind, whose chances share out the first's.

For each kind's learner an event of another kind is no event, so it fits that kind's cumulative incidence.
"""

import numpy as np

from belated.data.features import FeatureSpec
from belated.features.step import CLOSING, NEGATIVE, POSITIVE, RETRACTION, SCORE, Step
from belated.learners.base import Learner, LiveLearner, Model, Offer, Predictions

# Until a kind has had an event, it gets the share of this many among all the events so far.
_EVENTS_OF_AN_UNSEEN_KIND = 0.5


def n_scored_kinds(model: Model, kinds: tuple[str, ...]) -> int:
    """How many kinds get a chance of their own: all of several, from a model of chances."""
    return len(kinds) if len(kinds) > 1 and Offer.CHANCES in model.offers else 0


def start_learner(model: Model, spec: FeatureSpec, wait: float, kinds: tuple[str, ...]) -> Learner:
    """A learner that knows nothing yet, for a stream with these kinds of event."""
    learner = model.start(spec, wait)
    if not (isinstance(learner, LiveLearner) and n_scored_kinds(model, kinds)):
        return learner
    others = [model.start(spec, wait) for _ in kinds]
    return CompetingLearner(learner, [each for each in others if isinstance(each, LiveLearner)])


class CompetingLearner(LiveLearner):
    """The score, the flag, the reasons and the doubt are those of `overall`."""

    def __init__(self, overall: LiveLearner, by_kind: list[LiveLearner]) -> None:
        self.overall = overall
        self.by_kind = by_kind
        self.n_events = np.zeros(len(by_kind), np.int64)

    def take(self, step: Step) -> Predictions:
        return self._take_by_kind(step, self.overall.take(step))

    def take_and_explain(self, step: Step) -> Predictions:
        return self._take_by_kind(step, self.overall.take_and_explain(step))

    def preview(self, step: Step, explain: bool = False) -> Predictions:
        chances = [each.preview(_of_one_kind(step, kind)).score for kind, each in enumerate(self.by_kind)]
        return _shared_out(self.overall.preview(step, explain), chances, self._events_known(step))

    def suspicion(self, features: np.ndarray, items: np.ndarray, now: float) -> np.ndarray:
        return self.overall.suspicion(features, items, now)

    def make_text(self, column: int) -> None:
        for learner in self._learners().values():
            learner.make_text(column)

    def set_terms(self, model: Model, features: np.ndarray, remembered: range) -> None:
        for learner in self._learners().values():
            learner.set_terms(model, features, remembered)

    def arrays(self) -> dict[str, np.ndarray]:
        return self._gathered("arrays") | {"events_by_kind": self.n_events}

    def rings(self) -> dict[str, np.ndarray]:
        return self._gathered("rings")

    def growing(self) -> dict[str, np.ndarray]:
        return self._gathered("growing")

    def restore(self, grown: dict[str, np.ndarray]) -> None:
        for prefix, learner in self._learners().items():
            learner.restore({name.removeprefix(prefix): grown[name] for name in grown if name.startswith(prefix)})

    def _take_by_kind(self, step: Step, overall: Predictions) -> Predictions:
        chances = [each.take(_of_one_kind(step, kind)).score for kind, each in enumerate(self.by_kind)]
        known = self._events_known(step)
        self.n_events[:] = known[-1]
        return _shared_out(overall, chances, known)

    def _events_known(self, step: Step) -> np.ndarray:
        """For each item of the step, the count of each kind's events before it."""
        turns = step.turns
        is_event = (turns["role"] == POSITIVE)[:, None] & (turns["kind"][:, None] == np.arange(len(self.by_kind)))
        return self.n_events + np.cumsum(is_event, axis=0)[turns["role"] == SCORE]

    def _learners(self) -> dict[str, LiveLearner]:
        """By the prefix of their saved arrays."""
        return {"overall/": self.overall} | {f"kind{kind}/": each for kind, each in enumerate(self.by_kind)}

    def _gathered(self, method: str) -> dict[str, np.ndarray]:
        return {
            prefix + name: array
            for prefix, learner in self._learners().items()
            for name, array in getattr(learner, method)().items()
        }


def _of_one_kind(step: Step, kind: int) -> Step:
    """The step as one kind's learner sees it: an event of another kind closes its item."""
    turns = step.turns.copy()
    is_about_an_event = (turns["role"] == POSITIVE) | (turns["cause"] == RETRACTION)
    is_other = is_about_an_event & (turns["kind"] != kind)
    turns["role"][is_other] = NEGATIVE
    turns["cause"][is_other] = CLOSING
    return Step(turns, step.features, step.n_items)


def _shared_out(overall: Predictions, chances: list[np.ndarray], known: np.ndarray) -> Predictions:
    unseen = overall.score * _EVENTS_OF_AN_UNSEEN_KIND / (known.sum(axis=1) + 1)
    weights = [np.where(known[:, kind] > 0, chance, unseen) + 1e-300 for kind, chance in enumerate(chances)]
    total = sum(weights)  # in one order, whatever the step's length
    return overall._replace(by_kind=np.column_stack([overall.score * (weight / total) for weight in weights]))
