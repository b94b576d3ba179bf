"""The table ensemble's predictions beside a balanced random forest's; and `table cv` beside another checkout's."""

import argparse
import sys
import tempfile
from pathlib import Path

import pandas as pd
from common import cost, report, seconds
from imblearn.ensemble import BalancedRandomForestClassifier
from sklearn.datasets import make_classification

from belated import IMLEnsemble

WIDTHS = (8, 20, 40, 100)


def make_table(n_rows, width):
    return make_classification(n_rows, width, n_informative=width // 3 + 2, weights=[0.9], flip_y=0.03, random_state=0)


def predictions():
    rows = []
    for width in WIDTHS:
        X, y = make_table(103_000, width)
        models = [model.fit(X[:3_000], y[:3_000]) for model in (IMLEnsemble(), BalancedRandomForestClassifier())]
        ours, theirs = (seconds(model.predict_proba, X[3_000:]) for model in models)
        one, their_one = (seconds(model.predict_proba, X[:1], repeats=20) for model in models)
        rows.append([width, f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}", f"{one / their_one:.2f}"])
    report(["columns", "100,000 rows, CPU seconds", "the forest's", "ratio", "ratio for one row"], rows)


def cross_validation(source, path):
    """The cost of the command, as the package in a folder has it."""
    command = ["env", f"PYTHONPATH={source}", sys.executable, "-m", "belated", "table", "cv", str(path)]
    return cost(*command, "--target", "last")


def cross_validations(other, paths):
    sources = Path(__file__).parents[1] / "src", other / "src"
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        X, y = make_table(10_000, 20)
        frame = pd.DataFrame(X.round(4)).add_prefix("x").assign(y=y)
        small = Path(folder, "small.csv")
        generated = Path(folder, "generated.csv")
        frame[:2_000].to_csv(small, index=False)
        frame.to_csv(generated, index=False)
        for source in sources:
            cross_validation(source, small)  # compile first
        for path in (generated, *paths):
            ours, theirs = (cross_validation(source, path) for source in sources)
            ratios = [f"{ours.cpu / theirs.cpu:.2f}", f"{ours.wall / theirs.wall:.2f}"]
            rows.append([path.stem, f"{ours.cpu:.1f}", f"{theirs.cpu:.1f}", *ratios])
    report(["table cv", "CPU seconds", "the other's", "ratio", "ratio in wall time"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT", help="time table cv beside this checkout instead")
    parser.add_argument("tables", type=Path, nargs="*", help="more tables for that, with the target last")
    options = parser.parse_args()
    if options.beside:
        cross_validations(options.beside, options.tables)
    else:
        predictions()


if __name__ == "__main__":
    main()
