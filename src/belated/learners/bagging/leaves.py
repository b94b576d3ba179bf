"""A Hoeffding tree's nodes, and how a leaf predicts and learns.

A leaf sums up each feature and class as a Gaussian, eight features to a block. It keeps its naive
Bayes constants up to date as it learns, so that predicting is a few vector operations.

A Gaussian density is a peak times an exponential. The peaks' ratios are multiplied and the exponents are added, so
that no logarithm is taken: the odds of an event are √(squared factor) × exp(exponent).
"""

import math

import numpy as np

from belated.compiled import Lanes, Record, inline, kernel, lanes
from belated.compiled.lanes import WIDTH, load, store, where
from belated.features.step import NEGATIVE, POSITIVE

# Each class's variance gains this share of the leaf's spread, so a constant class has a finite density.
SMOOTHING = 1e-3
# Keeps divisions and logarithms finite at zero, and vanishes beside any real weight or variance.
TINY = 1e-100
# Smoothing keeps a variance ratio within 1,000, so the product over this many blocks is still a float.
_BLOCKS_IN_A_PRODUCT = 8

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

# A leaf's statistics of eight features. A field with two rows has one for each class.
BLOCK = np.dtype(
    [
        ("mean", np.float64, (2, WIDTH)),
        ("half_precision", np.float64, (2, WIDTH)),  # 1 / (2 × the smoothed variance)
        ("variance_ratio", np.float64, WIDTH),  # the square of the positive Gaussian's peak over the negative's
        ("weight", np.float64, (2, WIDTH)),
        ("squares", np.float64, (2, WIDTH)),  # the sum of squared deviations from the mean
        ("variance", np.float64, (2, WIDTH)),
        ("lowest", np.float64, (2, WIDTH)),
        ("highest", np.float64, (2, WIDTH)),
    ]
)


@inline
def bayes_odds(leaf: Record, blocks: np.ndarray, row: np.ndarray) -> tuple[float, float]:
    """The exponent and the squared factor of the odds by naive Bayes, over the features that the row has."""
    exponents = lanes.full(0.0)
    ratios = lanes.full(1.0)
    for index in range(len(blocks)):
        if index and index % _BLOCKS_IN_A_PRODUCT == 0:
            exponents += 0.5 * lanes.log(ratios)
            ratios = lanes.full(1.0)
        block = blocks[index]
        x = load(row, index * WIDTH)
        from_negative = x - load(block.mean[NEGATIVE], 0)
        from_positive = x - load(block.mean[POSITIVE], 0)
        of_negative = from_negative * from_negative * load(block.half_precision[NEGATIVE], 0)
        of_positive = from_positive * from_positive * load(block.half_precision[POSITIVE], 0)
        # A feature that is not yet usable has a ratio of 0, and a missing value makes this NaN.
        ratio = load(block.variance_ratio, 0)
        counts = (x - x) + ratio > 0
        exponents += where(counts, of_negative - of_positive, 0.0)
        ratios *= where(counts, ratio, 1.0)
    return lanes.total(exponents), lanes.product(ratios) * (leaf.odds * leaf.odds)


@inline
def exceeds_even(exponent: float, squared_factor: float) -> bool:
    """Whether some odds are above 1. Only a close call needs the true logarithm."""
    doubled_log_odds = 2 * exponent + lanes.rough_log(squared_factor)
    is_sure = (abs(doubled_log_odds) > lanes.ROUGH_LOG_ERROR) & (squared_factor > 0) & (squared_factor < np.inf)
    if not is_sure:
        doubled_log_odds = 2 * exponent + math.log(squared_factor)
    return doubled_log_odds > 0


@inline
def prior_odds(node: Record) -> float:
    return node.class_weight[POSITIVE] / node.class_weight[NEGATIVE]


@inline
def total_weight(node: Record) -> float:
    return node.class_weight[NEGATIVE] + node.class_weight[POSITIVE]


@inline
def learn(leaf: Record, blocks: np.ndarray, row: np.ndarray, label: int, weight: float, bayes_flags: bool) -> None:
    """Test the leaf's two predictors on a weighted label, then add it to the leaf's statistics."""
    bayes_is_right = bayes_flags == label
    majority_is_right = (leaf.odds > 1) == label
    leaf.bayes_lead += weight * (np.int64(bayes_is_right) - np.int64(majority_is_right))

    leaf.class_weight[label] += weight
    leaf.weight_since_attempt += weight
    leaf.odds = prior_odds(leaf)
    for index in range(len(blocks)):
        _observe(blocks[index], load(row, index * WIDTH), label, weight)
        _refresh_constants(blocks[index])


@inline
def _observe(block: Record, x: Lanes, label: int, weight: float) -> None:
    """Welford's update of one class's Gaussians; a missing value leaves its lane alone."""
    is_present = lanes.present(x)
    old_weight = load(block.weight[label], 0)
    old_mean = load(block.mean[label], 0)
    new_weight = old_weight + where(is_present, weight, 0.0)
    deviation = where(is_present, x - old_mean, 0.0)
    mean_shift = deviation * (weight / lanes.maximum(new_weight, TINY))
    squares = load(block.squares[label], 0) + old_weight * deviation * mean_shift
    store(block.weight[label], 0, new_weight)
    store(block.mean[label], 0, old_mean + mean_shift)
    store(block.squares[label], 0, squares)
    store(block.variance[label], 0, squares / lanes.maximum(new_weight - 1, 1.0))

    has_range = old_weight > 0
    lowest = lanes.minimum(x, load(block.lowest[label], 0))
    store(block.lowest[label], 0, where(has_range, lowest, x))
    highest = lanes.maximum(x, load(block.highest[label], 0))
    store(block.highest[label], 0, where(has_range, highest, x))


@inline
def _refresh_constants(block: Record) -> None:
    """Recompute the naive Bayes constants. The ratio is 0 until both classes have shown a feature that varies."""
    negative_variance = load(block.variance[NEGATIVE], 0)
    positive_variance = load(block.variance[POSITIVE], 0)
    mean_gap = load(block.mean[POSITIVE], 0) - load(block.mean[NEGATIVE], 0)
    smoothing = SMOOTHING * (negative_variance + positive_variance + mean_gap * mean_gap)
    rarer_weight = lanes.minimum(load(block.weight[NEGATIVE], 0), load(block.weight[POSITIVE], 0))
    is_usable = lanes.minimum(rarer_weight, smoothing) > TINY

    negative_variance += smoothing
    positive_variance += smoothing
    negative_half_precision = 0.5 / negative_variance
    positive_half_precision = 0.5 / positive_variance
    variance_ratio = 2 * negative_variance * positive_half_precision  # saves a division
    store(block.half_precision[NEGATIVE], 0, negative_half_precision)
    store(block.half_precision[POSITIVE], 0, positive_half_precision)
    store(block.variance_ratio, 0, where(is_usable, variance_ratio, 0.0))


@kernel
def refresh_blocks(blocks: np.ndarray) -> None:
    for block in blocks:
        _refresh_constants(block)
