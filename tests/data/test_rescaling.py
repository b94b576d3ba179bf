import numpy as np
import pytest

from belated.data.rescaling import find_shift

N_WINDOWS = 12
SIZE = 400
LAST = [N_WINDOWS - 1]


def swinging_counts(seed):
    """Counts whose size swings tenfold from one window to the next, so that their scale alone tells little."""
    random = np.random.default_rng(seed)
    means = np.resize([3.0, 30.0, 10.0], (N_WINDOWS, 1))
    return np.floor(random.exponential(means, (N_WINDOWS, SIZE)))


def with_last_times(values, factor):
    return np.vstack([values[:-1], values[-1] * factor])


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("factor", [0.1, 10, 12, 60])
@pytest.mark.parametrize("step", [1, 0.01, 250])
def test_a_new_step_shows_a_change_of_unit(seed, factor, step):
    values = swinging_counts(seed) * step
    assert find_shift(values, LAST) is None
    assert find_shift(with_last_times(values, factor), LAST) == pytest.approx(np.log10(factor), abs=0.2)


def test_a_yes_or_no_that_becomes_a_ten():
    values = (np.random.default_rng(0).random((N_WINDOWS, SIZE)) < 0.05) * 1.0
    assert find_shift(with_last_times(values, 10), LAST) == pytest.approx(1)


def test_counts_that_grow_and_keep_their_step_are_not_rescaled():
    values = swinging_counts(0)
    values[-1] = np.floor(np.random.default_rng(1).exponential(60, SIZE))
    assert find_shift(values, LAST) is None


def test_a_few_odd_values_make_no_new_step():
    values = swinging_counts(0)
    values[-1] = np.floor(np.random.default_rng(1).exponential(1.5, SIZE))
    values[-1, :20] = 0.5
    assert find_shift(values, LAST) is None


def test_december_turning_into_january_is_no_change_of_unit():
    values = np.full((N_WINDOWS, SIZE), 12.0)
    values[-1, 50:] = 1
    assert find_shift(values, LAST) is None


def test_extreme_magnitudes_overflow_nothing():
    values = swinging_counts(0) * 1e-300
    values[-1] = 1e300 * swinging_counts(1)[-1]
    assert find_shift(values, LAST) == pytest.approx(600, abs=1)
    assert find_shift(values[::-1], LAST) is None
