"""The history replayed with only what was known at each commit, beside lines of production code added."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from belated.evaluation.figures import blocks_of, jackknife_margin
from belated.evaluation.judge import BASELINE
from belated.evaluation.metrics import BLOCKS, auc, calibration_error, caught_in_top
from belated.evaluation.question import within_horizon
from belated.git.history.paths import HARMLESS
from belated.git.labels.timeline import Landed, in_time_order
from belated.git.project import Project
from belated.git.risk.features import SIZE, commit_items
from belated.git.risk.model import HORIZON, WAIT, Scorer, windows
from belated.stream.history import History

Figures = dict[str, float | None]
# What the model said of a commit. One that mining found no code in has NaN.
_PREDICTION = np.dtype([("score", float), ("flag", bool), ("chance", float), ("is_informed", bool), ("size", float)])
_TOP_SHARE = 0.1
_LINES_SHARE = 0.2
_DECILES = np.arange(1, 10) / 10


class Judged(NamedTuple):
    """The commits that are judged, in time order: their history, and a `_PREDICTION` record for each."""

    history: History
    predicted: np.ndarray

    def select(self, rows: np.ndarray) -> Judged:
        return Judged(self.history.select(rows), self.predicted[rows])


@dataclass(frozen=True)
class Backtest:
    """How a model did on a replay of a repository's history, beside the lines of code added.

    Attributes:
        metrics: By "model", "baseline" and "lead".
        margins: Half the 95% interval of each of those.
        end: The time of the latest commit.
        commits, predicted: Every commit, and a `_PREDICTION` record for each position on the timeline.
    """

    model: str
    counts: dict[str, int]
    metrics: dict[str, Figures]
    margins: dict[str, Figures]
    judged: Judged
    end: float
    commits: list[Landed]
    predicted: np.ndarray


def backtest(project: Project, scorer: Scorer, progress: Callable[[int], object]) -> Backtest:
    """Replay the timeline that the project has visited, and judge the commits that add code, which blame can find."""
    landed = project.timeline.read()
    end = float(max(commit.clock for commit in landed))
    predicted = _replay_all(project, landed, scorer, progress)
    items = commit_items(landed, project.timeline.labels(landed))
    candidates = Judged(items.history, predicted[items.positions]).select(items.added > 0)

    is_too_early = ~np.maximum.accumulate(candidates.predicted["is_informed"])
    is_young = ~is_too_early & (candidates.history.time + WAIT > end)
    judged = candidates.select(~is_too_early & ~is_young)
    counts = {
        "commits": len(landed),
        "without_code": len(landed) - len(candidates.predicted),
        "too_early": int(is_too_early.sum()),
        "young": int(is_young.sum()),
        "judged": len(judged.predicted),
        "fixed": int(np.sum(judged.history.event_time <= end)),
    }
    return Backtest(scorer.model, counts, *_jackknife(judged, end), judged, end, landed, predicted)


def predictions(project: Project, result: Backtest) -> dict[str, Any]:
    """A row for each commit, in the order of `git mine`. Without code, only docs and tests get 0; others no score."""
    commits = in_time_order(result.commits)
    predicted = result.predicted[[commit.position for commit in commits]]
    for row in np.flatnonzero(np.isnan(predicted["score"])):
        if all(file.kind in HARMLESS for file in project.store.files(commits[row].number)):
            predicted[row] = 0
    return {
        "row": np.arange(len(commits)),
        "score": predicted["score"],
        "flag": predicted["flag"],
        "id": np.array([commit.sha for commit in commits], object),
        "chance": predicted["chance"],
        SIZE: predicted["size"].astype(int),
    }


def auc_among_like_sizes(truth: np.ndarray, score: np.ndarray, size: np.ndarray) -> float | None:
    """The mean AUC within deciles of size, weighted by their commits."""
    deciles = np.searchsorted(np.quantile(size, _DECILES), size) if len(size) else size
    values = []
    weights = []
    for decile in range(len(_DECILES) + 1):
        rows = deciles == decile
        if (value := auc(truth[rows], score[rows])) is not None:
            values.append(value)
            weights.append(rows.sum())
    return float(np.average(values, weights=weights)) if values else None


def _replay_all(
    project: Project, landed: list[Landed], scorer: Scorer, progress: Callable[[int], object]
) -> np.ndarray:
    """What the model said of each commit at its time, by its position."""
    predicted = np.zeros(landed[-1].position + 1, _PREDICTION)
    predicted["score"] = predicted["chance"] = np.nan
    for commits, window in windows(project.timeline, [commit.position for commit in landed]):
        scored = scorer.replay(commit_items(window, project.timeline.labels(window)))
        rows = scored.items.positions >= commits[0].position
        positions = scored.items.positions[rows]
        predicted["score"][positions] = scored.score[rows]
        predicted["flag"][positions] = scored.flag[rows]
        predicted["chance"][positions] = np.nan if scored.chance is None else scored.chance[rows]
        predicted["is_informed"][positions] = scored.is_informed()[rows]
        predicted["size"][positions] = scored.items.added[rows]
        progress(len(commits))
    return predicted


def _measure(judged: Judged, end: float) -> dict[str, Figures]:
    truth = judged.history.event_time <= end
    score = judged.predicted["score"]
    chance = judged.predicted["chance"]
    size = judged.predicted["size"]

    def figures(ranking: np.ndarray, per_line: np.ndarray) -> Figures:
        return {
            "auc": auc(truth, ranking),
            "auc_like_size": auc_among_like_sizes(truth, ranking, size),
            "top_10": caught_in_top(truth, ranking, _TOP_SHARE),
            "lines_20": caught_in_top(truth, per_line, _LINES_SHARE, size),
        }

    # With a budget of lines, a reviewer does best by risk per line; knowing only size, by the smallest first.
    has_chances = not np.isnan(chance).any()
    ours = figures(score, (chance if has_chances else score) / size)
    theirs = figures(size, 1 / size)
    lead = {key: None if value is None else value - (theirs[key] or 0) for key, value in ours.items()}
    happened = within_horizon(judged.history, HORIZON, end)
    ours["calibration_error"] = calibration_error(happened, chance[: len(happened)]) if has_chances else None
    return {"model": ours, BASELINE: theirs | {"calibration_error": None}, "lead": lead}


def _jackknife(judged: Judged, end: float) -> tuple[dict[str, Figures], dict[str, Figures]]:
    """The metrics, and their margins from leaving out each stretch of time in turn."""
    whole = _measure(judged, end)
    blocks = blocks_of(len(judged.predicted))
    parts = [_measure(judged.select(blocks != block), end) for block in range(BLOCKS)]

    def margin(name: str, key: str) -> float | None:
        values = np.array([part[name][key] for part in parts], float)
        return None if np.isnan(values).any() else jackknife_margin(values)

    return whole, {name: {key: margin(name, key) for key in figures} for name, figures in whole.items()}
