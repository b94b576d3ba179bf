"""Makes the files that later releases must still open. Run it only to add those of a new format version."""

import json
from pathlib import Path

import numpy as np

import belated
from belated.data.features import as_features
from belated.live import saving
from belated.tabular import model as table_model

HERE = Path(__file__).parent
ROWS = np.arange(400)
# Plain arithmetic, so that no library's random numbers are part of the promise.
X = np.array([(row * 37 % 101 / 10, row % 7, f"shop {row * 3 % 5}") for row in ROWS.tolist()], object)
TIME = ROWS * 43_200.0
EVENT_TIME = np.where((X[:, 0] > 7) & (ROWS % 3 > 0), TIME + ROWS % 40 * 86_400, np.nan)


def later_scores(monitor):
    return monitor.observe_many(ROWS[300:], X[300:], TIME[300:], EVENT_TIME[300:]).score.tolist()


def main():
    expected = {}
    for model in (belated.Hindsight(max_examples=64), belated.ODaSC(n_trees=2, max_leaves=4, max_clusters=8)):
        monitor, name = belated.Monitor(model, memory=100), f"{type(model).__name__.lower()}-{saving.VERSION}.state"
        monitor.observe_many(ROWS[:300], X[:300], TIME[:300], EVENT_TIME[:300], events=([333], [TIME[340]]))
        monitor.save(HERE / name)
        expected[name] = {"counts": monitor.counts(), "scores": later_scores(monitor)}
    for estimator in (belated.IMLEnsemble(n_metrics=2), belated.IMLClassifier(), belated.NSGLP(), belated.CDDL()):
        name, features = f"{type(estimator).__name__.lower()}-{table_model.VERSION}.model", as_features(X)
        fitted = table_model.TableModel.fit(estimator, features[:20], np.isfinite(EVENT_TIME[:20]))
        fitted.save(HERE / name, ROWS[:20])
        expected[name] = {"scores": fitted.score(features[20:40]).tolist()}
    for name, figures in expected.items():
        (HERE / f"{name}.json").write_text(json.dumps(figures) + "\n")


if __name__ == "__main__":
    main()
