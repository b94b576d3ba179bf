"""The protocol of the ODaSC paper's section VI."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from belated.data.durations import DAY
from belated.data.options import Options
from belated.data.schema import Schema
from belated.errors import InputError
from belated.evaluation.baseline import size_rule
from belated.evaluation.metrics import confidence_error, doubt_error, faded_recalls, measure
from belated.experiments import sources
from belated.experiments.grid import Cell
from belated.experiments.parcels import Parcel
from belated.features.categories import RowMaker
from belated.features.step import NEGATIVE, SCORE
from belated.learners.bagging.confidence import ConfidenceEstimator
from belated.learners.bagging.forest import Forest, vote
from belated.learners.bagging.leaves import WIDTH
from belated.learners.bagging.model import ODaSC
from belated.learners.bagging.sampling import Sampler
from belated.learners.bagging.tree import GRACE_PERIOD
from belated.learners.base import Model
from belated.learners.foreign.model import ForeignModel, as_stream_model
from belated.learners.foreign.recipes import Recipe, describe_settings
from belated.learners.hindsight.model import Hindsight
from belated.stream import commit_guru
from belated.stream.arrivals import for_stream
from belated.stream.files import read_stream
from belated.stream.history import History, time_order
from belated.stream.reading import Stream
from belated.stream.replay import replay_history
from belated.stream.schedule import Schedule

PAPERS_METHODS = ("odasc", "odasc-opt", "odasc-flt", "odasc-rnd", "oob", "ob")
METHODS = (*PAPERS_METHODS, "hindsight", "size-rule")
# The first is told which labels are right, and the second never sees the wrong ones.
ORACLES = ("odasc-opt", "odasc-flt")
_WITHOUT_CONFIDENCE = ("oob", "ob")
_WITH_ESTIMATED_CONFIDENCE = ("odasc", "odasc-flt")

FILES = sources.STREAMS
SEEDS = 30
WAIT = 15 * DAY
ITEMS = 10_000
# Settings are chosen on so many first items, and judged on the rest.
TUNING_ITEMS = 2_000
# The paper's grid.
SIZES = (5, 10, 20, 30, 40)
DECAYS = (0.9, 0.95, 0.99, 0.999)
DELTAS = (0.8, 0.9)
# A curve of the G-mean keeps one point for so many items.
CURVE_STEP = 20
_MAJORITY = 0.5


class Setting(NamedTuple):
    """A point of the paper's grid."""

    n_trees: int
    decay: float
    delta: float


class _Run(NamedTuple):
    """What a method said of each item with one seed, and the error of its label confidence, if it has one."""

    score: np.ndarray
    flag: np.ndarray
    rmse: float | None = None


def read(path: Path) -> History:
    """One of the paper's streams: its first 10,000 valid rows, in time order."""
    history = read_stream(path, Options(preset="commit-guru")).history.select(slice(ITEMS))
    history = history.select(time_order(history.time))
    judged = _truth(history)[TUNING_ITEMS:]
    if judged.all() or not judged.any():
        raise InputError(f"{path} needs rows of both classes after its first {TUNING_ITEMS:,}. Use the whole file.")
    return history


def cells(streams: dict[str, History], seeds: int) -> list[Cell]:
    """A cell for each stream and each of `METHODS`."""
    return [Cell(run_method, (name, history, method, seeds)) for name, history in streams.items() for method in METHODS]


def check_added(recipe: Recipe) -> list[str]:
    """Refuse a user's method that this protocol can't run, and give notes on one that it can."""
    models = [_added_model(recipe, 0, settings) for settings in recipe.grid()]
    notes = [note for model in models if isinstance(model, ForeignModel) for note in model.notes()]
    return list(dict.fromkeys(notes))


def added_cells(streams: dict[str, History], parcels: Sequence[Parcel], seeds: int) -> list[Cell]:
    """A cell for each stream and each method of the user's."""
    return [Cell(run_added, (name, history, seeds), parcel) for name, history in streams.items() for parcel in parcels]


def run_method(dataset: str, history: History, method: str, seeds: int) -> dict[str, Any]:
    """Tune and run one of `METHODS` on one stream.

    Returns:
        "rows", with the figures of each seed; and "curve", the mean G-mean over time.
    """
    chosen = {}
    if method == "size-rule":
        rule = size_rule(history.features.column(commit_guru.SIZE), commit_guru.SIZE)
        runs = [_Run(rule.score, rule.flag)] * seeds
    elif method == "hindsight":
        runs = [_replay(Hindsight(seed=seed), history) for seed in range(seeds)]
    else:
        _, prepared = _as_stream(history).prepare(ODaSC())
        variant = Variant(prepared, method)
        gmeans = variant.search(seeds)
        best = max(gmeans, key=gmeans.__getitem__)
        runs = [variant.run(best, seed) for seed in range(seeds)]
        chosen = best._asdict()
    return _cell_result(dataset, history, method, runs, chosen)


def run_added(recipe: Recipe, dataset: str, history: History, seeds: int) -> dict[str, Any]:
    """As `run_method`, for a user's method, which is tuned on its own grid by the same rule."""
    early = history.select(slice(TUNING_ITEMS))

    def early_gmean(settings: dict[str, Any]) -> float:
        early_runs = [_replay(_added_model(recipe, seed, settings), early) for seed in range(seeds)]
        return sum(_mean_gmean(_truth(early), run.flag) for run in early_runs) / seeds

    grid = recipe.grid()
    with threadpool_limits(1, user_api="blas"):  # their number would change the last bits
        best = max(grid, key=early_gmean) if len(grid) > 1 else grid[0]
        runs = [_replay(_added_model(recipe, seed, best), history) for seed in range(seeds)]
    return _cell_result(dataset, history, recipe.name, runs, {"settings": describe_settings(best)})


def _added_model(recipe: Recipe, seed: int, settings: dict[str, Any]) -> Model:
    return as_stream_model(recipe.make(seed, settings), recipe.name)


def _truth(history: History) -> np.ndarray:
    return np.isfinite(history.event_time)


def _as_stream(history: History) -> Stream:
    return Stream(history, np.arange(len(history.time)), Schema(preset="commit-guru"))


def _replay(model: Model, history: History) -> _Run:
    stream = _as_stream(history)
    model, prepared = stream.prepare(for_stream(model, stream))
    result = replay_history(model, prepared, WAIT)
    has_confidence = (result.doubt > 0).any()
    rmse = doubt_error(history.time, history.event_time, result.doubt) if has_confidence else None
    return _Run(result.score, result.flag, rmse)


def _faded_gmeans(truth: np.ndarray, flag: np.ndarray) -> np.ndarray:
    """The G-mean after each item; NaN until both classes have come."""
    return np.sqrt(faded_recalls(truth, flag).prod(axis=0))


def _mean_gmean(truth: np.ndarray, flag: np.ndarray) -> float:
    gmeans = _faded_gmeans(truth, flag)
    defined = gmeans[~np.isnan(gmeans)]
    return float(defined.sum()) / max(len(defined), 1)


def _cell_result(
    dataset: str, history: History, method: str, runs: list[_Run], chosen: dict[str, Any]
) -> dict[str, Any]:
    truth = _truth(history)
    rows = []
    for seed, run in enumerate(runs):
        metrics = measure(truth, run.score, run.flag, TUNING_ITEMS)
        figures = {key: metrics[key] for key in ("gmean", "recall_1", "recall_0", "auc")}
        settings = dict.fromkeys(Setting._fields) | chosen
        rows.append({"dataset": dataset, "method": method, "seed": seed, **figures, "rmse": run.rmse, **settings})
    curves = [_faded_gmeans(truth, run.flag)[TUNING_ITEMS::CURVE_STEP] for run in runs]
    return {"rows": rows, "curve": np.mean(curves, axis=0).tolist()}


class Variant:
    """One of the paper's methods on one stream. The schedule is made once, and the confidence once for each δ.

    Args:
        history: In time order, with the paper's features.
        method: One of `PAPERS_METHODS`.

    Attributes:
        truth: Which items have an event in the end.
        turns, rows: The labels and items that the method sees, in order, and the features of each.
        is_right: Which of the turns are not wrong labels.
    """

    def __init__(self, history: History, method: str) -> None:
        self.method = method
        self.truth = _truth(history)
        spec = history.features.spec
        n_features = len(spec.names)
        step = Schedule(n_features, WAIT).admit(history.features.values, history.time, history.endings())
        is_wrong = (step.turns["role"] == NEGATIVE) & self.truth[step.turns["item"]]
        is_seen = ~is_wrong if method == "odasc-flt" else np.ones(len(is_wrong), bool)
        self.turns = step.turns[is_seen]
        self.rows = RowMaker(spec, WIDTH).rows(step)[is_seen]
        self.is_right = ~is_wrong[is_seen]

        self.decays = (1.0,) if method == "ob" else DECAYS
        self.deltas = (1.0,) if method in _WITHOUT_CONFIDENCE else DELTAS
        self._estimated_confidence = {}
        if method in _WITH_ESTIMATED_CONFIDENCE:
            for delta in DELTAS:
                estimator = ConfidenceEstimator(n_features, ODaSC.max_clusters, delta)
                self._estimated_confidence[delta] = estimator.confidence(self.turns, self.rows)

    def search(self, seeds: int) -> dict[Setting, float]:
        """The mean G-mean of each setting on the first items. Small forests are read off the largest."""
        n_items = min(TUNING_ITEMS, len(self.truth))
        gmeans: dict[Setting, float] = defaultdict(float)
        for decay, delta, seed in product(self.decays, self.deltas, range(seeds)):
            ballots = self._ballots(Setting(max(SIZES), decay, delta), seed, n_items)
            for size in SIZES:
                flag = vote(ballots[:size], n_items) > _MAJORITY
                gmeans[Setting(size, decay, delta)] += _mean_gmean(self.truth[:n_items], flag) / seeds
        return dict(gmeans)

    def run(self, setting: Setting, seed: int) -> _Run:
        """The whole stream, with one setting and seed."""
        n_items = len(self.truth)
        score = vote(self._ballots(setting, seed, n_items), n_items)
        rmse = None
        if self.method not in _WITHOUT_CONFIDENCE:
            is_label = self.turns["role"] != SCORE
            confidence = self._confidence(setting.delta, seed)
            rmse = confidence_error(self.is_right[is_label], confidence[is_label])
        return _Run(score, score > _MAJORITY, rmse)

    def _ballots(self, setting: Setting, seed: int, n_items: int) -> np.ndarray:
        """What each tree says of the first items."""
        n_turns = np.flatnonzero(self.turns["role"] == SCORE)[n_items - 1] + 1
        turns = self.turns[:n_turns]
        weights = Sampler(*setting, seed).weights(turns, self._confidence(setting.delta, seed))
        # A split takes a grace period's weight, so these trees cannot use more leaves than this.
        most_weight = weights[:, turns["role"] != SCORE].sum(axis=1).max()
        most_leaves = min(ODaSC.max_leaves, int(most_weight / GRACE_PERIOD) + 1)
        forest = Forest(setting.n_trees, self.rows.shape[1], most_leaves)
        ballots = forest.ballots(n_items)
        forest.run(range(setting.n_trees), turns, self.rows[:n_turns], weights, ballots)
        return ballots

    def _confidence(self, delta: float, seed: int) -> np.ndarray:
        if self.method == "odasc-rnd":
            return np.random.default_rng(seed).random(len(self.turns))
        if self.method == "odasc-opt":
            return self.is_right.astype(float)
        if self.method in _WITH_ESTIMATED_CONFIDENCE:
            return self._estimated_confidence[delta]
        return np.ones(len(self.turns))
