"""Hindsight beside River's undersampled adaptive random forest; then its cost on long streams."""

import numpy as np
import pandas as pd
from common import arguments, as_dicts, commit_streams, predict_then_learn, report, seconds, undersampled_forest

import belated


def race(name, plain_rows, model, X, time, event_time):
    """River gets the paper's 12 features and every label at once, and its rows are made before its clock starts."""
    rows, labels = as_dicts(plain_rows), np.isfinite(event_time).tolist()
    theirs = seconds(lambda: predict_then_learn(undersampled_forest(), rows, labels), repeats=2)
    ours = seconds(belated.replay, model, X, time, event_time)
    return name, f"{len(time) / theirs:,.0f}", f"{len(time) / ours:,.0f}", f"{theirs / ours:.1f}"


def cost_with_categories(n_items, n_categories):
    """Per row, with two text columns."""
    X, time, event_time = belated.generate(n_items)
    codes = np.random.default_rng(0).integers(n_categories, size=(2, n_items))
    frame = pd.DataFrame(X).assign(shop=[f"s{code}" for code in codes[0]], card=[f"c{code}" for code in codes[1]])
    return seconds(belated.replay, belated.Hindsight(), frame, time, event_time, repeats=2) / n_items


def main():
    rows = []
    for name, stream in commit_streams(arguments(__doc__).data).items():
        model, history = stream.prepare(belated.Hindsight())
        rows.append(race(name, stream.prepare(belated.ODaSC())[1].features.values, model, *history[:3]))
    for n_items, n_features in [(2_000, 12), (200_000, 12), (20_000, 100)]:
        stream = belated.generate(n_items, n_features=n_features)
        rows.append(race(f"generated {n_items:,} x {n_features}", stream.X, belated.Hindsight(), *stream))
    report(["rows per CPU second", "River", "Hindsight", "ratio"], rows)

    sizes = (10_000, 100_000, 1_000_000)
    costs = [seconds(belated.replay, belated.Hindsight(), *belated.generate(n), repeats=1) / n for n in sizes]
    report(
        ["rows", "cost per row, to that of 10,000"],
        [(f"{n:,}", f"{cost / costs[0]:.2f}") for n, cost in zip(sizes, costs, strict=True)],
    )

    cases = [(20_000, 100), (200_000, 100), (200_000, 1_000), (200_000, 10_000), (200_000, 100_000)]
    costs = [cost_with_categories(*case) for case in cases]
    ratios = ["", *(f"{ratio:.2f}" for ratio in np.divide(costs[1:], costs[:-1]))]
    report(
        ["rows", "categories", "cost per row, to the line above"],
        [(f"{n:,}", f"{k:,}", ratio) for (n, k), ratio in zip(cases, ratios, strict=True)],
    )


if __name__ == "__main__":
    main()
