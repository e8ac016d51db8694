"""The output volume: a smoothed gain that falls quickly and rises slowly."""

from typing import NamedTuple

import numpy as np

from ..arrays import Float32Array, copy_as_float32
from ..jit.compiler import realtime_helper

FADE_IN_S = 1.0  # from silence: enough time to remove the earphones
RAMP_DOWN_TIME_CONSTANT_S = 0.01  # the shortest that does not click
SETTLED_ERROR = 1e-4  # a float32 one-pole filter stalls before it reaches its target


class GainRamp(NamedTuple):
    """Each array holds one value. Gains are linear."""

    volume: Float32Array  # any thread may set it
    restart: np.ndarray  # any thread may set it, to fade in from silence
    ducking: Float32Array  # a further factor, set by the feedback controller
    gain: Float32Array  # owned by the audio thread
    ramp_up_step: float  # per frame, as a fraction of the target gain
    ramp_down_coefficient: float  # one-pole coefficient, per frame


def prepare_gain_ramp(sample_rate: int) -> GainRamp:
    """At unity gain, where the samples are unchanged."""
    return GainRamp(
        volume=copy_as_float32([1]),
        restart=np.zeros(1, np.bool_),
        ducking=copy_as_float32([1]),
        gain=copy_as_float32([1]),
        ramp_up_step=1 / (FADE_IN_S * sample_rate),
        ramp_down_coefficient=float(np.exp(-1 / (RAMP_DOWN_TIME_CONSTANT_S * sample_rate))),
    )


@realtime_helper
def apply_gain_ramp(ramp: GainRamp, block: Float32Array) -> None:
    """Scale (frame_count, 2) in place."""
    if ramp.restart[0]:
        ramp.restart[0], ramp.gain[0] = False, 0
    target, gain = ramp.volume[0] * ramp.ducking[0], ramp.gain[0]
    if gain == target == 1:
        return
    for n in range(len(block)):
        excess = gain - target
        if excess > SETTLED_ERROR * (1 + target):
            gain = np.float32(target + excess * ramp.ramp_down_coefficient)
        else:
            gain = min(np.float32(gain + target * ramp.ramp_up_step), target)
        block[n, 0] *= gain
        block[n, 1] *= gain
    ramp.gain[0] = gain
