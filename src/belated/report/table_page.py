"""The page of `belated table cv --report`."""

import numpy as np

from belated.report import charts, tables
from belated.report.page import Page, Part
from belated.tabular.crossval import CrossValidation


def table_page(result: CrossValidation, is_positive: np.ndarray, title: str) -> Page:
    caption = "PD is the share of positives flagged. The charts show the first repeat's held-out scores."
    parts = [Part("Metrics", caption, tables.as_rows(result))]
    if "ensemble" in result.scores:
        parts += charts.calibration(is_positive, result.scores["ensemble"], "ensemble", "being positive")
    parts += charts.gain(is_positive, result.scores, "rows", "positives")
    return Page(title, tables.verdicts(result), [tables.summary(result)], parts)
