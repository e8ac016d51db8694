"""A short-time Fourier transform (STFT) with a sine window and perfect reconstruction."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from ..arrays import Float32Array, copy_as_float32, zeros_float32

Complex64Array = NDArray[np.complex64]

HOPS_PER_WINDOW = 4


class Stft:
    """Stays in single precision, which `scipy.signal.ShortTimeFFT` does not.

    Args:
        window_s: The window's duration. It is rounded up to a length that suits the FFT.
        sample_rate: In Hz.

    Attributes:
        frequencies: Of each bin, in Hz.
    """

    def __init__(self, window_s: float, sample_rate: int) -> None:
        self._hop = fft.next_fast_len(round(window_s * sample_rate / HOPS_PER_WINDOW), real=True)
        length = HOPS_PER_WINDOW * self._hop
        self._window = copy_as_float32(np.sin(np.pi * (np.arange(length) + 0.5) / length))
        self._padding = length - self._hop
        self.frequencies = fft.rfftfreq(length, 1 / sample_rate)

    def analyse(self, signal: Float32Array) -> Complex64Array:
        """Transform (sample, channel) to (channel, frame, bin)."""
        length = len(self._window)
        padded = np.pad(signal.T, ((0, 0), (self._padding, length)))
        frames = sliding_window_view(padded, length, axis=1)[:, :: self._hop]
        return fft.rfft(frames * self._window)

    def synthesise(self, spectra: Complex64Array, sample_count: int) -> Float32Array:
        """Transform (channel, frame, bin) to (sample_count, channel), by weighted overlap-add."""
        channel_count, frame_count, _ = spectra.shape
        frames = fft.irfft(spectra)
        frames *= self._window * (2 / HOPS_PER_WINDOW)
        hops = zeros_float32(channel_count, frame_count + HOPS_PER_WINDOW - 1, self._hop)
        for index, part in enumerate(np.split(frames, HOPS_PER_WINDOW, axis=2)):
            hops[:, index : index + frame_count] += part
        return hops.reshape(channel_count, -1)[:, self._padding :][:, :sample_count].T
