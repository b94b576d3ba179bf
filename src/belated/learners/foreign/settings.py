"""Reading and changing the settings of any model. A part's setting is named `part__setting`, as in scikit-learn."""

import inspect
from collections import defaultdict
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

SEED_NAMES = ("seed", "random_state")
_SEPARATOR = "__"


def parameter_names(function: Any) -> list[str]:
    """The arguments that a function or a class takes by name."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # some compiled classes do not say
        return []
    return [each.name for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]


def setting_names(model: Any) -> list[str]:
    """Those of the model and of all its parts."""
    if hasattr(model, "get_params"):
        return list(model.get_params())
    names = []
    for name, value in _own_settings(model).items():
        names.append(name)
        if _is_river(value):
            names += [f"{name}{_SEPARATOR}{inner}" for inner in setting_names(value)]
    return names


def seed_names(model: Any) -> list[str]:
    """The settings that seed the model or one of its parts."""
    return [name for name in setting_names(model) if name.split(_SEPARATOR)[-1] in SEED_NAMES]


def with_settings(model: Any, settings: Mapping[str, Any]) -> Any:
    """A copy of the model, with some of its `setting_names` changed."""
    settings = deepcopy(dict(settings))  # a value may have state, as an optimiser does
    if hasattr(model, "get_params"):
        from sklearn.base import clone

        return clone(model).set_params(**settings)
    if not settings:
        return deepcopy(model)
    own = _own_settings(model)
    changes = {}
    by_part: dict[str, dict[str, Any]] = defaultdict(dict)
    for name, value in settings.items():
        part, is_nested, inner = name.partition(_SEPARATOR)
        if is_nested:
            by_part[part][inner] = value
        else:
            changes[name] = value
    for part, part_settings in by_part.items():
        changes[part] = with_settings(changes.get(part, own[part]), part_settings)
    if _is_river(model):
        return model.clone(changes)
    rebuilt = type(model)(**deepcopy(own) | changes)
    for name, value in getattr(model, "__dict__", {}).items():  # such as a threshold that was set afterwards
        if name not in vars(rebuilt):
            setattr(rebuilt, name, deepcopy(value))
    return rebuilt


def _is_river(value: Any) -> bool:
    return hasattr(value, "clone") and hasattr(value, "mutate") and not inspect.isclass(value)


def _own_settings(model: Any) -> dict[str, Any]:
    """A River pipeline's steps; or the constructor's arguments, if the model keeps each under its own name."""
    if _is_river(model) and isinstance(getattr(model, "steps", None), Mapping):
        return dict(model.steps)
    names = parameter_names(type(model))
    if not all(hasattr(model, name) for name in names):
        return {}
    return {name: getattr(model, name) for name in names}
