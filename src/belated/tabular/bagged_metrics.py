"""The ensemble's first member: how much nearer a row is to positives than to negatives, under many learnt metrics."""

from typing import Annotated, NamedTuple, Self

import numpy as np

from belated.compiled import kernel, lanes, unrolled
from belated.compiled.lanes import WIDTH
from belated.tabular.margin import fit_metric
from belated.tabular.neighbours import in_lanes, nearest
from belated.tabular.training import Training, resample

_MOST_FEATURES = 32
_FEATURES_IF_LARGE = 16
_MOST_ROWS_TO_FIT = 200  # of each class
_STEPS = 4
# Each metric has so many panels of each class. A panel holds this share of the rarer class's rows, within bounds that
# keep a prediction as quick on a large table as on a small one.
_PANELS = 4
_SHARE_IN_A_PANEL = 0.3
_FEWEST_IN_A_PANEL = 2
_MOST_IN_A_PANEL = 12
# Added to both distances, so that a row which lies on its neighbours has a finite score.
_LEAST_DISTANCE = 1e-3
_RELEASED_NEIGHBOURS = 8


class BaggedMetrics(NamedTuple):
    """Each metric sees half the features and a balanced sample, and is shrunk towards the plain distance.

    A row's distance to a class is the mean of those to its nearest in each of some panels, which are random samples
    of the class. That is much like the mean over its few nearest of all, and needs no sorting.
    """

    maps: Annotated[np.ndarray, "metrics columns outputs"]
    rows: Annotated[np.ndarray, "rows columns"]
    positive_panels: Annotated[np.ndarray, "metrics panels members", np.int64]
    negative_panels: Annotated[np.ndarray, "metrics panels members", np.int64]

    @classmethod
    def fit(
        cls, training: Training, random: np.random.RandomState, count: int, shrinkage: float
    ) -> tuple[Self, np.ndarray]:
        """The member, and its score for each training row with that row's group left out."""
        maps = np.array([_learn_map(training, random, shrinkage) for _ in range(count)])
        size = int(np.clip(_SHARE_IN_A_PANEL * training.n_rarer, _FEWEST_IN_A_PANEL, _MOST_IN_A_PANEL))
        positives, negatives = (
            _draw_panels(rows, training.weights, count, size, random) for rows in training.classes()
        )
        member = cls(maps, training.X, positives, negatives)
        return member, member.score(training.X, training.groups)

    def score(self, X: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
        """The log of the distance to the negatives over that to the positives.

        Args:
            groups: If X holds the training rows, their groups. No row is then measured against its own.
        """
        own = np.pad(np.full(len(X), -1.0) if groups is None else groups.astype(float), (0, WIDTH))
        total = np.zeros(len(X))
        for components, *classes in zip(self.maps, self.positive_panels, self.negative_panels, strict=True):
            queries = in_lanes(X @ components)
            distances = np.empty((len(classes), len(own)))
            for panels, to_class in zip(classes, distances, strict=True):
                owners = np.zeros(panels.shape) if groups is None else own[panels]
                _mean_least_distances(queries, own, self.rows[panels] @ components, owners, to_class)
            total += _log_ratio(*distances[:, : len(X)])
        return total / len(self.maps)


class ReleasedMetrics(NamedTuple):
    """The member as format version 1 has it. A row's distance to a class is the weighted mean over its nearest."""

    maps: Annotated[np.ndarray, "metrics columns outputs"]
    rows: Annotated[np.ndarray, "rows columns"]
    weights: Annotated[np.ndarray, "rows"]
    positives: Annotated[np.ndarray, "metrics positives"]
    negatives: Annotated[np.ndarray, "metrics negatives"]

    def score(self, X: np.ndarray) -> np.ndarray:
        total = np.zeros(len(X))
        for components, *classes in zip(self.maps, self.positives, self.negatives, strict=True):
            total += _log_ratio(*(self._distance(X, components, rows.astype(int)) for rows in classes))
        return total / len(self.maps)

    def _distance(self, X: np.ndarray, components: np.ndarray, references: np.ndarray) -> np.ndarray:
        n_rarer = min(self.positives.shape[1], self.negatives.shape[1])
        k = max(round(min(_RELEASED_NEIGHBOURS / n_rarer, 0.5) * len(references)), 1)
        found, distances = nearest(X @ components, self.rows[references] @ components, k)
        return np.average(distances, axis=1, weights=self.weights[references][found])


def joint_map(maps: np.ndarray) -> np.ndarray:
    """One map under which a squared distance is the mean of those under several."""
    joined = np.concatenate(maps, axis=1) / np.sqrt(len(maps))
    return np.linalg.qr(joined.T).R.T


def _log_ratio(to_positives: np.ndarray, to_negatives: np.ndarray) -> np.ndarray:
    """It is 0 for a row whose own group is all that there is of a class."""
    return np.nan_to_num(np.log((to_negatives + _LEAST_DISTANCE) / (to_positives + _LEAST_DISTANCE)))


def _draw_panels(
    rows: np.ndarray, weights: np.ndarray, n_metrics: int, size: int, random: np.random.RandomState
) -> np.ndarray:
    drawn = [random.permutation(resample(rows, weights, _PANELS * size, random)) for _ in range(n_metrics)]
    return np.array(drawn, np.int64).reshape(n_metrics, _PANELS, size)


@kernel
@unrolled
def _mean_least_distances(
    queries: np.ndarray, own: np.ndarray, panels: np.ndarray, owners: np.ndarray, means: np.ndarray
) -> None:
    """For eight queries at a time, the mean over the panels of the distance to the nearest with another owner."""
    for group in range(len(queries)):
        own_of_group = lanes.load(own, group * WIDTH)
        total = lanes.full(0.0)
        n_panels = lanes.full(0.0)
        for panel in range(len(panels)):
            least = lanes.full(np.inf)
            for member in range(panels.shape[1]):
                square = lanes.squared_distances(panels[panel, member], queries[group])
                least = lanes.minimum(lanes.where(own_of_group - owners[panel, member], square, np.inf), least)
            is_found = least < np.inf
            total += lanes.where(is_found, lanes.sqrt(least), 0.0)
            n_panels += is_found
        lanes.store(means, group * WIDTH, total / n_panels)


def _learn_map(training: Training, random: np.random.RandomState, shrinkage: float) -> np.ndarray:
    """A map from the columns to coordinates in which the plain distance is the learnt one."""
    width = training.X.shape[1]
    most_features = _FEATURES_IF_LARGE if training.is_large else _MOST_FEATURES
    features = random.permutation(width)[: min(most_features, max(3, width // 2))]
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
