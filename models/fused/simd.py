"""A vector of 16 floats for Numba, which LLVM lowers to the machine's own registers (AVX, SSE or NEON).

Numba does not vectorise loops as short as an attention key or a layer's row, so the fused kernels say it outright.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, njit
from numba.core import cgutils, types
from numba.extending import models, overload, register_model
from numba.np.unsafe.ndarray import to_fixed_tuple

from fortattack.utils.compiling import cached_njit

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)

# Numba's decorators are `Any` here, because their own annotations do not describe calls from compiled code.
intrinsic: Any = extending.intrinsic
as_tuple: Any = to_fixed_tuple  # (array, its length as a constant): values in registers, with no view to count


class _VectorType(types.Type):
    pass


_vector = _VectorType("float32x16")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind, index_kind = signature.args[:2]
    array = context.make_array(kind)(context, builder, arguments[0])
    values = cgutils.unpack_tuple(builder, arguments[1])
    index = [context.cast(builder, value, given, types.intp) for value, given in zip(values, index_kind, strict=True)]
    first = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(first, _VECTOR.as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The 16 floats from `array[index]` on, where `index` is a tuple and the last axis is contiguous."""
    return _vector(array, index), lambda *call: call[1].load(_address(*call), align=4, typ=_VECTOR)


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """The reverse of `load`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.none(array, index, vector), emit


@intrinsic
def splat(_: Any, scalar: Any) -> Any:
    """A vector with `scalar` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _vector(types.float32), emit


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _VECTOR])
        reduce = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{LANES}f32")
        return builder.call(reduce, [ir.FloatType()(0), arguments[0]], fastmath=("reassoc", "nsz"))

    return types.float32(vector), emit


@intrinsic
def where_positive(_: Any, gate: Any, vector: Any) -> Any:
    """`vector` in the lanes where `gate` is above zero, and zero in the rest."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zero = _VECTOR(None)
        return builder.select(builder.fcmp_unordered(">", arguments[0], zero), arguments[1], zero)

    return _vector(gate, vector), emit


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """left · right + addend, in one instruction where the processor has it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32"), arguments
        )

    return _vector(left, right, addend), emit


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        return _vector(left, right), lambda *call: getattr(call[1], instruction)(*call[3])

    @overload(symbol)
    def _(left, right):  # type: ignore[no-untyped-def]  # Numba compares this signature with the lambda's
        return (lambda left, right: apply(left, right)) if left == right == _vector else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")

# The compiler may not reorder or fuse arithmetic. It would do so differently in a kernel just compiled and in one
# loaded from the cache, and a run would not repeat bit for bit.
_FAST = {"nsz", "afn"}
kernel: Any = cached_njit(nogil=True, fastmath=_FAST, error_model="numpy")
inline: Any = njit(inline="always", fastmath=_FAST, error_model="numpy")
inline_in_place: Any = extending.register_jitable(
    inline="always", fastmath=_FAST, error_model="numpy"
)  # for Python too
