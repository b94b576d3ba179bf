"""A foreign classifier as a stream model, so that it is judged under the same schedule as belated's own."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Self

from belated.data.features import FeatureSpec
from belated.errors import InputError
from belated.features.step import Step
from belated.learners.base import Learner, Model, Predictions
from belated.learners.foreign.faults import blaming
from belated.learners.foreign.interfaces import Interface, checked_interface
from belated.learners.foreign.itemwise import Arrivals, ProtocolLearner, RiverLearner
from belated.learners.foreign.recipes import Recipe
from belated.learners.foreign.scikit import REFIT_GROWTH, IncrementalLearner, RefittedLearner, is_incremental


@dataclass(frozen=True, eq=False)
class ForeignModel(Model):
    """A River or scikit-learn classifier, or a `StreamLearner`. `as_stream_model` makes one.

    Attributes:
        name: What errors call it.
        arrivals: The items of the one history that it is to replay.
    """

    classifier: Any
    name: str
    interface: Interface
    arrivals: Arrivals | None = None

    @property
    def is_refitted(self) -> bool:
        """Whether it can only learn from all the labels at once."""
        return self.interface is Interface.SCIKIT and not is_incremental(self.classifier)

    def notes(self) -> list[str]:
        """What the user should know of how it is trained."""
        if not self.is_refitted:
            return []
        return [
            f"{self.name} has no partial_fit, so it is fitted again on all the labels so far "
            f"whenever they have grown by {REFIT_GROWTH:.0%}."
        ]

    def for_items(self, arrivals: Arrivals) -> Self:
        """The model, ready to replay these items."""
        return replace(self, arrivals=arrivals)

    def start(self, spec: FeatureSpec, wait: float) -> Learner:
        """A learner around a copy of the classifier."""
        if self.arrivals is None:
            raise InputError(f"{self.name} can only be replayed. For a live run, use one of belated's own models.")
        with blaming(f"Copying {self.name}"):
            classifier = deepcopy(self.classifier)
        learner: Learner
        if self.interface is Interface.PROTOCOL:
            learner = ProtocolLearner(classifier, self.name, spec, self.arrivals)
        elif self.interface is Interface.RIVER:
            learner = RiverLearner(classifier, self.name, spec, self.arrivals)
        elif self.is_refitted:
            learner = RefittedLearner(classifier, spec)
        else:
            learner = IncrementalLearner(classifier, spec)
        return _Blamed(learner, self.name)


class _Blamed(Learner):
    """A learner whose errors name the model that raised them."""

    def __init__(self, learner: Learner, name: str) -> None:
        self.learner = learner
        self.name = name

    def take(self, step: Step) -> Predictions:
        with blaming(self.name):
            return self.learner.take(step)


def name_of(given: Any) -> str:
    """What to call a model that the user has given no name: a reference as it is, and else its class or function."""
    if isinstance(given, str):
        return given
    return getattr(given, "__name__", type(given).__name__).lower()


def as_stream_model(given: Any, name: str | None = None, seed: int = 0) -> Model:
    """Check what a user gives as a stream model.

    Args:
        given: A model, which is taken as it is; a class or a function that makes one; or "MODULE:NAME" for either.
        name: What errors call it.
        seed: For a model that has to be made or imported.

    Returns:
        One of belated's own models, or a `ForeignModel`.

    >>> as_stream_model("sklearn.naive_bayes:GaussianNB").is_refitted
    False
    """
    name = name or name_of(given)
    if isinstance(given, str):
        given = Recipe.load(given).make(seed)
    elif (recipe := Recipe(name, given)).is_factory:
        given = recipe.make(seed)
    interface = checked_interface(given, name)
    return given if interface is Interface.BELATED else ForeignModel(given, name, interface)
