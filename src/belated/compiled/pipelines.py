"""A way through Numba's compiler that spares a first run the work whose result is never used.

Numba optimises every function and makes machine code of it, although most are only ever copied into a kernel. It also
copies each kernel into the wrapper that Python calls, and so works on it twice. This leans on Numba's internals, and
changes only how soon the machine code is ready.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

_MANGLED_PACKAGE = "_ZN7belated"


class _HelperLibrary(JITCodeLibrary):
    """A helper's code as it was lowered, for kernels to link. It can't be run."""

    @property
    def codegen(self) -> _NoCodegen:
        return _NoCodegen(self._codegen)

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _NoCodegen:
    """Numba's code generator, less the step that writes into machine code."""

    def __init__(self, codegen: Any) -> None:
        self._codegen = codegen

    def __getattr__(self, name: str) -> Any:
        return getattr(self._codegen, name)

    def set_env(self, name: str, environment: Any) -> None:
        pass


class _KernelLibrary(JITCodeLibrary):
    """A kernel's code, which is optimised once, as a whole. Its wrapper calls it and does not copy it."""

    def add_ir_module(self, ir_module: Any) -> None:
        for function in ir_module.functions:
            if function.name.startswith(_MANGLED_PACKAGE) and not function.is_declaration:
                function.attributes.add("noinline")
        super().add_ir_module(ir_module)

    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout


class KernelCompiler(Compiler):
    """Compiles a kernel, and whatever it calls as a helper. Numba's lock keeps other compilations out meanwhile."""

    def compile_extra(self, func: Any) -> Any:
        codegen = self.state.targetctx.codegen()
        self.state.library = _KernelLibrary(codegen, func.__qualname__)
        self.state.library.enable_object_caching()
        with _as_helpers(codegen):
            return super().compile_extra(func)


@contextmanager
def _as_helpers(codegen: Any) -> Iterator[None]:
    usual = codegen.create_library
    was_collecting = gc.isenabled()
    codegen.create_library = partial(_HelperLibrary, codegen)
    gc.disable()  # compiling makes millions of objects, and frees few of them
    try:
        yield
    finally:
        codegen.create_library = usual
        if was_collecting:
            gc.enable()
