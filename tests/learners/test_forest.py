import pickle

import numpy as np
import plain
import pytest
from river.tree import HoeffdingTreeClassifier

import belated
from belated.data.features import FeatureSpec
from belated.features.step import SCORE
from belated.learners.bagging.forest import Forest, vote


def sample(n, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, 10)) * np.arange(1, 11)
    chance = 1 / (1 + np.exp(-3 * np.where(X[:, 0] > 0, 1 + X[:, 9] / 10, -1 - X[:, 1] / 2)))
    return X, (random.random(n) < chance).astype(int), random.poisson(2.0, n).astype(float)


def predict_then_learn(X, y, weights, max_leaves=256):
    rows = plain.pad(np.repeat(X, 2, axis=0))
    forest = Forest(1, rows.shape[1], max_leaves)
    turns, ballots = plain.turns_of_roles(np.c_[np.full(len(y), SCORE), y].ravel()), forest.ballots(len(y))
    forest.run(range(1), turns, rows, np.c_[np.ones(len(y)), weights].reshape(1, -1), ballots)
    return vote(ballots, len(y)), forest


@pytest.mark.parametrize(("seed", "missing"), [(0, 0.0), (1, 0.15)])
def test_a_tree_matches_the_plain_version(seed, missing):
    X, y, weights = sample(3_000, seed)
    X[:, 3], X[:, 4] = 7.0, X[:, 4] > 0
    X[np.random.default_rng(seed).random(X.shape) < missing] = np.nan
    tree, expected = plain.Tree(), []
    for x, label, weight in zip(X.tolist(), y, weights, strict=True):
        expected.append(tree.predict(x))
        if weight:
            tree.learn(x, label, weight)
    scores, forest = predict_then_learn(X, y, weights)
    assert forest.n_leaves[0] == tree.n_leaves() > 2
    np.testing.assert_allclose(scores, expected, atol=1e-4)


def test_a_tree_agrees_with_rivers():
    X, y, weights = sample(6_000, 2)
    tree, expected = HoeffdingTreeClassifier(), []
    for x, label, weight in zip(X.tolist(), y.tolist(), weights, strict=True):
        expected.append(tree.predict_proba_one(dict(enumerate(x))).get(1, 0.0))
        if weight:
            tree.learn_one(dict(enumerate(x)), label, w=weight)
    scores, forest = predict_then_learn(X, y, weights)
    ours, theirs = forest.nodes[0][forest.nodes[0]["left"] > 0], tree.to_dataframe().dropna(subset="threshold")
    assert len(ours) > 5
    splits = [sorted(zip(each["feature"], each["threshold"], strict=True)) for each in (ours, theirs)]
    np.testing.assert_allclose(*splits)
    # River treats a young leaf's empty and constant classes differently, which can tip its choice of predictor.
    assert np.mean(abs(scores - expected) < 0.02) > 0.8


def test_a_full_tree_stops_growing_and_keeps_learning():
    X, y, weights = sample(20_000, 3)
    scores, forest = predict_then_learn(X, y, weights, max_leaves=3)
    assert forest.n_leaves[0] == 3 < predict_then_learn(X, y, weights)[1].n_leaves[0]
    assert np.mean((scores > 0.5)[-2_000:] == y[-2_000:]) > 0.8


@pytest.mark.parametrize("max_leaves", [2, 5, 9, 256])
def test_a_long_step_grows_the_tree_that_single_turns_do(max_leaves):
    X, y, weights = sample(8_000, 4)
    scores, forest = predict_then_learn(X, y, 3 * weights, max_leaves)
    rows, one_by_one, expected = plain.pad(X), Forest(1, 12, max_leaves), []
    for row, label, weight in zip(rows, y, 3 * weights, strict=True):
        ballots, turns = one_by_one.ballots(1), plain.turns_of_roles([SCORE, label])
        one_by_one.run(range(1), turns, np.array([row, row]), np.array([[1, weight]]), ballots)
        expected += vote(ballots, 1).tolist()
    assert forest.n_leaves[0] == max_leaves or forest.n_leaves[0] > 16
    assert scores.tolist() == expected
    assert forest.nodes.tobytes() == one_by_one.nodes.tobytes()


def test_a_wide_row_takes_several_products():
    random = np.random.default_rng(5)
    y = np.arange(150) % 2
    X = random.normal(size=(150, 140)) * (1 + 0.1 * y[:, None]) + 0.1 * y[:, None]
    tree, expected = plain.Tree(), []
    for x, label in zip(X.tolist(), y, strict=True):
        expected.append(tree.predict(x))
        tree.learn(x, label, 1.0)
    np.testing.assert_allclose(predict_then_learn(X, y, np.ones(150))[0], expected, atol=1e-6)


@pytest.mark.parametrize("send", [lambda learner: learner.arrays()["blocks"], pickle.dumps], ids=["saved", "pickled"])
def test_what_a_free_slot_held_before_does_not_leave_the_process(send):
    learner = belated.OB(n_trees=2, max_leaves=4).start(FeatureSpec(("x",), (False,)), 1.0)
    stale = np.float64(1234.5678)
    learner.forest.blocks.view(np.float64)[:, 1:] = stale
    assert stale.tobytes() not in bytes(send(learner))
