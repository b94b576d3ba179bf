import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import f1_score, roc_auc_score

from belated import IMLEnsemble
from belated.tabular.smooth import Kernel, Linear


def customers(n, seed):
    """A raw table, its labels and their true chances."""
    random = np.random.default_rng(seed)
    spend, shop, gap = random.normal(size=n), random.integers(0, 60, n), random.random(n) < 0.2
    plan = random.choice(["basic", "plus", "trial"], n)
    chance = expit(-3.5 + 1.2 * spend + 1.5 * (plan == "trial") + 1.5 * gap + 1.5 * (shop >= 48))
    X = pd.DataFrame({"spend": np.exp(2 * spend), "age": np.where(gap, np.nan, random.normal(size=n)), "plan": plan})
    return (
        X.assign(shop=[f"s{each}" for each in shop], ref=[f"{seed}-{row}" for row in range(n)]),
        random.random(n) < chance,
        chance,
    )


X, Y, _ = customers(2_000, 0)
TEST, TRUTH, CHANCE = customers(6_000, 1)


@pytest.fixture(scope="module")
def model():
    return IMLEnsemble().fit(X, Y)


def test_raw_columns_give_calibrated_chances_near_the_truth(model):
    chance = model.predict_proba(TEST)[:, 1]
    assert roc_auc_score(TRUTH, chance) > roc_auc_score(TRUTH, CHANCE) - 0.05
    assert np.mean([abs(chance[rows].mean() - CHANCE[rows].mean()) for rows in np.split(chance.argsort(), 10)]) < 0.025


def test_the_threshold_is_near_the_best_for_f1(model):
    chance = model.predict_proba(TEST)[:, 1]
    best = max(f1_score(TRUTH, chance > threshold) for threshold in np.linspace(0.05, 0.6, 23))
    assert f1_score(TRUTH, model.predict(TEST)) > best - 0.02


def test_a_single_row_with_gaps_and_a_new_category_is_scored(model):
    row = pd.DataFrame({"spend": [None], "age": [None], "plan": ["gold"], "shop": [None], "ref": [7]})
    assert 0 < model.predict_proba(row)[0, 1] < 1


def test_costs_and_goals_move_the_threshold(model):
    assert IMLEnsemble(miss_cost=9).fit(X, Y).threshold_ == pytest.approx(0.1)
    assert IMLEnsemble(threshold="gmean").fit(X, Y).threshold_ == pytest.approx(Y.mean(), abs=0.02)


def test_weights_decide_between_two_rules():
    random = np.random.default_rng(0)
    x, trusted = random.normal(size=(600, 2)), np.arange(600) < 300
    y = np.where(trusted, x[:, 0] > 1, x[:, 0] < -1)
    for weights, sign in ((np.where(trusted, 20, 1), 1), (np.where(trusted, 0, 1), -1)):
        chance = IMLEnsemble().fit(x, y, weights).predict_proba([[1.5 * sign, 0], [-1.5 * sign, 0]])[:, 1]
        assert chance[0] > 0.7 > 0.3 > chance[1]


def test_neighbourhood_weights_change_the_fit_and_keep_it_sound(model):
    chance = IMLEnsemble(neighbourhood_weights=True).fit(X, Y).predict_proba(TEST)[:, 1]
    assert 0.95 < np.corrcoef(chance, model.predict_proba(TEST)[:, 1])[0, 1] < 0.99999


def test_the_nearest_rows_are_of_their_class_and_include_the_row_itself():
    numbers = X[["spend", "age"]][:300]
    found = IMLEnsemble().fit(numbers, Y[:300], np.arange(300) >= 10).nearest_rows(numbers[10:], 2)
    assert Y[found.positives].all()
    assert not Y[found.negatives].any()
    assert (np.where(Y[10:300], found.positives[:, 0], found.negatives[:, 0]) == np.arange(10, 300)).all()
    assert (np.diff(found.positive_distances) >= 0).all()


@pytest.mark.parametrize("kind", [Kernel, Linear])
def test_leverages_give_the_scores_of_a_refit_without_the_row(kind):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(80, 5)), np.arange(80) % 2 == 0
    x[:, 0] += y

    def fit(weights):
        return kind.fit(x, y, weights, np.random.RandomState(0))

    refits = [fit(np.where(np.arange(80) == row, 1e-9, 1))[0].score(x[[row]])[0] for row in range(80)]
    member, held_out = fit(np.ones(80))
    assert abs(held_out - refits).mean() < 0.33 * abs(member.score(x) - refits).mean()
