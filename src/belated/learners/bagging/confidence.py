"""ODaSC's label confidence (equations 2 to 10 and 12), on the micro-clusters of DenStream.

Clusters lie side by side in each array, so one vector operation serves eight of them.
"""

import math
from typing import NamedTuple

import numpy as np

from belated.compiled import Lanes, Record, inline, kernel, lanes, unrolled
from belated.compiled.lanes import WIDTH, load, multiply_add, store, where
from belated.features.step import NEGATIVE, POSITIVE, SCORE
from belated.io.archive import require_sound
from belated.learners.bagging import leaves

# The paper's T, in equations 3 and 4.
TEMPERATURE = 10.0
# With less weight than this in all the clusters, a point is far from every one, and equation 7 applies.
LEAST_TOTAL_WEIGHT = 1e-5

# DenStream's settings are those of the authors' code.
MAX_RADIUS = 1.47  # ε
_FEATURES_FOR_RADIUS = 12  # ε suits this many z-scored features, so points are scaled to match
POTENTIAL_WEIGHT = 0.78 * 1.57  # βμ: a heavier cluster is a potential one, and a lighter one an outlier
FADING_RATE = 0.26  # λ
FADING = 2**-FADING_RATE
PRUNING_PERIOD = math.ceil(math.log(POTENTIAL_WEIGHT / (POTENTIAL_WEIGHT - 1)) / FADING_RATE)  # Tp

# Distances are capped at this, which keeps squares of weights clear of the slow subnormal floats.
_FARTHEST = 20.0
# Turns 0 / 0 into 0, and vanishes beside any other denominator.
_TINY = 1e-300
# The lesser of two values lies exactly one deviation below their mean. Rounding must not decide that comparison.
_ROUNDING_TOLERANCE = 1e-7
_NO_CLUSTER = -1

# A distance takes so few steps that more of them side by side keep the processor busier.
_DISTANCES_AT_ONCE = 2 * WIDTH
_load_centres = lanes.loader(_DISTANCES_AT_ONCE)
_full_distances = lanes.filler(_DISTANCES_AT_ONCE)
_load_features = leaves.load  # a row is padded for the leaves

_TOTALS = np.dtype(
    [
        ("labels", np.int64, 2),  # so far, of each class
        ("end", np.int64),  # no cluster lies at or past this place
    ]
)


class Clusters(NamedTuple):
    """The micro-clusters: one entry for each place that a cluster can take.

    The fields are the rows of one saved array, in this order.
    """

    weight: np.ndarray  # the faded count of points; 0 in a free place
    squares: np.ndarray  # the faded sum of squared distances from the centre
    radius: np.ndarray
    obsolescence: np.ndarray  # equation 4; 0 unless the cluster is a potential one
    negatives: np.ndarray
    positives: np.ndarray
    positive_share: np.ndarray
    updated: np.ndarray  # when it last took a point
    scratch: np.ndarray  # its squared distance from the point in hand
    centre: np.ndarray  # features × places


_WEIGHT_ROW = Clusters._fields.index("weight")
_SCRATCH_ROW = Clusters._fields.index("scratch")
_FIRST_CENTRE_ROW = Clusters._fields.index("centre")


class Scaler(NamedTuple):
    """Running moments of each feature over the items so far. The fields are the rows of one saved array."""

    seen: np.ndarray  # the count of values that were present
    mean: np.ndarray
    squares: np.ndarray  # the sum of squared deviations from the mean
    non_binary: np.ndarray  # the largest |x (1 − x)|, which stays 0 while a feature is binary
    point: np.ndarray  # scratch: the row in hand, standardised


class ConfidenceEstimator:
    """Estimates the chance that each label is right, from the labels of the clusters near its item.

    Args:
        n_features: The number of features in a row, without its padding.
        max_clusters: The bound on the clusters. A new one then replaces the one that has been idle longest.
        delta: A negative with less confidence than 1 − `delta` counts for both classes.
    """

    def __init__(self, n_features: int, max_clusters: int, delta: float) -> None:
        self.max_clusters = int(max_clusters)
        self.delta = float(delta)
        self.totals = np.zeros(1, _TOTALS)
        n_places = lanes.padded(max_clusters, _DISTANCES_AT_ONCE)
        self.clusters = lanes.aligned_zeros((_FIRST_CENTRE_ROW + n_features, n_places))
        self.scaler = lanes.aligned_zeros((len(Scaler._fields), lanes.padded(n_features)))

    def confidence(self, turns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Learn from the turns, and give the confidence in each one's label. The entries of scores hold nothing."""
        confidence = np.empty(len(turns))
        weights = np.empty(self.clusters.shape[1])
        _estimate(
            self.totals, self.clusters, self.scaler, self.max_clusters, self.delta, turns, rows, weights, confidence
        )
        return confidence

    def check(self) -> None:
        """Refuse loaded clusters that could lead a kernel outside the arrays."""
        end = self.totals["end"]
        require_sound(end >= 0, end <= self.max_clusters)
        require_sound(np.isfinite(self.clusters[:_SCRATCH_ROW]))
        require_sound(self.clusters[_WEIGHT_ROW] >= 0)


@inline
def _as_clusters(table: np.ndarray) -> Clusters:
    return Clusters(
        weight=table[0],
        squares=table[1],
        radius=table[2],
        obsolescence=table[3],
        negatives=table[4],
        positives=table[5],
        positive_share=table[6],
        updated=table[7],
        scratch=table[8],
        centre=table[9:],
    )


@inline
def _as_scaler(table: np.ndarray) -> Scaler:
    return Scaler(seen=table[0], mean=table[1], squares=table[2], non_binary=table[3], point=table[4])


@kernel
@unrolled
def _estimate(
    all_totals: np.ndarray,
    cluster_table: np.ndarray,
    scaler_table: np.ndarray,
    max_clusters: int,
    delta: float,
    turns: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    confidence: np.ndarray,
) -> None:
    """Fill `confidence` a batch at a time. A batch is the labels that fall due between two items.

    `weights` is room for each cluster's weight for one label.
    """
    totals = all_totals[0]
    clusters = _as_clusters(cluster_table)
    scaler = _as_scaler(scaler_table)
    n_features = len(clusters.centre)
    batch_start = 0
    for batch_end in range(len(turns)):
        if turns[batch_end].role != SCORE:
            continue

        # The whole batch is judged before the clusters learn any of it.
        # The first label is judged last, so that its point and distances still hold when it is placed.
        for turn in range(batch_end - 1, batch_start - 1, -1):
            _standardise(scaler, rows[turn], n_features)
            _measure_distances(clusters, totals.end, scaler.point)
            confidence[turn] = _class_1_confidence(clusters, totals, turns[turn].role, weights)
        calibrate(turns[batch_start:batch_end], confidence[batch_start:batch_end])

        for turn in range(batch_start, batch_end):
            label = turns[turn].role
            if label == NEGATIVE:
                confidence[turn] = 1 - confidence[turn]  # equation 10
            if turn > batch_start:
                _standardise(scaler, rows[turn], n_features)
                _measure_distances(clusters, totals.end, scaler.point)
            cluster = _place_point(clusters, totals, max_clusters, scaler.point)
            _count_label(clusters, cluster, label, confidence[turn], delta)
            totals.labels[label] += 1
            if _now(totals) % PRUNING_PERIOD == 0:
                _prune(clusters, totals)

        _update_moments(scaler, rows[batch_end])
        batch_start = batch_end + 1


@inline
def _now(totals: Record) -> int:
    """DenStream's time, which counts labels."""
    return totals.labels[NEGATIVE] + totals.labels[POSITIVE]


# Scaling


@inline
def _update_moments(scaler: Scaler, row: np.ndarray) -> None:
    """Welford's update with one item; a missing value leaves its feature alone."""
    for start in range(0, len(row), leaves.WIDTH):
        x = _load_features(row, start)
        is_present = lanes.present(x)
        mean = _load_features(scaler.mean, start)
        count = _load_features(scaler.seen, start) + is_present
        deviation = where(is_present, x - mean, 0.0)
        mean_shift = deviation / lanes.maximum(count, 1.0)
        squares = _load_features(scaler.squares, start) + deviation * (deviation - mean_shift)
        non_binary = lanes.maximum(lanes.absolute(x * (1 - x)), _load_features(scaler.non_binary, start))
        store(scaler.seen, start, count)
        store(scaler.mean, start, mean + mean_shift)
        store(scaler.squares, start, squares)
        store(scaler.non_binary, start, non_binary)


@inline
def _standardise(scaler: Scaler, row: np.ndarray, n_features: int) -> None:
    """Set the point to the row's z-scores. A binary feature is only centred, and a missing value lies at the mean."""
    width_correction = math.sqrt(_FEATURES_FOR_RADIUS / n_features)
    for start in range(0, len(row), leaves.WIDTH):
        x = _load_features(row, start)
        squares = _load_features(scaler.squares, start)
        precision = _load_features(scaler.seen, start) / squares
        per_scale = where(_load_features(scaler.non_binary, start) > 0, lanes.sqrt(precision), 1.0)
        z = (x - _load_features(scaler.mean, start)) * per_scale
        is_usable = where(lanes.present(x), squares, 0.0) > 0
        store(scaler.point, start, where(is_usable, z * width_correction, 0.0))


# Confidence


@inline
def representativeness(in_cluster: Lanes, in_stream: float) -> Lanes:
    """Equation 2: how well a cluster stands for a class, from that class's share of it and of the stream."""
    # The paper's in_cluster × (1 + ½ (in_cluster − in_stream) / (in_cluster + in_stream)), in fewer steps.
    return in_cluster * multiply_add(in_cluster, 1.5, 0.5 * in_stream) / (in_cluster + (in_stream + _TINY))


@inline
def obsolescence(weight: float) -> float:
    """Equation 4. Despite the paper's name for it, this is higher in a cluster that is more in use."""
    return 1 - 2 / (math.exp(weight * (2 / TEMPERATURE)) + 1)  # tanh, which is slower


@inline
def cluster_weight(distance: Lanes, radius: Lanes, obsolescence: Lanes) -> Lanes:
    """Equations 3 and 5: how much a cluster counts for a point at `distance` from its centre."""
    beyond_radius = lanes.maximum(distance - radius, 0.0)
    correlation = lanes.exp(-TEMPERATURE * lanes.minimum(beyond_radius, _FARTHEST))
    return correlation * obsolescence


@inline
def _class_1_confidence(clusters: Clusters, totals: Record, label: int, weights: np.ndarray) -> float:
    """Equations 6 and 7, for the point whose squared distances are in the scratch row."""
    for start in range(0, totals.end, WIDTH):
        distance = lanes.sqrt(load(clusters.scratch, start))
        weight = cluster_weight(distance, load(clusters.radius, start), load(clusters.obsolescence, start))
        store(weights, start, weight)

    weight_sums = lanes.full(0.0)
    square_sums = lanes.full(0.0)
    potential_counts = lanes.full(0.0)
    for start in range(0, totals.end, WIDTH):
        weight = load(weights, start)
        weight_sums += weight
        square_sums = multiply_add(weight, weight, square_sums)
        potential_counts += where(load(clusters.obsolescence, start) > 0, 1.0, 0.0)

    stream_share = totals.labels[POSITIVE] / max(_now(totals), 1)
    total_weight = lanes.total(weight_sums)
    if total_weight < LEAST_TOTAL_WEIGHT:
        return 1.0 if label == POSITIVE else stream_share

    # Clusters more than one standard deviation below the mean weight have no vote.
    n_potential = lanes.total(potential_counts)
    mean = total_weight / n_potential
    deviation = _standard_deviation(mean, lanes.total(square_sums) / n_potential)
    least_weight = (mean - deviation) - _ROUNDING_TOLERANCE * mean
    return _weighted_vote(clusters, weights, totals.end, stream_share, least_weight)


@inline
def _standard_deviation(mean: float, mean_square: float) -> float:
    variance = mean_square - mean * mean
    return math.sqrt(max(variance, 0.0))  # rounding can take it below 0


@inline
def _weighted_vote(
    clusters: Clusters, weights: np.ndarray, end: int, stream_share: float, least_weight: float
) -> float:
    """Equation 6, with each class's representativeness normalised across the clusters."""
    weighted_negative = lanes.full(0.0)
    weighted_positive = lanes.full(0.0)
    total_negative = lanes.full(0.0)
    total_positive = lanes.full(0.0)
    for start in range(0, end, WIDTH):
        share = load(clusters.positive_share, start)
        is_potential = load(clusters.obsolescence, start) > 0
        for_negative = where(is_potential, representativeness(1 - share, 1 - stream_share), 0.0)
        for_positive = where(is_potential, representativeness(share, stream_share), 0.0)
        weight = load(weights, start)
        weight = where(weight >= least_weight, weight, 0.0)
        weighted_negative = multiply_add(for_negative, weight, weighted_negative)
        weighted_positive = multiply_add(for_positive, weight, weighted_positive)
        total_negative += for_negative
        total_positive += for_positive
    negative_vote = lanes.total(weighted_negative) / max(lanes.total(total_negative), _TINY)
    positive_vote = lanes.total(weighted_positive) / max(lanes.total(total_positive), _TINY)
    return positive_vote / (negative_vote + positive_vote)


@inline
def calibrate(batch: np.ndarray, confidence: np.ndarray) -> None:
    """Equations 8 and 9: raise a batch's class-1 confidences, in place.

    The batch's positives are certain, so they show what confidence already means a sure event.
    """
    n_positives = 0
    total = 0.0
    squares = 0.0
    lowest = 1.0
    for turn in range(len(batch)):
        if batch[turn].role == POSITIVE:
            n_positives += 1
            total += confidence[turn]
            squares += confidence[turn] ** 2
            lowest = min(lowest, confidence[turn])
    if n_positives == 0:
        return

    mean = total / n_positives
    deviation = _standard_deviation(mean, squares / n_positives)
    benchmark = _benchmark(mean, deviation, lowest)
    for turn in range(len(batch)):
        if confidence[turn] >= benchmark:
            confidence[turn] = 1.0 if confidence[turn] >= lowest else confidence[turn] / lowest


@inline
def _benchmark(mean: float, deviation: float, lowest: float) -> float:
    """Equation 8: the positives' mean, less the fewest standard deviations that reach the lowest of them."""
    for n_deviations in (1, 2, 3):
        bound = mean - n_deviations * deviation
        if bound <= lowest + _ROUNDING_TOLERANCE:
            return min(bound, lowest)
    return lowest


@inline
def _count_label(clusters: Clusters, cluster: int, label: int, confidence: float, delta: float) -> None:
    """Equation 12: add a label to its cluster's counts. A doubtful negative counts for both classes."""
    is_doubtful = confidence < 1 - delta
    clusters.negatives[cluster] += label == NEGATIVE
    clusters.positives[cluster] += (label == POSITIVE) | is_doubtful
    positives = clusters.positives[cluster]
    clusters.positive_share[cluster] = positives / (positives + clusters.negatives[cluster])


# DenStream


@inline
def _measure_distances(clusters: Clusters, end: int, point: np.ndarray) -> None:
    """Leave the squared distance to each cluster in the scratch row."""
    for start in range(0, end, _DISTANCES_AT_ONCE):
        squares = _full_distances(0.0)
        for feature in range(len(clusters.centre)):
            gap = _load_centres(clusters.centre[feature], start) - point[feature]
            squares = multiply_add(gap, gap, squares)
        store(clusters.scratch, start, squares)


@inline
def _argmin(values: np.ndarray, weights: np.ndarray, end: int, above: float, up_to: float) -> int:
    """The first cluster with the least value, among those whose weight lies in (above, up_to]; or `_NO_CLUSTER`."""
    best_values = lanes.full(np.inf)
    best_places = lanes.full(_NO_CLUSTER)
    for start in range(0, end, WIDTH):
        weight = load(weights, start)
        value = where(weight <= up_to, load(values, start), np.inf)
        value = where(weight > above, value, np.inf)
        best_places = where(value < best_values, lanes.lane_numbers(start), best_places)
        best_values = lanes.minimum(value, best_values)
    is_least = best_values <= lanes.smallest(best_values)
    return int(lanes.smallest(where(is_least, best_places, np.inf)))


@inline
def _place_point(clusters: Clusters, totals: Record, max_clusters: int, point: np.ndarray) -> int:
    """Add the point to its nearest potential cluster, else its nearest outlier cluster, else a new one. Say which."""
    potential_weights = (POTENTIAL_WEIGHT, np.inf)
    outlier_weights = (0.0, POTENTIAL_WEIGHT)
    for above, up_to in (potential_weights, outlier_weights):
        cluster = _argmin(clusters.scratch, clusters.weight, totals.end, above, up_to)
        if cluster != _NO_CLUSTER and _absorb(clusters, cluster, point, _now(totals)):
            return cluster
    cluster = _make_room(clusters, totals, max_clusters)
    _start_cluster(clusters, cluster, point, _now(totals))
    return cluster


@inline
def _start_cluster(clusters: Clusters, cluster: int, point: np.ndarray, now: int) -> None:
    """Make an outlier cluster of one point."""
    clusters.weight[cluster] = 1.0
    clusters.squares[cluster] = 0.0
    clusters.radius[cluster] = 0.0
    clusters.obsolescence[cluster] = 0.0
    clusters.negatives[cluster] = 0.0
    clusters.positives[cluster] = 0.0
    clusters.updated[cluster] = now
    for feature in range(len(clusters.centre)):
        clusters.centre[feature, cluster] = point[feature]


@inline
def _absorb(clusters: Clusters, cluster: int, point: np.ndarray, now: int) -> bool:
    """Fade the cluster and add the point, unless the radius would pass ε. Say if it did."""
    faded_weight = FADING * clusters.weight[cluster]
    weight = faded_weight + 1
    squared_distance = clusters.scratch[cluster]
    squares = FADING * clusters.squares[cluster] + squared_distance * faded_weight / weight
    if squares > MAX_RADIUS**2 * weight:
        return False

    point_share = 1 / weight
    for feature in range(len(clusters.centre)):
        gap = point[feature] - clusters.centre[feature, cluster]
        clusters.centre[feature, cluster] += gap * point_share
    clusters.weight[cluster] = weight
    clusters.squares[cluster] = squares
    clusters.updated[cluster] = now
    clusters.radius[cluster] = math.sqrt(squares / weight)
    clusters.obsolescence[cluster] = obsolescence(weight)  # a second point always passes βμ
    return True


@inline
def _make_room(clusters: Clusters, totals: Record, max_clusters: int) -> int:
    """A place for a new cluster: a freed one, else an unused one, else that of the cluster idle longest."""
    freed = _argmin(clusters.weight, clusters.weight, totals.end, above=-1.0, up_to=0.0)
    if 0 <= freed < totals.end:  # the last vector may reach past the end
        return freed
    if totals.end < max_clusters:
        unused = totals.end
        totals.end += 1
        return unused
    return _argmin(clusters.updated, clusters.weight, totals.end, above=0.0, up_to=np.inf)


@inline
def _prune(clusters: Clusters, totals: Record) -> None:
    """Drop the outlier clusters that were born before the latest label.

    This is DenStream's rule for these constants: an outlier holds one point, and its weight of 1
    is below the limit at any age above 0. A potential cluster fades only as it grows, so it stays.
    """
    latest_label = _now(totals) - 1
    for start in range(0, totals.end, WIDTH):
        weight = load(clusters.weight, start)
        is_outlier = weight <= POTENTIAL_WEIGHT
        is_old = load(clusters.updated, start) < latest_label
        store(clusters.weight, start, where(is_outlier * is_old, 0.0, weight))
