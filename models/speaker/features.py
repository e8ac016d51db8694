"""The speaker encoder's input: mel spectrograms, in blocks of 512 ms."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...dsp.arrays import Float32Array, copy_as_float32
from ...dsp.constants import ANALYSIS_SAMPLE_RATE

WINDOW_LENGTH = 512  # long enough to resolve the harmonics of a low voice
HOP_LENGTH = WINDOW_LENGTH // 2
MEL_BAND_COUNT = 80
MEL_RANGE_HZ = (60, 7400)  # the centres of the first and last bands
BLOCK_FRAME_COUNT = 32  # STFT frames in one step of the network
BLOCK_LENGTH = BLOCK_FRAME_COUNT * HOP_LENGTH
WINDOW = copy_as_float32(np.hanning(WINDOW_LENGTH + 1)[:-1])  # periodic Hann
# Speech at 8 kHz has no energy from this band, at 4.8 kHz. In wideband speech, the bands from
# there have at least 0.01 of the mean amplitude.
FIRST_HIGH_BAND, MAX_NARROWBAND_RATIO = 66, 3e-3


def compute_mel_amplitudes(audio: Float32Array) -> Float32Array:
    """Compute a mel spectrogram, summing the channels' powers.

    Summing powers rather than samples avoids comb filtering by the interaural time difference.

    Args:
        audio: Shape (..., sample_count, channel_count), at 16 kHz.

    Returns:
        Amplitudes of shape (..., frame_count, MEL_BAND_COUNT).
    """
    frames = sliding_window_view(audio, WINDOW_LENGTH, axis=-2)[..., ::HOP_LENGTH, :, :]
    # With the default `norm`, numpy computes in float64, which takes eight times as long.
    spectra = np.fft.rfft(np.multiply(frames, WINDOW, order="C"), norm="ortho")
    power = (np.square(spectra.real) + np.square(spectra.imag)).sum(axis=-2)
    # vecdot, unlike matmul, never wakes the BLAS thread pool.
    return np.sqrt(np.vecdot(power[..., None, :], create_mel_filterbank()))


def is_narrowband(speech: Float32Array) -> bool:
    """Return whether `speech`, (sample_count, channel_count) at 16 kHz, has telephone bandwidth."""
    mean = compute_mel_amplitudes(speech).mean(axis=0)
    return bool(mean[FIRST_HIGH_BAND:].mean() < MAX_NARROWBAND_RATIO * mean.mean())


@cache
def create_mel_filterbank(frequency_scale: float = 1.0) -> Float32Array:
    """Return triangular weights (band, bin), for a spectrum stretched by `frequency_scale`."""
    lowest, highest = _convert_to_mel(MEL_RANGE_HZ)
    centres, spacing = np.linspace(lowest, highest, MEL_BAND_COUNT, retstep=True)
    bins_hz = frequency_scale * np.fft.rfftfreq(WINDOW_LENGTH, 1 / ANALYSIS_SAMPLE_RATE)
    distances = abs(_convert_to_mel(bins_hz) - centres[:, None]) / spacing
    return copy_as_float32(np.maximum(1 - distances, 0))


def _convert_to_mel(frequencies_hz: np.typing.ArrayLike) -> np.ndarray:
    return np.log1p(np.asarray(frequencies_hz) / 700)
