"""When a leaf splits, and where."""

import math

import numpy as np

from belated.compiled import Lanes, Record, inline, kernel, lanes, unrolled
from belated.compiled.lanes import WIDTH, load, where
from belated.features.step import NEGATIVE, POSITIVE
from belated.learners.bagging.leaves import TINY, prior_odds, total_weight

# These are scikit-multiflow's defaults, which the authors of ODaSC used.
SPLIT_CONFIDENCE = 1e-7  # the Hoeffding bound's chance of choosing the wrong feature
TIE_THRESHOLD = 0.05  # once the bound is below this, the two best features count as tied
SMALLEST_BRANCH = 0.01  # the share of a leaf's weight that each side of a split must exceed
THRESHOLDS = 10  # the evenly spaced candidates for each feature


@inline
def _weight_up_to(block: Record, label: int, threshold: Lanes) -> Lanes:
    """The weight of one class at or below the threshold: its Gaussian's estimate, cut off at the range seen."""
    share = lanes.normal_cdf((threshold - load(block.mean[label], 0)) / _standard_deviation(block, label))
    return _within_range(block, label, threshold, share) * load(block.weight[label], 0)


@inline
def _standard_deviation(block: Record, label: int) -> Lanes:
    return lanes.sqrt(load(block.variance[label], 0) + TINY)


@inline
def _within_range(block: Record, label: int, threshold: Lanes, share: Lanes) -> Lanes:
    """A class's share at or below the threshold, made 0 or 1 outside the range seen."""
    share = where(threshold >= load(block.highest[label], 0), 1.0, share)
    return where(threshold >= load(block.lowest[label], 0), share, 0.0)


@inline
def _threshold(block: Record, candidate: int) -> Lanes:
    lowest = lanes.minimum(load(block.lowest[NEGATIVE], 0), load(block.lowest[POSITIVE], 0))
    highest = lanes.maximum(load(block.highest[NEGATIVE], 0), load(block.highest[POSITIVE], 0))
    return lowest + (highest - lowest) * (candidate / (THRESHOLDS + 1))


@inline
def _may_gain(block: Record, nats: float) -> bool:
    """Whether any split could gain so much information. It is quick, and never says no wrongly.

    A gain is at most χ² over the weight, and that needs no logarithm. The shares are rough, with room for their error.
    """
    positives = load(block.weight[POSITIVE], 0)
    rate = positives / (load(block.weight[NEGATIVE], 0) + positives + TINY)
    per_negative_deviation = 1 / _standard_deviation(block, NEGATIVE)
    per_positive_deviation = 1 / _standard_deviation(block, POSITIVE)
    error = lanes.ROUGH_CDF_ERROR
    may_gain = lanes.full(0.0)
    for candidate in range(1, THRESHOLDS + 1):
        threshold = _threshold(block, candidate)
        negative_z = (threshold - load(block.mean[NEGATIVE], 0)) * per_negative_deviation
        positive_z = (threshold - load(block.mean[POSITIVE], 0)) * per_positive_deviation
        of_negatives = _within_range(block, NEGATIVE, threshold, lanes.rough_normal_cdf(negative_z))
        of_positives = _within_range(block, POSITIVE, threshold, lanes.rough_normal_cdf(positive_z))
        gap = of_positives - of_negatives
        left_share = of_negatives + rate * gap
        lighter_share = lanes.minimum(left_share, 1 - left_share)
        least_share = lanes.maximum(lighter_share - error, SMALLEST_BRANCH)
        widest_gap = lanes.absolute(gap) + 2 * error
        is_enough = rate * (1 - rate) * widest_gap * widest_gap > nats * least_share * (1 - least_share)
        may_gain += where(lighter_share + error > SMALLEST_BRANCH, is_enough, 0.0)
    return lanes.total(may_gain) > 0


@inline
def _x_log_x(x: Lanes) -> Lanes:
    return x * lanes.log(x + TINY)


@inline
def _weighted_entropy(negatives: Lanes, positives: Lanes) -> Lanes:
    """The entropy of two class weights in nats, times their sum."""
    return _x_log_x(negatives + positives) - _x_log_x(negatives) - _x_log_x(positives)


@inline
def _best_thresholds(block: Record) -> tuple[Lanes, Lanes]:
    """For each feature, the highest information gain (in nats, times the weight), and the threshold that gives it."""
    negatives = load(block.weight[NEGATIVE], 0)
    positives = load(block.weight[POSITIVE], 0)
    parent_entropy = _weighted_entropy(negatives, positives)
    least_branch_weight = SMALLEST_BRANCH * (negatives + positives)
    has_both_classes = negatives * positives > 0

    best_gain = lanes.full(0.0)
    best_threshold = lanes.full(0.0)
    for candidate in range(1, THRESHOLDS + 1):
        threshold = _threshold(block, candidate)
        left_negatives = _weight_up_to(block, NEGATIVE, threshold)
        left_positives = _weight_up_to(block, POSITIVE, threshold)
        right_negatives = negatives - left_negatives
        right_positives = positives - left_positives
        left_entropy = _weighted_entropy(left_negatives, left_positives)
        right_entropy = _weighted_entropy(right_negatives, right_positives)
        gain = parent_entropy - left_entropy - right_entropy

        lighter_branch = lanes.minimum(left_negatives + left_positives, right_negatives + right_positives)
        # A comparison of lanes gives 1 or 0, so a product means "and".
        is_better = (gain > best_gain) * (lighter_branch > least_branch_weight) * has_both_classes
        best_gain = where(is_better, gain, best_gain)
        best_threshold = where(is_better, threshold, best_threshold)
    return best_gain, best_threshold


@inline
def _lane(values: Lanes, lane: float) -> float:
    """The value in one lane. Lanes have neither indexing nor `==`, so the others are masked out."""
    is_chosen = lanes.absolute(lanes.lane_numbers(0) - lane) < 0.5
    return lanes.total(where(is_chosen, values, 0.0))


@kernel
@unrolled
def attempt_split(nodes: np.ndarray, leaf: Record, blocks: np.ndarray, n_leaves: int) -> bool:
    """Split if the Hoeffding bound tells the best feature from the second, or shows them tied. Say if it did."""
    leaf.weight_since_attempt = 0.0
    hoeffding_bound = math.sqrt(math.log(1 / SPLIT_CONFIDENCE) / (2 * total_weight(leaf)))
    may_split = hoeffding_bound < TIE_THRESHOLD
    for index in range(len(blocks)):
        may_split = may_split or _may_gain(blocks[index], hoeffding_bound * math.log(2))
    if not may_split:
        return False

    best_gain = 0.0
    second_gain = 0.0
    best_feature = 0
    best_threshold = 0.0
    observed_weight = 0.0  # unlike the class weights, this leaves out what the leaf inherited
    for index in range(len(blocks)):
        block = blocks[index]
        gains, thresholds = _best_thresholds(block)
        feature_weights = load(block.weight[NEGATIVE], 0) + load(block.weight[POSITIVE], 0)
        observed_weight = max(observed_weight, lanes.largest(feature_weights))
        for lane in range(WIDTH):
            gain = _lane(gains, lane)
            second_gain = max(second_gain, min(gain, best_gain))
            if gain > best_gain:
                best_gain = gain
                best_feature = index * WIDTH + lane
                best_threshold = _lane(thresholds, lane)
    if best_gain == 0:
        return False

    lead_in_bits = (best_gain - second_gain) / (observed_weight * math.log(2))
    if lead_in_bits <= hoeffding_bound and hoeffding_bound >= TIE_THRESHOLD:
        return False
    _split(nodes, leaf, blocks, n_leaves, best_feature, best_threshold)
    return True


@inline
def _split(nodes: np.ndarray, leaf: Record, blocks: np.ndarray, n_leaves: int, feature: int, threshold: float) -> None:
    """Give a leaf two children, which inherit estimated class weights."""
    first_free_node = 2 * n_leaves - 1
    left = nodes[first_free_node]
    right = nodes[first_free_node + 1]
    block = blocks[feature // WIDTH]
    lane = feature % WIDTH
    for label in range(2):
        left_weights = _weight_up_to(block, label, lanes.full(threshold))
        left.class_weight[label] = _lane(left_weights, lane)
        right.class_weight[label] = block.weight[label, lane] - left.class_weight[label]
    left.odds = prior_odds(left)
    right.odds = prior_odds(right)

    leaf.left = first_free_node
    leaf.feature = feature
    leaf.threshold = threshold
    leaf.missing_goes_right = total_weight(right) > total_weight(left)

    # Only leaves need blocks, so the left child takes over its parent's, emptied.
    left.slot = leaf.slot
    right.slot = n_leaves
    statistics = blocks.view(np.float64)
    for index in range(len(statistics)):
        statistics[index] = 0.0
