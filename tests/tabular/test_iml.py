import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_classification
from sklearn.neighbors import KNeighborsClassifier, NeighborhoodComponentsAnalysis
from sklearn.svm import SVC

from belated import LMNN, IMLClassifier

X, Y = make_classification(400, 10, weights=[0.85], random_state=0)
TRAIN, LABELS, TEST = X[:300], Y[:300], X[300:]


def plain_iml(queries, ratio):
    """The three steps, with scikit-learn's kNN."""
    points, test, selected = TRAIN, TEST, list(range(300))
    for passes in range(1, 9):
        metric = LMNN(init="scaled", max_iter=4).fit(points[selected], LABELS[selected])
        points, test = metric.transform(points), metric.transform(test)
        distances = cdist(test, points) if queries else cdist(points, points) + np.diag(np.full(300, np.inf))
        near = [np.argsort(np.where(label == LABELS, distances, np.inf))[:, :5] for label in (0, 1)]
        previous, selected = selected, np.unique(near)
        if passes > 1 and np.isin(selected, previous).mean() >= ratio:
            break
    return passes, selected, KNeighborsClassifier(3).fit(points[selected], LABELS[selected]).predict_proba(test)


@pytest.mark.parametrize(("queries", "ratio"), [(False, 0.8), (True, 0.8), (True, 1.0)])
def test_it_matches_the_plain_steps(queries, ratio):
    model = IMLClassifier(matching_ratio=ratio).fit(TRAIN, LABELS)
    model = model.for_queries(TEST) if queries else model
    passes, selected, chances = plain_iml(queries, ratio)
    assert (model.n_iter_, len(model.matching_ratios_)) == (passes, passes - 1)
    assert model.selected_.tolist() == selected.tolist()
    np.testing.assert_allclose(model.predict_proba(TEST), chances)


def test_the_papers_form_leaves_the_model_as_it_was():
    model = IMLClassifier().fit(TRAIN, LABELS)
    before = model.predict_proba(TEST)
    assert len(model.for_queries(TEST[:2]).selected_) <= 20
    assert (model.predict_proba(TEST) == before).all()


def test_the_metric_and_the_classifier_can_be_swapped():
    model = IMLClassifier(metric_learner=NeighborhoodComponentsAnalysis(3, max_iter=5), classifier=SVC(C=10))
    model.fit(TRAIN, LABELS)
    points = TEST
    for metric in model.metrics_:
        points = metric.transform(points)
    assert (model.predict(TEST) == model.classifier_.predict(points)).all()
    assert model.classifier_.shape_fit_ == (len(model.selected_), 3)
