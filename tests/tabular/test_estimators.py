import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from belated import CDDL, LMNN, NSGLP, IMLClassifier, IMLEnsemble, InputError

CLASSIFIERS = [IMLClassifier(), IMLEnsemble(), NSGLP(), CDDL()]


def name(estimator):
    return type(estimator).__name__


def expected_failures(estimator):
    """Those of scikit-learn's own classifier with a tuned threshold."""
    if not isinstance(estimator, IMLEnsemble):
        return {}
    return {
        "check_classifiers_train": "the threshold is not 0.5",
        "check_sample_weight_equivalence_on_dense_data": "a repeated row is not always a weight",
    }


@parametrize_with_checks([LMNN(), *CLASSIFIERS], expected_failed_checks=expected_failures)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def blobs(n_positives, n_negatives, width=4, gap=3.0):
    y = np.repeat([1, 0], [n_positives, n_negatives])
    return np.random.default_rng(0).normal(size=(len(y), width)) + gap * y[:, None], y


def with_idle_columns(X, y):
    return np.c_[X, X[:, 0], np.full(len(X), 0.1)], y


AWKWARD = {
    "a class smaller than k": blobs(2, 30),
    "a class of exactly k": blobs(3, 30),
    "a class of one": blobs(1, 30),
    "two rows": blobs(1, 1),
    "no impostors": blobs(10, 30, gap=1_000),
    "constant and repeated columns": with_idle_columns(*blobs(10, 30)),
    "more columns than rows": blobs(6, 14, width=150),
    "repeated rows": tuple(np.repeat(each, 5, axis=0) for each in blobs(2, 4)),
}


@pytest.mark.parametrize("case", AWKWARD)
@pytest.mark.parametrize("estimator", [LMNN(), *CLASSIFIERS], ids=name)
def test_awkward_tables_work(estimator, case):
    X, y = AWKWARD[case]
    model = clone(estimator).fit(X, y)
    if isinstance(model, LMNN):
        assert np.isfinite(model.transform(X)).all()
        assert model.components_.any()
    else:
        assert roc_auc_score(y, model.predict_proba(X)[:, 1]) >= (0.9 if y.sum() > 1 else 0.5)


@pytest.mark.parametrize("estimator", CLASSIFIERS, ids=name)
def test_a_table_of_constants_gives_one_score(estimator):
    assert np.ptp(clone(estimator).fit(np.ones((20, 3)), np.arange(20) < 5).predict_proba(np.ones((4, 3)))[:, 1]) == 0


@pytest.mark.parametrize("estimator", [LMNN(), *CLASSIFIERS], ids=name)
def test_one_class_or_no_rows_is_a_clear_error(estimator):
    with pytest.raises(InputError, match="only one class"):
        clone(estimator).fit(np.eye(5), ["a"] * 5)
    with pytest.raises(ValueError, match=r"0 sample|no rows"):
        clone(estimator).fit(pd.DataFrame({"x": []}), [])


@pytest.mark.parametrize("estimator", CLASSIFIERS, ids=name)
def test_they_learn_whichever_label_is_rarer_and_ignore_the_batch(estimator):
    X, y = make_classification(600, 8, n_clusters_per_class=1, weights=[0.85], random_state=1)
    labels = np.where(y, "bad", "good")
    model = clone(estimator).fit(X[:400], labels[:400])
    chance = model.predict_proba(X[400:])[:, 0]
    assert model.classes_[model.positive_] == "bad"
    assert roc_auc_score(y[400:], chance) > 0.8
    np.testing.assert_allclose(
        chance, np.concatenate([model.predict_proba(part)[:, 0] for part in np.split(X[400:], 8)])
    )


def test_they_work_in_a_search():
    X, y = blobs(15, 60)
    grid = {"lmnn__n_components": [1, 2], "imlensemble__n_metrics": [2, 3]}
    search = GridSearchCV(make_pipeline(StandardScaler(), LMNN(), IMLEnsemble()), grid, scoring="roc_auc", cv=3)
    assert search.fit(X, y).best_score_ > 0.95
