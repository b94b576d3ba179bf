"""Hoeffding trees with adaptive naive Bayes leaves, over flat arrays.

A leaf sums up each feature and class as a Gaussian, eight features to a block. It keeps its naive
Bayes constants up to date as it learns, so that predicting is a few vector operations.
"""

import math

import numpy as np

from belated.compiled import Lanes, Record, inline, kernel, lanes
from belated.compiled.lanes import WIDTH, load, store, where
from belated.features.step import SCORE
from belated.io.archive import require_sound

GRACE_PERIOD = 200.0
SPLIT_CONFIDENCE = 1e-7
TIE_THRESHOLD = 0.05
SMALLEST_BRANCH = 0.01
THRESHOLDS = 10
# Each class's variance gains this share of the leaf's spread, so a constant class has a finite density.
SMOOTHING = 1e-3
_TINY = 1e-100

NODE = np.dtype(
    [
        ("left", np.uint32),  # 0 in a leaf; the right child follows the left
        ("feature", np.uint32),
        ("threshold", np.float64),
        ("missing_goes_right", np.bool_),
        ("slot", np.uint32),  # where a leaf's blocks are
        ("class_weight", np.float64, 2),
        ("log_odds", np.float64),
        ("bayes_lead", np.float64),  # weight that naive Bayes got right, less what the majority class did
        ("weight_since_attempt", np.float64),
    ],
    align=True,
)

BLOCK = np.dtype(
    [
        ("mean", np.float64, (2, WIDTH)),
        ("half_precision", np.float64, (2, WIDTH)),
        ("log_density_ratio", np.float64, WIDTH),
        ("weight", np.float64, (2, WIDTH)),
        ("squares", np.float64, (2, WIDTH)),
        ("variance", np.float64, (2, WIDTH)),
        ("lowest", np.float64, (2, WIDTH)),
        ("highest", np.float64, (2, WIDTH)),
    ]
)

# A turn that one tree takes part in. The `en_route` fields list the visits that have not reached a leaf.
_VISIT = np.dtype([("turn", np.uint32), ("node", np.uint32), ("en_route", np.uint32)])


class Forest:
    """Independent trees of at most `max_leaves` leaves each. A full tree still learns in its leaves."""

    def __init__(self, n_trees: int, width: int, max_leaves: int) -> None:
        self.n_leaves = np.ones(n_trees, np.int64)
        self.nodes = np.zeros((n_trees, 2 * max_leaves - 1), NODE)
        self.blocks = lanes.aligned_zeros((n_trees, max_leaves, width // WIDTH), BLOCK)

    def ballots(self, n_items: int) -> np.ndarray:
        """Room for each tree's log-odds on each item."""
        return np.zeros((len(self.nodes), lanes.padded(n_items)))

    def run(self, trees: range, turns: np.ndarray, rows: np.ndarray, weights: np.ndarray, ballots: np.ndarray) -> None:
        """Let `trees` take the turns. Calls on different trees may run at once."""
        visits = np.empty(min(len(turns), 128), _VISIT)
        _run_trees(
            self.nodes,
            self.blocks,
            self.n_leaves,
            trees.start,
            trees.stop,
            turns,
            rows,
            weights,
            ballots,
            visits,
        )

    def check(self) -> None:
        """Every walk ends in a leaf, and stays inside the arrays."""
        nodes, (_, max_leaves, n_blocks) = self.nodes, self.blocks.shape
        left, places = nodes["left"].astype(np.int64), np.arange(nodes.shape[1])
        require_sound(self.n_leaves >= 1, self.n_leaves <= max_leaves, nodes["slot"] < max_leaves)
        require_sound((left == 0) | ((left > places) & (left < 2 * self.n_leaves[:, None] - 2)))
        require_sound(nodes["feature"] < n_blocks * WIDTH, nodes["missing_goes_right"].view(np.uint8) <= 1)


def vote(ballots: np.ndarray, n_items: int) -> np.ndarray:
    """The mean of the trees' probabilities."""
    score = np.empty(ballots.shape[1])
    _vote(ballots, score)
    return score[:n_items]


@kernel
def _vote(ballots: np.ndarray, score: np.ndarray) -> None:
    for start in range(0, len(score), WIDTH):
        votes = lanes.full(0.0)
        for tree in range(len(ballots)):
            votes += 1 / (1 + lanes.exp(0 - load(ballots[tree], start)))
        store(score, start, votes / len(ballots))


@kernel
def _run_trees(
    nodes: np.ndarray,
    blocks: np.ndarray,
    n_leaves: np.ndarray,
    first_tree: int,
    end_tree: int,
    turns: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    ballots: np.ndarray,
    visits: np.ndarray,
) -> None:
    for tree in range(first_tree, end_tree):
        item = 0
        for start in range(0, len(turns), len(visits)):
            count = 0
            for at in range(start, min(start + len(visits), len(turns))):
                visits[count].turn, visits[count].node, visits[count].en_route = at, 0, count
                count += (turns[at].role == SCORE) | (weights[at, tree] > 0)
            _route(nodes[tree], rows, visits[:count])
            for visit in visits[:count]:
                role, row, leaf = turns[visit.turn].role, rows[visit.turn], nodes[tree, visit.node]
                while leaf.left:  # it has split since the routing
                    leaf = nodes[tree, _child(leaf, row)]
                leaf_blocks = blocks[tree, leaf.slot]
                if role == SCORE:
                    ballots[tree, item] = _predict(leaf, leaf_blocks, row)
                    item += 1
                    continue
                _learn(leaf, leaf_blocks, row, role, weights[visit.turn, tree])
                if leaf.weight_since_attempt >= GRACE_PERIOD and n_leaves[tree] < blocks.shape[1]:
                    n_leaves[tree] += _attempt_split(nodes[tree], leaf, leaf_blocks, n_leaves[tree])


@inline
def _route(nodes: np.ndarray, rows: np.ndarray, visits: np.ndarray) -> None:
    """Send all the rows down a level at a time, so that the processor overlaps their walks and never guesses."""
    n_en_route = len(visits) if nodes[0].left else 0
    while n_en_route:
        still = 0
        for index in range(n_en_route):
            which = visits[index].en_route
            visit = visits[which]
            visit.node = _child(nodes[visit.node], rows[visit.turn])
            visits[still].en_route = which
            still += nodes[visit.node].left != 0
        n_en_route = still


@inline
def _child(node: Record, row: np.ndarray) -> np.uint32:
    value = row[node.feature]
    return np.uint32(node.left + ((value > node.threshold) | (math.isnan(value) & node.missing_goes_right)))


@inline
def _bayes_log_odds(leaf: Record, blocks: np.ndarray, row: np.ndarray) -> float:
    """Naive Bayes over the features that the row has."""
    evidence = lanes.full(0.0)
    for index in range(len(blocks)):
        block, x = blocks[index], load(row, index * WIDTH)
        from_negative, from_positive = x - load(block.mean[0], 0), x - load(block.mean[1], 0)
        term = (
            load(block.log_density_ratio, 0)
            + from_negative * from_negative * load(block.half_precision[0], 0)
            - from_positive * from_positive * load(block.half_precision[1], 0)
        )
        evidence += where(lanes.present(x), term, 0.0)
    return leaf.log_odds + lanes.total(evidence)


@inline
def _predict(leaf: Record, blocks: np.ndarray, row: np.ndarray) -> float:
    """The log-odds of naive Bayes or of the class weights, whichever has been right more often here."""
    bayes = _bayes_log_odds(leaf, blocks, row)
    return bayes if leaf.bayes_lead >= 0 else leaf.log_odds


@inline
def _learn(leaf: Record, blocks: np.ndarray, row: np.ndarray, label: int, weight: float) -> None:
    bayes_is_right = (_bayes_log_odds(leaf, blocks, row) > 0) == label
    majority_is_right = (leaf.log_odds > 0) == label
    leaf.bayes_lead += weight * (np.int64(bayes_is_right) - np.int64(majority_is_right))
    leaf.class_weight[label] += weight
    leaf.weight_since_attempt += weight
    leaf.log_odds = math.log(leaf.class_weight[1] / leaf.class_weight[0])
    for index in range(len(blocks)):
        _observe(blocks[index], load(row, index * WIDTH), label, weight)
        _refresh_constants(blocks[index])


@inline
def _observe(block: Record, x: Lanes, label: int, weight: float) -> None:
    """Welford's update of one class's Gaussians; a missing value leaves its lane alone."""
    known = lanes.present(x)
    before, mean = load(block.weight[label], 0), load(block.mean[label], 0)
    after = before + where(known, weight, 0.0)
    gap = where(known, x - mean, 0.0)
    step = gap * (weight / lanes.maximum(after, _TINY))
    squares = load(block.squares[label], 0) + before * gap * step
    store(block.weight[label], 0, after)
    store(block.mean[label], 0, mean + step)
    store(block.squares[label], 0, squares)
    store(block.variance[label], 0, squares / lanes.maximum(after - 1, 1.0))
    store(block.lowest[label], 0, where(before > 0, lanes.minimum(x, load(block.lowest[label], 0)), x))
    store(block.highest[label], 0, where(before > 0, lanes.maximum(x, load(block.highest[label], 0)), x))


@inline
def _refresh_constants(block: Record) -> None:
    """A feature counts once both classes have shown it, and it has varied."""
    negative, positive = load(block.variance[0], 0), load(block.variance[1], 0)
    gap = load(block.mean[1], 0) - load(block.mean[0], 0)
    floor = SMOOTHING * (negative + positive + gap * gap)
    usable = lanes.minimum(lanes.minimum(load(block.weight[0], 0), load(block.weight[1], 0)), floor) > _TINY
    negative, positive = negative + floor, positive + floor
    half_precision = 0.5 / positive
    store(block.half_precision[0], 0, where(usable, 0.5 / negative, 0.0))
    store(block.half_precision[1], 0, where(usable, half_precision, 0.0))
    store(block.log_density_ratio, 0, where(usable, 0.5 * lanes.log(2 * negative * half_precision), 0.0))


@inline
def _weight_up_to(block: Record, label: int, threshold: Lanes) -> Lanes:
    """The estimated weight of one class at or below the threshold."""
    z = (threshold - load(block.mean[label], 0)) / lanes.sqrt(load(block.variance[label], 0) + _TINY)
    share = where(threshold >= load(block.highest[label], 0), 1.0, lanes.normal_cdf(z))
    return where(threshold >= load(block.lowest[label], 0), share, 0.0) * load(block.weight[label], 0)


@inline
def _x_log_x(x: Lanes) -> Lanes:
    return x * lanes.log(x + _TINY)


@inline
def _information(negatives: Lanes, positives: Lanes) -> Lanes:
    """Entropy in nats, times the weight."""
    return _x_log_x(negatives + positives) - _x_log_x(negatives) - _x_log_x(positives)


@inline
def _best_thresholds(block: Record) -> tuple[Lanes, Lanes]:
    """For each feature, the most information that a threshold removes, and that threshold."""
    negatives, positives = load(block.weight[0], 0), load(block.weight[1], 0)
    lowest = lanes.minimum(load(block.lowest[0], 0), load(block.lowest[1], 0))
    highest = lanes.maximum(load(block.highest[0], 0), load(block.highest[1], 0))
    before, smallest_branch = _information(negatives, positives), SMALLEST_BRANCH * (negatives + positives)
    best_gain, best_threshold = lanes.full(0.0), lanes.full(0.0)
    for index in range(1, THRESHOLDS + 1):
        threshold = lowest + (highest - lowest) * (index / (THRESHOLDS + 1))
        left_negatives, left_positives = (
            _weight_up_to(block, 0, threshold),
            _weight_up_to(block, 1, threshold),
        )
        right_negatives, right_positives = negatives - left_negatives, positives - left_positives
        gain = before - _information(left_negatives, left_positives) - _information(right_negatives, right_positives)
        branch = lanes.minimum(left_negatives + left_positives, right_negatives + right_positives)
        better = (gain > best_gain) * (branch > smallest_branch) * (negatives * positives > 0)
        best_gain, best_threshold = where(better, gain, best_gain), where(better, threshold, best_threshold)
    return best_gain, best_threshold


@inline
def _lane(values: Lanes, lane: float) -> float:
    return lanes.total(where(lanes.absolute(lanes.lane_numbers(0) - lane) < 0.5, values, 0.0))


@kernel
def _attempt_split(nodes: np.ndarray, leaf: Record, blocks: np.ndarray, n_leaves: int) -> bool:
    """Split if the Hoeffding bound tells the best feature from the second, or shows them tied."""
    leaf.weight_since_attempt = 0.0
    best = second = threshold = seen = 0.0
    feature = 0
    for index in range(len(blocks)):
        gains, thresholds = _best_thresholds(blocks[index])
        seen = max(seen, lanes.largest(load(blocks[index].weight[0], 0) + load(blocks[index].weight[1], 0)))
        for lane in range(WIDTH):
            gain = _lane(gains, lane)
            second = max(second, min(gain, best))
            if gain > best:
                best, feature, threshold = gain, index * WIDTH + lane, _lane(thresholds, lane)
    bound = math.sqrt(math.log(1 / SPLIT_CONFIDENCE) / (2 * (leaf.class_weight[0] + leaf.class_weight[1])))
    lead_in_bits = (best - second) / (seen * math.log(2))
    if best == 0 or (lead_in_bits <= bound and bound >= TIE_THRESHOLD):
        return False
    _split(nodes, leaf, blocks, n_leaves, feature, threshold)
    return True


@inline
def _split(nodes: np.ndarray, leaf: Record, blocks: np.ndarray, n_leaves: int, feature: int, threshold: float) -> None:
    """The children inherit estimated class weights. The left one takes over the leaf's blocks, emptied."""
    left, right = nodes[2 * n_leaves - 1], nodes[2 * n_leaves]
    block, lane = blocks[feature // WIDTH], feature % WIDTH
    for label in range(2):
        left.class_weight[label] = _lane(_weight_up_to(block, label, lanes.full(threshold)), lane)
        right.class_weight[label] = block.weight[label, lane] - left.class_weight[label]
    for child in (left, right):
        child.log_odds = math.log(child.class_weight[1] / child.class_weight[0])
    left.slot, right.slot = leaf.slot, n_leaves
    leaf.left, leaf.feature, leaf.threshold = 2 * n_leaves - 1, feature, threshold
    leaf.missing_goes_right = (
        right.class_weight[0] + right.class_weight[1] > left.class_weight[0] + left.class_weight[1]
    )
    numbers = blocks.view(np.float64)
    for index in range(len(numbers)):
        numbers[index] = 0.0
