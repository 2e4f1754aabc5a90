"""A vector type for Numba, which LLVM lowers to the machine's own registers: AVX-512, AVX2 or NEON.

Each lane of a vector belongs to another agent, so a kernel reads like the arithmetic of one agent. An array
[..., LANES] is an array of vectors. Where a vector is expected, a number stands for itself in every lane.
"""

import math
import operator
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, extending, njit
from numba.core import cgutils, codegen, imputils, types
from numba.cpython.unsafe.tuple import tuple_setitem

from fortattack.utils.compiling import cached_njit
from models.layers.attention import KEY_WIDTH

_ASKED_FOR = vars(config)["CPU_FEATURES"]  # by NUMBA_CPU_FEATURES
_FEATURES = codegen.get_host_cpu_features() if _ASKED_FOR is None else _ASKED_FOR
# A matrix product keeps ROWS vectors of sums in registers: half of them, whichever the processor is.
LANES, ROWS = (32, 8) if "+avx512f" in _FEATURES else (16, 4)

# The compiler may not reorder or fuse arithmetic. It would do so differently in a kernel just compiled and in one
# loaded from the cache, and a run would not repeat bit for bit.
_OPTIONS: dict[str, Any] = {"fastmath": {"nsz", "afn"}, "error_model": "numpy"}
# Cached kernels hold for as long as this does. Numba looks only at a kernel's own file, not at what it calls or reads.
_STAMP = KEY_WIDTH, [path.stat().st_mtime for path in sorted(Path(__file__).parent.glob("*.py"))]


def _compiler(jit: Any, **options: Any) -> Any:
    def compiled(function: Callable[..., Any]) -> Any:
        dispatcher = jit(no_cfunc_wrapper=True, **_OPTIONS, **options)(function)
        if cache := getattr(dispatcher._cache, "_cache_file", None):
            cache._source_stamp = _STAMP
        typed = dispatcher.get_call_template  # which would compile a copy for each constant that a caller passes
        dispatcher.get_call_template = lambda kinds, keywords: typed(tuple(map(types.unliteral, kinds)), keywords)
        return dispatcher

    return compiled


# Only a `kernel` may allocate or be called from Python. The others are spared counting references to their arrays.
kernel = _compiler(cached_njit, nogil=True, _nrt=True)
step = _compiler(cached_njit, _nrt=False, no_cpython_wrapper=True)
inline = _compiler(njit, _nrt=False, no_cpython_wrapper=True, forceinline=True)
viewer: Any = njit(inline="always")  # for a function that returns a `view`, as a `step` or an `inline` may not
# These are `Any`, because their own annotations do not describe calls from compiled code.
inline_in_place: Any = extending.register_jitable(forceinline=True, _nrt=False, **_OPTIONS)  # for Python too
intrinsic: Any = extending.intrinsic
with_item: Any = tuple_setitem
unsigned: Any = np.uint64  # for an index in an inner loop, which Numba would otherwise test for being negative


class _VectorType(types.Type):
    pass


_VECTOR, _vector = ir.VectorType(ir.FloatType(), LANES), _VectorType(f"float32x{LANES}")
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
extending.register_model(_VectorType)(lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _VECTOR))


def _lanewise(emit: Callable[..., Any], result: Any = _vector) -> Callable[..., Any]:
    """For an intrinsic to return: `emit(builder, *vectors)`, on arguments that are vectors or numbers."""

    def lowered(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def spread(value: Any, kind: Any) -> Any:
            number = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, _INTEGERS(None))

        given = zip(arguments, signature.args, strict=True)
        return emit(builder, *(value if kind == _vector else spread(value, kind) for value, kind in given))

    return lambda *kinds: (result(*kinds), lowered)


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *vectors: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(vectors))
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
        return builder.call(function, vectors, fastmath=("afn", "nsz", "ninf") if name == "pow" else ())

    return emit


def _unary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a: _lanewise(emit)(a))


def _binary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a, b: _lanewise(emit)(a, b))


def _ternary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a, b, c: _lanewise(emit)(a, b, c))


def _power_of_two(builder: Any, whole: Any) -> Any:
    exponent = builder.add(builder.fptosi(whole, _INTEGERS), _INTEGERS(127))
    return builder.bitcast(builder.shl(exponent, _INTEGERS(23)), _VECTOR)


def _sum(builder: Any, vector: Any) -> Any:
    for half in (LANES >> turn for turn in range(1, LANES.bit_length())):
        moved = builder.shuffle_vector(vector, vector, _INTEGERS([(lane + half) % LANES for lane in range(LANES)]))
        vector = builder.fadd(vector, moved)
    return builder.extract_element(vector, ir.IntType(32)(0))


total = intrinsic(lambda _, a: _lanewise(_sum, types.float32)(a))  # of the lanes
splat = _unary(lambda _, a: a)
log, _rounded, _two_to = _unary(_llvm("log")), _unary(_llvm("rint")), _unary(_power_of_two)
multiply_add = _ternary(_llvm("fmuladd"))
# where(gate, a, b) is `a` in the lanes where `gate` is above zero, and `b` in the rest. A NaN takes `a`, to be seen.
where = _ternary(lambda builder, gate, a, b: builder.select(builder.fcmp_unordered(">", gate, _VECTOR(None)), a, b))
# If either is a NaN, these give `b`. So a bound goes first, for a NaN to be seen.
maximum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
minimum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


def _overload(emit: Callable[..., Any], *symbols: Callable[..., Any]) -> None:
    """Give vectors an operator. `extending.overload` would compile a function for each mixture of types."""
    lowered, pairs = _lanewise(emit)()[1], [(_vector, _vector), (_vector, types.Number), (types.Number, _vector)]
    for symbol in symbols:
        if symbol in (abs, operator.neg):
            extending.type_callable(symbol)(lambda _: lambda a: _vector if a == _vector else None)
            extending.lower_builtin(symbol, _vector)(lowered)
            continue
        extending.type_callable(symbol)(lambda _: lambda a, b: _vector if _vector in (a, b) else None)
        for kinds in pairs:
            extending.lower_builtin(symbol, *kinds)(lowered)


_overload(ir.IRBuilder.fadd, operator.add, operator.iadd)
_overload(ir.IRBuilder.fsub, operator.sub, operator.isub)
_overload(ir.IRBuilder.fmul, operator.mul, operator.imul)
_overload(ir.IRBuilder.fdiv, operator.truediv, operator.itruediv)
_overload(ir.IRBuilder.fneg, operator.neg)
_overload(_llvm("pow"), operator.pow)
_overload(_llvm("fabs"), abs)


def _integers(context: Any, builder: Any, kind: Any, value: Any) -> list[Any]:
    """Of one integer, or a tuple of them."""
    given = zip(cgutils.unpack_tuple(builder, value), kind, strict=True) if hasattr(kind, "types") else [(value, kind)]
    return [context.cast(builder, each, its_kind, types.intp) for each, its_kind in given]


def _pointer(context: Any, builder: Any, kind: Any, array: Any, index: list[Any]) -> Any:
    """To `array[index]`, with zeros for the axes that `index` leaves out."""
    index = index + [context.get_constant(types.intp, 0)] * (kind.ndim - len(index))
    return cgutils.get_item_pointer(context, builder, kind, context.make_array(kind)(context, builder, array), index)


def _address(context: Any, builder: Any, kinds: Any, arguments: Any) -> Any:
    array, index = arguments[0], _integers(context, builder, kinds[1], arguments[1])
    if len(index) < kinds[0].ndim:  # then it is an array of vectors, and its last axis can be a constant
        made = context.make_array(kinds[0])(context, builder, array)
        made.shape = builder.insert_value(made.shape, context.get_constant(types.intp, LANES), kinds[0].ndim - 1)
        array = made._getvalue()
    return builder.bitcast(_pointer(context, builder, kinds[0], array, index), _VECTOR.as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The vector that starts at `array[index]`. Nothing checks the bounds."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature.args, arguments), align=4, typ=_VECTOR)

    return _vector(array, index), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """The reverse of `load`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature.args, arguments), align=4)

    return types.none(array, index, _vector), emit


def _view(context: Any, builder: Any, signature: Any, arguments: Any, *more_sizes: int) -> Any:
    array, kind = signature.args[0], signature.return_type
    start, sizes = (_integers(context, builder, signature.args[at], arguments[at]) for at in (1, 2))
    sizes += [context.get_constant(types.intp, size) for size in more_sizes]
    strides = [context.get_constant(types.intp, array.dtype.bitwidth // 8)]
    for size in reversed(sizes[1:]):
        strides.insert(0, builder.mul(strides[0], size))
    owner = context.make_array(array)(context, builder, arguments[0]).meminfo
    data, made = _pointer(context, builder, array, arguments[0], start), context.make_array(kind)(context, builder)
    context.populate_array(made, data=data, shape=sizes, strides=strides, itemsize=strides[-1], meminfo=owner)
    return imputils.impl_ret_borrowed(context, builder, kind, made._getvalue())


@intrinsic
def view(_: Any, array: Any, index: Any, shape: Any) -> Any:
    """The array of `shape` that starts at `array[index]`. Slicing would check its bounds, at a cost in every call."""
    return types.Array(array.dtype, len(shape), "C")(array, index, shape), _view


@intrinsic
def span(_: Any, array: Any, index: Any, count: Any) -> Any:
    """A `view` of `count` vectors."""
    return types.Array(array.dtype, 2, "C")(array, index, count), lambda *given: _view(*given, LANES)


@intrinsic
def four_columns(_: Any, table: Any, rows: Any, first: Any) -> Any:
    """Four vectors, of which the nth is `table[rows, first + n]`. It reads four numbers at a time, and transposes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def shuffled(a: Any, b: Any, order: list[int]) -> Any:
            return builder.shuffle_vector(a, b, ir.VectorType(ir.IntType(32), len(order))(order))

        def joined(lanes: range) -> Any:
            """Four numbers from the row of each of `lanes`, end to end."""
            if half := len(lanes) // 2:
                return shuffled(joined(lanes[:half]), joined(lanes[half:]), [*range(4 * len(lanes))])
            at = _pointer(context, builder, rows, arguments[1], [context.get_constant(types.intp, lanes[0])])
            index = _integers(context, builder, rows.dtype, builder.load(at, typ=context.get_value_type(rows.dtype)))
            index += _integers(context, builder, first, arguments[2])
            four, at = ir.VectorType(ir.FloatType(), 4), _pointer(context, builder, table, arguments[0], index)
            return builder.load(builder.bitcast(at, four.as_pointer()), align=4, typ=four)

        # Zipping the top two rows of a 4 × 4 square with its bottom two, twice over, transposes it.
        zips = [[lane // 4 * 4 + lane % 4 // 2 + skip + lane % 2 * LANES for lane in range(LANES)] for skip in (0, 2)]
        square = [joined(range(row, LANES, 4)) for row in range(4)]
        for _ in range(2):
            square = [shuffled(square[row], square[row + 2], order) for row in range(2) for order in zips]
        return context.make_tuple(builder, signature.return_type, square)

    return (types.UniTuple(_vector, 4)(table, rows, first), emit) if table.dtype == types.float32 else None


@intrinsic(prefer_literal=True)
def zeros(_: Any, count: Any) -> Any:
    """A tuple of a constant `count` of vectors, which stays in registers if `with_item` changes it in a short loop."""
    kind = types.UniTuple(_vector, count.literal_value)
    return kind(count), lambda context, *_: context.get_constant_null(kind)


_SERIES = tuple(np.float32(math.log(2) ** n / math.factorial(n)) for n in reversed(range(7)))


@inline
def exp(x: Any) -> Any:
    """To about 1e-7 of itself. Below -40 it is zero, as products of anything smaller would be slow denormals."""
    power = minimum(88, maximum(-40, x)) * (1 / math.log(2))
    whole, series = _rounded(power), splat(0)
    for term in _SERIES:
        series = multiply_add(series, power - whole, term)
    return where(x + 40, series * _two_to(whole), 0)


@inline
def sigmoid(x: Any) -> Any:
    return 1 / (1 + exp(-x))


@step
def fill(array: np.ndarray, number: float) -> None:
    for row in range(len(array)):
        store(array, row, splat(number))


@step
def copy(source: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(out)):
        store(out, row, load(source, row))


@step
def fetch(table: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the first columns of `table[rows]`, a lane for each row, for as far as the table has any."""
    columns = min(table.shape[1], len(out))
    if columns < 4:
        for column in range(unsigned(columns)):
            for lane in range(LANES):
                out[column, lane] = table[unsigned(rows[lane]), column]
        return
    for block in range(0, columns, 4):
        first = min(block, columns - 4)
        for n, vector in enumerate(four_columns(table, rows, first)):
            store(out, first + n, vector)


@kernel
def vectors(count: int, size: int) -> np.ndarray:
    """Room [count, size, LANES] that starts on a cache line: a vector that straddles two is slow to load."""
    room = np.empty(count * size * LANES + 16, np.float32)
    skip = -np.int64(room.ctypes.data // 4) % 16
    return room[skip : skip + count * size * LANES].reshape((count, size, LANES))


@kernel
def blank(size: int) -> np.ndarray:
    """Zeros [size, LANES]."""
    room = vectors(1, size)[0]
    fill(room, 0.0)
    return room
