"""The plain models that a table model is judged beside. They read the same columns, and are calibrated as it is."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from belated.data.features import Features
from belated.tabular.blend import Blend
from belated.tabular.files import LabelledTable
from belated.tabular.neighbours import nearest
from belated.tabular.scorer import encode_training
from belated.tabular.smooth import Linear
from belated.tabular.thresholds import HeldOut
from belated.tabular.training import Training
from belated.tabular.twins import as_records

BASELINES = ("knn", "logistic")
_NEIGHBOURS = 5
# The neighbours' vote is calibrated on at most so many rows of each class, since each costs a search of the table.
_MOST_TO_CALIBRATE = 1_000


class Baseline(NamedTuple):
    """A baseline's chances for some new rows, and those on which its threshold is set."""

    chance: np.ndarray
    held_out: HeldOut


def score_baselines(table: LabelledTable, new: Features, seed: int) -> dict[str, Baseline]:
    """Fit each on a table, and score new rows."""
    random = np.random.RandomState(seed)
    records = as_records(table.features.values, table.is_positive.astype(int), table.weights_or_ones(), table.groups)
    kept = table.select(records.rows)
    encoder, training = encode_training(kept.features, kept.is_positive, records.weights, records.groups, random)
    X = encoder.transform(new.values)
    return {"knn": _by_neighbours(training, X, random), "logistic": _by_regression(training, X, random)}


def _by_regression(training: Training, X: np.ndarray, random: np.random.RandomState) -> Baseline:
    linear, held_out = Linear.fit(training, random)
    return _calibrated(linear.score(X), held_out, training.y, training.weights)


def _by_neighbours(training: Training, X: np.ndarray, random: np.random.RandomState) -> Baseline:
    samples = [random.permutation(rows)[:_MOST_TO_CALIBRATE] for rows in training.classes()]
    stands_for = [len(rows) / len(sample) for rows, sample in zip(training.classes(), samples, strict=True)]
    rows = np.concatenate(samples)
    weights = training.weights[rows] * np.repeat(stands_for, list(map(len, samples)))
    held_out = _votes(training, training.X[rows], training.groups[rows])
    return _calibrated(_votes(training, X, None), held_out, training.y[rows], weights)


def _votes(training: Training, X: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """The share of positives among each row's nearest, outside its own group."""
    k = np.clip(len(training.y) // 3, 1, _NEIGHBOURS)
    found, _ = nearest(X, training.X, k, groups, training.groups)
    return np.append(training.y, False)[found].mean(axis=1)


def _calibrated(scores: np.ndarray, held_out: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Baseline:
    blend = Blend.fit(held_out[:, None], y, weights)
    held_out_chance = expit(blend.log_odds(held_out[:, None]))
    return Baseline(expit(blend.log_odds(scores[:, None])), HeldOut(held_out_chance, y, weights))
