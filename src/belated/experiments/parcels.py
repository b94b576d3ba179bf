"""A user's model, packed so that a worker can make it without having the user's files."""

import inspect
import sys
from functools import lru_cache
from importlib.metadata import distributions
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, Self

import cloudpickle
import joblib

from belated.learners.foreign.faults import blaming, is_users_file
from belated.learners.foreign.recipes import Recipe, describe

_MOST_KEPT_OPEN = 32


class Parcel(NamedTuple):
    """A recipe on its way to the workers, with the code of the user's own modules.

    Attributes:
        name: The recipe's MODULE:NAME.
        pickled: The recipe. None if its module holds something that can't be pickled; a worker then imports it.
        fingerprint: It changes with the user's code, the model's settings, the grid and the installed packages.

    >>> Parcel.of(Recipe.load("sklearn.svm:SVC")).open().make(seed=3)
    SVC(random_state=3)
    """

    name: str
    pickled: bytes | None
    fingerprint: str

    @classmethod
    def of(cls, recipe: Recipe) -> Self:
        """Pack a recipe that `Recipe.load` gave."""
        module_name, _, _ = recipe.name.partition(":")
        module = sys.modules[module_name]
        own_modules = _modules_beside(module)
        return cls(recipe.name, _pickled(recipe, own_modules), _fingerprint(recipe, [module, *own_modules]))

    def open(self) -> Recipe:
        """The recipe, on any machine that has the libraries which it uses."""
        return _open(self)

    def check(self) -> None:
        """Raise an `InputError` if this worker can't make the model."""
        recipe = self.open()
        recipe.make(0, recipe.grid()[0])


@lru_cache(_MOST_KEPT_OPEN)
def _open(parcel: Parcel) -> Recipe:
    if parcel.pickled is None:
        return Recipe.load(parcel.name)
    with blaming(f"Loading {parcel.name}"):
        return cloudpickle.loads(parcel.pickled)


def _modules_beside(module: ModuleType) -> list[ModuleType]:
    """The loaded modules that come from the same folder as this one, unless it is installed."""
    folder = _import_folder(module)
    if folder is None:
        return []
    return [each for _, each in sorted(sys.modules.items()) if _import_folder(each) == folder]


def _import_folder(module: Any) -> Path | None:
    """The folder on the import path in which a module of the user's own was found."""
    file = _source_file(module)
    if file is None or not is_users_file(file):
        return None
    name = module.__name__
    if sys.modules.get(name) is not module:  # an alias
        return None
    depth = name.count(".") + (file.name == "__init__.py")
    return file.parents[depth] if depth < len(file.parents) else None


def _source_file(module: Any) -> Path | None:
    file = inspect.getattr_static(module, "__file__", None)  # a lazy module must not be woken
    return Path(file) if isinstance(file, str) and file.endswith(".py") else None


def _pickled(recipe: Recipe, own_modules: list[ModuleType]) -> bytes | None:
    registered = cloudpickle.list_registry_pickle_by_value()
    by_value = {module for module in own_modules if module.__name__ not in registered}
    for module in by_value:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(recipe)
    except Exception:  # whatever an object's own pickling raises
        return None
    finally:
        for module in by_value:
            cloudpickle.unregister_pickle_by_value(module)


def _fingerprint(recipe: Recipe, modules: list[ModuleType]) -> str:
    """A pickle would not do, since it differs from run to run."""
    sources = [file.read_bytes() for file in map(_source_file, modules) if file]
    grid = recipe.grid()
    settings = describe((grid, recipe.make(0, grid[0])))
    packages = sorted(f"{each.name} {each.version}" for each in distributions())
    return joblib.hash((recipe.name, sources, settings, packages), "sha1")
