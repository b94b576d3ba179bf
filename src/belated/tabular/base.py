"""What the table estimators share."""

from abc import ABC, abstractmethod
from functools import cache
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import ThreadpoolController

from belated.errors import InputError

_LEAST_EVIDENCE = 1e-12
_pools = cache(ThreadpoolController)


def one_blas_thread() -> Any:
    """A context in which BLAS has one thread.

    On matrices this small, threads cost more than they give, and their number would change the last bits.
    """
    return _pools().limit(limits=1, user_api="blas")


def encode_classes(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The classes, and each row's place among them."""
    check_classification_targets(y)
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise InputError(
            f"Every row has the label {classes.tolist()[0]!r}. With only one class, there is nothing to learn."
        )
    return classes, codes


def positive_place(classes: np.ndarray, codes: np.ndarray, pos_label: Any) -> int:
    """The place of `pos_label` among two classes; by default that of the rarer, or else of the later."""
    if pos_label is None:
        return int(codes.mean() <= 0.5)
    if pos_label not in classes.tolist():
        raise InputError(f"pos_label is {pos_label!r}, but the classes are {classes.tolist()}.")
    return classes.tolist().index(pos_label)


def standard_scale(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and deviation. That of a constant column is infinite, so that dividing by it gives 0."""
    varies = np.ptp(X, axis=0) > 0
    return X.mean(axis=0), np.where(varies, X.std(axis=0), np.inf)


def positive_share(positive: np.ndarray, total: np.ndarray) -> np.ndarray:
    """The share of some evidence that is for the positive class; a half where there is none."""
    return (positive + _LEAST_EVIDENCE) / (total + 2 * _LEAST_EVIDENCE)


class BinaryClassifier(ClassifierMixin, BaseEstimator, ABC):
    """A classifier of two classes, of which `pos_label` is the positive one; by default the rarer is.

    Attributes:
        classes_: The two classes, sorted.
        positive_: The positive one's place among them.
        threshold_: A row is called positive if its score is above this.
    """

    pos_label: Any
    threshold_ = 0.5

    @abstractmethod
    def _chance(self, X: Any) -> np.ndarray:
        """Each row's score for the positive class."""

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's score for each class, with a column for each of `classes_`."""
        check_is_fitted(self)
        with one_blas_thread():
            return self._as_columns(self._chance(self._check_rows(X)))

    def predict(self, X: Any) -> np.ndarray:
        """Each row's class."""
        flags = self.predict_proba(X)[:, self.positive_] > self.threshold_
        return self.classes_[np.where(flags, self.positive_, 1 - self.positive_)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _check_rows(self, X: Any) -> Any:
        return validate_data(self, X, dtype=np.float64, reset=False)

    def _as_columns(self, chance: np.ndarray) -> np.ndarray:
        return np.column_stack([1 - chance, chance] if self.positive_ else [chance, 1 - chance])

    def _find_positives(self, y: np.ndarray) -> np.ndarray:
        """Set `classes_` and `positive_`, the positive class's place in it, and say which rows are positive."""
        self.classes_, codes = encode_classes(y)
        if len(self.classes_) > 2:
            raise InputError(f"Only binary classification is supported. The target has {len(self.classes_)} classes.")
        self.positive_ = positive_place(self.classes_, codes, self.pos_label)
        return codes == self.positive_
