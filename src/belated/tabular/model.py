"""A fitted table model, with all that it needs to read raw columns."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone

from belated.data.alarms import Alarm
from belated.data.columns import features_by_name
from belated.data.features import Features
from belated.data.schema import Schema
from belated.errors import InputError
from belated.tabular.encoding import Encoder
from belated.tabular.ensemble import IMLEnsemble, Neighbours
from belated.tabular.files import LabelledTable
from belated.tabular.reference import Reference
from belated.tabular.twins import numbered


@dataclass(frozen=True)
class TableModel:
    """A classifier of the positive class against the rest, as `belated table fit` saves it.

    Its methods take a frame as the training file was, with columns that go by name and may be more than it needs.
    They also take an array of the features in their order.

    Attributes:
        estimator: The classifier. The ensemble reads raw columns itself, and any other gets them through `encoder`.
        schema: What each column held in training, and how it was spelt.
        reference: Some training rows, by which a later table's columns are checked.
    """

    estimator: Any
    schema: Schema
    encoder: Encoder | None
    reference: Reference

    classes_: ClassVar[np.ndarray] = np.array([False, True])

    @classmethod
    def fit(cls, estimator: Any, table: LabelledTable) -> Self:
        """Fit a copy of one of belated's table classifiers on all the rows of a table."""
        estimator = clone(estimator).set_params(pos_label=True)
        if isinstance(estimator, IMLEnsemble):
            estimator.fit(table.features, table.is_positive, table.weights, table.groups)
            estimator.kept_rows_ = table.rows[estimator.kept_rows_]
            return cls(estimator, table.schema, None, estimator.reference_)
        groups = np.arange(len(table.rows)) if table.groups is None else numbered(table.groups)
        encoder, X = Encoder.fit(table.features, table.is_positive, groups, np.random.RandomState(0))
        estimator.fit(X, table.is_positive)
        return cls(estimator, table.schema, encoder, Reference.of(table.features))

    @property
    def threshold_(self) -> float:
        """A row is flagged if its score is above this."""
        return self.estimator.threshold_

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns that it reads, in the order that an array must have."""
        return np.array(self.schema.spec.names, object)

    @property
    def feature_importances_(self) -> np.ndarray:
        """As `IMLEnsemble` gives them, in the order of `feature_names_in_`."""
        return self._ensemble().feature_importances_

    def predict_proba(self, X: Any) -> np.ndarray:
        """For each row, its chance of being negative and its score. It warns of a column that has changed."""
        features = self._read(X)
        if features is not X:
            self.reference.warn(features)
        if self.encoder is None:
            return self.estimator.predict_proba(features)
        return self.estimator.predict_proba(self.encoder.transform(features.values))

    def predict(self, X: Any) -> np.ndarray:
        """Which rows are flagged."""
        return self.predict_proba(X)[:, 1] > self.threshold_

    def reasons(self, X: Any) -> dict[str, np.ndarray]:
        """What each column added to each row's log-odds, as `IMLEnsemble.reasons` gives it."""
        return self._ensemble().reasons(self._read(X))

    def nearest_rows(self, X: Any, n: int = 3) -> Neighbours:
        """Each row's `n` nearest training rows of each class, numbered as in the training file."""
        return self._ensemble().nearest_rows(self._read(X), n)

    def alarms(self, X: Any) -> list[Alarm]:
        """One for each column that has gone missing, stuck, been rescaled, or been flooded with new categories."""
        return self.reference.alarms(self._read(X))

    def _read(self, X: Any) -> Features:
        return features_by_name(X, self.schema)

    def _ensemble(self) -> IMLEnsemble:
        if not isinstance(self.estimator, IMLEnsemble):
            raise InputError("Only the ensemble can explain itself. Fit it with --model ensemble.")
        return self.estimator
