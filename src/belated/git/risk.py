"""Scores for a timeline's commits, each from a replay of the commits before it."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from belated.data.durations import DAY
from belated.data.features import Features, FeatureSpec
from belated.git import content
from belated.git.project import Project
from belated.git.timeline import Landed, find_labels, read_landed
from belated.learners.bagging.model import ODaSC
from belated.learners.hindsight.model import Hindsight
from belated.learners.hindsight.risk import sigmoid
from belated.stream.history import History
from belated.stream.replay import replay_history

WAIT, HORIZON = 90 * DAY, 365 * DAY
SIZE = "code_added"
# Log-odds per standard deviation, from benchmarks/git_prior.py.
PRIOR = {
    "code_added": -0.01,
    "characters": 0.22,
    "calls": 0.16,
    "assignments": 0.09,
    "boilerplate": 0.08,
    "code_hunks": 0.19,
    "deepest": 0.14,
    "file_heat": 0.18,
    "fix_heat": 0.13,
    "fix": 0.12,
    "version_lines": -0.14,
}
# A repository has too few fixes to improve much on the prior, and its noise would undo it.
_PRIOR_SCALE = 0.04
# The ranking leans on size, and only in part on the repository's current rate of fixes, which few of them estimate.
_LEVEL_WEIGHT, _SIZE_WEIGHT = 0.3, 0.3
# The timeline is cut into eras of so many commits. A commit's replay starts with the era before its own, so that
# its cost does not grow with the history, and its score is the same whichever command asks.
ERA = 4_096
LEAST_COMMITS, LEAST_FIXED = 200, 20


class Scored(NamedTuple):
    """The commits of one replay that add production code. Hindsight alone gives `chance` and `reasons`."""

    commits: list[Landed]
    history: History
    score: np.ndarray
    flag: np.ndarray
    chance: np.ndarray | None
    reasons: dict[str, np.ndarray] | None

    def is_informed(self) -> np.ndarray:
        """Whether enough commits, and enough fixes of them, were known when each one landed."""
        known = np.searchsorted(np.sort(self.history.event_time), self.history.time)
        return (np.arange(len(known)) >= LEAST_COMMITS) & (known >= LEAST_FIXED)


def as_history(project: Project, landed: list[Landed]) -> tuple[list[Landed], History]:
    """The commits that add production code. No others can be blamed, so they would only flatter a model."""
    labels = find_labels(project.store, landed, project.config)
    values = np.frombuffer(b"".join(commit.features for commit in landed)).reshape(-1, len(content.NAMES))
    adds_code = values[:, content.NAMES.index(SIZE)] > 0
    commits = [commit for commit, keep in zip(landed, adds_code.tolist(), strict=True) if keep]
    values = values[adds_code][:, list(map(content.NAMES.index, PRIOR))]
    features = Features(np.ascontiguousarray(values), FeatureSpec(tuple(PRIOR), (False,) * len(PRIOR)))
    event_time = [labels[commit.number].fix.clock if commit.number in labels else np.nan for commit in commits]
    return commits, History(
        features, np.array([commit.clock for commit in commits], float), np.array(event_time, float)
    )


def score_eras(
    project: Project, positions: list[int], model: str, seed: int
) -> Iterator[tuple[set[int], list[Landed], Scored]]:
    """For each era among the sorted `positions`: those in it, and all the commits of its replay with their scores."""
    for era, members in groupby(positions, lambda position: position // ERA):
        wanted = set(members)
        landed = read_landed(project.store, max(era - 1, 0) * ERA, max(wanted) + 1)
        yield wanted, landed, _replay(*as_history(project, landed), model, seed)


def _replay(commits: list[Landed], history: History, model: str, seed: int) -> Scored:
    if not commits:
        return Scored(commits, history, np.zeros(0), np.zeros(0, bool), None, None)
    if model == "odasc":
        logarithms = Features(np.log1p(history.features.values), history.features.spec)
        result = replay_history(ODaSC(seed=seed), history._replace(features=logarithms), WAIT)
        return Scored(commits, history, result.score, result.flag, None, None)
    hindsight = Hindsight(horizon=HORIZON, prior=PRIOR, prior_scale=_PRIOR_SCALE, seed=seed)
    result = replay_history(hindsight, history, WAIT, explain=True)
    risk = np.sum(list((result.reasons or {}).values()), axis=0)
    level = np.log(result.score / (1 - result.score)) - risk
    score = sigmoid(risk + _LEVEL_WEIGHT * level + _SIZE_WEIGHT * np.log(history.features.column(SIZE) / 1_000))
    return Scored(commits, history, score, result.flag, result.score, result.reasons)
