"""OB, OOB and ODaSC as River classifiers. River gives labels at once; for late ones, use `belated.Monitor`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from belated.data.features import require_feature_count
from belated.data.options import Options
from belated.data.rows import RowReader
from belated.data.schema import Kind, Schema
from belated.data.words import name_key
from belated.errors import missing_extra
from belated.features.step import SCORE, Step, plain_turns
from belated.learners.bagging import model as bagging

try:
    from river import base
except ImportError:
    raise ImportError(missing_extra("river")) from None

_OPTIONS = Options.from_python()


class OB(base.Classifier):
    """Online bagging of Hoeffding trees, as a River classifier.

    Args:
        n_trees, max_leaves, seed: As for `belated.OB`.

    >>> model = OB(seed=1)
    >>> model.learn_one({"amount": 12.5, "country": "NL"}, False)
    >>> sorted(model.predict_proba_one({"amount": 80.0}))
    [False, True]
    """

    _settings: type[bagging.OB] = bagging.OB

    def __init__(self, n_trees: int = 20, max_leaves: int = 256, seed: int | None = 0) -> None:
        self.n_trees = n_trees
        self.max_leaves = max_leaves
        self.seed = seed
        self._schema = Schema()
        self._reader: RowReader | None = None
        self._learner: bagging.BaggingLearner | None = None

    def learn_one(self, x: Mapping[Any, Any], y: Any) -> None:
        """Learn one item's label, which is True or False. The item may bring new features."""
        if y not in (False, True):
            raise ValueError(f"A label must be True or False, not {y!r}.")
        cells = {str(name): cell for name, cell in x.items()}
        new_names = sorted(name for name in cells if name_key(name) not in self._schema.places)
        if new_names:
            self._widen(new_names, cells)
        if self._learner:
            # A step must end with an item to score.
            self._learner.take(self._step(cells, [int(y), SCORE]))

    def predict_proba_one(self, x: Mapping[Any, Any], **options: Any) -> dict[Any, float]:
        """The item's chances of False and of True. Nothing is learnt."""
        if self._learner is None:
            return {False: 0.5, True: 0.5}
        cells = {str(name): cell for name, cell in x.items()}
        predictions = self._learner.preview(self._step(cells, [SCORE]))
        chance = float(predictions.score[0])
        return {False: 1 - chance, True: chance}

    def _step(self, cells: dict[str, Any], roles: list[int]) -> Step:
        self._reader = self._reader or RowReader(self._schema, _OPTIONS)
        _, row = self._reader.read({name: cells.get(name) for name in self._schema.spec.names})
        turns = plain_turns((0, role, 0.0) for role in roles)
        return Step(turns, np.array([row], float), n_items=1)

    def _widen(self, names: list[str], cells: dict[str, Any]) -> None:
        """Carry on in a wider learner. Zeros in its arrays say that it has not seen the new features."""
        reader = RowReader(Schema().naming(names, _OPTIONS), _OPTIONS)
        shown, _ = reader.read({name: cells[name] for name in names})
        # River keeps no items to learn again from, so a feature's first value settles its kind.
        new = [replace(column, words=()) for column in shown.features if column.kind != Kind.EMPTY]
        if not new:
            return
        require_feature_count(len(self._schema.features) + len(new))
        schema = self._schema.with_features([*self._schema.features, *new])
        model = self._settings(**self._get_params() | {"seed": self.seed or 0})
        wider = model.start(schema.spec, wait=0.0)
        if self._learner:
            wider_arrays = wider.arrays()
            for name, array in self._learner.arrays().items():
                corner = tuple(slice(length) for length in array.shape)
                wider_arrays[name][corner] = array
        self._schema = schema
        self._reader = None
        self._learner = wider


class OOB(OB):
    """Online bagging that oversamples the rarer class, as a River classifier.

    Args:
        n_trees, max_leaves, decay, seed: As for `belated.OOB`.

    >>> OOB(decay=0.9).predict_proba_one({"amount": 80.0})
    {False: 0.5, True: 0.5}
    """

    _settings = bagging.OOB

    def __init__(self, n_trees: int = 20, max_leaves: int = 256, decay: float = 0.99, seed: int | None = 0) -> None:
        super().__init__(n_trees, max_leaves, seed)
        self.decay = decay


class ODaSC(OOB):
    """OOB that weighs each label by its confidence, as a River classifier. Each label is a batch of its own.

    Args:
        n_trees, max_leaves, decay, delta, max_clusters, seed: As for `belated.ODaSC`.

    >>> from river import datasets, evaluate, metrics
    >>> evaluate.progressive_val_score(datasets.Phishing(), ODaSC(seed=1), metrics.Accuracy()).get() > 0.85
    True
    """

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
