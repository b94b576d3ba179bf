"""Makes the files that later releases must still open. Run it only to add those of a new format version."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner

import belated
from belated.cli import main as cli
from belated.data.columns import features_of
from belated.data.options import Options
from belated.live import saving
from belated.tabular import saving as table_model
from belated.tabular.files import LabelledTable
from belated.tabular.model import TableModel

HERE = Path(__file__).parent
ROWS = np.arange(400)
# Plain arithmetic, so that no library's random numbers are part of the promise.
X = np.array([(row * 37 % 101 / 10, row % 7, f"shop {row * 3 % 5}") for row in ROWS.tolist()], object)
TIME = ROWS * 43_200.0
EVENT_TIME = np.where((X[:, 0] > 7) & (ROWS % 3 > 0), TIME + ROWS % 40 * 86_400, np.nan)


def later_scores(monitor):
    return monitor.observe_many(ROWS[300:], X[300:], TIME[300:], EVENT_TIME[300:]).score.tolist()


def night(rows):
    """A file with columns of its own names, a day first, decimal commas, and all that pandas does beside a gap."""
    lines = ["key;when;fixed;note;amount;shop;member;cover"]
    for row in rows:
        times = (pd.Timestamp(1.7e9 + each, unit="s") if each > -1 else None for each in (TIME[row], EVENT_TIME[row]))
        when, fixed = (f"{each:%d/%m/%Y %H:%M}" if each else "" for each in times)
        amount = str(X[row, 0]).replace(".", ",")
        cover = ("None", "Basic\u00a0plus", "\\N")[row % 3]
        lines.append(f"{row}.0;{when};{fixed};n{row};{amount};{row % 4}.0;{('yes', 'no')[row % 2]};{cover}")
    return "\n".join(lines) + "\n"


def command(*arguments):
    result = CliRunner().invoke(cli, [*map(str, arguments), "--json"], catch_exceptions=False)
    return json.loads(result.stdout)


def later_file_scores(*arguments):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "later.csv")).write_text(night(range(290, 400)), "utf-8")
        return [row["score"] for row in command(*arguments, path)["rows"]]


def make_from_files(state, model):
    """As the commands save them."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "first.csv")).write_text(night(range(300)), "utf-8")
        options = ["--id", "key", "--ignore", "note", "--text", "shop", "--decimal", "comma"]
        times = ["--time", "when", "--event-time", "fixed", "--date-order", "dmy"]
        command("update", state, path, *options, *times, "--wait", "15d", "--set", "max_examples=64")
        path.write_text(night(range(40)), "utf-8")
        ignored = ["--ignore", "when", "--ignore", "fixed", "--set", "n_metrics=2"]
        command("table", "fit", path, "--target", "member", *options, *ignored, "--out", model)
    Path(f"{state}.lock").unlink()
    return {
        state.name: {"scores": later_file_scores("score", state)},
        model.name: {"scores": later_file_scores("table", "predict", "--decimal", "comma", model)},
    }


def main():
    expected = make_from_files(HERE / f"files-{saving.VERSION}.state", HERE / f"files-{table_model.VERSION}.model")
    for model in (belated.Hindsight(max_examples=64), belated.ODaSC(n_trees=2, max_leaves=4, max_clusters=8)):
        monitor, name = belated.Monitor(model, memory=100), f"{type(model).__name__.lower()}-{saving.VERSION}.state"
        monitor.observe_many(ROWS[:300], X[:300], TIME[:300], EVENT_TIME[:300], events=([333], [TIME[340]]))
        monitor.save(HERE / name)
        expected[name] = {"counts": monitor.counts(), "scores": later_scores(monitor)}
    for estimator in (belated.IMLEnsemble(n_metrics=2), belated.IMLClassifier(), belated.NSGLP(), belated.CDDL()):
        name = f"{type(estimator).__name__.lower()}-{table_model.VERSION}.model"
        schema, features = features_of(X, Options())
        fitted = TableModel.fit(
            estimator, LabelledTable(features[:20], np.isfinite(EVENT_TIME[:20]), ROWS[:20], schema)
        )
        table_model.save_model(fitted, HERE / name)
        expected[name] = {"scores": fitted.predict_proba(features[20:40])[:, 1].tolist()}
    for name, figures in expected.items():
        (HERE / f"{name}.json").write_text(json.dumps(figures) + "\n")


if __name__ == "__main__":
    main()
