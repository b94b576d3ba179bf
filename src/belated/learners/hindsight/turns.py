"""All that Hindsight does between two refits, as one kernel, so that a single item costs a single call."""

from typing import NamedTuple, Self

import numpy as np

from belated.boosting import binning, trees
from belated.compiled import inline, kernel
from belated.compiled.lanes import padded
from belated.features import histories
from belated.features.categories import copy_clipped
from belated.features.histories import STEP, UNKNOWN
from belated.features.step import NEGATIVE, SCORE
from belated.features.terms import OfValue
from belated.learners.hindsight import risk
from belated.learners.hindsight.inbox import collect
from belated.learners.hindsight.scoring import score_turns
from belated.learners.hindsight.sharp import additive, sample
from belated.learners.hindsight.sharp.booster import ADDITIVE, N_MEMBERS, SHARP, Fitted

# What `advance` is to do.
LEARN = 0
LEARN_AND_DOUBT = 1  # and give the confidence in each negative label, which is otherwise left at 1
TRIAL = 2  # score, and change nothing but the histories
DESCRIBE = 3  # only fill the workspace's rows and inputs
# As its first turn, this begins a step.
NEW_STEP = -1

# So many turns pass through the members together, which keeps them in the processor's cache.
_LONGEST_RUN = 256
_FROM_ODDS_RATIO_TO_CATEGORY = OfValue.CATEGORY - OfValue.ODDS_RATIO


class Parts(NamedTuple):
    """A learner's arrays, which `HindsightLearner` describes. None is a copy."""

    state: np.ndarray
    output: np.ndarray
    blend: np.ndarray
    memos: np.ndarray
    inbox: np.ndarray
    inbox_values: np.ndarray
    latest: np.ndarray
    latest_others: np.ndarray
    run_of_flags: np.ndarray
    text_columns: np.ndarray
    odds_ratio_places: np.ndarray
    histories: histories.Tables
    risk: risk.Parameters
    booster: Fitted
    sample: sample.Store


class Workspace(NamedTuple):
    """Room for a step. The first six have a row for each turn, and the others for each of a run of turns.

    Attributes:
        rows, inputs: What the cautious member sees, and what the others do.
        figures: The plain figures behind the histories; a single row if no reasons are wanted.
        score, flag: Only their first rows are used, one for each item.
        z_scores: Of the turn in hand alone.
    """

    rows: np.ndarray
    inputs: np.ndarray
    figures: np.ndarray
    score: np.ndarray
    flag: np.ndarray
    confidence: np.ndarray
    z_scores: np.ndarray
    risks: np.ndarray
    bins: np.ndarray
    leaves: np.ndarray
    margins: np.ndarray
    others: np.ndarray

    @classmethod
    def of(cls, n_turns: int, n_features: int, n_histories: int, with_figures: bool = False) -> Self:
        n_inputs = n_features + n_histories
        run = min(n_turns, _LONGEST_RUN)
        return cls(
            rows=np.empty((n_turns, padded(n_features))),
            inputs=np.empty((n_turns, n_inputs), np.float32),
            figures=np.empty((n_turns if with_figures else 1, n_histories)),
            score=np.empty(n_turns),
            flag=np.empty(n_turns, bool),
            confidence=np.empty(n_turns),
            z_scores=np.empty(padded(n_features)),
            risks=np.empty(run),
            bins=np.empty((run, n_inputs), np.uint8),
            leaves=np.empty(run, np.uint8),
            margins=np.empty(run),
            others=np.empty((run, N_MEMBERS)),
        )


@kernel
def advance(
    parts: Parts,
    work: Workspace,
    turns: np.ndarray,
    features: np.ndarray,
    mode: int,
    start: int,
    n_scored: int,
    sample_size: int,
) -> tuple[int, int, int]:
    """Take the turns from `start` until a refit is due. At a `NEW_STEP`, it first describes them all.

    Returns:
        The first turn that was not taken, the count of the step's items scored so far, and the sample's new size.
    """
    if start == NEW_STEP:
        start = 0
        for index in range(len(turns)):
            turn = turns[index]
            values = features[turn.item & (len(features) - 1)]
            figures = work.figures[index if len(work.figures) > 1 else 0]
            note = parts.histories.notes[turn.item & (len(parts.histories.notes) - 1)]
            histories.take_turn(parts.histories, turn, values, note, figures)
            _describe(values, note, parts.text_columns, parts.odds_ratio_places, work.rows[index], work.inputs[index])
    while mode != DESCRIBE and start < len(turns):
        end = start + _LONGEST_RUN if start + _LONGEST_RUN < len(turns) else len(turns)
        stop = end
        if mode != TRIAL:
            inbox = parts.inbox, parts.inbox_values, parts.latest
            stop = start + collect(parts.state, turns[start:end], work.rows[start:end], parts.memos, *inbox)
        taken = turns[start:stop]
        inputs = work.inputs[start:stop]
        is_doubting = mode == LEARN_AND_DOUBT
        for index in range(len(taken)):
            if taken[index].role == SCORE or (is_doubting and taken[index].role == NEGATIVE):
                from_curves, from_trees = risk.assess_row(parts.risk, work.rows[start + index], work.z_scores)
                work.risks[index] = from_curves + from_trees
        _others_log_odds(parts.booster, taken, inputs, work)
        n_scored += score_turns(
            parts.state,
            parts.output,
            parts.blend,
            taken,
            work.risks,
            work.others,
            mode == TRIAL,
            is_doubting,
            parts.memos,
            parts.latest_others,
            parts.run_of_flags,
            work.score[n_scored:],
            work.flag[n_scored:],
            work.confidence[start:stop],
        )
        if mode != TRIAL:
            sample_size = sample.append(parts.sample, sample_size, taken, inputs, parts.memos)
        start = stop
        if stop < end:
            break
    return start, n_scored, sample_size


@inline
def _describe(
    values: np.ndarray,
    note: np.ndarray,
    text_columns: np.ndarray,
    odds_ratio_places: np.ndarray,
    row: np.ndarray,
    inputs: np.ndarray,
) -> None:
    """From an item's features and histories, the cautious member's row and the other members' inputs."""
    n_features = len(values)
    copy_clipped(values, row)
    for column in range(n_features):
        inputs[column] = values[column]
    for place in range(len(note)):
        inputs[n_features + place] = np.nan if note[place] == UNKNOWN else note[place] * STEP
    for key in range(len(text_columns)):
        column = text_columns[key]
        odds_ratio = n_features + odds_ratio_places[key]
        category = odds_ratio + _FROM_ODDS_RATIO_TO_CATEGORY
        row[column] = inputs[odds_ratio]
        # The category's number takes the feature's place, and leaves its own to the category's hash.
        inputs[column] = inputs[category]
        is_gap = np.isnan(inputs[column]) or np.isnan(values[column])
        inputs[category] = 0 if is_gap else values[column] % additive.N_CELLS


@inline
def _others_log_odds(booster: Fitted, turns: np.ndarray, inputs: np.ndarray, work: Workspace) -> None:
    """Fill `work.others` with a row for each item that is scored. A member that has not started says NaN."""
    has_started = booster.additive_steps[0] > 0
    count = 0
    for index in range(len(turns)):
        if turns[index].role == SCORE:
            work.others[count, ADDITIVE] = np.nan
            work.others[count, SHARP] = np.nan
            work.margins[count] = 0.0
            if has_started:
                binning.bin_row(inputs[index], booster.edges, work.bins[count])
                work.others[count, ADDITIVE] = additive.log_odds(booster.additive, inputs[index], work.bins[count])
            count += 1
    if has_started and booster.trees_grown[0] > 0:
        trees.add_margins(booster.trees, work.bins[:count], work.leaves, work.margins)
        for row in range(count):
            work.others[row, SHARP] = work.margins[row] + booster.state[0].intercept
