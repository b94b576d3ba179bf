"""Named tuples of arrays that cross into a kernel at the cost of one argument.

At each call, Numba reads every array's address and shape from its Python object, with code that is slow to compile too.
A pack holds them ready, laid out as the kernel holds them. To the kernel, it is the named tuple itself.
"""

import struct
from typing import Any, NamedTuple

import numpy as np
from numba import typeof, types
from numba.extending import NativeValue, models, register_model, typeof_impl, unbox


class Pack(NamedTuple):
    """A named tuple of arrays, numbers, None and more such tuples, for `entry_point`. Make it with `packed`."""

    contents: Any
    native: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy's arrays lie elsewhere."""
        return packed, (self.contents,)


def packed(contents: Any) -> Pack:
    """The pack keeps its arrays alive, so the kernel need count no references to them."""
    return Pack(contents, _native(contents))


def _native(value: Any) -> bytes:
    """Every field takes eight bytes, so none is padded."""
    if isinstance(value, np.ndarray):
        # Numba's `ArrayModel`: reference count, Python object, size, item size, address, shape and strides.
        fields = 0, id(value), value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides
        return struct.pack(f"{len(fields)}q", *fields)
    if isinstance(value, tuple):
        return b"".join(map(_native, value))
    return struct.pack("d" if isinstance(value, float) else "q", 0 if value is None else value)


class _PackType(types.NamedTuple):
    """That of a named tuple, with its own way into a kernel."""


register_model(_PackType)(models.TupleModel)


@typeof_impl.register(Pack)
def _type_of_pack(pack: Pack, _: Any) -> _PackType:
    return _PackType([typeof(each) for each in pack.contents], type(pack.contents))


@unbox(_PackType)
def _unbox_pack(pack_type: _PackType, pack: Any, unboxer: Any) -> NativeValue:
    native = unboxer.pyapi.tuple_getitem(pack, Pack._fields.index("native"))
    layout = unboxer.context.get_value_type(pack_type)
    start = unboxer.builder.bitcast(unboxer.pyapi.bytes_as_string(native), layout.as_pointer())
    return NativeValue(unboxer.builder.load(start))
