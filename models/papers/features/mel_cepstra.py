"""LPC mel-cepstra, in the format of the auditory spectrogram that they are compared with."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from ....dsp.arrays import Float32Array, copy_as_float32
from ....dsp.lpc import compute_lpc
from ....dsp.spectrogram import STEP

WINDOW = 256  # 16 ms
ORDER = 20  # of the prediction, and the number of cepstra
PRE_EMPHASIS = 0.97
WARPING = 0.42  # the all-pass coefficient that comes nearest to the mel scale at 16 kHz
POINTS = 256  # at which the warped spectrum is sampled


def compute_mel_cepstra(signal: Float32Array) -> Float32Array:
    """(frame, c1 to c20) of a whole signal at the analysis rate. Each frame ends with a step."""
    emphasised = np.convolve(signal, [1, -PRE_EMPHASIS])[: len(signal)]
    frames = sliding_window_view(np.pad(emphasised, (WINDOW - STEP, 0)), WINDOW)[::STEP]
    # Between zeros, the covariance method is the autocorrelation method.
    padded = np.pad(copy_as_float32(frames * np.hamming(WINDOW)), ((0, 0), (ORDER, ORDER)))
    return compute_warped_cepstra(
        np.array([compute_lpc(frame[None], ORDER)[0] for frame in padded])
    )


def compute_warped_cepstra(coefficients: np.ndarray, warping: float = WARPING) -> Float32Array:
    """Of 1/A(z) for each row of coefficients, after the bilinear transformation of z."""
    warped = np.exp(-1j * np.pi * (np.arange(POINTS) + 0.5) / POINTS)
    delay = (warped + warping) / (1 + warping * warped)
    gains = copy_as_float32(abs(coefficients @ delay ** np.arange(coefficients.shape[1])[:, None]))
    return copy_as_float32(fft.dct(-np.log(gains))[:, 1 : ORDER + 1] / POINTS)
