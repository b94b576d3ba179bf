"""Iterative Metric Learning (Wang, Zhao, Jiang and Gao, 2018)."""

from copy import copy
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from scipy.special import expit
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted, validate_data

from belated.errors import require_count, require_number
from belated.tabular.base import BinaryClassifier
from belated.tabular.lmnn import LMNN
from belated.tabular.neighbours import nearest, nearest_among

# Run to its minimum on a few dozen positives, LMNN overfits. So each pass takes only so many steps.
_LMNN_STEPS = 4
_NO_NEIGHBOUR = -1


class Vote(NamedTuple):
    """Plain kNN after a linear map."""

    components: Annotated[np.ndarray, "outputs columns"]
    points: Annotated[np.ndarray, "rows outputs"]
    is_positive: Annotated[np.ndarray, "rows"]

    def chance(self, X: np.ndarray, k: int) -> np.ndarray:
        """The share of positives among each row's k nearest points."""
        neighbours, _ = nearest(X @ self.components.T, self.points, min(k, len(self.points)))
        return self.is_positive[neighbours].mean(axis=1)


class IMLClassifier(BinaryClassifier):
    """Learn a metric, keep the rows near the queries, and repeat until the kept rows settle; then vote by kNN.

    The queries are the training rows, each without itself, so that a prediction does not depend on its batch.
    `for_queries` is the paper's own form.

    Args:
        n_neighbors: The k of kNN and of LMNN.
        n_positives, n_negatives: How many rows of each class a query keeps.
        matching_ratio: Stop when this share of the kept rows was also kept by the pass before.
        max_iter: The most passes.
        metric_learner: A transformer to use in place of four steps of `LMNN`.
        classifier: A classifier to use in place of kNN.
        pos_label: The positive class; by default the rarer one.
        random_state: For `LMNN`, which samples a large table.

    Attributes:
        selected_: The training rows that the last pass kept.
        n_iter_: The passes made.
        matching_ratios_: The share that matched at each pass after the first.
        metrics_: Each pass's fitted metric learner; they apply one after the other.

    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> IMLClassifier().fit(X[:150], y[:150]).score(X[150:250], y[150:250]) > 0.8
    True
    """

    def __init__(
        self,
        n_neighbors: int = 3,
        *,
        n_positives: int = 5,
        n_negatives: int = 5,
        matching_ratio: float = 0.8,
        max_iter: int = 8,
        metric_learner: Any = None,
        classifier: Any = None,
        pos_label: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_positives = n_positives
        self.n_negatives = n_negatives
        self.matching_ratio = matching_ratio
        self.max_iter = max_iter
        self.metric_learner = metric_learner
        self.classifier = classifier
        self.pos_label = pos_label
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from rows of numbers and their two classes. Returns itself."""
        X, y = validate_data(self, X, y, dtype=np.float64, copy=True)
        for name in ("n_neighbors", "n_positives", "n_negatives", "max_iter"):
            require_count(name, getattr(self, name), 1, 1_000)
        require_number("matching_ratio", self.matching_ratio, 0, 1)
        self._training = X, y
        return self._iterate(X, y, None)

    def for_queries(self, X: Any) -> Self:
        """The paper's form: a copy, fitted afresh with the rows of X as the queries.

        What that copy says of a row depends on the other rows of X.
        """
        check_is_fitted(self)
        return copy(self)._iterate(*self._training, self._check_rows(X))

    def _iterate(self, points: np.ndarray, y: np.ndarray, queries: np.ndarray | None) -> Self:
        is_positive = self._find_positives(y)
        selected = np.arange(len(y))
        self.metrics_: list[Any] = []
        self.matching_ratios_: list[float] = []
        for passes_done in range(self.max_iter):
            metric = self._new_metric().fit(points[selected], y[selected])
            self.metrics_.append(metric)
            points = np.asarray(metric.transform(points))
            if queries is not None:
                queries = np.asarray(metric.transform(queries))
            previous = selected
            selected = self._select(points, is_positive, queries)
            if passes_done > 0:
                matching_ratio = float(np.isin(selected, previous).mean())
                self.matching_ratios_.append(matching_ratio)
                if matching_ratio >= self.matching_ratio:
                    break
        self.selected_ = selected
        self.n_iter_ = len(self.metrics_)
        components = np.eye(points.shape[1])
        if self.metric_learner is None:  # linear maps compose into one
            latest_first = [metric.components_ for metric in reversed(self.metrics_)]
            components = np.linalg.multi_dot([components, *latest_first])
        self.state_ = Vote(components, points[selected], is_positive[selected].astype(float))
        if self.classifier is not None:
            self.classifier_ = clone(self.classifier).fit(points[selected], y[selected])
        return self

    def _new_metric(self) -> Any:
        if self.metric_learner is None:
            return LMNN(self.n_neighbors, init="scaled", max_iter=_LMNN_STEPS, random_state=self.random_state)
        return clone(self.metric_learner)

    def _select(self, points: np.ndarray, is_positive: np.ndarray, queries: np.ndarray | None) -> np.ndarray:
        """The rows that are among some query's nearest of either class."""
        positives, _ = nearest_among(points, np.flatnonzero(is_positive), self.n_positives, queries)
        negatives, _ = nearest_among(points, np.flatnonzero(~is_positive), self.n_negatives, queries)
        return np.setdiff1d(np.append(positives, negatives), _NO_NEIGHBOUR)

    def _chance(self, X: np.ndarray) -> np.ndarray:
        if self.metric_learner is not None:
            for metric in self.metrics_:
                X = np.asarray(metric.transform(X))
        if self.classifier is None:
            return self.state_.chance(X, self.n_neighbors)
        X = X @ self.state_.components.T
        if hasattr(self.classifier_, "predict_proba"):
            return self.classifier_.predict_proba(X)[:, self.positive_]
        if hasattr(self.classifier_, "decision_function"):
            for_second_class = self.classifier_.decision_function(X)
            return expit(for_second_class if self.positive_ else -for_second_class)
        return (self.classifier_.predict(X) == self.classes_[self.positive_]).astype(float)
