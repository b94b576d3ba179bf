"""A Hoeffding tree's nodes, and how a leaf predicts and learns.

A leaf sums up each feature and class as a Gaussian, four features to a block. It keeps its naive
Bayes constants up to date as it learns, so that predicting is a few vector operations.

A Gaussian density is a peak times an exponential. The peaks' ratios are multiplied and the exponents are added, so
that no logarithm is taken, and the odds are kept squared, so that no root is.
"""

import math
from typing import NamedTuple

import numpy as np

from belated.compiled import Lanes, Record, inline, kernel, lanes
from belated.compiled.lanes import multiply_add, store, where
from belated.features.step import NEGATIVE, POSITIVE

# The features in a block. With eight, a quarter of the work on the usual dozen would go into padding.
WIDTH = 4
load = lanes.loader(WIDTH)
full = lanes.filler(WIDTH)

# Each class's variance gains this share of the leaf's spread, so a constant class has a finite density.
SMOOTHING = 1e-3
# Keeps divisions and logarithms finite at zero, and vanishes beside any real weight or variance.
TINY = 1e-100
# Smoothing keeps a variance ratio within 1,000, so the product over this many blocks is still a float.
_BLOCKS_IN_A_PRODUCT = 16

ROOT = 0
NODE = np.dtype(
    [
        ("left", np.uint32),  # 0 in a leaf; the right child follows the left
        ("feature", np.uint32),
        ("threshold", np.float64),
        ("missing_goes_right", np.bool_),
        ("slot", np.uint32),  # where a leaf's blocks are
        ("class_weight", np.float64, 2),
        ("odds", np.float64),  # of the class weights
        ("bayes_lead", np.float64),  # weight that naive Bayes got right, less what the majority class did
        ("weight_since_attempt", np.float64),
    ],
    align=True,
)

# A leaf's statistics of four features. A field with two rows has one for each class.
BLOCK = np.dtype(
    [
        ("mean", np.float64, (2, WIDTH)),
        ("precision", np.float64, (2, WIDTH)),  # 1 / the smoothed variance
        ("variance_excess", np.float64, WIDTH),  # the negative's smoothed variance over the positive's, less 1
        ("weight", np.float64, (2, WIDTH)),
        ("squares", np.float64, (2, WIDTH)),  # the sum of squared deviations from the mean
        ("variance", np.float64, (2, WIDTH)),
        ("lowest", np.float64, (2, WIDTH)),
        ("highest", np.float64, (2, WIDTH)),
    ]
)


class SquaredOdds(NamedTuple):
    """The square of the odds of an event, as factor × exp(exponent)."""

    factor: float
    exponent: float


@inline
def majority_odds(leaf: Record) -> SquaredOdds:
    """The odds by the class weights alone."""
    return SquaredOdds(leaf.odds * leaf.odds, 0.0)


@inline
def bayes_odds(leaf: Record, blocks: np.ndarray, row: np.ndarray) -> SquaredOdds:
    """The odds by naive Bayes, over the features that the row has."""
    ratios, exponents = _compare_densities(blocks, row, 0, full(0.0))
    for start in range(_BLOCKS_IN_A_PRODUCT, len(blocks), _BLOCKS_IN_A_PRODUCT):
        ratios, exponents = _compare_densities(blocks, row, start, exponents + lanes.log(ratios))
    return SquaredOdds(lanes.product(ratios) * majority_odds(leaf).factor, lanes.total(exponents))


@inline
def _compare_densities(blocks: np.ndarray, row: np.ndarray, start: int, exponents: Lanes) -> tuple[Lanes, Lanes]:
    """Over the blocks of one product: multiply the variance ratios, and add to the exponents."""
    ratios = full(1.0)
    stop = min(len(blocks), start + _BLOCKS_IN_A_PRODUCT)
    for index in range(np.uint64(start), np.uint64(stop)):
        block = blocks[index]
        x = load(row, index * WIDTH)
        from_negative = x - load(block.mean[NEGATIVE], 0)
        from_positive = x - load(block.mean[POSITIVE], 0)
        of_negative = from_negative * from_negative * load(block.precision[NEGATIVE], 0)
        of_positive = from_positive * from_positive * load(block.precision[POSITIVE], 0)
        is_present = lanes.present(x)
        exponents += where(is_present, of_negative - of_positive, 0.0)
        ratios = multiply_add(ratios, where(is_present, load(block.variance_excess, 0), 0.0), ratios)
    return ratios, exponents


@inline
def exceeds_even(odds: SquaredOdds) -> bool:
    """Whether some odds are above 1. Only a close call needs the true logarithm.

    A leaf of one class has a factor of 0 or infinity. Its exponent is 0, so the rough logarithm's ±709 does as well.
    """
    logarithm = odds.exponent + lanes.rough_log(odds.factor)
    if abs(logarithm) <= lanes.ROUGH_LOG_ERROR:
        logarithm = odds.exponent + math.log(odds.factor)
    return logarithm > 0


@inline
def prior_odds(node: Record) -> float:
    return node.class_weight[POSITIVE] / node.class_weight[NEGATIVE]


@inline
def total_weight(node: Record) -> float:
    return node.class_weight[NEGATIVE] + node.class_weight[POSITIVE]


@inline
def clear(blocks: np.ndarray) -> None:
    """Make them those of a leaf that has seen nothing."""
    statistics = blocks.view(np.float64)
    for index in range(len(statistics)):
        statistics[index] = 0.0


@inline
def learn(leaf: Record, blocks: np.ndarray, row: np.ndarray, label: int, weight: float, bayes: SquaredOdds) -> None:
    """Add a weighted label to the leaf's statistics, and note which of its two predictors had it right.

    Args:
        bayes: The odds that naive Bayes gave the row beforehand.
    """
    majority_is_right = (leaf.odds > 1) == label
    leaf.class_weight[label] += weight
    leaf.weight_since_attempt += weight
    leaf.odds = prior_odds(leaf)
    # In this order, each step has other work to overlap with while its inputs are still being divided.
    for index in range(len(blocks)):
        _observe(blocks[index], load(row, index * WIDTH), label, weight)
    for index in range(len(blocks)):
        _refresh_constants(blocks[index])
    bayes_is_right = exceeds_even(bayes) == label
    leaf.bayes_lead += weight * (np.int64(bayes_is_right) - np.int64(majority_is_right))


@inline
def _observe(block: Record, x: Lanes, label: int, weight: float) -> None:
    """Welford's update of one class's Gaussians; a missing value leaves its lane alone."""
    is_present = lanes.present(x)
    old_weight = load(block.weight[label], 0)
    old_mean = load(block.mean[label], 0)
    new_weight = old_weight + where(is_present, weight, 0.0)
    deviation = where(is_present, x - old_mean, 0.0)
    mean_shift = deviation * (weight / (old_weight + weight))
    squares = multiply_add(old_weight * deviation, mean_shift, load(block.squares[label], 0))
    per_degree_of_freedom = 1 / lanes.maximum(new_weight - 1, 1.0)
    store(block.weight[label], 0, new_weight)
    store(block.mean[label], 0, old_mean + mean_shift)
    store(block.squares[label], 0, squares)
    store(block.variance[label], 0, squares * per_degree_of_freedom)

    has_range = old_weight > 0
    lowest = lanes.minimum(x, load(block.lowest[label], 0))
    store(block.lowest[label], 0, where(has_range, lowest, x))
    highest = lanes.maximum(x, load(block.highest[label], 0))
    store(block.highest[label], 0, where(has_range, highest, x))


@inline
def _refresh_constants(block: Record) -> None:
    """Recompute the naive Bayes constants. They are 0 until both classes have shown a feature that varies."""
    negative_variance = load(block.variance[NEGATIVE], 0)
    positive_variance = load(block.variance[POSITIVE], 0)
    mean_gap = load(block.mean[POSITIVE], 0) - load(block.mean[NEGATIVE], 0)
    smoothing = SMOOTHING * multiply_add(mean_gap, mean_gap, negative_variance + positive_variance)
    rarer_weight = lanes.minimum(load(block.weight[NEGATIVE], 0), load(block.weight[POSITIVE], 0))
    is_usable = lanes.minimum(rarer_weight, smoothing) > TINY

    negative_precision = where(is_usable, 1 / (negative_variance + smoothing), 0.0)
    positive_precision = where(is_usable, 1 / (positive_variance + smoothing), 0.0)
    store(block.precision[NEGATIVE], 0, negative_precision)
    store(block.precision[POSITIVE], 0, positive_precision)
    store(block.variance_excess, 0, (negative_variance - positive_variance) * positive_precision)


@kernel
def refresh_blocks(blocks: np.ndarray) -> None:
    for block in blocks:
        _refresh_constants(block)
