"""ODaSC's grid search with its work shared, beside the same cells replayed one by one."""

from itertools import product

import numpy as np
from common import arguments, commit_streams, report, seconds

import belated
from belated.evaluation.metrics import faded_recalls
from belated.experiments.odasc import DECAYS, DELTAS, SIZES, TUNING_ITEMS, Variant


def one_by_one(history, seeds):
    for n_trees, decay, delta, seed in product(SIZES, DECAYS, DELTAS, range(seeds)):
        model = belated.ODaSC(n_trees=n_trees, decay=decay, delta=delta, seed=seed)
        flag = belated.replay(model, *history[:3], threads=1).flag
        np.nanmean(np.sqrt(faded_recalls(np.isfinite(history.event_time), flag).prod(axis=0)))


def main():
    options, times = arguments(__doc__, seeds=3), []
    for stream in commit_streams(options.data).values():
        history = stream.prepare(belated.ODaSC())[1].select(slice(TUNING_ITEMS))
        shared = seconds(lambda history: Variant(history, "odasc").search(options.seeds), history, repeats=2)
        times.append((seconds(one_by_one, history, options.seeds, repeats=2), shared))
    alone, shared = np.sum(times, axis=0)
    report(
        ["CPU seconds", "one by one", "shared", "ratio"],
        [("all streams", f"{alone:.1f}", f"{shared:.1f}", f"{alone / shared:.1f}")],
    )


if __name__ == "__main__":
    main()
