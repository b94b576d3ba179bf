"""OB, OOB and ODaSC: one forest, and three ways to choose how often each tree sees a label."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from belated.compiled.lanes import WIDTH
from belated.data.features import FeatureSpec
from belated.errors import require_count, require_number, require_room
from belated.features.categories import RowMaker
from belated.features.step import Step
from belated.io.archive import require_sound
from belated.learners.bagging.confidence import ConfidenceEstimator
from belated.learners.bagging.forest import BLOCK, Forest, vote
from belated.learners.bagging.sampling import Sampler
from belated.learners.base import LiveLearner, Model, Offer, Predictions


@dataclass(frozen=True, kw_only=True)
class OB(Model):
    """Online bagging of Hoeffding trees (Oza and Russell). It takes no account of imbalance.

    Args:
        n_trees: The size of the forest.
        max_leaves: The bound on each tree. A full tree stops splitting, and its leaves keep learning.
        seed: The same seed gives the same scores, on any number of threads.
    """

    n_trees: int = 20
    max_leaves: int = 256
    seed: int = 0

    def __post_init__(self) -> None:
        require_count("n_trees", self.n_trees, 1, 1_000)
        require_count("max_leaves", self.max_leaves, 1, 100_000)
        require_count("seed", self.seed, 0, 2**63 - 1)

    def start(self, spec: FeatureSpec, wait: float) -> "BaggingLearner":
        return BaggingLearner(self, spec, Sampler(self.n_trees, 1.0, 1.0, self.seed))


@dataclass(frozen=True, kw_only=True)
class OOB(OB):
    """Online bagging that oversamples whichever class has lately been rarer (Wang, Minku and Yao).

    Args:
        decay: How slowly the class sizes forget. The other settings are `OB`'s.
    """

    decay: float = 0.99

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("decay", self.decay, 0, 1, ends=False)

    def start(self, spec: FeatureSpec, wait: float) -> "BaggingLearner":
        return BaggingLearner(self, spec, Sampler(self.n_trees, self.decay, 1.0, self.seed))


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

    def start(self, spec: FeatureSpec, wait: float) -> "BaggingLearner":
        sampler = Sampler(self.n_trees, self.decay, self.delta, self.seed)
        return BaggingLearner(self, spec, sampler, ConfidenceEstimator(len(spec.names), self.max_clusters, self.delta))


class _Lesson(NamedTuple):
    """A step made ready for the trees. It owns its arrays."""

    turns: np.ndarray
    rows: np.ndarray
    weights: np.ndarray
    ballots: np.ndarray
    confidence: np.ndarray
    n_items: int


class BaggingLearner(LiveLearner):
    """The stages in a row: rows, label confidence, Poisson weights, trees, vote."""

    def __init__(
        self, model: OB, spec: FeatureSpec, sampler: Sampler, estimator: ConfidenceEstimator | None = None
    ) -> None:
        self.row_maker, self.estimator, self.sampler = RowMaker(spec), estimator, sampler
        tree_size = model.max_leaves * self.row_maker.width // WIDTH * BLOCK.itemsize
        require_room(model.n_trees * tree_size + self.row_maker.counts.nbytes, "Lower n_trees or max_leaves.")
        self.forest = Forest(model.n_trees, self.row_maker.width, model.max_leaves)
        self.trees = range(model.n_trees)

    def take(self, step: Step) -> Predictions:
        lesson = self._prepare(step)
        self._teach(self.trees, lesson)
        return _verdicts(lesson)

    def take_all(self, steps: Iterable[Step], threads: int) -> Iterator[Predictions]:
        return map(self.take, steps) if threads == 1 else self._take_on_threads(steps, threads)

    def preview(self, step: Step, explain: bool = False) -> Predictions:
        if explain or len(step.turns) > step.n_items:
            return super().preview(step, explain)
        idle = np.zeros((step.n_items, len(self.trees)))
        lesson = _Lesson(
            step.turns, self.row_maker.rows(step), idle, self.forest.ballots(step.n_items), idle[:, 0], step.n_items
        )
        self._teach(self.trees, lesson)
        return _verdicts(lesson)

    def make_text(self, column: int) -> None:
        self.row_maker.make_text(column)

    def arrays(self) -> dict[str, np.ndarray]:
        forest, estimator = self.forest, self.estimator
        arrays = {"categories": self.row_maker.counts, "sampler": self.sampler.state}
        arrays |= {"n_leaves": forest.n_leaves, "nodes": forest.nodes, "blocks": forest.blocks}
        if estimator:
            arrays |= {"totals": estimator.totals, "clusters": estimator.clusters, "scaler": estimator.scaler}
        return arrays

    def restore(self) -> None:
        self.forest.check()
        sizes = self.sampler.state["class_sizes"]
        require_sound(sizes >= 0, sizes <= 1.001)
        if self.estimator:
            self.estimator.check()

    def _take_on_threads(self, steps: Iterable[Step], threads: int) -> Iterator[Predictions]:
        """The trees share the threads with the preparation of the next step, which they don't affect."""
        lessons = map(self._prepare, steps)
        size = -(-len(self.trees) // (4 * threads))
        groups = [self.trees[first : first + size] for first in self.trees[::size]]
        with ThreadPoolExecutor(threads) as pool:
            lesson, done = next(lessons, None), None
            while lesson:
                upcoming = pool.submit(next, lessons, None)
                tasks = [pool.submit(self._teach, group, lesson) for group in groups]
                if done:  # the caller deals with the step before while the threads work
                    yield _verdicts(done)
                for task in tasks:
                    task.result()
                lesson, done = upcoming.result(), lesson
        if done:
            yield _verdicts(done)

    def _prepare(self, step: Step) -> _Lesson:
        turns, rows = step.turns.copy(), self.row_maker.rows(step)
        confidence = self.estimator.confidence(turns, rows) if self.estimator else np.ones(len(turns))
        weights, ballots = self.sampler.weights(turns, confidence), self.forest.ballots(step.n_items)
        return _Lesson(turns, rows, weights, ballots, confidence, step.n_items)

    def _teach(self, trees: range, lesson: _Lesson) -> None:
        self.forest.run(trees, lesson.turns, lesson.rows, lesson.weights, lesson.ballots)


def _verdicts(lesson: _Lesson) -> Predictions:
    score = vote(lesson.ballots, lesson.n_items)
    return Predictions(score, score > 0.5, lesson.turns, lesson.confidence)
