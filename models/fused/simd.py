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
from numba.core import cgutils, codegen, types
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
# These are `Any`, because their own annotations do not describe calls from compiled code.
inline_in_place: Any = extending.register_jitable(forceinline=True, _nrt=False, **_OPTIONS)  # for Python too
intrinsic: Any = extending.intrinsic
with_item: Any = tuple_setitem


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


def _zipped(half: int) -> Any:
    order = _INTEGERS([half * LANES // 2 + lane // 2 + lane % 2 * LANES for lane in range(LANES)])
    return _binary(lambda builder, a, b: builder.shuffle_vector(a, b, order))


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
maximum = _binary(lambda builder, a, b: builder.select(builder.fcmp_unordered(">", a, b), a, b))
minimum = _binary(lambda builder, a, b: builder.select(builder.fcmp_unordered("<", a, b), a, b))
first_halves_zipped, second_halves_zipped = _zipped(0), _zipped(1)


def _overload(emit: Callable[..., Any], *symbols: Callable[..., Any]) -> None:
    unary, binary = _unary(emit), _binary(emit)
    for symbol in symbols:
        overload = extending.overload(symbol, jit_options={"forceinline": True})
        if symbol in (abs, operator.neg):
            overload(lambda a: (lambda a: unary(a)) if a == _vector else None)
        else:
            overload(lambda a, b: (lambda a, b: binary(a, b)) if _vector in (a, b) else None)


_overload(ir.IRBuilder.fadd, operator.add, operator.iadd)
_overload(ir.IRBuilder.fsub, operator.sub, operator.isub)
_overload(ir.IRBuilder.fmul, operator.mul, operator.imul)
_overload(ir.IRBuilder.fdiv, operator.truediv, operator.itruediv)
_overload(ir.IRBuilder.fneg, operator.neg)
_overload(_llvm("pow"), operator.pow)
_overload(_llvm("fabs"), abs)


def _address(context: Any, builder: Any, kinds: Any, arguments: Any) -> Any:
    array, is_tuple = context.make_array(kinds[0])(context, builder, arguments[0]), hasattr(kinds[1], "types")
    given = zip(cgutils.unpack_tuple(builder, arguments[1]), kinds[1], strict=True) if is_tuple else None
    index = [context.cast(builder, value, kind, types.intp) for value, kind in given or [(arguments[1], kinds[1])]]
    index += [context.get_constant(types.intp, 0)] * (kinds[0].ndim - len(index))
    return builder.bitcast(cgutils.get_item_pointer(context, builder, kinds[0], array, index), _VECTOR.as_pointer())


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


@intrinsic(prefer_literal=True)
def zeros(_: Any, count: Any) -> Any:
    """A tuple of a constant `count` of vectors, which stays in registers if `with_item` changes it in a short loop."""
    kind = types.UniTuple(_vector, count.literal_value)
    return kind(count), lambda context, *_: context.get_constant_null(kind)


_SERIES = tuple(np.float32(math.log(2) ** n / math.factorial(n)) for n in reversed(range(7)))


@inline
def exp(x: Any) -> Any:
    """To about 1e-7 of itself. Below -40 it is zero, as products of anything smaller would be slow denormals."""
    power = minimum(maximum(x, -40), 88) * (1 / math.log(2))
    whole, series = _rounded(power), splat(0)
    for term in _SERIES:
        series = multiply_add(series, power - whole, term)
    return where(x + 40, series * _two_to(whole), 0)


@kernel
def vectors(count: int, size: int) -> np.ndarray:
    """Room [count, size, LANES] that starts on a cache line: a vector that straddles two is slow to load."""
    room = np.empty(count * size * LANES + 16, np.float32)
    skip = -np.int64(room.ctypes.data // 4) % 16
    return room[skip : skip + count * size * LANES].reshape((count, size, LANES))
