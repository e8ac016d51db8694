"""A full-band radix-2 FFT for the audio callback, where a library FFT would allocate."""

from typing import NamedTuple

import numpy as np

from ..arrays import Int64Array
from .compiler import realtime_helper


class FftPlan(NamedTuple):
    twiddles: np.ndarray  # complex64: those of the pass with half-size `h` start at index `h - 1`
    bit_reversal: Int64Array


def prepare_fft(length: int) -> FftPlan:
    """`length` is a power of two."""
    bit_count = length.bit_length() - 1
    phases = np.concatenate([np.arange(1 << bit) / (1 << bit) for bit in range(bit_count)])
    bit_reversal = np.arange(length, dtype=np.int64).reshape([2] * bit_count).T.flatten()
    return FftPlan(np.exp(-1j * np.pi * phases).astype(np.complex64), bit_reversal)


@realtime_helper
def apply_fft(plan: FftPlan, values: np.ndarray) -> None:
    """Replace a complex64 vector with its forward DFT, unscaled."""
    for index, partner in enumerate(plan.bit_reversal):
        if index < partner:
            values[index], values[partner] = values[partner], values[index]
    half = 1
    while half < len(values):
        twiddles = plan.twiddles[half - 1 :]
        for start in range(0, len(values), 2 * half):
            even, odd = values[start:], values[start + half :]
            for index in range(half):
                product = twiddles[index] * odd[index]
                even[index], odd[index] = even[index] + product, even[index] - product
        half *= 2
