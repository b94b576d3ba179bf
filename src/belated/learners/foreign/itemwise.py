"""Learners that take one item at a time: those of the public protocol, and River's."""

from abc import abstractmethod
from collections.abc import Mapping
from math import isnan
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from belated.data.features import FeatureSpec
from belated.data.raw import Cells
from belated.errors import InputError
from belated.features.step import NEGATIVE, POSITIVE, PRESUMPTION, SCORE, Step
from belated.learners.base import Learner, Predictions
from belated.learners.protocol import Item, Label, StreamLearner

# The score of a model that can't say anything yet.
UNDECIDED = 0.5
_NO_LABEL = -1


class Arrivals(NamedTuple):
    """What a step does not say about its items. All but `rows` are in the order of the source.

    Attributes:
        rows: The row of each item, in the order of arrival.
        texts: The cells of the text features, by name.
    """

    rows: np.ndarray
    ids: Any
    time: np.ndarray
    texts: Mapping[str, Cells]


class ItemwiseLearner(Learner):
    """Turns each step into `Item`s and `Label`s. The model sees nothing of an item before the item's own turn."""

    def __init__(self, model: Any, name: str, spec: FeatureSpec, arrivals: Arrivals) -> None:
        self.model = model
        self.name = name
        self.spec = spec
        self.arrivals = arrivals
        self.latest_labels = np.full(len(arrivals.rows), _NO_LABEL, np.int8)
        # A category may be spelt in several ways. The model always gets the spelling that came first.
        self.spellings: dict[tuple[str, float], Any] = {}

    @abstractmethod
    def _predict(self, item: Item) -> tuple[float, bool]:
        """The item's score and flag."""

    @abstractmethod
    def _learn(self, item: Item, label: Label) -> float:
        """Teach the label, and give its confidence."""

    def take(self, step: Step) -> Predictions:
        scores = []
        flags = []
        confidence = np.ones(len(step.turns))
        turns = step.turns[["item", "role", "time", "cause"]].tolist()
        for place, (number, role, time, cause) in enumerate(turns):
            item = self._item(number, step.features[number % len(step.features)])
            if role == SCORE:
                score, flag = self._predict(item)
                scores.append(score)
                flags.append(flag)
            else:
                label = Label(
                    is_positive=role == POSITIVE,
                    time=time,
                    is_presumed=role == NEGATIVE and cause == PRESUMPTION,
                    corrects=self.latest_labels[number] not in (_NO_LABEL, role),
                )
                self.latest_labels[number] = role
                confidence[place] = self._learn(item, label)
        return Predictions(np.array(scores, float), np.array(flags, bool), step.turns, confidence)

    def _item(self, number: int, values: np.ndarray) -> Item:
        row = int(self.arrivals.rows[number])
        features = {}
        for name, is_text, value in zip(self.spec.names, self.spec.is_text, values.tolist(), strict=True):
            if not isnan(value):
                features[name] = self._spelling(name, value, row) if is_text else value
        id = self.arrivals.ids[row]
        return Item(id.item() if isinstance(id, np.generic) else id, float(self.arrivals.time[row]), features)

    def _spelling(self, name: str, code: float, row: int) -> Any:
        if (name, code) not in self.spellings:
            cells = self.arrivals.texts[name]
            self.spellings[name, code] = cells.values[cells.places[row]]
        return self.spellings[name, code]

    def _checked(self, value: Any, noun: str, item: Item) -> float:
        if not isinstance(value, Real | np.bool_) or not 0 <= float(value) <= 1:
            raise InputError(
                f"{self.name} gave {value!r} as a {noun}, for the item {item.id!r}. Return a number from 0 to 1."
            )
        return float(value)


class ProtocolLearner(ItemwiseLearner):
    """Drives a `StreamLearner`."""

    def _predict(self, item: Item) -> tuple[float, bool]:
        score = self._checked(self.model.score(item), "score", item)
        return score, score > getattr(self.model, "threshold", StreamLearner.threshold)

    def _learn(self, item: Item, label: Label) -> float:
        confidence = self.model.learn(item, label)
        return 1.0 if confidence is None else self._checked(confidence, "label's confidence", item)


class RiverLearner(ItemwiseLearner):
    """Drives a River classifier, which gets an item's features and True or False."""

    def _predict(self, item: Item) -> tuple[float, bool]:
        flag = bool(self.model.predict_one(item.features))
        return river_score(self.model, item.features), flag

    def _learn(self, item: Item, label: Label) -> float:
        self.model.learn_one(item.features, label.is_positive)
        return 1.0


def river_score(classifier: Any, features: dict[str, Any]) -> float:
    """A River classifier's chance of True; or 1 or 0, from one that only decides."""
    try:
        chances = classifier.predict_proba_one(features) if hasattr(classifier, "predict_proba_one") else None
    except NotImplementedError:
        chances = None
    if chances is None:
        return float(bool(classifier.predict_one(features)))
    chance = chances.get(True, 0.0) if chances else UNDECIDED
    return UNDECIDED if isnan(chance) else chance
