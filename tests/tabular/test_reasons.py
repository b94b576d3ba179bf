import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from tables import customers, split

from belated import IMLEnsemble
from belated.tabular.reasons import MOST_REASONS, OTHERS_NAME


@pytest.mark.parametrize(("n_rows", "seed"), [(400, 0), (400, 1), (2_000, 2)])
def test_the_importances_name_the_true_columns(n_rows, seed):
    X, y = split(customers(n_rows, seed))
    importances = pd.Series(IMLEnsemble().fit(X, y).feature_importances_, X.columns)
    assert set(importances.nlargest(3).index) == {"spend", "calls", "plan"}
    assert importances.sum() == pytest.approx(1)
    assert importances.nlargest(3).sum() > 0.7


def test_columns_that_matter_only_together_are_found():
    X = np.random.default_rng(0).normal(size=(1_600, 10))
    model = IMLEnsemble().fit(X, X[:, 3] * X[:, 7] > 0.3)
    assert set(np.argsort(model.feature_importances_)[-2:]) == {3, 7}


def test_the_reasons_follow_the_true_effects_and_sum_to_the_log_odds():
    model = IMLEnsemble().fit(*split(customers(2_000)))
    X, _ = split(customers(200, seed=1))
    reasons = pd.DataFrame(model.reasons(X))
    for name, effect in {"spend": X.spend, "calls": -X.calls, "plan": X.plan == "trial"}.items():
        assert np.corrcoef(reasons[name], effect)[0, 1] > 0.9
    assert reasons[["u", "v", "w", "shop"]].std().max() < reasons[["spend", "calls", "plan"]].std().min() / 3
    assert np.ptp(logit(model.predict_proba(X)[:, 1]) - reasons.sum(axis=1)) < 1e-9


def test_the_reasons_are_near_the_shapley_values_by_every_order():
    random = np.random.default_rng(0)
    X = random.normal(size=(301, 3))
    model = IMLEnsemble().fit(X, random.random(301) < expit(X[:, 0] + X[:, 1] * X[:, 2] - 1))
    shapley = np.zeros((20, 3))
    for order in itertools.permutations(range(3)):
        rows = np.tile(np.median(X, axis=0), (20, 1))
        for column in order:
            before = logit(model.predict_proba(rows)[:, 1])
            rows[:, column] = X[:20, column]
            shapley[:, column] += (logit(model.predict_proba(rows)[:, 1]) - before) / 6
    assert abs(pd.DataFrame(model.reasons(X[:20])).to_numpy() - shapley).mean() < 0.2 * abs(shapley).mean()


def test_a_wide_table_tells_its_most_important_columns_apart():
    X = np.random.default_rng(0).normal(size=(300, 60))
    model = IMLEnsemble().fit(X, X[:, 41] + X[:, 5] > 1)
    reasons = model.reasons(X[:20])
    assert (set(list(reasons)[:2]), list(reasons)[MOST_REASONS:]) == ({"x41", "x5"}, [OTHERS_NAME])
    assert np.ptp(logit(model.predict_proba(X[:20])[:, 1]) - sum(reasons.values())) < 1e-6
