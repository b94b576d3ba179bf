"""What the benchmarks share: the papers' data, and timing."""

import argparse
import time
from pathlib import Path

import numpy as np

from belated.io.table import Table
from belated.report.terminal import show, table
from belated.stream.files import Layout, read_stream


def arguments(description, **flags):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds streams/, nasa/ and uci/")
    for name, default in flags.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    return parser.parse_args()


def commit_streams(data):
    """The first 10,000 valid rows of each stream, by project."""
    paths = sorted(data.glob("streams/*_vld_st.csv"))
    return {path.name.split("_")[0]: read_stream(path, Layout(preset="commit-guru")) for path in paths}


def seconds(function, *arguments, clock=time.process_time, repeats=3, **options):
    """The best of some runs; by default in CPU time, summed over threads."""
    times = []
    for _ in range(repeats):
        start = clock()
        function(*arguments, **options)
        times.append(clock() - start)
    return min(times)


def report(header, rows):
    show(*table(header, [list(map(str, row)) for row in rows]), "")


def tables(data, group="*"):
    """The IML paper's sets as (X, y) by name, with the rarer class positive."""
    sets = {}
    for path in sorted(
        path for folder in ("nasa", "uci") if group in (folder, "*") for path in (data / folder).iterdir()
    ):
        file = Table(path)
        target = "V1" if path.stem == "spect-heart" else file.names[-1]
        features = [name for name in file.names if name != target]
        X, labels = file.features(features, numeric=features).values, np.array(file.text(target))
        classes, counts = np.unique(labels, return_counts=True)
        rows = np.sort(np.unique(X, axis=0, return_index=True)[1]) if path.stem == "spectf-heart" else slice(None)
        sets[path.stem] = X[rows], (labels == classes[counts.argmin()]).astype(int)[rows]
    return sets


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
