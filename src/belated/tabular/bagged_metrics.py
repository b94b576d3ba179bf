"""The ensemble's first member: how much nearer a row is to positives than to negatives, under many learnt metrics."""

from typing import Annotated, NamedTuple, Self

import numpy as np

from belated.tabular.margin import fit_metric
from belated.tabular.neighbours import nearest
from belated.tabular.training import Training

_NEIGHBOURS = 8
_MOST_FEATURES = 32
_MOST_ROWS_TO_FIT = 200  # of each class
# Each metric measures against its own sample of the rows, so that a prediction takes no longer on a large table.
_MOST_REFERENCES = 400
_MOST_IMBALANCE = 3  # more would lengthen the lists of neighbours
_STEPS = 4
# Added to both distances, so that a row which lies on its neighbours has a finite score.
_LEAST_DISTANCE = 1e-3


class BaggedMetrics(NamedTuple):
    """Each metric sees half the features and a balanced sample, and is shrunk towards the plain distance."""

    maps: Annotated[np.ndarray, "metrics columns outputs"]
    rows: Annotated[np.ndarray, "rows columns"]
    weights: Annotated[np.ndarray, "rows"]
    positives: Annotated[np.ndarray, "metrics positives"]  # the rows that each metric measures against
    negatives: Annotated[np.ndarray, "metrics negatives"]

    @classmethod
    def fit(
        cls, training: Training, random: np.random.RandomState, count: int, shrinkage: float
    ) -> tuple[Self, np.ndarray]:
        """The member, and its score for each training row with that row's group left out."""
        maps = np.array([_learn_map(training, random, shrinkage) for _ in range(count)])
        sizes = np.minimum(list(map(len, training.classes())), _MOST_IMBALANCE * training.n_rarer)
        sizes = np.ceil(sizes * min(_MOST_REFERENCES / sizes.sum(), 1)).astype(int)
        positives, negatives = (
            np.array([random.permutation(rows)[:size] for _ in maps], float)
            for rows, size in zip(training.classes(), sizes, strict=True)
        )
        member = cls(maps, training.X, training.weights, positives, negatives)
        return member, member.score(training.X, training.groups)

    def score(self, X: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
        """The log of the mean distance to the nearest negatives over that to the nearest positives.

        Args:
            groups: If X holds the training rows, their groups. No row is then a neighbour within its own.
        """
        total = np.zeros(len(X))
        for components, positives, negatives in zip(self.maps, self.positives, self.negatives, strict=True):
            queries = X @ components
            to_positives = self._mean_distance(queries, components, positives.astype(int), groups)
            to_negatives = self._mean_distance(queries, components, negatives.astype(int), groups)
            total += np.nan_to_num(np.log((to_negatives + _LEAST_DISTANCE) / (to_positives + _LEAST_DISTANCE)))
        return total / len(self.maps)

    def embed(self, X: np.ndarray) -> np.ndarray:
        """Points whose squared distances are the mean of the metrics'."""
        joined = np.concatenate(self.maps, axis=1) / np.sqrt(len(self.maps))
        return X @ np.linalg.qr(joined.T).R.T

    def _mean_distance(
        self, queries: np.ndarray, components: np.ndarray, references: np.ndarray, groups: np.ndarray | None
    ) -> np.ndarray:
        # The same share of each class, so that neither is nearer by its size.
        n_rarer = min(self.positives.shape[1], self.negatives.shape[1])
        k = max(round(min(_NEIGHBOURS / n_rarer, 0.5) * len(references)), 1)
        owners = None if groups is None else groups[references]
        found, distances = nearest(queries, self.rows[references] @ components, k, groups, owners)
        distances[found < 0] = 0
        weights = np.append(self.weights[references], 0)[found]
        with np.errstate(invalid="ignore"):  # NaN for the only group of its class
            return np.vecdot(distances, weights) / (weights @ np.ones(k))


def _learn_map(training: Training, random: np.random.RandomState, shrinkage: float) -> np.ndarray:
    """A map from the columns to coordinates in which the plain distance is the learnt one."""
    width = training.X.shape[1]
    features = random.permutation(width)[: min(_MOST_FEATURES, max(3, width // 2))]
    size = min(_MOST_ROWS_TO_FIT, training.n_rarer)
    rows = np.concatenate([random.permutation(each)[:size] for each in training.classes()])
    sample = training.X[np.ix_(rows, features)]
    metric = np.eye(len(features))
    if shrinkage < 1:
        classes = np.repeat([0, 1], size)
        weights = training.weights[rows]
        learnt = fit_metric(sample, classes, random, weights=weights, init="scaled", max_iter=_STEPS).components
        size_ratio = sample.var(axis=0).sum() / max((sample @ learnt.T).var(axis=0).sum(), 1e-12)
        metric = shrinkage * metric + (1 - shrinkage) * size_ratio * learnt.T @ learnt
    values, vectors = np.linalg.eigh(metric)
    components = np.zeros((width, len(features)))
    components[features] = vectors * np.sqrt(np.maximum(values, 0))
    return components
