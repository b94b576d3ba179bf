"""One class against the rest: an encoder, the members, and the blend that makes a chance of their scores."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit

from belated.data.features import Features
from belated.tabular.bagged_metrics import BaggedMetrics
from belated.tabular.blend import Blend
from belated.tabular.boosted_trees import BoostedTrees
from belated.tabular.encoding import Encoder
from belated.tabular.extra_trees import ExtraTrees
from belated.tabular.smooth import Kernel, Linear
from belated.tabular.training import Training, groups_in_rarer_class

PARTNERS: dict[str, Any] = {"kernel": Kernel, "linear": Linear, "trees": ExtraTrees, "boosting": BoostedTrees}
MEMBERS: dict[str, Any] = {"metrics": BaggedMetrics, **PARTNERS}
# Rows are scored so many at a time, which keeps the members' arrays in the processor's cache.
_BLOCK = 4_096
# With fewer groups than this in a class, there would be nothing to learn from once one is held out.
_LEAST_GROUPS = 3


class Recipe(NamedTuple):
    """The settings of `IMLEnsemble` that shape its members."""

    n_metrics: int
    shrinkage: float
    partners: Sequence[str]
    neighbourhood_weights: bool


class Scorer(NamedTuple):
    """All that it takes to give a raw row its log-odds of one class."""

    encoder: Encoder
    members: dict[str, Any]
    blend: Blend

    @classmethod
    def fit(
        cls,
        features: Features,
        y: np.ndarray,
        weights: np.ndarray,
        groups: np.ndarray,
        recipe: Recipe,
        random: np.random.RandomState,
    ) -> tuple[Self, np.ndarray]:
        """The scorer, and each training row's held-out log-odds."""
        encoder, training = encode_training(features, y, weights, groups, random)
        metrics, nearness = BaggedMetrics.fit(training, random, recipe.n_metrics, recipe.shrinkage)
        members: dict[str, Any] = {"metrics": metrics}
        held_out = [nearness]
        trusted = _trusting_neighbourhoods(training, nearness) if recipe.neighbourhood_weights else training
        for name in recipe.partners:
            if name != "boosting" or BoostedTrees.suits(training):
                members[name], scores = PARTNERS[name].fit(trusted, random)
                held_out.append(scores)
        by_member = np.column_stack(held_out)
        blend = Blend.fit(by_member, y, training.weights)
        return cls(encoder, members, blend), blend.log_odds(by_member)

    @property
    def rows(self) -> np.ndarray:
        """The encoded training rows."""
        return self.members["metrics"].rows

    def log_odds(self, values: np.ndarray) -> np.ndarray:
        """Those of raw rows."""
        blocks = (self.encoder.transform(values[start : start + _BLOCK]) for start in range(0, len(values), _BLOCK))
        return np.concatenate([self.log_odds_of_encoded(block) for block in blocks])

    def log_odds_of_encoded(self, X: np.ndarray) -> np.ndarray:
        return self.blend.log_odds(np.column_stack([member.score(X) for member in self.members.values()]))


def encode_training(
    features: Features, y: np.ndarray, weights: np.ndarray, groups: np.ndarray, random: np.random.RandomState
) -> tuple[Encoder, Training]:
    """An encoder for some rows, and the rows as the members take them."""
    if groups_in_rarer_class(y, groups) < _LEAST_GROUPS:
        groups = np.arange(len(y))
    encoder, X = Encoder.fit(features, y, groups, random)
    return encoder, Training(X, y, weights / weights.mean(), groups)


def _trusting_neighbourhoods(training: Training, nearness: np.ndarray) -> Training:
    """With less weight on the rows that lie among the other class."""
    agreement = np.where(training.y, nearness, -nearness) / (nearness.std() + 1e-9)
    return training._replace(weights=training.weights * (0.5 + expit(agreement)))
