"""Variations of heads, measured rooms and microphone pairs, for data augmentation."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.signal import lfilter

from ...dsp.arrays import Float32Array, copy_as_float32
from ...dsp.constants import ANALYSIS_SAMPLE_RATE
from ...dsp.spatial.hrir import HrirSet, make_panned_pair, make_spaced_pair
from ...dsp.spatial.spatialiser import Spatialiser
from ...dsp.spatial.sphere import make_sphere_hrirs

SPHERE_RADII_M = (0.08, 0.086, 0.092, 0.098, 0.105)
SPHERE_MICROPHONE_AZIMUTHS_DEG = (90.0, 98.0, 106.0)  # hearing aids sit behind the interaural axis
ROOM_SCALES = (0.9, 0.95, 1.0, 1.0, 1.05, 1.1)
DIRECT_PATH_S = 0.0025  # after a BRIR's peak; the rest is reverberation
MAX_DECAY_EXTENSION_S = 0.3  # later, a slower decay would amplify the measurement's noise floor


@dataclass(frozen=True)
class VariedRoomSpatialiser(Spatialiser):
    """A measured room with another direct-to-reverberant ratio (DRR) and a longer RT60."""

    reverb_gain_db: float = 0.0
    decay_reduction_db_per_s: float = 0.0

    def make_response(self, azimuth: float) -> Float32Array:
        response = super().make_response(azimuth)
        peak_index = np.abs(response).sum(axis=1).argmax()
        times_s = (np.arange(len(response)) - peak_index) / self.head.sample_rate
        gains_db = self.reverb_gain_db * np.clip(times_s / DIRECT_PATH_S - 1, 0, 1)
        gains_db += self.decay_reduction_db_per_s * np.clip(times_s, 0, MAX_DECAY_EXTENSION_S)
        return response * copy_as_float32(10 ** (gains_db / 20))[:, None]


@cache
def get_sphere_head(radius_m: float, microphone_azimuth_deg: float) -> HrirSet:
    """A head with no pinnae, which stands in for behind-the-ear microphones."""
    azimuths_deg = microphone_azimuth_deg, -microphone_azimuth_deg
    return make_sphere_hrirs(ANALYSIS_SAMPLE_RATE, radius_m, azimuths_deg).equalise()


@cache
def get_spaced_pair(spacing_m: float) -> HrirSet:
    return make_spaced_pair(ANALYSIS_SAMPLE_RATE, spacing_m)


@cache
def get_scaled_room(room: HrirSet, scale: float) -> HrirSet:
    """The responses of a room and a head that are `scale` times as large."""
    return replace(room, sample_rate=round(room.sample_rate / scale)).resample(room.sample_rate)


@cache
def get_mirror_image(hrirs: HrirSet) -> HrirSet:
    """Left and right exchanged."""
    responses = copy_as_float32(hrirs.impulse_responses[::-1, :, ::-1])
    return HrirSet(-hrirs.azimuths[::-1], responses, hrirs.sample_rate)


def make_pair_with_crosstalk(crosstalk_gain: float) -> HrirSet:
    """Amplitude panning in which a hard-panned source has this gain in the far channel."""
    pair = make_panned_pair(ANALYSIS_SAMPLE_RATE)
    gains = pair.impulse_responses
    return replace(pair, impulse_responses=np.where(gains > gains.min(), gains, crosstalk_gain))


def apply_one_pole_lowpass(samples: Float32Array, pole: float) -> Float32Array:
    return copy_as_float32(lfilter([1 - pole], [1, -pole], samples))
