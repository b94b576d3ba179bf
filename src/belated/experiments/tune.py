"""Choose a model's settings and its wait on the early part of a stream, and confirm them on the rest."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from belated.data.durations import as_duration, describe_duration
from belated.errors import InputError
from belated.evaluation import contenders
from belated.evaluation.evaluate import judge_replays
from belated.evaluation.extras import Extras
from belated.evaluation.figures import LOWER_IS_BETTER, measure_figures, value_of
from belated.evaluation.judge import LEAST_OF_EACH_CLASS, Evaluation
from belated.evaluation.metrics import measure
from belated.evaluation.question import Question
from belated.experiments.grid import Cell, Runner
from belated.learners.base import Offer
from belated.report.terminal import Progress
from belated.stream.history import History, time_order
from belated.stream.reading import Stream
from belated.stream.replay import replay_history

# Each model is tried with those of these settings that it has.
GRID = {
    "half_life": (400, 1_500, 6_000),
    "prior_scale": (0.05, 0.125, 0.3),
    "decay": (0.9, 0.99, 0.999),
    "delta": (0.6, 0.8, 0.9),
}
# The best of many noisy figures is flattered, so it must gain this much, or save this share of the cost.
LEAST_GAIN = 0.005
_LEAST_SAVING = 0.01
_SEEDS = 3
# The first fifth of the early part only warms a model up.
_WARM_UP = 0.2
_QUARTILES = (0.25, 0.5, 0.75)
# A wait that is tried lasts at least a second, and at most this share of the early part.
_SHORTEST_WAIT = 1.0
_LONGEST_WAIT_SHARE = 0.25
# With so many digits, a duration reads back as it was.
EXACT_DIGITS = 12
# The place of the starting point among the candidates.
_DEFAULT = 0


class Trial(NamedTuple):
    """The early part as it was known at its end, and how each candidate is judged on it."""

    history: History
    amount: np.ndarray | None
    question: Question


class Candidate(NamedTuple):
    """A wait, and the settings that differ from the starting model's."""

    wait: str
    settings: dict[str, float]


@dataclass(frozen=True)
class Tuning:
    """What `tune` chose, and how that did.

    Attributes:
        is_default: Whether the choice is the starting point, since nothing beat that by enough.
        early_items, candidates: How many there were.
        early: The lead figure on the early part, for "tuned" and "default".
        rest: Those two, judged after the early part.
    """

    choice: Candidate
    is_default: bool
    early_items: int
    candidates: int
    early: dict[str, float]
    rest: Evaluation


def early_part(history: History, share: float) -> tuple[np.ndarray, History]:
    """The first rows in time, and their history with only the events that were known by its end."""
    n_rows = max(round(share * len(history.time)), 1)
    rows = time_order(history.time)[:n_rows]
    early = history.select(rows)
    is_known = early.event_time <= early.time[-1]
    return rows, early._replace(event_time=np.where(is_known, early.event_time, np.nan))


def tune(
    stream: Stream,
    extras: Extras,
    model: Any,
    question: Question,
    early_share: float,
    fixed: set[str],
    runner: Runner,
    working: Progress,
) -> Tuning:
    """Try the grid and a few waits on the early part, and judge the best beside the default on the rest.

    Args:
        model, question: The model and the question's wait are the starting point.
        early_share: The share of the items to choose on.
        fixed: The names of the settings that stay as they are.
        runner: Where the candidates run.
        working: Makes a progress bar, given a description and a total.
    """
    model, history = stream.prepare(model)
    rows, early = early_part(history, early_share)
    wait = describe_duration(question.wait, digits=EXACT_DIGITS)
    waits = [wait, *(each for each in _waits_to_try(early) if as_duration(each, "wait") != question.wait)]
    # Every candidate is judged on the same items, which under the paper's protocol are older than the longest wait.
    longest = max(as_duration(each, "wait") for each in waits)
    early_question = replace(question, wait=longest, skip=int(_WARM_UP * len(rows)), as_of=float(early.time[-1]))
    _require_both_classes(early, early_question)
    trial = Trial(early, None if extras.amount is None else extras.amount[rows], early_question)
    candidates = [Candidate(wait, {}), *_grid_candidates(model, waits, fixed)]
    cells = [Cell(early_figure, (replace(model, **each.settings), each.wait, trial)) for each in candidates]
    with working("Tuning", len(cells)) as advance:
        figures = runner.run(cells, advance)
        best = _best(figures, question.lead_metric(extras.amount is not None))
        chosen = {"tuned": candidates[best], "default": candidates[_DEFAULT]}
        models = {name: replace(model, **each.settings) for name, each in chosen.items()}
        replays = {
            name: replay_history(models[name], history, as_duration(each.wait, "wait"), with_suspicion=False)
            for name, each in chosen.items()
        }
        longer_wait = max(question.wait, as_duration(candidates[best].wait, "wait"))
        rest = judge_replays(stream, models, replays, replace(question, wait=longer_wait, skip=len(rows)), extras)
    early_figures = {"tuned": figures[best], "default": figures[_DEFAULT]}
    return Tuning(candidates[best], best == _DEFAULT, len(rows), len(candidates), early_figures, rest)


def _grid_candidates(model: Any, waits: list[str], fixed: set[str]) -> list[Candidate]:
    grid = {name: values for name, values in GRID.items() if hasattr(model, name) and name not in fixed}
    points = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    return [Candidate(wait, settings) for wait in waits for settings in points]


def early_figure(model: Any, wait: str, trial: Trial) -> float:
    """The figure that the user's options point to, as the mean over a few seeds."""
    history = trial.history
    question = trial.question
    truth = question.labels(history, float(history.time[-1]))
    judged = slice(question.skip, len(truth))
    key = question.lead_metric(trial.amount is not None)
    figures = []
    for seed in range(model.seed, model.seed + _SEEDS):
        result = replay_history(
            replace(model, seed=seed), history, as_duration(wait, "wait"), threads=1, with_suspicion=False
        )
        said = contenders.of_model(result.score, result.flag, Offer.CHANCES in model.offers, history, question)
        if key == "gmean":
            figures.append(measure(truth, said.score[: len(truth)], said.flag[: len(truth)], question.skip)[key])
        else:
            amount = None if trial.amount is None else trial.amount[judged]
            figures.append(value_of(measure_figures(truth[judged], said.select(judged), question, amount)[key]))
    return float(np.mean([figure or 0.0 for figure in figures]))


def has_both_classes(early: History, question: Question) -> bool:
    """Whether the early part has enough items of each class that are old enough to judge."""
    n_warm_up = int(_WARM_UP * len(early.time))
    truth = question.labels(early, float(early.time[-1]))[n_warm_up:]
    return bool(min(truth.sum(), (~truth).sum()) >= LEAST_OF_EACH_CLASS)


def _require_both_classes(early: History, question: Question) -> None:
    if not has_both_classes(early, question):
        truth = question.labels(early, float(early.time[-1]))[question.skip :]
        raise InputError(
            f"By its end, the early part has {truth.sum():,} events among {len(truth):,} items old enough to judge, "
            f"and tuning needs {LEAST_OF_EACH_CLASS} of each class. "
            f"Raise --early, or shorten {'--wait' if question.is_papers else '--horizon'}."
        )


def _best(figures: list[float], key: str) -> int:
    """The place of the best figure, if it beats the default's by enough; and else the default's."""
    if key in LOWER_IS_BETTER:
        best = int(np.argmin(figures))
        is_enough = figures[best] <= (1 - _LEAST_SAVING) * figures[_DEFAULT]
    else:
        best = int(np.argmax(figures))
        is_enough = figures[best] >= figures[_DEFAULT] + LEAST_GAIN
    return best if is_enough else _DEFAULT


def _waits_to_try(early: History) -> list[str]:
    """The quartiles of the delays so far, if they leave most of the early part to judge."""
    delays = early.delays()
    if len(delays) == 0:
        return []
    longest = _LONGEST_WAIT_SHARE * (early.time[-1] - early.time[0])
    usable = [wait for wait in np.quantile(delays, _QUARTILES) if _SHORTEST_WAIT <= wait <= longest]
    return list(dict.fromkeys(describe_duration(wait, digits=2) for wait in usable))
