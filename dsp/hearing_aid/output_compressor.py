"""Output compression (AGC-O) for each ear, which keeps amplified speech out of the peak limiter.

It has a slow and a fast gain, and applies the lower one. The slow gain follows the level of running
speech without flattening its modulations. The fast gain handles a transient, and then recovers.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Float32Array
from ..jit.compiler import realtime_helper

HEADROOM_DB = 3.0  # between the threshold and the ceiling, for overshoot during the attack
FAST_ATTACK_S = 0.0005
FAST_RELEASE_S = 0.1
SLOW_ATTACK_DB_PER_S = 400  # while samples exceed the threshold: it settles where 1% do
SLOW_RELEASE_DB_PER_S = 4

PEAK, FAST, SLOW = range(3)


class OutputCompressor(NamedTuple):
    threshold: float  # a linear peak amplitude
    fast_attack: float  # one-pole coefficients, per frame
    fast_release: float
    slow_attack: float  # factors, per frame
    slow_release: float
    envelopes: np.ndarray  # (ear, 3): PEAK, FAST and SLOW, relative to the threshold; at least 1


def prepare_output_compressor(sample_rate: int, ceiling_dbfs: float) -> OutputCompressor:
    return OutputCompressor(
        threshold=10 ** ((ceiling_dbfs - HEADROOM_DB) / 20),
        fast_attack=float(np.exp(-1 / (FAST_ATTACK_S * sample_rate))),
        fast_release=float(np.exp(-1 / (FAST_RELEASE_S * sample_rate))),
        slow_attack=10 ** (SLOW_ATTACK_DB_PER_S / 20 / sample_rate),
        slow_release=10 ** (-SLOW_RELEASE_DB_PER_S / 20 / sample_rate),
        envelopes=np.ones((2, 3)),
    )


@realtime_helper
def apply_output_compressor(compressor: OutputCompressor, block: Float32Array) -> None:
    """Compress (frame_count, 2) in place. Samples are unchanged while under the threshold."""
    for ear in range(2):
        envelopes = compressor.envelopes[ear]
        peak, fast, slow = envelopes[PEAK], envelopes[FAST], envelopes[SLOW]
        for n in range(len(block)):
            level = abs(block[n, ear]) / compressor.threshold
            peak = max(level, peak * compressor.fast_release, 1.0)
            slow *= compressor.slow_attack if level > slow else compressor.slow_release
            slow = max(slow, 1.0)
            target = max(peak, slow)
            fast = target + (fast - target) * compressor.fast_attack
            block[n, ear] /= fast
        envelopes[PEAK], envelopes[FAST], envelopes[SLOW] = peak, fast, slow
