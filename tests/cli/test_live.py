import io
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from streams import untidy

import belated
from belated import Monitor

posix = pytest.mark.skipif(os.name != "posix", reason="it forks, and limits the size of files")


@pytest.fixture
def history():
    X, time, event_time = untidy(0, 600)
    return X.assign(id=[f"{row:04}" for row in range(600)], time=time, event_time=event_time)


@pytest.fixture
def save(write):
    return lambda frame, name="items.csv": write(frame.to_csv(index=False), name)


@pytest.fixture
def state(cli, history, save, tmp_path):
    """After the first 300 items."""
    cli("update", tmp_path / "state", save(history[:300]))
    return tmp_path / "state"


def scores(text):
    return pd.read_csv(io.StringIO(text), dtype={"id": str}, converters={"score": float})


@pytest.mark.parametrize("model", ["hindsight", "odasc"])
def test_nightly_files_give_the_replays_scores(cli, history, save, tmp_path, model):
    history.loc[:250, "shop"] = None
    cli("evaluate", save(history), "--model", model, "--wait", "10d", "--predictions", tmp_path / "replay.csv")
    results, known = [], -np.inf
    for start in range(0, 600, 150):
        night, now = history[start : start + 150], history.time[start + 149]
        events = save(
            history[(history.event_time > known) & (history.event_time <= now)][["id", "event_time"]], "e.csv"
        )
        arguments = [
            tmp_path / "state",
            save(night.drop(columns="event_time").iloc[:, :: -1 if start else 1]),
            "--events",
            events,
        ]
        preview = cli("score", *arguments).stdout if start else None
        result = cli("update", *arguments, "--model", model, "--wait", "240h" if start else "10d")
        assert preview in (None, result.stdout)
        results.append(scores(result.stdout))
        known = now
    columns = ["id", "score", "flag"]
    assert pd.concat(results, ignore_index=True)[columns].equals(scores((tmp_path / "replay.csv").read_text())[columns])
    assert "judged, of which" in result.stderr


def test_score_leaves_the_state_alone_and_a_rerun_repeats_itself(cli, history, save, state):
    before, items = state.read_bytes(), save(history[300:])
    cli("score", state, items, "--explain")
    assert state.read_bytes() == before
    first, second = (cli.json("update", state, items, "--suspects", 2) for _ in range(2))
    assert (first["rows"], first["suspects"]) == (second["rows"], second["suspects"])
    assert second["counts"]["repeated_items"] == 300 == second["counts"]["items"] - 300


def test_a_file_with_no_ids_is_not_learnt_twice(cli, history, save, tmp_path):
    items = save(history.drop(columns="id").iloc[[0, 0, *range(50)]])
    assert [cli.json("update", tmp_path / "new", items)["counts"]["items"] for _ in range(2)] == [52, 52]


def test_a_night_with_only_events(cli, history, save, state, write):
    quiet = history.id[history.event_time.isna()].iloc[0]
    result = cli(
        "update", state, save(history[:0]), "--events", write(f"ID;Event time\n{quiet};2020-03-01\nx;2020-03-01\n")
    )
    assert result.stdout == "row,score,flag,id\n"
    assert "ids not yet seen, kept for them: 1." in result.stderr
    assert Monitor.load(state).status(quiet) == "confirmed"


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda new: new.assign(a=new.a.astype(object).where(new.index != 599, "oops")), [], "row 299"),
        (lambda new: new.assign(id=new.id.where(new.index != 599, "0007")), [], "'0007' comes again"),
        (lambda new: new.assign(id=new.id.where(new.index != 599, "")), [], "(row 299), column 'id'"),
        (lambda new: new.drop(columns="b"), [], "no column 'b'"),
        (lambda new: new, ["--wait", "3d"], "another wait"),
        (lambda new: new, ["--model", "ob"], "another model"),
        (lambda new: new, ["--seed", "3"], "another seed"),
    ],
)
def test_a_bad_batch_changes_nothing(cli, history, save, state, change, options, message):
    before = state.read_bytes()
    assert message in cli.error("update", state, save(change(history[300:])), *options)
    assert state.read_bytes() == before


def test_a_file_that_is_no_state_is_not_overwritten(cli, history, save):
    other = save(history, "other.csv")
    assert "is not a belated stream state" in cli.error("update", other, save(history))
    assert other.read_text().startswith("a,b,c")


def test_python_and_the_command_line_share_a_state(cli, history, save, tmp_path):
    live = Monitor(belated.OOB())
    live.observe_many(history.id[:300], history.iloc[:300, :9], history.time[:300], history.event_time[:300])
    live.save(tmp_path / "state")
    shown = scores(cli("score", tmp_path / "state", save(history[300:].drop(columns="event_time"))).stdout)
    assert shown.score.tolist() == live.score_many(history.iloc[300:, :9], history.time[300:]).score.tolist()


def command(*arguments):
    return [sys.executable, "-m", "belated", *map(str, arguments)]


def test_two_updates_at_once_lose_nothing(history, save, state):
    parts = [save(history[start : start + 100], f"{start}.csv") for start in (300, 400, 500)]
    runs = [subprocess.Popen(command("update", state, part), stdout=subprocess.DEVNULL) for part in parts]
    assert [run.wait() for run in runs] == [0, 0, 0]
    assert sorted(Monitor.load(state).items()["id"]) == history.id.tolist()


@posix
def test_a_full_disk_leaves_the_old_state(history, save, state):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before), len(before)))

    before = state.read_bytes()
    run = subprocess.run(
        command("update", state, save(history[300:])), preexec_fn=limit, capture_output=True, text=True
    )
    assert (run.returncode, run.stdout, "Traceback" in run.stderr) == (2, "", False)
    assert state.read_bytes() == before
    assert not list(state.parent.glob("*.draft"))


# Forks a loaded program for each line of input, so that the kills fall in the work and not in the imports.
SERVER = """
import os, signal, sys, time
import belated.report.live, belated.report.reading, belated.report.streams, belated.live.nightly
from belated.cli import main
main(["score", *sys.argv[2:]], standalone_mode=False)
belated.Monitor.load(sys.argv[2]).evaluate()
for line in sys.stdin:
    start = time.perf_counter()
    if (child := os.fork()) == 0:
        sys.stdout = sys.stderr = open(os.devnull, "w")
        main(sys.argv[1:], standalone_mode=False)
        os._exit(0)
    if line.strip():
        time.sleep(float(line))
        os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    print(time.perf_counter() - start, flush=True)
"""


@posix
def test_killed_at_100_random_moments_it_leaves_the_old_state_or_the_new(cli, history, save, state, tmp_path):
    old, arguments = state.read_bytes(), ["update", state, save(history[300:]), "--predictions", tmp_path / "out.csv"]
    expected = cli.json(*arguments)["rows"]
    new, outcomes = state.read_bytes(), []
    state.write_bytes(old)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", SERVER, *map(str, arguments)], **pipes) as server:

        def run(kill_after=""):
            state.write_bytes(old)
            print(kill_after, file=server.stdin, flush=True)
            return float(server.stdout.readline())

        run()
        for moment in np.random.default_rng(0).uniform(0, 1.5 * max(run(), run()), 100):
            run(moment)
            outcomes.append([old, new].index(state.read_bytes()))
            assert cli.json(*arguments)["rows"] == expected
    assert set(outcomes) == {0, 1}
    assert not list(tmp_path.glob(".state.*.draft"))


def test_a_hundred_nights_of_hotel_bookings_equal_the_replay(cli, shared, save, tmp_path):
    bookings = pd.read_csv(shared / "data/late/hotel.csv.gz", dtype=str)
    nights = sorted(bookings.time.unique())[-100:]
    options = ["--wait", "15d", "--horizon", "90d"]
    cli("evaluate", save(bookings), *options, "--predictions", tmp_path / "replay.csv")
    first = bookings[bookings.time < nights[0]]
    first = first.assign(event_time=first.event_time.where(first.event_time < nights[0]))
    results = [cli("update", tmp_path / "state", save(first), *options).stdout]
    for night, next_night in zip(nights, [*nights[1:], "2100"], strict=True):
        events = bookings[(bookings.event_time >= night) & (bookings.event_time < next_night)][["id", "event_time"]]
        items = bookings[bookings.time == night].drop(columns="event_time")
        results.append(cli("update", tmp_path / "state", save(items), "--events", save(events, "events.csv")).stdout)
    expected = scores((tmp_path / "replay.csv").read_text())
    assert pd.concat(map(scores, results)).score.tolist() == expected.score.tolist()
