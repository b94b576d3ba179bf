"""A forest of Hoeffding trees with adaptive naive Bayes leaves, over flat arrays."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from belated.compiled import kernel, lanes, unrolled
from belated.compiled.lanes import load, store
from belated.features.step import NEGATIVE, POSITIVE
from belated.io.archive import require_sound
from belated.learners.bagging.leaves import BLOCK, NODE, ROOT, WIDTH, refresh_blocks
from belated.learners.bagging.routing import TOP_NODES, TURNS_AT_ONCE, find_leaves, transpose
from belated.learners.bagging.splitting import CANDIDATE, THRESHOLDS
from belated.learners.bagging.tree import CUE, EXPONENT, FACTOR, SPAN, Room, run_tree, write_cues

# A leaf of one class has infinite odds.
_SURE_FACTOR = 1e300
_LEAST_SCORE = math.exp(-700)  # so that its logarithm is finite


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
        # Most slots are never used, so each is cleared only when a leaf takes it.
        self.blocks = lanes.aligned_empty((n_trees, max_leaves, width // WIDTH), BLOCK)
        self.blocks.view(np.float64)[:, 0] = 0

    def __getstate__(self) -> dict[str, Any]:
        self.clear_free_slots()
        return vars(self)

    def clear_free_slots(self) -> None:
        """Call this before the blocks leave the process, or they would take along whatever the memory held before."""
        for blocks, n_leaves in zip(self.blocks.view(np.float64), self.n_leaves, strict=True):
            blocks[n_leaves:] = 0

    def ballots(self, n_items: int) -> np.ndarray:
        """Room for each tree's odds on each item, for `run` to fill and `vote` to read."""
        return np.empty((len(self.nodes), 2, lanes.padded(n_items)))

    def run(self, trees: range, turns: np.ndarray, rows: np.ndarray, weights: np.ndarray, ballots: np.ndarray) -> None:
        """Let some trees learn the labels and score the items, in order. Calls on different trees may run at once.

        Args:
            trees: Which trees take the turns.
            turns: The labels and items.
            rows: The features of each turn.
            weights: Each tree's sample weight for each turn. That of a score must be above 0.
            ballots: Receives each tree's odds on each item.
        """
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
            np.empty(len(turns), CUE),
            np.empty((rows.shape[1] + 1, lanes.padded(len(turns), TURNS_AT_ONCE))),
            np.empty((TOP_NODES + 1) * len(turns), np.uint32),
            np.empty(TOP_NODES, np.uint64),
            np.empty((2, len(turns) + 1), SPAN),  # each has visits of its own
            np.empty(THRESHOLDS, CANDIDATE),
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
    for start in range(0, len(score), lanes.WIDTH):
        total = lanes.full(0.0)
        for tree in range(n_trees):
            factor = lanes.sqrt(load(ballots[tree, FACTOR], start))
            factor = lanes.minimum(factor, _SURE_FACTOR)
            total += factor / (factor + lanes.exp(-0.5 * load(ballots[tree, EXPONENT], start)))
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
    cues: np.ndarray,
    table: np.ndarray,
    visits: np.ndarray,
    stops: np.ndarray,
    spans: np.ndarray,
    candidates: np.ndarray,
) -> None:
    room = Room(
        cues=cues,
        columns=table[:-1],
        reached=table[-1],
        visits=visits,
        stops=stops,
        spare=visits[TOP_NODES * len(turns) :],
        ready=spans[0],
        paused=spans[1],
        candidates=candidates,
    )
    transpose(rows, room.columns)
    write_cues(turns, cues)
    for tree in range(first_tree, end_tree):
        n_leaves[tree] = run_tree(nodes[tree], blocks[tree], n_leaves[tree], rows, weights[tree], ballots[tree], room)
