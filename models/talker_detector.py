"""The talker detector, the paper's "filtering network": which directions with votes hold speech.

The network is defined and trained in `training/talker_detector`, and runs here from its ONNX file.
"""

from functools import cache
from pathlib import Path

import numpy as np

from ..assets import TALKER_DETECTOR
from ..dsp.arrays import Float32Array, copy_as_float32, zeros_float32
from ..dsp.constants import AZIMUTHS, BIN_HZ
from ..dsp.correlation import WEIGHTINGS
from ..dsp.geometry import Geometry
from ..dsp.votes import CUE_SETS
from .onnx_session import load_onnx_model

STEP_S = 0.064
BAND_COUNT = 10  # that the cochlear channels are pooled into
TYPICAL_ROOT_VOTES = 0.125  # the square root of a band's votes for one azimuth in one step
GEOMETRY_FEATURE_COUNT = 6
FEATURE_COUNT = len(WEIGHTINGS) * len(CUE_SETS) * BAND_COUNT + GEOMETRY_FEATURE_COUNT
PRESENT, SPEAKING = OUTPUTS = (0, 1)

_load_cached_model = cache(load_onnx_model)


class TalkerDetector:
    """Runs an exported Jordan network on one stream of features.

    Args:
        path: An ONNX file written by `cocktail train filtering`.
    """

    _averages: Float32Array
    _context: Float32Array

    def __init__(self, path: Path = TALKER_DETECTOR) -> None:
        self._session = _load_cached_model(path).session
        self.reset()

    def process(self, features: Float32Array) -> Float32Array:
        """Advance by one step of `STEP_S`.

        Args:
            features: Shape (azimuth, FEATURE_COUNT), from `DetectorFeatures.compute`.

        Returns:
            Shape (2, azimuth): the probability that a talker is present, and is speaking now.
        """
        probabilities, self._averages, self._context = self._session.run(
            None, {"features": features, "averages": self._averages, "context": self._context}
        )
        return probabilities

    def reset(self) -> None:
        """Clear the recurrent state."""
        _, averages, context = self._session.get_inputs()
        self._averages = zeros_float32(*averages.shape)
        self._context = zeros_float32(*context.shape)


class DetectorFeatures:
    """The detector's input for each azimuth: its votes in each band, and the geometry there."""

    def __init__(self, geometry: Geometry, channel_count: int) -> None:
        bands = np.arange(channel_count) * BAND_COUNT // channel_count
        self._pooling = copy_as_float32(np.eye(BAND_COUNT)[bands] * BAND_COUNT / channel_count)
        self._geometry_features = _compute_geometry_features(geometry)

    def compute(self, votes: Float32Array) -> Float32Array:
        """Shape (azimuth, FEATURE_COUNT), from the output of `Voting.process` for one step."""
        pooled = (np.sqrt(votes @ self._pooling) / TYPICAL_ROOT_VOTES - 1).transpose(2, 0, 1, 3)
        return np.concatenate([pooled.reshape(len(AZIMUTHS), -1), self._geometry_features], axis=1)


def _compute_geometry_features(geometry: Geometry) -> Float32Array:
    """The laterality of each azimuth, its ILD, and the slopes of the IPD and ILD around it."""
    ipd = geometry.phase[:, BIN_HZ.searchsorted(1000)]
    low_ild, high_ild = np.tanh(geometry.level[:, BIN_HZ.searchsorted([250, 3000])].T / 10)
    laterality = AZIMUTHS / AZIMUTHS[-1]
    slopes = [np.gradient(ipd), 5 * np.gradient(low_ild), 5 * np.gradient(high_ild)]
    return copy_as_float32(np.abs([laterality, laterality**4, low_ild, *slopes]).T)
