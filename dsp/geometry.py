"""The microphones' relative transfer function (IPD and ILD) for each direction of arrival."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import scipy  # loads each submodule at first use

from .arrays import Float32Array, copy_as_float32, zeros_float32
from .constants import AZIMUTHS, BIN_COUNT, BIN_HZ
from .spatial.hrir import SPEED_OF_SOUND, HrirSet, make_panned_pair

DIRECT_SOUND_MS = 5  # the rest of a measured response is the room
ONSET_RATIO = 0.2  # of a response's peak
MIN_VALID_HZ = 300  # measurement loudspeakers emit little below this
MAX_ITD_MS = 4
SMOOTHING_BINS = 9
# About -10 dB: above the crosstalk of lapel microphones, so that it sets the IPD and the ILD.
SPLIT_CROSSFEED = 0.3
SPLIT_SIDE_DEG = 45.0

type Layout = Literal["head", "spaced", "panned", "split"]


@dataclass(frozen=True, eq=False)
class Geometry:
    """Interaural phase and level differences, both positive for a source on the left.

    Attributes:
        name: What `Scene.geometry` shows.
        phase: The unwrapped IPD in radians, shape (len(AZIMUTHS), len(BIN_HZ)).
        level: The ILD in dB, of the same shape.
        layout: The kind of microphone pair. "split" is one talker in each channel.
    """

    name: str
    phase: Float32Array
    level: Float32Array
    layout: Layout = "head"

    @property
    def is_coincident(self) -> bool:
        """Whether every direction reaches both channels at the same time."""
        return self.layout in ("panned", "split")

    @property
    def crossfeed(self) -> float:
        """The `ChannelCorrection.crossfeed` that the tables assume."""
        return SPLIT_CROSSFEED if self.layout == "split" else 0.0

    @cached_property
    def itds_s(self) -> np.ndarray:
        """The ITD of each azimuth: the least-squares slope of the IPD over frequency."""
        return (self.phase * BIN_HZ).sum(axis=1) / (2 * np.pi * np.square(BIN_HZ).sum())

    def snap_azimuth(self, azimuth: float) -> float:
        """In "split", move a lateral azimuth to +-90 degrees: crosstalk biases its estimate."""
        is_one_channel = self.layout == "split" and abs(azimuth) > SPLIT_SIDE_DEG
        return math.copysign(AZIMUTHS[-1], azimuth) if is_one_channel else azimuth

    @classmethod
    def from_hrirs(cls, name: str, head: HrirSet) -> Geometry:
        """Measure the direct sound of each response, and interpolate between directions."""
        left, right = _compute_direct_spectra(head)
        phase = _unwrap_ipd(left * right.conj())
        left_power, right_power = (_smooth_spectra(abs(ear) ** 2) + 1e-12 for ear in (left, right))
        level = 10 * np.log10(left_power / right_power)
        weights = np.transpose(
            [np.interp(AZIMUTHS, head.azimuths, row, period=360) for row in np.eye(len(left))]
        )
        return cls(name, copy_as_float32(weights @ phase), copy_as_float32(weights @ level))

    @classmethod
    def from_spacing(cls, spacing_m: float) -> Geometry:
        """Two omnidirectional microphones in the far field."""
        itds_s = spacing_m * np.sin(np.radians(AZIMUTHS)) / SPEED_OF_SOUND
        phase = copy_as_float32(2 * np.pi * np.outer(itds_s, BIN_HZ))
        return cls(f"spaced:{spacing_m:g}", phase, np.zeros_like(phase), "spaced")

    @classmethod
    def from_panning(cls, layout: Literal["panned", "split"]) -> Geometry:
        """A constant-power pan law. For "split", as it is after the crossfeed."""
        pan_law = make_panned_pair(sample_rate=1)
        left, right = pan_law.impulse_responses[pan_law.find_nearest(AZIMUTHS), 0].T
        crossfeed = SPLIT_CROSSFEED if layout == "split" else 0.0
        ilds_db = 20 * np.log10((left + crossfeed * right) / (right + crossfeed * left))
        level = copy_as_float32(np.outer(ilds_db, np.ones(BIN_COUNT)))
        return cls(layout, zeros_float32(*level.shape), level, layout)


def _compute_direct_spectra(head: HrirSet) -> np.ndarray:
    """Shape (ear, azimuth, len(BIN_HZ))."""
    envelopes = np.abs(head.impulse_responses).max(axis=2)
    onsets = (envelopes > ONSET_RATIO * envelopes.max(axis=1, keepdims=True)).argmax(axis=1)
    times_s = np.arange(envelopes.shape[1]) / head.sample_rate
    since_onset_ms = 1000 * (times_s - times_s[onsets, None])
    window = np.clip(DIRECT_SOUND_MS - since_onset_ms, 0, 1)
    taps = np.flatnonzero(window.any(axis=0))
    basis = np.exp(-2j * np.pi * np.outer(times_s[taps], BIN_HZ))
    return np.moveaxis((head.impulse_responses * window[..., None])[:, taps], 2, 0) @ basis


def _unwrap_ipd(cross_spectra: np.ndarray) -> np.ndarray:
    """Take the turn of each bin's IPD that is nearest to a pure delay.

    Unwrapping along frequency would add a turn at a notch, or in the noise below MIN_VALID_HZ.
    """
    trend = 2 * np.pi * np.outer(_estimate_itds(cross_spectra), BIN_HZ)
    residual = np.angle(_smooth_spectra(cross_spectra * np.exp(-1j * trend)))
    return trend + residual * np.minimum(BIN_HZ / MIN_VALID_HZ, 1) ** 2


def _estimate_itds(cross_spectra: np.ndarray) -> np.ndarray:
    """The left ear's lead in seconds, at the peak of each GCC-PHAT function."""
    # Weighted towards the low bins, whose IPD is free of pinna effects.
    weights = (BIN_HZ > MIN_VALID_HZ) / np.sqrt(BIN_HZ + 1)
    lags_s = np.fft.fftfreq(16 * BIN_COUNT, BIN_HZ[1])
    whitened = weights * cross_spectra / (abs(cross_spectra) + 1e-20)
    correlation = np.fft.fft(whitened, len(lags_s)).real
    correlation[:, abs(lags_s) > MAX_ITD_MS / 1000] = -np.inf
    return lags_s[correlation.argmax(axis=1)]


def _smooth_spectra(spectra: np.ndarray) -> np.ndarray:
    return scipy.ndimage.uniform_filter1d(spectra, SMOOTHING_BINS, mode="nearest")
