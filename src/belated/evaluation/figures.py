"""The figures that users decide by, with their intervals.

Each figure is taken over all the judged items, and again with each of 20 consecutive blocks left out. The spread of
those replicates gives a jackknife interval, for the figure and for its difference from another's on the same items.
Blocks absorb a stream's bursts, which would make intervals from single items too narrow.
"""

import math
from typing import NamedTuple

import numpy as np

from belated.compiled import allocating_kernel, inline
from belated.compiled.arrays import zeros
from belated.data import scratch
from belated.evaluation.contenders import Contender
from belated.evaluation.metrics import BLOCKS, T_95
from belated.evaluation.question import TOP_SHARE, Question

LOWER_IS_BETTER = frozenset({"cost", "log_loss", "relative_log_loss"})
# A chance is held this far from 0 and 1, so that one sure mistake does not make the log loss infinite.
_LEAST_CHANCE = 1e-6
# The place of the figure over all the items, after the replicates that each leave out a block.
_WHOLE = BLOCKS

# By each figure's name, its replicates. NaN stands where one is undefined.
Figures = dict[str, np.ndarray]


class Estimate(NamedTuple):
    """A figure and its 95% interval. The ends are NaN where too few blocks define the figure."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, replicates: np.ndarray, least: float = -math.inf, most: float = math.inf) -> Estimate:
        return cls.around(float(replicates[_WHOLE]), jackknife_margin(replicates[:_WHOLE]), least, most)

    @classmethod
    def around(cls, value: float, margin: float, least: float, most: float) -> Estimate:
        return cls(value, float(np.maximum(value - margin, least)), float(np.minimum(value + margin, most)))


def value_of(replicates: np.ndarray) -> float | None:
    return None if np.isnan(replicates[_WHOLE]) else float(replicates[_WHOLE])


def upper_bound(key: str) -> float:
    return math.inf if key in LOWER_IS_BETTER else 1.0


def estimate(figures: Figures, key: str) -> Estimate:
    return Estimate.of(figures[key], 0.0, upper_bound(key))


def difference(one: Figures, other: Figures, key: str) -> Estimate:
    bound = upper_bound(key)
    return Estimate.of(one[key] - other[key], -bound, bound)


def jackknife_margin(replicates: np.ndarray) -> float:
    """Half a 95% interval, from a figure with each block left out."""
    return T_95 * math.sqrt((BLOCKS - 1) * replicates.var())


def blocks_of(n_items: int) -> np.ndarray:
    return np.arange(n_items) * BLOCKS // max(n_items, 1)


def measure_figures(
    truth: np.ndarray,
    contender: Contender,
    question: Question,
    amount: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> Figures:
    """The figures of some judged items in time order. An item of weight 2 counts as two."""
    scratch.evict()
    losses = log_losses(truth, contender.chance, weights)
    blocks = blocks_of(len(truth))
    stake = _weighted(truth * (1.0 if amount is None else amount), weights)
    items = _totals(blocks, weights)
    events = _totals(blocks, _weighted(truth, weights))
    flagged = _totals(blocks, _weighted(contender.flag, weights))
    caught = _totals(blocks, _weighted(truth & contender.flag, weights))
    budget = question.budget or TOP_SHARE
    order = np.argsort(-contender.score)
    ordered_weights = None if weights is None else weights[order]
    sums = _ranking_sums(
        contender.score[order], truth[order], ordered_weights, stake[order], blocks[order], budget * items
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        figures = {
            "auc": 1 - sums.discordant_pairs / (events * (items - events)),
            "average_precision": sums.precisions / events,
            "flagged": flagged / items,
            "precision": caught / flagged,
            "recall": caught / events,
            **losses,
        }
        if question.budget:
            figures["precision_at_budget"] = sums.top_events / (budget * items)
            figures["recall_at_budget"] = sums.top_events / events
        if amount is not None:
            figures["amount_caught"] = _totals(blocks, stake * contender.flag) / _totals(blocks, stake)
            figures["amount_at_budget"] = sums.top_stake / _totals(blocks, stake)
        if question.threshold is not None:
            cost = (question.miss_cost or 1) * (events - caught) + (question.false_alarm_cost or 1) * (flagged - caught)
            figures["cost"] = cost * (items[_WHOLE] / items)  # each replicate stands for all the items
    return figures


def _weighted(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    return values if weights is None else values * weights


def _totals(blocks: np.ndarray, values: np.ndarray | None) -> np.ndarray:
    """The replicates of a sum."""
    by_block = np.bincount(blocks, values, BLOCKS + 1)
    return by_block.sum() - by_block


def log_losses(truth: np.ndarray, chance: np.ndarray | None, weights: np.ndarray | None = None) -> Figures:
    """The replicates of the log loss: in nats, and as a share of the loss of the best constant chance."""
    if chance is None:
        return dict.fromkeys(("log_loss", "relative_log_loss"), np.full(BLOCKS + 1, np.nan))
    chance_of_truth = np.clip(np.where(truth, chance, 1 - chance), _LEAST_CHANCE, 1 - _LEAST_CHANCE)
    blocks = blocks_of(len(truth))
    items = _totals(blocks, weights)
    with np.errstate(divide="ignore", invalid="ignore"):
        loss = _totals(blocks, _weighted(-np.log(chance_of_truth), weights)) / items
        rate = _totals(blocks, _weighted(truth, weights)) / items
        entropy = -rate * np.log(rate) - (1 - rate) * np.log1p(-rate)
        return {"log_loss": loss, "relative_log_loss": loss / entropy}


class _RankingSums(NamedTuple):
    """Replicates of the sums that ranking figures are made of."""

    discordant_pairs: np.ndarray  # of an event's item and a higher-scored item without one; a tie counts half
    precisions: np.ndarray  # at each event's item
    top_events: np.ndarray  # within the budget; items that tie at its edge share it evenly
    top_stake: np.ndarray


@allocating_kernel
def _ranking_sums(
    score: np.ndarray,
    truth: np.ndarray,
    weights: np.ndarray | None,
    stake: np.ndarray,
    blocks: np.ndarray,
    room: np.ndarray,
) -> _RankingSums:
    """One pass down the ranking. Only a group of tied scores that holds an event adds to any sum."""
    size = BLOCKS + 1
    sums = _RankingSums(
        zeros(size, np.float64), zeros(size, np.float64), zeros(size, np.float64), zeros(size, np.float64)
    )
    # By block: the items and the events above the group; and the group's own items, events and stake.
    items_above = zeros(size, np.float64)
    events_above = zeros(size, np.float64)
    items = zeros(size, np.float64)
    events = zeros(size, np.float64)
    stakes = zeros(size, np.float64)
    all_items_above = 0.0
    all_events_above = 0.0
    start = 0
    while start < len(score):
        stop = start
        all_items = 0.0
        all_events = 0.0
        while stop == start or (stop < len(score) and score[stop] == score[start]):
            all_items += _weight_at(weights, stop)
            all_events += _weight_at(weights, stop) * truth[stop]
            stop += 1
        if all_events:
            all_stake = 0.0
            for place in range(start, stop):
                items[blocks[place]] += _weight_at(weights, place)
                events[blocks[place]] += _weight_at(weights, place) * truth[place]
                stakes[blocks[place]] += stake[place]
                all_stake += stake[place]
            for left_out in range(size):
                n_items = all_items - items[left_out]
                n_events = all_events - events[left_out]
                n_above = all_items_above - items_above[left_out]
                n_events_above = all_events_above - events_above[left_out]
                if n_events:
                    within = min(max((room[left_out] - n_above) / n_items, 0.0), 1.0)
                    sums.discordant_pairs[left_out] += n_events * (n_above - n_events_above + (n_items - n_events) / 2)
                    sums.precisions[left_out] += n_events * (n_events_above + n_events) / (n_above + n_items)
                    sums.top_events[left_out] += within * n_events
                    sums.top_stake[left_out] += within * (all_stake - stakes[left_out])
                items[left_out] = events[left_out] = stakes[left_out] = 0
        for place in range(start, stop):
            items_above[blocks[place]] += _weight_at(weights, place)
            events_above[blocks[place]] += _weight_at(weights, place) * truth[place]
        all_items_above += all_items
        all_events_above += all_events
        start = stop
    return sums


@inline
def _weight_at(weights: np.ndarray | None, place: int) -> float:
    if weights is None:
        return 1.0
    return weights[place]
