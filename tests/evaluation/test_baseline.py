import numpy as np
import pandas as pd
import pytest
from scipy.stats import percentileofscore
from streams import untidy

from belated.evaluation.baseline import best_single_feature, size_rule
from belated.stream.reading import as_history


def test_the_size_rule_flags_the_top_of_the_last_500():
    size = np.random.default_rng(0).geometric(0.1, 900).astype(float)
    ranks = np.array([percentileofscore(size[max(0, i - 500) : i], size[i], "mean") for i in range(1, 900)])
    assert (size_rule(size, "la").flag[1:] == (ranks.round(9) > 60)).all()


def test_it_finds_the_feature_and_its_direction():
    random = np.random.default_rng(0)
    X, time = pd.DataFrame(random.normal(size=(2_000, 3)), columns=["a", "b", "c"]), np.arange(2_000.0)
    X["shop"] = random.choice(list("pqrst"), 2_000)
    for had_event, description in [(X["b"] < -1, "low b"), (X["shop"] == "q", "high event rate of shop")]:
        baseline = best_single_feature(as_history(X, time, np.where(had_event, time + 20, np.nan)))
        assert baseline.description == description
        assert baseline.flag[had_event][50:].all()


@pytest.mark.parametrize("seed", range(3))
def test_its_choice_does_not_look_ahead(seed):
    X, time, event_time = untidy(seed)
    whole = best_single_feature(as_history(X, time, event_time))
    for cut in (40, 200, 900):
        known = np.where(event_time < time[cut - 1], event_time, np.nan)
        part = best_single_feature(as_history(X[:cut], time[:cut], known[:cut]))
        assert (part.score == whole.score[:cut]).all()
