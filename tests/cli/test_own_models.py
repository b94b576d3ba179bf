import json
import sys

import numpy as np
import pandas as pd
import pytest
from own_models import own_folder
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import belated


@pytest.fixture(scope="module", autouse=True)
def folder(tmp_path_factory):
    with own_folder(tmp_path_factory.mktemp("own")) as folder:
        X, time, event_time = belated.generate(700, n_features=8, event_rate=0.3, gap="8h")
        features = pd.DataFrame(X).add_prefix("x")
        features.assign(time=time, event_time=event_time).to_csv("stream.csv", index=False)
        features.assign(y=np.isfinite(event_time)).to_csv("table.csv", index=False)
        (folder / "own_broken.py").write_text("x = 1\nraise ValueError('no licence')\n")
        (folder / "own_lacking.py").write_text("import no_such_library\n")
        (folder / "own_trap.py").write_text("open('sprung', 'w')\n")
        yield folder


def test_evaluate_judges_own_models_beside_built_in_ones_and_keeps_stdout_clean(cli):
    names = ["own:logistic", "oob", "own:sampled", "own:Talker"]
    arguments = ["evaluate", "stream.csv", "--wait", "15d", *(f"--model={name}" for name in names)]
    first, again, reseeded = (cli.json(*arguments, "--seed", seed)["models"] for seed in (0, 0, 1))
    assert list(first) == names
    assert first["own:logistic"]["auc"] > 0.6
    assert first == again
    assert first["own:sampled"]["auc"] != reseeded["own:sampled"]["auc"]


def test_set_reaches_a_factorys_arguments(cli):
    cli(
        "evaluate",
        "stream.csv",
        "--wait",
        "15d",
        "--model",
        "own:logistic",
        "--set",
        "class_weight=balanced",
        "--predictions",
        "p.csv",
    )
    frame = pd.read_csv("stream.csv")
    model = make_pipeline(StandardScaler(), LogisticRegression(solver="newton-cholesky", class_weight="balanced"))
    expected = belated.replay(model, frame.filter(like="x"), frame.time, frame.event_time)
    np.testing.assert_allclose(pd.read_csv("p.csv").score, expected.score, atol=1e-5)


def test_table_cv_keeps_a_models_ranking_and_sets_its_threshold_by_the_goal(cli):
    arguments = ["table", "cv", "table.csv", "--target", "y", "--folds", 3, "--repeats", 1, "--model", "own:logistic"]
    shown = cli.json(*arguments, "--model", "own:sampled", "--recall", "90%", "--predictions", "held.csv")
    assert [each["pd"] for each in shown["models"].values()] == pytest.approx([0.9, 0.9], abs=0.06)
    assert cli.json(*arguments, "--budget", "10%")["models"]["own:logistic"]["flagged"] == pytest.approx(0.1, abs=0.03)
    table = pd.read_csv("table.csv")
    X = table.drop(columns="y")
    folds = pd.read_csv("held.csv").fold
    aucs = []
    for fold in range(3):
        model = make_pipeline(StandardScaler(), LogisticRegression(solver="newton-cholesky")).fit(
            X[folds != fold], table.y[folds != fold]
        )
        aucs.append(roc_auc_score(table.y[folds == fold], model.decision_function(X[folds == fold])))
    assert shown["models"]["own:logistic"]["auc"] == pytest.approx(np.mean(aucs))


def test_table_cv_encodes_gaps_and_text_and_passes_weights(cli):
    table = pd.read_csv("table.csv")
    random = np.random.default_rng(0)
    word = np.where(table.y ^ (random.random(len(table)) < 0.15), "red", "blue")
    noise = np.where(random.random(len(table)) < 0.2, np.nan, random.normal(size=len(table)))
    pd.DataFrame({"noise": noise, "word": word, "w": 1 + table.y, "y": table.y}).to_csv("mixed.csv", index=False)
    models = ["--model", "own:logistic", "--model", "own:sampled"]
    result = cli("table", "cv", "mixed.csv", "--target", "y", "--weight", "w", "--repeats", 1, *models, "--json")
    assert min(each["auc"] for each in json.loads(result.stdout)["models"].values()) > 0.78
    assert "own:sampled takes no sample_weight" in result.stderr
    assert "own:logistic takes no" not in result.stderr


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("nowhere:model", "There is no module 'nowhere'"),
        ("own.py:logistic", "leave out .py"),
        ("own:", "is not MODULE:NAME"),
        ("own:logistc", "Did you mean 'logistic'?"),
        ("own_broken:x", "Importing own_broken raised ValueError at line 2 of own_broken.py: no licence."),
        ("own_lacking:x", "No module named 'no_such_library'"),
        ("own:number", "own:number is 3."),
        ("own:needy", "missing 1 required positional argument: 'depth'"),
        ("own:ridge", "Ridge is not a classifier"),
        ("own:river_regressor", "LinearRegression is not a classifier"),
        ("own:StandardScaler", "lacks the method predict"),
        ("own:Deaf", "lacks the method learn(self, item, label)"),
        ("own:Terse", "Make it learn(self, item, label)"),
        ("own:Abstract", "abstract method 'learn'"),
    ],
)
def test_a_mistake_is_told_before_anything_is_read(cli, reference, message):
    for command in (
        ["evaluate", "own.py", "--model"],
        ["table", "cv", "own.py", "--target", "y", "--model"],
        ["reproduce", "odasc", "--data", ".", "--out", "out", "--add"],
        ["reproduce", "iml", "--data", ".", "--out", "out", "--add"],
    ):
        assert message in cli.error(*command, reference)


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("own:misnamed", "no setting 'logisticregression__toll'. Did you mean 'logisticregression__tol'?"),
        ("own:unlisted", "must give a list of values"),
        ("own:Counts", "learns from streams"),
    ],
)
def test_a_bad_grid_or_a_stream_learner_is_refused_for_tables(cli, reference, message):
    assert message in cli.error("reproduce", "iml", "--data", ".", "--out", "out", "--add", reference)


def test_a_tuned_file_imports_nothing(cli, folder):
    (folder / "tuned.json").write_text(json.dumps({"model": "own_trap:x", "wait": "1d", "settings": {}}))
    for command in (["evaluate", "stream.csv"], ["demo"], ["update", "state", "stream.csv"]):
        assert "belated tune --out" in cli.error(*command, "--tuned", "tuned.json")
    assert "own_trap" not in sys.modules
    assert not (folder / "sprung").exists()
