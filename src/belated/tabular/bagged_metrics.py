"""The ensemble's first member: how much nearer a row is to positives than to negatives, under many learnt metrics."""

from typing import Annotated, NamedTuple, Self

import numpy as np

from belated.tabular.margin import fit_metric
from belated.tabular.neighbours import nearest_among

_NEIGHBOURS = 8
_MAX_FEATURES = 32
_MAX_ROWS_TO_FIT = 200  # of each class
_MAX_REFERENCES = 1_500  # of each class
_MAX_IMBALANCE = 3  # more would lengthen the lists of neighbours, at a cost that grows with their square
_STEPS = 4


class BaggedMetrics(NamedTuple):
    """Each metric sees half the features and a balanced sample, and is shrunk towards the plain distance."""

    maps: Annotated[np.ndarray, "metrics columns outputs"]
    rows: Annotated[np.ndarray, "rows columns"]
    weights: Annotated[np.ndarray, "rows"]
    positives: Annotated[np.ndarray, "metrics positives"]  # the rows that each metric measures against
    negatives: Annotated[np.ndarray, "metrics negatives"]

    @classmethod
    def fit(
        cls,
        X: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        random: np.random.RandomState,
        count: int,
        shrinkage: float,
    ) -> tuple[Self, np.ndarray]:
        """The member, and its score for each training row with that row left out."""
        classes = np.flatnonzero(y), np.flatnonzero(~y)
        maps = np.array([_learn_map(X, classes, weights, random, shrinkage) for _ in range(count)])
        most = min(_MAX_REFERENCES, _MAX_IMBALANCE * min(map(len, classes)))
        positives, negatives = (np.array([random.permutation(rows)[:most] for _ in maps], float) for rows in classes)
        member = cls(maps, X, weights, positives, negatives)
        return member, member.score(None)

    def score(self, X: np.ndarray | None) -> np.ndarray:
        """The log of the mean distance to the nearest negatives over that to the nearest positives."""
        rarer = min(self.positives.shape[1], self.negatives.shape[1])
        share = min(_NEIGHBOURS / rarer, 0.5)  # the same share of each class, so that neither is nearer by its size
        scores = []
        for components, *classes in zip(self.maps, self.positives, self.negatives, strict=True):
            points, queries = self.rows @ components, None if X is None else X @ components
            near, far = (self._mean_distance(points, rows.astype(int), share, queries) for rows in classes)
            scores.append(np.nan_to_num(np.log((far + 1e-3) / (near + 1e-3))))
        return np.mean(scores, axis=0)

    def embed(self, X: np.ndarray) -> np.ndarray:
        """Points whose squared distances are the mean of the metrics'."""
        joined = np.concatenate(self.maps, axis=1) / np.sqrt(len(self.maps))
        return X @ np.linalg.qr(joined.T).R.T

    def _mean_distance(
        self, points: np.ndarray, rows: np.ndarray, share: float, queries: np.ndarray | None
    ) -> np.ndarray:
        found, distances = nearest_among(points, rows, max(1, round(share * len(rows))), queries)
        weights = np.where(found < 0, 0, self.weights[found])
        with np.errstate(invalid="ignore"):  # NaN for the only row of its class
            return (np.where(found < 0, 0, distances) * weights).sum(axis=1) / weights.sum(axis=1)


def _learn_map(
    X: np.ndarray, classes: tuple[np.ndarray, ...], weights: np.ndarray, random: np.random.RandomState, shrinkage: float
) -> np.ndarray:
    width = X.shape[1]
    features = random.permutation(width)[: min(_MAX_FEATURES, max(3, width // 2))]
    size = min(_MAX_ROWS_TO_FIT, *map(len, classes))
    rows = np.concatenate([random.permutation(each)[:size] for each in classes])
    sample, metric = X[np.ix_(rows, features)], np.eye(len(features))
    if shrinkage < 1:
        learnt = fit_metric(
            sample, np.repeat([0, 1], size), random, weights=weights[rows], init="scaled", max_iter=_STEPS
        ).components
        size_ratio = sample.var(axis=0).sum() / max((sample @ learnt.T).var(axis=0).sum(), 1e-12)
        metric = shrinkage * metric + (1 - shrinkage) * size_ratio * learnt.T @ learnt
    values, vectors = np.linalg.eigh(metric)
    components = np.zeros((width, len(features)))
    components[features] = vectors * np.sqrt(np.maximum(values, 0))
    return components
