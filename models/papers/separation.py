"""The paper's filtering network, from a mixture to each position's F0 and formants."""

from typing import NamedTuple, Self

import numpy as np

from ...dsp.arrays import Float32Array, copy_as_float32
from .features.envelope_correlation import FRAME_LENGTH, SAMPLE_RATE
from .features.extraction import extract_talkers
from .features.f0_formants import RangeScaler, compute_frequencies
from .jordan_network import Feedback, JordanNetwork, NetworkConfig
from .report import AS_PUBLISHED, REPAIRED
from .stimuli import POSITIONS_DEG, assign_positions, make_mixtures

NETWORKS = {
    AS_PUBLISHED: NetworkConfig(48, 4500, Feedback.OUTPUTS, use_minibatches=True),
    REPAIRED: NetworkConfig(48, 4500, Feedback.OUTPUTS, use_minibatches=True, has_shortcut=True),
}
OCCUPANCY_THRESHOLD = 0.25  # of a position's mean output: about 0.5 with a speaker, and 0 without


class SeparationData(NamedTuple):
    """One room's mixtures. The frequencies are scaled to the range from 0 to 1."""

    mixed: Float32Array  # (mixture, frame, 24)
    # (mixture, position, frame, 25): after the extractor, and last the fraction of amplitude kept
    extracted: Float32Array
    targets: Float32Array  # (mixture, position, frame, 24), with zeros for an empty position

    @classmethod
    def from_recordings(cls, recordings: Float32Array, scaler: RangeScaler) -> Self:
        mixed, extracted = [], []
        for mixture in make_mixtures(recordings):
            talkers = extract_talkers(mixture, POSITIONS_DEG, SAMPLE_RATE)
            kept = _compute_amplitudes(talkers) / _compute_amplitudes(mixture)
            mixed.append(scaler.scale(compute_frequencies(mixture)))
            extracted.append(np.dstack([scaler.scale(compute_frequencies(talkers)), kept]))
        targets = list(assign_positions(scaler.scale(compute_frequencies(recordings))))
        return cls(*map(copy_as_float32, (mixed, extracted, targets)))


class Separator:
    """As published, one network sees the mixture and gives all three positions.

    Repaired, it sees one position at a time, after the extractor has been steered there.
    """

    def __init__(self, data: SeparationData, variant: str, rng: np.random.Generator) -> None:
        self._is_steered = variant == REPAIRED
        by_position = data.targets.swapaxes(0, 1)
        targets = np.concatenate(data.targets) if self._is_steered else np.dstack(list(by_position))
        self.network = JordanNetwork(self._get_inputs(data), targets, NETWORKS[variant], rng)

    def separate(self, data: SeparationData) -> Float32Array:
        """An estimate of `data.targets`."""
        outputs = self.network.predict(self._get_inputs(data))
        if self._is_steered:
            return outputs.reshape(data.targets.shape)
        return np.stack(np.split(outputs, len(POSITIONS_DEG), axis=2), axis=1)

    def _get_inputs(self, data: SeparationData) -> Float32Array:
        return np.concatenate(data.extracted) if self._is_steered else data.mixed


def detect_occupancy(separated: Float32Array) -> np.ndarray:
    """(mixture, position): whether a speaker is there."""
    return separated.mean(axis=(2, 3)) > OCCUPANCY_THRESHOLD


def _compute_amplitudes(binaural: Float32Array) -> Float32Array:
    """(..., sample, ear) to each frame's norm."""
    frames = binaural.reshape(*binaural.shape[:-2], -1, 2 * FRAME_LENGTH)
    return np.linalg.norm(frames, axis=-1) + np.float32(1e-9)
