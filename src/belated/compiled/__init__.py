"""How Python functions become machine code."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.extending import register_jitable

from belated.compiled.cache import KernelCache
from belated.compiled.pipelines import HelperCompiler, KernelCompiler

# A row of a structured array, or eight floats in a vector register: types that exist only once compiled.
Record = Any
Lanes = Any

# No fastmath: NaN means missing, and a sum must add in the same order on every processor.
_OPTIONS = {"nogil": True, "error_model": "numpy"}


def _cached[Function: Callable[..., Any]](function: Function, **options: bool) -> Function:
    # Unless it is told otherwise, a kernel that a helper calls inherits the helper's `forceinline`.
    dispatcher = numba.njit(
        pipeline_class=KernelCompiler, no_cfunc_wrapper=True, forceinline=False, **_OPTIONS, **options
    )(function)
    if numba.config.DISABLE_JIT:  # Numba gave the plain function back
        return dispatcher
    # With no writable folder, or no readable sources, each run compiles afresh.
    with suppress(RuntimeError, OSError):
        dispatcher._cache = KernelCache(function)  # where `cache=True` would put Numba's own
    return dispatcher


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile an entry point that allocates nothing, so that its loops need no reference counts."""
    return _cached(function, _nrt=False)


def allocating_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile an entry point that makes arrays."""
    return _cached(function)


def unrolled[Function: Callable[..., Any]](function: Function) -> Function:
    """Below either of the above: let LLVM unroll and vectorise the loops. Use it where that is measured to pay."""
    function.is_unrolled = True  # type: ignore[attr-defined]
    return function


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper that allocates nothing into each kernel that calls it."""
    return register_jitable(
        pipeline_class=HelperCompiler, no_cfunc_wrapper=True, forceinline=True, _nrt=False, **_OPTIONS
    )(function)


def entry_point(compiled: Any, *examples: Any) -> Callable[..., Any]:
    """A kernel's machine code for arguments like these. It checks no types, which saves microseconds on each call."""
    return compiled if numba.config.DISABLE_JIT else compiled.compile(tuple(map(numba.typeof, examples)))


def available_cores() -> int:
    """The cores that this process may use."""
    return os.process_cpu_count() or 1
