"""Which interface a model has, and the refusal of one that lacks a part of it."""

import inspect
import reprlib
from collections.abc import Mapping
from enum import Enum, auto
from typing import Any

from belated.errors import InputError
from belated.learners.base import Model


class Interface(Enum):
    """The ways in which a model can be trained and asked."""

    BELATED = auto()  # one of belated's own stream models
    PROTOCOL = auto()  # `StreamLearner`
    RIVER = auto()
    SCIKIT = auto()


_PROTOCOL_METHODS = {"score": ("item",), "learn": ("item", "label")}
# Any one of these methods shows which interface was meant. scikit-learn has a `score` too, so the protocol is last.
_SIGNS = {
    Interface.RIVER: ("learn_one", "predict_one", "predict_proba_one"),
    Interface.SCIKIT: ("fit", "partial_fit", "predict", "predict_proba"),
    Interface.PROTOCOL: tuple(_PROTOCOL_METHODS),
}


def interface_meant(model: Any) -> Interface | None:
    """The interface that an object has at least a part of; None if it is no model at all."""
    if isinstance(model, Model):
        return Interface.BELATED
    if all(_has_method(model, method) for method in _PROTOCOL_METHODS):
        return Interface.PROTOCOL
    for interface, methods in _SIGNS.items():
        if any(_has_method(model, method) for method in methods):
            return interface
    return None


def checked_interface(model: Any, name: str) -> Interface:
    """The interface of a classifier that has all of it. Anything else is refused, by its `name`."""
    interface = interface_meant(model)
    match interface:
        case None:
            raise InputError(
                f"{name} is {reprlib.repr(model)}. A model must be a stream model such as belated.Hindsight(), "
                "a River or scikit-learn classifier, or a learner with the methods score and learn."
            )
        case Interface.PROTOCOL:
            _check_protocol(model, name)
        case Interface.RIVER:
            _check_river(model, name)
        case Interface.SCIKIT:
            _check_scikit(model, name)
    return interface


def last_step(model: Any) -> Any:
    """The classifier at the end of a River or scikit-learn pipeline; or else the model itself."""
    steps = getattr(model, "steps", None)
    if isinstance(steps, Mapping) and steps:
        return last_step(list(steps.values())[-1])
    if isinstance(steps, list) and steps and hasattr(model, "named_steps"):
        _, step = steps[-1]
        return last_step(step)
    return model


def _has_method(model: Any, method: str) -> bool:
    return callable(getattr(model, method, None))


def _check_protocol(model: Any, name: str) -> None:
    for method, arguments in _PROTOCOL_METHODS.items():
        wanted = f"{method}(self, {', '.join(arguments)})"
        if not _has_method(model, method):
            raise InputError(f"{name} lacks the method {wanted}, which a belated.StreamLearner needs. Add it.")
        try:
            inspect.signature(getattr(model, method)).bind(*arguments)
        except TypeError:
            raise InputError(f"The method {method} of {name} takes other arguments. Make it {wanted}.") from None


def _check_river(model: Any, name: str) -> None:
    classifier = last_step(model)
    if not _has_method(classifier, "learn_one"):
        raise InputError(f"{name} lacks the method learn_one, which a River classifier needs. Add it.")
    if not _has_method(classifier, "predict_proba_one") and _is_from_river(classifier):
        raise _no_classifier(name, classifier)
    if not _has_method(classifier, "predict_one"):
        raise InputError(f"{name} lacks the method predict_one, which a River classifier needs. Add it.")


def _is_from_river(model: Any) -> bool:
    return any(ancestor.__module__.startswith("river.") for ancestor in type(model).__mro__)


def _check_scikit(model: Any, name: str) -> None:
    classifier = last_step(model)
    if _declared_type(classifier) not in ("classifier", None):
        raise _no_classifier(name, classifier)
    if not _has_method(model, "fit") and not _has_method(model, "partial_fit"):
        raise InputError(f"{name} lacks the method fit, which a scikit-learn classifier needs. Add it.")
    if not _has_method(model, "predict"):
        raise InputError(f"{name} lacks the method predict, which a scikit-learn classifier needs. Give a classifier.")


def _declared_type(estimator: Any) -> str | None:
    """What scikit-learn's tags call it, such as "regressor"."""
    try:
        return estimator.__sklearn_tags__().estimator_type
    except AttributeError:
        return None


def _no_classifier(name: str, model: Any) -> InputError:
    return InputError(f"{name} can't be judged, since {type(model).__name__} is not a classifier. Give a classifier.")
