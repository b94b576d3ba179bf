"""`belated serve` under 32 clients, beside an empty route and `observe_many`; and its memory. It needs wrk."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import report

import belated

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from services import Server

CLIENTS = 32
N_PAST = 100_000
# The same server and middleware, with one more route. It is the router's first, and does nothing at all.
EMPTY_ROUTE = """
from starlette.responses import Response
from starlette.routing import Route
from belated.service.application import Service
async def empty(request):
    return Response()
routes = Service.routes
Service.routes = lambda self: [Route("/empty", empty, methods=["POST"]), *routes(self)]
"""
# Each request is the next of the bodies, with new ids and times. It keeps each body cut at the places for those.
SCRIPT = """
local bodies, count, clock, turn = {}, 0, 0, 0
function init(arguments)
  for line in io.lines(arguments[1]) do
    local pieces = {}
    for piece in line:gmatch("[^@]+") do pieces[#pieces + 1] = piece end
    bodies[#bodies + 1] = pieces
  end
  count, clock = tonumber(arguments[2]), tonumber(arguments[3])
end
function request()
  turn = turn % #bodies + 1
  local pieces = bodies[turn]
  local text = {pieces[1]}
  for place = 2, #pieces do
    count, clock = count + 1, clock + 60
    text[place] = string.format('"id":"%d","time":%d%s', count, clock, pieces[place])
  end
  return wrk.format("POST", nil, {["Content-Type"] = "application/json"}, table.concat(text))
end
function done(summary, latency)
  local errors = summary.errors.status + summary.errors.timeout + summary.errors.read
  local rate = 1e6 * summary.requests / summary.duration
  print(string.format("\\n[%f, %f, %d]", rate, latency:percentile(99) / 1e3, errors))
end
"""


def make_stream(count):
    """Ten numbers and two categories."""
    X, time, event_time = belated.generate(count, n_features=10, event_rate=0.05, gap="1min")
    draw = np.random.default_rng(0)
    frame = pd.DataFrame(X.round(4)).add_prefix("x")
    frame["shop"] = [f"shop {shop}" for shop in draw.zipf(1.5, count) % 2_000]
    frame["country"] = draw.choice(["NL", "DE", "FR", "BE"], count)
    return frame, time, event_time


class Load:
    """Runs of wrk against one server, each going on in ids and time from the last."""

    def __init__(self, server, folder, frame):
        self.server = server
        self.folder = folder
        self.runs = 0
        items = [f'{{@,"features":{json.dumps(row, separators=(",", ":"))}}}' for row in frame.to_dict("records")]
        (folder / "load.lua").write_text(SCRIPT)
        (folder / "1").write_text("\n".join(items))
        (folder / "1000").write_text(
            "\n".join(f"[{','.join(items[at : at + 1_000])}]" for at in range(0, len(items), 1_000))
        )

    def gauge(self, name):
        lines = self.server.ask("GET", "/metrics")[1].splitlines()
        return next(float(line.split()[1]) for line in lines if line.startswith(f"{name} "))

    def run(self, path, length, seconds):
        """Rows a second, and the 99th percentile of a request's milliseconds."""
        self.runs += 1
        own = [self.folder / str(length), self.runs * 10**8, int(self.gauge("belated_clock_seconds"))]
        command = ["wrk", "-t1", f"-c{CLIENTS}", f"-d{seconds}s", "--timeout=30s", "-s", self.folder / "load.lua"]
        output = subprocess.run(
            [*map(str, [*command, self.server.url + path, "--", *own])], capture_output=True, text=True
        )
        requests, slowest, errors = json.loads(output.stdout.splitlines()[-1])
        assert errors == 0, output.stdout
        return requests * length, slowest


def observe_many_rate(state, frame, seconds):
    monitor = belated.Monitor.load(state)
    parts = [frame[at : at + 1_000] for at in range(0, len(frame), 1_000)]
    monitor.score_many(parts[0])
    started = time.perf_counter()
    count = 0
    while time.perf_counter() - started < seconds:
        ids = [f"new {count + row}" for row in range(1_000)]
        monitor.observe_many(ids, parts[count // 1_000 % len(parts)], monitor.clock + 60 * np.arange(1.0, 1_001))
        count += 1_000
    return count / (time.perf_counter() - started)


def speed(load, state, frame, seconds):
    load.run("/items", 1, 1)
    # In turns of a second, so that a machine's slow spells fall on both alike.
    turns = np.array([[load.run(path, 1, 1) for path in ("/empty", "/items")] for _ in range(seconds)])
    empty, single = turns[:, :, 0].mean(axis=0)
    empty_slowest, single_slowest = turns[:, :, 1].max(axis=0)
    rows = [["an empty route", f"{empty:,.0f}", "", f"{empty_slowest:.1f}"]]
    rows.append(["single items", f"{single:,.0f}", f"{single / empty:.2f}", f"{single_slowest:.1f}"])
    listed, listed_slowest = load.run("/items", 1_000, seconds)
    load.server.stop()
    direct = observe_many_rate(state, frame, seconds)
    rows.append(["observe_many, 1,000 at a time", f"{direct:,.0f}", "", ""])
    rows.append(["lists of 1,000", f"{listed:,.0f}", f"{listed / direct:.2f}", f"{listed_slowest:.0f}"])
    report(["", "rows a second", "ratio", "99th percentile, ms"], rows)


def memory(load):
    rows = []
    first = load.gauge("belated_items_total")
    while not rows or load.gauge("belated_items_total") - first < 1_000_000:
        load.run("/items", 1, 15)
        megabytes = load.gauge("process_resident_memory_bytes") / 2**20
        rows.append([f"{load.gauge('belated_items_total') - first:,.0f}", f"{megabytes:.0f}"])
    report(["requests", "MB"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=15)
    parser.add_argument("--memory", action="store_true", help="follow the memory over a million requests instead")
    options = parser.parse_args()
    frame, times, event_time = make_stream(N_PAST + 20_000)
    monitor = belated.Monitor(belated.Hindsight(), "5d", memory=N_PAST)
    monitor.observe_many(range(N_PAST), frame[:N_PAST], times[:N_PAST], event_time[:N_PAST])
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name in ("served.state", "direct.state"):
            monitor.save(folder / name)
        with Server(folder / "served.state", prelude=EMPTY_ROUTE) as server:
            load = Load(server, folder, frame[N_PAST:])
            if options.memory:
                memory(load)
            else:
                speed(load, folder / "direct.state", frame[N_PAST:], options.seconds)


if __name__ == "__main__":
    main()
