"""A SIMD vector of float32 as a numba type, for kernels that process many channels at once.

LLVM auto-vectorises a loop over channels, but it keeps each channel's state in memory, uses half of
AVX-512's width, and runs the remainder as scalar code. A kernel that loads `SIMD_WIDTH` channels
into a `SimdVector`, and loops over time mask, is several times as fast.

Vectors support `+`, `-`, `*`, `/`, `max` and `min`, with another vector or with a scalar.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

type SimdVector = Any

SIMD_WIDTH = 16 if binding.get_host_cpu_features().get("avx512f") else 8

_INDEX = ir.IntType(32)
_VECTOR = ir.VectorType(ir.FloatType(), SIMD_WIDTH)


class _SimdType(types.Type):
    pass


@register_model(_SimdType)
class _SimdModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_SIMD_TYPE = _SimdType("SimdVector")


def emit_broadcast(builder: Any, value: Any, width: int) -> Any:
    """Emit a vector of `width` copies of `value`."""
    first = builder.insert_element(ir.VectorType(value.type, width)(None), value, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, width)(None))


@intrinsic
def broadcast(_context: Any, number: Any) -> Any:
    """The same number in every lane."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _emit_vector(context, builder, number, *arguments)

    return _SIMD_TYPE(number), generate


@intrinsic
def sqrt(_context: Any, _values: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _emit_call(builder, f"llvm.sqrt.v{SIMD_WIDTH}f32", _VECTOR, arguments)

    return _SIMD_TYPE(_SIMD_TYPE), generate


@intrinsic
def load(_context: Any, row: Any, start: Any) -> Any:
    """`row[start : start + SIMD_WIDTH]`, with zeros past the end of the row."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        pointer, is_full, mask = _emit_bounds(context, builder, row, *arguments)
        loaded = cgutils.alloca_once(builder, _VECTOR)
        with builder.if_else(is_full, likely=True) as (unmasked, masked):
            with unmasked:
                builder.store(builder.load(pointer, align=4), loaded)
            with masked:
                operands = pointer, _INDEX(4), mask, _VECTOR(None)
                name = f"llvm.masked.load.v{SIMD_WIDTH}f32.p0"
                builder.store(_emit_call(builder, name, _VECTOR, operands), loaded)
        return builder.load(loaded)

    return (_SIMD_TYPE(row, types.intp), generate) if _is_float32_vector(row) else None


@intrinsic
def store(_context: Any, row: Any, start: Any, _values: Any) -> Any:
    """`row[start : start + SIMD_WIDTH] = values`, as far as the row reaches."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        pointer, is_full, mask = _emit_bounds(context, builder, row, *arguments[:2])
        with builder.if_else(is_full, likely=True) as (unmasked, masked):
            with unmasked:
                builder.store(arguments[2], pointer, align=4)
            with masked:
                operands = arguments[2], pointer, _INDEX(4), mask
                _emit_call(
                    builder, f"llvm.masked.store.v{SIMD_WIDTH}f32.p0", ir.VoidType(), operands
                )

    return (types.void(row, types.intp, _SIMD_TYPE), generate) if _is_float32_vector(row) else None


def _is_float32_vector(numba_type: Any) -> bool:
    return (numba_type.dtype, numba_type.ndim, numba_type.layout) == (types.float32, 1, "C")


def _emit_bounds(
    context: Any, builder: Any, numba_type: Any, row: Any, start: Any
) -> tuple[Any, Any, Any]:
    """Emit the pointer to `row[start]`, whether every lane is in bounds, and the lane mask."""
    array = context.make_array(numba_type)(context, builder, row)
    pointer = builder.bitcast(builder.gep(array.data, [start]), _VECTOR.as_pointer())
    remaining = builder.sub(builder.extract_value(array.shape, 0), start)
    lane_indices = ir.VectorType(_INDEX, SIMD_WIDTH)(list(range(SIMD_WIDTH)))
    mask = builder.icmp_signed(
        "<", lane_indices, emit_broadcast(builder, builder.trunc(remaining, _INDEX), SIMD_WIDTH)
    )
    return pointer, builder.icmp_signed(">=", remaining, remaining.type(SIMD_WIDTH)), mask


def _emit_call(builder: Any, name: str, result: Any, arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _emit_vector(context: Any, builder: Any, numba_type: Any, value: Any) -> Any:
    if numba_type == _SIMD_TYPE:
        return value
    return emit_broadcast(
        builder, context.cast(builder, value, numba_type, types.float32), SIMD_WIDTH
    )


def _define_operator(operation: Any, instruction: Callable[[Any, Any, Any], Any]) -> None:
    def infer_type(first: Any, second: Any) -> Any:
        return _SIMD_TYPE if _SIMD_TYPE in (first, second) else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(signature.args, arguments, strict=True)
        return instruction(builder, *(_emit_vector(context, builder, *pair) for pair in pairs))

    type_callable(operation)(lambda _context: infer_type)
    for operand_types in (
        (_SimdType, _SimdType),
        (_SimdType, types.Number),
        (types.Number, _SimdType),
    ):
        lower_builtin(operation, *operand_types)(generate)


for _operation, _instruction in {
    operator.add: ir.IRBuilder.fadd,
    operator.iadd: ir.IRBuilder.fadd,
    operator.sub: ir.IRBuilder.fsub,
    operator.mul: ir.IRBuilder.fmul,
    operator.truediv: ir.IRBuilder.fdiv,
    max: lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b),
    min: lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b),
}.items():
    _define_operator(_operation, _instruction)
