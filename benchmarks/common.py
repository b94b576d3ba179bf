"""What the benchmarks share: the papers' data, and timing."""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from belated.data.options import Options
from belated.experiments import iml, sources
from belated.report.terminal import show, table
from belated.stream.files import read_stream

# A child's peak starts from its parent's size, so this small program stands between a benchmark and its command.
WATCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
command = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(command.pid, 0)
print(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss / 1024)
sys.exit(status > 0)
"""


class Cost(NamedTuple):
    """A command's CPU seconds with all its children, its wall seconds, and its largest process in MB."""

    cpu: float
    wall: float
    peak: float


def arguments(description, **flags):
    """Parse the command line: the data's folder, and an option for each keyword, with that default."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds streams/, nasa/ and uci/")
    for name, default in flags.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    return parser.parse_args()


def commit_streams(data):
    """The first 10,000 valid rows of each stream, by project."""
    paths = sorted(data.glob("streams/*_vld_st.csv"))
    return {path.name.split("_")[0]: read_stream(path, Options(preset="commit-guru")) for path in paths}


def seconds(function, *arguments, clock=time.process_time, repeats=3, **options):
    """The best of some runs; by default in CPU time, summed over threads."""
    times = []
    for _ in range(repeats):
        start = clock()
        function(*arguments, **options)
        times.append(clock() - start)
    return min(times)


def cost(*command):
    """Run a command, and give its `Cost`."""
    run = subprocess.run([sys.executable, "-c", WATCHER, *command], capture_output=True, text=True)
    if run.returncode:
        raise SystemExit(run.stderr)
    return Cost(*map(float, run.stdout.split()))


def report(header, rows):
    """Print a table."""
    show(*table(header, [list(map(str, row)) for row in rows]), "")


def tables(data, group=""):
    """The IML paper's sets as (X, y) by name, with the rarer class positive."""
    sets = {sources.name_of(file): iml.read(data / file) for file in sources.TABLES if file.startswith(group)}
    return {name: (X, y.astype(int)) for name, (X, y) in sets.items()}


def as_dicts(X):
    return [{f"x{column}": value for column, value in enumerate(row)} for row in X.tolist()]


def undersampled_forest():
    """River's most accurate stock model on the paper's streams."""
    from river import forest, imblearn

    return imblearn.RandomUnderSampler(forest.ARFClassifier(seed=0), {False: 0.5, True: 0.5}, seed=0)


def predict_then_learn(model, rows, labels):
    for row, label in zip(rows, labels, strict=True):
        model.predict_proba_one(row)
        model.learn_one(row, label)
