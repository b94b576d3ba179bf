"""What the label schedule and a learner say to each other."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from belated.errors import InputError
from belated.io.features import Schema

CANNOT_EXPLAIN = "Only Hindsight explains its scores. Use that model, or do without the explanation."

# A turn's role. The first two are labels, and equal the class that they teach.
NEGATIVE, POSITIVE, SCORE = 0, 1, 2

# `item` counts items from 0 in the order of their arrival; `time` is when the turn fell due.
TURN = np.dtype([("item", np.int64), ("role", np.int64), ("time", np.float64)])


class Step(NamedTuple):
    """Labels to learn and items to score, in order. A run of labels is a batch; the last turn is a score.

    The arrays belong to the schedule, and hold only until it makes its next step.
    """

    turns: np.ndarray
    features: np.ndarray  # item i is in row i % len(features)
    n_items: int


def lengthened(ring: np.ndarray, length: int) -> np.ndarray:
    """A ring of at least `length`. Repeating a ring keeps every item at its index modulo the new length."""
    while len(ring) < length:
        ring = np.concatenate([ring, ring])
    return ring


class Verdicts(NamedTuple):
    """A score and a flag for each item of a step, and the confidence in the label of each of its turns."""

    score: np.ndarray
    flag: np.ndarray
    turns: np.ndarray
    confidence: np.ndarray
    reasons: np.ndarray | None = None  # for each item and feature, what the feature added to the log-odds


class Learner(ABC):
    """A model at work: it has state, and takes the steps of one stream."""

    @abstractmethod
    def take(self, step: Step) -> Verdicts:
        """Learn the step's labels and score its items."""

    def take_all(self, steps: Iterable[Step], threads: int) -> Iterator[Verdicts]:
        """The same as `take` on each step, with the help of threads where the learner can use them."""
        return map(self.take, steps)

    def take_and_explain(self, step: Step) -> Verdicts:
        raise InputError(CANNOT_EXPLAIN)

    def suspicion(self, features: np.ndarray, items: np.ndarray, now: float) -> np.ndarray:
        """The chance that each of some remembered items, with no event by now, will have one; NaN if it can't tell."""
        return np.full(len(items), np.nan)


class LiveLearner(Learner):
    """One that can also be saved, and score without learning."""

    # What it notes about each item that the schedule remembers: item i is in row i % len(memos).
    memos = np.zeros((1, 0))

    @abstractmethod
    def arrays(self) -> dict[str, np.ndarray]:
        """The state itself, by the names that saved files use. Its shapes follow from the settings and the schema."""

    @abstractmethod
    def restore(self) -> None:
        """After `arrays` were filled from a file: check what compiled code relies on, and rebuild what follows."""

    def preview(self, step: Step, explain: bool = False) -> Verdicts:
        """What `take` would say, with nothing changed."""
        twin = deepcopy(self, {id(self.memos): self.memos})  # a step only writes the memos of items to come
        return twin.take_and_explain(step) if explain else twin.take(step)

    @abstractmethod
    def make_text(self, column: int) -> None:
        """Turn a column that has only had missing values into text, as if it had been that from the start."""


class Model(ABC):
    """The settings of a stream model. It has no state, so one model can start any number of runs."""

    @abstractmethod
    def start(self, schema: Schema, wait: float) -> Learner:
        """A learner that knows nothing yet."""
