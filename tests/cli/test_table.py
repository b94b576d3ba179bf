import numpy as np
import pandas as pd
import pytest
from tables import printed

from belated import IMLEnsemble
from belated.tabular.training import deal_folds
from belated.tabular.twins import find_twins


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    x = random.normal(size=(150, 3)).round(4)
    sick = np.where(x[:, 0] + 0.5 * random.normal(size=150) > 1, "yes", "no")
    return pd.DataFrame(x, columns=list("abc")).assign(ward=random.choice(["east", "west"], 150), sick=sick)


def test_cv_shows_the_model_beside_both_baselines(cli, write, frame):
    path = write(frame.to_csv(index=False))
    result = cli.json("table", "cv", path, "--target", "sick", "--repeats", 2)
    ensemble = result["models"]["ensemble"]
    assert (result["positives"], list(result["baselines"])) == ((frame.sick == "yes").sum(), ["knn", "logistic"])
    assert 0.8 < ensemble["intervals"]["auc"][0] < ensemble["auc"] < ensemble["intervals"]["auc"][1]
    shown = cli("table", "cv", path, "--target", "sick", "--repeats", 1, "--positive", "NO").stdout
    assert f"{(frame.sick == 'no').sum()} are positive" in shown
    assert "the logistic baseline in AUC" in shown


def test_repeated_rows_cannot_flatter_cv(cli, write, frame):
    noise = frame.assign(sick=np.random.default_rng(1).permutation(frame.sick))
    result = cli.json(
        "table", "cv", write(pd.concat([noise] * 4).to_csv(index=False)), "--target", "sick", "--repeats", 1
    )
    assert result["repeated"] == 450
    assert result["models"]["ensemble"]["auc"] < 0.65


@pytest.mark.parametrize("seed", range(10))
def test_splits_keep_groups_whole_and_give_each_fold_both_classes(seed):
    random = np.random.default_rng(seed)
    X, y = random.choice([0.0, -0.0, 1, np.nan], (60, 3)), random.permutation(60) < 10
    groups = find_twins(X)
    assert groups.max() + 1 == len(pd.DataFrame(X + 0.0).drop_duplicates())
    folds = deal_folds(y, groups, 4, np.random.RandomState(seed))
    tests = [folds == fold for fold in range(4)]
    assert (np.sum(tests, axis=0) == 1).all()
    for test in tests:
        assert not np.isin(groups[test], groups[~test]).any()
        assert 0 < y[test].mean() < 1


def test_a_saved_ensemble_scores_as_the_library_does(cli, write, frame, tmp_path):
    frame.loc[0, "sick"] = None
    cli("table", "fit", write(frame.to_csv(index=False)), "--target", "sick", "--out", tmp_path / "m", "--miss-cost", 4)
    new = frame.iloc[:, ::-1].rename(columns=str.upper).assign(id=[f"{row:03}" for row in range(150)])
    result = printed(cli("table", "predict", tmp_path / "m", write(new.to_csv(index=False)), "--explain"))
    expected = IMLEnsemble().fit(frame.iloc[1:, :4], frame.sick[1:]).predict_proba(frame.iloc[:, :4])[:, 1]
    np.testing.assert_allclose(result.score, expected)
    assert (result.flag == (expected > 0.2)).all()
    assert result.id.tolist() == new.id.tolist()
    assert (np.where(frame.sick == "yes", result.nearest_positive, result.nearest_negative) == result.row)[1:].all()


@pytest.mark.parametrize("model", ["ensemble", "iml", "nsglp", "cddl"])
def test_csv_arff_and_a_file_with_no_header_give_the_same_model(cli, write, frame, tmp_path, model):
    body = frame.to_csv(index=False, header=False)
    arff = "% A ward\n@RELATION w\n" + "".join(f"@attribute '{name}' real\n" for name in "abc")
    arff += "@attribute ward {east, west}\n@attribute sick {yes,no}\n\n@data\n% rows\n" + body.replace("east", "'east'")
    results = []
    for text, target in (("a,b,c,ward,sick\n" + body, "sick"), (arff, "Sick"), (body, "last"), (body, "5")):
        cli("table", "fit", write(text), "--target", target, "--model", model, "--out", tmp_path / "m")
        results.append(printed(cli("table", "predict", tmp_path / "m", write(text))))
    assert all(result.equals(results[0]) for result in results)
    assert results[0].score[frame.sick == "yes"].mean() > results[0].score[frame.sick == "no"].mean() + 0.1


def test_a_damaged_model_is_refused(cli, write, frame, tmp_path):
    path = write(frame.to_csv(index=False))
    cli("table", "fit", path, "--target", "sick", "--out", tmp_path / "m")
    whole = (tmp_path / "m").read_bytes()
    for place in np.random.default_rng(0).integers(0, len(whole), 10):
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]):
            assert "cut short or altered" in cli.error("table", "predict", write(damaged, "bad"), path)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda frame: frame[:0], [], "no rows"),
        (lambda frame: frame.assign(sick="no"), [], "only one class"),
        (lambda frame: frame.assign(sick=frame.index % 3), [], "3 classes"),
        (lambda frame: frame.assign(sick=frame.index == 0), [], "only one distinct row"),
        (lambda frame: frame.rename(columns={"sick": "sic"}), [], "Did you mean 'sic'"),
        (lambda frame: frame, ["--positive", "maybe"], "one of 'no', 'yes'"),
        (lambda frame: frame, ["--weight", "a"], "a weight must be above 0"),
    ],
)
def test_bad_tables(cli, write, frame, change, options, message):
    assert message in cli.error("table", "cv", write(change(frame).to_csv(index=False)), "--target", "sick", *options)


def test_published_arff_files(cli, shared):
    other = shared / "data/other"
    result = cli.json("table", "cv", other / "KC3-uncleaned.arff", "--target", "Defective", "--repeats", 1)
    assert result["models"]["ensemble"]["auc"] > 0.7
    assert "no rows" in cli.error("table", "cv", other / "KC4-no-rows.arff", "--target", "Defective")
