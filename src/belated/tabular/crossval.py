"""Repeated stratified cross-validation, beside two plain baselines."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from belated.errors import InputError
from belated.tabular.base import one_blas_thread
from belated.tabular.files import LabelledTable
from belated.tabular.model import TableModel

BASELINES = ("knn", "logistic")


@dataclass(frozen=True)
class CrossValidation:
    """`margins` are half the 95% intervals. `scores` holds each row's held-out score in the first repeat."""

    rows: int
    positives: int
    repeated: int
    folds: int
    repeats: int
    means: dict[str, dict[str, float]]
    margins: dict[str, dict[str, float]]
    scores: dict[str, np.ndarray]


def table_metrics(truth: np.ndarray, score: np.ndarray, flag: np.ndarray) -> dict[str, float]:
    """PD is the recall of the positives. With nothing flagged, precision counts as 0."""
    caught, positives, flagged = int((truth & flag).sum()), int(truth.sum()), int(flag.sum())
    return {
        "auc": float(roc_auc_score(truth, score)),
        "f1": 2 * caught / (positives + flagged),
        "pd": caught / positives,
        "precision": caught / max(flagged, 1),
        "gmean": float(np.sqrt(caught / positives * (~flag[~truth]).mean())),
    }


def cross_validate(
    table: LabelledTable,
    estimators: Mapping[str, Any],
    folds: int = 5,
    repeats: int = 4,
    seed: int = 0,
    progress: Callable[[int], object] = lambda done: None,
) -> CrossValidation:
    y, groups = table.is_positive, group_repeats(table.features.values)
    folds = min(folds, len(np.unique(groups[y])), len(np.unique(groups[~y])))
    if folds < 2:
        raise InputError("A class has only one distinct row, so no split has it on both sides. Add rows.")
    estimators = {
        **estimators,
        "knn": KNeighborsClassifier(min(5, (groups.max() + 1) // 3)),
        "logistic": LogisticRegression(class_weight="balanced", max_iter=1_000),
    }
    results: dict[str, list[dict[str, float]]] = {name: [] for name in estimators}
    scores = {name: np.empty(len(y)) for name in estimators}
    for split, test in enumerate(held_out_rows(y, groups, folds, repeats, seed)):
        weights = None if table.weights is None else table.weights[~test]
        for name, estimator in estimators.items():
            with one_blas_thread():
                model = TableModel.fit(estimator, table.schema, table.features[~test], y[~test], weights)
                score = model.score(table.features[test])
            results[name].append(table_metrics(y[test], score, score > model.threshold))
            if split < folds:
                scores[name][test] = score
        progress(1)
    means, margins = (
        {name: {key: float(summary([row[key] for row in rows])) for key in rows[0]} for name, rows in results.items()}
        for summary in (np.mean, lambda values: _margin(values, folds))
    )
    return CrossValidation(len(y), int(y.sum()), len(y) - int(groups.max()) - 1, folds, repeats, means, margins, scores)


def group_repeats(X: np.ndarray) -> np.ndarray:
    """A number for each row, shared by the rows with the same features."""
    canonical = np.ascontiguousarray(np.where(np.isnan(X), np.nan, X + 0.0))  # one NaN, and no -0
    return np.unique(canonical.view(f"V{8 * X.shape[1]}").ravel(), return_inverse=True)[1]


def held_out_rows(y: np.ndarray, groups: np.ndarray, folds: int, repeats: int, seed: int) -> Iterator[np.ndarray]:
    """Masks of test rows. Groups stay whole, and each fold gets both classes.

    Groups are dealt to the folds in turn: those with positives alone, then the mixed, then the rest.
    """
    random, sizes = np.random.default_rng(seed), np.bincount(groups)
    positives = np.bincount(groups, y)
    kinds = (positives < sizes).astype(int) + (positives == 0)
    for _ in range(repeats):
        fold_of_group = np.empty(len(sizes), int)
        order = np.lexsort((random.random(len(sizes)), -np.log2(sizes).astype(int), kinds))
        fold_of_group[order] = np.arange(len(sizes)) % folds
        for fold in range(folds):
            yield fold_of_group[groups] == fold


def _margin(values: list[float], folds: int) -> float:
    """Nadeau and Bengio's corrected interval: splits share training rows, so more of them tell little more."""
    variance = np.var(values, ddof=1) * (1 / len(values) + 1 / (folds - 1))
    return stats.t.ppf(0.975, len(values) - 1) * np.sqrt(variance)
