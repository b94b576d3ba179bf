"""Files that go wrong, through the commands."""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import belated
from belated import Monitor

YEAR = pd.Timedelta(days=365)


@pytest.fixture
def frame():
    X, time, event_time = belated.generate(500, n_features=8, event_rate=0.2, gap="12h", delay="exponential")
    times = {"time": time, "event_time": np.where(event_time < time[-1], event_time, np.nan)}
    columns = {name: pd.to_datetime(seconds // 60 * 60, unit="s") for name, seconds in times.items()}
    return pd.DataFrame(
        {"id": np.arange(500), **columns, "amount": X[:, 0].round(2), "city": np.where(X[:, 1] > 0, "A", "B")}
    )


@pytest.fixture
def save(write):
    return lambda frame, name="data.csv", **form: write(frame.to_csv(index=False, **form), name)


def moved(frame, column, row, years):
    return frame.assign(**{column: frame[column].mask(frame.index == row, frame[column] + years * YEAR)})


def as_numbers(frame, unit):
    return frame.assign(
        **{name: (frame[name] - pd.Timestamp(0)) / pd.Timedelta(1, unit) for name in ("time", "event_time")}
    )


@pytest.mark.parametrize(
    "none",
    ["-1", "0", "-999", "99999999", "9999-12-31", "1900-01-01", "1970-01-01 00:00:00", "0000-00-00", "2222-02-02"],
)
def test_a_placeholder_is_never_a_time(cli, frame, save, none):
    expected = cli.json("evaluate", save(frame))
    for form in (frame, as_numbers(frame, "s")):
        spelt = form.event_time.astype(object).where(form.event_time.notna(), none)
        assert cli.json("evaluate", save(form.assign(event_time=spelt))) == expected


def test_days_need_their_unit(cli, frame, save):
    days = as_numbers(frame, "D")
    assert "--time-unit days" in cli.error("evaluate", save(days))
    assert cli.json("evaluate", save(days), "--time-unit", "days") == cli.json("evaluate", save(frame))
    assert cli.json("evaluate", save(days), "--time-unit", "s", "--wait", "15d")["judged"] == 0


def test_a_bare_date_is_known_only_at_its_days_end(cli, frame, save):
    days = frame.event_time.dt.floor("D")
    delays = (days + pd.Timedelta(days=1) - frame.time).dt.total_seconds()
    assert (days < frame.time).any()
    for dates in (days.dt.date, days.dt.strftime("%d.%m.%Y 00:00"), days.dt.strftime("%Y%m%d")):
        found = cli.json("check", save(frame.assign(event_time=dates)))["stream"]["delay_seconds"]
        assert (found["shortest"], found["median"]) == (delays.min(), delays.median())


@pytest.mark.parametrize(
    ("years", "shuffle"), [(80, False), (80, True), (1, False), (-100, False), (-100, True), (1e3, False)]
)
@pytest.mark.parametrize("row", [300, 499])
def test_a_mistyped_year_is_refused_or_set_aside_by_name(cli, frame, save, tmp_path, row, years, shuffle):
    frame.loc[row, "event_time"] = pd.NaT
    frame = frame.sample(frac=1, random_state=0).reset_index(drop=True) if shuffle else frame
    row = int(np.flatnonzero(frame.id == row)[0])
    times = frame.time.astype(str)
    times[row] = f"{int(times[row][:4]) + int(years)}{times[row][4:]}"
    expected = cli.json("evaluate", save(frame.drop(index=row)))
    path = save(frame.assign(time=times))
    assert f"(row {row}), column 'time'" in cli.error("evaluate", path)
    assert f"(row {row}), column 'time'" in cli.error("update", tmp_path / "state", path)
    assert cli.json("evaluate", path, "--rejects", tmp_path / "bad.csv") == expected
    assert pd.read_csv(tmp_path / "bad.csv")[["row", "time"]].to_numpy().tolist() == [[row, times[row]]]
    assert cli.json("evaluate", path, "--keep", "time")["items"] == 500


def test_an_events_mistyped_year_does_not_move_the_end(cli, frame, save):
    row = int(frame.event_time.idxmax())
    assert f"(row {row}), column 'event_time'" in cli.error("evaluate", save(moved(frame, "event_time", row, 80)))
    result = cli("evaluate", save(moved(frame, "event_time", row, 1)), "--json")
    assert f"(row {row})" in result.stderr
    assert json.loads(result.stdout)["young"] == cli.json("evaluate", save(frame))["young"]


@pytest.mark.parametrize("after", [3, 250])
def test_a_real_pause_in_a_file_is_no_fault(cli, frame, save, after):
    for name in ("time", "event_time"):
        frame.loc[500 - after :, name] += 80 * YEAR
    assert cli.json("evaluate", save(frame))["items"] == 500


def test_a_stray_in_a_nights_file_leaves_the_clock_where_it_was(cli, frame, save, tmp_path):
    state = tmp_path / "state"
    frame = frame.drop(columns="event_time")
    cli("update", state, save(frame[:400]))
    assert "(row 1), column 'time'" in cli.error("update", state, save(moved(frame, "time", 401, 1)[400:403]))
    alone = cli("update", state, save(moved(frame, "time", 401, 80)[401:402]))
    assert "after a pause" in alone.stderr
    assert "Set aside the item '401'" in cli("update", state, save(frame[402:])).stderr
    assert Monitor.load(state).clock == frame.time.max().timestamp()


def test_the_preset_counts_a_negative_delay(cli, write):
    rows = "".join(
        f"{1e9 + day * 86_400},False{',1' * 13},{day % 5 == 0},{-3 if day == 10 else 2}\n" for day in range(50)
    )
    header = "timestamp,fix,ns,nd,nf,entrophy,la,ld,lt,ndev,age,nuc,exp,rexp,sexp,containsbug,daystofix\n"
    result = cli("evaluate", write(header + rows), "--preset", "commit-guru", "--json")
    assert json.loads(result.stdout)["items"] == 49
    assert "1 invalid row, whose fix has a negative delay" in result.stderr


@pytest.mark.parametrize(
    ("column", "cells", "cure"),
    [
        ("label", (1, 0), None),
        ("Label", ("yes", "no"), None),
        ("is_fraud", (True, False), "--label"),
        ("status", ("lost", "won"), "--ignore"),
    ],
)
def test_no_row_labelled_0_becomes_an_event(cli, frame, save, tmp_path, column, cells, cure):
    state = tmp_path / "state"
    cli("update", state, save(frame.drop(columns="event_time")))
    events = save(pd.DataFrame({"id": [1, 2], "time": frame.time.max(), column: cells}), "events.csv")
    arguments = "update", state, save(frame[:0]), "--events", events
    if cure:
        assert cure in cli.error(*arguments)
        assert Monitor.load(state).counts()["confirmed"] == 0
    if cure != "--ignore":
        cli(*arguments, *[cure, column] * bool(cure))
        assert [Monitor.load(state).status(id) for id in (1, 2)] == ["confirmed", "presumed"]


@pytest.mark.parametrize("content", ["", "\n", "id,event_time\n", "[]"])
def test_an_empty_events_file_is_a_quiet_night(cli, frame, save, write, tmp_path, content):
    assert (
        cli.json("update", tmp_path / "state", save(frame), "--events", write(content, "e"))["counts"]["items"] == 500
    )
    assert cli.json("update", tmp_path / "state", write(content.replace("event_", "amount,city,"), "e"))["rows"] == []


def spoilt(frame):
    frame = frame.astype(object)
    frame.loc[[5, 9], "amount"] = "oops"
    frame.loc[7, "time"] = "soon"
    frame.loc[11, "event_time"] = "2019-12-01 10:00"
    lines = frame.to_csv(index=False).splitlines()
    lines[14] += ",extra"
    return "\n".join(lines)


def test_check_lists_every_problem_with_its_cure(cli, frame, write):
    result = cli("check", write(spoilt(frame)), "--json", exit_code=2)
    problems = json.loads(result.stdout)["problems"]
    assert sorted(problem["rows"] for problem in problems) == [[5, 9], [7], [11], [13]]
    assert all("--rejects" in problem["message"] for problem in problems)
    assert "belated check lists 3 more problems" in cli.error("evaluate", write(spoilt(frame)))


def test_check_shows_how_each_column_was_read(cli, frame, save):
    frame.loc[:49, "amount"] = None
    path = save(frame, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M")
    shown = cli.json("check", path)
    amount, city = shown["columns"][3:]
    assert [column["role"] for column in shown["columns"]] == ["id", "time", "event_time", "feature", "feature"]
    assert (amount["kind"], amount["gaps"], amount["spelling"]) == ("number", 0.1, ["decimal commas"])
    assert (amount["range"], city["categories"]) == ([frame.amount.min(), frame.amount.max()], 2)
    assert shown["stream"]["events"] == frame.event_time.count()
    assert shown["stream"]["delay_seconds"]["median"] == (frame.event_time - frame.time).median().total_seconds()
    assert "No problems." in cli("check", path).stdout
    assert cli.json("check", path, "--target", "city", "--positive", "A")["positives"] == (frame.city == "A").sum()
    assert "Features: 1 numeric, 1 text (city). Spelling: day first" in cli("evaluate", path).stderr


def test_bad_rows_are_set_aside_with_their_causes(cli, frame, save, write, tmp_path):
    rejects = tmp_path / "bad.csv"
    expected = cli.json("evaluate", save(frame.drop(index=[5, 7, 9, 11, 13])))
    assert cli.json("evaluate", write(spoilt(frame)), "--rejects", rejects) == expected
    bad = pd.read_csv(rejects).set_index("row")
    assert bad.index.tolist() == [5, 7, 9, 11, 13]
    assert (bad.cause[5], bad.amount[5]) == ("amount: is not a number", "oops")
    assert bad.whole_line[13].endswith(",extra")


def test_an_update_sets_aside_bad_items_and_bad_events(cli, frame, save, write, tmp_path):
    state, rejects = tmp_path / "state", tmp_path / "bad.csv"
    cli("update", state, save(frame[:400]))
    night = save(frame[400:].assign(id=[3, *range(401, 500)]))
    events = write("id,event_time\n399,2001-01-01 10:00\n499,2021-01-01 10:00\n", "events.csv")
    rows = cli.json("update", state, night, "--events", events, "--rejects", rejects)["rows"]
    assert [row["row"] for row in rows] == list(range(1, 100))
    assert pd.read_csv(rejects).id.tolist() == [3, 399]
    assert Monitor.load(state).status(499) == "confirmed"


def test_an_update_that_fails_to_write_gives_the_same_output_when_run_again(cli, frame, save, tmp_path, monkeypatch):
    def fail(*arguments):
        raise OSError("No space left")

    path = save(frame)
    expected = cli("update", tmp_path / "other", path, "--explain").stdout
    with monkeypatch.context() as patch:
        patch.setattr("belated.io.output.save_csv", fail)
        cli("update", tmp_path / "state", path, "--explain", "--predictions", tmp_path / "out.csv", exit_code=2)
    assert cli("update", tmp_path / "state", path, "--explain").stdout == expected


@pytest.mark.skipif(os.name != "posix", reason="it writes to /dev/stdout")
def test_redirected_output_is_appended_and_in_utf_8(cli, write, tmp_path):
    items = write("id,time,x\nŁukasz,2024-01-01,1\n")
    log = write("earlier\n", "log")
    for options in (["--predictions", "/dev/stdout"], []):
        with log.open("ab") as output:
            command = [sys.executable, "-m", "belated", "update", tmp_path / "state", items, *options]
            subprocess.run(command, stdout=output, check=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert log.read_text("utf-8").startswith("earlier\n")
    assert log.read_text("utf-8").count(",Łukasz\n") == 2


def test_years_and_months_can_be_written_and_minutes_are_not_taken_for_months(cli, frame, save):
    path = save(frame)
    assert {cli.json("evaluate", path, "--wait", wait)["wait_seconds"] for wait in ("1y", "12mo", "365d")} == {
        365 * 86_400
    }
    assert "6mo for months" in cli.error("evaluate", path, "--wait", "6m")
    assert cli.json("evaluate", path, "--wait", "6min")["wait_seconds"] == 360
    quick = frame.assign(event_time=(frame.time + pd.Timedelta(minutes=3)).where(frame.event_time.notna()))
    assert cli.json("evaluate", save(quick), "--wait", "6m")["wait_seconds"] == 360


@pytest.fixture
def defects():
    random = np.random.default_rng(0)
    return pd.DataFrame({"a": random.normal(size=60), "bug": [0] * 40 + [1] * 12 + [2] * 5 + [7] * 3})


@pytest.mark.parametrize(
    ("options", "positives"),
    [
        ([], 20),
        (["--negative", 0], 20),
        (["--positive", 2, "--positive", "7.0"], 8),
        (["--negative", 0, "--negative", 1], 8),
    ],
)
def test_several_classes_can_be_positive(cli, defects, write, tmp_path, options, positives):
    text = "name,name," + defects.to_csv(index=False).replace("\n", "\napp,x,").removesuffix("app,x,")
    arguments = "table", "fit", write(text), "--target", "bug", "--ignore", "name", "--out", tmp_path / "model"
    assert cli.json(*arguments, *options, "--set", "partners=linear")["positives"] == positives


def test_none_is_a_class_among_words_and_a_gap_among_numbers(cli, defects, save):
    words = defects.assign(bug=np.where(defects.bug > 0, "Fraud", "None"))
    assert cli.json("check", save(words), "--target", "bug")["rows"] == 60
    numbers = defects.assign(bug=np.where(defects.bug > 1, "None", defects.bug))
    assert cli.json("check", save(numbers), "--target", "bug")["rows"] == 52


def test_predictions_keep_the_files_row_numbers_and_its_ids(cli, defects, save, write, tmp_path):
    path = save(defects.assign(customer=range(60)))
    cli("table", "fit", path, "--target", "bug", "--id", "customer", "--out", tmp_path / "model")
    rows = cli.json("table", "predict", tmp_path / "model", write("customer,a\n007,1\n,\n8,2\n"))["rows"]
    assert [(row["row"], row["id"]) for row in rows] == [(0, "007"), (2, "8")]


def test_a_table_model_remembers_its_decimal_mark(cli, defects, save, write, tmp_path):
    cli("table", "fit", save(defects, sep=";", decimal=","), "--target", "bug", "--out", tmp_path / "model")
    one, other = (
        cli.json("table", "predict", tmp_path / "model", write(f"id;a\nx;{a}\n")) for a in ("1,234", "1.2340")
    )
    assert one == other


@pytest.mark.parametrize(
    ("column", "cells"), [("fraud", [1, -1]), ("fraud", [1, None]), ("FinalStatus", ["bad", "ok"])]
)
def test_other_spellings_of_a_label_do_not_make_every_row_an_event(cli, frame, save, tmp_path, column, cells):
    events = save(pd.DataFrame({"id": [1, 2], "time": frame.time.max(), column: cells}), "events.csv")
    arguments = "update", tmp_path / "state", save(frame.drop(columns="event_time")), "--events", events
    assert f"--ignore '{column}'" in cli.error(*arguments)
