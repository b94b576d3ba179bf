"""Commits, and whole landings, as the items of a stream."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from belated.data.features import Features, FeatureSpec
from belated.git.history import content
from belated.git.labels.timeline import Label, Landed, in_time_order
from belated.stream.history import History

SIZE = "code_added"
NAMES = (
    *(SIZE, "largest_file", "code_replaced", "code_hunks", "characters", "calls", "assignments", "boilerplate"),
    *("branches", "comparisons", "deepest", "file_heat", "fix_heat", "fix", "version_lines"),
)
_SPEC = FeatureSpec(NAMES, (False,) * len(NAMES))
_SIZE = NAMES.index(SIZE)
_MAXIMA = [NAMES.index("largest_file"), NAMES.index("deepest")]
_FIX = NAMES.index("fix")

# Blame never points at a deletion, but `Fixes:` trailers do. By them, a commit that only deletes is as risky as one
# that adds a line or two, and each line removed counts for about this share of an added one.
REMOVED_WEIGHT = 0.1
# A line that is removed, or changed where mining does not see it, is taken for an average added line.
_AVERAGE = {SIZE: 1, "largest_file": 0.6, "code_hunks": 0.2, "characters": 30, "calls": 0.5, "assignments": 0.27}
_AVERAGE |= {"boilerplate": 0.14, "branches": 0.1, "comparisons": 0.08, "fix_heat": 0.002}
_AVERAGE_LINE = np.array([_AVERAGE.get(name, 0) for name in NAMES])
# What a change that adds no line counts as at the least.
_LEAST = _AVERAGE | {"largest_file": 1, "code_hunks": 1, "deepest": 8, "file_heat": 0.002}
_ONE_LINE = np.array([_LEAST.get(name, 0) for name in NAMES])


class Items(NamedTuple):
    """Changes to production code, in time order.

    Attributes:
        positions: On the timeline. A landing has that of its last commit.
        added: The lines of code that each really adds.
    """

    positions: np.ndarray
    added: np.ndarray
    history: History

    def followed_by(self, commit: Landed, row: np.ndarray) -> Items:
        """The items that came before a commit, and then that commit with these features."""
        time = self.history.time
        earlier = (self.positions < commit.position) & (time <= commit.clock)
        values = np.vstack([self.history.features.values[earlier], row])
        event_time = np.append(self.history.event_time[earlier], np.nan)
        history = History(Features(values, _SPEC), np.append(time[earlier], commit.clock), event_time)
        return Items(np.append(self.positions[earlier], commit.position), np.append(self.added[earlier], 0), history)


def commit_items(landed: list[Landed], labels: dict[int, Label]) -> Items:
    """An item for each commit in which mining found a change of code."""
    commits = in_time_order(landed)
    event_time = [_event_time(commit, labels.get(commit.number)) for commit in commits]
    return _items(commits, np.array(event_time, float))[0]


def landing_items(landed: list[Landed], labels: dict[int, Label]) -> Items:
    """An item for each landing: the sum of its commits, with no message. A fix that came with it is no event."""
    commits = in_time_order(landed)
    event_time = []
    for commit in commits:
        label = labels.get(commit.number)
        event_time.append(_event_time(commit, label if label and label.fix.landing != commit.landing else None))
    items, kept = _items(commits, np.array(event_time, float))
    if len(kept) == 0:
        return items
    landings = np.array([commit.landing for commit in commits])[kept]
    starts = np.flatnonzero(np.diff(landings, prepend=0))
    features, time, event_time_of_commits, _ = items.history
    values = np.add.reduceat(features.values, starts)
    values[:, _MAXIMA] = np.maximum.reduceat(features.values[:, _MAXIMA], starts)
    values[:, _FIX] = np.nan
    history = History(Features(values, _SPEC), time[starts], np.fmin.reduceat(event_time_of_commits, starts))
    return Items(np.maximum.reduceat(items.positions, starts), np.add.reduceat(items.added, starts), history)


def row_of(commit: Landed, unseen_lines: int, has_message: bool) -> np.ndarray:
    """The features of one change. `unseen_lines` are those that it changes where mining saw no code."""
    row = _rows([commit], _measured([commit]))[0]
    row += max(unseen_lines - 1, 0) * _AVERAGE_LINE
    if not has_message:
        row[_FIX] = np.nan
    return row


def _items(commits: list[Landed], event_time: np.ndarray) -> tuple[Items, np.ndarray]:
    """The items of those commits that change code, and their places in the list."""
    measured = _measured(commits)
    kept = np.flatnonzero(measured[SIZE] + measured["code_deleted"])
    time = np.array([commit.clock for commit in commits], float)
    history = History(Features(_rows(commits, measured)[kept], _SPEC), time[kept], event_time[kept])
    positions = np.array([commit.position for commit in commits], int)
    return Items(positions[kept], measured[SIZE][kept], history), kept


def _measured(commits: Sequence[Landed]) -> np.ndarray:
    """Their contents, as records."""
    return np.frombuffer(b"".join([commit.content for commit in commits]), [(name, float) for name in content.NAMES])


def _rows(commits: Sequence[Landed], measured: np.ndarray) -> np.ndarray:
    columns = {name: measured[name] for name in content.NAMES}
    columns["file_heat"] = np.array([commit.file_heat for commit in commits], float)
    columns["fix_heat"] = np.array([commit.fix_heat for commit in commits], float)
    columns["fix"] = np.array([bool(commit.fix_by) for commit in commits], float)
    rows = np.column_stack([columns[name] for name in NAMES])
    adds_nothing = rows[:, _SIZE] == 0
    rows[adds_nothing] = np.where(rows[adds_nothing] > 0, rows[adds_nothing], _ONE_LINE)
    return rows + np.outer(REMOVED_WEIGHT * measured["code_removed"], _AVERAGE_LINE)


def _event_time(commit: Landed, label: Label | None) -> float:
    return max(label.fix.clock, commit.clock) if label else np.nan
