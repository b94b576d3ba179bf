"""Table models and their cross-validation, for people and for programs."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from belated.data.wording import counted
from belated.evaluation.figures import Estimate
from belated.evaluation.tables import verdicts
from belated.evaluation.tables.crossval import CrossValidation
from belated.evaluation.tables.hidden_groups import HiddenGroup
from belated.evaluation.verdicts import show_figure
from belated.report.reasons import reason_columns
from belated.report.terminal import table
from belated.tabular.baselines import BASELINES
from belated.tabular.files import Unlabelled
from belated.tabular.model import TableModel
from belated.tabular.thresholds import Cuts, HeldOut
from belated.tabular.twins import find_twins

HEADINGS = {
    "auc": "AUC",
    "average_precision": "average precision",
    "log_loss": "log loss",
    "cost": "total cost",
    "recall_at_budget": "recall at the budget",
    "flagged": "share flagged",
    "pd": "recall (PD)",
    "precision": "precision",
    "f1": "F1",
    "gmean": "G-mean",
}
# The trade-off is shown at the thresholds that flag these shares of the rows.
_FLAGGED_SHARES = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 0.75)
_LONGEST_VALUE = 40  # characters of a cell in a reason


def as_lines(result: CrossValidation, hidden: Sequence[HiddenGroup]) -> list[str]:
    header, *rows = as_rows(result)
    return [*summary(result), "", *table(header, rows), "", *verdicts.verdicts(result), *caveats(result, hidden)]


def as_rows(result: CrossValidation) -> list[list[str]]:
    """A header, and a row for each figure with a column for each model."""
    names = list(result.figures)
    keys = [key for key in HEADINGS if key in result.figures[names[0]]]
    rows = [[HEADINGS[key], *(_with_margin(key, result.estimate(name, key)) for name in names)] for key in keys]
    return [["", *names], *rows]


def summary(result: CrossValidation) -> list[str]:
    """What was judged, and how."""
    data = result.table
    counts = (
        f"{len(data.rows):,} rows, of which {np.count_nonzero(data.is_positive):,} are positive "
        f"and {_n_repeated(result):,} repeat another."
    )
    if data.time is None:
        method = f"{counted(result.repeats, 'repeat')} of {result.folds} folds"
    else:
        method = (
            f"{counted(result.folds, 'period')} of {data.schema.roles['time'].name!r}, "
            f"with {len(result.first_repeat.rows):,} rows, each scored by a model of the earlier rows"
        )
    grouping = "" if data.groups is None else f", with {counted(len(np.unique(data.groups)), 'group')} kept whole"
    weighting = "" if data.weights is None else f" The figures are weighted by {data.schema.roles['weight'].name!r}."
    return [counts, f"{method}{grouping}; ± gives the 95% interval.{weighting}"]


def caveats(result: CrossValidation, hidden: Sequence[HiddenGroup]) -> list[str]:
    """The sentences that should temper the verdicts, with one for each column that looks like a group."""
    sentences = verdicts.caveats(result)
    for column, n_groups, aucs in hidden:
        changes = "; ".join(
            f"{name} has an AUC of {_with_margin('auc', auc)}, against {result.estimate(name, 'auc').value:.3f}"
            for name, auc in aucs.items()
        )
        sentences.append(
            f"{column!r} looks like an id with repeats. With its {n_groups:,} groups kept whole, {changes}. "
            f"If new rows will come from new groups, give --group {column!r}."
        )
    return sentences


def as_document(result: CrossValidation, hidden: Sequence[HiddenGroup]) -> dict[str, Any]:
    """The document of `belated table cv --json`."""
    data = result.table
    key = verdicts.lead_metric(result)
    rival = verdicts.best_baseline(result)
    return {
        "rows": len(data.rows),
        "positives": int(np.count_nonzero(data.is_positive)),
        "repeated": _n_repeated(result),
        "groups": None if data.groups is None else len(np.unique(data.groups)),
        "judged": len(result.first_repeat.rows),
        "folds": result.folds,
        "repeats": result.repeats,
        "models": {name: _describe_model(result, name) for name in result.models},
        "baselines": {name: _describe_model(result, name) for name in BASELINES},
        "leads": {
            name: {"metric": key, "baseline": rival, **_describe(result.lead(name, rival, key), "difference")}
            for name in result.models
        },
        "verdicts": verdicts.verdicts(result),
        "caveats": caveats(result, hidden),
        "possible_groups": [
            {
                "column": each.column,
                "groups": each.n_groups,
                "models": {name: _describe(auc, "auc") for name, auc in each.aucs.items()},
            }
            for each in hidden
        ],
    }


def trade_off_rows(result: CrossValidation, name: str) -> list[list[str]]:
    """A header, and what some thresholds would have come to on the first repeat's held-out scores."""
    rows, _, contenders = result.first_repeat
    truth = result.table.is_positive[rows]
    weights = result.table.weights_or_ones()[rows]
    cuts = Cuts(HeldOut(contenders[name].score, truth, weights))
    places = np.unique(np.searchsorted(cuts.flagged, _FLAGGED_SHARES))
    columns = {
        "flag above": [f"{threshold:.3g}" for threshold in cuts.threshold[places]],
        "share flagged": [f"{share:.1%}" for share in cuts.flagged[places]],
        "recall": [f"{share:.1%}" for share in cuts.recall[places]],
        "precision": [f"{share:.1%}" for share in cuts.precision[places]],
    }
    goal = result.goal
    if goal.by_cost is not None:
        missed = (1 - cuts.recall) * np.average(truth, weights=weights)
        false_alarms = cuts.flagged * (1 - cuts.precision)
        costs = (goal.miss_cost or 1) * missed + (goal.false_alarm_cost or 1) * false_alarms
        columns["total cost"] = [
            show_figure("cost", cost * result.table.weights_or_ones().sum()) for cost in costs[places]
        ]
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def held_out_columns(result: CrossValidation) -> dict[str, Any]:
    """The first repeat's scores. `score` and `flag` are the first model's, and the others' bear their names."""
    rows, folds, contenders = result.first_repeat
    data = result.table.select(rows)
    (_, first), *others = contenders.items()
    columns = {"row": data.rows, "score": first.score, "flag": first.flag}
    if data.ids is not None:
        columns["id"] = data.ids
    columns |= {"label": data.is_positive, "fold": folds}
    for name, contender in others:
        columns |= {f"score_{name}": contender.score, f"flag_{name}": contender.flag}
    return columns


def prediction_columns(model: TableModel, data: Unlabelled, explain: bool) -> dict[str, Any]:
    """A table model's score and flag for each row; with `explain`, its nearest rows and reasons too."""
    score = model.predict_proba(data.features)[:, 1]
    columns: dict[str, Any] = {"row": data.rows, "score": score, "flag": score > model.threshold_}
    if data.ids is not None:
        columns["id"] = data.ids
    if explain:
        nearest = model.nearest_rows(data.features, 1)
        columns |= {"nearest_positive": nearest.positives[:, 0], "nearest_negative": nearest.negatives[:, 0]}
        columns |= reason_columns(model.reasons(data.features), lambda row, name, _: _value_of(data, name, row))
    return columns


def flag_line(model: TableModel) -> str:
    """The threshold, and what it came to on the ensemble's held-out scores."""
    line = f"It flags above {model.threshold_:.3f}"
    if (held_out := getattr(model.estimator, "held_out_", None)) is None:
        return f"{line}."
    cuts = Cuts(held_out)
    place = np.searchsorted(cuts.n_flagged, np.count_nonzero(held_out.chance > model.threshold_))
    return (
        f"{line}: on held-out rows that is {cuts.flagged[place]:.1%} of all, "
        f"with a recall of {cuts.recall[place]:.1%} and a precision of {cuts.precision[place]:.1%}."
    )


def _value_of(data: Unlabelled, name: str, row: int) -> str | None:
    text = data.text_of(name, row)
    return None if text is None else text[:_LONGEST_VALUE] or "gap"


def _n_repeated(result: CrossValidation) -> int:
    return len(result.table.rows) - int(find_twins(result.table.features.values).max()) - 1


def _with_margin(key: str, figure: Estimate) -> str:
    shown = show_figure(key, figure.value)
    margin = max(figure.high - figure.value, figure.value - figure.low)  # one end may have been cut at a bound
    return shown if math.isnan(margin) else f"{shown} ±{show_figure(key, margin)}"


def _describe(figure: Estimate, key: str) -> dict[str, Any]:
    return {
        key: None if math.isnan(figure.value) else figure.value,
        "interval": None if math.isnan(figure.low) else [figure.low, figure.high],
    }


def _describe_model(result: CrossValidation, name: str) -> dict[str, Any]:
    described = {key: _describe(result.estimate(name, key), key) for key in result.figures[name]}
    values = {key: each[key] for key, each in described.items()}
    return values | {"intervals": {key: each["interval"] for key, each in described.items()}}
