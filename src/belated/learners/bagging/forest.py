"""A forest of Hoeffding trees with adaptive naive Bayes leaves, over flat arrays."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from belated.compiled import kernel, lanes, unrolled
from belated.compiled.lanes import WIDTH, load, store
from belated.features.step import NEGATIVE, POSITIVE, SCORE
from belated.io.archive import require_sound
from belated.learners.bagging.leaves import BLOCK, NODE, ROOT, bayes_odds, exceeds_even, learn, refresh_blocks
from belated.learners.bagging.routing import LEAVES, ROWS_OF_ROOM, VISITS, child, find_leaves, list_visits, route
from belated.learners.bagging.splitting import attempt_split

# This is scikit-multiflow's default, which the authors of ODaSC used.
GRACE_PERIOD = 200.0  # the weight that a leaf learns between attempts to split

# Turns are routed this many at a time: enough for each node to get several, and too few for many leaves to split.
_ROUTING_BATCH = 1_024
# A leaf of one class has infinite odds.
_SURE_FACTOR = 1e300
_LEAST_SCORE = math.exp(-700)  # so that its logarithm is finite
# The rows of a tree's ballots.
_EXPONENT = 0
_SQUARED_FACTOR = 1


class Forest:
    """Independent Hoeffding trees.

    Args:
        n_trees: The size of the forest.
        width: The length of a row, which is a multiple of `WIDTH`.
        max_leaves: The bound on each tree. A full tree still learns in its leaves.
    """

    def __init__(self, n_trees: int, width: int, max_leaves: int) -> None:
        max_nodes = 2 * max_leaves - 1
        self.n_leaves = np.ones(n_trees, np.int64)
        self.nodes = np.zeros((n_trees, max_nodes), NODE)
        self.nodes["odds"][:, ROOT] = 1
        self.blocks = lanes.aligned_zeros((n_trees, max_leaves, width // WIDTH), BLOCK)

    def ballots(self, n_items: int) -> np.ndarray:
        """Room for each tree's odds on each item, for `run` to fill and `vote` to read."""
        return np.zeros((len(self.nodes), 2, lanes.padded(n_items)))

    def run(self, trees: range, turns: np.ndarray, rows: np.ndarray, weights: np.ndarray, ballots: np.ndarray) -> None:
        """Let some trees learn the labels and score the items, in order. Calls on different trees may run at once.

        Args:
            trees: Which trees take the turns.
            turns: The labels and items.
            rows: The features of each turn.
            weights: The sample weight of each turn in each tree.
            ballots: Receives each tree's odds on each item.
        """
        room = np.empty((ROWS_OF_ROOM, min(len(turns), _ROUTING_BATCH) + 1), np.uint32)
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
            room,
        )

    @contextmanager
    def trial(self, rows: np.ndarray) -> Iterator[None]:
        """Afterwards, put back the leaves that these rows reach, and take away any nodes that grew from them."""
        reached = np.empty((len(self.nodes), len(rows)), np.int64)
        find_leaves(self.nodes, rows, reached)
        is_reached = np.zeros(self.nodes.shape, bool)
        np.put_along_axis(is_reached, reached, True, axis=1)
        trees, leaves = np.nonzero(is_reached)
        # As bytes, since NumPy copies records one field at a time.
        nodes = self.nodes[..., None].view(np.uint8)
        blocks = self.blocks.view(np.uint8)
        slots = self.nodes["slot"][trees, leaves]
        kept_nodes = nodes[trees, leaves]
        kept_blocks = blocks[trees, slots]
        n_leaves = self.n_leaves.copy()
        try:
            yield
        finally:
            for tree in np.flatnonzero(self.n_leaves > n_leaves):
                nodes[tree, 2 * n_leaves[tree] - 1 :] = 0
                blocks[tree, n_leaves[tree] : self.n_leaves[tree]] = 0
            nodes[trees, leaves] = kept_nodes
            blocks[trees, slots] = kept_blocks
            self.n_leaves[:] = n_leaves

    def refresh(self) -> None:
        """Work out the odds and the naive Bayes constants anew, from the weights and the Gaussians."""
        weights = self.nodes["class_weight"]
        with np.errstate(divide="ignore", invalid="ignore"):
            self.nodes["odds"] = np.where(weights.any(axis=-1), weights[..., POSITIVE] / weights[..., NEGATIVE], 1)
        for blocks, n_leaves in zip(self.blocks, self.n_leaves, strict=True):
            refresh_blocks(blocks[:n_leaves].ravel())

    def check(self) -> None:
        """Refuse loaded trees unless every walk ends in a leaf, and stays inside the arrays."""
        _, max_leaves, blocks_per_leaf = self.blocks.shape
        require_sound(self.n_leaves >= 1, self.n_leaves <= max_leaves)
        require_sound(self.nodes["slot"] < max_leaves)
        require_sound(self.nodes["feature"] < blocks_per_leaf * WIDTH)
        # The byte is added to an index, so it must be a true boolean.
        require_sound(self.nodes["missing_goes_right"].view(np.uint8) <= 1)

        left = self.nodes["left"].astype(np.int64)
        right = left + 1
        parent = np.arange(self.nodes.shape[1])
        n_nodes = 2 * self.n_leaves[:, None] - 1
        is_leaf = left == 0
        # Children that come after their parent rule out a cycle.
        has_sound_children = (left > parent) & (right < n_nodes)
        require_sound(is_leaf | has_sound_children)


def vote(ballots: np.ndarray, n_items: int) -> np.ndarray:
    """Each item's score: the mean of the trees' probabilities, from their odds in `ballots`."""
    score = np.empty(ballots.shape[-1])
    _vote(ballots, score)
    return score[:n_items]


@kernel
def _vote(ballots: np.ndarray, score: np.ndarray) -> None:
    n_trees = len(ballots)
    for start in range(0, len(score), WIDTH):
        total = lanes.full(0.0)
        for tree in range(n_trees):
            exponent = load(ballots[tree, _EXPONENT], start)
            factor = lanes.sqrt(load(ballots[tree, _SQUARED_FACTOR], start))
            factor = lanes.minimum(factor, _SURE_FACTOR)
            total += factor / (factor + lanes.exp(0 - exponent))  # lanes have no unary minus
        store(score, start, lanes.maximum(total / n_trees, _LEAST_SCORE))


@kernel
@unrolled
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
    room: np.ndarray,
) -> None:
    """Take each tree through the turns: list a batch of those that it takes part in, route them, visit their leaves."""
    for tree in range(first_tree, end_tree):
        item = np.uint64(0)
        for start in range(0, len(turns), _ROUTING_BATCH):
            batch = turns[start : start + _ROUTING_BATCH]
            batch_rows = rows[start:]
            batch_weights = weights[start:]
            n_visits = list_visits(batch, batch_weights, np.uint64(tree), room)
            route(nodes[tree], batch_rows, n_visits, room)
            for visit in range(n_visits):
                turn = room[VISITS, visit]
                role = batch[turn].role
                row = batch_rows[turn]
                leaf = nodes[tree, room[LEAVES, turn]]
                while leaf.left:  # it has split since the routing
                    leaf = nodes[tree, child(leaf, row)]
                leaf_blocks = blocks[tree, leaf.slot]
                exponent, squared_factor = bayes_odds(leaf, leaf_blocks, row)
                if role == SCORE:
                    # By naive Bayes or by the class weights, whichever has been right more often here.
                    trusts_bayes = leaf.bayes_lead >= 0
                    ballots[tree, _EXPONENT, item] = exponent if trusts_bayes else 0.0
                    ballots[tree, _SQUARED_FACTOR, item] = squared_factor if trusts_bayes else leaf.odds * leaf.odds
                    item += np.uint64(1)
                    continue
                learn(leaf, leaf_blocks, row, role, batch_weights[turn, tree], exceeds_even(exponent, squared_factor))
                if leaf.weight_since_attempt >= GRACE_PERIOD and n_leaves[tree] < blocks.shape[1]:  # a slot is free
                    has_split = attempt_split(nodes[tree], leaf, leaf_blocks, n_leaves[tree])
                    n_leaves[tree] += has_split
