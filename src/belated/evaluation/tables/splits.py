"""How a table is divided into rows to learn from and rows to judge."""

from typing import NamedTuple

import numpy as np

from belated.errors import InputError
from belated.tabular.files import LabelledTable
from belated.tabular.training import deal_folds, groups_in_rarer_class
from belated.tabular.twins import find_copies, keep_together, numbered

# A period whose groups also have earlier rows is scored in so many parts, each by a model that lacks its groups.
_PARTS_OF_A_PERIOD = 4


class Split(NamedTuple):
    """The rows that one model learns from, and those that it scores. A fold has one split, or several in time."""

    repeat: int
    fold: int
    train: np.ndarray
    test: np.ndarray


def make_splits(table: LabelledTable, n_folds: int, n_repeats: int, seed: int) -> list[Split]:
    """Split a table at random; or once and in time order, if it has times. A small class makes for fewer folds."""
    random = np.random.RandomState(seed)
    if table.time is not None:
        return _in_time(table, table.time, n_folds, random)
    y = table.is_positive
    groups = units_of(table)
    n_folds = min(n_folds, groups_in_rarer_class(y, groups))
    if n_folds < 2:
        unit = "distinct row" if table.groups is None else "group"
        raise InputError(f"A class has only one {unit}, so no split has it on both sides. Add rows.")
    dealt = [deal_folds(y, groups, n_folds, random) for _ in range(n_repeats)]
    return [
        Split(repeat, fold, np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
        for repeat, folds in enumerate(dealt)
        for fold in range(n_folds)
    ]


def units_of(table: LabelledTable) -> np.ndarray:
    """A number for each row, shared by those that no random split may part."""
    return keep_together(find_copies(table.features.values, table.is_positive.astype(int)), table.groups)


def _in_time(table: LabelledTable, time: np.ndarray, n_folds: int, random: np.random.RandomState) -> list[Split]:
    """Each period but the first is scored by a model of the earlier ones."""
    y = table.is_positive
    groups = np.arange(len(y)) if table.groups is None else numbered(table.groups)
    periods = _periods(time, n_folds + 1)
    folds = []
    for period in range(1, periods.max() + 1):
        earlier = np.flatnonzero(periods < period)
        current = np.flatnonzero(periods == period)
        tests = [current]
        if np.isin(groups[current], groups[earlier]).any():
            parts = deal_folds(y[current], numbered(groups[current]), _PARTS_OF_A_PERIOD, random)
            tests = [current[parts == part] for part in np.unique(parts)]
        trains = [earlier[~np.isin(groups[earlier], groups[test])] for test in tests]
        if all(y[rows].any() and not y[rows].all() for rows in (current, *trains)):
            folds.append(list(zip(trains, tests, strict=True)))
    if not folds:
        raise InputError(
            "No period has both classes, and both among the rows before it. "
            "Check that --time names a column of several times, which does not follow the classes."
        )
    return [Split(0, fold, train, test) for fold, pairs in enumerate(folds) for train, test in pairs]


def _periods(time: np.ndarray, n_periods: int) -> np.ndarray:
    """Each row's period. They are about equally full, and rows of one time share theirs."""
    _, places, counts = np.unique(time, return_inverse=True, return_counts=True)
    if len(counts) <= n_periods:
        return places
    middles = np.cumsum(counts) - counts / 2
    _, periods = np.unique(middles * n_periods // len(time), return_inverse=True)
    return periods[places]
