"""Splits, figures, thresholds and reasons, through `belated table`."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from tables import customers, printed, split, visits

import belated
from belated.data.features import Features
from belated.data.schema import Schema
from belated.evaluation.contenders import Contender
from belated.evaluation.tables.figures import fold_figures
from belated.evaluation.tables.splits import make_splits
from belated.tabular.files import LabelledTable
from belated.tabular.thresholds import Goal


@pytest.mark.parametrize("seed", range(5))
def test_weighted_figures_equal_scikit_learns(seed):
    random = np.random.default_rng(seed)
    truth = random.random(200) < 0.3
    score = (0.1 + 0.5 * random.random(200) + 0.2 * truth).round(1)
    flag = score > 0.45
    weights = random.exponential(size=200)
    figures = fold_figures(truth, Contender(score, flag, score), Goal(miss_cost=4), weights)
    by_score = {"auc": metrics.roc_auc_score, "average_precision": metrics.average_precision_score}
    by_flag = {"f1": metrics.f1_score, "pd": metrics.recall_score, "precision": metrics.precision_score}
    for given, peers in ((score, by_score | {"log_loss": metrics.log_loss}), (flag, by_flag)):
        for key, peer in peers.items():
            assert figures[key] == pytest.approx(peer(truth, given, sample_weight=weights)), key
    assert figures["cost"] == pytest.approx(np.average(4 * (truth & ~flag) + (~truth & flag), weights=weights))


def test_the_held_out_scores_give_the_figures_and_the_paired_interval(cli, write, tmp_path):
    frame = customers(400).assign(id=[f"c{row}" for row in range(400)])
    options = ["--target", "left", "--repeats", 1, "--miss-cost", 5, "--predictions", tmp_path / "out.csv"]
    result = cli.json("table", "cv", write(frame.to_csv(index=False)), *options)
    scores = pd.read_csv(tmp_path / "out.csv")
    assert scores.id.tolist() == frame.id.tolist()
    assert scores.label.tolist() == frame.left.tolist()
    assert (scores.flag == (scores.score > 1 / 6)).all()
    aucs = [metrics.roc_auc_score(fold.label, fold.score) for _, fold in scores.groupby("fold")]
    assert result["models"]["ensemble"]["auc"] == pytest.approx(np.mean(aucs))

    def costs(flag):
        return 400 * ((flag != scores.label) * np.where(scores.label, 5, 1)).groupby(scores.fold).mean()

    lead = result["leads"]["ensemble"]
    differences = costs(scores.flag) - costs(scores[f"flag_{lead['baseline']}"])
    margin = stats.t.ppf(0.975, 4) * differences.std() * np.sqrt(1 / 5 + 1 / 4)
    assert lead["interval"] == pytest.approx([differences.mean() - margin, differences.mean() + margin])
    assert "total cost" in result["verdicts"][0]


def test_a_real_lead_is_called_a_win(cli, write):
    frame = customers(600)
    frame["left"] = (frame.spend * frame.calls > 0.3) != (np.arange(600) % 20 == 0)
    result = cli.json("table", "cv", write(frame.to_csv(index=False)), "--target", "left", "--repeats", 1)
    assert result["verdicts"][0].startswith("ensemble beats the knn baseline in AUC")


def test_a_handful_of_positives_gets_no_verdict(cli, write):
    path = write(customers(100).assign(left=np.arange(100) % 17 == 0).to_csv(index=False))
    assert "too few positive rows" in cli("table", "cv", path, "--target", "left", "--repeats", 1).stdout


@pytest.mark.parametrize("seed", range(10))
def test_splits_in_time_never_look_ahead_nor_share_a_group(seed):
    random = np.random.default_rng(seed)
    features = Features.from_numbers({"x": random.random(300)})
    time = random.integers(random.integers(3, 50), size=300)
    groups = random.integers(60, size=300) if seed % 2 else None
    y = random.random(300) < 0.3
    table = LabelledTable(features, y, np.arange(300), Schema.of_spec(features.spec), groups=groups, time=time)
    splits = make_splits(table, 5, 4, seed)
    for each in splits:
        assert time[each.train].max() < time[each.test].min()
        assert groups is None or not np.isin(groups[each.test], groups[each.train]).any()
    tested = np.concatenate([each.test for each in splits])
    assert sorted(tested) == np.flatnonzero(time >= time[tested].min()).tolist()


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%Y%m%d"])
def test_a_rule_that_changes_with_time_is_found_out(cli, write, spelling):
    frame = customers(600)
    frame["u"] = np.arange(600) // 100
    frame["left"] = frame.spend * np.where(frame.u % 2, 1, -1) > 0.5
    frame["day"] = pd.date_range("2020-01-01", periods=600).strftime(spelling)
    path = write(frame.sample(frac=1, random_state=0).to_csv(index=False))
    at_random = cli.json("table", "cv", path, "--target", "left", "--repeats", 1, "--ignore", "day")
    in_time = cli.json("table", "cv", path, "--target", "left", "--time", "day")
    assert in_time["models"]["ensemble"]["auc"] < 0.5 < 0.8 < at_random["models"]["ensemble"]["auc"]
    assert (in_time["folds"], in_time["repeats"], in_time["judged"]) == (5, 1, 500)


def test_patients_who_are_in_every_period_are_still_kept_apart(cli, write):
    frame = visits(120)
    frame["visit"] = frame.groupby("id").cumcount()
    result = cli.json("table", "cv", write(frame.to_csv(index=False)), "--target", "ill", "--time", "visit")
    assert result["models"]["ensemble"]["auc"] < 0.65


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--time", "plan"], "no date or number"),
        (["--time", "gappy"], "each row needs a time"),
        (["--time", "same"], "No period has both classes"),
        (["--group", "same"], "only one group"),
        (["--group", "plam"], "Did you mean 'plan'"),
        (["--keep", "nothing"], "not a feature"),
        (["--recall", "80"], "from 0 to 1"),
        (["--recall", "80%", "--miss-cost", "3"], "both recall and costs"),
        (["--budget", "5%", "--model", "iml"], "Only the ensemble"),
    ],
)
def test_bad_options(cli, write, options, message):
    frame = customers(100).assign(same=1, gappy=[np.nan, *np.arange(99) / 7])
    assert message in cli.error("table", "cv", write(frame.to_csv(index=False)), "--target", "left", *options)


@pytest.mark.parametrize(("option", "share"), [("recall", 0.8), ("precision", 0.7), ("budget", 0.1)])
def test_a_stated_threshold_holds_on_new_rows(cli, write, tmp_path, option, share):
    path = write(customers(2_500).to_csv(index=False))
    cli("table", "fit", path, "--target", "left", f"--{option}", f"{share:.0%}", "--out", tmp_path / "m")
    X, y = split(customers(10_000, seed=1))
    flag = belated.load_model(tmp_path / "m").predict(X)
    reached = {"recall": flag[y == 1].mean(), "precision": y[flag].mean(), "budget": flag.mean()}
    assert reached[option] == pytest.approx(share, abs=0.015 if option == "budget" else 0.05)


def test_a_precision_out_of_reach_is_refused_by_fit_and_told_by_cv(cli, write, tmp_path):
    path = write(customers(300).assign(left=np.arange(300) % 8 == 0).to_csv(index=False))
    options = [path, "--target", "left", "--precision", "95%"]
    assert "No threshold reaches a precision of 95%" in cli.error("table", "fit", *options, "--out", tmp_path / "m")
    assert "it flagged nothing" in cli("table", "cv", *options, "--repeats", 1).stdout


def test_explain_names_the_columns_and_their_values(cli, write, tmp_path):
    cli("table", "fit", write(customers(800).to_csv(index=False)), "--target", "left", "--out", tmp_path / "m")
    text = "spend,calls,u,v,w,plan,shop\n2.50,1.5,0,0,0,plus,east\n-2,,0,0,0,Trial,east\n"
    rows = printed(cli("table", "predict", tmp_path / "m", write(text), "--explain"))
    assert rows.raised.str.split(";").str[0].str.replace(r"\+\d\.\d\d", "+", regex=True).tolist() == [
        "spend + (2.50)",
        "plan + (Trial)",
    ]
    assert rows.lowered.str.split().str[0].tolist() == ["calls", "spend"]


@pytest.mark.parametrize("model", ["ensemble", "iml"])
def test_a_loaded_model_takes_the_raw_frame(cli, write, tmp_path, model):
    frame = customers(1_600 if model == "ensemble" else 200).assign(id=lambda frame: frame.index)
    path = write(frame.to_csv(index=False))
    cli("table", "fit", path, "--target", "left", "--model", model, "--out", tmp_path / "m")
    expected = printed(cli("table", "predict", tmp_path / "m", path))
    loaded = belated.load_model(str(tmp_path / "m"))
    raw = frame.iloc[:, ::-1].rename(columns=str.upper)
    np.testing.assert_allclose(loaded.predict_proba(raw)[:, 1], expected.score)
    assert (loaded.predict(raw) == expected.flag).all()
    with pytest.raises(belated.InputError, match="no column 'spend'"):
        loaded.predict(frame.drop(columns="spend"))
    if model == "ensemble":
        X, y = split(frame.drop(columns="id"))
        np.testing.assert_allclose(belated.IMLEnsemble().fit(X, y).predict_proba(X)[:, 1], expected.score)
        assert loaded.feature_names_in_[loaded.feature_importances_.argmax()] == "spend"
