"""A disk cache for kernels that notices a change in any source that they depend on.

Numba compiles constants and helpers from other files into a kernel, yet stamps its cache with the
kernel's own file alone, and pip leaves the cache behind when it upgrades a package. So here the
name of each cache file carries a digest of the kernel's module and of all that it imports from belated.
"""

import hashlib
import inspect
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba import config
from numba.core.caching import CompileResultCacheImpl, FunctionCache

# The folder that holds the `belated` package.
_ROOT = Path(__file__).parents[2]
# 64 bits rule out a chance match, and keep paths within Windows's limit.
_DIGEST_LENGTH = 16

# Patterns find the imports, since parsing the sources would slow every start. A test checks them against `ast`.
_COMMENT = re.compile(r"#.*")
_TYPE_CHECKING_BLOCK = re.compile(r"\nif TYPE_CHECKING:(?:\s*\n +.*)*")
_FROM_IMPORT = re.compile(r"\n *from (?P<module>belated[\w.]*) import (?P<names>\([^)]*\)|.*)")
_PLAIN_IMPORT = re.compile(r"\n *import (?P<names>.*)")


def imported_names(source: str) -> Iterator[str]:
    """The dotted names that a module imports from belated when it runs. Each is a module, or something in one."""
    code = _COMMENT.sub("", "\n" + source)
    # These never run, and those of `belated/__init__.py` would tie every kernel to the whole package.
    code = _TYPE_CHECKING_BLOCK.sub("", code)
    for statement in _FROM_IMPORT.finditer(code):
        for name in _without_aliases(statement["names"]):
            yield f"{statement['module']}.{name}"
    for statement in _PLAIN_IMPORT.finditer(code):
        for name in _without_aliases(statement["names"]):
            if name == "belated" or name.startswith("belated."):
                yield name


def _without_aliases(names: str) -> list[str]:
    """The names in an import's list: `(a as b, c,)` gives a and c."""
    entries = names.strip("()").split(",")
    return [entry.split()[0] for entry in entries if entry.strip()]


@cache
def _files_run_by(name: str) -> tuple[str, ...]:
    """The files that importing a dotted name runs: each package's `__init__.py` on the way, and the module."""
    parent = name.rpartition(".")[0]
    files = _files_run_by(parent) if parent else ()
    if files and not files[-1].endswith("__init__.py"):  # the parent is a plain module, so it holds no others
        return files
    stem = os.path.join(_ROOT, *name.split("."))
    for path in (os.path.join(stem, "__init__.py"), stem + ".py"):
        if os.path.isfile(path):
            return (*files, path)
    return files


@cache
def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


@cache
def _direct_dependencies(path: str) -> set[str]:
    source = _read(path).decode()
    return {file for name in imported_names(source) for file in _files_run_by(name)}


def dependencies(module: str, path: str) -> set[str]:
    """The paths of a module's own file, its packages' files, and all that these import from belated in turn."""
    found = set()
    pending = [path, *_files_run_by(module)]
    while pending:
        file = pending.pop()
        if file not in found:
            found.add(file)
            pending.extend(_direct_dependencies(file))
    return found


@cache
def _sources_digest(module: str, path: str) -> str:
    """A digest of the contents of a module and its dependencies. Where they are installed makes no difference."""
    digest = hashlib.sha256()
    for file in sorted(dependencies(module, path)):
        digest.update(_file_digest(file))
    return digest.hexdigest()[:_DIGEST_LENGTH]


@cache
def _file_digest(path: str) -> bytes:
    return hashlib.sha256(_read(path)).digest()


class _NamedBySources(CompileResultCacheImpl):
    """Adds the digest to the names that Numba gives a kernel's files.

    A digest inside the index would come too late: Numba unpickles an index before it checks the stamp,
    and that fails if an older release's signatures name a module that has since gone.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        path = inspect.getfile(function)
        self.module_stem = Path(path).stem
        self.digest = _sources_digest(function.__module__, path)
        super().__init__(function)

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        checks = ".checked" if config.BOUNDSCHECK else ""  # which Numba's own key leaves out
        return f"{super().get_filename_base(fullname, abiflags)}.{self.digest}{checks}"


class KernelCache(FunctionCache):
    """Numba's cache of one kernel, valid only for the sources that it was compiled from.

    Raises:
        RuntimeError: No folder is writable.
        OSError: A source can't be read, as in a zipped package.
    """

    _impl_class = _NamedBySources

    def save_overload(self, signature: Any, compiled: Any) -> None:
        self._remove_stale_files()
        super().save_overload(signature, compiled)

    def _remove_stale_files(self) -> None:
        """Delete what other sources left for this module, including kernels that have since moved or been renamed."""
        for path in Path(self.cache_path).glob(f"{self._impl.module_stem}.*.nb[ic]"):
            if self._impl.digest not in path.name:
                with suppress(OSError):  # another process may have been quicker, or may own the file
                    path.unlink()
