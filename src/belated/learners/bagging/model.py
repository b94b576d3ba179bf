"""OB, OOB and ODaSC: one forest, and three ways to choose how often each tree sees a label."""

import math
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from belated.data.features import FeatureSpec
from belated.errors import require_count, require_number, require_room
from belated.features.categories import RowMaker
from belated.features.step import SCORE, Step
from belated.io.archive import require_sound
from belated.learners.bagging.confidence import ConfidenceEstimator
from belated.learners.bagging.forest import Forest, vote
from belated.learners.bagging.leaves import BLOCK, WIDTH
from belated.learners.bagging.sampling import Sampler
from belated.learners.base import LiveLearner, Model, Offer, Predictions

# Oversampling evens the classes, so an item is flagged when an event is the likelier of the two.
_FLAG_THRESHOLD = 0.5
# With this decay the class sizes never move from even, so nothing is oversampled.
_NO_DECAY = 1.0
# The confidence of every label in OB and OOB. As their δ too, it takes confidence out of equation 11.
_FULL_CONFIDENCE = 1.0
# A class size is a share of the stream; this leaves room for rounding.
_LARGEST_CLASS_SIZE = 1.001
# Trees differ in cost, so several small tasks for each thread finish more evenly than one large one.
_TASKS_PER_THREAD = 2


@dataclass(frozen=True, kw_only=True)
class OB(Model):
    """Online bagging of Hoeffding trees (Oza and Russell). It takes no account of imbalance.

    Args:
        n_trees: The size of the forest.
        max_leaves: The bound on each tree. A full tree stops splitting, and its leaves keep learning.
        seed: The same seed gives the same scores, on any number of threads.

    >>> import belated
    >>> belated.replay(belated.OB(n_trees=5), *belated.generate(2_000)).score.shape
    (2000,)
    """

    n_trees: int = 20
    max_leaves: int = 256
    seed: int = 0

    def __post_init__(self) -> None:
        require_count("n_trees", self.n_trees, 1, 1_000)
        require_count("max_leaves", self.max_leaves, 1, 100_000)
        require_count("seed", self.seed, 0, 2**63 - 1)

    def start(self, spec: FeatureSpec, wait: float) -> BaggingLearner:
        sampler = Sampler(self.n_trees, decay=_NO_DECAY, delta=_FULL_CONFIDENCE, seed=self.seed)
        return BaggingLearner(self, spec, sampler)


@dataclass(frozen=True, kw_only=True)
class OOB(OB):
    """Online bagging that oversamples whichever class has lately been rarer (Wang, Minku and Yao).

    Args:
        decay: How slowly the class sizes forget. The other settings are `OB`'s.

    >>> import belated
    >>> stream = belated.generate(2_000)
    >>> plain, oversampled = (belated.replay(model, *stream) for model in (belated.OB(), belated.OOB()))
    >>> bool(oversampled.flag.sum() > plain.flag.sum())
    True
    """

    decay: float = 0.99

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("decay", self.decay, 0, 1, ends=False)

    def start(self, spec: FeatureSpec, wait: float) -> BaggingLearner:
        sampler = Sampler(self.n_trees, decay=self.decay, delta=_FULL_CONFIDENCE, seed=self.seed)
        return BaggingLearner(self, spec, sampler)


@dataclass(frozen=True, kw_only=True)
class ODaSC(OOB):
    """Oversampled online bagging that learns less from the labels it doubts (Song, Li, Minku and Yao).

    Args:
        delta: A label with more confidence than this is shown more often, and one with less, less often.
        max_clusters: The bound on the micro-clusters that give confidence. The other settings are `OOB`'s.

    >>> import belated
    >>> stream = belated.generate(2_000)
    >>> belated.replay(belated.ODaSC(n_trees=5), *stream).score.shape
    (2000,)
    """

    offers = Offer.DOUBT

    delta: float = 0.8
    max_clusters: int = 128

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("delta", self.delta, 0, 1)
        require_count("max_clusters", self.max_clusters, 1, 10_000)

    def start(self, spec: FeatureSpec, wait: float) -> BaggingLearner:
        sampler = Sampler(self.n_trees, decay=self.decay, delta=self.delta, seed=self.seed)
        estimator = ConfidenceEstimator(len(spec.names), self.max_clusters, self.delta)
        return BaggingLearner(self, spec, sampler, estimator)


class _PreparedStep(NamedTuple):
    """A step made ready for the trees. It owns its arrays, so the schedule may go on to the next."""

    turns: np.ndarray
    rows: np.ndarray  # turns × features
    sample_weights: np.ndarray  # trees × turns
    ballots: np.ndarray  # for the trees to fill
    confidence: np.ndarray  # in each turn's label
    n_items: int


class BaggingLearner(LiveLearner):
    """The learner of OB, OOB and ODaSC. Its stages are rows, label confidence, Poisson weights, trees and vote.

    Args:
        model: The settings of the forest.
        spec: The stream's features.
        sampler: Draws each label's weight in each tree.
        estimator: Gives each label's confidence. Without one, every label is trusted in full.
    """

    def __init__(
        self, model: OB, spec: FeatureSpec, sampler: Sampler, estimator: ConfidenceEstimator | None = None
    ) -> None:
        self.row_maker = RowMaker(spec, WIDTH)
        self.estimator = estimator
        self.sampler = sampler

        blocks_per_leaf = self.row_maker.width // WIDTH
        forest_bytes = model.n_trees * model.max_leaves * blocks_per_leaf * BLOCK.itemsize
        require_room(forest_bytes + self.row_maker.counts.nbytes, "Lower n_trees or max_leaves.")
        self.forest = Forest(model.n_trees, self.row_maker.width, model.max_leaves)
        self.trees = range(model.n_trees)

    def take(self, step: Step) -> Predictions:
        prepared = self._prepare(step)
        self._run_trees(self.trees, prepared)
        return _predictions(prepared)

    def take_all(self, steps: Iterable[Step], threads: int) -> Iterator[Predictions]:
        if threads == 1:
            return map(self.take, steps)
        return self._take_on_threads(steps, threads)

    def preview(self, step: Step, explain: bool = False) -> Predictions:
        """Only what the step changes is kept and put back: some counters, some leaves, and the small clusters."""
        small = [self.sampler.state]
        if self.estimator:
            small += [self.estimator.totals, self.estimator.clusters, self.estimator.scaler]
        with _put_back(small), self.row_maker.trial(step):
            prepared = self._prepare(step)
        with self.forest.trial(prepared.rows[prepared.turns["role"] != SCORE]):
            self._run_trees(self.trees, prepared)
        return _predictions(prepared)

    def make_text(self, column: int) -> None:
        self.row_maker.make_text(column)

    def arrays(self) -> dict[str, np.ndarray]:
        self.forest.clear_free_slots()
        arrays = {
            "categories": self.row_maker.counts,
            "sampler": self.sampler.state,
            "n_leaves": self.forest.n_leaves,
            "nodes": self.forest.nodes,
            "blocks": self.forest.blocks,
        }
        if self.estimator:
            arrays["totals"] = self.estimator.totals
            arrays["clusters"] = self.estimator.clusters
            arrays["scaler"] = self.estimator.scaler
        return arrays

    def restore(self, grown: dict[str, np.ndarray]) -> None:
        self.forest.check()
        class_sizes = self.sampler.state["class_sizes"]
        require_sound(class_sizes >= 0, class_sizes <= _LARGEST_CLASS_SIZE)
        if self.estimator:
            self.estimator.check()

    def _take_on_threads(self, steps: Iterable[Step], threads: int) -> Iterator[Predictions]:
        """Take the steps in a pipeline: one is prepared while the trees run the one before.

        That is safe because nothing in the preparation depends on the trees.
        """
        prepared_steps = map(self._prepare, steps)
        group_size = math.ceil(len(self.trees) / (_TASKS_PER_THREAD * threads))
        groups = [self.trees[first : first + group_size] for first in self.trees[::group_size]]
        with ThreadPoolExecutor(threads) as pool:
            finished = None
            current = next(prepared_steps, None)
            while current:
                upcoming = pool.submit(next, prepared_steps, None)
                tasks = [pool.submit(self._run_trees, group, current) for group in groups]
                if finished:  # the caller deals with the step before while the threads work
                    yield _predictions(finished)
                for task in tasks:
                    task.result()
                finished = current
                current = upcoming.result()
        if finished:
            yield _predictions(finished)

    def _prepare(self, step: Step) -> _PreparedStep:
        """Run the stages that come before the trees. Each of them learns the step's labels."""
        turns = step.turns.copy()
        rows = self.row_maker.rows(step)
        confidence = self._estimate_confidence(turns, rows)
        sample_weights = self.sampler.weights(turns, confidence)
        ballots = self.forest.ballots(step.n_items)
        return _PreparedStep(turns, rows, sample_weights, ballots, confidence, step.n_items)

    def _estimate_confidence(self, turns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        if self.estimator is None:
            return np.full(len(turns), _FULL_CONFIDENCE)
        return self.estimator.confidence(turns, rows)

    def _run_trees(self, trees: range, prepared: _PreparedStep) -> None:
        self.forest.run(trees, prepared.turns, prepared.rows, prepared.sample_weights, prepared.ballots)


@contextmanager
def _put_back(arrays: list[np.ndarray]) -> Iterator[None]:
    copies = [array.copy() for array in arrays]
    try:
        yield
    finally:
        for array, copy in zip(arrays, copies, strict=True):
            array[:] = copy


def _predictions(prepared: _PreparedStep) -> Predictions:
    """The scores and flags of a step that every tree has run."""
    score = vote(prepared.ballots, prepared.n_items)
    flag = score > _FLAG_THRESHOLD
    return Predictions(score, flag, prepared.turns, prepared.confidence)
