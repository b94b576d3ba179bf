"""The protocol of the IML paper's section 4."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import train_test_split

from belated.data.options import Options
from belated.errors import InputError
from belated.evaluation.tables.figures import table_metrics
from belated.experiments.grid import Cell
from belated.tabular.base import one_blas_thread
from belated.tabular.cddl import CDDL
from belated.tabular.ensemble import IMLEnsemble
from belated.tabular.files import Labelling, open_labelled, scan_labelled
from belated.tabular.iml import IMLClassifier, Vote
from belated.tabular.nsglp import NSGLP

RATES = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
RATIOS = {0.5: "iml-paper-0.5", 0.6: "iml-paper-0.6", 0.7: "iml-paper-0.7", 0.8: "iml-paper", 0.9: "iml-paper-0.9"}
METHODS = ("iml-paper", "iml", "nsglp", "cddl", "knn", "knn-1", "knn-2", "ensemble")


def read(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The features as the plain numbers that the paper used, and which rows are of the rarer class."""
    # In the published SPECT file, the column called Class is a feature.
    labelling = Labelling("V1" if path.stem == "spect-heart" else "last")
    table = open_labelled(path, labelling, Options())
    for column in table.columns:  # the paper took nominal codes for numbers
        column.is_categorical = False
    reader, labelled = scan_labelled(table, labelling, Options())
    reader.finish()
    if any(labelled.features.spec.is_text):
        raise InputError(
            f"{path} has a column of text, and the paper's tables hold numbers alone. Use the published file."
        )
    X, y = labelled.features.values, labelled.is_positive
    if path.stem == "spectf-heart":  # its published file repeats 82 rows
        rows = np.sort(np.unique(X, axis=0, return_index=True)[1])
        return X[rows], y[rows]
    return X, y


def cells(sets: dict[str, tuple[np.ndarray, np.ndarray]], seeds: int) -> list[Cell]:
    return [Cell(run_rate, (name, X, y, rate, seeds)) for name, (X, y) in sets.items() for rate in RATES]


def run_rate(dataset: str, X: np.ndarray, y: np.ndarray, rate: float, seeds: int) -> dict[str, Any]:
    rows = []
    for seed in range(seeds):
        train, test, labels, truth = train_test_split(X, y, train_size=rate, stratify=y, random_state=seed)
        with one_blas_thread():
            for method, score, threshold, passes in _scores(train, labels, test, seed):
                figures = table_metrics(truth, score, score > threshold)
                rows.append(
                    {"dataset": dataset, "method": method, "seed": seed, "rate": rate, **figures, "n_iter": passes}
                )
    return {"rows": rows}


def _scores(
    train: np.ndarray, y: np.ndarray, test: np.ndarray, seed: int
) -> Iterator[tuple[str, np.ndarray, float, int | None]]:
    """Each method's scores, threshold and passes."""
    ours = IMLClassifier(pos_label=True).fit(train, y)
    yield "iml", ours.predict_proba(test)[:, 1], 0.5, ours.n_iter_
    model = None
    for ratio, method in RATIOS.items():
        # A run that stopped above this ratio too is the same run.
        if model is None or model.matching_ratios_[-1] < ratio:
            model = ours.set_params(matching_ratio=ratio).for_queries(test)
        yield method, model.predict_proba(test)[:, 1], 0.5, model.n_iter_
    components = np.eye(train.shape[1])
    for passes, method in enumerate(("knn", "knn-1", "knn-2")):
        if passes and model:
            components = model.metrics_[passes - 1].components_ @ components
        yield method, Vote(components, train @ components.T, y * 1.0).chance(test, ours.n_neighbors), 0.5, passes
    rivals: dict[str, Any] = {
        "nsglp": NSGLP(pos_label=True).fit(train, y, unlabelled=test),
        "cddl": CDDL(pos_label=True).fit(train, y),
        "ensemble": IMLEnsemble(pos_label=True, random_state=seed).fit(train, y),
    }
    for method, rival in rivals.items():
        yield method, rival.predict_proba(test)[:, 1], rival.threshold_, None
