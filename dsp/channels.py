"""What can be wrong with the two input channels, and the linear correction for it.

Importing this module does not load numba.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from .arrays import Float32Array, copy_as_float32

SILENT_POWER = 1e-10  # -100 dBFS: below any microphone's self-noise
DEAD_CHANNEL_RATIO = 1e-3  # -30 dB: more than the head shadow of a broadband source
NOISY_CHANNEL_RATIO, MAX_NOISE_COHERENCE = 1e-2, 0.01  # or -20 dB of unrelated hiss or hum
MONO_RESIDUAL_RATIO = 1e-4  # -40 dB: closer than two microphones ever agree
MONO_BALANCE_RATIO = 0.5  # 3 dB: a less balanced copy is a panned talker
ANTIPHASE_CORRELATION = -0.5  # below this, a downmix loses more than 6 dB

MAX_VALID_SAMPLE = 2.0**32  # above the scale of every sample format, so corrupt, like NaN
WINDOW_FRAMES = 512
# A peak is a glitch if fewer than PEAK_SUPPORT windows come within GLITCH_RATIO (18 dB) of it.
PEAK_SUPPORT, GLITCH_RATIO = 3, 8.0
# A channel is not dead if this many windows reach -10 dB of the other channel's mean power.
ACTIVE_WINDOW_COUNT, ACTIVE_POWER_RATIO = 32, 0.1

type ChannelFault = Literal["silent", "mono", "one-sided"]
type ChannelWarning = ChannelFault | Literal["inverted", "unbalanced", "overload"]

FAULT_MESSAGES: dict[ChannelFault, str] = {
    "silent": "The input is silent.",
    "mono": "The input is mono: both channels carry the same signal, so talkers have no "
    "direction, and the audio passes unchanged.",
    "one-sided": "The input is one-sided: one channel is dead, so talkers have no direction, "
    "and the audio passes unchanged.",
}


@dataclass(frozen=True)
class ChannelCorrection:
    """A 2x2 mix that makes the channels look like a matched pair of microphones.

    Attributes:
        inverted: Whether one channel has inverted polarity. The right one is inverted back.
        imbalance_db: The gain of the left channel relative to the right.
        crossfeed: The fraction of each channel that is added to the other. It turns one talker
            per channel into a panned mix, in which both have a defined IPD and a finite ILD.
    """

    inverted: bool = False
    imbalance_db: float = 0.0
    crossfeed: float = 0.0

    @property
    def is_identity(self) -> bool:
        return not (self.inverted or self.imbalance_db or self.crossfeed)

    @cached_property
    def input_matrix(self) -> Float32Array:
        """Shape (output channel, input channel), as `apply` uses it."""
        return copy_as_float32(self._level_matrix * [1, -1 if self.inverted else 1])

    @cached_property
    def output_matrix(self) -> Float32Array:
        """Shape (output channel, input channel), as `restore` uses it."""
        return copy_as_float32(np.linalg.inv(self._level_matrix))

    def apply(self, block: Float32Array) -> Float32Array:
        """Correct (frame_count, 2) for localisation and extraction. May return `block` itself."""
        return block if self.is_identity else block @ self.input_matrix.T

    def restore(self, block: Float32Array) -> Float32Array:
        """Undo the balance and the crossfeed, and keep the polarity. May return `block` itself.

        The output thus keeps the levels of the input, even if `imbalance_db` is misestimated.
        """
        return block @ self.output_matrix.T if self.imbalance_db or self.crossfeed else block

    @property
    def _level_matrix(self) -> np.ndarray:
        gains = 10 ** (np.array([-0.5, 0.5]) * self.imbalance_db / 20)
        return np.array([[1, self.crossfeed], [self.crossfeed, 1]]) * gains


@dataclass(frozen=True)
class ChannelState:
    """The result of the channel check.

    Attributes:
        fault: Why the input holds no directions, if so. The audio must then pass unchanged.
        gain: The linear gain, at most 1, that brings the input within full scale.
        correction: What to apply after `gain`.
    """

    fault: ChannelFault | None = None
    gain: float = 1.0
    correction: ChannelCorrection = field(default_factory=ChannelCorrection)

    @property
    def warnings(self) -> dict[ChannelWarning, str]:
        """A message for the user about each finding."""
        messages: dict[ChannelWarning, str] = {}
        if self.fault:
            messages[self.fault] = FAULT_MESSAGES[self.fault]
        if self.correction.inverted:
            messages["inverted"] = (
                "One channel has inverted polarity, so the right channel is inverted to match."
            )
        if (imbalance_db := self.correction.imbalance_db) and not self.fault:
            quieter, louder = ("right", "left") if imbalance_db > 0 else ("left", "right")
            messages["unbalanced"] = (
                f"The {quieter} channel is about {abs(imbalance_db):.0f} dB quieter than the "
                f"{louder}. Localisation and extraction compensate for it."
            )
        if self.gain < 1:
            messages["overload"] = (
                "The samples exceed full scale, which is 1.0, so they are scaled down by "
                f"{-20 * math.log10(self.gain):.1f} dB."
            )
        return messages


class ChannelStatistics:
    """Accumulates the covariance and the peaks of a whole recording, block by block."""

    def __init__(self) -> None:
        self._covariance = np.zeros((2, 2))
        self._frame_count = 0
        self._highest_peaks = np.zeros(0)  # of windows, ascending
        self._highest_powers = np.zeros((ACTIVE_WINDOW_COUNT, 2))  # likewise, for each channel

    def add(self, block: np.ndarray) -> None:
        """Take (frame_count, 2) at any scale. Corrupt samples count as silence."""
        samples = remove_corrupt_samples(block).astype(np.float64)
        self._covariance += samples.T @ samples
        self._frame_count += len(samples)
        starts = np.arange(0, len(samples), WINDOW_FRAMES)
        peaks = np.maximum.reduceat(np.abs(samples).ravel(), 2 * starts)
        self._highest_peaks = np.sort(np.append(self._highest_peaks, peaks))[-PEAK_SUPPORT:]
        powers = np.add.reduceat(samples**2, starts) / WINDOW_FRAMES
        powers = np.sort(np.vstack([self._highest_powers, powers]), axis=0)
        self._highest_powers = powers[-ACTIVE_WINDOW_COUNT:]

    @property
    def state(self) -> ChannelState:
        """The fault and the gain. The correction covers only channels in antiphase."""
        peaks = self._highest_peaks
        peak = peaks[peaks <= GLITCH_RATIO * peaks[:1]].max(initial=1.0)
        (left, cross), (_, right) = self._covariance.tolist()
        fault = diagnose_fault(left, right, cross, self._frame_count)
        active_energy = self._highest_powers[0].min() * self._frame_count
        if fault == "one-sided" and active_energy > ACTIVE_POWER_RATIO * max(left, right):
            fault = None  # its talker speaks rarely
        inverted = fault in (None, "mono") and bool(_find_antiphase(self._covariance).any())
        return ChannelState(fault, float(1 / peak), ChannelCorrection(inverted))


def check_channels(samples: np.ndarray) -> ChannelState:
    """Check a whole (frame_count, 2) array, as `ChannelStatistics` does."""
    statistics = ChannelStatistics()
    statistics.add(samples)
    return statistics.state


def diagnose_fault(
    left: float, right: float, cross: float, frame_count: int
) -> ChannelFault | None:
    """Classify input from the sums of L*L, R*R and L*R over `frame_count` frames."""
    weaker, stronger = sorted((left, right))
    if stronger <= SILENT_POWER * frame_count:
        return "silent"
    squared_correlation = cross**2 / (left * right) if weaker else 0.0
    is_noise = weaker < NOISY_CHANNEL_RATIO * stronger and squared_correlation < MAX_NOISE_COHERENCE
    if weaker < DEAD_CHANNEL_RATIO * stronger or is_noise:
        return "one-sided"
    is_copy = 1 - squared_correlation < MONO_RESIDUAL_RATIO
    return "mono" if is_copy and weaker > MONO_BALANCE_RATIO * stronger else None


def downmix(samples: Float32Array) -> Float32Array:
    """Average (frame_count, channel_count) to mono, after inverting channels in antiphase."""
    covariance = np.einsum("ni,nj->ij", samples, samples, dtype=np.float64)
    weights = np.where(_find_antiphase(covariance), -1, 1) / len(covariance)
    return samples @ copy_as_float32(weights)


def remove_corrupt_samples(samples: np.ndarray) -> Float32Array:
    """Copy `samples`, with zeros for those that are NaN or beyond any format's scale."""
    return np.where(np.abs(samples) <= MAX_VALID_SAMPLE, samples, 0).astype(np.float32, copy=False)


def _find_antiphase(covariance: np.ndarray) -> np.ndarray:
    """Mark each channel that is anticorrelated with the strongest one."""
    amplitudes = np.sqrt(covariance.diagonal())
    strongest = amplitudes.argmax()
    return covariance[strongest] < ANTIPHASE_CORRELATION * amplitudes[strongest] * amplitudes
