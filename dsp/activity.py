"""The neural activity pattern (NAP): an inner-hair-cell model applied to the cochlea's output."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .arrays import Float32Array, copy_as_float32, zeros_float32
from .cochlea import Cochlea, Filterbank, apply_filterbank
from .jit.compiler import realtime_helper, realtime_kernel
from .jit.memory import zeros_aligned
from .jit.simd import SIMD_WIDTH, load, sqrt, store

DENORMAL_FLOOR = np.float32(1e-20)  # keeps the lowpass states from decaying into denormals
CHUNK_LENGTH = 32  # samples that each SIMD group processes in turn, while they are in the L1 cache


@dataclass(frozen=True)
class ActivitySettings:
    phase_locking_hz: float = 1200.0  # the cutoff of each lowpass
    min_output_rate: float = 8000.0  # Hz: the lowpasses leave little energy above half of this


class _State(NamedTuple):
    smoothing_coefficient: np.float32
    decimation: int  # input samples for each output sample
    lowpasses: Float32Array  # (2 stages, channel)


class NeuralActivity:
    """Half-wave rectification, square-root compression and two one-pole lowpasses, for one ear.

    It is the transduction stage of the Auditory Image Model (Patterson, Anderson and Allerhand,
    1994), without that model's adaptive thresholding.

    Args:
        rate: The cochlea's sample rate, in Hz.
        channels: The cochlea's channel count.
        settings: The lowpass cutoff and the lowest output rate.

    Attributes:
        rate: The sample rate of the output, in Hz.
    """

    def __init__(
        self, rate: float, channels: int, settings: ActivitySettings | None = None
    ) -> None:
        settings = settings or ActivitySettings()
        decimation = max(int(rate // settings.min_output_rate), 1)
        coefficient = -np.expm1(-2 * np.pi * settings.phase_locking_hz / rate)
        self.rate = rate / decimation
        self._state = _State(np.float32(coefficient), decimation, zeros_float32(2, channels))
        # Rows of whole vectors need no masked stores, which are slow on AMD processors.
        self._scratch = zeros_aligned(CHUNK_LENGTH, 2, 1, channels + -channels % SIMD_WIDTH)
        self._phase = 0  # input samples since the last output sample

    def process(self, subband_signals: Float32Array, ear: int = 0) -> Float32Array:
        """Convert the next block of one ear.

        Args:
            subband_signals: (sample, 2, ear, channel), from `Cochlea.process`.
            ear: The index of the ear to use.

        Returns:
            (sample, channel) at `self.rate`, proportional to the square root of the amplitude.
        """
        shape, channel_count = subband_signals.shape, self._state.lowpasses.shape[1]
        if shape[3] != channel_count or not 0 <= ear < shape[2]:
            raise ValueError(
                f"subband_signals must have ear {ear} and {channel_count} channels, got {shape}"
            )
        phase, activity = self._advance(shape[0])
        _transduce_block(self._state, subband_signals, ear, phase, activity)
        return activity

    def process_audio(self, cochlea: Cochlea, samples: Float32Array) -> Float32Array:
        """As `process(cochlea.process(samples))` for one ear, with the subbands kept in cache."""
        shape, expected = (cochlea.ears, len(cochlea.frequencies)), self._state.lowpasses.shape[1]
        if shape != (1, expected):
            raise ValueError(f"cochlea must have 1 ear and {expected} channels, got {shape}")
        mono = copy_as_float32(samples).reshape(len(samples), 1)
        phase, activity = self._advance(len(mono))
        _filter_and_transduce(self._state, cochlea.filterbank, mono, self._scratch, phase, activity)
        return activity

    def reset(self) -> None:
        """Return to the state after construction."""
        self._state.lowpasses.fill(0)
        self._phase = 0

    def _advance(self, sample_count: int) -> tuple[int, Float32Array]:
        """The decimation phase before a block, and an uninitialised array for its output."""
        phase = self._phase
        output_length, self._phase = divmod(phase + sample_count, self._state.decimation)
        return phase, np.empty((output_length, self._state.lowpasses.shape[1]), np.float32)


@realtime_kernel
def _transduce_block(
    state: _State, subband_signals: Float32Array, ear: int, phase: int, activity: Float32Array
) -> None:
    for start in range(0, len(subband_signals), CHUNK_LENGTH):
        chunk = subband_signals[start : start + CHUNK_LENGTH]
        _transduce_chunk(state, chunk, ear, phase + start, activity)


@realtime_kernel
def _filter_and_transduce(
    state: _State,
    filterbank: Filterbank,
    samples: Float32Array,
    scratch: Float32Array,
    phase: int,
    activity: Float32Array,
) -> None:
    for start in range(0, len(samples), CHUNK_LENGTH):
        chunk = samples[start : start + CHUNK_LENGTH]
        apply_filterbank(filterbank, chunk, scratch)
        _transduce_chunk(state, scratch[: len(chunk)], 0, phase + start, activity)


@realtime_helper
def _transduce_chunk(
    state: _State, chunk: Float32Array, ear: int, position: int, activity: Float32Array
) -> None:
    """`position` counts the input samples from the one after the last block's last output."""
    coefficient, decimation, lowpasses = state
    first_row, phase = divmod(position, decimation)
    for channel in range(0, lowpasses.shape[1], SIMD_WIDTH):
        first, second = load(lowpasses[0], channel), load(lowpasses[1], channel)
        row, countdown = first_row, decimation - phase
        for time in range(len(chunk)):
            rectified = max(load(chunk[time, 0, ear], channel), DENORMAL_FLOOR)
            first += coefficient * (sqrt(rectified) - first)
            second += coefficient * (first - second)
            countdown -= 1
            if countdown == 0:
                store(activity[np.uintp(row)], channel, second)
                row, countdown = row + 1, decimation
        store(lowpasses[0], channel, first)
        store(lowpasses[1], channel, second)
