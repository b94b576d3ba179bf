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
# What a commit was told. One that mining found no code in has NaN.
_TOLD = np.dtype([("score", float), ("flag", bool), ("chance", float), ("is_informed", bool), ("size", float)])
_TOP_SHARE = 0.1
_LINES_SHARE = 0.2


class Judged(NamedTuple):
    """The commits that are judged, in time order: their history, and a `_TOLD` record for each."""

    history: History
    told: np.ndarray

    def select(self, rows: np.ndarray) -> Judged:
        return Judged(self.history.select(rows), self.told[rows])


@dataclass(frozen=True)
class Backtest:
    """`metrics` and `margins`, half their 95% intervals, are by "model", "baseline" and "lead"."""

    model: str
    counts: dict[str, int]
    metrics: dict[str, Figures]
    margins: dict[str, Figures]
    judged: Judged
    end: float
    commits: list[Landed]
    told: np.ndarray


def backtest(project: Project, scorer: Scorer, progress: Callable[[int], object]) -> Backtest:
    """Of the timeline that the project has visited. It judges the commits that add code, which blame can point at."""
    landed = project.timeline.read()
    end = float(max(commit.clock for commit in landed))
    told = _replay_all(project, landed, scorer, progress)
    items = commit_items(landed, project.timeline.labels(landed))
    candidates = Judged(items.history, told[items.positions]).select(items.added > 0)

    is_too_early = ~np.maximum.accumulate(candidates.told["is_informed"])
    is_young = ~is_too_early & (candidates.history.time + WAIT > end)
    judged = candidates.select(~is_too_early & ~is_young)
    counts = {
        "commits": len(landed),
        "without_code": len(landed) - len(candidates.told),
        "too_early": int(is_too_early.sum()),
        "young": int(is_young.sum()),
        "judged": len(judged.told),
        "fixed": int(np.sum(judged.history.event_time <= end)),
    }
    return Backtest(scorer.model, counts, *_jackknife(judged, end), judged, end, landed, told)


def predictions(project: Project, result: Backtest) -> dict[str, Any]:
    """A row for each commit, in the order of `git mine`. Without code, only docs and tests get 0; others no score."""
    commits = in_time_order(result.commits)
    told = result.told[[commit.position for commit in commits]]
    for row in np.flatnonzero(np.isnan(told["score"])):
        if all(file.kind in HARMLESS for file in project.store.files(commits[row].number)):
            told[row] = 0
    return {
        "row": np.arange(len(commits)),
        "score": told["score"],
        "flag": told["flag"],
        "id": np.array([commit.sha for commit in commits], object),
        "chance": told["chance"],
        SIZE: told["size"].astype(int),
    }


def auc_among_like_sizes(truth: np.ndarray, score: np.ndarray, size: np.ndarray) -> float | None:
    """The mean AUC within deciles of size, weighted by their commits."""
    deciles = np.searchsorted(np.quantile(size, np.arange(1, 10) / 10), size) if len(size) else size
    values = []
    weights = []
    for decile in range(10):
        rows = deciles == decile
        if (value := auc(truth[rows], score[rows])) is not None:
            values.append(value)
            weights.append(rows.sum())
    return float(np.average(values, weights=weights)) if values else None


def _replay_all(
    project: Project, landed: list[Landed], scorer: Scorer, progress: Callable[[int], object]
) -> np.ndarray:
    """What each commit was told at its time, by its position."""
    told = np.zeros(landed[-1].position + 1, _TOLD)
    told["score"] = told["chance"] = np.nan
    for commits, window in windows(project.timeline, [commit.position for commit in landed]):
        scored = scorer.replay(commit_items(window, project.timeline.labels(window)))
        rows = scored.items.positions >= commits[0].position
        positions = scored.items.positions[rows]
        told["score"][positions] = scored.score[rows]
        told["flag"][positions] = scored.flag[rows]
        told["chance"][positions] = np.nan if scored.chance is None else scored.chance[rows]
        told["is_informed"][positions] = scored.is_informed()[rows]
        told["size"][positions] = scored.items.added[rows]
        progress(len(commits))
    return told


def _measure(judged: Judged, end: float) -> dict[str, Figures]:
    truth = judged.history.event_time <= end
    score = judged.told["score"]
    chance = judged.told["chance"]
    size = judged.told["size"]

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
    blocks = blocks_of(len(judged.told))
    parts = [_measure(judged.select(blocks != block), end) for block in range(BLOCKS)]

    def margin(name: str, key: str) -> float | None:
        values = np.array([part[name][key] for part in parts], float)
        return None if np.isnan(values).any() else jackknife_margin(values)

    return whole, {name: {key: margin(name, key) for key in figures} for name, figures in whole.items()}
