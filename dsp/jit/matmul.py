"""Small matrix products (GEMM) for the audio callback, where BLAS would lock and allocate."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..arrays import Float32Array, Int64Array
from .compiler import realtime_helper, realtime_kernel
from .memory import copy_aligned
from .simd import SIMD_WIDTH, emit_broadcast

# The widest tile fills half of the vector registers: 16 with AVX-512, or 8 with AVX2. The other
# shapes also use eight accumulators, since fewer would leave the additions latency-bound.
TILE_ROWS, TILE_COLUMNS_WIDE = SIMD_WIDTH // 2, 2 * SIMD_WIDTH
TILE_COLUMNS_NARROW, TILE_COLUMNS_LONG = 8, 8 * SIMD_WIDTH


class BandedMatrix(NamedTuple):
    """A matrix that is zero except near its diagonal."""

    values: Float32Array
    spans: Int64Array  # (start, stop) of the non-zero rows, for row_index `SIMD_WIDTH` columns


def make_banded_matrix(values: np.ndarray) -> BandedMatrix:
    non_zero_rows = [
        np.flatnonzero(strip.any(axis=1))
        for strip in np.hsplit(values, len(values.T) // SIMD_WIDTH)
    ]
    return BandedMatrix(
        copy_aligned(values),
        np.array([(used[0], used[-1] + 1) for used in non_zero_rows], np.int64),
    )


@intrinsic(prefer_literal=True)
def _multiply_tile(
    _context: Any, operands: Any, row: Any, column: Any, height: Any, width: Any
) -> Any:
    """One tile of `gemm`, whose arguments are `operands`. `height` and `width` are constants.

    Written as vector code because the compiler will not keep a tile in registers by itself, operand
    costs a factor of five.
    """
    start, left, right, result = range(4)
    is_int16 = operands[right].dtype == types.int32

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        *values, scale = cgutils.unpack_tuple(builder, arguments[0])
        arrays = [
            context.make_array(operands[i])(context, builder, a) for i, a in enumerate(values)
        ]
        count, (row, column) = width.literal_value, arguments[1:3]

        def get_element_pointer(operand: int, *index: Any) -> Any:
            return cgutils.get_item_pointer(
                context, builder, operands[operand], arrays[operand], index
            )

        def get_vector_pointer(operand: int, row: Any) -> Any:
            vector = ir.VectorType(context.get_value_type(operands[operand].dtype), count)
            return builder.bitcast(get_element_pointer(operand, row, column), vector.as_pointer())

        rows = [builder.add(row, row.type(offset)) for offset in range(height.literal_value)]
        zero = ir.VectorType(context.get_value_type(operands[right].dtype), count)(None)
        accumulators = [cgutils.alloca_once_value(builder, zero) for _ in rows]
        with cgutils.for_range(builder, builder.extract_value(arrays[right].shape, 0)) as inner:
            weights = builder.load(get_vector_pointer(right, inner.index), align=4)
            for row_index, accumulator in zip(rows, accumulators, strict=True):
                factor = emit_broadcast(
                    builder, builder.load(get_element_pointer(left, row_index, inner.index)), count
                )
                add = _add_pair_products if is_int16 else _add_products
                builder.store(add(builder, builder.load(accumulator), factor, weights), accumulator)
        scales = emit_broadcast(builder, scale, count)
        for row_index, accumulator in zip(rows, accumulators, strict=True):
            first, total = (
                builder.load(get_vector_pointer(start, row_index), align=4),
                builder.load(accumulator),
            )
            total = builder.sitofp(total, first.type) if is_int16 else total
            builder.store(
                _add_products(builder, first, scales, total),
                get_vector_pointer(result, row_index),
                4,
            )

    contiguous = all(operands[operand].layout == "C" for operand in (start, right, result))
    factors = types.int32 if is_int16 else types.float32
    expected_dtypes = [types.float32, factors, factors, types.float32]
    if contiguous and [numba_type.dtype for numba_type in operands[:4]] == expected_dtypes:
        return types.void(operands, types.intp, types.intp, height, width), generate
    return None


def _add_products(builder: Any, total: Any, first: Any, second: Any) -> Any:
    return builder.fadd(total, builder.fmul(first, second, flags=["contract"]), flags=["contract"])


def _add_pair_products(builder: Any, total: Any, first: Any, second: Any) -> Any:
    """Each lane of the factors holds two 16-bit integers. On x86 this becomes one instruction."""
    int16_vector, int32_vector = (
        ir.VectorType(ir.IntType(bits), 2 * total.type.count) for bits in (16, 32)
    )
    products = builder.mul(
        *(
            builder.sext(builder.bitcast(factor, int16_vector), int32_vector)
            for factor in (first, second)
        )
    )
    even, odd = (
        builder.shuffle_vector(
            products, products, total.type(list(range(i, int32_vector.count, 2)))
        )
        for i in (0, 1)
    )
    return builder.add(total, builder.add(even, odd))


@realtime_helper
def gemm(
    start: Float32Array,
    left: np.ndarray,
    right: np.ndarray,
    result: Float32Array,
    scale: np.float32,
) -> None:
    """`result = start + scale * left @ right`. `result` may be `start`; only `left` may be strided.

    `left` and `right` hold floats, or 16-bit integers that are is_int16 along their shared axis and
    seen as int32. It is fastest when the row and column counts are multiples of 8.
    """
    operands, (row_count, column_count) = (start, left, right, result, scale), result.shape
    wide_end = column_count - column_count % TILE_COLUMNS_WIDE
    narrow_end = column_count - column_count % TILE_COLUMNS_NARROW
    long_end = column_count - column_count % TILE_COLUMNS_LONG
    row_end = row_count // TILE_ROWS * TILE_ROWS
    for column in range(0, wide_end, TILE_COLUMNS_WIDE):
        for row in range(0, row_end, TILE_ROWS):
            _multiply_tile(operands, row, column, TILE_ROWS, TILE_COLUMNS_WIDE)
    for row in range(row_end, row_count):
        for column in range(0, long_end, TILE_COLUMNS_LONG):
            _multiply_tile(operands, row, column, 1, TILE_COLUMNS_LONG)
        for column in range(long_end, wide_end, TILE_COLUMNS_WIDE):
            _multiply_tile(operands, row, column, 1, TILE_COLUMNS_WIDE)
    row_end = row_count // TILE_COLUMNS_NARROW * TILE_COLUMNS_NARROW
    for column in range(wide_end, narrow_end, TILE_COLUMNS_NARROW):
        for row in range(0, row_end, TILE_COLUMNS_NARROW):
            _multiply_tile(operands, row, column, TILE_COLUMNS_NARROW, TILE_COLUMNS_NARROW)
        for row in range(row_end, row_count):
            _multiply_tile(operands, row, column, 1, TILE_COLUMNS_NARROW)
    for column in range(narrow_end, column_count):
        for row in range(row_count):
            _multiply_tile(operands, row, column, 1, 1)


@realtime_kernel
def matmul(left: Float32Array, right: Float32Array, result: Float32Array) -> None:
    """`result = left @ right`."""
    result.fill(np.float32(0))
    gemm(result, left, right, result, np.float32(1))


@realtime_helper
def matmul_banded(left: Float32Array, right: BandedMatrix, result: Float32Array) -> None:
    """As `matmul`, for a row count that is a multiple of 8."""
    result.fill(np.float32(0))
    for strip in range(len(right.spans)):
        span = slice(right.spans[strip, 0], right.spans[strip, 1])
        operands = result, left[:, span], right.values[span], result, np.float32(1)
        for row in range(0, len(result), TILE_COLUMNS_NARROW):
            _multiply_tile(operands, row, strip * SIMD_WIDTH, TILE_COLUMNS_NARROW, SIMD_WIDTH)
