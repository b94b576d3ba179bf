"""Outcomes in a stream's own file, and in files of their own."""

import numpy as np
import pandas as pd
import pytest
from streams import DAY

import belated

DURATIONS = ("--wait", "5d", "--horizon", "20d")
KINDS = ("--positive", "Fraud", "--positive", "Default")


@pytest.fixture
def loans():
    random = np.random.default_rng(0)
    X, time, event_time = belated.generate(900, n_features=8, event_rate=0.3, gap="4h", median_delay="5d")
    status = np.where(np.isnan(event_time), "Repaid", random.choice(["Fraud", "Default"], 900))
    end = np.where(np.isnan(event_time), time + random.uniform(1, 30, 900) * DAY, event_time)
    is_open = end > time[-1]
    columns = {"time": time, "event_time": np.where(is_open, np.nan, end), "status": np.where(is_open, "Open", status)}
    return pd.DataFrame({"id": [f"L{row}" for row in range(900)], **columns, "a": X[:, 0], "b": X[:, 1]})


@pytest.fixture
def save(write):
    return lambda frame, name: write(frame.to_csv(index=False), name)


def items_of(loans):
    return loans.drop(columns=["event_time", "status"])


def outcomes_of(loans):
    return loans[["id", "event_time", "status"]].rename(columns={"status": "outcome"}).sample(frac=1, random_state=0)


def scores_of(cli, tmp_path, *arguments):
    result = cli(*arguments, *DURATIONS, "--predictions", tmp_path / "scores.csv")
    return pd.read_csv(tmp_path / "scores.csv").filter(like="score"), result


def test_a_column_of_outcomes_is_not_taken_for_a_feature_in_silence(cli, write):
    rows = [f"2024-01-{day:02},2024-02-{day:02},{day % 5},{'repaid' if day % 4 else 'default'}" for day in range(1, 29)]
    path = write("\n".join(["time,event_time,amount,Outcome", *rows]))
    assert "'Outcome' seems to say how each item ended" in cli.error("forecast", path)
    assert cli.json("check", path, "--positive", "default")["stream"]["events"] == 7
    assert cli.json("check", path, "--ignore", "outcome")["stream"]["events"] == 28


def test_outcomes_give_the_same_scores_wherever_and_however_they_are_kept(cli, loans, save, tmp_path):
    own, result = scores_of(cli, tmp_path, "evaluate", save(loans, "loans.csv"), "--outcome", "status", *KINDS)
    assert list(own) == ["score", "score_Fraud", "score_Default"]
    assert "'Repaid' closes an item" in result.stderr
    assert "'Open' leaves an item open" in result.stderr
    assert "AUC: hindsight" in result.stdout.split("\nkind")[1]

    items = save(items_of(loans), "items.csv")
    outcomes = outcomes_of(loans)
    shouted = outcomes.assign(outcome=" " + outcomes.outcome.str.upper())
    durations = loans.assign(event_time=(loans.event_time - loans.time) / DAY).rename(columns={"event_time": "days"})
    for arguments in (
        ("evaluate", items, "--events", save(shouted, "outcomes.csv")),
        ("update", tmp_path / "state", items, "--events", save(outcomes, "more.csv")),
        ("evaluate", save(durations, "days.csv"), "--delay", "days", "--outcome", "status"),
    ):
        pd.testing.assert_frame_equal(scores_of(cli, tmp_path, *arguments, *KINDS)[0], own)
    in_python = belated.evaluate(items_of(loans), events=outcomes, positive=KINDS[1::2], wait="5d", horizon="20d")
    np.testing.assert_allclose(in_python.predictions()["score_Fraud"], own.score_Fraud)


def test_the_verdict_counts_each_kind(cli, loans, save):
    document = cli.json("evaluate", save(loans, "loans.csv"), "--outcome", "status", *KINDS, *DURATIONS)
    counted = loans[(loans.time + 20 * DAY <= loans.time.max()) & (loans.event_time <= loans.time + 20 * DAY)]
    expected = counted.status.value_counts()[["Fraud", "Default"]].to_dict()
    assert {each["kind"]: each["events"] for each in document["kinds"]} == expected


def test_nights_equal_the_history_and_a_new_kind_must_be_named(cli, loans, save, tmp_path):
    state = tmp_path / "state"
    outcomes = outcomes_of(loans).dropna()
    retracted = outcomes[outcomes.outcome == "Fraud"].head(30).assign(event_time=lambda rows: rows.event_time + DAY)
    retracted = save(retracted[["id", "event_time"]].rename(columns={"event_time": "time"}), "retracted.csv")
    files = save(items_of(loans), "all.csv"), "--events", save(outcomes, "outcomes.csv"), "--retract", retracted
    expected, result = scores_of(cli, tmp_path, "evaluate", *files, *KINDS)
    assert "Took back 30 events" in result.stderr

    is_early = outcomes.event_time <= loans.time[599]
    first = save(items_of(loans)[:600], "first.csv"), "--events", save(outcomes[is_early], "early.csv")
    cli("update", state, *first, "--retract", retracted, *KINDS, *DURATIONS)
    later = save(outcomes[~is_early].replace("Repaid", "Settled"), "later.csv")
    before = state.read_bytes()
    assert "--closed 'Settled'" in cli.error("update", state, "--events", later)
    assert "kinds of event are fixed" in cli.error("update", state, "--events", later, "--positive", "Settled")
    assert "'outcome'" in cli.error("update", state, "--events", save(outcomes[["id", "event_time"]], "bare.csv"))
    assert state.read_bytes() == before
    assert "are closed" in cli("update", state, "--events", later, "--closed", "Settled").stdout
    cli("update", state, "--events", later)
    scores, _ = scores_of(cli, tmp_path, "update", state, save(items_of(loans)[600:], "rest.csv"))
    pd.testing.assert_frame_equal(scores, expected[600:].reset_index(drop=True))


def test_what_would_be_a_guess_is_refused(cli, loans, save, tmp_path):
    items = save(items_of(loans), "items.csv")
    outcomes = save(outcomes_of(loans), "outcomes.csv")
    strangers = save(outcomes_of(loans).assign(id=lambda rows: "x" + rows.id), "strangers.csv")
    twice = save(pd.concat([items_of(loans)] * 2), "twice.csv")
    no_ids = save(items_of(loans).drop(columns="id"), "no-ids.csv")
    assert "--positive" in cli.error("evaluate", items, "--events", outcomes)
    assert "No row has the outcome 'Fruad'" in cli.error("evaluate", items, "--events", outcomes, "--positive", "Fruad")
    bare = save(outcomes_of(loans).drop(columns="outcome"), "bare.csv")
    assert "needs its kind" in cli.error("evaluate", items, "--events", bare, "--positive", "Fraud")
    assert "is that of an item" in cli.error("evaluate", items, "--events", strangers, *KINDS)
    assert "an earlier row has too" in cli.error("evaluate", twice, "--events", outcomes, *KINDS)
    assert "joined to their items by id" in cli.error("evaluate", no_ids, "--events", outcomes, *KINDS)
    assert "needs ITEMS" in cli.error("update", tmp_path / "state", "--events", outcomes)
    assert cli.error("evaluate", items, "--events", outcomes, *KINDS, "--predictions", outcomes)


def test_check_and_tune_take_outcomes(cli, loans, save):
    files = save(items_of(loans), "items.csv"), "--events", save(outcomes_of(loans), "outcomes.csv")
    assert "'Fraud' is an event" in cli("check", *files, *KINDS).stdout
    fixed = "--set", "half_life=400", "--set", "prior_scale=0.1"
    assert cli.json("tune", *files, *KINDS, *DURATIONS, *fixed, "--jobs", 1, "--early", 0.6)["model"] == "hindsight"
