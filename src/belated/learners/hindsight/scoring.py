"""From both members' log-odds to each item's score and flag."""

import math

import numpy as np

from belated.compiled import inline, kernel
from belated.features.step import NEGATIVE, SCORE
from belated.learners.hindsight import flags


@inline
def _chance(log_odds: float) -> float:
    return 1 / (1 + math.exp(-min(max(log_odds, -700.0), 36.0)))


@kernel
def score_turns(
    states: np.ndarray,
    outputs: np.ndarray,
    turns: np.ndarray,
    risks: np.ndarray,
    sharp: np.ndarray,
    is_trial: bool,
    memos: np.ndarray,
    latest_sharp: np.ndarray,
    run_of_flags: np.ndarray,
    score: np.ndarray,
    flag: np.ndarray,
    confidence: np.ndarray,
) -> int:
    """Write each item's score and flag, and the confidence in each label; and count the items."""
    state = states[0]
    output = outputs[0]
    count = 0
    for index in range(len(turns)):
        turn = turns[index]
        from_curves = risks[index, 0]
        from_trees = risks[index, 1]
        risk = from_curves + from_trees
        confidence[index] = 1.0
        if turn.role == NEGATIVE:
            confidence[index] = _chance(-risk - state.ever) / _chance(-risk - state.by_wait)
        elif turn.role == SCORE:
            memo = memos[turn.item & (len(memos) - 1)]
            memo.cautious = risk + state.by_horizon
            memo.sharp = sharp[count] if len(sharp) else np.nan
            lead = output.sharp_share * (memo.sharp - memo.cautious) if len(sharp) else 0.0
            score[count] = _chance(memo.cautious + lead + output.drought_shift)
            flag[count] = score[count] > state.threshold and flags.has_room(output, run_of_flags, turn.item)
            if not is_trial:
                flags.count_flag(flag[count], output, run_of_flags, turn.item)
                latest_sharp[turn.item % len(latest_sharp)] = memo.sharp
            count += 1
    return count
