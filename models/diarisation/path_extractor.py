"""Extracts sources along azimuth paths that are known in advance."""

import numpy as np

from ...dsp.arrays import Float32Array, zeros_float32
from ...dsp.constants import MAX_TALKER_COUNT
from ...dsp.extraction.bank import ExtractorBank
from ...dsp.extraction.network import prepare_network
from ...dsp.geometry import Geometry
from ..extractor_model import ExtractorModel
from ..talker_detector import STEP_S


class PathExtractor:
    """Runs an extractor bank on one thread, and removes its latency.

    Args:
        model: The extractor's weights and STFT configuration.
        sample_rate: In Hz, from 16,000 to 96,000.
        geometry: The IPD and ILD of each direction.
    """

    def __init__(self, model: ExtractorModel, sample_rate: int, geometry: Geometry) -> None:
        self._bank = ExtractorBank(sample_rate, model.stft_config, prepare_network(model.weights))
        self._step_length, self._geometry = STEP_S * sample_rate, geometry

    def extract(self, signal: Float32Array, paths: Float32Array) -> Float32Array:
        """Return the image of each source, (source, sample, 2), aligned with `signal`.

        The recurrent state is kept between calls, so an earlier call can settle it.

        Args:
            signal: Shape (sample, 2).
            paths: Shape (source, step): the azimuth in degrees in each step of STEP_S, or NaN
                where the source is absent. The last step is held to the end of `signal`.
        """
        hop, latency = self._bank.hop_length, self._bank.delay
        padded = np.pad(signal, ((0, latency + -(len(signal) + latency) % hop), (0, 0)))
        images = zeros_float32(len(paths), *padded.shape)
        block_length = round(self._step_length / hop) * hop
        for start in range(0, len(padded), block_length):
            azimuths = paths[:, min(round(start / self._step_length), paths.shape[1] - 1)]
            present = np.flatnonzero(~np.isnan(azimuths))[:MAX_TALKER_COUNT]
            block = slice(start, start + block_length)
            images[present, block] = self._bank.process(
                padded[block], azimuths[present].tolist(), self._geometry
            )
        return images[:, latency:][:, : len(signal)]
