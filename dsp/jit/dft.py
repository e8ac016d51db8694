"""A pruned real DFT: the bins below 8 kHz of a 32 ms frame, at any sample rate.

A library FFT would allocate in the audio callback, and compute bins that nothing reads. This is one
Cooley-Tukey split, done as two matrix products. The frame is laid out as 32 rows of a millisecond
each. Bin `32 * block + step` is a DFT down each column (`step`), a twiddle, and a DFT along each
row of which only eight outputs (`block`) are needed. A frame of another length also has 32 rows,
and may give another number of bins.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ..arrays import Float32Array
from ..constants import BIN_COUNT, FRAME_MS
from .compiler import realtime_helper
from .matmul import matmul
from .memory import copy_aligned, zeros_aligned


class DftPlan(NamedTuple):
    column_dft: Float32Array  # (row, real and imaginary step)
    twiddles: Float32Array  # (column, real and imaginary step)
    row_dft: Float32Array  # (real and imaginary block, column)
    inverse_column_dft: Float32Array  # the rows of `column_dft` that are synthesised, transposed
    columns: Float32Array  # scratch, shaped as `twiddles`
    blocks: Float32Array  # scratch: (real and imaginary block, real and imaginary step)


def get_frame_length(sample_rate: int) -> int:
    return FRAME_MS * round(sample_rate / 1000)


def prepare_dft(length: int, bins: int = BIN_COUNT, tail: int = FRAME_MS) -> DftPlan:
    """`length` and `bins` are multiples of the rows, of which the last `tail` are synthesised."""
    column_dft, twiddles, row_dft, inverse_column_dft = _compute_tables(length, bins, tail)
    scratch = zeros_aligned(*twiddles.shape), zeros_aligned(len(row_dft), 2 * FRAME_MS)
    return DftPlan(column_dft, twiddles, row_dft, inverse_column_dft, *scratch)


@cache
def _compute_tables(
    length: int, bins: int, tail: int
) -> tuple[Float32Array, Float32Array, Float32Array, Float32Array]:
    steps, columns = np.arange(FRAME_MS), np.arange(length // FRAME_MS)

    def compute_phasors(cycles: np.ndarray, axis: int) -> Float32Array:
        phasor = np.exp(-2j * np.pi * cycles)
        return copy_aligned(np.concatenate([phasor.real, phasor.imag], axis))

    column_dft = compute_phasors(np.outer(steps, steps) / FRAME_MS, 1)
    twiddles = compute_phasors(np.outer(columns, steps) / length, 1)
    row_dft = compute_phasors(np.outer(np.arange(bins // FRAME_MS), columns) / len(columns), 0)
    return column_dft, twiddles, row_dft, copy_aligned(column_dft[-tail:].T)


@realtime_helper
def _apply_twiddles(plan: DftPlan, direction: np.float32) -> None:
    columns, twiddles = plan.columns, plan.twiddles
    for column in range(len(columns)):
        for step in range(FRAME_MS):
            real, imaginary = columns[column, step], columns[column, FRAME_MS + step]
            cosine, sine = twiddles[column, step], direction * twiddles[column, FRAME_MS + step]
            columns[column, step] = real * cosine - imaginary * sine
            columns[column, FRAME_MS + step] = real * sine + imaginary * cosine


@realtime_helper
def forward_dft(plan: DftPlan, rows: Float32Array, spectrum: Float32Array) -> None:
    """Write the real and imaginary parts, (2, bin), of a frame's spectrum.

    `rows` holds the frame's last milliseconds, one to a row. Any before them block_count as zero.
    """
    blocks, block_count = plan.blocks, len(plan.blocks) // 2
    matmul(rows.T, plan.column_dft[FRAME_MS - len(rows) :], plan.columns)
    _apply_twiddles(plan, np.float32(1))
    matmul(plan.row_dft, plan.columns, blocks)
    for block in range(block_count):
        cosines, sines = blocks[block], blocks[block_count + block]
        for step in range(FRAME_MS):
            spectrum[0, FRAME_MS * block + step] = cosines[step] - sines[FRAME_MS + step]
            spectrum[1, FRAME_MS * block + step] = cosines[FRAME_MS + step] + sines[step]


@realtime_helper
def inverse_dft(plan: DftPlan, spectrum: Float32Array, columns: Float32Array) -> None:
    """The inverse of `forward_dft`. Writes the frame's tail, a millisecond to a *column*."""
    blocks, block_count = plan.blocks, len(plan.blocks) // 2
    scale = np.float32(2 / (len(columns) * FRAME_MS))
    for block in range(block_count):
        for step in range(FRAME_MS):
            # Every bin but the first also stands for its mirror image.
            weight = scale if block or step else scale / np.float32(2)
            real = weight * spectrum[0, FRAME_MS * block + step]
            imaginary = weight * spectrum[1, FRAME_MS * block + step]
            blocks[block, step], blocks[block, FRAME_MS + step] = real, imaginary
            blocks[block_count + block, step], blocks[block_count + block, FRAME_MS + step] = (
                imaginary,
                -real,
            )
    matmul(plan.row_dft.T, blocks, plan.columns)
    _apply_twiddles(plan, np.float32(-1))
    matmul(plan.columns, plan.inverse_column_dft, columns)
