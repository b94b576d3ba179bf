"""A table model's figures on one fold, and their means over the folds with intervals."""

import math

import numpy as np
from scipy.special import stdtrit

from belated.evaluation.contenders import Contender
from belated.evaluation.figures import Estimate, measure_figures, value_of
from belated.evaluation.question import Question
from belated.tabular.thresholds import Goal

PAPERS_FIGURES = ("auc", "f1", "pd", "precision", "gmean")


def question_of(goal: Goal) -> Question:
    """A table's labels are all known, so nothing is waited for."""
    return Question(0.0, 0.0, goal.budget, goal.miss_cost, goal.false_alarm_cost)


def fold_figures(truth: np.ndarray, contender: Contender, goal: Goal, weights: np.ndarray) -> dict[str, float]:
    """PD is the recall of the positives, and the cost is that of a unit of weight. NaN stands for undefined.

    With nothing flagged, precision counts as 0.
    """
    replicates = measure_figures(truth, contender, question_of(goal), weights=weights)
    shared = {key: math.nan if (value := value_of(each)) is None else value for key, each in replicates.items()}
    recall = shared["recall"]
    precision = float(np.nan_to_num(shared["precision"]))
    specificity = np.average(~contender.flag[~truth], weights=weights[~truth])
    figures = {
        "auc": shared["auc"],
        "average_precision": shared["average_precision"],
        "log_loss": shared["log_loss"],
        "f1": 2 * precision * recall / (precision + recall or 1),
        "pd": recall,
        "precision": precision,
        "gmean": math.sqrt(recall * specificity),
        "flagged": shared["flagged"],
    }
    if "recall_at_budget" in shared:
        figures["recall_at_budget"] = shared["recall_at_budget"]
    if "cost" in shared:
        figures["cost"] = shared["cost"] / weights.sum()
    return figures


def table_metrics(truth: np.ndarray, score: np.ndarray, flag: np.ndarray) -> dict[str, float]:
    """The figures that the IML paper gives, and the G-mean."""
    figures = fold_figures(truth, Contender(score, flag), Goal(), np.ones(len(truth)))
    return {key: figures[key] for key in PAPERS_FIGURES}


def mean_over_folds(values: np.ndarray, n_folds: int, least: float, most: float) -> Estimate:
    """The mean of a figure over some splits, with Nadeau and Bengio's interval.

    Splits share training rows, so more of them tell little more.
    """
    margin = math.nan
    if n_folds > 1:
        variance = np.var(values, ddof=1) * (1 / len(values) + 1 / (n_folds - 1))
        margin = stdtrit(len(values) - 1, 0.975) * math.sqrt(variance)
    return Estimate.around(float(values.mean()), margin, least, most)
