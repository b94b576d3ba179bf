"""When a leaf splits, and where."""

import math

import numpy as np

from belated.compiled import Lanes, Record, inline, kernel, lanes
from belated.compiled.lanes import multiply_add, store, where
from belated.features.step import NEGATIVE, POSITIVE
from belated.learners.bagging.leaves import TINY, WIDTH, full, load, prior_odds, total_weight

# These are scikit-multiflow's defaults, which the authors of ODaSC used.
SPLIT_CONFIDENCE = 1e-7  # the Hoeffding bound's chance of choosing the wrong feature
TIE_THRESHOLD = 0.05  # once the bound is below this, the two best features count as tied
SMALLEST_BRANCH = 0.01  # the share of a leaf's weight that each side of a split must exceed
THRESHOLDS = 10  # the evenly spaced candidates for each feature

_SHARES_OF_THE_RANGE = np.arange(1, THRESHOLDS + 1) / (THRESHOLDS + 1)

# A way to split on each of a block's features. Its fields are filled in a loop each, since a processor overlaps the
# rounds of a short loop better.
CANDIDATE = np.dtype(
    [
        ("threshold", np.float64, WIDTH),
        ("weight", np.float64, (2, 2, WIDTH)),  # by class and branch
        ("entropy", np.float64, (2, WIDTH)),  # by branch; times its weight
    ]
)
_LEFT = 0
_RIGHT = 1

_lane_numbers = lanes.counter(WIDTH)
_load_branches = lanes.loader(2 * WIDTH)


@inline
def _place_thresholds(block: Record, candidates: np.ndarray) -> None:
    """Space each feature's candidates evenly within the range seen."""
    lowest = lanes.minimum(load(block.lowest[NEGATIVE], 0), load(block.lowest[POSITIVE], 0))
    highest = lanes.maximum(load(block.highest[NEGATIVE], 0), load(block.highest[POSITIVE], 0))
    for candidate in range(THRESHOLDS):
        store(candidates[candidate].threshold, 0, lowest + (highest - lowest) * _SHARES_OF_THE_RANGE[candidate])


@inline
def _weigh_branches(block: Record, candidates: np.ndarray) -> None:
    """Share each class's weight between each candidate's branches: by its Gaussian, cut off at the range seen."""
    _place_thresholds(block, candidates)
    for label in range(2):
        weight = load(block.weight[label], 0)
        mean = load(block.mean[label], 0)
        per_deviation = 1 / lanes.sqrt(load(block.variance[label], 0) + TINY)
        for candidate in candidates:
            threshold = load(candidate.threshold, 0)
            share = lanes.normal_cdf((threshold - mean) * per_deviation)
            share = where(threshold >= load(block.highest[label], 0), 1.0, share)
            share = where(threshold >= load(block.lowest[label], 0), share, 0.0)
            store(candidate.weight[label, _LEFT], 0, weight * share)
            store(candidate.weight[label, _RIGHT], 0, weight - weight * share)


@inline
def _weighted_entropy(negatives: Lanes, positives: Lanes) -> Lanes:
    """The entropy of two class weights in nats, times their sum."""
    per_weight = 1 / (negatives + positives + TINY)
    of_negatives = negatives * lanes.log(multiply_add(negatives, per_weight, TINY))
    of_positives = positives * lanes.log(multiply_add(positives, per_weight, TINY))
    return 0 - of_negatives - of_positives  # lanes have no unary minus


@inline
def _best_candidates(block: Record, candidates: np.ndarray) -> tuple[Lanes, Lanes]:
    """For each feature, the highest information gain (in nats, times the weight), and the candidate that gives it."""
    _weigh_branches(block, candidates)
    for candidate in candidates:
        negatives = _load_branches(candidate.weight[NEGATIVE], 0)
        positives = _load_branches(candidate.weight[POSITIVE], 0)
        store(candidate.entropy, 0, _weighted_entropy(negatives, positives))

    all_negatives = load(block.weight[NEGATIVE], 0)
    all_positives = load(block.weight[POSITIVE], 0)
    weight = all_negatives + all_positives
    parent_entropy = _weighted_entropy(all_negatives, all_positives)
    best_gain = full(0.0)
    best_candidate = full(0.0)
    for place, candidate in enumerate(candidates):
        gain = parent_entropy - load(candidate.entropy[_LEFT], 0) - load(candidate.entropy[_RIGHT], 0)
        left = load(candidate.weight[NEGATIVE, _LEFT], 0) + load(candidate.weight[POSITIVE, _LEFT], 0)
        gain = where(lanes.minimum(left, weight - left) > SMALLEST_BRANCH * weight, gain, 0.0)
        best_candidate = where(gain > best_gain, place, best_candidate)
        best_gain = lanes.maximum(gain, best_gain)
    has_both_classes = all_negatives * all_positives > 0
    return where(has_both_classes, best_gain, 0.0), best_candidate


@inline
def _lane(values: Lanes, lane: float) -> float:
    """The value in one lane. Lanes have neither indexing nor `==`, so the others are masked out."""
    is_chosen = lanes.absolute(_lane_numbers(0) - lane) < 0.5
    return lanes.total(where(is_chosen, values, 0.0))


@kernel
def attempt_split(nodes: np.ndarray, leaf: Record, blocks: np.ndarray, n_leaves: int, candidates: np.ndarray) -> bool:
    """Split if the Hoeffding bound tells the best feature from the second, or shows them tied. Say if it did.

    The new leaves' blocks are left for the caller to clear.

    Args:
        candidates: Room for `THRESHOLDS` of them.
    """
    leaf.weight_since_attempt = 0.0
    best_gain = 0.0
    second_gain = 0.0
    best_feature = 0
    best_candidate = 0
    observed_weight = 0.0  # unlike the class weights, this leaves out what the leaf inherited
    for index in range(len(blocks)):
        block = blocks[index]
        gains, chosen = _best_candidates(block, candidates)
        feature_weights = load(block.weight[NEGATIVE], 0) + load(block.weight[POSITIVE], 0)
        observed_weight = max(observed_weight, lanes.largest(feature_weights))
        for lane in range(WIDTH):
            gain = _lane(gains, lane)
            second_gain = max(second_gain, min(gain, best_gain))
            if gain > best_gain:
                best_gain = gain
                best_feature = index * WIDTH + lane
                best_candidate = int(_lane(chosen, lane))
    if best_gain == 0:
        return False

    hoeffding_bound = math.sqrt(math.log(1 / SPLIT_CONFIDENCE) / (2 * total_weight(leaf)))
    lead_in_bits = (best_gain - second_gain) / (observed_weight * math.log(2))
    if lead_in_bits <= hoeffding_bound and hoeffding_bound >= TIE_THRESHOLD:
        return False
    _split(nodes, leaf, blocks, n_leaves, best_feature, best_candidate, candidates)
    return True


@inline
def _split(
    nodes: np.ndarray,
    leaf: Record,
    blocks: np.ndarray,
    n_leaves: int,
    feature: int,
    candidate: int,
    candidates: np.ndarray,
) -> None:
    """Give a leaf two children, which inherit estimated class weights."""
    first_free_node = 2 * n_leaves - 1
    left = nodes[first_free_node]
    right = nodes[first_free_node + 1]
    block = blocks[feature // WIDTH]
    lane = feature % WIDTH
    _weigh_branches(block, candidates)
    for label in range(2):
        left.class_weight[label] = candidates[candidate].weight[label, _LEFT, lane]
        right.class_weight[label] = candidates[candidate].weight[label, _RIGHT, lane]
    left.odds = prior_odds(left)
    right.odds = prior_odds(right)

    leaf.left = first_free_node
    leaf.feature = feature
    leaf.threshold = candidates[candidate].threshold[lane]
    leaf.missing_goes_right = total_weight(right) > total_weight(left)

    # Only leaves need blocks, so the left child takes over its parent's.
    left.slot = leaf.slot
    right.slot = n_leaves
