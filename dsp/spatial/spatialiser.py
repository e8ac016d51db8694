"""Binaural synthesis of mono signals, shared by `cocktail mix`, the demo and training."""

from dataclasses import dataclass, field

import numpy as np
from scipy.signal import oaconvolve

from ..arrays import Float32Array
from .hrir import HrirSet
from .room import Room


@dataclass(frozen=True)
class Spatialiser:
    head: HrirSet
    room: Room | None = None  # None uses the head's responses as they were measured
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def make_response(self, azimuth: float) -> Float32Array:
        """(tap, receiver). A simulated room's response is sampled anew at each call."""
        if self.room:
            return self.room.simulate_response(self.head, azimuth, self.rng)
        return self.head.get_response(azimuth)

    def spatialise(self, signal: Float32Array, azimuth: float) -> Float32Array:
        """(frame_count, receiver): `signal` from `azimuth` degrees, truncated to its own length."""
        return oaconvolve(signal[None], self.make_response(azimuth).T, axes=1)[:, : len(signal)].T

    def render_diffuse(self, signal: Float32Array, frame_count: int) -> Float32Array:
        """(frame_count, receiver): `signal` as a diffuse field, looped if it is shorter."""
        count, indices = self.head.receiver_count, np.arange(frame_count)
        offsets = np.arange(count) * len(signal) // count
        uncorrelated = [np.take(signal, indices + offset, mode="wrap") for offset in offsets]
        return self.head.mix_diffuse_field(np.stack(uncorrelated, axis=1))


def compute_rms(samples: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(samples))))


def scale_to_level(samples: Float32Array, level_db: float) -> Float32Array:
    """Scale to an RMS level in dB relative to full scale. Silence stays silent."""
    return samples * np.float32(10 ** (level_db / 20) / (compute_rms(samples) + 1e-20))
