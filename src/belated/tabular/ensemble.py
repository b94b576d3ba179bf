"""The recommended classifier for imbalanced tables."""

import warnings
from collections.abc import Collection
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from belated.data.columns import features_of
from belated.data.features import Features
from belated.data.frames import raw_column
from belated.data.options import Options
from belated.data.targets import is_in_doubt, is_yes
from belated.errors import InputError, require_choice, require_count, require_number
from belated.tabular.bagged_metrics import joint_map
from belated.tabular.base import encode_classes, one_blas_thread, positive_place
from belated.tabular.blend import Normaliser
from belated.tabular.groups import number_groups
from belated.tabular.neighbours import nearest_among
from belated.tabular.reasons import find_importances, find_reasons
from belated.tabular.reference import Reference
from belated.tabular.scorer import PARTNERS, Recipe, Scorer
from belated.tabular.thresholds import Goal, HeldOut
from belated.tabular.twins import OVERSAMPLED_NOTE, as_records

MOST_CLASSES = 100


class Neighbours(NamedTuple):
    """For each query, training rows by position, nearest first, and their distances."""

    positives: np.ndarray
    positive_distances: np.ndarray
    negatives: np.ndarray
    negative_distances: np.ndarray


class IMLEnsemble(ClassifierMixin, BaseEstimator):
    """Bagged learnt metrics and their partners, calibrated and given a threshold on held-out scores.

    X may hold skewed numbers, missing values, dates and text. With more than two classes, each is learnt against
    the rest, `predict` gives the likeliest, and there is no threshold.

    Args:
        n_metrics: How many metrics to learn.
        shrinkage: How far each is pulled towards the plain distance; 1 learns nothing.
        partners: Any of "kernel", "linear", "trees" and "boosting". The last joins only on a larger table.
        threshold: "f1" or "gmean" to choose the best on the training data, or a chance.
        miss_cost, false_alarm_cost: If either is given, the other is 1 unless given too, and a row is flagged
            when that costs less than passing it. They replace `threshold`, as does any one of the next three.
        recall: Flag at least this share of the positives.
        precision: Flag as many positives as can be, while at least this share of the flags is right.
        budget: Flag at most this share of the rows.
        neighbourhood_weights: Let the partners learn less from rows that lie among the other class.
        text: Columns to read as categories although they hold numbers.
        pos_label: The positive class of two; by default the rarer one.
        random_state: The seed.

    Attributes:
        threshold_: Of two classes, `predict` gives the positive one above this chance.

    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = IMLEnsemble(random_state=0).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.95
    True
    """

    def __init__(
        self,
        *,
        n_metrics: int = 10,
        shrinkage: float = 0.5,
        partners: Collection[str] = ("kernel", "linear", "trees", "boosting"),
        threshold: str | float = "f1",
        miss_cost: float | None = None,
        false_alarm_cost: float | None = None,
        recall: float | None = None,
        precision: float | None = None,
        budget: float | None = None,
        neighbourhood_weights: bool = False,
        text: Collection[str] = (),
        pos_label: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.n_metrics = n_metrics
        self.shrinkage = shrinkage
        self.partners = partners
        self.threshold = threshold
        self.miss_cost = miss_cost
        self.false_alarm_cost = false_alarm_cost
        self.recall = recall
        self.precision = precision
        self.budget = budget
        self.neighbourhood_weights = neighbourhood_weights
        self.text = text
        self.pos_label = pos_label
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn from a frame or an array, and its rows' classes.

        Args:
            sample_weight: A row of weight 2 counts twice as much as a row of weight 1; only the ratios matter.
            groups: A label for each row, shared by those that belong together, such as one patient's visits.
                The chances and the threshold are then right for new groups.
        """
        recipe = self._recipe()
        goal = self.goal()
        self.schema_, features = features_of(self._check_shape(X, y=y, reset=True), Options.from_python(text=self.text))
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        check_consistent_length(features.values, y, groups)
        weights = _check_weights(sample_weight, len(y))
        weighted = np.flatnonzero(weights)
        self.classes_, classes = encode_classes(y[weighted])
        groups = None if groups is None else number_groups(raw_column("groups", groups))[weighted]
        records = as_records(features.values[weighted], classes, weights[weighted], groups)
        if records.was_oversampled and not isinstance(X, Features):
            warnings.warn(f"{OVERSAMPLED_NOTE} To flag more rows, give miss_cost or recall.", stacklevel=2)
        self.kept_rows_ = weighted[records.rows]
        self.row_classes_ = classes[records.rows]
        features = features[self.kept_rows_]
        weights = records.weights / records.weights.mean()
        self.reference_ = Reference.of(features)
        learnt = self._classes_to_learn(goal, weights)
        random = check_random_state(self.random_state)
        with one_blas_thread():
            fits = [
                Scorer.fit(features, self.row_classes_ == each, weights, records.groups, recipe, random)
                for each in learnt
            ]
            self.scorers_ = {each: scorer for each, (scorer, _) in zip(learnt, fits, strict=True)}
            held_out = np.column_stack([log_odds for _, log_odds in fits])
            if len(learnt) > 1:
                self.normaliser_ = Normaliser.fit(held_out, self.row_classes_, weights)
            else:
                self.held_out_ = HeldOut(expit(held_out[:, 0]), self.row_classes_ == self.positive_, weights)
                self.threshold_ = goal.choose(self.held_out_)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's chance of each of `classes_`. It warns of a frame's column that is unlike the training rows'."""
        features = self._read(X)
        if hasattr(X, "columns"):
            self.reference_.warn(features)
        with one_blas_thread():
            log_odds = np.column_stack([scorer.log_odds(features.values) for scorer in self.scorers_.values()])
        if len(self.scorers_) > 1:
            return self.normaliser_.chances(log_odds)
        chance = expit(log_odds[:, 0])
        return np.column_stack([1 - chance, chance] if self.positive_ else [chance, 1 - chance])

    def predict(self, X: Any) -> np.ndarray:
        """Each row's class: of two, by `threshold_`; of more, the likeliest."""
        chances = self.predict_proba(X)
        if len(self.scorers_) > 1:
            return self.classes_[chances.argmax(axis=1)]
        is_flagged = chances[:, self.positive_] > self.threshold_
        return self.classes_[np.where(is_flagged, self.positive_, 1 - self.positive_)]

    def reasons(self, X: Any, label: Any = None) -> dict[str, np.ndarray]:
        """By each column's name, what it adds to each row's log-odds, beside a typical row's.

        Past the 30 most important columns, the rest come together as "(other columns)".

        Args:
            label: With more than two classes, the one whose log-odds against the rest are meant.
        """
        features = self._read(X)
        place = self._learnt_class(label)
        with one_blas_thread():
            return find_reasons(self.scorers_[place], self.row_classes_ == place, features.spec.names, features.values)

    def nearest_rows(self, X: Any, n: int = 3, label: Any = None) -> Neighbours:
        """The `n` training rows of each class that are nearest under the learnt metrics, or all that there are.

        Args:
            label: With more than two classes, the one that counts as positive.
        """
        features = self._read(X)
        require_count("n", n, 1, 1_000)
        place = self._learnt_class(label)
        scorer = self.scorers_[place]
        components = joint_map(scorer.members["metrics"].maps)
        points = scorer.rows @ components
        queries = scorer.encoder.transform(features.values) @ components
        found = []
        for rows in map(np.flatnonzero, (self.row_classes_ == place, self.row_classes_ != place)):
            indices, distances = nearest_among(points, rows, min(n, len(rows)), queries)
            found += [self.kept_rows_[indices], distances]
        return Neighbours(*found)

    @property
    def feature_importances_(self) -> np.ndarray:
        """How far each column moves the log-odds, as shares that sum to 1. They are measured when asked for."""
        check_is_fitted(self)
        importances = np.zeros(self.n_features_in_)
        with one_blas_thread():
            for place, scorer in self.scorers_.items():
                importances += find_importances(scorer, self.row_classes_ == place, self.n_features_in_)
        return importances / (importances.sum() or 1)

    def goal(self) -> Goal:
        """The settings that say what the threshold should reach."""
        return Goal(self.threshold, self.miss_cost, self.false_alarm_cost, self.recall, self.precision, self.budget)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _recipe(self) -> Recipe:
        require_count("n_metrics", self.n_metrics, 1, 1_000)
        require_number("shrinkage", self.shrinkage, 0, 1)
        partners = partner_names(self.partners)
        for partner in partners:
            require_choice("Each of partners", partner, PARTNERS)
        return Recipe(self.n_metrics, self.shrinkage, partners, self.neighbourhood_weights)

    def _classes_to_learn(self, goal: Goal, weights: np.ndarray) -> list[int]:
        """The places of those that are learnt against the rest. Of two, that is the positive one alone."""
        n_classes = len(self.classes_)
        if n_classes > MOST_CLASSES:
            raise InputError(f"The target has {n_classes:,} classes, and the limit is {MOST_CLASSES}. Merge some.")
        if n_classes > 2:
            if goal.is_stated:
                raise InputError(
                    f"Costs, recall, precision and budget are for two classes, and the target has {n_classes}. "
                    "Leave them out, or fit one class against the rest."
                )
            return list(range(n_classes))
        self.positive_ = positive_place(self.classes_, self.row_classes_, self.pos_label)
        if self.pos_label is None:
            other = 1 - self.positive_
            if is_yes(self.classes_[other]) and np.average(self.row_classes_ == other, weights=weights) < 0.5:
                self.positive_ = other
            is_positive = self.row_classes_ == self.positive_
            if goal.is_stated and is_in_doubt(self.classes_[self.positive_], is_positive, weights):
                raise InputError(
                    f"Neither of the classes {self.classes_.tolist()} is clearly the rarer, so neither is plainly "
                    "the one to flag. Name it with pos_label."
                )
        return [self.positive_]

    def _learnt_class(self, label: Any) -> int:
        places = {self.classes_.tolist()[place]: place for place in self.scorers_}
        if label is None and len(places) == 1:
            return self.positive_
        if label not in places:
            raise InputError(f"label must be one of {list(places)}, not {label!r}.")
        return places[label]

    def _read(self, X: Any) -> Features:
        check_is_fitted(self)
        _, features = features_of(self._check_shape(X, reset=False), Options.from_python(), self.schema_)
        return features

    def _check_shape(self, X: Any, **options: Any) -> Any:
        """scikit-learn's checks, less its conversion to numbers."""
        if not (isinstance(X, Features) or hasattr(X, "columns")):
            X = check_array(X, dtype=object if isinstance(X, list) else None, ensure_all_finite=False)
        validate_data(self, X.values if isinstance(X, Features) else X, skip_check_array=True, **options)
        if len(X) == 0:
            raise InputError("There are no rows. Give at least one.")
        return X


def partner_names(partners: Collection[str]) -> list[str]:
    """The setting `partners` as a list. It may be given as one text, with commas between the names."""
    names = [name.strip() for name in partners.split(",") if name.strip()] if isinstance(partners, str) else partners
    return list(dict.fromkeys(names))


def _check_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    weights = np.ones(n_rows) if sample_weight is None else np.asarray(sample_weight, float)
    if weights.shape != (n_rows,) or not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise InputError("sample_weight must hold a weight for each row: none negative or missing, and not all zero.")
    return weights
