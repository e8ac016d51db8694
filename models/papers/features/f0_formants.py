"""The paper's spectral pathway: 24 frequencies every 15 ms, and their scaling for the networks."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.linalg import companion

from ....dsp.arrays import Float32Array, copy_as_float32
from ....dsp.dereverberator import PRE_EMPHASIS
from ....dsp.lpc import compute_lpc
from .envelope_correlation import FRAME_LENGTH, SAMPLE_RATE

FORMANT_COUNT = 11  # with F0, twelve for each ear
WINDOW_LENGTH = 3 * FRAME_LENGTH  # around each frame, to hold three periods of a low voice
PERIODS = np.arange(SAMPLE_RATE // 400, SAMPLE_RATE // 60)  # samples
HARMONICS_HZ = 900  # the residual is correlated below this
VOICING_THRESHOLD = 0.3  # of the normalised autocorrelation
OUTLIER_PERCENT = 1  # percent, at either end of a frequency's range


def compute_frequencies(binaural: Float32Array) -> Float32Array:
    """(..., sample, ear) to (..., frame, 24) in Hz: F0 and formants, left ear first."""
    recordings = binaural.reshape(-1, *binaural.shape[-2:])
    frequencies = [np.hstack([_analyse_ear(ear) for ear in one.T]) for one in recordings]
    return copy_as_float32(frequencies).reshape(*binaural.shape[:-2], *frequencies[0].shape)


class RangeScaler:
    """Maps the range that each frequency has in `examples` to a logistic unit's range, 0 to 1."""

    def __init__(self, examples: Float32Array) -> None:
        frames = examples.reshape(-1, examples.shape[-1])
        self._low, high = np.percentile(frames, (OUTLIER_PERCENT, 100 - OUTLIER_PERCENT), axis=0)
        self._range = np.maximum(high - self._low, 1)

    def scale(self, frequencies: Float32Array) -> Float32Array:
        return copy_as_float32(np.clip((frequencies - self._low) / self._range, 0, 1))

    def unscale(self, values: Float32Array) -> Float32Array:
        return self._low + values * self._range


def _analyse_ear(signal: Float32Array) -> np.ndarray:
    emphasised = np.pad(np.convolve(signal, [1, -PRE_EMPHASIS])[: len(signal)], FRAME_LENGTH)
    windows = copy_as_float32(sliding_window_view(emphasised, WINDOW_LENGTH)[::FRAME_LENGTH])
    filters, residuals = zip(
        *(compute_lpc(window[None], 2 * FORMANT_COUNT) for window in windows), strict=True
    )
    return np.column_stack(
        [_estimate_f0(np.concatenate(residuals)), _find_formants(np.array(filters))]
    )


def _estimate_f0(residuals: Float32Array) -> np.ndarray:
    """An unvoiced frame repeats the last F0."""
    length = fft.next_fast_len(WINDOW_LENGTH + int(PERIODS[-1]), real=True)
    power = abs(fft.rfft(residuals, length)[:, : HARMONICS_HZ * length // SAMPLE_RATE]) ** 2
    lags = fft.irfft(power, length)
    voiced = lags[:, PERIODS].max(axis=1) > VOICING_THRESHOLD * lags[:, 0]
    latest = np.maximum.accumulate(np.where(voiced, np.arange(len(voiced)), voiced.argmax()))
    return SAMPLE_RATE / PERIODS[lags[:, PERIODS].argmax(axis=1)][latest]


def _find_formants(filters: np.ndarray) -> np.ndarray:
    """The roots of equation 1, lowest first. Where some are real, half the rate fills the gap."""
    roots = np.linalg.eigvals(companion(filters))
    angles = np.sort(np.where(roots.imag > 0, np.angle(roots), np.pi))
    return angles[:, :FORMANT_COUNT] * SAMPLE_RATE / (2 * np.pi)
