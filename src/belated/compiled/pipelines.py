"""A way through Numba's compiler that spares a first run the work whose result is never used.

Numba optimises every function and makes machine code of it, although most are only ever copied into a kernel. It also
copies each kernel into the wrapper that Python calls, and works out an operator's types anew at each use. This leans on
Numba's internals, and changes no result.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from numba.core import typed_passes, untyped_passes
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import PassManager
from numba.core.types import BaseFunction

from belated.compiled.libraries import HelperLibrary, KernelLibrary, UnrolledKernelLibrary

# These are for what no kernel has: closures, `with`, `raise`, loops over literals, and array expressions.
_UNUSED_PASSES = (
    untyped_passes.WithLifting,
    typed_passes.InlineOverloads,
    untyped_passes.InlineClosureLikes,
    untyped_passes.RewriteDynamicRaises,
    untyped_passes.MakeFunctionToJitFunction,
    untyped_passes.InlineInlinables,
    untyped_passes.FindLiterallyCalls,
    untyped_passes.LiteralUnroll,
    untyped_passes.LiteralPropagationSubPipelinePass,
    typed_passes.NopythonRewrites,
    typed_passes.NoPythonSupportedFeatureValidation,
    typed_passes.DumpParforDiagnostics,
)
# The signature of each call so far, by its function and the types of its arguments.
_signatures: dict[tuple[Any, ...], Any] = {}


class HelperCompiler(Compiler):
    """Numba's compiler, with only the passes that kernels and their helpers need."""

    def define_pipelines(self) -> list[PassManager]:
        unused: tuple[type, ...] = _UNUSED_PASSES
        if not self.state.flags.nrt:  # this pass marks where each array is let go, which only reference counts need
            unused += (typed_passes.IRLegalization,)
        [usual] = super().define_pipelines()
        lean = PassManager(usual.pipeline_name)
        lean.passes = [(each, description) for each, description in usual.passes if each not in unused]
        lean.finalize()
        return [lean]


class KernelCompiler(HelperCompiler):
    """Compiles a kernel, and whatever it calls as a helper. Numba's lock keeps other compilations out meanwhile."""

    def compile_extra(self, func: Any) -> Any:
        codegen = self.state.targetctx.codegen()
        library = UnrolledKernelLibrary if hasattr(func, "is_unrolled") else KernelLibrary
        self.state.library = library(codegen, func.__qualname__)
        self.state.library.enable_object_caching()
        with (
            _replaced(codegen, "create_library", partial(HelperLibrary, codegen)),
            _replaced(BaseFunction, "get_call_type", _remembered_call_type),
            _without_collecting(),
        ):
            return super().compile_extra(func)


_find_call_type = BaseFunction.get_call_type


def _remembered_call_type(function: Any, context: Any, arguments: Any, keywords: Any) -> Any:
    call = function, tuple(arguments), tuple(dict(keywords).items())
    if call not in _signatures:
        _signatures[call] = _find_call_type(function, context, arguments, keywords)
    return _signatures[call]


@contextmanager
def _replaced(owner: Any, name: str, stand_in: Any) -> Iterator[None]:
    usual = getattr(owner, name)
    setattr(owner, name, stand_in)
    try:
        yield
    finally:
        setattr(owner, name, usual)


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Compiling makes millions of objects, and frees few of them."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()
