"""The protocol of the IML paper's section 4."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedKFold, train_test_split

from belated.data.options import Options
from belated.errors import InputError
from belated.evaluation.metrics import auc
from belated.evaluation.tables.figures import table_metrics
from belated.experiments import sources
from belated.experiments.grid import Cell
from belated.experiments.parcels import Parcel
from belated.learners.foreign.recipes import Recipe, describe_settings
from belated.learners.foreign.tables import TableClassifier
from belated.tabular.base import one_blas_thread
from belated.tabular.cddl import CDDL
from belated.tabular.ensemble import IMLEnsemble
from belated.tabular.files import Labelling, open_labelled, scan_labelled
from belated.tabular.iml import IMLClassifier, Vote
from belated.tabular.nsglp import NSGLP

FILES = sources.TABLES
SEEDS = 20
# The shares of the rows that are labelled.
RATES = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
# The matching ratios of Figure 8, and what the paper's form of IML is called with each.
RATIOS = {0.5: "iml-paper-0.5", 0.6: "iml-paper-0.6", 0.7: "iml-paper-0.7", 0.8: "iml-paper", 0.9: "iml-paper-0.9"}
METHODS = ("iml-paper", "iml", "nsglp", "cddl", "knn", "knn-1", "knn-2", "ensemble")
# kNN after 0, 1 and 2 metric passes.
_KNN_METHODS = ("knn", "knn-1", "knn-2")
_MAJORITY = 0.5
# An added method's grid is searched on so many folds of the labelled rows, of which there may be only a few dozen.
_SEARCH_FOLDS = 3


class Dataset(NamedTuple):
    """A table's features, and which of its rows are positive."""

    X: np.ndarray
    y: np.ndarray


class _Run(NamedTuple):
    """What one method said of one split's test rows. `passes` are IML's."""

    method: str
    score: np.ndarray
    flag: np.ndarray
    passes: int | None = None


def read(path: Path) -> Dataset:
    """One of the paper's tables, as the plain numbers that the paper used. The rarer class is the positive one."""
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
    if path.stem == "spectf-heart":  # its published file repeats 82 rows
        _, first_rows = np.unique(labelled.features.values, axis=0, return_index=True)
        labelled = labelled.select(np.sort(first_rows))
    return Dataset(labelled.features.values, labelled.is_positive)


def cells(datasets: dict[str, Dataset], seeds: int) -> list[Cell]:
    """A cell for each data set and rate, which runs all of `METHODS`."""
    return [Cell(run_rate, (name, dataset, rate, seeds)) for name, dataset in datasets.items() for rate in RATES]


def check_added(recipe: Recipe) -> list[str]:
    """Refuse a user's method that this protocol can't run, and give notes on one that it can."""
    grid = recipe.grid()
    for settings in grid:
        TableClassifier(recipe, 0, settings)
    if len(grid) == 1:
        return []
    return [f"Each split takes the setting with the best AUC on {_SEARCH_FOLDS} folds of its labelled rows."]


def added_cells(datasets: dict[str, Dataset], parcels: Sequence[Parcel], seeds: int) -> list[Cell]:
    """A cell for each data set, rate and method of the user's."""
    return [
        Cell(run_added, (name, dataset, rate, seeds), parcel)
        for name, dataset in datasets.items()
        for rate in RATES
        for parcel in parcels
    ]


def run_rate(name: str, dataset: Dataset, rate: float, seeds: int) -> dict[str, Any]:
    """Run all of `METHODS` with one share of a table labelled. Gives "rows": one for each seed and method."""
    rows = []
    for seed in range(seeds):
        labelled, test = _split(dataset, rate, seed)
        with one_blas_thread():
            rows += [_row(name, seed, rate, test, run) for run in _runs(labelled, test.X, seed)]
    return {"rows": rows}


def run_added(recipe: Recipe, name: str, dataset: Dataset, rate: float, seeds: int) -> dict[str, Any]:
    """As `run_rate`, for a user's method, on the same splits. Each row also has the "settings" that it took."""
    rows = []
    for seed in range(seeds):
        labelled, test = _split(dataset, rate, seed)
        with one_blas_thread():
            settings = _search(recipe, labelled, seed)
            fitted = TableClassifier(recipe, seed, settings).fitted(labelled.X, labelled.y)
            run = _Run(recipe.name, fitted.scores(test.X), fitted.flags(test.X))
        rows.append(_row(name, seed, rate, test, run) | {"settings": describe_settings(settings)})
    return {"rows": rows}


def _split(dataset: Dataset, rate: float, seed: int) -> tuple[Dataset, Dataset]:
    X_labelled, X_test, y_labelled, y_test = train_test_split(
        dataset.X, dataset.y, train_size=rate, stratify=dataset.y, random_state=seed
    )
    return Dataset(X_labelled, y_labelled), Dataset(X_test, y_test)


def _row(name: str, seed: int, rate: float, test: Dataset, run: _Run) -> dict[str, Any]:
    figures = table_metrics(test.y, run.score, run.flag)
    return {"dataset": name, "method": run.method, "seed": seed, "rate": rate, **figures, "n_iter": run.passes}


def _search(recipe: Recipe, labelled: Dataset, seed: int) -> dict[str, Any]:
    """The grid's setting with the best mean AUC on folds of the labelled rows; of equals, the first."""
    grid = recipe.grid()
    X, y = labelled
    n_folds = min(_SEARCH_FOLDS, int(y.sum()), int((~y).sum()))
    if len(grid) == 1 or n_folds < 2:
        return grid[0]
    folds = list(StratifiedKFold(n_folds, shuffle=True, random_state=seed).split(X, y))

    def mean_auc(settings: dict[str, Any]) -> float:
        classifier = TableClassifier(recipe, seed, settings)
        aucs = [auc(y[test], classifier.fitted(X[train], y[train]).scores(X[test])) for train, test in folds]
        return float(np.array(aucs, float).mean())

    return max(grid, key=mean_auc)


def _runs(labelled: Dataset, X_test: np.ndarray, seed: int) -> Iterator[_Run]:
    X, y = labelled
    iml = IMLClassifier(pos_label=True).fit(X, y)
    yield _classifier_run("iml", iml, X_test, iml.n_iter_)

    papers_form = iml.set_params(matching_ratio=min(RATIOS)).for_queries(X_test)
    for ratio, method in RATIOS.items():
        # A run that stopped above this ratio too is the same run.
        if papers_form.matching_ratios_[-1] < ratio:
            papers_form = iml.set_params(matching_ratio=ratio).for_queries(X_test)
        yield _classifier_run(method, papers_form, X_test, papers_form.n_iter_)

    components = np.eye(X.shape[1])
    for passes, method in enumerate(_KNN_METHODS):
        if passes > 0:
            components = papers_form.metrics_[passes - 1].components_ @ components
        score = Vote(components, X @ components.T, y.astype(float)).chance(X_test, iml.n_neighbors)
        yield _Run(method, score, score > _MAJORITY, passes)

    yield _classifier_run("nsglp", NSGLP(pos_label=True).fit(X, y, unlabelled=X_test), X_test)
    yield _classifier_run("cddl", CDDL(pos_label=True).fit(X, y), X_test)
    yield _classifier_run("ensemble", IMLEnsemble(pos_label=True, random_state=seed).fit(X, y), X_test)


def _classifier_run(method: str, classifier: Any, X_test: np.ndarray, passes: int | None = None) -> _Run:
    score = classifier.predict_proba(X_test)[:, 1]
    return _Run(method, score, score > classifier.threshold_, passes)
