"""From the members' log-odds to each item's score and flag."""

import math

import numpy as np

from belated.compiled import Record, allocating_kernel, inline
from belated.compiled.arrays import zeros
from belated.features.step import NEGATIVE, SCORE
from belated.learners.hindsight import flags
from belated.learners.hindsight.sharp.booster import ADDITIVE, SHARP


@inline
def chance(log_odds: float) -> float:
    """`sigmoid`, for kernels."""
    return 1 / (1 + math.exp(-min(max(log_odds, -700.0), 36.0)))


@inline
def _blended(blend: Record, cautious: float, additive: float, sharp: float) -> float:
    """A member that had not started says NaN, and the cautious one speaks for it."""
    log_odds = cautious
    if not math.isnan(additive):
        log_odds += blend.additive_share * (additive - cautious)
    if not math.isnan(sharp):
        log_odds += blend.sharp_share * (sharp - cautious)
    return log_odds


@allocating_kernel
def blend_all(blends: np.ndarray, cautious: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The blended log-odds of some items."""
    log_odds = zeros(len(cautious), np.float64)
    for row in range(len(cautious)):
        log_odds[row] = _blended(blends[0], cautious[row], others[row, ADDITIVE], others[row, SHARP])
    return log_odds


@inline
def score_turns(
    states: np.ndarray,
    outputs: np.ndarray,
    blends: np.ndarray,
    turns: np.ndarray,
    risks: np.ndarray,
    others: np.ndarray,
    is_trial: bool,
    is_doubting: bool,
    memos: np.ndarray,
    latest_others: np.ndarray,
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
        risk = risks[index]
        confidence[index] = 1.0
        if turn.role == NEGATIVE and is_doubting:
            confidence[index] = chance(-risk - state.ever) / chance(-risk - state.by_wait)
        elif turn.role == SCORE:
            memo = memos[turn.item & (len(memos) - 1)]
            memo.cautious = risk + state.by_horizon
            memo.additive = others[count, ADDITIVE]
            memo.sharp = others[count, SHARP]
            score[count] = chance(_blended(blends[0], memo.cautious, memo.additive, memo.sharp) + output.drought_shift)
            flag[count] = score[count] > state.threshold and flags.has_room(output, run_of_flags, turn.item)
            if not is_trial:
                flags.count_flag(flag[count], output, run_of_flags, turn.item)
                latest_others[turn.item % len(latest_others), ADDITIVE] = memo.additive
                latest_others[turn.item % len(latest_others), SHARP] = memo.sharp
            count += 1
    return count
