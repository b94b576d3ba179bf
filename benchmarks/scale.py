"""Each command at a usual size and at ten times that; then `evaluate` beside `replay`, and `--help` beside imports."""

import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
from common import cost, report, seconds

import belated
from belated.io.output import save_csv

BELATED = [sys.executable, "-m", "belated"]


def stream_file(n_items, n_features=12, change=lambda columns: None, **shape):
    X, time, event_time = belated.generate(n_items, n_features=n_features, **shape)
    columns = {"id": np.arange(n_items), "time": time.round(), "event_time": event_time.round()}
    columns |= {f"x{place}": column for place, column in enumerate(X.T.round(5))}
    change(columns)
    save_csv(Path("data.csv"), columns)
    return "data.csv"


def add_categories(columns):
    for name in ("shop", "card"):
        columns[name] = [f"{name} {code}" for code in np.random.default_rng(0).zipf(1.1, len(columns["id"]))]


def tie_times(columns):
    for name in ("time", "event_time"):
        columns[name] = columns[name] // 3e7 * 3e7


def spell_dates(columns):
    for name in ("time", "event_time"):
        dates = columns[name].astype("datetime64[s]").tolist()
        columns[name] = [date and f"{date:%d/%m/%Y %H:%M}" for date in dates]


def as_table(columns):
    columns["y"] = np.isfinite(columns.pop("event_time"))
    del columns["time"]


def fitted_table(size):
    subprocess.run(
        [*BELATED, "table", "fit", stream_file(2_000, 12, as_table), "--target", "y", "--out", "m"], capture_output=True
    )
    return ["table", "predict", "m", stream_file(10_000 * size, 12, as_table)]


def grown_state(size, command):
    subprocess.run([*BELATED, "update", "state", stream_file(50_000 * size)], capture_output=True)
    return [command, "state", stream_file(1_000, change=lambda columns: columns.update(id=-1 - columns["id"]))]


def huge_commit(size):
    subprocess.run(["git", "init", "-q", "-b", "main"], check=True)
    text = ""
    for word in ("old", "new"):
        text += "commit refs/heads/main\ncommitter A <a> 1600000000 +0000\ndata 3\nFix\n"
        for file in range(2_000 * size):
            lines = "".join(f"{word if line % 4 else 'same'}({file}, {line})\n" for line in range(40))
            text += f"M 100644 inline src/{file % 50}/{file}.py\ndata {len(lines)}\n{lines}\n"
    subprocess.run(["git", "fast-import", "--quiet"], input=text, text=True, check=True)
    return ["git", "score"]


BOTH = ["--model", "hindsight", "--model", "odasc"]
CASES = {
    "evaluate, 20,000 rows": lambda size: ["evaluate", stream_file(20_000 * size), *BOTH, "--report", "r.html"],
    "evaluate, 200 columns": lambda size: ["evaluate", stream_file(5_000, 200 * size), *BOTH],
    "evaluate, many categories": lambda size: ["evaluate", stream_file(20_000 * size, 12, add_categories), *BOTH],
    "evaluate, equal times": lambda size: ["evaluate", stream_file(20_000 * size, 12, tie_times), *BOTH],
    "evaluate, long delays": lambda size: [
        "evaluate",
        stream_file(20_000 * size, median_delay="900d", gap="10m"),
        *BOTH,
    ],
    "evaluate, local dates": lambda size: ["evaluate", stream_file(20_000 * size, 12, spell_dates), *BOTH],
    "evaluate --explain": lambda size: ["evaluate", stream_file(20_000 * size), "--explain", "--predictions", "p.csv"],
    "tune, 20,000 rows": lambda size: ["tune", stream_file(20_000 * size), "--jobs", "1"],
    "update, first 20,000 rows": lambda size: ["update", "state", stream_file(20_000 * size)],
    "update, 50,000 remembered": lambda size: grown_state(size, "update"),
    "score, 50,000 remembered": lambda size: grown_state(size, "score"),
    "table cv, 1,000 rows": lambda size: ["table", "cv", stream_file(1_000 * size, 12, as_table), "--target", "y"],
    "table fit, 10,000 rows": lambda size: [
        "table",
        "fit",
        stream_file(10_000 * size, 12, as_table),
        "--target",
        "y",
        "--out",
        "m",
    ],
    "table fit, 200 columns": lambda size: [
        "table",
        "fit",
        stream_file(1_000, 200 * size, as_table),
        "--target",
        "y",
        "--out",
        "m",
    ],
    "table predict, 10,000 rows": fitted_table,
    "git score, a commit of 2,000 files": huge_commit,
}
_TIMED_COLD = [
    "evaluate, 20,000 rows",
    "update, first 20,000 rows",
    "table fit, 10,000 rows",
    "git score, a commit of 2,000 files",
]
FIRST_RUNS = {"demo": lambda size: ["demo"]} | {name: CASES[name] for name in _TIMED_COLD}


def in_scratch(function):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        return function()


def first_and_later_run(make):
    """The CPU seconds of a command with nothing compiled, and the best of three more runs."""
    with tempfile.TemporaryDirectory() as cache:

        def run():
            return cost("env", f"NUMBA_CACHE_DIR={cache}", *BELATED, *make(1))[0]

        first, *later = (in_scratch(run) for _ in range(4))
    return first, min(later)


def main():
    rows = []
    for name, make in CASES.items():
        in_scratch(lambda make=make: cost(*BELATED, *make(1)))  # compile first
        usual, large = (in_scratch(lambda make=make, size=size: cost(*BELATED, *make(size))) for size in (1, 10))
        rows.append((name, f"{usual[0]:.1f}", f"{large[0]:.1f}", f"{large[0] / usual[0]:.1f}", f"{large[2]:.0f}"))
    report(["CPU seconds", "usual", "ten times", "ratio", "MB at ten times"], rows)

    rows = []
    for name, make in FIRST_RUNS.items():
        first, later = first_and_later_run(make)
        rows.append((name, f"{first:.1f}", f"{later:.1f}", f"{first / later:.1f}"))
    report(["CPU seconds", "a first run, which compiles", "a later one", "ratio"], rows)

    def against_replay():
        path, stream = stream_file(1_000_000), belated.generate(1_000_000)
        for name, model in (("hindsight", belated.Hindsight()), ("odasc", belated.ODaSC())):
            command = min(cost(*BELATED, "evaluate", path, "--model", name)[0] for _ in range(3))
            yield f"evaluate to replay, 1,000,000 rows, {name}", command / seconds(belated.replay, model, *stream)

    ratios = in_scratch(lambda: dict(against_replay()))
    ratios["--help to importing NumPy and Numba"] = (
        cost(*BELATED, "--help")[1] / cost(sys.executable, "-c", "import numpy, numba")[1]
    )
    report(["", "ratio"], [(name, f"{ratio:.2f}") for name, ratio in ratios.items()])


if __name__ == "__main__":
    main()
