import numpy as np
import pandas as pd
import plain
import pytest
from river import forest, imblearn, linear_model, preprocessing
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import SGDClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import belated
from belated import Item, Label
from belated.features.step import SCORE
from belated.learners.foreign.recipes import Recipe

DAY = 86_400.0


def recorder(calls):
    """A class, since each run takes a copy of an instance."""

    class Recorder:
        threshold = 0.2

        def score(self, item):
            calls.append(item)
            return 0.3

        def learn(self, item, label):
            calls.append((item.id, label))
            return 0.75 if label.is_presumed else None

    return Recorder


def test_a_learner_sees_ids_times_and_corrections_in_time_order():
    calls = []
    X = pd.DataFrame({"amount": [4.0, 1.0, np.nan, 3.0], "shop": ["NORTH", "north", "south", "east"]})
    time = np.array([40, 0, 1, 2]) * DAY
    event_time = np.array([np.nan, 20, 3, 4]) * DAY
    result = belated.replay(
        recorder(calls),
        X,
        time,
        event_time,
        "10d",
        outcome=[None, "bad", "bad", "paid"],
        positive="bad",
        ids=["d", "a", "b", "c"],
    )
    assert calls == [
        Item("a", 0.0, {"amount": 1.0, "shop": "north"}),
        Item("b", DAY, {"shop": "south"}),
        Item("c", 2 * DAY, {"amount": 3.0, "shop": "east"}),
        ("b", Label(True, 3 * DAY, is_presumed=False, corrects=False)),
        ("c", Label(False, 4 * DAY, is_presumed=False, corrects=False)),
        ("a", Label(False, 10 * DAY, is_presumed=True, corrects=False)),
        ("a", Label(True, 20 * DAY, is_presumed=False, corrects=True)),
        Item("d", 40 * DAY, {"amount": 4.0, "shop": "north"}),
    ]
    np.testing.assert_array_equal(result.doubt, [np.nan, 0.25, np.nan, np.nan])
    assert result.flag.all()


def test_a_retraction_corrects_an_event():
    calls = []
    time = np.array([0, 2, 9]) * DAY
    belated.replay(recorder(calls), [[0.0]] * 3, time, [DAY, None, None], retracted=[5 * DAY, None, None])
    assert [call for call in calls if not isinstance(call, Item)] == [
        (0, Label(True, DAY, is_presumed=False, corrects=False)),
        (0, Label(False, 5 * DAY, is_presumed=False, corrects=True)),
    ]


def test_evaluate_shows_a_learner_the_frames_ids_and_nothing_early():
    calls = []
    X, time, event_time = belated.generate(1_200, n_features=8, event_rate=0.3, gap="4h")
    ids = [f"order {row}" for row in range(len(X))]
    frame = pd.DataFrame(X).assign(id=ids, time=time, event_time=event_time, shop=["a", "b", "c"] * 400)
    belated.evaluate(frame.sample(frac=1, random_state=0), recorder(calls), wait="15d")
    seen = [(call.id, SCORE) if isinstance(call, Item) else (call[0], call[1].is_positive) for call in calls]
    assert seen == [(ids[item], role) for item, role, _ in plain.turns(time, event_time, 15 * DAY)]
    assert [calls[row].features["shop"] for row in range(3)] == ["a", "b", "c"]


def test_a_batch_classifier_is_refitted_on_the_latest_labels_known():
    fits = []

    class Spy:
        def fit(self, X, y):
            fits.append((X, y))
            self.n_fits_ = len(fits)

        def predict(self, X):
            return np.zeros(len(X))

        def predict_proba(self, X):
            return np.full((len(X), 2), self.n_fits_ / 1_000)

    X, time, event_time = belated.generate(900, n_features=8, event_rate=0.3, gap="4h")
    score = belated.replay(Spy(), X, time, event_time).score
    assert 10 < len(fits) < 60
    for number, (rows, labels) in enumerate(fits, start=1):
        now = time[np.argmax(score == number / 1_000)]
        is_labelled = (time + 15 * DAY < now) | (event_time < now)
        expected = dict(zip(X[is_labelled, 0], event_time[is_labelled] < now, strict=True))
        assert dict(zip(rows[:, 0], labels, strict=True)) == expected


def test_a_pipeline_of_incremental_steps_is_updated_step_by_step():
    X, time, event_time = belated.generate(120, n_features=8, event_rate=0.4)
    labels = np.isfinite(event_time)
    model = make_pipeline(StandardScaler(), SGDClassifier("log_loss", alpha=0.1, random_state=0))
    score = belated.replay(model, X * 100, time, np.where(labels, time, np.nan), wait=0).score
    scaler, classifier = model
    for row in range(len(X) - 1):
        values = X[[row]] * 100
        classifier.partial_fit(scaler.partial_fit(values).transform(values), [int(labels[row])], classes=[0, 1])
    assert score[-1] == pytest.approx(model.predict_proba(X[-1:] * 100)[0, 1])


def test_seeds_and_settings_reach_the_parts_of_a_copy():
    sampler = imblearn.RandomUnderSampler(linear_model.LogisticRegression(), {False: 0.5, True: 0.5})
    pipeline = preprocessing.StandardScaler() | sampler
    made = Recipe("river", pipeline).make(7, {"RandomUnderSampler__classifier__l2": 0.5})["RandomUnderSampler"]
    assert (made.seed, made.classifier.l2) == (7, 0.5)
    assert (sampler.seed, sampler.classifier.l2) == (None, 0.0)
    assert Recipe("scikit", make_pipeline(StandardScaler(), SGDClassifier())).make(7)[-1].random_state == 7
    assert Recipe("own", belated.ODaSC(n_trees=5)).make(7, {"decay": 0.9}) == belated.ODaSC(
        n_trees=5, decay=0.9, seed=7
    )
    assert Recipe("factory", lambda seed: SGDClassifier(random_state=seed + 1)).make(7).random_state == 8


def test_evaluate_takes_instances_classes_and_functions_and_flags_them_by_the_budget():
    def batch():
        return LinearDiscriminantAnalysis()

    X, time, event_time = belated.generate(800, n_features=8, event_rate=0.3, gap="8h")
    frame = pd.DataFrame(X).assign(time=time, event_time=event_time)
    result = belated.evaluate(frame, [linear_model.LogisticRegression, batch, "OOB"], wait="15d", budget=0.5)
    assert list(result["models"]) == ["logisticregression", "batch", "oob"]
    assert (result.predictions("batch")["score"] == belated.replay(batch, X, time, event_time).score).all()
    assert result.predictions("batch")["flag"].mean() == pytest.approx(0.5, abs=0.12)
    ensemble = forest.ARFClassifier(n_models=2, seed=0)  # which is a list too
    assert list(belated.evaluate(frame, ensemble, wait="15d")["models"]) == ["arfclassifier"]


@pytest.mark.parametrize(
    ("score", "learn", "message"),
    [
        (lambda *_: 1.5, lambda *_: None, "gave 1.5 as a score, for the item 0"),
        (lambda *_: np.nan, lambda *_: None, "gave nan as a score"),
        (lambda *_: 0.5, lambda *_: "sure", "gave 'sure' as a label's confidence"),
        (lambda *_: 1 / 0, lambda *_: None, r"raised ZeroDivisionError at line \d+ of test_foreign.py"),
    ],
)
def test_a_learners_faults_are_named(score, learn, message):
    with pytest.raises(belated.InputError, match=message):
        belated.replay(type("Faulty", (), {"score": score, "learn": learn}), [[0], [1]], [0, 20 * DAY], [None, None])
