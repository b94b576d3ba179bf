"""A user's model as they name it, and the making of fresh, seeded copies of it."""

import importlib
import inspect
import os
import re
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from difflib import get_close_matches
from types import ModuleType
from typing import Any, Self

from belated.errors import InputError
from belated.learners.foreign.faults import blaming
from belated.learners.foreign.interfaces import checked_interface, interface_meant
from belated.learners.foreign.settings import SEED_NAMES, parameter_names, seed_names, setting_names, with_settings

_MOST_NAMES_SHOWN = 30
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


@dataclass(frozen=True)
class Recipe:
    """A way to make a model.

    Attributes:
        name: What results and errors call it.
        target: A model; or a class or a function that makes one.

    >>> recipe = Recipe.load("sklearn.tree:DecisionTreeClassifier")
    >>> recipe.make(seed=7, settings={"max_depth": 2})
    DecisionTreeClassifier(max_depth=2, random_state=7)
    """

    name: str
    target: Any

    @classmethod
    def load(cls, reference: str) -> Self:
        """Import `MODULE:NAME`, which runs the module. So the reference must come from the user, never from a file."""
        module_name, _, name = reference.partition(":")
        if module_name.endswith(".py"):
            raise InputError(f"{reference} names a file. Name its module: leave out .py, and write dots for slashes.")
        if not all(part.isidentifier() for part in [*module_name.split("."), *name.split(".")]):
            raise InputError(f"{reference!r} is not MODULE:NAME. For the name forest in mine.py, give mine:forest.")
        module = _import(module_name)
        target: Any = module
        for attribute in name.split("."):
            if not hasattr(target, attribute):
                public = [each for each in dir(target) if not each.startswith("_")]
                place = getattr(module, "__file__", None) or module_name
                raise InputError(f"There is no {name!r} in {place}. {_hint(attribute, public)}")
            target = getattr(target, attribute)
        return cls(reference, target)

    @property
    def is_factory(self) -> bool:
        """Whether the target has to be called."""
        return inspect.isclass(self.target) or (callable(self.target) and interface_meant(self.target) is None)

    @property
    def has_grid(self) -> bool:
        """Whether the target declares settings to tune."""
        return bool(getattr(self.target, "grid", None))

    def make(self, seed: int, settings: Mapping[str, Any] | None = None) -> Any:
        """A new model that is known to be a whole classifier.

        Args:
            seed: For a factory's argument `seed` or `random_state`; or, failing that, for each setting of the model
                and its parts that has such a name.
            settings: Arguments of the factory, or settings of the model. They take precedence over `seed`.
        """
        settings = dict(settings or {})
        parameters = self._parameters()
        seed_arguments = {name: seed for name in SEED_NAMES if name in parameters}
        arguments = seed_arguments | {name: settings.pop(name) for name in parameters if name in settings}
        with blaming(f"Making {self.name}"):
            model = self.target(**arguments) if self.is_factory else self.target
            checked_interface(model, self.name)
            known = setting_names(model)
            for name in settings:
                if name not in known:
                    raise InputError(f"{self.name} has no setting {name!r}. {_hint(name, [*parameters, *known])}")
            seeds = {} if seed_arguments else dict.fromkeys(seed_names(model), seed)
            changes = seeds | settings
            if self.is_factory and not changes:
                return model
            return with_settings(model, changes)

    def accepted(self, settings: Mapping[str, Any]) -> list[str]:
        """The names of all that `make` can set, given some settings of which the factory may need a few."""
        parameters = self._parameters()
        model = self.make(0, {name: value for name, value in settings.items() if name in parameters})
        return list(dict.fromkeys([*parameters, *setting_names(model)]))

    def grid(self) -> list[dict[str, Any]]:
        """Each combination of the settings in the target's attribute `grid`. With none, one that sets nothing."""
        from sklearn.model_selection import ParameterGrid

        try:
            return list(ParameterGrid(self.target.grid if self.has_grid else {}))
        except (TypeError, ValueError) as error:
            raise InputError(
                f'The grid of {self.name} must give a list of values for each setting, such as {{"C": [0.1, 1]}}. '
                f"{error}"
            ) from None

    def _parameters(self) -> list[str]:
        return parameter_names(self.target) if self.is_factory else []


def describe(value: Any) -> str:
    """A value's `repr` on one line, without the memory addresses that differ from run to run."""
    return " ".join(_ADDRESS.sub("", repr(value)).split())


def describe_settings(settings: Mapping[str, Any]) -> str:
    """A point of a grid, as results show it.

    >>> describe_settings({"C": 0.1, "kernel": "rbf"})
    "C=0.1, kernel='rbf'"
    """
    return ", ".join(f"{name}={describe(value)}" for name, value in settings.items())


def _import(name: str) -> ModuleType:
    """The current folder is searched first. Afterwards it is searched last, so that it hides no library from us."""
    folder = os.getcwd()
    sys.path.insert(0, folder)
    importlib.invalidate_caches()
    try:
        with blaming(f"Importing {name}"), redirect_stdout(sys.stderr):
            return _import_or_refuse(name)
    finally:
        sys.path.remove(folder)
        if folder not in sys.path:
            sys.path.append(folder)


def _import_or_refuse(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):  # it is there, but something that it imports is not
            raise
        raise InputError(
            f"There is no module {name!r}, in the current folder or installed. Run from its folder, or install it."
        ) from None


def _hint(name: str, choices: list[str]) -> str:
    if near := get_close_matches(name, choices, 1):
        return f"Did you mean {near[0]!r}?"
    shown = list(dict.fromkeys(choices))[:_MOST_NAMES_SHOWN]
    return f"It has: {', '.join(shown)}." if shown else "It has none."
