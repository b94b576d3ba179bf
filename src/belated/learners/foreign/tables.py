"""A foreign classifier on a table, where all the labels are known at once."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from belated.errors import InputError
from belated.learners.foreign.faults import blaming
from belated.learners.foreign.interfaces import Interface, interface_meant, last_step
from belated.learners.foreign.itemwise import river_score
from belated.learners.foreign.recipes import Recipe
from belated.learners.foreign.scikit import scikit_flags, scikit_scores
from belated.learners.foreign.settings import with_settings


class TableClassifier:
    """A River or scikit-learn classifier behind one interface. It is refused at once if it is of another kind.

    Args:
        recipe, seed, settings: What to make, as for `Recipe.make`.

    >>> X = np.array([[0.0], [1.0], [8.0], [9.0]])
    >>> classifier = TableClassifier(Recipe.load("sklearn.svm:SVC"), seed=0)
    >>> classifier.fitted(X, np.array([False, False, True, True])).flags(X).tolist()
    [False, False, True, True]
    """

    def __init__(self, recipe: Recipe, seed: int, settings: Mapping[str, Any] | None = None) -> None:
        self.name = recipe.name
        self.seed = seed
        self.unfitted = recipe.make(seed, settings)
        self.interface = interface_meant(self.unfitted)
        if self.interface not in (Interface.RIVER, Interface.SCIKIT):
            raise InputError(
                f"{self.name} learns from streams, and a table has no late labels. "
                "Give a scikit-learn or River classifier."
            )
        if self.interface is Interface.SCIKIT and not hasattr(self.unfitted, "fit"):
            raise InputError(f"{self.name} lacks the method fit, which a classifier of tables needs. Add it.")

    @property
    def weight_argument(self) -> str | None:
        """The argument by which `fit` takes the rows' weights, if it does."""
        if self.interface is not Interface.SCIKIT:
            return None
        return _weight_argument(self.unfitted)

    def fitted(
        self, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None, names: Sequence[str] | None = None
    ) -> FittedClassifier:
        """Fit a copy. River makes one pass over the rows, in a random order.

        Args:
            X: Numbers, with no gaps.
            y: Which rows are positive.
            weights: The rows' weights, which only a classifier with a `weight_argument` gets.
            names: Those of the columns, for River. By default they are x0, x1 and so on.
        """
        with blaming(self.name):
            classifier = with_settings(self.unfitted, {})
            if self.interface is Interface.RIVER:
                names = names or [f"x{column}" for column in range(X.shape[1])]
                order = np.random.default_rng(self.seed).permutation(len(y))
                for features, label in zip(_as_dicts(X[order], names), y[order].tolist(), strict=True):
                    classifier.learn_one(features, label)
                return FittedClassifier(classifier, self.name, names)
            argument = self.weight_argument
            options = {argument: weights} if argument and weights is not None else {}
            classifier.fit(X.copy(), y.astype(int), **options)  # a copy, since other models get these rows too
            return FittedClassifier(classifier, self.name, None)


class FittedClassifier:
    """What `TableClassifier.fitted` gives. Only a River classifier has `river_names`."""

    def __init__(self, classifier: Any, name: str, river_names: Sequence[str] | None) -> None:
        self.classifier = classifier
        self.name = name
        self.river_names = river_names

    def scores(self, X: np.ndarray) -> np.ndarray:
        """Each row's score, from 0 to 1."""
        with blaming(self.name):
            if self.river_names is None:
                return scikit_scores(self.classifier, X.copy())
            return np.array([river_score(self.classifier, row) for row in _as_dicts(X, self.river_names)])

    def flags(self, X: np.ndarray) -> np.ndarray:
        """Which rows the classifier itself calls positive."""
        with blaming(self.name):
            if self.river_names is None:
                return scikit_flags(self.classifier, X.copy())
            return np.array([bool(self.classifier.predict_one(row)) for row in _as_dicts(X, self.river_names)])


def _weight_argument(classifier: Any) -> str | None:
    if last_step(classifier) is classifier:
        return "sample_weight" if has_fit_parameter(classifier, "sample_weight") else None
    step_name, step = classifier.steps[-1]
    argument = _weight_argument(step)
    return argument and f"{step_name}__{argument}"


def _as_dicts(X: np.ndarray, names: Sequence[str]) -> list[dict[str, float]]:
    return [dict(zip(names, row, strict=True)) for row in X.tolist()]
