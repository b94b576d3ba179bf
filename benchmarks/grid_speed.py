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
        flag = belated.replay(model, history.features, history.time, history.event_time, threads=1).flag
        recalls = faded_recalls(np.isfinite(history.event_time), flag)
        np.nanmean(np.sqrt(recalls.prod(axis=0)))  # the search pays for each cell's G-mean too


def with_shared_work(history, seeds):
    Variant(history, "odasc").search(seeds)


def main():
    options = arguments(__doc__, seeds=3)
    alone = 0.0
    shared = 0.0
    for stream in commit_streams(options.data).values():
        _, history = stream.prepare(belated.ODaSC())
        history = history.select(slice(TUNING_ITEMS))
        shared += seconds(with_shared_work, history, options.seeds, repeats=2)
        alone += seconds(one_by_one, history, options.seeds, repeats=2)
    report(
        ["CPU seconds", "one by one", "shared", "ratio"],
        [("all streams", f"{alone:.1f}", f"{shared:.1f}", f"{alone / shared:.1f}")],
    )


if __name__ == "__main__":
    main()
