import numpy as np
import plain
import pytest
from river import checks, compose, linear_model, preprocessing, tree
from sklearn.linear_model import Perceptron, SGDClassifier
from sklearn.metrics import roc_auc_score
from streams import DAY, untidy

import belated
from belated.features.step import SCORE
from belated.interop.river import OB, OOB, ODaSC


@pytest.mark.parametrize(
    ("model", "check"),
    [
        pytest.param(model, check, id=f"{type(model).__name__}-{check.__name__}")
        for model in (OB(n_trees=3), OOB(n_trees=3), ODaSC(n_trees=3))
        for check in checks.yield_checks(model)
    ],
)
def test_rivers_checks(model, check):
    check(model.clone())


def test_with_no_delay_the_river_form_scores_as_the_replay_does():
    X, _, event_time = belated.generate(1_000, n_features=8)
    model, time, labels, scores = OOB(seed=3), np.arange(1_000.0), np.isfinite(event_time), []
    for row, label in zip(X, labels, strict=True):
        scores.append(model.predict_proba_one(dict(enumerate(row)))[True])
        model.learn_one(dict(enumerate(row)), label)
    assert scores == belated.replay(belated.OOB(seed=3), X, time, np.where(labels, time, np.nan), wait=0).score.tolist()


def test_a_feature_that_appears_late_is_learnt():
    model, random = ODaSC(), np.random.default_rng(0)
    for step in range(600):
        label = random.random() < 0.3
        model.learn_one({"noise": random.normal()} | ({"word": "ab"[label]} if step > 200 else {}), label)
    assert [model.predict_one({"word": word}) for word in "ab"] == [False, True]


def test_a_river_model_is_replayed_under_the_schedule_and_left_unchanged():
    X, time, event_time = untidy(0, 600)
    rows = [{name: cell for name, cell in row.items() if cell == cell} for row in X.to_dict("records")]
    words = compose.Select("shop") | preprocessing.OneHotEncoder()
    model = (words + compose.Discard("shop")) | linear_model.LogisticRegression()
    result, expected = belated.replay(model, X.fillna({"shop": "none"}), time, event_time), []
    for item, role, _ in plain.turns(time, event_time, 15 * DAY):
        if role == SCORE:
            expected.append(model.predict_proba_one({"shop": "none"} | rows[item])[True])
        else:
            model.learn_one({"shop": "none"} | rows[item], bool(role))
    np.testing.assert_allclose(result.score, expected)


@pytest.mark.parametrize(
    "model", [SGDClassifier("log_loss", alpha=0.05, random_state=0), Perceptron(), tree.HoeffdingTreeClassifier()]
)
def test_other_models_learn_in_a_replay(model):
    stream = belated.generate(1_200, event_rate=0.3, median_delay="1d", gap="4h")
    assert roc_auc_score(np.isfinite(stream.event_time)[400:], belated.replay(model, *stream).score[400:]) > 0.65
    assert not hasattr(model, "classes_")
