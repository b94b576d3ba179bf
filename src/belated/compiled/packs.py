"""Named tuples of arrays that cross into a kernel at the cost of one argument.

At each call, Numba reads every array's address and shape from its Python object. A pack keeps what was read at its
first call. To the kernel, it is the named tuple itself.
"""

from typing import Any, NamedTuple

from llvmlite import ir
from numba import typeof, types
from numba.core import cgutils
from numba.extending import NativeValue, models, register_model, typeof_impl, unbox

# Room for about sixty arrays.
_BYTES = 4_096


class Pack(NamedTuple):
    """A named tuple of arrays and numbers, for `entry_point`. Make it with `packed`.

    Attributes:
        native: A flag that is set at the first call, and then the contents as the kernel holds them.
    """

    contents: Any
    native: bytearray

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy's arrays lie elsewhere, so it starts afresh."""
        return packed, (self.contents,)


def packed(contents: Any) -> Pack:
    return Pack(contents, bytearray(_BYTES))


class _PackType(types.NamedTuple):
    """That of a named tuple, with its own way into a kernel."""


register_model(_PackType)(models.TupleModel)


@typeof_impl.register(Pack)
def _type_of_pack(pack: Pack, _: Any) -> _PackType:
    return _PackType([typeof(each) for each in pack.contents], type(pack.contents))


@unbox(_PackType)
def _unbox_pack(pack_type: _PackType, pack: Any, unboxer: Any) -> NativeValue:
    """The kernel must count no references, since the pack alone keeps its arrays alive."""
    builder = unboxer.builder
    layout = ir.LiteralStructType([cgutils.intp_t, unboxer.context.get_value_type(pack_type)])
    if unboxer.context.enable_nrt or unboxer.context.get_abi_sizeof(layout) > _BYTES:
        raise TypeError("This pack is too large, or its kernel allocates.")

    def field(name: str) -> Any:
        return unboxer.pyapi.tuple_getitem(pack, Pack._fields.index(name))

    kind = ir.FunctionType(cgutils.voidptr_t, [unboxer.pyapi.pyobj])
    start_of = cgutils.get_or_insert_function(builder.module, kind, "PyByteArray_AsString")
    native = builder.bitcast(builder.call(start_of, [field("native")]), layout.as_pointer())
    is_read = cgutils.gep_inbounds(builder, native, 0, 0)
    contents = cgutils.gep_inbounds(builder, native, 0, 1)
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, builder.load(is_read))):
        read = unboxer.unbox(types.NamedTuple(pack_type.types, pack_type.instance_class), field("contents"))
        builder.store(read.value, contents)
        builder.store(builder.zext(builder.not_(read.is_error), cgutils.intp_t), is_read)
    return NativeValue(builder.load(contents), is_error=cgutils.is_null(builder, builder.load(is_read)))
