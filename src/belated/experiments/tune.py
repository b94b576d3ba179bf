"""Choose a model's settings and its wait on the early part of a stream, and confirm them on the rest."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from belated.data.durations import as_duration, describe_duration
from belated.errors import InputError
from belated.evaluation.evaluate import evaluate
from belated.evaluation.judge import Evaluation
from belated.evaluation.metrics import measure
from belated.experiments.grid import Cell, Runner
from belated.report.terminal import Progress
from belated.stream.history import History, time_order
from belated.stream.reading import Stream
from belated.stream.replay import replay_history

GRID = {
    "half_life": (400, 1_500, 6_000),
    "prior_scale": (0.05, 0.15, 0.4),
    "decay": (0.9, 0.99, 0.999),
    "delta": (0.6, 0.8, 0.9),
}
LEAST_EVENTS = 20
# The best of many noisy figures is flattered, so it must beat the starting point by this much G-mean.
LEAST_GAIN = 0.005
_SEEDS = 3


@dataclass(frozen=True)
class Tuning:
    """`early` holds the G-mean on the early part, and `rest` judges the same two, "tuned" and "default", after it."""

    wait: str
    settings: dict[str, float]
    early_items: int
    candidates: int
    early: dict[str, float]
    rest: Evaluation


def tune(
    stream: Stream,
    model: Any,
    wait: str,
    early_share: float,
    fixed: set[str],
    runner: Runner,
    working: Progress,
) -> Tuning:
    """`model` and `wait` are the starting point. The settings named in `fixed` stay as they are."""
    model, history = stream.prepare(model)
    order, seconds = time_order(history.time), as_duration(wait, "--wait")
    early = _as_known_then(history.select(order[: max(round(early_share * len(order)), 1)]))
    waits = [wait, *(each for each in _waits_to_try(early) if as_duration(each, "wait") != seconds)]
    longest = max(as_duration(each, "wait") for each in waits)
    # Every candidate is judged on the same items: past a warm-up, and older than the longest wait.
    judged = slice(len(early.time) // 5, int(np.sum(early.time + longest <= early.time[-1])))
    events = np.count_nonzero(np.isfinite(early.event_time[judged]))
    if min(events, len(early.time[judged]) - events) < LEAST_EVENTS:
        raise InputError(
            f"By its end, the early part has {events:,} events among {len(early.time[judged]):,} items "
            f"old enough to judge, and tuning needs {LEAST_EVENTS} of each class. Raise --early, or shorten --wait."
        )
    grid = {name: values for name, values in GRID.items() if hasattr(model, name) and name not in fixed}
    candidates: list[tuple[str, dict[str, float]]] = [(wait, {})]
    candidates += [(each, dict(zip(grid, values, strict=True))) for each in waits for values in product(*grid.values())]
    cells = [Cell(early_gmean, (replace(model, **settings), early, each, judged)) for each, settings in candidates]
    with working("Tuning", len(cells)) as advance:
        gmeans = runner.run(cells, advance)
        best = int(np.argmax(gmeans)) if max(gmeans) >= gmeans[0] + LEAST_GAIN else 0
        chosen = {"tuned": candidates[best], "default": candidates[0]}
        replays = {
            name: replay_history(replace(model, **settings), history, as_duration(each, "wait"))
            for name, (each, settings) in chosen.items()
        }
        rest = evaluate(stream, {}, replays, max(seconds, as_duration(candidates[best][0], "wait")), len(early.time))
    chosen_wait, settings = candidates[best]
    return Tuning(
        chosen_wait, settings, len(early.time), len(candidates), {"tuned": gmeans[best], "default": gmeans[0]}, rest
    )


def early_gmean(model: Any, early: History, wait: str, judged: slice) -> float:
    truth, gmeans = np.isfinite(early.event_time[: judged.stop]), []
    for seed in range(model.seed, model.seed + _SEEDS):
        result = replay_history(replace(model, seed=seed), early, as_duration(wait, "wait"), threads=1)
        gmeans.append(
            measure(truth, result.score[: judged.stop], result.flag[: judged.stop], judged.start)["gmean"] or 0.0
        )
    return float(np.mean(gmeans))


def _as_known_then(early: History) -> History:
    return early._replace(event_time=np.where(early.event_time <= early.time[-1], early.event_time, np.nan))


def _waits_to_try(early: History) -> list[str]:
    """The quartiles of the delays so far, if they leave most of the early part to judge."""
    delays = (early.event_time - early.time)[np.isfinite(early.event_time)]
    quartiles = np.quantile(delays, [0.25, 0.5, 0.75]) if len(delays) else delays
    usable = [each for each in quartiles if 1 <= each <= (early.time[-1] - early.time[0]) / 4]
    return list(dict.fromkeys(describe_duration(each, digits=2) for each in usable))
