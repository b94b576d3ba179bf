import numpy as np
import pandas as pd
import pytest

import belated
from belated.data.durations import as_duration


@pytest.fixture
def frame():
    X, time, event_time = belated.generate(3_000, event_rate=0.25, median_delay="12h", delay="exponential")
    return pd.DataFrame(X).add_prefix("x").assign(time=time, event_time=event_time)


@pytest.fixture
def tune(cli, write):
    return lambda frame, *options: cli.json("tune", write(frame.to_csv(index=False)), "--jobs", 1, *options)


def test_it_finds_a_shorter_wait_and_its_choice_passes_to_evaluate_and_update(tune, frame, cli, tmp_path):
    result = tune(
        frame,
        "--model",
        "odasc",
        "--wait",
        "15d",
        "--horizon",
        "3d",
        "--set",
        "n_trees=5",
        "--out",
        tmp_path / "tuned.json",
    )
    assert as_duration(result["wait"], "wait") <= 86_400
    assert result["early"]["tuned"] > result["early"]["default"]
    tuned = ["--tuned", tmp_path / "tuned.json"]
    shown = cli.json("evaluate", tmp_path / "data.csv", *tuned, "--skip", 900)
    assert shown["models"]["odasc"]["gmean"] == pytest.approx(result["rest"]["models"]["tuned"]["gmean"], abs=0.01)
    for _ in range(2):
        cli("update", tmp_path / "state", tmp_path / "data.csv", *tuned)
    assert vars(belated.Monitor.load(tmp_path / "state").model).items() >= result["settings"].items()
    assert "belated tune --out" in cli.error("evaluate", tmp_path / "data.csv", "--tuned", tmp_path / "data.csv")


def test_the_choice_uses_nothing_from_after_the_early_part(tune, frame):
    frame.event_time += 5 * 86_400
    later = frame.assign(event_time=frame.event_time.where(frame.event_time <= frame.time[899]))
    later.loc[900:, "x0"] = np.random.default_rng(0).normal(size=2_100)
    one, other = (tune(each, "--wait", "2d", "--set", "half_life=500") for each in (frame, later))
    assert [one[key] for key in ("wait", "settings", "early")] == [other[key] for key in ("wait", "settings", "early")]


def test_too_few_events_are_refused(cli, write, frame):
    assert "Raise --early" in cli.error("tune", write(frame[:200].to_csv(index=False)))


def test_it_optimises_the_figure_that_the_options_point_to(tune, frame):
    fixed = ["--set", "half_life=1500", "--horizon", "3d"]
    assert tune(frame, *fixed, "--budget", "10%")["metric"] == "recall_at_budget"
    result = tune(frame, *fixed, "--miss-cost", 4)
    assert (result["metric"], result["horizon"]) == ("cost", "3d")
    assert 1 < result["early"]["tuned"] <= result["early"]["default"]
