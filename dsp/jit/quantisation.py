"""Dynamic int16 quantisation of linear layers: on x86 it is faster, and halves the cache use.

The inputs and each column of the weights are scaled to a norm of at most `MAX_INT16_NORM`. By the
Cauchy-Schwarz inequality no sum then overflows. The quantisation noise is about 70 dB down.
"""

from typing import NamedTuple

import numpy as np
from llvmlite import binding

from ..arrays import Float32Array
from .compiler import realtime_helper
from .matmul import gemm
from .memory import copy_aligned

USE_INT16 = bool(binding.get_host_cpu_features().get("avx2"))  # elsewhere floats are faster
MAX_INT16_NORM = np.float32(32_000)


class QuantisedWeights(NamedTuple):
    values: np.ndarray  # (input, output); with int16, each element holds two inputs
    scale: np.float32
    inputs: np.ndarray  # scratch: the quantised inputs
    pairs: np.ndarray  # the same memory, as (row, pair of inputs)


def prepare_weights(matrix: Float32Array, row_count: int) -> QuantisedWeights:
    """Quantise `matrix`, (output, input) with an even input count, for batches of `row_count`."""
    pairs = copy_aligned(np.zeros((row_count, matrix.shape[1] // 2)), np.int32)
    values, scale = matrix, np.float32(1)
    if USE_INT16:
        scale = np.linalg.norm(matrix, axis=1).max() / MAX_INT16_NORM
        values = np.rint(matrix / scale).astype(np.int16, order="C").view(np.int32)
    return QuantisedWeights(
        copy_aligned(values.T, values.dtype.type), scale, pairs.view(np.int16).ravel(), pairs
    )


@realtime_helper
def apply_linear(
    start: Float32Array, inputs: Float32Array, weights: QuantisedWeights, result: Float32Array
) -> None:
    """`result = start + inputs @ matrix.T`, where `result` may be `start`."""
    if USE_INT16:
        step = _quantise(inputs.reshape(-1), weights.inputs)
        gemm(start, weights.pairs, weights.values, result, step * weights.scale)
    else:
        gemm(start, inputs, weights.values, result, weights.scale)


@realtime_helper
def _quantise(values: Float32Array, quantised: np.ndarray) -> np.float32:
    """Fill `quantised`, and return the quantisation step."""
    energy = np.float32(1e-12)
    for index in range(len(values)):
        energy += values[index] * values[index]
    step = np.sqrt(energy) / MAX_INT16_NORM
    for index in range(len(values)):
        quantised[index] = np.int32(np.rint(values[index] / step))
    return step
