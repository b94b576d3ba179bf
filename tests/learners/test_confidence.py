import math

import numba
import numpy as np
import plain
import pytest

from belated.compiled import lanes
from belated.features.step import SCORE
from belated.learners.bagging import confidence
from belated.learners.bagging.confidence import ConfidenceEstimator


@numba.njit
def representativeness(in_cluster, in_stream):
    return lanes.largest(confidence.representativeness(lanes.full(in_cluster), in_stream))


@numba.njit
def cluster_weight(distance, radius, weight):
    return lanes.largest(confidence.cluster_weight(lanes.full(distance), radius, confidence.obsolescence(weight)))


calibrate = numba.njit(confidence.calibrate)


def calibrated(labels, values):
    values = np.array(values, float)
    calibrate(plain.turns_of_roles(labels), values)
    return values.tolist()


def test_equation_2_on_the_papers_figure_1():
    assert representativeness(0.4, 0.25) == pytest.approx(0.4 * (1 + 3 / 26))
    assert representativeness(0.1, 0.25) == pytest.approx(0.1 * (1 - 3 / 14))
    assert representativeness(0.0, 0.0) == 0


def test_equations_3_to_5():
    assert cluster_weight(0.3, 0.5, 5.0) == pytest.approx(math.tanh(0.5))
    assert cluster_weight(0.7, 0.5, 2.0) == pytest.approx(math.exp(-2) * math.tanh(0.2))


def test_equations_8_and_9():
    assert calibrated([0, 0], [0.2, 0.9]) == [0.2, 0.9]
    assert calibrated([1, 0, 0], [0.5, 0.4, 0.6]) == [1, 0.4, 1]
    # Mean 0.6, deviation 0.163: one deviation stops short of the least positive, so the benchmark is 0.273.
    assert calibrated([1, 1, 1, 0, 0], [0.4, 0.6, 0.8, 0.3, 0.25]) == pytest.approx([1, 1, 1, 0.75, 0.25])
    assert calibrated([1, 0], [0.0, 0.0]) == [1, 1]


def test_equations_6_7_10_and_12_on_two_clusters():
    """Binary features are not scaled, so these two points lie √12 apart, and each makes its own cluster."""
    here, there = [0.0], [1.0]
    roles = [SCORE, SCORE, 0, 0, 0, 1, 1, 0, SCORE, 0, SCORE]
    X = [here, there, here, here, here, here, there, there, [np.nan], here, here]
    estimator = ConfidenceEstimator(1, 8, delta=0.8)
    result = estimator.confidence(plain.turns_of_roles(roles), plain.pad(X))
    assert result[2:8].tolist() == [1] * 6  # equation 7, with no labels yet

    # Positives are 1/4 here, 1/2 there and 1/3 of the stream.
    for_1, for_0 = (1 / 4 * 13 / 14, 1 / 2 * 11 / 10), (3 / 4 * 35 / 34, 1 / 2 * 13 / 14)
    vote_1, vote_0 = for_1[0] / sum(for_1), for_0[0] / sum(for_0)
    assert result[9] == pytest.approx(vote_0 / (vote_0 + vote_1))
    clusters = confidence.Clusters(*estimator.clusters[:9], estimator.clusters[9:])
    assert (clusters.negatives[:2].tolist(), clusters.positives[:2].tolist()) == ([4, 1], [1, 1])


@pytest.mark.parametrize(("seed", "max_clusters"), [(0, 128), (1, 11), (2, 3)])
def test_confidence_matches_the_plain_version(seed, max_clusters):
    random = np.random.default_rng(seed)
    groups = random.integers(0, 25, 1_500)
    X = (random.normal(size=(25, 9))[groups] + random.normal(size=(1_500, 9)) * 0.3) * 50 + 1_000
    X[random.random(X.shape) < 0.02] = np.nan
    roles = np.where(random.random(1_500) < 0.4, SCORE, random.random(1_500) < groups / 40)
    roles[:10] = roles[-1] = SCORE
    actual = ConfidenceEstimator(9, max_clusters, 0.8).confidence(plain.turns_of_roles(roles), plain.pad(X))

    reference, expected, scored = plain.Confidence(0.8, max_clusters), [], np.flatnonzero(roles == SCORE)
    for count in range(10, len(scored)):
        batch, seen = slice(scored[count - 1] + 1, scored[count]), X[scored[:count]]
        points = np.nan_to_num((X[batch] - np.nanmean(seen, axis=0)) / np.nanstd(seen, axis=0)) * math.sqrt(12 / 9)
        expected += reference.batch(points, roles[batch].tolist())
    assert len(set(np.round(expected, 3))) > 50
    np.testing.assert_allclose(actual[roles != SCORE], expected, atol=1e-6)
