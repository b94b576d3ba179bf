"""A step of a stream: the labels and items that fall due together. Features and learners both take steps."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

# A turn's role. The first two are labels, and equal the class that they teach.
NEGATIVE = 0
POSITIVE = 1
SCORE = 2

# The cause of a negative label.
PRESUMPTION = 0  # the item's wait has ended with no event
CLOSING = 1  # it has ended without one
RETRACTION = 2  # its event, which was taught earlier, is taken back

TURN = np.dtype(
    [
        ("item", np.int64),  # counted from 0 in the order of arrival
        ("role", np.int64),
        ("time", np.float64),  # when the turn fell due
        ("cause", np.int32),
        ("kind", np.int32),  # of the event that it teaches or takes back
        ("event_time", np.float64),  # likewise
    ]
)


@dataclass(slots=True)
class Step:
    """Labels to learn and items to score, in order. A run of labels is a batch; the last turn is a score.

    The arrays belong to the schedule, and hold only until it makes its next step.
    """

    turns: np.ndarray
    features: np.ndarray  # item i is in row i % len(features)
    n_items: int


def plain_turns(turns: Iterable[tuple[int, int, float]]) -> np.ndarray:
    """From each turn's item, role and time: presumptions, events of the first kind, and items to score."""
    return np.array([(item, role, time, PRESUMPTION, 0, time) for item, role, time in turns], TURN)


def lengthened(ring: np.ndarray, length: int) -> np.ndarray:
    """A ring of at least `length`. Repeating a ring keeps every item at its index modulo the new length."""
    if len(ring) >= length:
        return ring
    n_copies = 2 ** ((length - 1) // len(ring)).bit_length()
    # As bytes, since NumPy copies records one field at a time.
    copies = np.tile(np.ascontiguousarray(ring).reshape(-1).view(np.uint8), n_copies)
    return copies.view(ring.dtype).reshape(n_copies * len(ring), *ring.shape[1:])
