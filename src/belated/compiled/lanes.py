"""Several floats that kernels compute with at once.

The hot loops run over a dozen features, too few for the compiler to vectorise unaided. Lanes make
the vectors explicit: arithmetic and comparisons work lane by lane, a plain number stands for a copy
of itself in each lane, and a comparison gives 1.0 or 0.0. LLVM lowers them to whatever the processor
has, with the same bits on each, but for the rounding of `multiply_add`.
"""

import math
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike

from belated.compiled import Lanes, inline

# The usual number of lanes. `loader`, `filler` and `counter` make lanes of other widths, which are powers of two.
WIDTH = 8

_INDEX = ir.IntType(32)


def padded(count: int, width: int = WIDTH) -> int:
    """The least multiple of `width` that holds `count`."""
    return -(-count // width) * width


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    return _aligned(np.zeros, shape, dtype)


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> np.ndarray:
    """As `aligned_zeros`, but not cleared."""
    return _aligned(np.empty, shape, dtype)


def _aligned(make: Callable[..., np.ndarray], shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = make(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


class _LanesType(types.Type):
    def __init__(self, width: int) -> None:
        super().__init__(f"Lanes({width})")
        self.floats = ir.VectorType(ir.DoubleType(), width)


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: _LanesType) -> None:
        super().__init__(manager, lanes_type, lanes_type.floats)


def _lanes_among(kinds: Iterable[Any]) -> _LanesType | None:
    """The type of the operands that are lanes, if they have just one."""
    found = {kind for kind in kinds if isinstance(kind, _LanesType)}
    return found.pop() if len(found) == 1 else None


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INDEX, len(order)), order))


def _widened(context: Any, builder: Any, values: Any, kinds: Any, lanes_type: Any) -> Iterator[Any]:
    """Lanes as they are, and a plain number as a copy of itself in each lane."""
    for value, kind in zip(values, kinds, strict=True):
        if kind == lanes_type:
            yield value
        else:
            number = context.cast(builder, value, kind, types.float64)
            first = builder.insert_element(lanes_type.floats(None), number, _INDEX(0))
            yield _shuffle(builder, first, [0] * lanes_type.floats.count)


def _lanewise(emit: Callable[..., Any], result: Any = None, width: int | None = None) -> Any:
    """An intrinsic that hands its arguments, each widened to a vector, to `emit(builder, ...)`.

    Args:
        result: The type that it gives, if that is not lanes.
        width: The number of lanes, if no argument shows it.
    """

    def define(_: Any, *operands: Any) -> Any:
        lanes_type = _LanesType(width) if width else _lanes_among(operands)

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = cgutils.unpack_tuple(builder, arguments[0])
            return emit(builder, *_widened(context, builder, values, signature.args[0], lanes_type))

        return ((result or lanes_type)(types.StarArgTuple.from_types(operands)), generate) if lanes_type else None

    return intrinsic(define)


def _compare(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(symbol, a, b), a.type)


def _pick(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(symbol, a, b), a, b)


def _call(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *vectors: Any) -> Any:
        floats = vectors[0].type
        kind = ir.FunctionType(floats, [floats] * len(vectors))
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{floats.count}f64")
        return builder.call(function, vectors)

    return emit


def _fold(combine: Callable[..., Any]) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        places = range(vector.type.count)
        distance = len(places)
        while distance := distance // 2:
            vector = combine(builder, vector, _shuffle(builder, vector, [place ^ distance for place in places]))
        return builder.extract_element(vector, _INDEX(0))

    return _lanewise(emit, types.float64)


def _define(operators: list[Callable[..., Any]], emit: Callable[..., Any]) -> None:
    """Give lanes some operators. They are lowered in place, since an overload would be compiled as a function."""

    def result_type(context: Any) -> Callable[..., Any]:
        return lambda a, b: _lanes_among((a, b))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit(builder, *_widened(context, builder, arguments, signature.args, signature.return_type))

    for each in operators:
        type_callable(each)(result_type)
        lower_builtin(each, _LanesType, _LanesType)(generate)
        for number in (types.Number, types.Boolean):
            lower_builtin(each, _LanesType, number)(generate)
            lower_builtin(each, number, _LanesType)(generate)


_define([operator.add, operator.iadd], ir.IRBuilder.fadd)
_define([operator.sub, operator.isub], ir.IRBuilder.fsub)
_define([operator.mul, operator.imul], ir.IRBuilder.fmul)
_define([operator.truediv], ir.IRBuilder.fdiv)
_define([operator.lt], _compare("<"))
_define([operator.le], _compare("<="))
_define([operator.gt], _compare(">"))
_define([operator.ge], _compare(">="))

present = _lanewise(lambda builder, vector: _compare("==")(builder, vector, vector))
where = _lanewise(lambda builder, test, a, b: builder.select(builder.fcmp_ordered("!=", test, test.type(None)), a, b))
# Where either is NaN, these two give the second.
minimum = _lanewise(_pick("<"))
maximum = _lanewise(_pick(">"))
sqrt = _lanewise(_call("sqrt"))
absolute = _lanewise(_call("fabs"))
# a × b + c. It rounds once, except on a processor that has no such instruction, as x86 had none before 2013.
multiply_add = _lanewise(_call("fmuladd"))
total = _fold(ir.IRBuilder.fadd)
product = _fold(ir.IRBuilder.fmul)
smallest = _fold(_pick("<"))
largest = _fold(_pick(">"))


def filler(width: int) -> Any:
    """`full(number)`, which gives `width` copies of a number."""
    return _lanewise(lambda builder, number: number, width=width)


def counter(width: int) -> Any:
    """`lane_numbers(start)`, which gives `width` numbers that count up from `start`."""
    return _lanewise(
        lambda builder, start: builder.fadd(start, start.type(list(map(float, range(width))))), width=width
    )


def loader(width: int) -> Any:
    """`load(array, start)`, which gives `array[start : start + width]`. That must exist."""
    lanes_type = _LanesType(width)

    def define(_: Any, array: Any, start: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.load(_address(context, builder, array, lanes_type, *arguments), align=8)

        return (lanes_type(array, types.intp), generate) if _is_run_of_floats(array) else None

    return intrinsic(define)


full = filler(WIDTH)
lane_numbers = counter(WIDTH)
load = loader(WIDTH)


@intrinsic
def store(_: Any, array: Any, start: Any, value: Any) -> Any:
    """Write lanes into an array, from `start` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, array, value, *arguments[:2]), align=8)

    is_sound = _is_run_of_floats(array) and isinstance(value, _LanesType)
    return (types.void(array, types.intp, value), generate) if is_sound else None


def _address(context: Any, builder: Any, array_type: Any, lanes_type: Any, array: Any, start: Any) -> Any:
    fields = context.make_array(array_type)(context, builder, array)
    if context.enable_boundscheck:
        n_entries = lanes_type.floats.count * types.float64.bitwidth // array_type.dtype.bitwidth
        for place in (start, builder.add(start, start.type(n_entries - 1))):
            cgutils.do_boundscheck(context, builder, place, fields.nitems)
    return builder.bitcast(builder.gep(fields.data, [start]), lanes_type.floats.as_pointer())


def _is_run_of_floats(array: Any) -> bool:
    """A complex number counts as two floats."""
    return isinstance(array, types.Array) and array.dtype in (types.float64, types.complex128) and array.layout == "C"


def _on_bits(emit: Callable[..., Any]) -> Any:
    """An intrinsic that hands the lanes' bits to `emit(builder, bits)`, and reads the bits that it gives as floats."""

    def emit_floats(builder: Any, vector: Any) -> Any:
        bits = builder.bitcast(vector, ir.VectorType(ir.IntType(64), vector.type.count))
        return builder.bitcast(emit(builder, bits), vector.type)

    return _lanewise(emit_floats)


# Adding 2**52 leaves a whole number in a float's lowest bits, from where it can move to the exponent.
_SHIFTER = 2.0**52
_low_bits_as_exponent = _on_bits(lambda builder, bits: builder.shl(bits, bits.type(52)))
_exponent_as_low_bits = _on_bits(
    lambda builder, bits: builder.or_(builder.lshr(bits, bits.type(52)), bits.type(0x433 << 52))
)
_LOG_2 = math.log(2.0)


@intrinsic
def polynomial(_: Any, x: Any, coefficients: Any) -> Any:
    """The polynomial with a tuple of coefficients, the constant one first, by Horner's rule."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = cgutils.unpack_tuple(builder, arguments[1])
        *lower, value = _widened(context, builder, values, coefficients, x)
        for coefficient in reversed(lower):
            value = _call("fmuladd")(builder, value, arguments[0], coefficient)
        return value

    return x(x, coefficients), generate


_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(9))
# Of log((1 + s) / (1 − s)) / s, in powers of s².
_LOG_SERIES = tuple(2 / (2 * power + 1) for power in range(5))
# Abramowitz and Stegun, 26.2.19.
_NORMAL_SERIES = (1.0, 0.0498673470, 0.0211410061, 0.0032776263, 0.0000380036, 0.0000488906, 0.0000053830)


@inline
def exp(x: Lanes) -> Lanes:
    """e**x to a relative 1e-9, with x held within ±700."""
    x = minimum(maximum(x, -700.0), 700.0)
    shifted = multiply_add(x, 1 / _LOG_2, _SHIFTER + 1023)
    remainder = multiply_add(shifted - (_SHIFTER + 1023), -_LOG_2, x)
    return polynomial(remainder, _EXP_SERIES) * _low_bits_as_exponent(shifted)


@inline
def log(x: Lanes) -> Lanes:
    """The natural logarithm of x between 1e-300 and 1e300, to within 1e-9."""
    exponent = _exponent_as_low_bits(x * math.sqrt(2.0))
    power = _low_bits_as_exponent(exponent)
    s = (x - power) / (x + power)
    return multiply_add(s, polynomial(s * s, _LOG_SERIES), (exponent - (_SHIFTER + 1023)) * _LOG_2)


@intrinsic
def _bits_of(_: Any, number: Any) -> Any:
    return types.int64(types.float64), lambda context, builder, signature, arguments: builder.bitcast(
        arguments[0], ir.IntType(64)
    )


# The most that `rough_log` is out by.
ROUGH_LOG_ERROR = 0.03


@inline
def rough_log(x: float) -> float:
    """The natural logarithm of one number, read off its bits as if it were straight between powers of two."""
    return _bits_of(x) * (2.0**-52 * _LOG_2) - (1023 * _LOG_2 - ROUGH_LOG_ERROR)


@inline
def normal_cdf(z: Lanes) -> Lanes:
    """The standard normal distribution function, to within 1.5e-7."""
    power = polynomial(absolute(z), _NORMAL_SERIES)
    for _ in range(4):  # to the sixteenth
        power *= power
    tail = 0.5 / power
    return where(z > 0, 1 - tail, tail)


@inline
def squared_distances(point: np.ndarray, group: np.ndarray) -> Lanes:
    """From a point to each of eight others, laid out as (feature, lane)."""
    squares = full(0.0)
    for feature in range(len(point)):
        gap = load(group[feature], 0) - point[feature]
        squares += gap * gap
    return squares
