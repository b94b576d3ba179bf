"""How often `table cv` says "beats" on tables with no signal, of many sizes and kinds."""

import argparse
import json
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner
from common import report

from belated.cli import main as belated

OPTIONS = {
    "AUC": [],
    "costs": ["--miss-cost", "5"],
    "a budget": ["--budget", "10%"],
    "a recall": ["--recall", "80%"],
    "in time": ["--time", "day"],
    "repeated ids": ["--id", "patient"],
}


def make_table(kind, random):
    n_rows = random.choice([80, 150, 300, 600])
    X = random.normal(size=(n_rows, random.choice([3, 10, 30])))
    y = random.permutation(n_rows) < max(random.uniform(0.05, 0.4) * n_rows, 15)
    frame = pd.DataFrame(X).add_prefix("x").assign(ward=random.choice(list("abcde"), n_rows), y=y.astype(int))
    if kind == "repeated ids":
        frame = frame.assign(patient=frame.index).loc[np.repeat(frame.index, 2)]
        frame.iloc[:, : X.shape[1]] += 0.2 * random.normal(size=(len(frame), X.shape[1]))
    return frame.assign(day=range(n_rows)) if kind == "in time" else frame


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=240)
    wins = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for seed in range(parser.parse_args().tables):
            kind = list(OPTIONS)[seed % len(OPTIONS)]
            make_table(kind, np.random.default_rng(seed)).to_csv(path, index=False)
            run = CliRunner().invoke(belated, ["table", "cv", str(path), "--target", "y", "--json", *OPTIONS[kind]])
            wins[kind].append(" beats " in json.loads(run.stdout)["verdicts"][0])
    wins["all"] = [each for of_kind in wins.values() for each in of_kind]
    report(["judged by", "tables", "beats"], [[kind, len(each), sum(each)] for kind, each in wins.items()])


if __name__ == "__main__":
    main()
