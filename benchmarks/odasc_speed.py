"""ODaSC beside a plain loop over River's Hoeffding trees; then its use of threads, and its cost on long streams."""

import time

import numpy as np
from common import arguments, as_dicts, commit_streams, report, seconds
from river.tree import HoeffdingTreeClassifier

import belated


def river_loop(rows, labels, weights):
    trees = [HoeffdingTreeClassifier() for _ in range(20)]
    for row, label, row_weights in zip(rows, labels, weights, strict=True):
        for tree in trees:
            tree.predict_proba_one(row)
        for tree, weight in zip(trees, row_weights, strict=True):
            if weight:
                tree.learn_one(row, label, w=weight)
    if not all(tree._native_enabled and tree._native_model for tree in trees):
        raise SystemExit("River is not on its Rust back end.")


def race(name, X, times, event_times):
    """River's rows and weights are made before its clock starts."""
    rows = as_dicts(X)
    weights = np.random.default_rng(0).poisson(1.0, (len(X), 20)).tolist()
    theirs = seconds(river_loop, rows, np.isfinite(event_times).tolist(), weights, repeats=2)
    ours = seconds(belated.replay, belated.ODaSC(), X, times, event_times)
    return name, f"{len(X) / theirs:,.0f}", f"{len(X) / ours:,.0f}", f"{theirs / ours:.1f}"


def main():
    rows = []
    for name, stream in commit_streams(arguments(__doc__).data).items():
        _, (features, *times, _) = stream.prepare(belated.ODaSC())
        rows.append(race(name, features.values, *times))
    for n_items, n_features in [(20_000, 12), (300_000, 12), (20_000, 100)]:
        rows.append(race(f"generated {n_items:,} x {n_features}", *belated.generate(n_items, n_features=n_features)))
    report(["rows per CPU second", "River", "ODaSC", "ratio"], rows)

    short, long = belated.generate(1_000_000), belated.generate(10_000_000)
    one, two = (seconds(belated.replay, belated.ODaSC(), *short, threads=n, clock=time.perf_counter) for n in (1, 2))
    costs = [seconds(belated.replay, belated.ODaSC(), *each, repeats=1) / len(each.time) for each in (short, long)]
    rows = [("wall speed, two threads to one", one / two), ("cost per row, 10M rows to 1M", costs[1] / costs[0])]
    report(["scaling", "ratio"], [(name, f"{ratio:.2f}") for name, ratio in rows])


if __name__ == "__main__":
    main()
