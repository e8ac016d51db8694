"""A fixed frequency response for each ear, as a minimum-phase FIR filter with no bulk delay."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from ..arrays import Float32Array, Int64Array, copy_as_float32, zeros_float32
from ..jit.compiler import realtime_helper

FILTER_MS = 8  # two periods of 250 Hz, the lowest prescribed frequency
PROTOTYPE_MS = 64  # the linear-phase prototype; its window sets the frequency resolution
CEPSTRUM_LENGTH = 1 << 15  # long enough to avoid cepstral aliasing


class Equaliser(NamedTuple):
    taps: Float32Array  # (ear, tap)
    history: Float32Array  # (ear, twice the taps): a ring buffer written twice, so no read wraps
    position: Int64Array  # one value: the newest sample's index in `history`; older ones follow


def prepare_equaliser(
    sample_rate: int, compute_gains_db: Callable[[np.ndarray], np.ndarray]
) -> Equaliser:
    """`compute_gains_db` maps frequencies in Hz to gains shaped (ear, frequency)."""
    frequencies = np.fft.rfftfreq(CEPSTRUM_LENGTH, 1 / sample_rate)
    frequencies[-1] = sample_rate / 2  # exactly, as `firwin2` requires
    prototype_length, length = (
        sample_rate * PROTOTYPE_MS // 1000 | 1,
        sample_rate * FILTER_MS // 1000,
    )
    fade = np.sin(np.pi / 2 * np.minimum(np.linspace(2, 0, length), 1)) ** 2
    taps = []
    for gains in 10 ** (compute_gains_db(frequencies) / 20):
        prototype = scipy.signal.firwin2(
            prototype_length, frequencies, gains, window="hann", fs=sample_rate
        )
        response = scipy.signal.minimum_phase(prototype, n_fft=CEPSTRUM_LENGTH, half=False)
        taps.append(fade * response[:length])
    return Equaliser(copy_as_float32(taps), zeros_float32(2, 2 * length), np.zeros(1, np.int64))


@realtime_helper
def apply_equaliser(equaliser: Equaliser, block: Float32Array) -> None:
    """Filter (frame_count, 2) in place."""
    length, position = equaliser.taps.shape[1], equaliser.position[0]
    for n in range(len(block)):
        position = position - 1 if position else length - 1
        for ear in range(2):
            taps, history = equaliser.taps[ear], equaliser.history[ear][position:]
            total = np.float32(0)
            history[0] = history[length] = block[n, ear]
            for tap in range(length):
                total += taps[tap] * history[tap]
            block[n, ear] = total
    equaliser.position[0] = position
