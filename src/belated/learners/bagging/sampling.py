"""How often each tree sees each label: online bagging, oversampled and weighted by confidence."""

import math

import numpy as np

from belated.compiled import inline, kernel
from belated.compiled.random import mix, uniform
from belated.features.step import SCORE

_STATE = np.dtype([("class_sizes", np.float64, 2), ("labels", np.int64)])


class Sampler:
    """Draws a Poisson weight for each label and tree. With `decay` 1 the classes stay even: plain bagging."""

    def __init__(self, n_trees: int, decay: float, delta: float, seed: int) -> None:
        self.n_trees, self.decay, self.delta, self.seed = n_trees, float(decay), float(delta), int(seed)
        self.state = np.zeros(1, _STATE)
        self.state["class_sizes"] = 0.5

    def weights(self, turns: np.ndarray, confidence: np.ndarray) -> np.ndarray:
        """One row for each turn and one column for each tree; the rows of scores hold nothing."""
        weights = np.empty((len(turns), self.n_trees))
        _draw_weights(self.state, turns, confidence, self.decay, self.delta, self.seed, weights)
        return weights


@inline
def imbalance_factor(class_sizes: np.ndarray, label: int, decay: float) -> float:
    """Count the label in the faded class sizes, then give OOB's λ."""
    class_sizes[label] = decay * class_sizes[label] + (1 - decay)
    class_sizes[1 - label] *= decay
    return max(1.0, class_sizes[1 - label] / class_sizes[label])


@inline
def sampling_rate(imbalance: float, confidence: float, delta: float) -> float:
    """Equation 11."""
    return imbalance * math.exp(confidence - delta)


@inline
def draw_poisson(key: np.uint64, rate: float, counts: np.ndarray, uniforms: np.ndarray) -> None:
    """Fill `counts` by inverting the distribution function, all draws in one walk along it."""
    highest = 0.0
    for draw in range(len(counts)):
        uniforms[draw] = uniform(key, draw)
        highest = max(highest, uniforms[draw])
    # At a high rate the chance of 0 underflows, so the walk starts nine deviations below the mean.
    count = math.floor(rate - 9 * math.sqrt(rate)) if rate > 100 else 0
    chance = math.exp(count * math.log(rate) - rate - math.lgamma(count + 1) if count else -rate)
    for draw in range(len(counts)):
        counts[draw] = count
    covered = chance
    while covered <= highest and (chance > 1e-18 or count < rate):
        for draw in range(len(counts)):
            counts[draw] += uniforms[draw] >= covered
        count += 1
        chance *= rate / count
        covered += chance


@kernel
def _draw_weights(
    state: np.ndarray,
    turns: np.ndarray,
    confidence: np.ndarray,
    decay: float,
    delta: float,
    seed: int,
    weights: np.ndarray,
) -> None:
    sampler = state[0]
    scratch = weights[-1]  # the last turn is a score, so its row is free
    for at in range(len(turns)):
        if turns[at].role != SCORE:
            imbalance = imbalance_factor(sampler.class_sizes, turns[at].role, decay)
            rate = sampling_rate(imbalance, confidence[at], delta)
            draw_poisson(mix(mix(seed, 0), sampler.labels), rate, weights[at], scratch)
            sampler.labels += 1
