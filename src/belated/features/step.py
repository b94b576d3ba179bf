"""A step of a stream: the labels and items that fall due together. Features and learners both take steps."""

from typing import NamedTuple

import numpy as np

# A turn's role. The first two are labels, and equal the class that they teach.
NEGATIVE = 0
POSITIVE = 1
SCORE = 2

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
