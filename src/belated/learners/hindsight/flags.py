"""Which scores are flagged."""

import numpy as np

from belated.compiled import Record, inline
from belated.learners.hindsight.risk import sigmoid

# The threshold is set on at least so many of the latest items, and on enough to hold so many flags.
_FEWEST_LATEST = 768
_MOST_LATEST = 8_192
_FLAGS_IN_LATEST = 20
# Under a budget, no run of so many items gets more than twice its share of flags, whatever happens to the scores.
# A run is longer where its share would be under five flags.
_RUN = 500
_FLAGS_IN_A_RUN = 5
_MOST_BUDGETS = 2
_LONGEST_RUN = 100_000


def n_latest(budget: float | None) -> int:
    return int(np.clip(_FLAGS_IN_LATEST / (budget or 1), _FEWEST_LATEST, _MOST_LATEST))


def run_length(budget: float | None) -> int:
    return int(np.clip(_FLAGS_IN_A_RUN / (budget or 1), _RUN, _LONGEST_RUN))


def most_flags(budget: float | None) -> int:
    """In one run."""
    return max(int(_MOST_BUDGETS * (budget or 1) * run_length(budget)), 1)


def choose_threshold(log_odds: np.ndarray, to_ever: float, budget: float | None) -> float:
    """From the latest items' log-odds alone, so that it follows a drift in them without waiting for labels.

    With no budget it has the best expected G-mean, with each item's chance of an event standing in for its label.

    Args:
        to_ever: What turns the log-odds of an event within the horizon into those of an event at all.
    """
    ordered = np.sort(log_odds)[::-1]
    if budget:
        n_flagged = round(budget * len(ordered))
    else:
        caught = sigmoid(ordered + to_ever).cumsum()
        false_alarms = np.arange(1, len(ordered) + 1) - caught
        n_flagged = int((caught * (false_alarms[-1] - false_alarms)).argmax()) + 1
    return float(sigmoid(ordered[min(n_flagged, len(ordered) - 1)] + 1e-9))


@inline
def has_room(state: Record, run: np.ndarray, item: int) -> bool:
    """Whether this item may be flagged. `run` is a ring of the latest flags, of which `state.flags_in_run` are set."""
    return state.flags_in_run - run[item % len(run)] < state.most_flags


@inline
def count_flag(flag: bool, state: Record, run: np.ndarray, item: int) -> None:
    state.flags_in_run += int(flag) - int(run[item % len(run)])
    run[item % len(run)] = flag
