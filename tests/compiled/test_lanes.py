import numba
import numpy as np
from scipy import stats

from belated.compiled import lanes
from belated.compiled.random import mix, uniform


def over(function, values):
    @numba.njit
    def apply(values):
        result = np.empty_like(values)
        for start in range(0, len(values), 8):
            lanes.store(result, start, function(lanes.load(values, start)))
        return result

    return apply(values)


def test_exp_log_and_the_normal_distribution_keep_their_stated_accuracy():
    x = np.linspace(-700, 700, 80_000)
    np.testing.assert_allclose(over(lanes.exp, x), np.exp(x), rtol=1e-9)
    np.testing.assert_allclose(over(lanes.log, np.exp(x * 0.98)), x * 0.98, atol=1e-9, rtol=0)
    np.testing.assert_allclose(over(lanes.normal_cdf, x / 50), stats.norm.cdf(x / 50), atol=1e-7, rtol=0)


def test_folds_comparisons_and_missing_values():
    @numba.njit
    def summary(values):
        x = lanes.load(values, 0)
        known = lanes.where(lanes.present(x), x, 0.0)
        return lanes.total(known), lanes.smallest(known), lanes.largest(lanes.maximum(x, -9)), lanes.total(x > 1)

    assert summary(np.array([3, -2, np.nan, 1, 5, 0.5, -1, 2])) == (8.5, -2, 5, 3)


def test_random_numbers_are_splitmix64():
    assert mix(0, 0) == 0xE220A8397B1DCDAF  # its published first output
    assert stats.kstest([uniform(1, counter) for counter in range(5_000)], "uniform").pvalue > 0.01
