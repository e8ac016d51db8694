"""Prescriptions for a hearing loss: NAL-RP insertion gains, and compression ratios.

NAL-RP is from Byrne, Parkinson and Newall (1991), "Modified hearing aid selection procedures for
severe/profound hearing losses".
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

NAL_RP_HZ = (250, 500, 1000, 1500, 2000, 3000, 6000)
NAL_RP_OFFSETS_DB = (-17, -8, 1, 1, -1, -2, -2)
AVERAGED_HZ = (500, 1000, 2000)
SEVERE_SUM_DB = 180  # of the thresholds at AVERAGED_HZ; above it the gain grows faster
PROFOUND_CORRECTIONS_DB = {  # at NAL_RP_HZ, by the threshold at 2 kHz in dB HL
    90: (0, 0, 0, 0, 0, 0, 0),
    95: (4, 3, 0, -1, -2, -2, -2),
    100: (6, 4, 0, -2, -3, -3, -3),
    105: (8, 5, 0, -3, -5, -5, -5),
    110: (11, 7, 0, -3, -6, -6, -6),
    115: (13, 8, 0, -4, -8, -8, -8),
    120: (15, 9, 0, -5, -9, -9, -9),
}

# A loss of 60 dB leaves half of the ear's 120 dB dynamic range, and so gets a ratio of 2.
LOSS_PER_RATIO_DB = 60
MAX_COMPRESSION_RATIO = 2.5  # higher ratios flatten the modulations of speech


@dataclass(frozen=True)
class Audiogram:
    """Pure-tone thresholds in dB HL. `math.inf` means no response at the audiometer's limit."""

    frequencies: tuple[float, ...]  # Hz, ascending
    left: tuple[float, ...]
    right: tuple[float, ...]
    notes: tuple[str, ...] = field(default=(), compare=False)  # the file reader's warnings

    def interpolate_thresholds(self, frequencies: ArrayLike) -> np.ndarray:
        """(ear, frequency), from the finite thresholds alone. An ear with none gives 0."""
        rows = []
        for thresholds in np.array([self.left, self.right]):
            is_finite = np.isfinite(thresholds)
            known_hz = np.compress(is_finite, self.frequencies) if is_finite.any() else [1]
            known_db = thresholds[is_finite] if is_finite.any() else [0]
            rows += [*interpolate(frequencies, known_hz, [known_db])]
        return np.array(rows)

    def find_no_response(self, frequencies: ArrayLike) -> np.ndarray:
        """(ear, frequency): True where the nearest tested frequency had no response."""
        return interpolate(frequencies, self.frequencies, np.isinf([self.left, self.right])) > 0.5


def compute_nal_rp_gains(audiogram: Audiogram, frequencies: ArrayLike) -> np.ndarray:
    """Insertion gains in dB, shaped (ear, frequency).

    The gains at 250 and 6000 Hz extend below and above those frequencies. A frequency with no
    response gets no gain, and does not raise the gain at any other.
    """
    knots_hz = np.union1d(NAL_RP_HZ, np.clip(audiogram.frequencies, NAL_RP_HZ[0], NAL_RP_HZ[-1]))
    total = audiogram.interpolate_thresholds(AVERAGED_HZ).sum(axis=1, keepdims=True)
    overall = 0.05 * np.minimum(total, SEVERE_SUM_DB) + 0.116 * np.maximum(total - SEVERE_SUM_DB, 0)
    at_2_khz = audiogram.interpolate_thresholds([2000])[:, 0]
    corrections = [
        np.interp(at_2_khz, list(PROFOUND_CORRECTIONS_DB), column)
        for column in zip(*PROFOUND_CORRECTIONS_DB.values(), strict=True)
    ]
    offsets = interpolate(knots_hz, NAL_RP_HZ, np.transpose(corrections) + NAL_RP_OFFSETS_DB)
    gains = np.maximum(overall + 0.31 * audiogram.interpolate_thresholds(knots_hz) + offsets, 0)
    gains[audiogram.find_no_response(knots_hz)] = 0
    return interpolate(frequencies, knots_hz, gains)


def compute_compression_ratios(audiogram: Audiogram, frequencies: ArrayLike) -> np.ndarray:
    """(ear, frequency). Normal hearing, and no response, give 1."""
    ratios = 1 + audiogram.interpolate_thresholds(frequencies) / LOSS_PER_RATIO_DB
    ratios[audiogram.find_no_response(frequencies)] = 1
    return np.clip(ratios, 1, MAX_COMPRESSION_RATIO)


def interpolate(frequencies: ArrayLike, known_hz: ArrayLike, curves: ArrayLike) -> np.ndarray:
    """Interpolate each of `curves` linearly against log frequency."""
    octaves = np.log2(np.maximum(frequencies, 1))
    return np.array([np.interp(octaves, np.log2(known_hz), curve) for curve in np.asarray(curves)])
