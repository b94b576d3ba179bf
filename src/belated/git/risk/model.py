"""Scores for a timeline's changes, each from a replay of those before it."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from belated.data.durations import DAY
from belated.data.features import Features
from belated.git.labels.survey import LEAST_CHANGES, LEAST_FIXED
from belated.git.labels.timeline import Landed, Timeline
from belated.git.risk.features import SIZE, Items
from belated.learners.bagging.model import ODaSC
from belated.learners.hindsight.model import Hindsight
from belated.learners.hindsight.risk import sigmoid
from belated.stream.replay import replay_history

WAIT = 90 * DAY
HORIZON = 365 * DAY
# Log-odds per standard deviation, from benchmarks/git_prior.py.
PRIOR = {
    "code_added": -0.06,
    "largest_file": 0.32,
    "code_replaced": -0.03,
    "code_hunks": 0.0,
    "characters": 0.22,
    "calls": 0.16,
    "assignments": 0.08,
    "boilerplate": -0.02,
    "branches": 0.14,
    "comparisons": 0.04,
    "deepest": 0.04,
    "file_heat": 0.33,
    "fix_heat": 0.04,
    "fix": 0.14,
    "version_lines": -0.01,
}
# A repository has too few fixes to improve much on the prior, and its noise would undo it.
_PRIOR_SCALE = 0.04
# The ranking leans on size, and only in part on the repository's current rate of fixes, which few of them estimate.
_LEVEL_WEIGHT = 0.5
_SIZE_WEIGHT = 0.15
_LARGE_SIZE = 1_000
# The timeline is cut into eras of so many commits. A commit's replay starts with the era before its own, so that
# its cost does not grow with the history, and its score is the same whichever command asks.
ERA = 4_096


class Scored(NamedTuple):
    """The items of one replay. Hindsight alone gives `chance` and `reasons`."""

    items: Items
    score: np.ndarray
    flag: np.ndarray
    chance: np.ndarray | None = None
    reasons: dict[str, np.ndarray] | None = None

    def is_informed(self) -> np.ndarray:
        """Whether enough changes, and enough fixes of them, were known when each one landed."""
        history = self.items.history
        known = np.searchsorted(np.sort(history.event_time), history.time)
        return (np.arange(len(known)) >= LEAST_CHANGES) & (known >= LEAST_FIXED)


class Scorer(NamedTuple):
    """The model that scores changes, "hindsight" or "odasc", and its seed."""

    model: str = "hindsight"
    seed: int = 0

    def replay(self, items: Items) -> Scored:
        history = items.history
        if len(history.time) == 0:
            return Scored(items, np.zeros(0), np.zeros(0, bool))
        if self.model == "odasc":
            logarithms = Features(np.log1p(history.features.values), history.features.spec)
            result = replay_history(ODaSC(seed=self.seed), history._replace(features=logarithms), WAIT)
            return Scored(items, result.score, result.flag)
        hindsight = Hindsight(horizon=HORIZON, prior=PRIOR, prior_scale=_PRIOR_SCALE, seed=self.seed)
        result = replay_history(hindsight, history, WAIT, explain=True)
        risk = np.sum(list((result.reasons or {}).values()), axis=0)
        level = np.log(result.score / (1 - result.score)) - risk
        log_size = np.log(history.features.column(SIZE) / _LARGE_SIZE)
        score = sigmoid(risk + _LEVEL_WEIGHT * level + _SIZE_WEIGHT * log_size)
        return Scored(items, score, result.flag, result.score, result.reasons)


def windows(timeline: Timeline, positions: list[int]) -> Iterator[tuple[list[Landed], list[Landed]]]:
    """Cut the commits at some sorted positions into groups that one replay can score: each group, and its window.

    A window ends with its group. A group ends with its era, or before an import, whose older dates would put
    commits that were not yet known ahead of it.
    """
    for era, members in groupby(positions, lambda position: position // ERA):
        wanted = set(members)
        landed = timeline.read(max(era - 1, 0) * ERA, max(wanted) + 1)
        group: list[Landed] = []
        for place, commit in enumerate(landed):
            if group and commit.clock < landed[place - 1].clock:
                yield group, landed[:place]
                group = []
            if commit.position in wanted:
                group.append(commit)
        if group:
            yield group, landed
