"""Features that look like ids with repeats, and what the figure comes to when their rows are kept together."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from belated.data.schema import Column, Kind
from belated.evaluation.figures import Estimate
from belated.evaluation.tables.crossval import cross_validate
from belated.evaluation.tables.splits import make_splits, units_of
from belated.tabular.files import LabelledTable
from belated.tabular.training import groups_in_rarer_class
from belated.tabular.twins import find_copies, join_groups, numbered

_MOST_TRIED = 2
_LEAST_GROUPS = 20
# An id repeats in at least this share of the rows, and has at most so many rows on average.
_LEAST_SHARE_REPEATED = 0.1
_MOST_ROWS_IN_A_GROUP = 100
_ID_NAME = re.compile(
    r"(^|[\W_])(id|key|no|nr|num|number|code|ref)$|^id|id$"
    r"|^(patient|subject|person|participant|customer|client|user|account|member|household|family|employee|student)s?$",
    re.IGNORECASE,
)
_WORD_THAT_IS_NO_ID = re.compile(r"(aid|valid|acid|lipid|fluid|liquid|solid|bid|grid)$|^(idle|idea)", re.IGNORECASE)
# Rows with one value are akin if their classes differ so much less often than those of neighbouring values do, by so
# many standard errors.
_SHARE_OF_USUAL_DIFFERENCE = 0.7
_STANDARD_ERRORS = 3.5
# An id shows in many of its values. A count may differ sharply at a common one, such as 0, which must not decide.
_MOST_PAIRS_OF_A_VALUE = 10


class HiddenGroup(NamedTuple):
    """A column that was tried as the group, the count of its groups, and each model's AUC with them kept whole."""

    column: str
    n_groups: int
    aucs: dict[str, Estimate]


def try_hidden_groups(
    table: LabelledTable, estimators: Mapping[str, Any], n_folds: int, seed: int
) -> list[HiddenGroup]:
    """One repeat for each of the likeliest columns, as `--group` would have it."""
    found = []
    for name in likely_ids(table):
        groups = _groups_of(table.features.column(name))
        grouped = table.without(name)
        grouped = replace(grouped, groups=groups if table.groups is None else join_groups(groups, table.groups))
        if groups_in_rarer_class(grouped.is_positive, units_of(grouped)) >= n_folds:
            result = cross_validate(grouped, estimators, make_splits(grouped, n_folds, 1, seed), seed)
            aucs = {model: result.estimate(model, "auc") for model in result.models}
            found.append(HiddenGroup(name, int(groups.max()) + 1, aucs))
    return found


def likely_ids(table: LabelledTable) -> list[str]:
    """The names of the likeliest features: those whose rows are most alike in class."""
    if len(table.schema.features) == 1:
        return []
    # Copies of a row are kept together already, and would make any column look like an id.
    _, rows = np.unique(find_copies(table.features.values, table.is_positive.astype(int)), return_index=True)
    kinship = {}
    for column, values in zip(table.schema.features, table.features.values[rows].T, strict=True):
        if _repeats_like_an_id(column, values) and not _is_kept_whole(table, column.name):
            evidence = _kinship(values, table.is_positive[rows])
            if evidence >= _STANDARD_ERRORS or _is_named_as_an_id(column.name) or _is_fine_grained(column, values):
                kinship[column.name] = evidence
    return sorted(kinship, key=lambda name: -kinship[name])[:_MOST_TRIED]


def _is_named_as_an_id(name: str) -> bool:
    return bool(_ID_NAME.search(name)) and not _WORD_THAT_IS_NO_ID.search(name)


def _repeats_like_an_id(column: Column, values: np.ndarray) -> bool:
    filled = values[~np.isnan(values)]
    if column.kind not in (Kind.NUMBER, Kind.TEXT) or (filled % 1).any():
        return False
    n_groups = len(np.unique(filled))
    repeats = len(filled) - n_groups >= _LEAST_SHARE_REPEATED * len(values)
    return repeats and n_groups >= max(_LEAST_GROUPS, len(filled) / _MOST_ROWS_IN_A_GROUP)


def _is_fine_grained(column: Column, values: np.ndarray) -> bool:
    """Whether it is text with more categories than each has rows."""
    return column.kind == Kind.TEXT and len(np.unique(values)) ** 2 > len(values)


def _is_kept_whole(table: LabelledTable, name: str) -> bool:
    if table.groups is None:
        return False
    joined = join_groups(table.groups, _groups_of(table.features.column(name)))
    return bool(joined.max() + 1 == len(np.unique(table.groups)))


def _kinship(values: np.ndarray, truth: np.ndarray) -> float:
    """In standard errors, how much more often rows of one value agree in class than rows of neighbouring values.

    A measurement such as age gives about 0, since its neighbouring values are as alike as its equal ones.
    """
    random = np.random.default_rng(0)
    filled = random.permutation(np.flatnonzero(~np.isnan(values)))
    _, starts, places, sizes = np.unique(
        np.sort(values[filled]), return_index=True, return_inverse=True, return_counts=True
    )
    ordered = truth[filled[np.argsort(values[filled], kind="stable")]]
    # Each row that follows another of its value is set beside that one, and beside a row of the next value.
    n_before = np.arange(len(places)) - starts[places]
    rows = np.flatnonzero((n_before > 0) & (n_before <= _MOST_PAIRS_OF_A_VALUE))
    following = np.where(places[rows] + 1 < len(sizes), places[rows] + 1, places[rows] - 1)
    strangers = starts[following] + random.integers(sizes[following])
    n_within = np.count_nonzero(ordered[rows] != ordered[rows - 1])
    n_across = np.count_nonzero(ordered[rows] != ordered[strangers])
    if n_within > _SHARE_OF_USUAL_DIFFERENCE * n_across:
        return 0.0
    return (n_across - n_within) / math.sqrt(n_across + n_within + 1)


def _groups_of(values: np.ndarray) -> np.ndarray:
    """A row with a gap is a group of its own."""
    return numbered(np.column_stack([np.nan_to_num(values), np.isnan(values) * np.arange(1, len(values) + 1)]))
