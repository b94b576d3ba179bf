import numba
import numpy as np
import pytest
from scipy import stats

from belated.compiled import kernel, lanes
from belated.compiled.arrays import zeros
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
    np.testing.assert_allclose(over(lanes.normal_cdf, x / 50), stats.norm.cdf(x / 50), atol=1.5e-7, rtol=0)


def test_the_rough_logarithm_stays_within_its_stated_error():
    x = np.linspace(-8, 8, 8_000)
    rough_log = numba.njit(lanes.rough_log)
    assert max(abs(rough_log(each) - np.log(each)) for each in np.exp(80 * x)) < lanes.ROUGH_LOG_ERROR


def test_new_arrays_are_as_numpys():
    @numba.njit
    def make(length):
        return zeros(length, np.uint8), zeros((2, length, 3), np.float64)

    for ours, theirs in zip(make(5), (np.zeros(5, np.uint8), np.zeros((2, 5, 3))), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
        assert ours.strides == theirs.strides


def test_numba_compiles_other_peoples_code_as_usual_afterwards():
    kernel(lambda values: min(values[0], 2.5))(np.ones(1))
    assert numba.njit(lambda values: min(values[0], 2.5) + np.zeros(2).sum())(np.full(1, 4.0)) == 2.5


def test_folds_comparisons_and_missing_values():
    @numba.njit
    def summary(values):
        x = lanes.load(values, 0)
        known = lanes.where(lanes.present(x), x, 0.0)
        return lanes.total(known), lanes.smallest(known), lanes.largest(lanes.maximum(x, -9)), lanes.total(x > 1)

    assert summary(np.array([3, -2, np.nan, 1, 5, 0.5, -1, 2])) == (8.5, -2, 5, 3)


def test_random_numbers_are_splitmix64():
    draw = numba.njit(uniform)
    assert numba.njit(mix)(0, 0) == 0xE220A8397B1DCDAF  # its published first output
    assert stats.kstest([draw(1, counter) for counter in range(5_000)], "uniform").pvalue > 0.01


@pytest.mark.skipif(not numba.config.BOUNDSCHECK, reason="only make test-bounds checks indices")
def test_with_bounds_checks_a_kernel_can_not_read_past_the_end():
    for read in (lambda values: values[12], lambda values: lanes.total(lanes.load(values, 5))):
        with pytest.raises(IndexError):
            kernel(read)(np.zeros(12))
