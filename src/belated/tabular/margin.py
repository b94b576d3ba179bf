"""The large-margin loss of Weinberger and Saul, its gradient, and the search for its minimum."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from belated.compiled import inline, kernel, lanes
from belated.compiled.lanes import WIDTH
from belated.tabular.base import standard_scale
from belated.tabular.neighbours import groups_per_tile, in_lanes, nearest

MAX_ANCHORS = 4_000
# Keeps the whitening from blowing up the directions in which neighbours hardly differ.
# A large one leaves only the scaling of each column.
RIDGES = {"whitened": 0.01, "scaled": 1e6}


class MarginLoss:
    """(1 − μ) Σ d²(anchor, target) + μ Σ [1 + d²(anchor, target) − d²(anchor, impostor)]₊, as a function of the map.

    An anchor's targets are its k nearest in its own class, fixed at the start; every row of another class may be
    an impostor. `weights` weigh each row as an anchor, and a row of weight 0 is none. No pair is ever stored.
    """

    def __init__(self, X: np.ndarray, classes: np.ndarray, k: int, mu: float, weights: np.ndarray) -> None:
        order = np.argsort(classes, kind="stable")
        X, classes, weights = X[order], classes[order], weights[order]
        self.X, self.mu = X - X.mean(axis=0), float(mu)
        self.anchors = np.flatnonzero(weights)
        self.weights = weights[self.anchors].astype(float)
        self.spans = np.c_[tuple(np.searchsorted(classes, classes[self.anchors], side) for side in ("left", "right"))]
        self.targets = np.empty((len(self.anchors), k), int)
        for start, end in np.unique(self.spans, axis=0):
            among = slice(*np.searchsorted(self.anchors, [start, end]))
            found, _ = nearest(X[self.anchors[among]], X[start:end], k, self.anchors[among] - start)
            self.targets[among] = np.where(found < 0, -1, found + start)

    def gaps(self) -> np.ndarray:
        """The difference between each anchor and each of its targets."""
        index, place = np.nonzero(self.targets >= 0)
        return self.X[self.anchors[index]] - self.X[self.targets[index, place]]

    def __call__(self, components: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss and its gradient."""
        points = self.X @ components.T
        forces, work = np.zeros_like(points), (np.empty(self.targets.shape), np.empty(self.targets.shape))
        problem = self.anchors, self.weights, self.spans, self.targets, self.mu
        tile = groups_per_tile(points.shape[1])
        loss = _loss_and_forces(points, in_lanes(points), *problem, tile, forces, *work, np.empty(WIDTH))
        return loss, 2 * forces.T @ self.X


class Metric(NamedTuple):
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
    init: str = "whitened",
    max_anchors: int = MAX_ANCHORS,
    max_iter: int = 100,
    tol: float = 1e-3,
) -> Metric:
    """Minimise the loss by L-BFGS. It searches in whitened coordinates, where a few steps do the work of hundreds."""
    weights = _sample_anchors(classes, np.ones(len(X)) if weights is None else weights, max_anchors, random)
    loss = MarginLoss(X, classes, n_neighbors, mu, weights)
    gaps = loss.gaps()
    basis = _whitening(loss.X, gaps, RIDGES[init])
    start = np.eye(X.shape[1])
    if n_components is not None and n_components < X.shape[1]:  # the directions that spread the rows most
        start = np.linalg.eigh(np.cov(basis @ loss.X.T))[1][:, ::-1][:, :n_components].T
    if len(gaps) == 0:  # every row is alone in its class
        return Metric(start @ basis, 0.0, 0)

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = loss(flat.reshape(start.shape) @ basis)
        return value / weights.sum(), (gradient @ basis.T).ravel() / weights.sum()

    options = {"maxiter": max_iter, "ftol": tol, "maxcor": 5}
    best = minimize(objective, start.ravel(), jac=True, method="L-BFGS-B", options=options)
    return Metric(best.x.reshape(start.shape) @ basis, best.fun * weights.sum(), best.nit)


def _sample_anchors(classes: np.ndarray, weights: np.ndarray, most: int, random: np.random.RandomState) -> np.ndarray:
    """Weights that leave about `most` anchors and the expected loss as it was. Rare classes keep more of theirs."""
    if len(classes) <= most:
        return weights
    counts = np.bincount(classes)
    chance = np.minimum(1, most / np.sqrt(counts).sum() / np.sqrt(counts[classes]))
    return weights * (random.random_sample(len(classes)) < chance) / chance


def _whitening(X: np.ndarray, gaps: np.ndarray, ridge: float) -> np.ndarray:
    """A map under which the gaps to target neighbours are about 1 long in any direction. It drops constants."""
    spread = standard_scale(X)[1]
    gaps = gaps / spread
    variances, directions = np.linalg.eigh(gaps.T @ gaps / max(len(gaps), 1))
    if variances.sum() < 1e-12:
        return np.diag(1 / spread)
    stretch = 1 / np.sqrt(variances + ridge * variances.mean())
    return (directions * stretch) @ directions.T / spread / np.sqrt(variances @ stretch**2)


@kernel
def _loss_and_forces(
    points: np.ndarray,
    groups: np.ndarray,
    anchors: np.ndarray,
    weights: np.ndarray,
    spans: np.ndarray,
    targets: np.ndarray,
    mu: float,
    tile: int,
    forces: np.ndarray,
    margins: np.ndarray,
    breaches: np.ndarray,
    found: np.ndarray,
) -> float:
    """The loss; `forces` gains half its gradient with respect to each point."""
    loss = 0.0
    for index, anchor in enumerate(anchors):
        for place, target in enumerate(targets[index]):
            margins[index, place] = 1 + _squared_distance(points[anchor], points[target]) if target >= 0 else 0.0
            breaches[index, place] = 0.0
    for first in range(0, len(groups), tile):
        for index, anchor in enumerate(anchors):
            reach, (start, end), last = _largest(margins[index]), spans[index], min(first + tile, len(groups))
            for group in range(first, last):
                if start <= group * WIDTH and (group + 1) * WIDTH <= end:
                    continue
                distances = lanes.squared_distances(points[anchor], groups[group])
                if lanes.smallest(distances) >= reach:
                    continue
                lanes.store(found, 0, distances)
                for lane in range(WIDTH):
                    impostor = group * WIDTH + lane
                    if found[lane] < reach and not start <= impostor < end:
                        depth, count = _count_breaches(found[lane], margins[index], breaches[index])
                        loss += mu * weights[index] * depth
                        _add_spring(points, forces, anchor, impostor, -mu * weights[index] * count)
    for index, anchor in enumerate(anchors):
        for place, target in enumerate(targets[index]):
            if target >= 0:
                loss += (1 - mu) * weights[index] * (margins[index, place] - 1)
                _add_spring(points, forces, anchor, target, weights[index] * (1 - mu + mu * breaches[index, place]))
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
def _count_breaches(distance: float, margins: np.ndarray, breaches: np.ndarray) -> tuple[float, int]:
    """How deep an impostor lies inside an anchor's margins, summed, and inside how many."""
    depth, count = 0.0, 0
    for place in range(len(margins)):
        inside = distance < margins[place]
        depth, count = depth + inside * (margins[place] - distance), count + inside
        breaches[place] += inside
    return depth, count


@inline
def _add_spring(points: np.ndarray, forces: np.ndarray, one: int, other: int, stiffness: float) -> None:
    for feature in range(points.shape[1]):
        force = stiffness * (points[one, feature] - points[other, feature])
        forces[one, feature] += force
        forces[other, feature] -= force
