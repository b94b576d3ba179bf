"""The recommended classifier for small imbalanced tables."""

from collections.abc import Collection
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from belated.data.columns import features_of
from belated.data.features import Features
from belated.data.options import Options
from belated.errors import InputError, cost_threshold, require_choice, require_count, require_number
from belated.tabular.bagged_metrics import BaggedMetrics
from belated.tabular.base import BinaryClassifier, one_blas_thread
from belated.tabular.blend import Blend, best_threshold
from belated.tabular.encoding import Encoder
from belated.tabular.extra_trees import ExtraTrees
from belated.tabular.neighbours import nearest_among
from belated.tabular.smooth import Kernel, Linear

PARTNERS: dict[str, Any] = {"kernel": Kernel, "linear": Linear, "trees": ExtraTrees}


class Neighbours(NamedTuple):
    """For each query, training rows by position, nearest first, and their distances."""

    positives: np.ndarray
    positive_distances: np.ndarray
    negatives: np.ndarray
    negative_distances: np.ndarray


class IMLEnsemble(BinaryClassifier):
    """Bagged learnt metrics with three partners, calibrated and given a threshold on held-out scores.

    X may hold skewed numbers, missing values and text.

    Args:
        n_metrics: How many metrics to learn.
        shrinkage: How far each is pulled towards the plain distance; 1 learns nothing.
        partners: Any of "kernel", "linear" and "trees".
        threshold: "f1" or "gmean" to choose the best on the training data, or a chance.
        miss_cost, false_alarm_cost: If either is given, the other is 1 unless given too, and a row is flagged
            when that costs less than passing it. They replace `threshold`.
        neighbourhood_weights: Let the partners learn less from rows that lie among the other class.
        text: Columns to read as categories although they hold numbers.
        pos_label: The positive class; by default the rarer one.

    Attributes:
        threshold_: `predict` gives the positive class above this chance.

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
        partners: Collection[str] = ("kernel", "linear", "trees"),
        threshold: str | float = "f1",
        miss_cost: float | None = None,
        false_alarm_cost: float | None = None,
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
        self.neighbourhood_weights = neighbourhood_weights
        self.text = text
        self.pos_label = pos_label
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A row of weight 2 counts twice as much as a row of weight 1; only the ratios matter."""
        self._check_settings()
        self.schema_, features = features_of(self._check_shape(X, y=y, reset=True), Options.from_python(text=self.text))
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        check_consistent_length(features.values, y)
        weights = _check_weights(sample_weight, len(y))
        self.kept_rows_ = np.flatnonzero(weights)
        is_positive, weights = self._find_positives(y[self.kept_rows_]), weights[self.kept_rows_]
        with one_blas_thread():
            chance = self._fit_members(features[self.kept_rows_], is_positive, weights / weights.mean())
        self.is_positive_, self.threshold_ = is_positive, self._choose_threshold(chance, weights)
        return self

    def nearest_rows(self, X: Any, n: int = 3) -> Neighbours:
        """The `n` training rows of each class that are nearest under the learnt metrics, or all that there are."""
        check_is_fitted(self)
        require_count("n", n, 1, 1_000)
        metrics = self.members_["metrics"]
        points, queries = metrics.embed(metrics.rows), metrics.embed(self.encoder_.transform(self._check_rows(X)))
        found = []
        for rows in map(np.flatnonzero, (self.is_positive_, ~self.is_positive_)):
            indices, distances = nearest_among(points, rows, min(n, len(rows)), queries)
            found += [self.kept_rows_[indices], distances]
        return Neighbours(*found)

    def partner_names(self) -> list[str]:
        """`partners` as a list. It may be given as one text, with commas between the names."""
        if isinstance(self.partners, str):
            return [name.strip() for name in self.partners.split(",") if name.strip()]
        return list(self.partners)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _fit_members(self, features: Features, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Gives each training row's held-out chance."""
        random = check_random_state(self.random_state)
        self.encoder_, X = Encoder.fit(features, y, random)
        metrics, nearness = BaggedMetrics.fit(X, y, weights, random, self.n_metrics, self.shrinkage)
        trust = (
            0.5 + expit(np.where(y, nearness, -nearness) / (nearness.std() + 1e-9)) if self.neighbourhood_weights else 1
        )
        fitted = {"metrics": (metrics, nearness)} | {
            name: PARTNERS[name].fit(X, y, weights * trust, random) for name in self.partner_names()
        }
        self.members_ = {name: member for name, (member, _) in fitted.items()}
        held_out = np.column_stack([scores for _, scores in fitted.values()])
        self.blend_ = Blend.fit(held_out, y, weights)
        return self.blend_.chance(held_out)

    def _chance(self, X: np.ndarray) -> np.ndarray:
        X = self.encoder_.transform(X)
        return self.blend_.chance(np.column_stack([member.score(X) for member in self.members_.values()]))

    def _choose_threshold(self, chance: np.ndarray, weights: np.ndarray) -> float:
        if (by_cost := cost_threshold(self.miss_cost, self.false_alarm_cost)) is not None:
            return by_cost
        return best_threshold(chance, weights, self.threshold) if isinstance(self.threshold, str) else self.threshold

    def _check_settings(self) -> None:
        require_count("n_metrics", self.n_metrics, 1, 1_000)
        require_number("shrinkage", self.shrinkage, 0, 1)
        cost_threshold(self.miss_cost, self.false_alarm_cost)
        for partner in self.partner_names():
            require_choice("Each of partners", partner, PARTNERS)
        if isinstance(self.threshold, str):
            require_choice("threshold", self.threshold, ("f1", "gmean"))
        else:
            require_number("threshold", self.threshold, 0, 1)

    def _check_rows(self, X: Any) -> np.ndarray:
        _, features = features_of(self._check_shape(X, reset=False), Options.from_python(), self.schema_)
        return features.values

    def _check_shape(self, X: Any, **options: Any) -> Any:
        """scikit-learn's checks, less its conversion to numbers."""
        if not (isinstance(X, Features) or hasattr(X, "columns")):
            X = check_array(X, dtype=object if isinstance(X, list) else None, ensure_all_finite=False)
        validate_data(self, X.values if isinstance(X, Features) else X, skip_check_array=True, **options)
        if len(X) == 0:
            raise InputError("There are no rows. Give at least one.")
        return X


def _check_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    weights = np.ones(n_rows) if sample_weight is None else np.asarray(sample_weight, float)
    if weights.shape != (n_rows,) or not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise InputError("sample_weight must hold a weight for each row: none negative or missing, and not all zero.")
    return weights
