"""The history replayed with only what was known at each commit, beside lines of production code added."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from belated.evaluation.figures import blocks_of, jackknife_margin
from belated.evaluation.judge import BASELINE
from belated.evaluation.metrics import BLOCKS, auc, calibration_error, caught_in_top
from belated.evaluation.question import within_horizon
from belated.git.project import Project
from belated.git.risk import HORIZON, SIZE, WAIT, as_history, score_eras
from belated.git.timeline import read_landed
from belated.stream.history import History

Figures = dict[str, float | None]


@dataclass(frozen=True)
class Backtest:
    """`metrics` and `margins`, half their 95% intervals, are by "model", "baseline" and "lead"."""

    model: str
    counts: dict[str, int]
    metrics: dict[str, Figures]
    margins: dict[str, Figures]
    predictions: dict[str, Any]
    # The commits that add production code, from the first that the model had enough history for.
    history: History
    verdicts: tuple[np.ndarray, np.ndarray, np.ndarray]  # score, flag and chance
    end: float


def backtest(project: Project, model: str, seed: int, progress: Callable[[int], object]) -> Backtest:
    """Of the timeline that the project has visited."""
    landed = read_landed(project.store)
    (commits, history), end = as_history(project, landed), float(landed[-1].clock)
    parts = []
    for wanted, _, scored in score_eras(project, [commit.position for commit in landed], model, seed):
        chance = np.full(len(scored.score), np.nan) if scored.chance is None else scored.chance
        is_wanted = np.array([commit.position in wanted for commit in scored.commits], bool)
        parts.append(np.c_[scored.score, scored.flag, chance, scored.is_informed()][is_wanted])
        progress(len(wanted))
    score, flag, chance, is_informed = np.vstack(parts).T
    first = int(is_informed.argmax()) if is_informed.any() else len(commits)
    informed = history.select(slice(first, None))
    judged = slice(first, first + int(np.sum(informed.time + WAIT <= end)))
    counts = {"commits": len(landed), "without_code": len(landed) - len(commits), "too_early": first}
    counts |= {"young": len(commits) - judged.stop, "judged": judged.stop - first}
    counts["fixed"] = int(np.sum(history.event_time[judged] <= end))
    metrics, margins = _jackknife(history.select(judged), score[judged], chance[judged], end)
    every = np.zeros((4, len(landed)))
    adds_code = np.isin([commit.position for commit in landed], [commit.position for commit in commits])
    every[:, adds_code] = score, flag, chance, history.features.column(SIZE)
    predictions = {"row": np.arange(len(landed)), "score": every[0], "flag": every[1] > 0}
    predictions |= {
        "id": np.array([commit.sha for commit in landed], object),
        "chance": every[2],
        SIZE: every[3].astype(int),
    }
    verdicts = score[first:], flag[first:] > 0, chance[first:]
    return Backtest(
        model,
        counts,
        metrics,
        margins,
        predictions,
        informed,
        verdicts,
        end,
    )


def auc_among_like_sizes(truth: np.ndarray, score: np.ndarray, size: np.ndarray) -> float | None:
    """The mean AUC within deciles of size, weighted by their commits."""
    deciles = np.searchsorted(np.quantile(size, np.arange(1, 10) / 10), size) if len(size) else size
    pairs = [(auc(truth[rows], score[rows]), rows.sum()) for rows in (deciles == decile for decile in range(10))]
    defined = [(value, count) for value, count in pairs if value is not None]
    return (
        float(sum(value * count for value, count in defined) / sum(count for _, count in defined)) if defined else None
    )


def _measure(history: History, score: np.ndarray, chance: np.ndarray, end: float) -> dict[str, Figures]:
    truth, size = history.event_time <= end, history.features.column(SIZE)
    happened = within_horizon(history, HORIZON, end)

    def figures(ranking: np.ndarray, per_line: np.ndarray) -> Figures:
        return {
            "auc": auc(truth, ranking),
            "auc_like_size": auc_among_like_sizes(truth, ranking, size),
            "top_10": caught_in_top(truth, ranking, 0.1),
            "lines_20": caught_in_top(truth, per_line, 0.2, size),
        }

    # With a budget of lines, a reviewer does best by risk per line; knowing only size, by the smallest first.
    has_chances = not np.isnan(chance).any()
    ours, theirs = figures(score, (chance if has_chances else score) / size), figures(size, 1 / size)
    lead = {key: None if value is None else value - (theirs[key] or 0) for key, value in ours.items()}
    ours["calibration_error"] = calibration_error(happened, chance[: len(happened)]) if has_chances else None
    return {"model": ours, BASELINE: theirs | {"calibration_error": None}, "lead": lead}


def _jackknife(
    history: History, score: np.ndarray, chance: np.ndarray, end: float
) -> tuple[dict[str, Figures], dict[str, Figures]]:
    """The metrics, and their margins from leaving out each stretch of time in turn."""
    whole, blocks = _measure(history, score, chance, end), blocks_of(len(score))
    parts = [
        _measure(history.select(rows), score[rows], chance[rows], end)
        for rows in (blocks != block for block in range(BLOCKS))
    ]

    def margin(name: str, key: str) -> float | None:
        values = np.array([part[name][key] for part in parts], float)
        return None if np.isnan(values).any() else jackknife_margin(values)

    return whole, {name: {key: margin(name, key) for key in figures} for name, figures in whole.items()}
