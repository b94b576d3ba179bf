"""OB, OOB and ODaSC as River classifiers. River gives labels at once; for late ones, use `belated.Monitor`."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from belated.data.features import FeatureSpec, as_number, category_code, is_missing, require_feature_count
from belated.errors import missing_extra
from belated.features.step import SCORE, TURN, Step
from belated.learners.bagging import model as bagging

try:
    from river import base
except ImportError:
    raise ImportError(missing_extra("river")) from None


class OB(base.Classifier):
    """`belated.OB` for River.

    >>> from river import datasets, evaluate, metrics
    >>> evaluate.progressive_val_score(datasets.Phishing(), ODaSC(seed=1), metrics.Accuracy()).get() > 0.85
    True
    """

    _settings: type[bagging.OB] = bagging.OB

    def __init__(self, n_trees: int = 20, max_leaves: int = 256, seed: int | None = 0) -> None:
        self.n_trees = n_trees
        self.max_leaves = max_leaves
        self.seed = seed
        self._columns: dict[Hashable, bool] = {}  # whether each feature is text
        self._learner: bagging.BaggingLearner | None = None

    def learn_one(self, x: Mapping[Any, Any], y: Any) -> None:
        if y not in (False, True):
            raise ValueError(f"A label must be True or False, not {y!r}.")
        if new := [name for name in x if name not in self._columns and not is_missing(x[name])]:
            self._widen({name: as_number(x[name]) is None for name in sorted(new, key=str)})
        if self._learner:
            self._learner.take(self._step(x, [int(y), SCORE]))

    def predict_proba_one(self, x: Mapping[Any, Any], **options: Any) -> dict[Any, float]:
        chance = float(self._learner.preview(self._step(x, [SCORE])).score[0]) if self._learner else 0.5
        return {False: 1 - chance, True: chance}

    def _step(self, x: Mapping[Any, Any], roles: list[int]) -> Step:
        row = [(category_code if is_text else as_number)(x.get(name)) for name, is_text in self._columns.items()]
        if None in row:
            name = list(self._columns)[row.index(None)]
            raise ValueError(f"The feature {name!r} has held numbers, and now holds {x[name]!r}.")
        return Step(np.array([(0, role, 0.0) for role in roles], TURN), np.array([row]), 1)

    def _widen(self, columns: dict[Hashable, bool]) -> None:
        """Carry on in a wider learner. Zeros in its arrays say that it has not seen the new features."""
        columns = self._columns | columns
        require_feature_count(len(columns))
        model = self._settings(**self._get_params() | {"seed": self.seed or 0})
        wider = model.start(FeatureSpec(tuple(map(str, columns)), tuple(columns.values())), 0.0)
        for name, array in self._learner.arrays().items() if self._learner else ():
            wider.arrays()[name][tuple(map(slice, array.shape))] = array
        self._columns, self._learner = columns, wider


class OOB(OB):
    """`belated.OOB` for River."""

    _settings = bagging.OOB

    def __init__(self, n_trees: int = 20, max_leaves: int = 256, decay: float = 0.99, seed: int | None = 0) -> None:
        super().__init__(n_trees, max_leaves, seed)
        self.decay = decay


class ODaSC(OOB):
    """`belated.ODaSC` for River. Each label is a batch of its own."""

    _settings = bagging.ODaSC

    def __init__(
        self,
        n_trees: int = 20,
        max_leaves: int = 256,
        decay: float = 0.99,
        delta: float = 0.8,
        max_clusters: int = 128,
        seed: int | None = 0,
    ) -> None:
        super().__init__(n_trees, max_leaves, decay, seed)
        self.delta = delta
        self.max_clusters = max_clusters
