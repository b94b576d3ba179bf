import numpy as np
import pytest

import belated


@pytest.mark.parametrize("delay", ["lognormal", "exponential", "pareto", "fixed"])
def test_the_generator_keeps_its_rate_and_median_delay(delay):
    _, time, event_time = belated.generate(40_000, event_rate=0.2, delay=delay, median_delay="2h")
    assert np.isfinite(event_time).mean() == pytest.approx(0.2, abs=0.01)
    assert np.nanmedian(event_time - time) == pytest.approx(7_200, rel=0.06)


def test_abrupt_drift_swaps_the_causes_halfway():
    X, _, event_time = belated.generate(20_000, drift="abrupt")
    early, late = (X[half][np.isfinite(event_time[half])].mean(axis=0) for half in np.split(np.arange(20_000), 2))
    assert min(early[1], late[4]) > 0.4
    assert max(abs(early[4]), abs(late[1])) < 0.1
