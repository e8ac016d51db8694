"""The spatial pathway as Abolfazlian and Karlsen published it: their equations 2 and 3.

The listener itself correlates fine structure instead, in correlation.py.
"""

import numpy as np
from scipy.signal import butter, lfilter

from ....dsp.arrays import Float32Array, copy_as_float32, zeros_float32
from ....dsp.cochlea import Cochlea, CochleaSettings
from ....dsp.jit.compiler import realtime_helper, realtime_kernel

SAMPLE_RATE = 22_050
FRAME_LENGTH = 331  # N: 15 ms
DELAY_COUNT = 13  # T
TIME_CONSTANT = 28  # tau, in samples
LAGS = np.arange(1 - DELAY_COUNT, DELAY_COUNT)  # samples by which the left ear leads
BANDS = CochleaSettings(channels=24, highest_hz=7500)
ENVELOPE_HZ = 800
SQUARINGS = 5
MAX_EXPONENT = np.float32(20)  # exp(-20) is negligible beside 1.1, and not yet denormal


def compute_envelopes(binaural: Float32Array) -> Float32Array:
    """(ear, band, frame, sample) of a whole signal at `SAMPLE_RATE`."""
    subband_signals = Cochlea(SAMPLE_RATE, settings=BANDS).process(
        binaural[: len(binaural) // FRAME_LENGTH * FRAME_LENGTH]
    )
    rectified = np.maximum(copy_as_float32(np.moveaxis(subband_signals[:, 0], 0, -1)), 0)
    envelopes = lfilter(*copy_as_float32(butter(1, ENVELOPE_HZ, fs=SAMPLE_RATE)), rectified)
    return envelopes.reshape(2, BANDS.channels, -1, FRAME_LENGTH)


def compute_correlations(envelopes: Float32Array) -> Float32Array:
    """(band, frame, LAGS), with M fitted to the level as the mean square of left less right.

    The printed equation covers sounds on the left. Exchanging the ears covers the right,
    and lag zero takes the greater of its two values.
    """
    left, right = envelopes.reshape(2, -1, FRAME_LENGTH)
    scale = np.float32(np.mean(np.square(left - right)) + 1e-30)
    weights = copy_as_float32(np.exp(-np.arange(FRAME_LENGTH)[::-1] / TIME_CONSTANT))
    leftward, rightward = zeros_float32(2, len(left), DELAY_COUNT)
    _correlate(left, right, weights, scale, leftward)
    _correlate(right, left, weights, scale, rightward)
    leftward[:, 0] = np.maximum(leftward[:, 0], rightward[:, 0])
    return np.hstack([rightward[:, :0:-1], leftward]).reshape(*envelopes.shape[1:3], len(LAGS))


@realtime_kernel
def _correlate(
    first: Float32Array,
    second: Float32Array,
    weights: Float32Array,
    scale: np.float32,
    phi: Float32Array,
) -> None:
    for frame in range(len(first)):
        for delay in range(DELAY_COUNT):
            x, y, g, total = first[frame], second[frame, delay:], weights[delay:], np.float32(0)
            for n in range(len(y)):
                s = x[n] - y[n]
                level = np.float32(1.1) - _approximate_exp(min(s * s / scale, MAX_EXPONENT))
                total += x[n] * y[n] * g[n] * (level if s > 0 else -level if s < 0 else s)
            phi[frame, delay] = total


@realtime_helper
def _approximate_exp(u: np.float32) -> np.float32:
    """exp(-u) to within 0.0003, in a form that vectorises."""
    part = u * np.float32(0.5**SQUARINGS)
    value = np.float32(1) - part + np.float32(0.5) * part * part
    for _ in range(SQUARINGS):
        value *= value
    return value
