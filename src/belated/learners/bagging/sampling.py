"""How often each tree sees each label: online bagging, oversampled and weighted by confidence."""

import math

import numpy as np

from belated.compiled import inline, kernel, unrolled
from belated.compiled.random import mix, uniform
from belated.features.step import SCORE

_STATE = np.dtype(
    [
        ("class_sizes", np.float64, 2),  # each class's faded share of the labels
        ("labels", np.int64),  # how many have been drawn for
    ]
)

# At a high rate the probability of 0 underflows, and most of a walk from 0 would be wasted.
_HIGH_RATE = 100
# Such a walk starts this many standard deviations below the mean, where the tail is already negligible.
_TAIL_DEVIATIONS = 9
# Rounding can leave the distribution function just short of a draw. A term this small can't close the gap.
_NEGLIGIBLE_PROBABILITY = 1e-18


class Sampler:
    """Draws a Poisson sample weight for each label and tree.

    Args:
        n_trees: The size of the forest. A tree's draws don't depend on it.
        decay: How slowly the class sizes forget. At 1 they stay even, which is plain bagging.
        delta: The confidence at which a label's rate is neither raised nor lowered.
        seed: Fixes every draw.
    """

    def __init__(self, n_trees: int, decay: float, delta: float, seed: int) -> None:
        self.n_trees = n_trees
        self.decay = float(decay)
        self.delta = float(delta)
        self.seed = int(seed)
        self.state = np.zeros(1, _STATE)
        self.state["class_sizes"] = 0.5

    def weights(self, turns: np.ndarray, confidence: np.ndarray) -> np.ndarray:
        """Count the turns' labels, and draw their sample weights.

        Returns:
            One row for each tree and one column for each turn. A score has a weight of 1, since every tree gives one.
        """
        weights = np.ones((self.n_trees, len(turns)))
        room = np.empty((2, self.n_trees))
        _draw_weights(self.state, turns, confidence, self.decay, self.delta, self.seed, weights, room)
        return weights


@inline
def imbalance_factor(class_sizes: np.ndarray, label: int, decay: float) -> float:
    """Count the label in the faded class sizes, then give OOB's λ: how many times larger the other class is."""
    other = 1 - label
    class_sizes[label] = decay * class_sizes[label] + (1 - decay)
    class_sizes[other] *= decay
    return max(1.0, class_sizes[other] / class_sizes[label])


@inline
def sampling_rate(imbalance: float, confidence: float, delta: float) -> float:
    """Equation 11: the mean of a label's Poisson weights."""
    return imbalance * math.exp(confidence - delta)


@inline
def _poisson_probability(count: int, rate: float) -> float:
    log_probability = count * math.log(rate) - rate - math.lgamma(count + 1) if count else -rate
    return math.exp(log_probability)


@inline
def draw_poisson(key: np.uint64, rate: float, counts: np.ndarray, uniforms: np.ndarray) -> None:
    """Fill `counts` with Poisson draws by inverting the distribution function, all in one walk along it.

    `uniforms` is scratch space of the same length.
    """
    highest_uniform = 0.0
    for draw in range(len(counts)):
        uniforms[draw] = uniform(key, draw)
        highest_uniform = max(highest_uniform, uniforms[draw])

    count = 0
    if rate > _HIGH_RATE:
        count = math.floor(rate - _TAIL_DEVIATIONS * math.sqrt(rate))
    probability = _poisson_probability(count, rate)
    for draw in range(len(counts)):
        counts[draw] = count

    cumulative = probability
    while cumulative <= highest_uniform and (probability > _NEGLIGIBLE_PROBABILITY or count < rate):
        for draw in range(len(counts)):
            counts[draw] += uniforms[draw] >= cumulative
        count += 1
        probability *= rate / count
        cumulative += probability


@kernel
@unrolled
def _draw_weights(
    states: np.ndarray,
    turns: np.ndarray,
    confidence: np.ndarray,
    decay: float,
    delta: float,
    seed: int,
    weights: np.ndarray,
    room: np.ndarray,
) -> None:
    state = states[0]
    counts = room[0]
    uniforms = room[1]
    stream_key = mix(seed, 0)
    for turn in range(len(turns)):
        role = turns[turn].role
        if role == SCORE:
            continue
        imbalance = imbalance_factor(state.class_sizes, role, decay)
        rate = sampling_rate(imbalance, confidence[turn], delta)
        # A key of its own keeps a label's draws the same however the stream is cut into steps.
        label_key = mix(stream_key, state.labels)
        draw_poisson(label_key, rate, counts, uniforms)
        for tree in range(len(weights)):
            weights[tree, turn] = counts[tree]
        state.labels += 1
