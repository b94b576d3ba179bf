"""A state remembers what its columns hold, and how they were spelt."""

import io
import os
import threading
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from streams import DAY, MODELS, untidy

import belated
from belated import InputError, Monitor
from belated.data.reader import Reader
from belated.live.locks import locked

MODEL = MODELS[-1]


@pytest.fixture
def history():
    X, time, event_time = untidy(0, 400)
    time = time + 3_600
    columns = {"id": np.arange(400), "time": time, "event_time": event_time + 7_200}
    return pd.DataFrame(columns | {"amount": (X.a * 1_000).round(2), "shop": np.where(event_time > 0, 5411, 1201)})


@pytest.fixture
def run(cli, write, tmp_path):
    def run(command, frame, *options, **form):
        text = frame if isinstance(frame, str) else frame.to_csv(index=False, **form)
        output = cli(command, tmp_path / "state", write(text), *options).stdout
        return pd.read_csv(io.StringIO(output), converters={"score": float}).score.tolist()

    return run


def dated(frame, form):
    return frame.assign(
        **{name: pd.to_datetime(frame[name], unit="s").dt.strftime(form) for name in ("time", "event_time")}
    )


def test_the_saved_spelling_settles_what_a_later_file_leaves_open(run, history):
    run("update", dated(history, "%d/%m/%Y %H:%M"), "--text", "shop", "--keep", "shop", sep=";", decimal=",")
    plain = run("score", "id,time,amount,shop\nnew,2020-03-04 10:00,1234.0,5411\n")
    assert run("score", "id;time;amount;shop\nnew;04/03/2020 10:00;1.234;5411.0\n") == plain
    assert run("score", "id,time,amount,shop\nnew,03/04/2020 10:00,1.234,5411\nx,03/14/2020 10:00,0.5,1\n")[:1] == run(
        "score", "id,time,amount,shop\nnew,2020-03-04 10:00,1.2340,5411\n"
    )
    assert plain != run("score", "id,time,amount,shop\nnew,2020-03-04 10:00,1234.0,1201\n")


def test_ids_match_with_or_without_a_zero_fraction(run, history, write, tmp_path):
    history = history.drop(columns=["shop", "event_time"]).assign(id=["007", *range(1, 400)])
    run("update", history, "--events", write("id,event_time\n12.0,2020-03-01\n7,2020-03-01\n", "events.csv"))
    live = Monitor.load(tmp_path / "state")
    assert [live.status(id) for id in (12, "12.0", 7.0)] == ["confirmed"] * 3
    assert live.status("007") != "confirmed"


def test_seconds_from_a_start_of_the_users_own_stay_seconds(run, history, tmp_path):
    history = history.drop(columns=["shop", "event_time"])
    run("update", history.assign(time=history.time - history.time.max() + 20_050_000))
    run("update", "id,time,amount\nnew,20050110,5\n")
    assert Monitor.load(tmp_path / "state").clock == 20_050_110


def test_a_unit_and_an_origin_are_remembered(run, history, tmp_path):
    days = history.drop(columns=["shop", "event_time"]).assign(time=history.time // DAY + 3_653)
    run("update", days, "--time-unit", "days", "--time-origin", "1960-01-01")
    run("update", f"id,time,amount\nnew,{days.time.max() + 2},5\n")
    assert Monitor.load(tmp_path / "state").clock == history.time.max() // DAY * DAY + 2 * DAY


def test_small_numbers_beside_dates_are_not_taken_for_1970(cli, run, history, write, tmp_path):
    run("update", dated(history.drop(columns="shop"), "%Y-%m-%d"))
    assert "--time-unit" in cli.error("update", tmp_path / "state", write("id,time,amount\nnew,18320,5\n"))


@pytest.mark.parametrize("factor", [1e3, 1e6, 1e9])
def test_python_reads_unix_time_in_any_unit(factor):
    X, time, event_time = untidy(0, 200)
    expected = belated.replay(MODEL, X, time, event_time).score
    assert (belated.replay(MODEL, X, time * factor, event_time * factor).score == expected).all()
    live = Monitor(MODEL)
    live.observe("a", {"x": 1}, int(time[0] * factor))
    live.report("a", int(time[9] * factor))
    assert (live.clock, live.items()["event_time"][0]) == (time[0], time[9])


def test_a_dict_gets_the_files_score_for_yes(run, history, tmp_path):
    run("update", history.assign(shop=np.where(history.amount > 900, "yes", "no")))
    [expected] = run("score", "id,time,amount,shop\nnew,2020-03-01,5,yes\n")
    live = Monitor.load(tmp_path / "state")
    assert {live.score({"amount": 5, "shop": cell}, "2020-03-01").score for cell in ("yes", " YES", True, 1)} == {
        expected
    }


def test_a_column_that_is_empty_then_n_then_s_is_text(run, history):
    sides = [None] * 100 + ["N"] * 100 + list(np.where(history.amount[200:] > 900, "S", "N"))
    history = history.assign(shop=sides)
    scores = [score for start in range(0, 400, 100) for score in run("update", history[start : start + 100])]
    expected = belated.replay(belated.Hindsight(), history[["amount", "shop"]], history.time, history.event_time)
    assert scores == expected.score.tolist()


@pytest.mark.parametrize(
    ("early", "later"), [(["N"], ["Y", "N"]), (["yes", "no"], ["yes", "no", "no line"]), (["unknown"], [1.5, 2.5, 7])]
)
def test_once_a_column_shows_its_kind_the_run_stands_where_the_replay_does(early, later, tmp_path):
    X, time, event_time = untidy(0, 400)
    X["answer"] = [early[row % len(early)] if row < 250 else later[row % len(later)] for row in range(400)]
    live = Monitor(MODEL)
    first = live.observe_many(range(250), X[:250], time[:250], event_time[:250]).score
    live.save(tmp_path / "state")
    live = Monitor.load(tmp_path / "state")
    preview = live.score_many(X[250:], time[250:]).score
    scores = live.observe_many(range(400), X, time, event_time).score
    assert (scores[:250] == first).all()
    assert (scores[250:] == belated.replay(MODEL, X, time, event_time).score[250:]).all()
    assert preview[0] == scores[250]


def test_a_change_of_kind_keeps_the_counts_when_items_are_forgotten():
    X, time, event_time = untidy(0, 400)
    live = Monitor(MODEL, memory=150)
    live.observe_many(range(399), X[:399].assign(answer="N"), time[:399], event_time[:399])
    live.report("later", time[-1])
    before = live.counts()
    live.observe(399, X.iloc[399].to_dict() | {"answer": "Y"}, time[399])
    after = live.counts()
    assert (after["items"], after["forgotten"]) == (400, before["forgotten"] + 1)
    assert (after["unmatched_events"], live.items()["id"][-1], live.status(0)) == (1, "399", "unknown")


def test_a_bare_date_is_known_at_the_end_of_its_day():
    live = Monitor(MODEL)
    dates = ["2024-01-31", pd.Timestamp("2024-01-31").date(), np.datetime64("2024-01-31"), pd.Timestamp("2024-01-31")]
    for id, date in enumerate(dates):
        live.observe(id, {"x": 1}, "2024-01-31 09:30")
        live.report(id, date)
    assert set(live.items()["event_time"]) == {pd.Timestamp("2024-02-01").timestamp()}


def test_a_save_is_refused_if_it_would_lose_an_update(run, history, tmp_path):
    history = history.drop(columns="shop")
    run("update", history[:200])
    live = Monitor.load(tmp_path / "state")
    run("update", history[200:])
    with pytest.raises(InputError, match="has changed since"):
        live.save(tmp_path / "state")
    assert Monitor.load(tmp_path / "state").counts()["items"] == 400
    for _ in range(2):
        live.save(tmp_path / "other")
    Monitor(MODEL).save(tmp_path / "state")
    assert Monitor.load(tmp_path / "state").counts()["items"] == 0


def test_a_save_waits_for_the_lock_of_an_update(tmp_path):
    saver = threading.Thread(target=Monitor(MODEL).save, args=[tmp_path / "state"])
    with locked(tmp_path / "state"):
        saver.start()
        saver.join(0.3)
        assert not (tmp_path / "state").exists()
    saver.join()
    assert (tmp_path / "state").exists()


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid() != 0, reason="only root can give a file away")
def test_root_leaves_a_state_with_its_owner(tmp_path):
    Monitor(MODEL).save(state := tmp_path / "state")
    os.chown(state, 1234, 5678)
    Monitor.load(state).save(state)
    assert {(path.stat().st_uid, path.stat().st_gid) for path in tmp_path.iterdir()} == {(1234, 5678)}


def test_running_out_of_memory_is_not_called_damage(tmp_path, monkeypatch):
    def run_out(*arguments):
        raise MemoryError

    live = Monitor(MODEL)
    live.observe("a", {"x": 1}, 0)
    live.save(tmp_path / "state")
    monkeypatch.setattr("belated.io.archive.Archive.array", run_out)
    with pytest.raises(MemoryError):
        Monitor.load(tmp_path / "state")


def test_the_saved_unit_holds_for_days_that_count_from_about_now(run, tmp_path):
    run("update", pd.DataFrame({"time": np.arange(-60, 0), "amount": np.arange(60) % 7}), "--time-unit", "days")
    run("update", "time,amount\n20,1\n")
    assert Monitor.load(tmp_path / "state").clock == 20 * DAY


def test_the_saved_mark_settles_a_column_that_had_only_whole_numbers(run, history, tmp_path):
    history = history.assign(shop=np.arange(400) % 50)
    run("update", history, sep="\t", decimal=",")
    run("update", f"id\ttime\tamount\tshop\nnew\t{history.time.max():.0f}\t5\t1.234\n")
    again = {"amount": 5, "shop": 1234}
    Monitor.load(tmp_path / "state").observe("new", again, history.time.max())  # other features would be refused


def test_events_on_the_first_day_of_1970_are_real_where_the_items_are():
    time = pd.to_datetime(np.arange(100), unit="m")
    live = Monitor(MODEL)
    live.observe_many(range(100), np.ones((100, 1)), time, (time + pd.Timedelta(minutes=30)).ceil("10min"))
    assert not np.isnan(live.items()["event_time"]).any()


def test_midnights_that_come_one_by_one_are_dates_as_in_the_replay(history):
    time = pd.to_datetime(history.time, unit="s")
    dates = pd.to_datetime(history.event_time + DAY, unit="s").dt.floor("D")
    live = Monitor(MODEL)
    scores = []
    for row in range(len(history)):
        scores.append(live.observe(row, {"amount": history.amount[row]}, time[row]).score)
        if pd.notna(dates[row]):
            live.report(row, dates[row])
    assert scores == belated.replay(MODEL, history[["amount"]], time, dates).score.tolist()


SPELLINGS = {
    "milliseconds": lambda seconds: seconds * 1_000,
    "digits": lambda seconds: f"{seconds:.0f}",
    "before 1970": lambda seconds: seconds - 2e9,
    "datetime64": lambda seconds: np.datetime64(int(seconds), "s"),
    "iso": lambda seconds: str(np.datetime64(int(seconds), "s")),
    "compact": lambda seconds: int(pd.Timestamp(seconds, unit="s").strftime("%Y%m%d%H%M%S")),
}
BARE_DATES = {
    "date": lambda seconds: pd.Timestamp(seconds, unit="s").date(),
    "iso date": lambda seconds: str(pd.Timestamp(seconds, unit="s").date()),
    "midnight": lambda seconds: pd.Timestamp(seconds, unit="s").floor("D"),
    "compact date": lambda seconds: int(pd.Timestamp(seconds, unit="s").strftime("%Y%m%d")),
}


@pytest.mark.parametrize("form", [*SPELLINGS, *BARE_DATES])
def test_usual_items_skip_the_reader_and_equal_the_replay(history, monkeypatch, form):
    at = history.time.map(SPELLINGS.get(form, SPELLINGS["iso"])).to_numpy(object)
    spell_event = (SPELLINGS | BARE_DATES)[form]
    event_at = [None if np.isnan(seconds) else spell_event(seconds) for seconds in history.event_time]
    X = pd.DataFrame(
        {
            "amount": history.amount.fillna(-999),
            "price": [Decimal(row) / 8 + 2 for row in range(400)],
            "opened": history.time.sub(history.id * DAY).map(SPELLINGS["iso"]),
        }
    )
    options = {"missing": "amount=-999"}
    expected = belated.replay(MODEL, X, at, event_at, **options).score.tolist()
    live = Monitor(MODEL, **options)
    scores = []
    for row, features in enumerate(X.to_dict("records")):
        if row == 100:
            monkeypatch.delattr(Reader, "finish")
        scores.append(live.observe(row, features, at[row]).score)
        if event_at[row] is not None:
            live.report(row, event_at[row])
    assert scores == expected


def test_a_duration_in_a_dict_is_refused_as_in_a_frame():
    with pytest.raises(InputError, match=r"'age'.*is a duration"):
        Monitor(MODEL).observe(1, {"age": pd.Timedelta(days=3)}, "2024-01-31")
