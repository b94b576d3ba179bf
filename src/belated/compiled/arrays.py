"""Memory, for kernels: making an array, and asking for a part of one before it is needed."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

_CACHE_LINE = 64
# The settings of `llvm.prefetch`: for reading, into the nearest cache, as data.
_PREFETCH_SETTINGS = (0, 3, 1)


@intrinsic
def zeros(_: Any, shape: Any, dtype: Any) -> Any:
    """`np.zeros(shape, dtype)`, where `dtype` is a class such as `np.float64`.

    NumPy's own would be compiled anew for each shape and type.
    """
    is_tuple = isinstance(shape, types.BaseTuple)
    size_types = list(shape) if is_tuple else [shape]
    array_type = types.Array(dtype.dtype, len(size_types), "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        given = cgutils.unpack_tuple(builder, arguments[0]) if is_tuple else arguments[:1]
        sizes = [context.cast(builder, size, kind, types.intp) for size, kind in zip(given, size_types, strict=True)]
        item_type = context.get_data_type(array_type.dtype)
        item_size = context.get_constant(types.intp, context.get_abi_sizeof(item_type))
        strides = [item_size]
        for size in reversed(sizes):
            strides.insert(0, builder.mul(strides[0], size))
        n_bytes = strides.pop(0)
        memory = context.nrt.meminfo_alloc_aligned(builder, n_bytes, _CACHE_LINE)
        data = context.nrt.meminfo_data(builder, memory)
        cgutils.memset(builder, data, n_bytes, 0)
        array = context.make_array(array_type)(context, builder)
        populate_array(array, builder.bitcast(data, item_type.as_pointer()), sizes, strides, item_size, memory)
        return array._getvalue()

    return array_type(shape, dtype), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to fetch an entry of a contiguous array into the cache. It is only a hint, so no index can do harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        settings = [cgutils.int32_t(setting) for setting in _PREFETCH_SETTINGS]
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in (address, *settings)])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [address, *settings])

    return types.void(array, types.intp), generate
