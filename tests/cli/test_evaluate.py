import runpy
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from streams import DAY, untidy

import belated


@pytest.fixture
def frame():
    X, time, event_time = untidy(0, 600)
    return X.assign(id=[f"{row:03}" for row in range(600)], time=time, event_time=event_time)


@pytest.fixture
def save(write):
    return lambda frame: write(frame.to_csv(index=False))


def test_predictions_equal_the_librarys(cli, frame, save, tmp_path):
    frame = frame.sample(frac=1, random_state=0)
    out = tmp_path / "out.csv"
    cli("evaluate", save(frame), "--model", "odasc", "--predictions", out, "--set", "n_trees=4", "--seed", 3)
    written = pd.read_csv(out, dtype={"id": str}, converters={"score": float})
    expected = belated.replay(belated.ODaSC(n_trees=4, seed=3), frame.iloc[:, :9], frame.time, frame.event_time)
    assert written.to_dict("list") == {
        "row": list(range(600)),
        "score": expected.score.tolist(),
        "flag": expected.flag.tolist(),
        "id": frame.id.tolist(),
    }


def test_a_label_and_a_delay_stand_in_for_the_event_time(cli, frame, save):
    expected = cli.json("evaluate", save(frame))
    other = frame.assign(bad=frame.event_time.notna(), days=((frame.event_time - frame.time) / DAY).fillna(0))
    other = other.rename(columns={"time": "at", "id": "key"})
    options = ["--label", "bad", "--delay", "days", "--time", "at", "--id", "key", "--ignore", "event_time"]
    assert cli.json("evaluate", save(other), *options) == expected


def test_young_items_are_counted_and_not_judged(cli, write):
    path = write(
        "time,event_time,x\n" + "".join(f"{day * DAY},{'' if day % 5 else (day + 2) * DAY},1\n" for day in range(100))
    )
    counts = ("judged", "young", "skipped", "events")
    assert [cli.json("evaluate", path, "--horizon", "20d", "--skip", 10)[key] for key in counts] == [70, 20, 10, 14]
    assert [cli.json("evaluate", path, "--as-of", 200 * DAY)[key] for key in counts] == [100, 0, 0, 20]
    assert "Shorten the horizon" in cli("evaluate", path, "--wait", "200d").stdout


def test_a_stream_with_no_events_says_what_is_undefined(cli, frame, save):
    path = save(frame.assign(event_time=None))
    assert "too few events for a verdict" in cli("evaluate", path, "--horizon", "9d").stdout
    assert cli.json("evaluate", path, "--model", "odasc")["models"]["odasc"]["auc"] is None


def test_it_says_when_the_model_loses(cli, frame, save):
    path = save(frame.assign(a=frame.event_time.notna() * 1.5 + np.sin(frame.index) * 1.1))
    assert (
        "ob loses to the baseline in AUC"
        in cli("evaluate", path, "--model", "ob", "--wait", "1h", "--horizon", "40d").stdout
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.drop(columns="time"), "no column 'time'. Name the right one with --time"),
        (lambda frame: frame.drop(columns="event_time"), "or give --label with --delay"),
        (lambda frame: frame[:0], "no rows"),
        (lambda frame: frame.assign(event_time=frame.time - (frame.index == 7)), "Line 9 (row 7) has its event before"),
        (lambda frame: frame.assign(c=np.where(frame.index == 3, np.inf, 1)), "Line 5 (row 3), column 'c' holds 'inf'"),
        (lambda frame: frame.assign(time=frame.time.where(frame.index != 2)), "Line 4 (row 2) has no time"),
        (lambda frame: frame.assign(fee=frame.event_time.notna() * frame.index), "'fee' gives the label away"),
        (lambda frame: frame.assign(fee=frame.event_time), "whether it is empty"),
        (lambda frame: frame.assign(state=np.where(frame.event_time > 0, "lost", "fine")), "--keep 'state'"),
        (lambda frame: frame[["time", "event_time"]], "no features"),
    ],
)
def test_bad_input_exits_2_with_the_place_and_the_cure(cli, frame, save, change, message):
    frame.loc[0, "event_time"] = np.nan
    assert message in cli.error("evaluate", save(change(frame)))


def test_a_telling_feature_can_be_kept_and_unique_text_is_no_leak(cli, frame, save):
    path = save(frame.assign(fee=frame.event_time.notna(), note=frame.id + "x"))
    assert cli.json("evaluate", path, "--keep", "fee")["baseline"]["rule"] == "high fee"


def test_bad_options(cli, frame, save):
    path = save(frame)
    before = path.read_bytes()
    assert "would overwrite" in cli.error("evaluate", path, "--predictions", path)
    assert "one --model" in cli.error("evaluate", path, "--predictions", "x.csv", "--model", "ob", "--model", "oob")
    assert "n_trees, max_leaves" in cli.error("evaluate", path, "--model", "ob", "--set", "trees=3")
    assert "such as 15d" in cli.error("evaluate", path, "--wait", "soon")
    assert path.read_bytes() == before


def test_a_column_name_cannot_drive_the_terminal(cli, frame, save):
    path = save(frame[["time", "event_time", "b"]].rename(columns={"b": "\x1b[2Jb"}))
    assert r"\x1b[2Jb" in cli("evaluate", path).stdout


def test_the_demo_saves_a_stream_that_evaluate_reads(cli, tmp_path):
    shown = cli.json("demo", "--items", 3_000, "--out", tmp_path / "demo.csv")
    assert shown == cli.json("evaluate", tmp_path / "demo.csv", "--skip", 300)
    assert all(model["auc"] > shown["baseline"]["auc"] for model in shown["models"].values())


def test_help_imports_no_numeric_library():
    trace = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "belated", "--help"], capture_output=True, text=True
    )
    assert "evaluate" in trace.stdout
    assert not any(name in trace.stderr for name in ("numpy", "numba", "duckdb", "sklearn"))


def test_the_preset_scales_as_the_paper_does(cli, write):
    from belated.data.options import Options
    from belated.stream.files import read_stream

    path = write(
        "author_date_unix_timestamp,fix,ns,nd,nf,entrophy,la,ld,lt,ndev,age,nuc,exp,rexp,sexp,contains_bug,days_to_first_fix\n"
        "0,1,1,9,4,2,84,28,28,3,7,12,15,-2,31,1,0.5\n1,0,1,1,1,0,1,1,-1,1,1,1,1,1,1,0,0\n2,0,0,0,0,0,3,0,0,0,0,0,0,0,0,0,0\n"
    )
    stream = read_stream(path, Options(preset="commit-guru"))
    _, (features, _, event_time, _) = stream.prepare(belated.ODaSC())
    assert (stream.rows.tolist(), event_time[0]) == ([0, 2], DAY / 2)
    assert features.values[0] == pytest.approx([1, 1, np.log2(5), 1, 2, 1, 3, 2, 3, 2, 4, 5])
    assert features.column("la")[1] == 2
    assert "--preset commit-guru" in cli.error("evaluate", path)


def test_on_the_papers_streams_odasc_reaches_the_paper_and_the_judge_agrees(cli, shared, tmp_path):
    judge, gmeans = runpy.run_path(shared / "tools/judge.py"), {"odasc": [], "oob": []}
    for path in sorted(shared.glob("data/streams/*.csv")):
        source = pd.read_csv(path).query("lt >= 0 and age >= 0")
        for model, results in gmeans.items():
            options = [
                "--model",
                model,
                "--skip",
                2_000,
                "--as-of",
                "2030-01-01",
                "--predictions",
                tmp_path / "out.csv",
            ]
            shown = cli.json("evaluate", path, "--preset", "commit-guru", *options)
            _, flag = judge["read_predictions"](tmp_path / "out.csv", source.index)
            results.append(judge["gmean"](source.contains_bug, flag))
            assert shown["models"][model]["gmean"] == pytest.approx(results[-1])
        size_rule = judge["gmean"](source.contains_bug, judge["size_rule"](source.la.to_numpy()))
        assert shown["baseline"]["gmean"] == pytest.approx(size_rule, abs=1e-3)
    assert np.mean(gmeans["odasc"]) >= max(0.62, np.mean(gmeans["oob"]) + 0.015)


def test_on_the_papers_streams_hindsight_beats_the_size_rule_and_is_calibrated(cli, shared, tmp_path):
    judge, results = runpy.run_path(shared / "tools/judge.py"), []
    for path in sorted(shared.glob("data/streams/*.csv")):
        options = ["--skip", 2_000, "--as-of", "2030-01-01", "--predictions", tmp_path / "out.csv"]
        shown = cli.json("evaluate", path, "--preset", "commit-guru", *options)
        source, model = pd.read_csv(path).query("lt >= 0 and age >= 0")[2_000:], shown["models"]["hindsight"]
        score, _ = judge["read_predictions"](tmp_path / "out.csv", source.index)
        soon = ((source.contains_bug == 1) & (source.days_to_first_fix <= 90)).to_numpy()
        assert model["calibration_error"] == pytest.approx(judge["calibration_error"](soon, score))
        assert model["auc"] == pytest.approx(judge["auc"](source.contains_bug, score))
        assert model["auc"] > shown["baseline"]["auc"] - 0.01
        results.append([model["gmean"], model["auc"], -model["calibration_error"]])
    assert (np.mean(results, axis=0) >= [0.712, 0.785, -0.025]).all()


def test_hindsight_beats_every_single_feature_on_patients(cli, shared):
    patients = pd.read_csv(shared / "data/other/rotterdam.csv")[1_000:]
    is_soon = pd.to_datetime(patients.event_time) - pd.to_datetime(patients.time) <= pd.Timedelta(days=5 * 365)
    singles = [roc_auc_score(is_soon, patients[name]) for name in ("age", "grade", "nodes", "pgr")]
    shown = cli.json("evaluate", shared / "data/other/rotterdam.csv", "--skip", 1_000, "--horizon", "5y")
    assert shown["models"]["hindsight"]["auc"] >= max(singles)


def test_a_budget_reasons_and_suspects(cli, frame, save, tmp_path):
    options = ["--budget", "10%", "--explain", "--predictions", tmp_path / "out.csv", "--suspects", 3]
    suspects = cli.json("evaluate", save(frame), *options)["suspects"]
    written = pd.read_csv(tmp_path / "out.csv")[300:]
    assert written.flag.mean() == pytest.approx(0.1, abs=0.05)
    assert written.raised[written.flag == 1].str.match(r"shop \+\d\.\d\d").mean() > 0.5
    assert [each["id"] for each in suspects] == [f"{each['row']:03}" for each in suspects]
    assert 1 > suspects[0]["chance"] >= suspects[2]["chance"] > 0
    assert "Only Hindsight" in cli.error("evaluate", save(frame), "--model", "ob", "--budget", 0.1)


def test_another_groups_layout_loads(cli, shared):
    assert (
        cli.json("evaluate", shared / "data/other/broadleaf-other-layout.csv", "--preset", "commit-guru")["items"]
        == 300
    )
