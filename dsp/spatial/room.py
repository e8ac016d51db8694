"""Simulated binaural room impulse responses (BRIRs).

Each is the direct path, a shoebox's early reflections by the image-source method (Allen and
Berkley, 1979), and an exponentially decaying diffuse tail.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.signal import butter, lfilter

from ..arrays import Float32Array, copy_as_float32
from .hrir import SPEED_OF_SOUND, HrirSet

# Each image source, as the number of walls crossed along each axis, up to second order.
IMAGE_SOURCES = np.array(
    [image for image in itertools.product(range(-2, 3), repeat=3) if sum(np.abs(image)) in (1, 2)]
)
REFLECTION_COEFFICIENT = 0.7
TAIL_ONSET_S = (0.004, 0.03)  # the tail builds up between these times after the direct path
TAIL_DEPTH_DB = 45
TREBLE_HZ = 2500
DIRECTIVITY_HZ = 500  # below it a mouth is omnidirectional, so the room gets more of the bass
WALL_CLEARANCE_M = 0.3


@dataclass(frozen=True)
class Room:
    reverb_s: float  # RT60
    direct_to_reverberant_db: float = 6.0  # DRR, for a source straight ahead
    early_fraction: float = 0.4  # of the reverberant energy
    treble_decay: float = 0.7  # the treble's RT60, relative to `reverb_s`
    bass_lift: float = 0.6  # of the reverberation, in amplitude
    size_m: tuple[float, float, float] = (6.5, 5.0, 2.9)
    head_position: tuple[float, float, float] = (0.37, 0.44, 0.45)  # as fractions of `size_m`
    head_yaw_deg: float = 12.0  # from the first axis
    distance_m: float = 1.5

    def simulate_response(
        self, head: HrirSet, azimuth: float, rng: np.random.Generator
    ) -> Float32Array:
        """The BRIR, (tap, receiver), of a source at `azimuth` degrees."""
        direct = head.get_response(azimuth)
        tail_s = TAIL_ONSET_S[1] + self.reverb_s * TAIL_DEPTH_DB / 60
        length = len(direct) + int(head.sample_rate * tail_s)
        direct_index = int(np.abs(direct).sum(axis=1).argmax())
        early = _normalise(self._simulate_reflections(head, azimuth, length, rng))
        late = _normalise(self._simulate_tail(head, direct_index, length, rng))
        reverb = np.sqrt(self.early_fraction) * early + np.sqrt(1 - self.early_fraction) * late
        reverb += self.bass_lift * _apply_lowpass(reverb, DIRECTIVITY_HZ, head.sample_rate)
        # The frontal response sets the scale, since reverberant energy is independent of azimuth.
        scale = np.linalg.norm(head.get_response(0)) * 10 ** (-self.direct_to_reverberant_db / 20)
        response = scale * reverb
        response[: len(direct)] += direct
        return copy_as_float32(response)

    def _simulate_reflections(
        self, head: HrirSet, azimuth: float, length: int, rng: np.random.Generator
    ) -> np.ndarray:
        size = np.array(self.size_m)
        origin, bearing = size * self.head_position, np.radians(self.head_yaw_deg + azimuth)
        source = origin + self.distance_m * np.array([np.cos(bearing), np.sin(bearing), 0])
        source = np.clip(source, WALL_CLEARANCE_M, size - WALL_CLEARANCE_M)
        paths = IMAGE_SOURCES * size + np.where(IMAGE_SOURCES % 2, size - source, source) - origin
        distances = np.linalg.norm(paths, axis=1)
        # An elevated reflection moves to the horizontal plane, along its cone of confusion.
        bearings = np.arctan2(paths[:, 1], paths[:, 0]) - np.radians(self.head_yaw_deg)
        lateral_sines = np.sin(bearings) * np.hypot(paths[:, 0], paths[:, 1]) / distances
        lateral_deg = np.degrees(np.arcsin(lateral_sines))
        indices = head.find_nearest(np.where(np.cos(bearings) > 0, lateral_deg, 180 - lateral_deg))
        delays_s = (distances - np.linalg.norm(source - origin)) / SPEED_OF_SOUND
        orders = np.abs(IMAGE_SOURCES).sum(axis=1)
        gains = rng.uniform(0.4, 1, len(paths)) * REFLECTION_COEFFICIENT**orders / distances
        reflections = np.zeros((length, head.receiver_count))
        for index, delay_s, gain in zip(indices, delays_s, gains, strict=True):
            span = reflections[int(delay_s * head.sample_rate) :][: head.impulse_responses.shape[1]]
            span += gain * head.impulse_responses[index, : len(span)]
        return reflections

    def _simulate_tail(
        self, head: HrirSet, direct_index: int, length: int, rng: np.random.Generator
    ) -> np.ndarray:
        times_s = np.maximum(np.arange(length) - direct_index, 0)[:, None] / head.sample_rate
        noise = rng.standard_normal((length, head.receiver_count), np.float32)
        noise = head.mix_diffuse_field(noise)
        bass = _apply_lowpass(noise, TREBLE_HZ, head.sample_rate)
        decay = -np.log(1000) * times_s / self.reverb_s
        tail = bass * np.exp(decay) + (noise - bass) * np.exp(decay / self.treble_decay)
        return tail * np.interp(times_s, TAIL_ONSET_S, (0, 1))


def _apply_lowpass(samples: np.ndarray, cutoff_hz: float, sample_rate: int) -> np.ndarray:
    return lfilter(*butter(1, cutoff_hz, fs=sample_rate), samples, axis=0)


def _normalise(response: np.ndarray) -> np.ndarray:
    return response / (np.linalg.norm(response) + 1e-20)
