"""The page of `belated table cv --report`."""

from collections.abc import Sequence

import numpy as np

from belated.evaluation.tables.crossval import CrossValidation
from belated.evaluation.tables.hidden_groups import HiddenGroup
from belated.evaluation.tables.verdicts import verdicts
from belated.report import charts, tables
from belated.report.page import Page, Part
from belated.tabular.training import resample

_MOST_COLUMNS_SHOWN = 20
# Weighted rows are drawn so many times each on average, for charts that count rows.
_DRAWS_OF_A_ROW = 10


def table_page(result: CrossValidation, hidden: Sequence[HiddenGroup], title: str) -> Page:
    """A cross-validation as a page: its verdicts and caveats, its tables, and its charts."""
    first = result.models[0]
    parts = [
        Part(
            "Figures",
            "The means over the folds. Each baseline's threshold has the same goal as the ensemble's.",
            tables.as_rows(result),
        ),
        Part(
            "What a threshold would do",
            f"For {first}, on the first repeat's held-out scores. Choose one with --recall, --precision or --budget.",
            tables.trade_off_rows(result, first),
        ),
        *_importances(result),
        *_charts(result),
    ]
    return Page(title, verdicts(result), [*tables.caveats(result, hidden), *tables.summary(result)], parts)


def _importances(result: CrossValidation) -> list[Part]:
    if result.importances is None:
        return []
    names = result.table.schema.spec.names
    order = np.argsort(-result.importances, kind="stable")
    rows = [[names[place], f"{result.importances[place]:.1%}"] for place in order[:_MOST_COLUMNS_SHOWN]]
    if len(rest := order[_MOST_COLUMNS_SHOWN:]):
        rows.append([f"({len(rest):,} more)", f"{result.importances[rest].sum():.1%}"])
    caption = (
        "How far the ensemble's log-odds move when a column takes another row's value, as a share of that for all. "
        "Columns that say the same thing divide their share."
    )
    return [Part("Which columns matter", caption, [["column", "share"], *rows])]


def _charts(result: CrossValidation) -> list[Part]:
    rows, _, contenders = result.first_repeat
    drawn = np.arange(len(rows))
    if result.table.weights is not None:
        drawn = resample(drawn, result.table.weights[rows], _DRAWS_OF_A_ROW * len(rows), np.random.RandomState(0))
    truth = result.table.is_positive[rows][drawn]
    scores = {name: contender.score[drawn] for name, contender in contenders.items()}
    parts = charts.calibration(truth, scores["ensemble"], "ensemble", "being positive") if "ensemble" in scores else []
    return parts + charts.gain(truth, scores, "rows", "positives")
