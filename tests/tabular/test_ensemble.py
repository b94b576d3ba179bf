import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import f1_score, roc_auc_score

from belated import IMLEnsemble, InputError
from belated.tabular.boosted_trees import BoostedTrees
from belated.tabular.extra_trees import ExtraTrees
from belated.tabular.smooth import Kernel, Linear
from belated.tabular.training import Training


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
        return kind.fit(Training(x, y, weights, np.arange(80)), np.random.RandomState(0))

    refits = [fit(np.where(np.arange(80) == row, 1e-9, 1))[0].score(x[[row]])[0] for row in range(80)]
    member, held_out = fit(np.ones(80))
    assert abs(held_out - refits).mean() < 0.33 * abs(member.score(x) - refits).mean()


@pytest.mark.parametrize("kind", [Kernel, Linear])
def test_a_group_is_held_out_as_in_a_refit_without_it(kind):
    random = np.random.default_rng(0)
    groups = np.arange(120) % 10
    x = random.normal(size=(10, 5))[groups] + 0.5 * random.normal(size=(120, 5))
    y = random.random(120) < 0.2 + 0.6 * (groups % 2)

    def fit(weights):
        return kind.fit(Training(x, y, weights, groups), np.random.RandomState(0))

    refits = np.empty(120)
    for group in range(10):
        refits[groups == group] = fit(np.where(groups == group, 1e-9, 1))[0].score(x[groups == group])
    member, held_out = fit(np.ones(120))
    assert abs(held_out - refits).mean() < 0.5 * abs(member.score(x) - refits).mean()


@pytest.mark.parametrize("n_rows", [1, 7, 500])
def test_rows_that_go_down_the_trees_together_reach_their_own_leaves(n_rows):
    x = np.random.default_rng(0).normal(size=(600, 4))
    forest, _ = ExtraTrees.fit(
        Training(x[:100], x[:100, 0] > x[:100, 1], np.ones(100), np.arange(100)), np.random.RandomState(0)
    )

    def leaf(node, row):
        feature, value, left = forest.nodes[int(node)]
        return leaf(left + (row[int(feature)] > value), row) if left else value

    totals = [sum(leaf(root, row) for root in forest.roots) for row in x[-n_rows:]]
    shares = (np.array(totals) + 0.5) / (len(forest.roots) + 1)
    np.testing.assert_allclose(expit(forest.score(x[-n_rows:])), 0.02 + 0.96 * shares)


def test_boosting_joins_on_a_larger_table_and_is_as_good_as_scikit_learns():
    x = np.random.default_rng(0).normal(size=(8_000, 8))
    y = np.random.default_rng(1).random(8_000) < expit(3 * np.sin(4 * x[:, 0]) + 2 * (x[:, 1] * x[:, 2] > 0) - 3)
    scorer = IMLEnsemble().fit(x[:3_000], y[:3_000]).scorers_[1]
    ours = scorer.members["boosting"].score(scorer.encoder.transform(x[3_000:]))
    peer = HistGradientBoostingClassifier(random_state=0).fit(x[:3_000], y[:3_000]).decision_function(x[3_000:])
    assert roc_auc_score(y[3_000:], ours) > roc_auc_score(y[3_000:], peer) - 0.01
    assert "boosting" not in IMLEnsemble().fit(x[:500], y[:500]).scorers_[1].members


def test_boosted_trees_follow_the_rows_that_weigh_more():
    x = np.random.default_rng(0).normal(size=(2_000, 2))
    is_trusted = np.arange(2_000) % 2 == 0
    y = (x[:, 0] > 0) == is_trusted
    weights = np.where(is_trusted, 1.8, 0.2)
    member, _ = BoostedTrees.fit(Training(x, y, weights, np.arange(2_000)), np.random.RandomState(0))
    # On either side, the trusted rows hold nine tenths of the weight.
    chance = expit(member.score(x))
    assert chance[x[:, 0] > 0].mean() == pytest.approx(0.9, abs=0.03)
    assert chance[x[:, 0] < 0].mean() == pytest.approx(0.1, abs=0.03)


def test_several_classes_get_calibrated_chances():
    random = np.random.default_rng(0)
    x = random.normal(size=(7_000, 4))
    truth = softmax(np.column_stack([1.5 * x[:, 0] - 1, x[:, 1] ** 2 - 2.5, -1.5 * x[:, 0] - 2, 0 * x[:, 0]]), axis=1)
    labels = np.array(list("abcd"))[(random.random((7_000, 1)) > truth.cumsum(axis=1)).sum(axis=1)]
    model = IMLEnsemble().fit(x[:2_000], labels[:2_000])
    chances = model.predict_proba(x[2_000:])
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    for given, real in zip(chances.T, truth[2_000:].T, strict=True):
        assert np.mean([abs(given[rows].mean() - real[rows].mean()) for rows in np.split(given.argsort(), 10)]) < 0.03
    assert (model.predict(x[2_000:]) == model.classes_[chances.argmax(axis=1)]).all()
    assert pd.DataFrame(model.reasons(x[:50], label="b")).std().idxmax() == "x1"
    with pytest.raises(InputError, match="label must be one of"):
        model.reasons(x[:50])
    with pytest.raises(InputError, match="for two classes"):
        IMLEnsemble(miss_cost=3).fit(x[:200], labels[:200])
