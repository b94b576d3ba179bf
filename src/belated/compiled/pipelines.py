"""A way through Numba's compiler that spares a first run the work whose result is never used.

Numba optimises every function and makes machine code of it, although most are only ever copied into a kernel. It also
copies each kernel into the wrapper that Python calls, works out an operator's types anew at each use, and copies an
array's fields to read one. This leans on Numba's internals, and changes no result.
"""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from numba.core import typed_passes, untyped_passes
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import PassManager
from numba.core.types import BaseFunction
from numba.np import arrayobj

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
            _replaced(arrayobj, "make_array", _array_maker),
            _without_collecting(),
        ):
            return super().compile_extra(func)


_find_call_type = BaseFunction.get_call_type


def _remembered_call_type(function: Any, context: Any, arguments: Any, keywords: Any) -> Any:
    call = function, tuple(arguments), tuple(dict(keywords).items())
    if call not in _signatures:
        _signatures[call] = _find_call_type(function, context, arguments, keywords)
    return _signatures[call]


class _ArrayFields:
    """Reads an array's fields from its value. Numba's own class first copies it to the stack, at each use."""

    __slots__ = ("_builder", "_model", "_value")

    def __init__(self, model: Any, builder: Any, value: Any) -> None:
        self._model = model
        self._builder = builder
        self._value = value

    def __getattr__(self, field: str) -> Any:
        return self._model.get(self._builder, self._value, field)


_usual_array_maker = arrayobj.make_array


def _array_maker(array_type: Any) -> Callable[..., Any]:
    def make(context: Any, builder: Any, value: Any = None, ref: Any = None) -> Any:
        if value is None:  # it is to be filled in
            return _usual_array_maker(array_type)(context, builder, ref=ref)
        return _ArrayFields(context.data_model_manager[array_type], builder, value)

    return make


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
