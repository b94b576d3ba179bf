"""Hindsight beside LightGBM on streams from ten fields. DATA/../tools/rivals.py holds the judge and the rival."""

import json
import runpy
import time
import warnings

import numpy as np
from common import arguments, report

import belated


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def hindsight(stream):
    model = belated.Hindsight(horizon=stream.horizon)
    return belated.replay(model, stream.X, stream.time, stream.event_time, wait=stream.wait).score


def main():
    warnings.simplefilter("ignore")
    data = arguments(__doc__).data
    rivals = runpy.run_path(data.parent / "tools/rivals.py")
    rows = {}
    for name in json.loads((data / "late/sets.json").read_text()):
        stream = rivals["Stream"](data / f"late/{name}.csv.gz")
        if not rows:
            hindsight(stream)  # loads the compiled code
        ours, our_seconds = timed(hindsight, stream)
        theirs, their_seconds = timed(rivals["boosted_by_age"], stream)
        rows[name] = [*stream.judge(ours).values(), *stream.judge(theirs).values(), our_seconds, their_seconds]
    rows["mean"] = np.mean(list(rows.values()), axis=0)
    report(
        ["stream", "AUC", "AP", "loss", "LightGBM: AUC", "AP", "loss", "share of its CPU time"],
        [[name, *(f"{value:.4f}" for value in row[:6]), f"{row[6] / row[7]:.2f}"] for name, row in rows.items()],
    )


if __name__ == "__main__":
    main()
