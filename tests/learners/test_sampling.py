import math

import numba
import numpy as np
import plain
import pytest
from scipy import stats

from belated.compiled import random as counter_based
from belated.features.step import SCORE
from belated.learners.bagging import sampling
from belated.learners.bagging.sampling import Sampler, imbalance_factor, sampling_rate

draw_poisson = numba.njit(sampling.draw_poisson)
uniform = numba.njit(counter_based.uniform)


def test_class_sizes_are_updated_before_the_factor_is_taken():
    sizes = np.array([0.5, 0.5])
    assert [imbalance_factor(sizes, 0, 0.9) for _ in range(2)] == [1, 1]
    assert imbalance_factor(sizes, 1, 0.9) == pytest.approx(0.5355 / 0.4645)


def test_equation_11():
    assert sampling_rate(3.0, 0.8, 0.8) == 3
    assert sampling_rate(3.0, 0.3, 0.8) == pytest.approx(3 * math.exp(-0.5))


@pytest.mark.parametrize("rate", [0.4, 1.0, 30.0, 101.0, 5_000.0])
def test_draws_are_poisson_quantiles(rate):
    counts = np.empty(500)
    draw_poisson(5, rate, counts, np.empty(500))
    assert counts.tolist() == stats.poisson.ppf([uniform(5, draw) for draw in range(500)], rate).tolist()


def test_oversampling_evens_the_classes_and_a_small_forest_is_part_of_a_large_one():
    turns = plain.turns_of_roles([*(np.arange(5_000) % 10 == 0), SCORE])
    weights, fewer = (Sampler(n, 0.99, 0.0, 0).weights(turns, np.zeros(len(turns))).T[:-1] for n in (20, 5))
    positive = turns["role"][:-1] == 1
    assert weights[positive].sum() / weights[~positive].sum() == pytest.approx(1, abs=0.1)
    assert (weights[:, :5] == fewer).all()
    assert abs(np.corrcoef(weights[~positive].T) - np.eye(20)).max() < 0.08
