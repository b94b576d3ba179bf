"""Item by item through `observe` and `report`, beside River; then the cost of a call as the waiting items grow."""

import time

import numpy as np
from common import arguments, as_dicts, commit_streams, report, undersampled_forest
from river import ensemble, tree

import belated


def timed(step, count):
    """The CPU time of an item, and the median and 99th percentile of its wall time, in microseconds."""
    stamps, start = [time.perf_counter()], time.process_time()
    for item in range(count):
        step(item)
        stamps.append(time.perf_counter())
    return np.array([(time.process_time() - start) / count, *np.percentile(np.diff(stamps), [50, 99])]) * 1e6


def through_river(model, rows, _, event_times):
    def step(item):
        model.predict_proba_one(rows[item])
        model.learn_one(rows[item], event_times[item] > 0)

    return timed(step, len(rows))


def through_monitor(live, rows, times, event_times):
    ids = [f"item {item}" for item in range(len(rows))]

    def step(item):
        live.observe(ids[item], rows[item], times[item])
        if event_times[item] > 0:
            live.report(ids[item], event_times[item])

    return timed(step, len(rows))


def as_lists(X, times, event_times):
    return as_dicts(X), times.tolist(), event_times.tolist()


def with_waiting(model, count):
    """The CPU time of an item in a steady stream in which `count` items wait."""
    X, times, event_times = belated.generate(count * 5 // 4 + 30_000, gap=15 * 86_400 / count)
    live, past = belated.Monitor(model), slice(-30_000)
    live.observe_many(range(len(X) - 30_000), X[past], times[past], event_times[past])
    return through_monitor(live, *as_lists(X[-30_000:], times[-30_000:], event_times[-30_000:]))[0]


def main():
    prepared = [stream.prepare(belated.ODaSC())[1] for stream in commit_streams(arguments(__doc__).data).values()]
    streams = [as_lists(features.values, *times) for features, *times, _ in prepared]
    runs = {
        "River bagging, 20 trees": lambda: (
            through_river,
            ensemble.BaggingClassifier(tree.HoeffdingTreeClassifier(), 20, seed=0),
        ),
        "ODaSC": lambda: (through_monitor, belated.Monitor(belated.ODaSC())),
        "River undersampled ARF": lambda: (through_river, undersampled_forest()),
        "Hindsight": lambda: (through_monitor, belated.Monitor(belated.Hindsight())),
    }
    results = {name: [] for name in runs}
    for stream in [streams[0], *streams]:  # the first is a warm-up
        for name, make in runs.items():
            run, model = make()
            results[name].append(run(model, *stream))
    results, rows = {name: np.array(figures[1:]) for name, figures in results.items()}, []
    for peer, name in zip(list(runs)[::2], list(runs)[1::2], strict=True):
        ratios = results[peer][:, 0] / results[name][:, 0]
        rows.append([peer, *(f"{each:.1f}" for each in results[peer].mean(axis=0)), "", ""])
        rows.append([name, *(f"{each:.1f}" for each in (*results[name].mean(axis=0), ratios.mean(), ratios.min()))])
    report(["microseconds an item", "CPU", "median", "99th percentile", "speed ratio", "least ratio"], rows)

    models = belated.ODaSC(), belated.Hindsight()
    rows = [
        (type(model).__name__, f"{with_waiting(model, 1_000_000) / with_waiting(model, 10_000):.2f}")
        for model in models
    ]
    report(["model", "cost with 1,000,000 waiting, to 10,000"], rows)


if __name__ == "__main__":
    main()
