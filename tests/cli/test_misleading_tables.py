"""Tables on which a careless cross-validation or fit gives a wrong answer without a word."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.metrics import log_loss, precision_score, recall_score
from tables import customers, printed, split, visits

import belated
from belated import IMLEnsemble, InputError

NEW_X, NEW_Y = split(customers(5_000, seed=9))


@pytest.fixture
def cv(cli, write):
    def run(frame, *options, target="left"):
        """The document, with what was said on stderr under "told"."""
        path = write(frame.to_csv(index=False))
        result = cli("table", "cv", path, "--target", target, "--repeats", 1, "--json", *options)
        return json.loads(result.stdout) | {"told": result.stderr}

    return run


@pytest.fixture
def fit(cli, write, tmp_path):
    def run(frame, *options):
        cli("table", "fit", write(frame.to_csv(index=False)), "--target", "left", "--out", tmp_path / "m", *options)
        return tmp_path / "m"

    return run


def auc(result):
    return result["models"]["ensemble"]["auc"]


def test_a_repeated_id_is_a_group(cv):
    result = cv(visits(), target="ill")
    assert auc(result) < 0.65
    assert result["groups"] == 80
    assert "Rows with the same 'id' are kept together" in result["told"]
    assert "beats" not in result["verdicts"][0]


@pytest.mark.parametrize("spell", [lambda id: id, lambda id: f"P{id}"])
def test_another_column_that_is_an_id_is_tried_as_the_group(cv, spell):
    frame = visits()
    frame["pt"] = frame.pop("id").map(spell)
    result = cv(frame, target="ill")
    [tried] = result["possible_groups"]
    assert auc(result) > 0.9
    assert (tried["column"], tried["groups"]) == ("pt", 80)
    assert tried["models"]["ensemble"]["auc"] == auc(cv(frame, "--group", "pt", target="ill")) < 0.65
    assert "--group 'pt'" in result["caveats"][-1]


def test_a_measurement_in_whole_numbers_is_no_id(cv):
    frame = customers(600)
    assert cv(frame.assign(spend=(15 * frame.spend).round()))["possible_groups"] == []


def test_a_count_whose_zero_stands_out_is_no_id_even_if_its_name_ends_in_id(cv):
    frame = customers(1_000)
    random = np.random.default_rng(0)
    is_zero = (frame.left == frame.left.mode()[0]) & (random.random(len(frame)) < 0.8)
    months_unpaid = np.where(is_zero, 0, random.integers(1, 40, len(frame)))
    assert cv(frame.assign(months_unpaid=months_unpaid))["possible_groups"] == []


def test_the_chances_of_a_grouped_fit_are_right_for_new_groups():
    X, y = split(visits(), "ill")
    new_X, new_y = split(visits(300, seed=1), "ill")
    groups = X.pop("id")
    grouped, plain = (IMLEnsemble().fit(X, y, groups=each).predict_proba(new_X[X.columns]) for each in (groups, None))
    assert log_loss(new_y, grouped) < 0.66 < 1 < log_loss(new_y, plain)


@pytest.mark.parametrize(
    ("name", "numbers"),
    [
        ("", lambda frame: np.arange(1, len(frame) + 1)),
        ("X", lambda frame: np.arange(1, len(frame) + 1)),
        ("case", lambda frame: np.cumsum(np.arange(len(frame)) % 3 + 1)),
        ("n", lambda frame: frame.groupby("left").cumcount()),
    ],
)
def test_a_row_counter_is_left_out(cv, name, numbers):
    frame = customers(300).sort_values("left")
    result = cv(frame.assign(**{name: numbers(frame)}))
    assert auc(result) == auc(cv(frame))
    assert (f"Left out {name!r}, which counts the rows" if name else "with no name") in result["told"]


def test_a_counter_is_found_after_a_shuffle_and_can_be_kept(cv):
    frame = customers(300).sort_values("left").assign(X=range(300)).sample(frac=1, random_state=0)
    assert auc(cv(frame)) < 0.9 < 0.97 < auc(cv(frame, "--keep", "X"))


@pytest.mark.parametrize(
    "copy",
    [
        lambda left, random: left,
        lambda left, random: left.map({0: "stayed", 1: "gone"}),
        lambda left, random: np.where(left, random.choice(["price", "moved", "rival", "died", "other"], 300), "here"),
        lambda left, random: left * random.uniform(1, 500, 300).round(2),
        lambda left, random: 1 - left + 0.01 * random.normal(size=300),
    ],
)
@pytest.mark.parametrize("command", ["cv", "fit"])
def test_a_near_copy_of_the_target_is_refused_by_name(cli, write, tmp_path, copy, command):
    frame = customers(300)
    random = np.random.default_rng(0)
    frame["status"] = pd.Series(copy(frame.left, random)).mask(random.random(300) < 0.05)
    out = ["--out", tmp_path / "m"] * (command == "fit")
    message = cli.error("table", command, write(frame.to_csv(index=False)), "--target", "left", *out)
    assert "'status' gives the label away" in message
    assert not (tmp_path / "m").exists()


def test_check_names_a_column_that_is_filled_only_for_positives(cli, write):
    frame = customers(300)
    frame["left_on"] = np.where(frame.left, "2024-03-01", "")
    path = write(frame.to_csv(index=False))
    assert "whether it is empty" in cli("check", path, "--target", "left", exit_code=2).stdout
    cli("check", path, "--target", "left", "--keep", "left_on")


def test_really_easy_tables_still_run(cv):
    assert auc(cv(load_breast_cancer(as_frame=True).frame, target="target")) > 0.99
    assert auc(cv(load_iris(as_frame=True).frame, "--positive", 0, target="target")) == 1


@pytest.mark.parametrize("seed", range(8))
def test_shuffled_labels_win_nothing(cv, seed):
    frame = customers(200, seed)
    result = cv(frame.assign(left=np.random.default_rng(seed).permutation(frame.left)))
    assert "beats" not in " ".join(result["verdicts"])
    # With no signal the best F1 comes from flagging many rows, and the baselines know that too.
    assert result["baselines"]["logistic"]["flagged"] > 0.4


def test_every_row_twice_gives_the_same_model():
    X, y = split(customers(400))
    twice = IMLEnsemble().fit(pd.concat([X, X]), pd.concat([y, y]))
    once = IMLEnsemble().fit(X, y)
    np.testing.assert_allclose(twice.predict_proba(NEW_X), once.predict_proba(NEW_X))


def test_some_rows_twice_are_not_judged_by_their_twins():
    frame = customers(400)
    chances = [
        IMLEnsemble().fit(*split(each)).predict_proba(NEW_X) for each in (frame, pd.concat([frame, frame[:250]]))
    ]
    assert log_loss(NEW_Y, chances[1]) < log_loss(NEW_Y, chances[0]) + 0.02


def test_a_class_that_was_copied_up_to_the_others_size_counts_once(cv):
    frame = customers(400)
    copies = frame[frame.left == 1].sample(len(frame) - 2 * frame.left.sum(), replace=True, random_state=0)
    with pytest.warns(UserWarning, match="oversampled"):
        model = IMLEnsemble().fit(*split(pd.concat([frame, copies])))
    once = IMLEnsemble().fit(*split(frame))
    np.testing.assert_allclose(model.predict_proba(NEW_X), once.predict_proba(NEW_X))
    assert recall_score(NEW_Y, model.predict(NEW_X)) > 0.6
    assert cv(pd.concat([frame, copies]))["models"] == cv(frame)["models"]


def test_twins_in_a_coarse_table_are_separate_records(cv):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(2, size=(1_200, 3)), columns=list("abc"))
    frame["left"] = random.random(1_200) < np.where(frame.a & frame.b, 0.8, 0.05)
    chance = IMLEnsemble().fit(*split(frame)).predict_proba(split(frame)[0])[:, 1]
    assert abs(chance - np.where(frame.a & frame.b, 0.8, 0.05)).max() < 0.08
    assert auc(cv(frame)) > 0.85


def test_even_classes_with_costs_need_the_positive_one_named(cli, write):
    X, y = split(customers(1_200))
    even = pd.concat([X[y == 1][:150].assign(left="left"), X[y == 0][:150].assign(left="stayed")])
    with pytest.raises(InputError, match="pos_label"):
        IMLEnsemble(miss_cost=5).fit(*split(even))
    model = IMLEnsemble(miss_cost=5, pos_label="left").fit(*split(even))
    assert recall_score(NEW_Y, model.predict(NEW_X) == "left") > 0.9
    assert IMLEnsemble(miss_cost=5).fit(split(even)[0], even.left == "left").positive_ == 1
    path = write(even.to_csv(index=False))
    assert "--positive" in cli.error("table", "cv", path, "--target", "left", "--miss-cost", 5)


def test_the_figures_are_weighted(cv, fit):
    frame = customers(20_000, base=-4.5)
    sample = frame[(frame.left == 1) | (frame.index % 20 == 0)]
    sample = sample.assign(stands_for=np.where(sample.left, 1, 20))
    X, y = split(customers(40_000, seed=1, base=-4.5))
    real = precision_score(y, belated.load_model(fit(sample, "--weight", "stands_for")).predict(X))
    assert cv(sample, "--weight", "stands_for")["models"]["ensemble"]["precision"] == pytest.approx(real, abs=0.08)
    assert 0.1 < real < 0.5
    assert sample.left.mean() > 0.5
    assert IMLEnsemble().fit(*split(sample.drop(columns="stands_for")), sample.stands_for).positive_ == 1


@pytest.mark.parametrize(
    ("column", "change"),
    [
        ("spend", lambda values: np.nan),
        ("calls", lambda values: 100 * values),
        ("u", lambda values: values / 1_000),
        ("plan", lambda values: values + " 2027"),
    ],
)
@pytest.mark.parametrize("n_rows", [150, 1_000])
def test_a_column_that_has_changed_is_named(cli, write, fit, column, change, n_rows):
    model = fit(customers(n_rows))
    assert "Alarm" not in cli("table", "predict", model, write(NEW_X[:300].to_csv(index=False))).stderr
    changed = NEW_X[:300].assign(**{column: change(NEW_X[column][:300])})
    told = cli("table", "predict", model, write(changed.to_csv(index=False))).stderr
    assert told.count("Alarm") == 1
    assert f"Alarm: {column!r}" in told
    with pytest.warns(UserWarning, match=f"'{column}'"):
        belated.load_model(model).predict(changed)


def test_yes_and_no_give_the_same_scores_in_python(cli, write, fit):
    frame = customers(300)
    frame["u"] = np.where(frame.u > 0, "Yes", "No")
    X, y = split(frame)
    scores = printed(cli("table", "predict", fit(frame), write(X.to_csv(index=False)))).score
    np.testing.assert_allclose(scores, IMLEnsemble().fit(X, y).predict_proba(X)[:, 1])


def test_a_column_of_dates_is_a_time(cv):
    frame = customers(400)
    frame["spend"] = (pd.Timestamp("2022-01-01") + pd.to_timedelta(300 * frame.spend, "D")).dt.strftime("%Y-%m-%d")
    result = cv(frame)
    assert "1 time (spend)" in result["told"]
    assert auc(result) == pytest.approx(auc(cv(customers(400))), abs=0.02)


def test_a_model_remembers_its_id_column(cli, write, fit):
    frame = customers(100).assign(customer=[f"c{row}" for row in range(100)])
    result = cli("table", "predict", fit(frame, "--id", "customer"), write(frame.to_csv(index=False)))
    assert printed(result).id.tolist() == frame.customer.tolist()


@pytest.mark.parametrize("n_rows", [300, 1_600])
def test_columns_in_another_order_give_the_same_model(cv, n_rows):
    frame = customers(n_rows).assign(town=[f"t{row % 19}" for row in range(n_rows)], u=lambda f: f.u.mask(f.v > 1))
    X, y = split(frame)
    backwards = X.iloc[:, ::-1]
    chances = [IMLEnsemble().fit(each, y).predict_proba(each) for each in (X, backwards)]
    np.testing.assert_array_equal(*chances)
    assert cv(frame)["models"] == cv(frame.iloc[:, ::-1])["models"]
