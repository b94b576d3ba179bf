import pickle
import tracemalloc

import numpy as np
import pytest
from scipy.optimize import OptimizeResult, approx_fprime
from scipy.spatial.distance import cdist, mahalanobis
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from belated import LMNN, InputError
from belated.tabular.margin import MarginLoss
from belated.tabular.neighbours import nearest


def plain_loss(X, y, components, k, mu, weights):
    before, after = cdist(X, X), cdist(X @ components.T, X @ components.T, "sqeuclidean")
    total = 0.0
    for anchor in range(len(X)):
        own_class = [row for row in np.argsort(before[anchor], kind="stable") if y[row] == y[anchor] and row != anchor]
        for target in own_class[:k]:
            push = np.maximum(1 + after[anchor, target] - after[anchor, y != y[anchor]], 0).sum()
            total += weights[anchor] * ((1 - mu) * after[anchor, target] + mu * push)
    return total


def problem(seed):
    random = np.random.default_rng(seed)
    y = random.permutation(np.repeat([0, 1, 2, 3], [1, 3, 20, 37]))
    return random.normal(size=(61, 5)), y, random.normal(size=(3, 5)), random.integers(0, 3, 61)


@pytest.mark.parametrize("seed", range(4))
def test_the_loss_is_the_definitions_and_its_gradient_matches_finite_differences(seed):
    X, y, components, weights = problem(seed)
    loss = MarginLoss(X, y, 3, 0.3, weights)
    value, gradient = loss(components)
    assert value == pytest.approx(plain_loss(X, y, components, 3, 0.3, weights))
    differences = approx_fprime(components.ravel(), lambda flat: loss(flat.reshape(3, 5))[0], 1e-7)
    np.testing.assert_allclose(gradient.ravel(), differences, rtol=1e-4, atol=1e-3)


def test_the_loss_is_right_across_tiles():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(300, 400)), random.integers(0, 3, 300)
    expected = plain_loss(X, y, np.eye(400) / 20, 2, 0.5, np.ones(300))
    assert MarginLoss(X, y, 2, 0.5, np.ones(300))(np.eye(400) / 20)[0] == pytest.approx(expected)


def test_nearest_matches_a_full_sort():
    X = np.random.default_rng(0).integers(0, 3, (203, 400)).astype(float)
    distances = cdist(X, X) + np.diag(np.full(203, np.inf))
    found, found_distances = nearest(X, X, 7, np.arange(203))
    assert (found == np.argsort(distances, kind="stable")[:, :7]).all()
    np.testing.assert_allclose(found_distances, np.sort(distances)[:, :7])


@pytest.mark.parametrize("n_components", [None, 2])
def test_it_reports_its_loss_and_helps_knn(n_components):
    X, y = load_wine(return_X_y=True)
    model = LMNN(n_components=n_components).fit(X, y)
    assert model.loss_ == pytest.approx(plain_loss(X, y, model.components_, 3, 0.5, np.ones(len(X))))
    knn = KNeighborsClassifier(3)
    assert cross_val_score(make_pipeline(model, knn), X, y).mean() > 0.93 > 0.75 > cross_val_score(knn, X, y).mean()


def test_its_distances_are_those_of_its_mahalanobis_matrix():
    X, y = load_wine(return_X_y=True)
    model = LMNN(n_components=4).fit(X, y)
    pairs = X[:20].reshape(10, 2, 13)
    expected = np.array([mahalanobis(u, v, model.get_mahalanobis_matrix()) for u, v in pairs])
    np.testing.assert_allclose(model.pair_distance(pairs), expected)
    np.testing.assert_allclose(model.pair_score(pairs.tolist()), -expected)
    after_the_map = KNeighborsClassifier().fit(model.transform(X[::2]), y[::2]).predict(model.transform(X[1:40:2]))
    metric = pickle.loads(pickle.dumps(model.get_metric()))
    model.fit(X[:, :5], y)
    np.testing.assert_allclose([metric(u, v, squared=True) for u, v in pairs], expected**2)
    assert (KNeighborsClassifier(metric=metric).fit(X[::2], y[::2]).predict(X[1:40:2]) == after_the_map).all()
    with pytest.raises(InputError, match=r"\(n_pairs, 2, 5\)"):
        model.pair_distance(pairs)


def test_the_search_begins_at_the_start_that_is_asked_for(monkeypatch):
    def stay(objective, start, **_):
        return OptimizeResult(x=start, fun=objective(start)[0], nit=0)

    monkeypatch.setattr("belated.tabular.margin.minimize", stay)
    X, y = load_wine(return_X_y=True)
    given = np.random.default_rng(0).normal(size=(3, 13))
    discriminants = LinearDiscriminantAnalysis().fit(X, y).scalings_.T
    for init, n_components, expected in [
        ("identity", 4, np.eye(4, 13)),
        ("pca", 4, PCA(4).fit(X).components_),
        ("lda", 3, np.vstack([discriminants, np.zeros(13)])),
        (given, None, given),
        ("auto", 2, discriminants),
        ("auto", 3, PCA(3).fit(X).components_),
        ("auto", None, np.eye(13)),
    ]:
        np.testing.assert_allclose(
            LMNN(init=init, n_components=n_components).fit(X, y).components_, expected, atol=1e-6
        )


@pytest.mark.parametrize("init", ["identity", "pca", "random"])
def test_each_full_start_reaches_the_minimum(init):
    X, y = load_wine(return_X_y=True)
    X = np.c_[X, np.ones(len(X))]
    assert LMNN(init=init).fit(X, y).loss_ == pytest.approx(LMNN().fit(X, y).loss_, rel=0.02)


def test_metric_learns_settings():
    X, y = load_wine(return_X_y=True)
    model = LMNN(regularization=0.75, convergence_tol=0.01, learn_rate=1e-6, min_iter=5, preprocessor=X)
    model.fit(np.arange(len(X)), y)
    assert model.loss_ == pytest.approx(plain_loss(X, y, model.components_, 3, 0.25, np.ones(len(X))))
    assert (model.components_ == LMNN(mu=0.25, tol=0.01).fit(X, y).components_).all()
    assert model.pair_distance([[0, 70]]) == model.pair_distance([X[[0, 70]]])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"init": "covariance"}, "init must be one of"),
        ({"init": np.eye(3)}, "a column for each of the 13 features"),
        ({"init": np.eye(13), "n_components": 2}, "init has 13 rows"),
        ({"init": np.full((2, 13), np.nan)}, "finite"),
        ({"regularization": 2}, "regularization must be"),
        ({"regularization": 0.3, "mu": 0.3}, "Give one"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        LMNN(**settings).fit(*load_wine(return_X_y=True))


def test_sampled_anchors_lose_little_and_no_square_matrix_is_made():
    random = np.random.default_rng(0)
    X = random.normal(size=(6_000, 6))
    y = (X[:, 0] + 0.3 * random.normal(size=6_000) > 1).astype(int)
    full = LMNN(max_anchors=6_000).fit(X, y)
    tracemalloc.start()
    sampled = LMNN(max_anchors=1_500).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * X.nbytes
    assert MarginLoss(X, y, 3, 0.5, np.ones(6_000))(sampled.components_)[0] < 1.1 * full.loss_
