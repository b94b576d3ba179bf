"""Eight floats that kernels compute with at once.

The hot loops run over a dozen features, too few for the compiler to vectorise unaided. Lanes make
the vectors explicit: arithmetic and comparisons work lane by lane, a plain number stands for eight
copies of itself, and a comparison gives 1.0 or 0.0. LLVM lowers them to whatever the processor has,
with the same bits on each.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike

from belated.compiled import Lanes, inline

WIDTH = 8

_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(64), WIDTH)
_INDICES = ir.VectorType(ir.IntType(32), WIDTH)


def padded(count: int) -> int:
    """The least multiple of WIDTH that holds `count`."""
    return -(-count // WIDTH) * WIDTH


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: _LanesType) -> None:
        super().__init__(manager, lanes_type, _FLOATS)


_LANES = _LanesType()


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(_INDICES, order))


def _widened(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    """Lanes as they are, and a plain number as eight copies of itself."""
    if kind == _LANES:
        return value
    number = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(ir.Constant(_FLOATS, None), number, ir.IntType(32)(0))
    return _shuffle(builder, first, [0] * WIDTH)


def _lanewise(emit: Callable[..., Any], result: Any = _LANES) -> Any:
    """An intrinsic that hands its arguments, each widened to a vector, to `emit(builder, ...)`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = zip(cgutils.unpack_tuple(builder, arguments[0]), signature.args[0], strict=True)
        return emit(builder, *(_widened(context, builder, value, kind) for value, kind in operands))

    return intrinsic(lambda _, *operands: (result(types.StarArgTuple.from_types(operands)), generate))


def _compare(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(symbol, a, b), _FLOATS)


def _pick(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(symbol, a, b), a, b)


def _call(name: str) -> Callable[..., Any]:
    def emit(builder: Any, vector: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
        return builder.call(function, [vector])

    return emit


def _fold(combine: Callable[..., Any]) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        for distance in (4, 2, 1):
            vector = combine(builder, vector, _shuffle(builder, vector, [i ^ distance for i in range(WIDTH)]))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return _lanewise(emit, types.float64)


def _define(operators: list[Callable[..., Any]], emit: Callable[..., Any]) -> None:
    """Give lanes some operators. They are lowered in place, since an overload would be compiled as a function."""

    def result_type(context: Any) -> Callable[..., Any]:
        return lambda a, b: _LANES if _LANES in (a, b) else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = zip(arguments, signature.args, strict=True)
        return emit(builder, *(_widened(context, builder, value, kind) for value, kind in operands))

    for each in operators:
        type_callable(each)(result_type)
        lower_builtin(each, _LANES, _LANES)(generate)
        for number in (types.Number, types.Boolean):
            lower_builtin(each, _LANES, number)(generate)
            lower_builtin(each, number, _LANES)(generate)


_define([operator.add, operator.iadd], ir.IRBuilder.fadd)
_define([operator.sub, operator.isub], ir.IRBuilder.fsub)
_define([operator.mul, operator.imul], ir.IRBuilder.fmul)
_define([operator.truediv], ir.IRBuilder.fdiv)
_define([operator.lt], _compare("<"))
_define([operator.le], _compare("<="))
_define([operator.gt], _compare(">"))
_define([operator.ge], _compare(">="))

full = _lanewise(lambda builder, number: number)
lane_numbers = _lanewise(lambda builder, start: builder.fadd(start, _FLOATS(list(map(float, range(WIDTH))))))
present = _lanewise(lambda builder, vector: _compare("==")(builder, vector, vector))
where = _lanewise(lambda builder, test, a, b: builder.select(builder.fcmp_ordered("!=", test, _FLOATS(None)), a, b))
# Where either is NaN, these two give the second.
minimum = _lanewise(_pick("<"))
maximum = _lanewise(_pick(">"))
sqrt = _lanewise(_call("sqrt"))
absolute = _lanewise(_call("fabs"))
total = _fold(ir.IRBuilder.fadd)
product = _fold(ir.IRBuilder.fmul)
smallest = _fold(_pick("<"))
largest = _fold(_pick(">"))


def _address(context: Any, builder: Any, array_type: Any, array: Any, start: Any) -> Any:
    fields = context.make_array(array_type)(context, builder, array)
    if context.enable_boundscheck:
        for place in (start, builder.add(start, start.type(WIDTH - 1))):
            cgutils.do_boundscheck(context, builder, place, fields.nitems)
    return builder.bitcast(builder.gep(fields.data, [start]), _FLOATS.as_pointer())


def _is_run_of_floats(array: Any) -> bool:
    return isinstance(array, types.Array) and (array.dtype, array.layout) == (types.float64, "C")


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """`array[start : start + WIDTH]`, which must exist."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=8)

    return (_LANES(array, types.intp), generate) if _is_run_of_floats(array) else None


@intrinsic
def store(_: Any, array: Any, start: Any, value: Any) -> Any:
    """`array[start : start + WIDTH] = value`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, array, *arguments[:2]), align=8)

    return (types.void(array, types.intp, _LANES), generate) if _is_run_of_floats(array) else None


def _on_bits(emit: Callable[..., Any]) -> Any:
    return _lanewise(lambda builder, vector: emit(builder, builder.bitcast(vector, _INTEGERS)))


def _integers(value: int) -> Any:
    return _INTEGERS([value] * WIDTH)


# Adding 2**52 leaves a whole number in a float's lowest bits, from where it can move to the exponent.
_SHIFTER = 2.0**52
_low_bits_as_exponent = _on_bits(lambda builder, bits: builder.bitcast(builder.shl(bits, _integers(52)), _FLOATS))
_exponent_as_low_bits = _on_bits(
    lambda builder, bits: builder.bitcast(
        builder.or_(builder.lshr(bits, _integers(52)), _integers(0x433 << 52)), _FLOATS
    )
)
_LOG_2 = math.log(2.0)


@inline
def exp(x: Lanes) -> Lanes:
    """e**x to a relative 1e-9, with x held within ±700."""
    x = minimum(maximum(x, -700.0), 700.0)
    shifted = x * (1 / _LOG_2) + (_SHIFTER + 1023)
    r = x - (shifted - (_SHIFTER + 1023)) * _LOG_2
    r2 = r * r
    low = (1 + r) + r2 * (1 / 2 + r * (1 / 6))
    high = (1 / 24 + r * (1 / 120)) + r2 * ((1 / 720 + r * (1 / 5040)) + r2 * (1 / 40320))
    return (low + (r2 * r2) * high) * _low_bits_as_exponent(shifted)


@inline
def log(x: Lanes) -> Lanes:
    """The natural logarithm of x between 1e-300 and 1e300, to within 1e-9."""
    exponent = _exponent_as_low_bits(x * math.sqrt(2.0))
    power = _low_bits_as_exponent(exponent)
    s = (x - power) / (x + power)
    s2 = s * s
    series = (2 + s2 * (2 / 3)) + (s2 * s2) * ((2 / 5 + s2 * (2 / 7)) + (s2 * s2) * (2 / 9))
    return (exponent - (_SHIFTER + 1023)) * _LOG_2 + s * series


@intrinsic
def _bits_of(_: Any, number: Any) -> Any:
    return types.int64(types.float64), lambda context, builder, signature, arguments: builder.bitcast(
        arguments[0], ir.IntType(64)
    )


# The most that `rough_log` is out by.
ROUGH_LOG_ERROR = 0.06


@inline
def rough_log(x: float) -> float:
    """The natural logarithm of one number, read off its bits as if it were straight between powers of two."""
    return (_bits_of(x) * 2.0**-52 - 1023) * _LOG_2


@inline
def normal_cdf(z: Lanes) -> Lanes:
    """The standard normal distribution function, to within 1e-7 (Abramowitz and Stegun, 26.2.17)."""
    t = 1 / (1 + 0.2316419 * absolute(z))
    series = t * (0.319381530 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))))
    tail = exp(-0.5 * z * z) * series * (1 / math.sqrt(2 * math.pi))
    return where(z > 0, 1 - tail, tail)


# The most that `rough_normal_cdf` is out by.
ROUGH_CDF_ERROR = 0.002


@inline
def rough_normal_cdf(z: Lanes) -> Lanes:
    """The standard normal distribution function, by a polynomial that is held level beyond ±3."""
    z = minimum(maximum(z, -3.0), 3.0)
    square = z * z
    return 0.5 + z * (
        0.397944 + square * (-0.0639814 + square * (0.00815658 + square * (-0.000609298 + square * 1.94613e-05)))
    )


@inline
def squared_distances(point: np.ndarray, group: np.ndarray) -> Lanes:
    """From a point to each of eight others, laid out as (feature, lane)."""
    squares = full(0.0)
    for feature in range(len(point)):
        gap = load(group[feature], 0) - point[feature]
        squares += gap * gap
    return squares
