"""Adds low-level probe noise to the output on request, to test for a feedback loop.

No passive statistic distinguishes a periodic source from feedback. Only feedback returns the probe.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Float32Array, Int64Array, copy_as_float32, zeros_float32
from ..jit.compiler import realtime_helper

ENVELOPE_TIME_CONSTANT_S = 0.01
SEQUENCE_LENGTH = 1 << 17  # longer than any analysed recording


class FeedbackProbe(NamedTuple):
    sequence: Float32Array  # white noise, indexed by the output position modulo its length
    position: Int64Array  # one value: the output ring's write position
    stop_position: Int64Array  # one value, set by the controller: the probe is on before it
    level: Float32Array  # one value, set by the controller: relative to each ear's short-term RMS
    smoothing: float  # one-pole coefficient, per frame
    powers: np.ndarray  # (ear,)


def prepare_feedback_probe(sample_rate: int, position: Int64Array) -> FeedbackProbe:
    sequence = copy_as_float32(np.random.default_rng(0).choice([-1, 1], SEQUENCE_LENGTH))
    smoothing = 1 / (ENVELOPE_TIME_CONSTANT_S * sample_rate)
    stop_position, level = np.zeros(1, np.int64), zeros_float32(1)
    return FeedbackProbe(sequence, position, stop_position, level, smoothing, np.zeros(2))


@realtime_helper
def apply_feedback_probe(probe: FeedbackProbe, block: Float32Array) -> None:
    """Add the probe to (frame_count, 2) in place, if it is on."""
    position, powers = probe.position[0], probe.powers
    if position >= probe.stop_position[0]:
        powers.fill(0.0)
        return
    for n in range(len(block)):
        noise = probe.level[0] * probe.sequence[(position + n) % SEQUENCE_LENGTH]
        for ear in range(2):
            powers[ear] += probe.smoothing * (block[n, ear] ** 2 - powers[ear])
            block[n, ear] += noise * np.sqrt(powers[ear])
