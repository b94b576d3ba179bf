"""scikit-learn's classifiers as learners: updated with each batch of labels if they can be, and else refitted."""

from abc import abstractmethod
from copy import deepcopy
from itertools import groupby
from typing import Any

import numpy as np

from belated.data.features import FeatureSpec
from belated.features.categories import RowMaker
from belated.features.step import NEGATIVE, POSITIVE, SCORE, Step
from belated.learners.base import Learner, Predictions
from belated.learners.foreign.itemwise import UNDECIDED
from belated.learners.hindsight.risk import sigmoid

# The first fit waits for so many items of each class, which is enough for a classifier's own cross-validation.
LEAST_OF_EACH_CLASS = 10
# A refit is due once the labels have grown by this share. All the fits together then cost about 11 times the last.
REFIT_GROWTH = 0.1


def scikit_scores(classifier: Any, X: np.ndarray) -> np.ndarray:
    """A fitted classifier's score for the class 1: its chance, its decision function squashed, or its decision."""
    if hasattr(classifier, "predict_proba"):
        scores = np.asarray(classifier.predict_proba(X))[:, POSITIVE]
    elif hasattr(classifier, "decision_function"):
        scores = sigmoid(classifier.decision_function(X))
    else:
        scores = scikit_flags(classifier, X).astype(float)
    return np.nan_to_num(scores, nan=UNDECIDED)


def scikit_flags(classifier: Any, X: np.ndarray) -> np.ndarray:
    """Which rows a fitted classifier puts in the class 1."""
    return np.asarray(classifier.predict(X)) == POSITIVE


def is_incremental(classifier: Any) -> bool:
    """Whether the classifier has `partial_fit`, or is a pipeline whose steps all have it."""
    return all(hasattr(step, "partial_fit") for step in _steps_of(classifier))


def _steps_of(classifier: Any) -> list[Any]:
    if hasattr(classifier, "partial_fit") or not hasattr(classifier, "named_steps"):
        return [classifier]
    return [step for step in classifier.named_steps.values() if step not in (None, "passthrough")]


class _ScikitLearner(Learner):
    """The classifier gets numbers, NaN included. A category stands as its event rate so far, or 0."""

    def __init__(self, classifier: Any, spec: FeatureSpec) -> None:
        self.classifier = classifier
        self.is_fitted = False
        self.row_maker = RowMaker(spec)

    @abstractmethod
    def _take_rows(self, turns: np.ndarray, rows: np.ndarray, score: np.ndarray, flag: np.ndarray) -> None:
        """Learn the labels in order, and fill in `score` and `flag` for the other turns."""

    def take(self, step: Step) -> Predictions:
        rows = self.row_maker.rows(step)
        text_columns = self.row_maker.text_columns
        rows[:, text_columns] = np.nan_to_num(rows[:, text_columns])
        score = np.full(len(rows), UNDECIDED)
        flag = np.zeros(len(rows), bool)
        self._take_rows(step.turns, rows, score, flag)
        is_scored = step.turns["role"] == SCORE
        return Predictions(score[is_scored], flag[is_scored], step.turns, np.ones(len(rows)))

    def _predict(self, places: list[int], rows: np.ndarray, score: np.ndarray, flag: np.ndarray) -> None:
        if self.is_fitted and places:
            flag[places] = scikit_flags(self.classifier, rows[places])
            score[places] = scikit_scores(self.classifier, rows[places])


class IncrementalLearner(_ScikitLearner):
    """Each batch of labels is one call of `partial_fit`, on each step of a pipeline in turn."""

    def __init__(self, classifier: Any, spec: FeatureSpec) -> None:
        super().__init__(classifier, spec)
        *self.transformers, self.last_step = _steps_of(classifier)
        self.is_fitted = hasattr(self.last_step, "classes_")

    def _take_rows(self, turns: np.ndarray, rows: np.ndarray, score: np.ndarray, flag: np.ndarray) -> None:
        roles = turns["role"]
        for is_scored, run in groupby(range(len(roles)), lambda place: roles[place] == SCORE):
            places = list(run)
            if is_scored:
                self._predict(places, rows, score, flag)
            else:
                self._update(rows[places], roles[places])

    def _update(self, X: np.ndarray, y: np.ndarray) -> None:
        for transformer in self.transformers:
            transformer.partial_fit(X, y)
            X = transformer.transform(X)
        self.last_step.partial_fit(X, y, classes=[NEGATIVE, POSITIVE])
        self.is_fitted = True


class RefittedLearner(_ScikitLearner):
    """Now and then, a new copy of the classifier is fitted on every labelled item, each with its latest label."""

    def __init__(self, classifier: Any, spec: FeatureSpec) -> None:
        super().__init__(classifier, spec)
        self.unfitted = classifier
        self.labelled_rows: dict[int, np.ndarray] = {}
        self.labels: dict[int, int] = {}
        self.class_counts = [0, 0]
        self.n_labels = 0
        self.n_labels_at_fit = 0

    def _take_rows(self, turns: np.ndarray, rows: np.ndarray, score: np.ndarray, flag: np.ndarray) -> None:
        unscored: list[int] = []  # scored together, just before the classifier changes
        for place, (item, role) in enumerate(turns[["item", "role"]].tolist()):
            if role != SCORE:
                self._remember(item, role, rows[place])
                continue
            if self._is_refit_due():
                self._predict(unscored, rows, score, flag)
                unscored = []
                self._refit()
            unscored.append(place)
        self._predict(unscored, rows, score, flag)

    def _remember(self, item: int, label: int, row: np.ndarray) -> None:
        if item in self.labels:
            self.class_counts[self.labels[item]] -= 1
        else:  # a later row's event rates would count the item's own first label
            self.labelled_rows[item] = row.copy()
        self.labels[item] = label
        self.class_counts[label] += 1
        self.n_labels += 1

    def _is_refit_due(self) -> bool:
        has_grown = self.n_labels >= (1 + REFIT_GROWTH) * self.n_labels_at_fit
        return has_grown and min(self.class_counts) >= LEAST_OF_EACH_CLASS

    def _refit(self) -> None:
        X = np.array(list(self.labelled_rows.values()))
        y = np.array(list(self.labels.values()))
        self.classifier = deepcopy(self.unfitted)
        self.classifier.fit(X, y)
        self.is_fitted = True
        self.n_labels_at_fit = self.n_labels
