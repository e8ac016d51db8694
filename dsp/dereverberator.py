"""Dereverberation by spectral subtraction, as the front end of linear prediction (LPC).

In a room, each vowel's reverberation overlaps the next vowel, with its own F0 and formants. The
DFT that removes it also resamples to 11 kHz and applies pre-emphasis.
"""

from typing import NamedTuple

import numpy as np

from .arrays import Float32Array, copy_as_float32, zeros_float32
from .constants import ANALYSIS_SAMPLE_RATE, FRAME_LENGTH, FRAME_MS
from .jit.compiler import realtime_helper, realtime_kernel
from .jit.dft import DftPlan, forward_dft, inverse_dft, prepare_dft
from .jit.memory import copy_vector, zeros_aligned

LPC_SAMPLE_RATE = 11_000  # five formants lie below half of it, so no pole is spent on anything else
WINDOW_LENGTH = 2 * FRAME_LENGTH
LPC_FRAME_LENGTH = WINDOW_LENGTH * LPC_SAMPLE_RATE // ANALYSIS_SAMPLE_RATE
LPC_BIN_COUNT = LPC_FRAME_LENGTH // 2
PADDED_BIN_COUNT = 384  # rounded up to whole tiles of the transforms; the rest are set to zero
WINDOW_S = (0.006, 0.0495, 0.064)  # start, peak and end: a late peak lowers the latency
PRE_EMPHASIS = 0.95
REVERBERANT_FRACTION = np.float32(0.4)  # of the smoothed power of earlier frames
REVERBERATION_DECAY = np.float32(0.4)  # for each frame
MIN_GAIN = np.float32(0.1)  # in power
DENORMAL_FLOOR = np.float32(1e-20)  # keeps the estimate from decaying into denormals


def make_lpc_window(length: int) -> Float32Array:
    """The analysis window, over the whole span in this many samples."""
    phase = np.interp((np.arange(length) + 0.5) / length * WINDOW_S[-1], WINDOW_S, (0, 0.5, 1))
    return copy_as_float32(np.sin(np.pi * phase) ** 1.5)


def validate_frame(frame: Float32Array) -> Float32Array:
    """`frame` as the array type that the kernels take."""
    if frame.shape != (FRAME_LENGTH, 2):
        raise ValueError(f"frame must have shape {FRAME_LENGTH, 2}, got {frame.shape}")
    return copy_as_float32(frame)


class DereverberatorState(NamedTuple):
    forward: DftPlan
    inverse: DftPlan  # at the lower rate
    samples: Float32Array  # (ear, WINDOW_LENGTH)
    window: Float32Array
    emphasis: Float32Array  # (PADDED_BIN_COUNT,)
    reverberation: Float32Array  # (PADDED_BIN_COUNT,)
    rows: Float32Array  # scratch: one ear's windowed samples
    spectra: Float32Array  # scratch: (ear, real and imaginary, bin)
    powers: Float32Array  # scratch, with a spare bin at either end
    columns: Float32Array  # scratch: one ear's result


class Dereverberator:
    """Subtracts a decaying average of earlier power spectra from each frame's power spectrum."""

    def __init__(self) -> None:
        emphasis = abs(np.fft.rfft([1, -PRE_EMPHASIS], LPC_FRAME_LENGTH))[:LPC_BIN_COUNT]
        self.state = DereverberatorState(
            forward=prepare_dft(WINDOW_LENGTH, PADDED_BIN_COUNT),
            inverse=prepare_dft(LPC_FRAME_LENGTH, PADDED_BIN_COUNT),
            samples=zeros_float32(2, WINDOW_LENGTH),
            window=make_lpc_window(WINDOW_LENGTH),
            emphasis=copy_as_float32(np.pad(emphasis, (0, PADDED_BIN_COUNT - LPC_BIN_COUNT))),
            reverberation=zeros_float32(PADDED_BIN_COUNT),
            rows=zeros_aligned(FRAME_MS, WINDOW_LENGTH // FRAME_MS),
            spectra=zeros_aligned(2, 2, PADDED_BIN_COUNT),
            powers=zeros_float32(PADDED_BIN_COUNT + 2),
            columns=zeros_aligned(LPC_FRAME_LENGTH // FRAME_MS, FRAME_MS),
        )

    def process(self, frame: Float32Array) -> Float32Array:
        """Dereverberate the next frame.

        Args:
            frame: (512, 2): 32 ms of both ears at 16 kHz.

        Returns:
            (2, 704): the last 64 ms at 11 kHz, windowed and pre-emphasised.
        """
        speech = zeros_float32(2, LPC_FRAME_LENGTH)
        _dereverberate(self.state, validate_frame(frame), speech)
        return speech

    def reset(self) -> None:
        """Return to the state after construction."""
        self.state.samples.fill(0)
        self.state.reverberation.fill(0)


@realtime_helper
def dereverberate(state: DereverberatorState, frame: Float32Array, speech: Float32Array) -> None:
    windowed = state.rows.reshape(-1)
    for ear in range(2):
        samples = state.samples[ear]
        copy_vector(samples[FRAME_LENGTH:], samples)
        for n in range(FRAME_LENGTH):
            samples[FRAME_LENGTH + n] = frame[n, ear]
        for n in range(WINDOW_LENGTH):
            windowed[n] = samples[n] * state.window[n]
        forward_dft(state.forward, state.rows, state.spectra[ear])
    _subtract_reverberation(
        state.spectra.reshape(4, PADDED_BIN_COUNT),
        state.powers,
        state.reverberation,
        state.emphasis,
    )
    for ear in range(2):
        inverse_dft(state.inverse, state.spectra[ear], state.columns)
        rows = speech[ear].reshape(FRAME_MS, len(state.columns))
        for row in range(FRAME_MS):
            for column in range(len(state.columns)):
                rows[row, column] = state.columns[column, row]


_dereverberate = realtime_kernel(dereverberate)


@realtime_helper
def _subtract_reverberation(
    parts: Float32Array, powers: Float32Array, reverberation: Float32Array, emphasis: Float32Array
) -> None:
    for k in range(PADDED_BIN_COUNT):
        a, b, c, d = parts[0, k], parts[1, k], parts[2, k], parts[3, k]
        powers[k + 1] = a * a + b * b + c * c + d * d + DENORMAL_FLOOR
    for k in range(PADDED_BIN_COUNT):
        power = powers[k] + powers[k + 1] + powers[k + 2]
        gain = emphasis[k] * np.sqrt(
            max((power - REVERBERANT_FRACTION * reverberation[k]) / power, MIN_GAIN)
        )
        reverberation[k] = power + REVERBERATION_DECAY * (reverberation[k] - power)
        for part in range(4):
            parts[part, k] *= gain
