"""How Python functions become machine code."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# A row of a structured array, or eight floats in a vector register: types that exist only once compiled.
Record = Any
Lanes = Any

# No fastmath: NaN means missing, and a sum must add in the same order on every processor.
_OPTIONS = {"nogil": True, "error_model": "numpy"}


def _cached(function: Function, **options: bool) -> Function:
    try:
        return numba.njit(cache=True, **_OPTIONS, **options)(function)
    except RuntimeError:  # no folder is writable, so each run compiles afresh
        return numba.njit(**_OPTIONS, **options)(function)


def kernel(function: Function) -> Function:
    """Compile an entry point that allocates nothing, so that its loops need no reference counts."""
    return _cached(function, _nrt=False)


def allocating_kernel(function: Function) -> Function:
    """Compile an entry point that makes arrays."""
    return _cached(function)


def inline(function: Function) -> Function:
    """Compile a helper that allocates nothing into each kernel that calls it."""
    return numba.njit(forceinline=True, no_cfunc_wrapper=True, _nrt=False, **_OPTIONS)(function)


def available_cores() -> int:
    """The cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
