"""The protocol of the ODaSC paper's section VI."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from belated.data.durations import DAY
from belated.data.options import Options
from belated.data.schema import Schema
from belated.errors import InputError
from belated.evaluation.baseline import size_rule
from belated.evaluation.metrics import confidence_error, doubt_error, faded_recalls, measure
from belated.experiments.grid import Cell
from belated.features.categories import RowMaker
from belated.features.step import NEGATIVE, SCORE
from belated.learners.bagging.confidence import ConfidenceEstimator
from belated.learners.bagging.forest import GRACE_PERIOD, Forest, vote
from belated.learners.bagging.model import ODaSC
from belated.learners.bagging.sampling import Sampler
from belated.learners.hindsight.model import Hindsight
from belated.stream import commit_guru
from belated.stream.files import read_stream
from belated.stream.history import History, time_order
from belated.stream.reading import Stream
from belated.stream.replay import replay_history
from belated.stream.schedule import Schedule

PAPERS_METHODS = ("odasc", "odasc-opt", "odasc-flt", "odasc-rnd", "oob", "ob")
METHODS = (*PAPERS_METHODS, "hindsight", "size-rule")
WAIT, ITEMS, TUNING_ITEMS = 15 * DAY, 10_000, 2_000
SIZES, DECAYS, DELTAS = (5, 10, 20, 30, 40), (0.9, 0.95, 0.99, 0.999), (0.8, 0.9)
CURVE_STEP = 20


class Setting(NamedTuple):
    n_trees: int
    decay: float
    delta: float


class _Run(NamedTuple):
    score: np.ndarray
    flag: np.ndarray
    rmse: float | None = None


def read(path: Path) -> History:
    """The first 10,000 valid rows, in time order."""
    history = read_stream(path, Options(preset="commit-guru")).history.select(slice(ITEMS))
    history = history.select(time_order(history.time))
    if len(np.unique(np.isnan(history.event_time[TUNING_ITEMS:]))) < 2:
        raise InputError(f"{path} needs rows of both classes after its first {TUNING_ITEMS:,}. Use the whole file.")
    return history


def cells(streams: dict[str, History], seeds: int) -> list[Cell]:
    return [Cell(run_method, (name, history, method, seeds)) for name, history in streams.items() for method in METHODS]


def run_method(dataset: str, history: History, method: str, seeds: int) -> dict[str, Any]:
    """A row of results for each seed, and the mean G-mean over time."""
    truth, chosen = np.isfinite(history.event_time), {}
    stream = Stream(history, np.arange(len(truth)), Schema(preset="commit-guru"))
    if method == "size-rule":
        runs = [_Run(*size_rule(history.features.column(commit_guru.SIZE), "")[:2])] * seeds
    elif method == "hindsight":
        runs = [_run_hindsight(*stream.prepare(Hindsight(seed=seed))) for seed in range(seeds)]
    else:
        variant = Variant(stream.prepare(ODaSC())[1], method)
        gmeans = variant.search(seeds)
        best = max(gmeans, key=gmeans.__getitem__)
        runs, chosen = [variant.run(best, seed) for seed in range(seeds)], best._asdict()
    rows = []
    for seed, (score, flag, rmse) in enumerate(runs):
        metrics = measure(truth, score, flag, TUNING_ITEMS)
        figures = {key: metrics[key] for key in ("gmean", "recall_1", "recall_0", "auc")} | {"rmse": rmse}
        rows.append(
            {"dataset": dataset, "method": method, "seed": seed, **figures, **dict.fromkeys(Setting._fields), **chosen}
        )
    curves = [np.sqrt(faded_recalls(truth, run.flag).prod(axis=0))[TUNING_ITEMS::CURVE_STEP] for run in runs]
    return {"rows": rows, "curve": np.mean(curves, axis=0).tolist()}


def _run_hindsight(model: Any, history: History) -> _Run:
    result = replay_history(model, history, WAIT)
    return _Run(result.score, result.flag, doubt_error(history.time, history.event_time, result.doubt))


class Variant:
    """One of the paper's methods on one stream. The schedule is made once, and the confidence once for each δ."""

    def __init__(self, history: History, method: str) -> None:
        self.method, self.truth, spec = method, np.isfinite(history.event_time), history.features.spec
        step = Schedule(len(spec.names), WAIT).admit(history.features.values, history.time, history.endings())
        is_right = ~((step.turns["role"] == NEGATIVE) & self.truth[step.turns["item"]])
        kept = is_right | (method != "odasc-flt")
        self.turns, self.rows, self.is_right = step.turns[kept], RowMaker(spec).rows(step)[kept], is_right[kept]
        self.decays = (1.0,) if method == "ob" else DECAYS
        self.deltas = (1.0,) if method in ("ob", "oob") else DELTAS
        self._estimated = {
            delta: ConfidenceEstimator(len(spec.names), ODaSC.max_clusters, delta).confidence(self.turns, self.rows)
            for delta in (DELTAS if method in ("odasc", "odasc-flt") else ())
        }

    def search(self, seeds: int) -> dict[Setting, float]:
        """The mean G-mean of each setting on the first items. Small forests are read off the largest."""
        count, gmeans = min(TUNING_ITEMS, len(self.truth)), dict[Setting, float]()
        for decay, delta, seed in product(self.decays, self.deltas, range(seeds)):
            for size, score in self._scores(Setting(max(SIZES), decay, delta), seed, count, SIZES):
                gmean = np.sqrt(faded_recalls(self.truth[:count], score > 0.5).prod(axis=0))
                setting, defined = Setting(size, decay, delta), gmean[~np.isnan(gmean)]
                gmeans[setting] = gmeans.get(setting, 0.0) + float(defined.sum()) / max(len(defined), 1) / seeds
        return gmeans

    def run(self, setting: Setting, seed: int) -> _Run:
        [(_, score)] = self._scores(setting, seed, len(self.truth), (setting.n_trees,))
        labels = self.turns["role"] != SCORE
        rmse = confidence_error(self.is_right[labels], self._confidence(setting.delta, seed)[labels])
        return _Run(score, score > 0.5, None if self.method in ("ob", "oob") else rmse)

    def _scores(
        self, setting: Setting, seed: int, count: int, sizes: tuple[int, ...]
    ) -> Iterator[tuple[int, np.ndarray]]:
        end = np.flatnonzero(self.turns["role"] == SCORE)[count - 1] + 1
        weights = Sampler(*setting, seed).weights(self.turns[:end], self._confidence(setting.delta, seed))
        # A split takes a grace period's weight, so these trees cannot use more leaves than this.
        most_leaves = min(
            ODaSC.max_leaves, int(weights[self.turns["role"][:end] != SCORE].sum(axis=0).max() / GRACE_PERIOD) + 1
        )
        forest = Forest(setting.n_trees, self.rows.shape[1], most_leaves)
        ballots = forest.ballots(count)
        forest.run(range(setting.n_trees), self.turns[:end], self.rows[:end], weights, ballots)
        return ((size, vote(ballots[:size], count)) for size in sizes)

    def _confidence(self, delta: float, seed: int) -> np.ndarray:
        if self.method == "odasc-rnd":
            return np.random.default_rng(seed).random(len(self.turns))
        if self.method == "odasc-opt":
            return self.is_right * 1.0
        return self._estimated.get(delta, np.ones(len(self.turns)))
