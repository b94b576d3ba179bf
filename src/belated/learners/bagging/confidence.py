"""ODaSC's label confidence (equations 2 to 10 and 12), on the micro-clusters of DenStream.

Clusters lie side by side in each array, so one vector operation serves eight of them.
"""

import math
from typing import NamedTuple

import numpy as np

from belated.compiled import Lanes, Record, inline, kernel, lanes
from belated.compiled.lanes import WIDTH, load, store, where
from belated.features.step import NEGATIVE, POSITIVE, SCORE
from belated.io.archive import require_sound

TEMPERATURE = 10.0
LEAST_TOTAL_WEIGHT = 1e-5

# DenStream's ε, βμ and λ. ε suits 12 z-scored features, so points are scaled to that many.
MAX_RADIUS = 1.47
_FEATURES_FOR_RADIUS = 12
POTENTIAL_WEIGHT = 0.78 * 1.57
FADING_RATE = 0.26
FADING = 2**-FADING_RATE
PRUNING_PERIOD = math.ceil(math.log(POTENTIAL_WEIGHT / (POTENTIAL_WEIGHT - 1)) / FADING_RATE)

_TOTALS = np.dtype([("labels", np.int64, 2), ("end", np.int64)])  # no cluster lies at or past `end`


class Clusters(NamedTuple):
    """One entry for each place that a cluster can take. A free place has weight 0."""

    weight: np.ndarray
    squares: np.ndarray
    radius: np.ndarray
    obsolescence: np.ndarray  # 0 unless the cluster is a potential one
    negatives: np.ndarray
    positives: np.ndarray
    positive_share: np.ndarray
    updated: np.ndarray
    scratch: np.ndarray
    centre: np.ndarray  # features × places


class Scaler(NamedTuple):
    """Running moments of each feature over the items so far."""

    seen: np.ndarray
    mean: np.ndarray
    squares: np.ndarray
    largest_bend: np.ndarray  # of |x (1 − x)|, which stays 0 while a feature is binary
    point: np.ndarray  # scratch


class ConfidenceEstimator:
    """At most `max_clusters` clusters; a new one then replaces the one that has been idle longest."""

    def __init__(self, n_features: int, max_clusters: int, delta: float) -> None:
        self.max_clusters, self.delta = int(max_clusters), float(delta)
        self.totals = np.zeros(1, _TOTALS)
        self.clusters = lanes.aligned_zeros((len(Clusters._fields) - 1 + n_features, lanes.padded(max_clusters)))
        self.scaler = lanes.aligned_zeros((len(Scaler._fields), lanes.padded(n_features)))

    def confidence(self, turns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The confidence in each turn's label; the entries of scores hold nothing."""
        confidence = np.empty(len(turns))
        _estimate(self.totals, self.clusters, self.scaler, self.max_clusters, self.delta, turns, rows, confidence)
        return confidence

    def check(self) -> None:
        end = self.totals["end"]
        require_sound(end >= 0, end <= self.max_clusters, np.isfinite(self.clusters[:8]), self.clusters[0] >= 0)


@kernel
def _estimate(
    all_totals: np.ndarray,
    c: np.ndarray,
    s: np.ndarray,
    max_clusters: int,
    delta: float,
    turns: np.ndarray,
    rows: np.ndarray,
    confidence: np.ndarray,
) -> None:
    totals = all_totals[0]
    clusters = Clusters(c[0], c[1], c[2], c[3], c[4], c[5], c[6], c[7], c[8], c[9:])
    scaler = Scaler(s[0], s[1], s[2], s[3], s[4])
    first = 0
    for end in range(len(turns)):
        if turns[end].role != SCORE:
            continue
        for at in range(first, end):
            _standardise(scaler, rows[at], len(clusters.centre))
            _measure_distances(clusters, totals.end, scaler.point)
            confidence[at] = _class_1_confidence(clusters, totals, turns[at].role)
        calibrate(turns[first:end], confidence[first:end])
        for at in range(first, end):
            label = turns[at].role
            if label == NEGATIVE:
                confidence[at] = 1 - confidence[at]  # equation 10
            _standardise(scaler, rows[at], len(clusters.centre))
            cluster = _place_point(clusters, totals, max_clusters, scaler.point)
            _count_label(clusters, cluster, label, confidence[at], delta)
            totals.labels[label] += 1
            if _now(totals) % PRUNING_PERIOD == 0:
                _prune(clusters, totals)
        _update_moments(scaler, rows[end])
        first = end + 1


@inline
def _now(totals: Record) -> int:
    """DenStream's time counts labels."""
    return totals.labels[0] + totals.labels[1]


# Scaling


@inline
def _update_moments(scaler: Scaler, row: np.ndarray) -> None:
    for start in range(0, len(row), WIDTH):
        x, mean = load(row, start), load(scaler.mean, start)
        count = load(scaler.seen, start) + lanes.present(x)
        gap = where(lanes.present(x), x - mean, 0.0)
        step = gap / lanes.maximum(count, 1.0)
        store(scaler.seen, start, count)
        store(scaler.mean, start, mean + step)
        store(scaler.squares, start, load(scaler.squares, start) + gap * (gap - step))
        store(
            scaler.largest_bend,
            start,
            lanes.maximum(lanes.absolute(x * (1 - x)), load(scaler.largest_bend, start)),
        )


@inline
def _standardise(scaler: Scaler, row: np.ndarray, n_features: int) -> None:
    """Set the point to the row's z-scores, binary features excepted. A missing value lies at the mean."""
    for start in range(0, len(row), WIDTH):
        x, variance = load(row, start), load(scaler.squares, start) / load(scaler.seen, start)
        deviation = where(load(scaler.largest_bend, start) > 0, lanes.sqrt(variance), 1.0)
        z = (x - load(scaler.mean, start)) / deviation * math.sqrt(_FEATURES_FOR_RADIUS / n_features)
        store(scaler.point, start, where(lanes.present(x) * (variance > 0), z, 0.0))


# Confidence


@inline
def representativeness(in_cluster: Lanes, in_stream: float) -> Lanes:
    """Equation 2, from one class's share of a cluster and of the stream."""
    return in_cluster * (1 + 0.5 * (in_cluster - in_stream) / (in_cluster + (in_stream + 1e-300)))


@inline
def obsolescence(weight: float) -> float:
    """Equation 4."""
    return math.tanh(weight / TEMPERATURE)


@inline
def cluster_weight(distance: Lanes, radius: Lanes, obsolescence: Lanes) -> Lanes:
    """Equations 3 and 5. The cap keeps squares of weights clear of the slow subnormal floats."""
    beyond = lanes.minimum(lanes.maximum(distance - radius, 0.0), 20.0)
    return lanes.exp(-TEMPERATURE * beyond) * obsolescence


@inline
def _class_1_confidence(clusters: Clusters, totals: Record, label: int) -> float:
    """Equations 6 and 7, for the point whose squared distances are in the scratch row."""
    sums, squares, counts = lanes.full(0.0), lanes.full(0.0), lanes.full(0.0)
    for start in range(0, totals.end, WIDTH):
        currency = load(clusters.obsolescence, start)
        weight = cluster_weight(lanes.sqrt(load(clusters.scratch, start)), load(clusters.radius, start), currency)
        store(clusters.scratch, start, weight)
        sums, squares, counts = sums + weight, squares + weight * weight, counts + (currency > 0)
    in_stream = totals.labels[POSITIVE] / max(_now(totals), 1)
    if lanes.total(sums) < LEAST_TOTAL_WEIGHT:
        return 1.0 if label == POSITIVE else in_stream
    mean = lanes.total(sums) / lanes.total(counts)
    deviation = math.sqrt(max(lanes.total(squares) / lanes.total(counts) - mean * mean, 0.0))
    # Rounding must not filter out a cluster that lies on the threshold, as one of two always does.
    return _weighted_vote(clusters, totals.end, in_stream, (mean - deviation) - 1e-7 * mean)


@inline
def _weighted_vote(clusters: Clusters, end: int, in_stream: float, least_weight: float) -> float:
    """Equation 6, with each class's representativeness normalised across the clusters."""
    near_0, near_1, all_0, all_1 = lanes.full(0.0), lanes.full(0.0), lanes.full(0.0), lanes.full(0.0)
    for start in range(0, end, WIDTH):
        share, weight = load(clusters.positive_share, start), load(clusters.scratch, start)
        potential = load(clusters.obsolescence, start) > 0
        for_0 = where(potential, representativeness(1 - share, 1 - in_stream), 0.0)
        for_1 = where(potential, representativeness(share, in_stream), 0.0)
        weight = where(weight >= least_weight, weight, 0.0)
        near_0, near_1, all_0, all_1 = (
            near_0 + for_0 * weight,
            near_1 + for_1 * weight,
            all_0 + for_0,
            all_1 + for_1,
        )
    vote_0 = lanes.total(near_0) / max(lanes.total(all_0), 1e-300)
    vote_1 = lanes.total(near_1) / max(lanes.total(all_1), 1e-300)
    return vote_1 / (vote_0 + vote_1)


@inline
def calibrate(batch: np.ndarray, confidence: np.ndarray) -> None:
    """Equations 8 and 9: the batch's positives show what confidence already means a sure event."""
    count, total, squares, lowest = 0, 0.0, 0.0, 1.0
    for at in range(len(batch)):
        if batch[at].role == POSITIVE:
            count, total, squares = count + 1, total + confidence[at], squares + confidence[at] ** 2
            lowest = min(lowest, confidence[at])
    if count == 0:
        return
    mean = total / count
    deviation = math.sqrt(max(squares / count - mean * mean, 0.0))
    benchmark = lowest
    for deviations in (3, 2, 1):
        if mean - deviations * deviation <= lowest + 1e-7:  # with two positives, equal but for rounding
            benchmark = min(mean - deviations * deviation, lowest)
    for at in range(len(batch)):
        if confidence[at] >= benchmark:
            confidence[at] = 1.0 if confidence[at] >= lowest else confidence[at] / lowest


@inline
def _count_label(clusters: Clusters, cluster: int, label: int, confidence: float, delta: float) -> None:
    """Equation 12: a doubtful negative counts for both classes."""
    clusters.negatives[cluster] += label == NEGATIVE
    clusters.positives[cluster] += (label == POSITIVE) | (confidence < 1 - delta)
    positives = clusters.positives[cluster]
    clusters.positive_share[cluster] = positives / (positives + clusters.negatives[cluster])


# DenStream


@inline
def _measure_distances(clusters: Clusters, end: int, point: np.ndarray) -> None:
    """Leave the squared distance to each cluster in the scratch row."""
    for start in range(0, end, WIDTH):
        squares = lanes.full(0.0)
        for feature in range(len(clusters.centre)):
            gap = load(clusters.centre[feature], start) - point[feature]
            squares += gap * gap
        store(clusters.scratch, start, squares)


@inline
def _least(values: np.ndarray, weights: np.ndarray, end: int, above: float, up_to: float) -> int:
    """The first cluster with the least value, among those whose weight lies in (above, up_to]; or -1."""
    best, places = lanes.full(np.inf), lanes.full(-1.0)
    for start in range(0, end, WIDTH):
        weight = load(weights, start)
        value = where(weight > above, where(weight <= up_to, load(values, start), np.inf), np.inf)
        best, places = lanes.minimum(value, best), where(value < best, lanes.lane_numbers(start), places)
    return int(lanes.smallest(where(best <= lanes.smallest(best), places, np.inf)))


@inline
def _place_point(clusters: Clusters, totals: Record, max_clusters: int, point: np.ndarray) -> int:
    """Add the point to its nearest potential cluster, else its nearest outlier cluster, else a new one."""
    _measure_distances(clusters, totals.end, point)
    for above, up_to in ((POTENTIAL_WEIGHT, np.inf), (0.0, POTENTIAL_WEIGHT)):
        cluster = _least(clusters.scratch, clusters.weight, totals.end, above, up_to)
        if cluster >= 0 and _absorb(clusters, cluster, point, _now(totals)):
            return cluster
    cluster = _make_room(clusters, totals, max_clusters)
    clusters.weight[cluster] = 1.0
    clusters.squares[cluster] = clusters.radius[cluster] = clusters.obsolescence[cluster] = 0.0
    clusters.negatives[cluster] = clusters.positives[cluster] = 0.0
    clusters.updated[cluster] = _now(totals)
    for feature in range(len(clusters.centre)):
        clusters.centre[feature, cluster] = point[feature]
    return cluster


@inline
def _absorb(clusters: Clusters, cluster: int, point: np.ndarray, now: int) -> bool:
    """Fade the cluster and add the point, unless the radius would pass ε."""
    faded = FADING * clusters.weight[cluster]
    weight = faded + 1
    squares = FADING * clusters.squares[cluster] + clusters.scratch[cluster] * faded / weight
    if squares > MAX_RADIUS**2 * weight:
        return False
    for feature in range(len(clusters.centre)):
        clusters.centre[feature, cluster] += (point[feature] - clusters.centre[feature, cluster]) * (1 / weight)
    clusters.weight[cluster], clusters.squares[cluster], clusters.updated[cluster] = weight, squares, now
    clusters.radius[cluster] = math.sqrt(squares / weight)
    clusters.obsolescence[cluster] = obsolescence(weight)  # a second point always passes βμ
    return True


@inline
def _make_room(clusters: Clusters, totals: Record, max_clusters: int) -> int:
    free = _least(clusters.weight, clusters.weight, totals.end, -1.0, 0.0)
    if 0 <= free < totals.end:
        return free
    if totals.end < max_clusters:
        totals.end += 1
        return totals.end - 1
    return _least(clusters.updated, clusters.weight, totals.end, 0.0, np.inf)


@inline
def _prune(clusters: Clusters, totals: Record) -> None:
    """Drop the outlier clusters that were born before the latest label.

    This is DenStream's rule for these constants: an outlier holds one point, and its weight of 1
    is below the limit at any age above 0. A potential cluster fades only as it grows, so it stays.
    """
    for start in range(0, totals.end, WIDTH):
        weight = load(clusters.weight, start)
        stale = (weight <= POTENTIAL_WEIGHT) * (load(clusters.updated, start) < _now(totals) - 1)
        store(clusters.weight, start, where(stale, 0.0, weight))
