"""Smoothed 2x2 gain matrices, through which the channel check acts on the audio chain."""

from typing import NamedTuple

import numpy as np

from ..arrays import Float32Array, copy_as_float32
from ..jit.compiler import realtime_helper

TIME_CONSTANT_S = 0.015
SETTLED_ERROR = np.float32(1e-3)  # -60 dB: the final step to the target is inaudible


class ChannelMixer(NamedTuple):
    """Both matrices have shape (output channel, input channel)."""

    target: Float32Array  # written by the analysis thread; smoothing hides a torn read
    current: Float32Array  # owned by the audio thread
    smoothing: np.float32  # one-pole coefficient, per frame


class ChannelMixers(NamedTuple):
    headroom: ChannelMixer  # before the input is clamped
    correction: ChannelMixer  # before the extractor
    restoration: ChannelMixer  # after the extractor


def prepare_channel_mixers(sample_rate: int) -> ChannelMixers:
    """All three start as the identity."""
    smoothing = np.float32(-np.expm1(-1 / (TIME_CONSTANT_S * sample_rate)))
    return ChannelMixers._make(
        ChannelMixer(copy_as_float32(np.eye(2)), copy_as_float32(np.eye(2)), smoothing)
        for _ in ChannelMixers._fields
    )


@realtime_helper
def apply_channel_mixer(mixer: ChannelMixer, block: Float32Array) -> None:
    """Mix `block`, of shape (frame_count, 2), in place."""
    gains = mixer.current
    is_settled = _approach_target(mixer, np.float32(0))
    if is_settled and gains[0, 0] == gains[1, 1] == 1 and gains[0, 1] == gains[1, 0] == 0:
        return
    for n in range(len(block)):
        if not is_settled:
            is_settled = _approach_target(mixer, mixer.smoothing)
        left, right = block[n, 0], block[n, 1]
        block[n, 0] = gains[0, 0] * left + gains[0, 1] * right
        block[n, 1] = gains[1, 0] * left + gains[1, 1] * right


@realtime_helper
def _approach_target(mixer: ChannelMixer, fraction: np.float32) -> bool:
    """Move `current` by `fraction` of its distance to `target`. Return True once it is there."""
    current, target = mixer.current.reshape(4), mixer.target.reshape(4)
    error = np.float32(0)
    for index in range(4):
        current[index] += fraction * (target[index] - current[index])
        error += abs(target[index] - current[index])
    is_settled = error <= SETTLED_ERROR * abs(target[0])
    if is_settled:
        for index in range(4):
            current[index] = target[index]
    return is_settled
