"""What LLVM does with a function once Numba has lowered it. These override private methods of Numba's own library."""

from typing import Any

from llvmlite import binding as llvm
from numba.core.codegen import JITCodeLibrary

_MANGLED_PACKAGE = "_ZN7belated"


class _Library(JITCodeLibrary):
    """One whose functions are not optimised one by one."""

    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout


class HelperLibrary(_Library):
    """A helper's code as it was lowered, for kernels to link. It can't be run."""

    @property
    def codegen(self) -> _NoCodegen:
        return _NoCodegen(self._codegen)

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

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


class KernelLibrary(_Library):
    """A kernel's code, which is optimised once, as a whole. Its wrapper only unpacks the arguments and calls it."""

    _level = 1
    _unrolls = False

    def add_ir_module(self, ir_module: Any) -> None:
        for function in ir_module.functions:
            if function.name.startswith(_MANGLED_PACKAGE) and not function.is_declaration:
                function.attributes.add("noinline")
        super().add_ir_module(ir_module)

    def _optimize_final_module(self) -> None:
        options = llvm.create_pipeline_tuning_options(speed_level=self._level)
        options.loop_unrolling = self._unrolls
        options.loop_vectorization = self._unrolls
        options.loop_interleaving = self._unrolls
        options.slp_vectorization = False
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        passes = builder.getModulePassManager()
        passes.add_refprune_pass()
        passes.run(self._final_module, builder)


class UnrolledKernelLibrary(KernelLibrary):
    """One whose loops are unrolled and vectorised too, which doubles LLVM's work."""

    _level = 3
    _unrolls = True
