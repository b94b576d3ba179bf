"""What was answered is kept: through kills, a full disk, and a crash at each step of a fold."""

import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPException
from pathlib import Path

import pandas as pd
import pytest
from services import Server, feed

import belated
from belated.live.journal import Journal, journal_path, read_backlog


def scores_in(state):
    items = belated.Monitor.load(state).items()
    return dict(zip(items["id"], items["score"].tolist(), strict=True))


def send_until_it_dies(server, items, answered):
    connection = server.connect()
    with suppress(OSError, HTTPException):
        for item in items:
            answered[item["id"]] = server.post("/items", item, connection=connection)["score"]
    connection.close()


def test_a_kill_under_load_loses_no_answer(state, new):
    answered = {}
    for target in (300, 900):
        with Server(state) as server, ThreadPoolExecutor(8) as pool:
            for client in range(8):
                pool.submit(send_until_it_dies, server, new[0][client::8], answered)
            while len(answered) < target:
                time.sleep(0.002)
            server.kill()
        assert answered.items() <= scores_in(state).items()


def test_an_answer_waits_for_its_sync(state, new, tmp_path):
    """A kill can't show this, since the system keeps what was written and not synced."""
    log = tmp_path / "syncs"
    slow_sync = f"""
import os, time
fsync = os.fsync
def slow(descriptor):
    time.sleep(0.05)
    fsync(descriptor)
    with open({str(log)!r}, "a") as log:
        print(os.fstat(descriptor).st_ino, file=log)
os.fsync = slow
"""
    with Server(state, prelude=slow_sync) as server:
        for item in new[0][:3]:
            log.write_text("")
            server.post("/items", item)
            assert log.read_text().split() == [str(Path(f"{journal_path(state)}-wal").stat().st_ino)]


def test_a_failed_sync_ends_the_service_without_an_answer(state, new):
    fault = (
        "from belated.live.journal import Journal\nsync = Journal.sync\nimport os\n"
        "Journal.sync = lambda self: os.fsync(-1) if self.position > 5 else sync(self)"
    )
    answered = {}
    with Server(state, prelude=fault) as server:
        with suppress(AssertionError):  # its last word may be a 500
            send_until_it_dies(server, new[0][:10], answered)
        assert server.process.wait(30) == 1
        assert "could not be synced" in server.process.stderr.read()
    assert len(answered) == 5
    assert answered.items() <= scores_in(state).items()


@pytest.mark.parametrize("step", ["announce", "trim", None])
def test_a_crash_at_any_step_of_a_fold_loses_nothing(state, new, step):
    items, event_time = new
    expected = feed(belated.Monitor.load(state), items[:400], event_time * float("nan"))
    before = state.read_bytes()
    crash = f"import os\nfrom belated.live.journal import Journal\nJournal.{step} = lambda *_: os._exit(9)"
    with Server(state, "--fold-every", "0s", prelude=crash if step else "") as server:
        answered = {}
        send_until_it_dies(server, items[:200], answered)
        while server.process.poll() is None and state.read_bytes() == before:
            time.sleep(0.05)
    assert (state.read_bytes() == before) == (step == "announce")
    assert answered.items() <= scores_in(state).items()
    with Server(state) as server:
        assert [answer["score"] for answer in server.post("/items", items[:400])] == expected
        assert server.stop() == 0
    assert sorted(path.name for path in state.parent.iterdir() if path.suffix != ".lock") == [state.name]
    assert list(scores_in(state).values())[-400:] == expected


def test_a_folded_state_is_not_given_its_last_request_again_before_the_trim(write):
    state = write(b"its digest", "live.state")
    with closing(Journal(state)) as journal:
        _, second, _ = journal.append(("items", body, 0.0) for body in (b"first", b"second", b"third"))
        journal.announce(b"folded digest", second)
        assert [entry.body for entry in read_backlog(state, b"folded digest").entries] == [b"third"]
        assert len(read_backlog(state, b"its digest").entries) == 3


def test_a_full_disk_refuses_and_changes_nothing_until_there_is_room(state, new):
    resource = pytest.importorskip("resource")
    items, event_time = new
    expected = feed(belated.Monitor.load(state), items, event_time * float("nan"))
    with Server(state) as server:
        scores = [server.post("/items", items[0])["score"]]
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (300_000, resource.RLIM_INFINITY))
        for item in items[1:]:
            status, answer = server.ask("POST", "/items", item)
            if status != 200:
                break
            scores.append(answer["score"])
        assert (status, "Nothing was taken" in answer["error"]) == (503, True)
        assert server.ask("GET", f"/items/{item['id']}")[0] == 404
        assert server.ask("GET", "/health")[0] == 503
        assert server.post("/score", item)["score"] == expected[len(scores)]
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        scores += [answer["score"] for answer in server.post("/items", items[len(scores) :])]
        assert server.ask("GET", "/health")[0] == 200
    assert scores == expected == list(scores_in(state).values())[-len(items) :]


def test_a_request_that_breaks_halfway_is_undone(state, new):
    fault = (
        "from belated.live.ledger import Ledger\nadd = Ledger.add\n"
        "Ledger.add = lambda self, ids: 1 / 0 if 'bad' in ids else add(self, ids)"
    )
    items, event_time = new
    expected = feed(belated.Monitor.load(state), items[:20], event_time * float("nan"))
    with Server(state, prelude=fault) as server:
        server.post("/items", items[:10])
        assert server.ask("POST", "/items", items[10] | {"id": "bad"})[0] == 500
        assert [answer["score"] for answer in server.post("/items", items[:20])] == expected
    assert "bad" not in scores_in(state)


def test_while_it_serves_readers_see_all_and_writers_are_refused(server, state, new, cli, tmp_path):
    items = new[0]
    server.post("/items", items[:50])
    night = tmp_path / "night.csv"
    pd.DataFrame([{"id": item["id"], "time": item["time"], **item["features"]} for item in items[50:60]]).to_csv(
        night, index=False
    )
    assert cli.json("status", state)["counts"]["items"] == 1_550
    assert cli.json("forecast", state)["total"]["items"] == 1_550
    assert cli.json("score", state, night)["rows"][0]["score"] == server.post("/score", items[50])["score"]
    assert "being served" in cli.error("update", state, night)
    assert "being served" in cli.error("serve", state)
    stale = belated.Monitor.load(state)
    with pytest.raises(belated.InputError, match="being served"):
        stale.save(state)

    server.post("/items", items[50])
    server.kill()
    with pytest.raises(belated.InputError, match="has changed"):
        stale.save(state)
    assert cli.json("update", state, night)["counts"]["items"] == 1_560
    assert not journal_path(state).exists()
    assert len(scores_in(state)) == 1_560


def test_a_journal_is_private_and_is_never_taken_for_another_states(state, new, tmp_path):
    state.chmod(0o600)
    other = belated.Monitor.load(state)
    feed(other, new[0][:1], new[1])
    other.save(tmp_path / "other")
    with Server(state) as server:
        server.post("/items", new[0][5])
        assert {path.stat().st_mode & 0o777 for path in tmp_path.glob("*.journal*")} == {0o600}
    shutil.copy(state, tmp_path / "kept")
    shutil.copy(tmp_path / "other", state)
    with pytest.raises(belated.InputError, match="for another state"):
        belated.Monitor.load(state)
    shutil.copy(tmp_path / "kept", state)
    assert new[0][5]["id"] in scores_in(state)
    database = sqlite3.connect(journal_path(state))
    database.execute("PRAGMA user_version = 2")
    database.close()
    with pytest.raises(belated.InputError, match="newer release"):
        belated.Monitor.load(state)
