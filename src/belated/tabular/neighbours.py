"""Exact nearest neighbours by brute force, in memory that grows only with the rows."""

import numpy as np

from belated.compiled import Lanes, inline, kernel, lanes, unrolled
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
    queries: np.ndarray, points: np.ndarray, k: int, own: np.ndarray | None = None, owners: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each query's k nearest points and their distances, nearest first, the earlier of two that tie.

    Places left over hold -1 and infinity.

    Args:
        own: For each query, an owner whose points it may not choose; or -1.
        owners: Each point's owner. By default, its own place.
    """
    groups = in_lanes(queries)
    own_in_lanes = np.full(len(groups) * WIDTH, -1.0)
    if own is not None:
        own_in_lanes[: len(queries)] = own
    owners = np.arange(len(points)) if owners is None else owners
    indices = lanes.aligned_zeros((len(groups), k, WIDTH))
    squares = lanes.aligned_zeros((len(groups), k, WIDTH))
    indices[:] = -1
    squares[:] = np.inf
    if k:
        points = np.require(points, float, ("C", "W"))
        tile = WIDTH * groups_per_tile(points.shape[1])
        _search(groups, own_in_lanes, points, owners.astype(float), tile, indices, squares)
    return _by_query(indices, len(queries), int), np.sqrt(_by_query(squares, len(queries), float))


def nearest_among(
    points: np.ndarray, rows: np.ndarray, k: int, queries: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """`nearest`, among some rows of `points`. With no queries, each point is one, and may not choose itself."""
    own = np.full(len(points), -1)
    own[rows] = np.arange(len(rows))
    found, distances = nearest(points, points[rows], k, own) if queries is None else nearest(queries, points[rows], k)
    return np.where(found < 0, -1, rows[found]), distances


def _by_query(in_groups: np.ndarray, n_queries: int, dtype: type) -> np.ndarray:
    """From (group, place, lane) to a row for each query."""
    n_groups, k, _ = in_groups.shape
    return in_groups.transpose(0, 2, 1).astype(dtype, order="C").reshape(n_groups * WIDTH, k)[:n_queries]


@kernel
def _regroup(points: np.ndarray, groups: np.ndarray) -> None:
    for point in range(len(groups) * WIDTH):
        for feature in range(points.shape[1]):
            groups[point // WIDTH, feature, point % WIDTH] = points[point, feature] if point < len(points) else np.inf


@kernel
@unrolled
def _search(
    groups: np.ndarray,
    own: np.ndarray,
    points: np.ndarray,
    owners: np.ndarray,
    tile: int,
    indices: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Eight queries at a time, each in a lane."""
    for first in range(0, len(points), tile):
        for group in range(len(groups)):
            own_of_group = lanes.load(own, group * WIDTH)
            for point in range(first, min(first + tile, len(points))):
                square = lanes.squared_distances(points[point], groups[group])
                square = lanes.where(own_of_group - owners[point], square, np.inf)
                if lanes.largest(square < lanes.load(squares[group, -1], 0)):
                    _insert(indices[group], squares[group], point, square)


@inline
def _insert(indices: np.ndarray, squares: np.ndarray, point: int, square: Lanes) -> None:
    """Put a point in its place in each lane's list, with no branch. From the end, the farther ones move down."""
    last = len(squares) - 1
    held_square = lanes.load(squares[last], 0)
    held_index = lanes.load(indices[last], 0)
    for place in range(last, 0, -1):
        square_above = lanes.load(squares[place - 1], 0)
        index_above = lanes.load(indices[place - 1], 0)
        index = lanes.where(square < held_square, point, held_index)
        lanes.store(indices[place], 0, lanes.where(square < square_above, index_above, index))
        lanes.store(squares[place], 0, lanes.maximum(square_above, lanes.minimum(square, held_square)))
        held_square = square_above
        held_index = index_above
    lanes.store(indices[0], 0, lanes.where(square < held_square, point, held_index))
    lanes.store(squares[0], 0, lanes.minimum(square, held_square))
