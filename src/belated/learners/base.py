"""What a learner must and may offer."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Flag, auto
from typing import ClassVar, NamedTuple, Self

import numpy as np

from belated.data.durations import Duration
from belated.data.features import FeatureSpec
from belated.errors import InputError
from belated.features.step import Step


class Offer(Flag):
    """What a model gives besides a score and a flag."""

    NOTHING = 0
    CHANCES = auto()  # a score is the calibrated chance of an event within the horizon
    REASONS = auto()  # what each feature added to a score
    DOUBT = auto()  # the chance, when an item is presumed negative, that this is wrong
    SUSPICION = auto()  # that chance at any later time
    PRIOR = auto()  # it can start from what is known of a feature, and scales raw features itself


_REFUSALS = {
    Offer.CHANCES: "Only Hindsight takes a budget or costs. Leave them out, or use that model.",
    Offer.REASONS: "Only Hindsight explains its scores. Use that model, or do without the explanation.",
    Offer.SUSPICION: "Only Hindsight lists suspects. Use that model.",
}


def offers_of(models: Iterable[Model]) -> Offer:
    """All that any of the models offers."""
    offers = Offer.NOTHING
    for model in models:
        offers |= model.offers
    return offers


def require_offer(offers: Offer, wanted: Offer) -> None:
    """Refuse a request that none of `offers` meets."""
    if wanted not in offers:
        raise InputError(_REFUSALS[wanted])


class Terms(NamedTuple):
    """What a chance is of, and how flags are set. None is the model's default."""

    horizon: Duration | None = None
    budget: float | None = None
    miss_cost: float | None = None
    false_alarm_cost: float | None = None


class Predictions(NamedTuple):
    """A score and a flag for each item of a step, and the confidence in the label of each of its turns."""

    score: np.ndarray
    flag: np.ndarray
    turns: np.ndarray
    confidence: np.ndarray
    reasons: np.ndarray | None = None  # a row for each item, as `learners.reasons` lays it out
    by_kind: np.ndarray | None = None  # a row for each item, of each kind's share of its score


# One item's score, its flag, and each kind's share of its score.
type Answer = tuple[float, bool, Sequence[float]]


class Learner(ABC):
    """A model at work: it has state, and takes the steps of one stream."""

    @abstractmethod
    def take(self, step: Step) -> Predictions:
        """Learn the step's labels and score its items."""

    def take_all(self, steps: Iterable[Step], threads: int) -> Iterator[Predictions]:
        """The same as `take` on each step, with the help of threads where the learner can use them."""
        return map(self.take, steps)

    def take_and_explain(self, step: Step) -> Predictions:
        """`take`, with reasons. Only for a model that offers them."""
        raise NotImplementedError

    def suspicion(self, features: np.ndarray, items: np.ndarray, now: float) -> np.ndarray:
        """The chance that each of some remembered items, with no event by now, will have one; NaN if it can't tell."""
        return np.full(len(items), np.nan)


class LiveLearner(Learner):
    """One that can also be saved, and score without learning."""

    def take_one(self, step: Step) -> Answer:
        """`take`, for a step with one item."""
        told = self.take(step)
        return told.score.item(), told.flag.item(), () if told.by_kind is None else told.by_kind[0].tolist()

    @abstractmethod
    def arrays(self) -> dict[str, np.ndarray]:
        """The state itself, by the names that saved files use. Its shapes follow from the settings and the spec."""

    def rings(self) -> dict[str, np.ndarray]:
        """What it notes about each item that the schedule remembers: item i is in row i % len(ring)."""
        return {}

    def growing(self) -> dict[str, np.ndarray]:
        """The rest of its state, whose lengths vary."""
        return {}

    @abstractmethod
    def restore(self, grown: dict[str, np.ndarray]) -> None:
        """Take saved `rings` and `growing` arrays, once `arrays` are filled; check what compiled code relies on."""

    @abstractmethod
    def preview(self, step: Step, explain: bool = False) -> Predictions:
        """What `take` would say, with nothing changed."""

    @abstractmethod
    def make_text(self, column: int) -> None:
        """Turn a column that has only had missing values into text, as nearly as it can as if it had always been."""

    def set_terms(self, model: Model, features: np.ndarray, remembered: range) -> None:
        """Flag by this model's budget or costs from the next item on. Only for a model that offers chances.

        Args:
            features, remembered: The schedule's ring, and the items that it holds.
        """
        raise NotImplementedError


class Model(ABC):
    """The settings of a stream model. It has no state, so one model can start any number of runs."""

    offers: ClassVar[Offer] = Offer.NOTHING

    @abstractmethod
    def start(self, spec: FeatureSpec, wait: float) -> Learner:
        """A learner that knows nothing yet."""

    def horizon_for(self, wait: float) -> float:
        """The horizon of its chances, in seconds. Only for a model that offers them."""
        raise NotImplementedError

    @property
    def terms(self) -> Terms:
        return Terms()

    def with_terms(self, terms: Terms) -> Self:
        """The model with these terms in place of its own. Only if it offers chances."""
        raise NotImplementedError

    def with_prior(self, slopes: Mapping[str, float]) -> Self:
        """The model with these log-odds per standard deviation, unless it has its own. Only if it offers a prior."""
        raise NotImplementedError
