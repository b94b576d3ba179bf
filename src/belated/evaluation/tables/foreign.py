"""A user's own classifier in cross-validation. It is calibrated and given its threshold as the ensemble is."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from belated.data.features import Features
from belated.evaluation.tables.splits import units_of
from belated.learners.foreign.tables import TableClassifier
from belated.tabular.blend import Blend
from belated.tabular.encoding import Encoder
from belated.tabular.files import LabelledTable
from belated.tabular.thresholds import Goal, HeldOut
from belated.tabular.training import deal_folds, groups_in_rarer_class

_INNER_FOLDS = 5
# Calibration takes no score at its word beyond these log-odds, which are those of 999 to 1.
_SUREST_LOG_ODDS = 6.9
_LOWEST_SCORE = np.finfo(float).tiny
_HIGHEST_SCORE = np.nextafter(1.0, 0.0)


class _Columns(NamedTuple):
    """A table's rows to learn from and its new rows, as numbers with no gaps."""

    training: np.ndarray
    new: np.ndarray
    names: list[str]


@dataclass(frozen=True)
class ForeignEstimator:
    """A foreign classifier, and what its threshold should reach."""

    classifier: TableClassifier
    goal: Goal

    def score(self, table: LabelledTable, new: Features) -> tuple[np.ndarray, HeldOut]:
        """Fit on a table, and score new rows.

        Returns:
            The new rows' calibrated chances, and the table's held-out ones, on which a threshold can be set.
        """
        random = np.random.RandomState(self.classifier.seed)
        groups = units_of(table)
        columns = _columns(table, new, groups, random)
        weights = table.weights_or_ones() / table.weights_or_ones().mean()

        def fit_and_score(rows: np.ndarray | slice, X: np.ndarray) -> np.ndarray:
            row_weights = None if table.weights is None else weights[rows]
            fitted = self.classifier.fitted(columns.training[rows], table.is_positive[rows], row_weights, columns.names)
            return fitted.scores(X)

        every_row = slice(None)
        n_folds = min(_INNER_FOLDS, groups_in_rarer_class(table.is_positive, groups))
        if n_folds < 2:  # holding any rows out would leave one class to learn from
            held_out = fit_and_score(every_row, columns.training)
        else:
            folds = deal_folds(table.is_positive, groups, n_folds, random)
            held_out = np.empty(len(folds))
            for fold in range(n_folds):
                held_out[folds == fold] = fit_and_score(folds != fold, columns.training[folds == fold])

        blend = Blend.fit(_tamed_log_odds(held_out), table.is_positive, weights)
        held_out_chance = expit(blend.log_odds(_tamed_log_odds(held_out)))
        chance = expit(blend.log_odds(_tamed_log_odds(fit_and_score(every_row, columns.new))))
        return chance, HeldOut(held_out_chance, table.is_positive, weights)


def _columns(table: LabelledTable, new: Features, groups: np.ndarray, random: np.random.RandomState) -> _Columns:
    """The numbers in the file's order and units, with the median for a gap; then the encoded gaps and categories."""
    encoder, encoded = Encoder.fit(table.features, table.is_positive, groups, random)
    in_file_order = np.argsort(encoder.numeric)
    numeric = encoder.numeric[in_file_order].astype(int)
    medians = encoder.medians[in_file_order]

    def joined(features: Features, encoded: np.ndarray) -> np.ndarray:
        numbers = features.values[:, numeric]
        filled = np.where(np.isnan(numbers), medians, numbers)
        return np.hstack([filled, encoded[:, len(numeric) :]])

    feature_names = table.features.spec.names
    names = [feature_names[column] for column in numeric]
    names += [f"{feature_names[column]}#{place}" for place, column in enumerate(encoder.sources()[len(numeric) :])]
    return _Columns(joined(table.features, encoded), joined(new, encoder.transform(new.values)), names)


def _tamed_log_odds(scores: np.ndarray) -> np.ndarray:
    """Two columns that a score of 0 or 1 can't dominate: the log-odds clipped, and their arcsinh, which breaks ties."""
    log_odds = logit(np.clip(scores.astype(float), _LOWEST_SCORE, _HIGHEST_SCORE))
    return np.column_stack([np.clip(log_odds, -_SUREST_LOG_ODDS, _SUREST_LOG_ODDS), np.arcsinh(log_odds)])
