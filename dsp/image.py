"""The stabilised auditory image (SAI): strobed temporal integration of neural activity."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .arrays import Float32Array, Int64Array, copy_as_float32, zeros_float32
from .jit.compiler import realtime_kernel
from .jit.memory import copy_vector

CHUNK_LENGTH = 128  # samples that are integrated at a time, so that they stay in the L1 cache
# The activity at -240 dBFS. Smaller values count as silence, so that none becomes denormal.
DENORMAL_FLOOR = np.float32(1e-6)


@dataclass(frozen=True)
class ImageSettings:
    width_ms: float = 35.0  # the longest time interval
    half_life_ms: float = 30.0  # of the image
    taper_per_ms: float = 0.025  # the fraction by which the image falls along the interval axis
    threshold_fall_per_ms: float = 0.05  # the fraction by which the strobe threshold decays


class _StrobeState(NamedTuple):
    threshold_decay: np.float32  # for each sample
    levels: Float32Array  # (threshold, second-last sample, last sample; channel)
    strobe_mask: np.ndarray  # scratch: (sample, channel)


class _IntegratorState(NamedTuple):
    decay: Float32Array  # the image's decay after each number of samples
    history: Float32Array  # (channel, sample), newest first
    sums: Float32Array  # (channel, interval): the image before its taper
    delay_line: Float32Array  # scratch: one channel's chunk and then its history, newest first
    strobe_lags: Int64Array  # scratch: that channel's strobes, as indices into `delay_line`


class AuditoryImage:
    """Turns periodic neural activity into a static pattern of time intervals in each channel.

    A strobe is a peak above a decaying threshold. Each strobe adds the activity that preceded it to
    the image (Patterson, Anderson and Allerhand, 1994).

    Args:
        rate: The sample rate of the neural activity, in Hz.
        channels: Its channel count.
        settings: The image's width and time constants.

    Attributes:
        intervals: The image's time-interval axis, in seconds, ascending.
    """

    def __init__(self, rate: float, channels: int, settings: ImageSettings | None = None) -> None:
        settings, sample_ms = settings or ImageSettings(), 1000 / rate
        interval_count = round(settings.width_ms / sample_ms)
        half_lives = np.arange(CHUNK_LENGTH + 1) * sample_ms / settings.half_life_ms
        self.intervals = np.arange(1, interval_count + 1) / rate
        self._taper = copy_as_float32((1 - settings.taper_per_ms) ** (1000 * self.intervals))
        self._strobes = _StrobeState(
            threshold_decay=np.float32((1 - settings.threshold_fall_per_ms) ** sample_ms),
            levels=zeros_float32(3, channels),
            strobe_mask=np.zeros((CHUNK_LENGTH, channels), np.int8),
        )
        self._integrator = _IntegratorState(
            decay=copy_as_float32(0.5**half_lives),
            history=zeros_float32(channels, interval_count + 1),
            sums=zeros_float32(channels, interval_count),
            delay_line=zeros_float32(CHUNK_LENGTH + interval_count + 1),
            strobe_lags=np.zeros(CHUNK_LENGTH, np.int64),
        )

    @property
    def image(self) -> Float32Array:
        """A new array, (channel, interval), proportional to the square root of the amplitude."""
        return self._integrator.sums * self._taper

    def process(self, activity: Float32Array) -> None:
        """Add the next block to `image`.

        Args:
            activity: (sample, channel), from `NeuralActivity.process`.
        """
        channel_count = len(self._integrator.sums)
        if activity.shape[1:] != (channel_count,):
            raise ValueError(f"activity must be (sample, {channel_count}), got {activity.shape}")
        for start in range(0, len(activity), CHUNK_LENGTH):
            chunk = activity[start : start + CHUNK_LENGTH]
            _find_strobes(self._strobes, chunk)
            _integrate(self._integrator, chunk, self._strobes.strobe_mask)

    def reset(self) -> None:
        """Return to the state after construction."""
        for state in (self._strobes.levels, self._integrator.history, self._integrator.sums):
            state.fill(0)


@realtime_kernel
def _find_strobes(state: _StrobeState, activity: Float32Array) -> None:
    """Flag the sample after each strobe: a peak is known only once the activity has fallen."""
    decay, levels, strobe_mask = state
    thresholds, second_last, last = levels[0], levels[1], levels[2]
    for time in range(len(activity)):
        for channel in range(len(thresholds)):
            peak, current = last[channel], activity[time, channel]
            threshold = max(decay * thresholds[channel], DENORMAL_FLOOR)
            is_strobe = (peak > threshold) & (peak > second_last[channel]) & (peak >= current)
            thresholds[channel] = peak if is_strobe else threshold
            strobe_mask[time, channel] = is_strobe
            second_last[channel], last[channel] = peak, current


@realtime_kernel
def _integrate(state: _IntegratorState, activity: Float32Array, strobe_mask: np.ndarray) -> None:
    decay, history, sums, delay_line, strobe_lags = state
    length = len(activity)
    for channel in range(len(sums)):
        strobe_count, row = 0, sums[channel]
        for lag in range(length):
            time = np.uintp(length - 1 - lag)
            delay_line[lag], strobe_lags[np.uintp(strobe_count)] = activity[time, channel], lag
            strobe_count += strobe_mask[time, channel]  # a branch would mispredict at each strobe
        copy_vector(history[channel], delay_line[length:])
        copy_vector(delay_line[: history.shape[1]], history[channel])
        remaining = decay[length]
        for index in range(len(row)):
            row[index] = remaining * row[index] if row[index] > DENORMAL_FLOOR else np.float32(0)
        for lag in strobe_lags[:strobe_count]:
            weight, preceding = decay[lag], delay_line[lag + 2 :]
            for index in range(len(row)):
                row[index] += weight * preceding[index]
