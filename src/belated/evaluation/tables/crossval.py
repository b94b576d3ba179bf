"""Cross-validation of table models, beside two plain baselines whose thresholds have the same goal."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from belated.compiled import available_cores
from belated.evaluation.contenders import Contender
from belated.evaluation.figures import Estimate, upper_bound
from belated.evaluation.tables.figures import fold_figures, mean_over_folds
from belated.evaluation.tables.foreign import ForeignEstimator
from belated.evaluation.tables.splits import Split
from belated.tabular.base import one_blas_thread
from belated.tabular.baselines import BASELINES, score_baselines
from belated.tabular.ensemble import IMLEnsemble
from belated.tabular.files import LabelledTable
from belated.tabular.model import TableModel
from belated.tabular.thresholds import Goal, HeldOut, UnreachableError

# On a smaller table most of a fit is Python, which threads would only take turns at.
_LEAST_ROWS_FOR_THREADS = 1_500
_MOST_THREADS = 8
_FLAG_NONE = 1.0  # a threshold that no score is above


class Scored(NamedTuple):
    """Some held-out rows, the fold of each, and by each model's name what it said of them."""

    rows: np.ndarray
    folds: np.ndarray
    contenders: dict[str, Contender]

    @classmethod
    def joined(cls, parts: Sequence[Scored]) -> Scored:
        """The parts as one, with the rows in the order of the table."""
        rows = np.concatenate([part.rows for part in parts])
        order = np.argsort(rows)
        contenders = {}
        for name, first in parts[0].contenders.items():
            score = np.concatenate([part.contenders[name].score for part in parts])[order]
            flag = np.concatenate([part.contenders[name].flag for part in parts])[order]
            contenders[name] = Contender(score, flag, None if first.chance is None else score)
        folds = np.concatenate([part.folds for part in parts])
        return cls(rows[order], folds[order], contenders)


@dataclass(frozen=True)
class CrossValidation:
    """How some models and the baselines did on a table.

    Attributes:
        figures: By model and figure, its value on each fold of each repeat. A cost is scaled to the whole table.
        first_repeat: Its held-out scores.
        importances: The ensemble's, as their mean over the first repeat, if they were asked for.
    """

    table: LabelledTable
    goal: Goal
    folds: int
    repeats: int
    figures: dict[str, dict[str, np.ndarray]]
    first_repeat: Scored
    importances: np.ndarray | None

    @property
    def models(self) -> list[str]:
        """The names of the models, without the baselines."""
        return [name for name in self.figures if name not in BASELINES]

    def estimate(self, name: str, key: str) -> Estimate:
        """A model's figure, as its mean over the folds with an interval."""
        return mean_over_folds(self.figures[name][key], self.folds, 0.0, upper_bound(key))

    def lead(self, name: str, other: str, key: str) -> Estimate:
        """The difference between two models, paired by fold."""
        differences = self.figures[name][key] - self.figures[other][key]
        return mean_over_folds(differences, self.folds, -upper_bound(key), upper_bound(key))


class _SplitResult(NamedTuple):
    """What the models of one split said of its test rows."""

    split: Split
    scored: Scored
    importances: np.ndarray | None


def cross_validate(
    table: LabelledTable,
    estimators: Mapping[str, Any],
    splits: list[Split],
    seed: int = 0,
    with_importances: bool = False,
    progress: Callable[[int], object] = lambda done: None,
) -> CrossValidation:
    """Fit and judge some models, and the baselines, on each split of a table.

    Args:
        table: The rows and their labels.
        estimators: By name, belated's own table models and `ForeignEstimator`s. They are not changed.
        splits: From `make_splits`.
        seed: For the baselines.
        with_importances: Whether to measure the ensemble's feature importances too.
        progress: Called with 1 for each split that is done.

    Returns:
        Every model's figures on every fold, and the first repeat's scores.
    """
    goal = _goal_of(estimators)

    def run(split: Split) -> _SplitResult:
        result = _run_split(table, estimators, goal, split, seed, with_importances and split.repeat == 0)
        progress(1)
        return result

    n_threads = _n_threads(table, estimators)
    with one_blas_thread(), ThreadPoolExecutor(n_threads) as pool:
        results = list(pool.map(run, splits) if n_threads > 1 else map(run, splits))
    by_fold = groupby(results, lambda result: (result.split.repeat, result.split.fold))
    folds = [Scored.joined([result.scored for result in group]) for _, group in by_fold]
    n_folds = splits[-1].fold + 1
    importances = [result.importances for result in results if result.importances is not None]
    return CrossValidation(
        table=table,
        goal=goal,
        folds=n_folds,
        repeats=splits[-1].repeat + 1,
        figures={name: _figures_by_fold(table, folds, name, goal) for name in folds[0].contenders},
        first_repeat=Scored.joined(folds[:n_folds]),
        importances=np.mean(importances, axis=0) if importances else None,
    )


def _goal_of(estimators: Mapping[str, Any]) -> Goal:
    for estimator in estimators.values():
        if isinstance(estimator, IMLEnsemble):
            return estimator.goal()
        if isinstance(estimator, ForeignEstimator):
            return estimator.goal
    return Goal()


def _n_threads(table: LabelledTable, estimators: Mapping[str, Any]) -> int:
    """A foreign model stays on the caller's thread, since it may not be safe on another."""
    has_foreign = any(isinstance(estimator, ForeignEstimator) for estimator in estimators.values())
    if has_foreign or len(table.rows) < _LEAST_ROWS_FOR_THREADS:
        return 1
    return min(available_cores(), _MOST_THREADS)


def _run_split(
    table: LabelledTable, estimators: Mapping[str, Any], goal: Goal, split: Split, seed: int, with_importances: bool
) -> _SplitResult:
    training = table.select(split.train)
    test = table.features[split.test]
    contenders = {}
    importances = None
    for name, estimator in estimators.items():
        if isinstance(estimator, IMLEnsemble):
            # The threshold is set below, where a precision that is out of reach does not end the run.
            model = TableModel.fit(clone(estimator).set_params(precision=None), training)
            contenders[name] = _flagging(model.predict_proba(test)[:, 1], model.estimator.held_out_, goal)
            importances = model.feature_importances_ if with_importances else None
        elif isinstance(estimator, ForeignEstimator):
            chance, held_out = estimator.score(training, test)
            contenders[name] = _flagging(chance, held_out, goal)
        else:
            model = TableModel.fit(estimator, training)
            score = model.predict_proba(test)[:, 1]
            contenders[name] = Contender(score, score > model.threshold_)
    for name, baseline in score_baselines(training, test, seed).items():
        contenders[name] = _flagging(baseline.chance, baseline.held_out, goal)
    scored = Scored(split.test, np.full(len(test), split.fold), contenders)
    return _SplitResult(split, scored, importances)


def _flagging(chance: np.ndarray, held_out: HeldOut, goal: Goal) -> Contender:
    """A model that can't reach the precision flags nothing."""
    try:
        threshold = goal.choose(held_out)
    except UnreachableError:
        threshold = _FLAG_NONE
    return Contender(chance, chance > threshold, chance)


def _figures_by_fold(table: LabelledTable, folds: list[Scored], name: str, goal: Goal) -> dict[str, np.ndarray]:
    weights = table.weights_or_ones()
    by_fold = [
        fold_figures(table.is_positive[fold.rows], fold.contenders[name], goal, weights[fold.rows]) for fold in folds
    ]
    figures = {key: np.array([each[key] for each in by_fold]) for key in by_fold[0]}
    if "cost" in figures:
        figures["cost"] *= weights.sum()
    return figures
