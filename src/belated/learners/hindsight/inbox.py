"""The items and events that gather for the cautious member's next refit."""

import numpy as np

from belated.compiled import inline
from belated.features.step import NEGATIVE, POSITIVE, RETRACTION, SCORE
from belated.learners.hindsight.casebook import TAKEN_BACK

INBOX_SIZE = 4_096
# The rows of the inbox's table.
ITEM, TIME, DELAY = range(3)


@inline
def collect(
    states: np.ndarray,
    turns: np.ndarray,
    rows: np.ndarray,
    memos: np.ndarray,
    inbox: np.ndarray,
    inbox_values: np.ndarray,
    latest: np.ndarray,
) -> int:
    """Put items, events and retractions in the inbox until a refit is due, and count the turns taken."""
    state = states[0]
    for index in range(len(turns)):
        turn = turns[index]
        is_news = turn.role != NEGATIVE or turn.cause == RETRACTION
        is_due = turn.role == SCORE and state.items > 0 and min(state.items_until_refit, state.events_until_refit) <= 0
        if is_due or (is_news and state.in_inbox == len(inbox_values)):
            return index
        memo = memos[turn.item & (len(memos) - 1)]
        if turn.role == SCORE:
            memo.time = turn.time
            _copy(rows[index], latest[state.items % len(latest)])
            state.items += 1
            state.items_until_refit -= 1
        if is_news:
            inbox[ITEM, state.in_inbox] = turn.item
            inbox[TIME, state.in_inbox] = memo.time
            inbox[DELAY, state.in_inbox] = max(turn.time - memo.time, 0.0) if turn.role == POSITIVE else np.inf
            if turn.cause == RETRACTION:
                inbox[DELAY, state.in_inbox] = TAKEN_BACK
            _copy(rows[index], inbox_values[state.in_inbox])
            state.in_inbox += 1
            state.events_until_refit -= turn.role != SCORE
    return len(turns)


@inline
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for index in range(len(target)):
        target[index] = source[index]
