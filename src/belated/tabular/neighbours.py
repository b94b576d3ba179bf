"""Exact nearest neighbours by brute force, in memory that grows only with the rows."""

import numpy as np

from belated.compiled import inline, kernel, lanes
from belated.compiled.lanes import WIDTH

# Queries take turns on one tile of points while it is in the cache.
_TILE_BYTES = 1 << 18


def in_lanes(points: np.ndarray) -> np.ndarray:
    """Points regrouped as (group, feature, lane). Those that fill the last group lie at infinity."""
    groups = lanes.aligned_zeros((lanes.padded(len(points)) // WIDTH, points.shape[1], WIDTH))
    _regroup(np.require(points, float, ("C", "W")), groups)
    return groups


def groups_per_tile(n_features: int) -> int:
    return max(1, _TILE_BYTES // (8 * WIDTH * n_features))


def nearest(
    queries: np.ndarray, points: np.ndarray, k: int, own: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each query's k nearest points and their distances, nearest first, the earlier of two that tie.

    `own` names, for each query, a point that it may not choose (or -1). Places left over hold -1 and infinity.
    """
    indices, squares = np.full((len(queries), k), -1), np.full((len(queries), k), np.inf)
    own = np.full(len(queries), -1) if own is None else np.array(own, int)
    if k:
        queries, tile = np.require(queries, float, ("C", "W")), groups_per_tile(points.shape[1])
        _search(queries, in_lanes(points), own, tile, indices, squares, np.empty(WIDTH))
    return indices, np.sqrt(squares)


def nearest_among(
    points: np.ndarray, rows: np.ndarray, k: int, queries: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """`nearest`, among some rows of `points`. With no queries, each point is one, and may not choose itself."""
    own = np.full(len(points), -1)
    own[rows] = np.arange(len(rows))
    found, distances = nearest(points, points[rows], k, own) if queries is None else nearest(queries, points[rows], k)
    return np.where(found < 0, -1, rows[found]), distances


@kernel
def _regroup(points: np.ndarray, groups: np.ndarray) -> None:
    for point in range(len(groups) * WIDTH):
        for feature in range(points.shape[1]):
            groups[point // WIDTH, feature, point % WIDTH] = points[point, feature] if point < len(points) else np.inf


@kernel
def _search(
    queries: np.ndarray,
    groups: np.ndarray,
    own: np.ndarray,
    tile: int,
    indices: np.ndarray,
    squares: np.ndarray,
    found: np.ndarray,
) -> None:
    for first in range(0, len(groups), tile):
        for query in range(len(queries)):
            for group in range(first, min(first + tile, len(groups))):
                distances = lanes.squared_distances(queries[query], groups[group])
                if lanes.smallest(distances) < squares[query, -1]:
                    lanes.store(found, 0, distances)
                    for lane in range(WIDTH):
                        if found[lane] < squares[query, -1] and group * WIDTH + lane != own[query]:
                            _insert(indices[query], squares[query], group * WIDTH + lane, found[lane])


@inline
def _insert(indices: np.ndarray, squares: np.ndarray, point: int, square: float) -> None:
    place = len(indices) - 1
    while place and squares[place - 1] > square:
        indices[place], squares[place] = indices[place - 1], squares[place - 1]
        place -= 1
    indices[place], squares[place] = point, square
