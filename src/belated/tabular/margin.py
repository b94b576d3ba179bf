"""The large-margin loss of Weinberger and Saul, its gradient, and the search for its minimum."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from belated.compiled import inline, kernel, lanes, unrolled
from belated.compiled.lanes import WIDTH
from belated.tabular.base import standard_scale
from belated.tabular.neighbours import groups_per_tile, in_lanes, nearest

MAX_ANCHORS = 4_000
# Keeps the whitening from blowing up the directions in which neighbours hardly differ.
# A large one leaves only the scaling of each column.
RIDGES = {"whitened": 0.01, "scaled": 1e6}
# Rows whose gaps to their targets have less variance than this are copies, and give nothing to whiten by.
_LEAST_VARIANCE = 1e-12
# The past steps from which L-BFGS estimates the curvature.
_REMEMBERED_STEPS = 5
_NO_TARGET = -1


class MarginLoss:
    """(1 − μ) Σ d²(anchor, target) + μ Σ [1 + d²(anchor, target) − d²(anchor, impostor)]₊, as a function of the map.

    An anchor's targets are its k nearest in its own class, fixed at the start; every row of another class may be
    an impostor. No pair is ever stored.

    Args:
        X, classes: The rows, and the class of each as a number.
        k: The targets of each anchor.
        mu: The weight of the push.
        weights: Those of the rows as anchors. A row of weight 0 is none.

    Attributes:
        X: The rows, centred and sorted by class.
        class_starts, class_ends: For each anchor, where the rows of its class lie.
        targets: For each anchor, its targets' rows; `_NO_TARGET` where its class is too small.

    >>> X = np.array([[0.0], [1.0], [5.0], [6.0]])
    >>> loss, _ = MarginLoss(X, np.array([0, 0, 1, 1]), k=1, mu=0.5, weights=np.ones(4))(np.eye(1))
    >>> loss
    2.0
    """

    def __init__(self, X: np.ndarray, classes: np.ndarray, k: int, mu: float, weights: np.ndarray) -> None:
        order = np.argsort(classes, kind="stable")
        X = X[order]
        classes = classes[order]
        weights = weights[order]
        self.X = X - X.mean(axis=0)
        self.mu = float(mu)
        self.anchors = np.flatnonzero(weights)
        self.weights = weights[self.anchors].astype(float)
        self.class_starts = np.searchsorted(classes, classes[self.anchors], "left")
        self.class_ends = np.searchsorted(classes, classes[self.anchors], "right")
        self.targets = np.empty((len(self.anchors), k), int)
        for start, end in zip(np.unique(self.class_starts), np.unique(self.class_ends), strict=True):
            is_in_class = self.class_starts == start
            anchors = self.anchors[is_in_class]
            found, _ = nearest(X[anchors], X[start:end], k, anchors - start)
            self.targets[is_in_class] = np.where(found < 0, _NO_TARGET, found + start)

    def gaps(self) -> np.ndarray:
        """The difference between each anchor and each of its targets."""
        index, place = np.nonzero(self.targets != _NO_TARGET)
        return self.X[self.anchors[index]] - self.X[self.targets[index, place]]

    def __call__(self, components: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss of a map, and its gradient."""
        points = self.X @ components.T
        half_gradients = np.zeros_like(points)
        loss = _loss_and_gradients(
            points,
            in_lanes(points),
            self.anchors,
            self.weights,
            self.class_starts,
            self.class_ends,
            self.targets,
            self.mu,
            groups_per_tile(points.shape[1]),
            half_gradients,
            np.empty(self.targets.shape),
            np.empty(self.targets.shape),
            np.empty(WIDTH),
        )
        return loss, 2 * half_gradients.T @ self.X


class Metric(NamedTuple):
    """A learnt map as (n_components, n_features), its loss, and the steps that it took."""

    components: np.ndarray
    loss: float
    n_iter: int


def fit_metric(
    X: np.ndarray,
    classes: np.ndarray,
    random: np.random.RandomState,
    *,
    n_neighbors: int = 3,
    mu: float = 0.5,
    n_components: int | None = None,
    weights: np.ndarray | None = None,
    init: str | np.ndarray = "whitened",
    max_anchors: int = MAX_ANCHORS,
    max_iter: int = 100,
    tol: float = 1e-3,
) -> Metric:
    """Minimise the loss by L-BFGS. It searches in whitened coordinates, where a few steps do the work of hundreds.

    Args:
        classes: Each row's, as a number from 0.
        random: Draws the anchors, if there are more rows than `max_anchors`.
        weights: Those of the rows as anchors.
        init: A key of `RIDGES`, or a map to start from. The other settings are those of `LMNN`.
    """
    weights = _sample_anchors(classes, np.ones(len(X)) if weights is None else weights, max_anchors, random)
    total_weight = weights.sum()
    loss = MarginLoss(X, classes, n_neighbors, mu, weights)
    gaps = loss.gaps()
    if isinstance(init, str):
        basis = _whitening(loss.X, gaps, RIDGES[init])
        start = _widest_directions(basis @ loss.X.T, n_components)
    else:
        basis = _whitening(loss.X, gaps, RIDGES["whitened"])
        start = _in_coordinates(init, basis, loss.X)
    if len(gaps) == 0:  # every row is alone in its class
        return Metric(start @ basis, 0.0, 0)

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = loss(flat.reshape(start.shape) @ basis)
        return value / total_weight, (gradient @ basis.T).ravel() / total_weight

    options = {"maxiter": max_iter, "ftol": tol, "maxcor": _REMEMBERED_STEPS}
    best = minimize(objective, start.ravel(), jac=True, method="L-BFGS-B", options=options)
    return Metric(best.x.reshape(start.shape) @ basis, best.fun * total_weight, best.nit)


def _sample_anchors(classes: np.ndarray, weights: np.ndarray, most: int, random: np.random.RandomState) -> np.ndarray:
    """Weights that leave about `most` anchors and the expected loss as it was. Rare classes keep more of theirs."""
    if len(classes) <= most:
        return weights
    counts = np.bincount(classes)
    chance = np.minimum(1, most / np.sqrt(counts).sum() / np.sqrt(counts[classes]))
    is_drawn = random.random_sample(len(classes)) < chance
    return weights * is_drawn / chance


def _whitening(X: np.ndarray, gaps: np.ndarray, ridge: float) -> np.ndarray:
    """A map under which the gaps to target neighbours are about 1 long in any direction. It drops constants."""
    _, spread = standard_scale(X)
    gaps = gaps / spread
    variances, directions = np.linalg.eigh(gaps.T @ gaps / max(len(gaps), 1))
    if variances.sum() < _LEAST_VARIANCE:
        return np.diag(1 / spread)
    stretch = 1 / np.sqrt(variances + ridge * variances.mean())
    gap_length = np.sqrt(variances @ stretch**2)
    return (directions * stretch) @ directions.T / spread / gap_length


def _widest_directions(columns: np.ndarray, count: int | None) -> np.ndarray:
    """The directions that spread some points most; or the identity, if all are wanted. Each point is a column."""
    if count is None or count >= len(columns):
        return np.eye(len(columns))
    _, narrowest_first = np.linalg.eigh(np.cov(columns))
    return narrowest_first[:, ::-1][:, :count].T


def _in_coordinates(components: np.ndarray, basis: np.ndarray, X: np.ndarray) -> np.ndarray:
    """The matrix that, after `basis`, maps the rows as `components` does."""
    _, spread = standard_scale(X)
    spread[np.isinf(spread)] = 0.0
    # Without the columns' units, which may differ by more than a float's digits, the basis is well conditioned.
    return (components * spread) @ np.linalg.pinv(basis * spread)


@kernel
@unrolled
def _loss_and_gradients(
    points: np.ndarray,
    groups: np.ndarray,
    anchors: np.ndarray,
    weights: np.ndarray,
    class_starts: np.ndarray,
    class_ends: np.ndarray,
    targets: np.ndarray,
    mu: float,
    tile: int,
    half_gradients: np.ndarray,
    margins: np.ndarray,
    violations: np.ndarray,
    lane_distances: np.ndarray,
) -> float:
    """Give the loss, and add half its gradient with respect to each point to `half_gradients`.

    `groups` are the points in lanes, of which `tile` fit in the cache. The last three arrays are room to work in.
    """
    loss = 0.0
    for index, anchor in enumerate(anchors):
        for place, target in enumerate(targets[index]):
            margins[index, place] = 0.0
            violations[index, place] = 0.0
            if target != _NO_TARGET:
                margins[index, place] = 1 + _squared_distance(points[anchor], points[target])

    # The push on the impostors.
    for first_group in range(0, len(groups), tile):
        end_group = min(first_group + tile, len(groups))
        for index, anchor in enumerate(anchors):
            widest_margin = _largest(margins[index])
            class_start = class_starts[index]
            class_end = class_ends[index]
            for group in range(first_group, end_group):
                if class_start <= group * WIDTH and (group + 1) * WIDTH <= class_end:
                    continue
                distances = lanes.squared_distances(points[anchor], groups[group])
                if lanes.smallest(distances) >= widest_margin:
                    continue
                lanes.store(lane_distances, 0, distances)
                for lane in range(WIDTH):
                    impostor = group * WIDTH + lane
                    distance = lane_distances[lane]
                    if distance < widest_margin and not class_start <= impostor < class_end:
                        hinge, count = _count_violations(distance, margins[index], violations[index])
                        loss += mu * weights[index] * hinge
                        _add_pair_gradient(points, half_gradients, anchor, impostor, -mu * weights[index] * count)

    # The pull on the targets, to which each violation of their margins adds.
    for index, anchor in enumerate(anchors):
        for place, target in enumerate(targets[index]):
            if target != _NO_TARGET:
                loss += (1 - mu) * weights[index] * (margins[index, place] - 1)
                pair_weight = weights[index] * (1 - mu + mu * violations[index, place])
                _add_pair_gradient(points, half_gradients, anchor, target, pair_weight)
    return loss


@inline
def _squared_distance(one: np.ndarray, other: np.ndarray) -> float:
    total = 0.0
    for feature in range(len(one)):
        total += (one[feature] - other[feature]) ** 2
    return total


@inline
def _largest(values: np.ndarray) -> float:
    largest = 0.0
    for value in values:
        largest = max(largest, value)
    return largest


@inline
def _count_violations(distance: float, margins: np.ndarray, violations: np.ndarray) -> tuple[float, int]:
    """Add an impostor to the `violations` of each margin that it is inside. Give its hinge loss, and their count."""
    hinge = 0.0
    count = 0
    for place in range(len(margins)):
        is_inside = distance < margins[place]
        hinge += is_inside * (margins[place] - distance)
        count += is_inside
        violations[place] += is_inside
    return hinge, count


@inline
def _add_pair_gradient(points: np.ndarray, half_gradients: np.ndarray, one: int, other: int, weight: float) -> None:
    """Add half the gradient of weight × d²(one, other)."""
    for feature in range(points.shape[1]):
        half_gradient = weight * (points[one, feature] - points[other, feature])
        half_gradients[one, feature] += half_gradient
        half_gradients[other, feature] -= half_gradient
