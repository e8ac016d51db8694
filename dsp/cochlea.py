"""The cochlea: a fourth-order complex gammatone filterbank on the ERB-rate scale.

The filters follow Hohmann (2002), "Frequency analysis and synthesis using a Gammatone filterbank",
and their bandwidths follow Glasberg and Moore (1990).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .arrays import Float32Array, copy_as_float32
from .jit.compiler import realtime_helper, realtime_kernel
from .jit.memory import zeros_aligned
from .jit.simd import SIMD_WIDTH, SimdVector, broadcast, load, store

ORDER = 4
BANDWIDTH_ERBS = 1.019
MAX_RELATIVE_FREQUENCY = 0.45  # of the sample rate: keeps the top filter's skirt below Nyquist
DENORMAL_FLOOR = np.float32(1e-12)  # added to the input, so that no state decays into denormals
CHUNK_FRAMES = 16  # filtered by every channel in turn, so that the output rows stay in the cache

_ComplexVector = tuple[SimdVector, SimdVector]


@dataclass(frozen=True)
class CochleaSettings:
    channels: int = 100
    lowest_hz: float = 100.0
    highest_hz: float = 8000.0

    def frequencies(self, rate: float) -> np.ndarray:
        """The centre frequency of each channel in Hz, ascending, at sample rate `rate`."""
        highest_hz = min(self.highest_hz, MAX_RELATIVE_FREQUENCY * rate)
        # Equal steps of ERB number are equal ratios of bandwidth.
        bandwidths_hz = np.geomspace(
            compute_erb_hz(self.lowest_hz), compute_erb_hz(highest_hz), self.channels
        )
        return (bandwidths_hz / 24.7 - 1) * 1000 / 4.37


def compute_erb_hz(frequency_hz: float | np.ndarray) -> float | np.ndarray:
    """The equivalent rectangular bandwidth (ERB) of the auditory filter at `frequency_hz`."""
    return 24.7 * (4.37 * frequency_hz / 1000 + 1)


class Filterbank(NamedTuple):
    gains: Float32Array  # (channel,)
    poles: Float32Array  # (real and imaginary, channel)
    state: Float32Array  # (ear, stage, real and imaginary, channel)


class Cochlea:
    """A cascade of four complex one-pole filters per channel, with unit gain at its centre.

    Args:
        rate: The sample rate in Hz.
        ears: The number of input channels.
        settings: The number and range of the filters. By default, 100 from 100 Hz to 8 kHz.

    Attributes:
        frequencies: Shape (channel_count,), the centre frequencies in Hz.
        filterbank: The coefficients and state, for kernels that call `apply_filterbank`.
    """

    def __init__(self, rate: float, ears: int = 2, settings: CochleaSettings | None = None) -> None:
        self.ears = ears
        self.frequencies = (settings or CochleaSettings()).frequencies(rate)
        radii = np.exp(-2 * np.pi * BANDWIDTH_ERBS * compute_erb_hz(self.frequencies) / rate)
        poles = radii * np.exp(2j * np.pi * self.frequencies / rate)
        self.filterbank = Filterbank(
            gains=copy_as_float32(2 * (1 - radii) ** ORDER),
            poles=copy_as_float32([poles.real, poles.imag]),
            state=zeros_aligned(ears, ORDER, 2, len(poles) + -len(poles) % SIMD_WIDTH),
        )

    def process(self, samples: Float32Array) -> Float32Array:
        """Filter the next block.

        Args:
            samples: Shape (frame_count, ears), finite.

        Returns:
            The analytic subband signals, shape (frame_count, 2, ears, channel_count). Along axis 1
            are the gammatone output and its quadrature component.
        """
        samples = copy_as_float32(samples).reshape(len(samples), self.ears)
        subbands = np.empty((len(samples), 2, self.ears, len(self.frequencies)), np.float32)
        apply_filterbank(self.filterbank, samples, subbands)
        return subbands

    def reset(self) -> None:
        """Clear the filter state."""
        self.filterbank.state.fill(0)


@realtime_kernel
def apply_filterbank(bank: Filterbank, samples: Float32Array, subbands: Float32Array) -> None:
    """The kernel of `Cochlea.process`, which writes the first `len(samples)` rows of `subbands`."""
    for start in range(0, len(samples), CHUNK_FRAMES):
        for ear in range(samples.shape[1]):
            state = bank.state[ear]
            for c in range(0, len(bank.gains), SIMD_WIDTH):
                gain, pole = load(bank.gains, c), _load_complex(bank.poles, c)
                first, second = _load_complex(state[0], c), _load_complex(state[1], c)
                third, fourth = _load_complex(state[2], c), _load_complex(state[3], c)
                for n in range(start, min(start + CHUNK_FRAMES, len(samples))):
                    scaled = gain * (samples[n, ear] + DENORMAL_FLOOR)
                    first = _apply_pole(first, pole, (scaled, broadcast(0)))
                    second = _apply_pole(second, pole, first)
                    third = _apply_pole(third, pole, second)
                    fourth = _apply_pole(fourth, pole, third)
                    store(subbands[n, 0, ear], c, fourth[0])
                    store(subbands[n, 1, ear], c, fourth[1])
                for stage, (real, imaginary) in enumerate((first, second, third, fourth)):
                    store(state[stage, 0], c, real)
                    store(state[stage, 1], c, imaginary)


@realtime_helper
def _load_complex(parts: Float32Array, channel: int) -> _ComplexVector:
    return load(parts[0], channel), load(parts[1], channel)


@realtime_helper
def _apply_pole(state: _ComplexVector, pole: _ComplexVector, x: _ComplexVector) -> _ComplexVector:
    """One step of y[n] = x[n] + pole * y[n - 1]."""
    (real, imaginary), (cosine, sine) = state, pole
    return x[0] + cosine * real - sine * imaginary, x[1] + sine * real + cosine * imaginary
