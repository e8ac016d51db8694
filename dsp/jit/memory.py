"""Aligned allocation, allocation-free copies and memory ordering for kernels."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from ..arrays import Float32Array, Int64Array
from .compiler import kernel, realtime_kernel

CACHE_LINE_FLOATS = 16


def copy_aligned(values: np.ndarray, dtype: type[np.generic] = np.float32) -> np.ndarray:
    """A copy that starts on a cache line, so that no vector of it straddles two."""
    buffer = np.empty(values.size + CACHE_LINE_FLOATS, dtype)
    start = -buffer.ctypes.data // buffer.itemsize % CACHE_LINE_FLOATS
    copied = buffer[start : start + values.size].reshape(values.shape)
    copied[...] = values
    return copied


def zeros_aligned(*shape: int) -> Float32Array:
    return copy_aligned(np.zeros(shape))


@realtime_kernel
def copy_vector(source: Float32Array, destination: Float32Array) -> None:
    """Copy a vector to the start of another, or towards the start of its own array."""
    for index in range(len(source)):
        destination[index] = source[index]


@intrinsic
def memory_fence(_context: Any) -> Any:
    """An acquire-release fence, which weakly ordered processors such as ARM need."""
    return types.void(), lambda _context, builder, *_: builder.fence("acq_rel") and None


@kernel
def store_release(cell: Int64Array, value: int) -> None:
    """Set `cell[0]` so that a thread that sees `value` also sees every earlier write."""
    memory_fence()
    cell[0] = value
