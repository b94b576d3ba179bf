"""Other libraries' classifiers as learners, so that they can be judged under the same schedule."""

from copy import deepcopy
from itertools import groupby
from typing import Any

import numpy as np

from belated.data.features import Features, FeatureSpec
from belated.data.frames import raw_table
from belated.errors import InputError
from belated.features.categories import RowMaker
from belated.features.step import SCORE, Step
from belated.learners.base import Learner, Model, Predictions
from belated.learners.hindsight.risk import sigmoid


class ForeignModel(Model):
    """A River or scikit-learn classifier, for one replay. X is the caller's own form of `features`."""

    def __init__(self, classifier: Any, X: Any, features: Features) -> None:
        self._is_river = hasattr(classifier, "learn_one") and hasattr(classifier, "predict_one")
        is_scikit = hasattr(classifier, "partial_fit") and hasattr(classifier, "predict")
        if isinstance(classifier, type) or not (self._is_river or is_scikit):
            raise InputError(
                "model must be a stream model such as belated.Hindsight(), a River classifier, "
                f"or a scikit-learn one with partial_fit, not {classifier!r}."
            )
        self._classifier = classifier
        self._X = X
        self._features = features

    def start(self, spec: FeatureSpec, wait: float) -> Learner:
        """A learner around a copy of the classifier."""
        if self._is_river:
            return _RiverLearner(deepcopy(self._classifier), self._X, self._features)
        return _ScikitLearner(deepcopy(self._classifier), self._features)


def _predictions(step: Step, score: list[float], flag: list[bool]) -> Predictions:
    return Predictions(np.array(score, float), np.array(flag, bool), step.turns, np.ones(len(step.turns)))


class _RiverLearner(Learner):
    """River gets each item as a dict without its missing values, with text as it was written, and True or False."""

    def __init__(self, model: Any, X: Any, features: Features) -> None:
        self.model = model
        self.names = features.spec.names
        # For each text column, the first cell that has each code.
        self.words: dict[str, dict[float, Any]] = {}
        for place in np.flatnonzero(features.spec.is_text):
            raw = raw_table(X).columns[place]
            codes, rows = np.unique(features.values[:, place], return_index=True)
            self.words[raw.name] = dict(zip(codes.tolist(), map(raw.cell, rows), strict=True))

    def take(self, step: Step) -> Predictions:
        score, flag = [], []
        for item, role, _ in step.turns[["item", "role", "time"]].tolist():
            values = zip(self.names, step.features[item % len(step.features)].tolist(), strict=True)
            x = {
                name: self.words[name][value] if name in self.words else value
                for name, value in values
                if value == value
            }
            if role == SCORE:
                flag.append(bool(self.model.predict_one(x)))
                score.append(self._chance(x, flag[-1]))
            else:
                self.model.learn_one(x, bool(role))
        return _predictions(step, score, flag)

    def _chance(self, x: dict[str, Any], flag: bool) -> float:
        try:
            chances = self.model.predict_proba_one(x)
        except NotImplementedError:  # River's sign that a classifier only decides
            return float(flag)
        return chances.get(True, 0.0) if chances else 0.5


class _ScikitLearner(Learner):
    """Each batch of labels is one call of `partial_fit`. A category stands as its event rate so far, or 0."""

    def __init__(self, model: Any, features: Features) -> None:
        self.model, self.row_maker, self.width = model, RowMaker(features.spec), len(features.spec.names)

    def take(self, step: Step) -> Predictions:
        rows, roles, text = self.row_maker.rows(step)[:, : self.width], step.turns["role"], self.row_maker.text_columns
        rows[:, text] = np.nan_to_num(rows[:, text])
        score: list[float] = []
        flag: list[bool] = []
        for is_score, run in groupby(range(len(roles)), lambda at: roles[at] == SCORE):
            places = list(run)
            if not is_score:
                self.model.partial_fit(rows[places], roles[places], classes=[0, 1])
            elif hasattr(self.model, "classes_"):
                flag.extend(self.model.predict(rows[places]) == 1)
                score.extend(np.nan_to_num(self._chances(rows[places]), nan=0.5))
            else:
                score, flag = score + [0.5] * len(places), flag + [False] * len(places)
        return _predictions(step, score, flag)

    def _chances(self, rows: np.ndarray) -> np.ndarray:
        if hasattr(self.model, "predict_proba"):
            return self.model.predict_proba(rows)[:, 1]
        return sigmoid(self.model.decision_function(rows))
