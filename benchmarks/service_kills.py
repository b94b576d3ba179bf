"""Kill `belated serve` again and again under load, on a full disk and in folds; then compare it with the replay."""

import argparse
import random
import resource
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path

import numpy as np
import pandas as pd
from common import report

import belated
from belated.live.journal import journal_path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from services import WAIT, Server, make_items

CLIENTS = 8
# In turn: any moment; with no file allowed to grow; and once a fold has begun, or has just replaced the state.
MOMENTS = ("under load", "on a full disk", "during a fold", "as a fold ends")


def send_items(server, items, event_time, scores, seed):
    """From the first item with no answer on, alone or in lists, each after its event. It repeats what was cut off."""
    draw = random.Random(seed)
    connection = server.connect()
    with suppress(OSError, HTTPException, AssertionError):
        while len(scores) < len(items):
            rows = range(len(scores), min(len(scores) + draw.choice([1, 1, 1, 5]), len(items)))
            events = [
                {"id": items[row]["id"], "time": event_time[row]} for row in rows if not np.isnan(event_time[row])
            ]
            if events:
                server.post("/events", events, connection=connection)
            if len(rows) == 1:
                scores.append(server.post("/items", items[rows[0]], connection=connection)["score"])
            else:
                scores += [
                    each["score"] for each in server.post("/items", items[rows[0] : rows.stop], connection=connection)
                ]


def repeat_items(server, items, scores):
    """More load, which leaves the stream's order alone. Gives how many repeats got another answer."""
    connection = server.connect()
    n_changed = 0
    with suppress(OSError, HTTPException, AssertionError):
        while server.process.poll() is None:
            if scores:
                row = random.randrange(max(len(scores) - 500, 0), len(scores))
                n_changed += server.post("/items", items[row], connection=connection)["score"] != scores[row]
            time.sleep(0.005)
    return n_changed


def wait_for(moment, server, state, draw):
    inode = state.stat().st_ino
    time.sleep(draw.uniform(0.05, 0.3))
    if moment == "on a full disk":
        room = Path(f"{journal_path(state)}-wal").stat().st_size + draw.randrange(200_000)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (room, room))
        deadline = time.monotonic() + 1
        while server.ask("GET", "/health")[0] == 200 and time.monotonic() < deadline:
            time.sleep(0.01)
    elif moment == "during a fold":
        while not any(state.parent.glob(".*.draft")):
            time.sleep(0.001)
        time.sleep(draw.uniform(0, 0.5))
    elif moment == "as a fold ends":
        while state.stat().st_ino == inode:
            time.sleep(0.0002)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    n_kills = parser.parse_args().kills
    items, event_time = make_items(4_000 * n_kills)
    draw = random.Random(0)
    scores = []
    faults = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        state = Path(scratch, "live.state")
        belated.Monitor(belated.Hindsight(), WAIT).save(state)
        for kill in range(n_kills):
            moment = MOMENTS[kill % len(MOMENTS)]
            options = ["--fold-every", "0s"] if "fold" in moment else []
            with ThreadPoolExecutor(CLIENTS) as pool, Server(state, *options) as server:
                if scores:  # before anything could be sent again
                    faults["lost"] += server.ask("GET", f"/items/{items[len(scores) - 1]['id']}")[0] != 200
                pool.submit(send_items, server, items, event_time, scores, kill)
                repeats = [pool.submit(repeat_items, server, items, scores) for _ in range(CLIENTS - 1)]
                wait_for(moment, server, state, draw)
                faults["full"] += server.ask("GET", "/health")[0] == 503
                server.kill()
            faults["changed"] += sum(each.result() for each in repeats)
        kept = belated.Monitor.load(state).items()["score"]
    sent = items[: len(kept)]
    frame = pd.DataFrame([item["features"] for item in sent])
    replay = belated.replay(belated.Hindsight(), frame, [item["time"] for item in sent], event_time[: len(sent)], WAIT)
    rows = [
        ["kills", n_kills],
        ["of them while the journal could not be written", faults["full"]],
        ["items answered", len(scores)],
        ["restarts that lacked the last answer", faults["lost"]],
        ["repeats that got another answer", faults["changed"]],
        [
            "answers that the final state lacks or has otherwise",
            len(scores) - int(np.sum(kept[: len(scores)] == scores)),
        ],
        ["scores that differ from the replay's", int(np.sum(kept != replay.score))],
    ]
    report(["", "count"], rows)


if __name__ == "__main__":
    main()
