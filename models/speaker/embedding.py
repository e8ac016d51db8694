"""Speaker embeddings from the exported Jordan network: of a recording, or block by block.

The network is defined in `models/training/speaker`. It is loaded on first use.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from ...assets import SPEAKER_NETWORK
from ...dsp.arrays import Float32Array, copy_as_float32, zeros_float32
from ..onnx_session import load_onnx_model
from .features import BLOCK_FRAME_COUNT, MEL_BAND_COUNT, compute_mel_amplitudes

MEAN_DECAY = 0.95  # per block: a talker's long-term spectrum spans about 10 s of speech
EPSILON = np.float32(1e-12)
STEP_OUTPUTS = ["embedding", "next_context"]


class EncoderState:
    """One track's recurrent state: the context units, and its long-term mean spectrum."""

    def __init__(self, context_size: int) -> None:
        self.context = zeros_float32(context_size)
        self._mean, self._weight = zeros_float32(MEL_BAND_COUNT), 0.0

    def update_mean(self, amplitudes: Float32Array) -> Float32Array:
        """Add a block of mel amplitudes, (frame, band), and return the long-term mean."""
        self._weight = MEAN_DECAY * self._weight + 1
        self._mean = self._mean + (amplitudes.mean(axis=0) - self._mean) / self._weight
        return self._mean


class SpeakerEncoder:
    """Runs an exported speaker file. It holds no state, so threads may share it.

    An embedding has two parts: the network's output, and a linear discriminant analysis (LDA) of
    spectral statistics. Block embeddings are not normalised: their length is their reliability,
    and their sum is the embedding of the blocks together.

    Attributes:
        cohort: Unit embeddings of training speakers, (speaker, size), for score normalisation.
    """

    def __init__(self, path: Path) -> None:
        self._session, config = load_onnx_model(path)
        self._part_sizes, self._part_weights = config["part_sizes"], config["part_weights"]
        self._context_size = config["network"]["output_size"]
        silence = zeros_float32(1, BLOCK_FRAME_COUNT, MEL_BAND_COUNT)
        (cohort,) = self._run(["cohort"], silence, silence[:, 0], self.create_state().context[None])
        self.cohort = self.normalise(cohort)

    def create_state(self) -> EncoderState:
        return EncoderState(self._context_size)

    def embed_blocks(
        self, amplitudes: Float32Array, states: Sequence[EncoderState]
    ) -> Float32Array:
        """Advance each track by one block.

        Args:
            amplitudes: Mel amplitudes, (track, BLOCK_FRAME_COUNT, MEL_BAND_COUNT).
            states: One for each track, updated in place.

        Returns:
            Block embeddings, (track, size).
        """
        means = [state.update_mean(block) for state, block in zip(states, amplitudes, strict=True)]
        contexts = np.stack([state.context for state in states])
        embeddings, contexts = self._run(STEP_OUTPUTS, amplitudes, np.stack(means), contexts)
        for state, context in zip(states, contexts, strict=True):
            state.context = context
        return embeddings

    def embed_recording(self, amplitudes: Float32Array, hop_frame_count: int) -> Float32Array:
        """Map one speaker's mel amplitudes, (frame, band), to block embeddings, (block, size)."""
        mean, context = amplitudes.mean(axis=0, keepdims=True), self.create_state().context[None]
        embeddings = []
        for start in range(0, len(amplitudes) - BLOCK_FRAME_COUNT + 1, hop_frame_count):
            block = amplitudes[None, start : start + BLOCK_FRAME_COUNT]
            embedding, context = self._run(STEP_OUTPUTS, block, mean, context)
            embeddings.append(embedding)
        return np.concatenate(embeddings)

    def normalise(self, embeddings: Float32Array) -> Float32Array:
        """Scale (..., size) to unit length, with each part at its weight in the cosine."""
        parts = np.split(embeddings, np.cumsum(self._part_sizes[:-1]), axis=-1)
        scaled = [
            weight**0.5 * part / (np.linalg.norm(part, axis=-1, keepdims=True) + EPSILON)
            for part, weight in zip(parts, self._part_weights, strict=True)
        ]
        return copy_as_float32(np.concatenate(scaled, axis=-1))

    def _run(
        self,
        output_names: list[str],
        amplitudes: Float32Array,
        long_term_mean: Float32Array,
        context: Float32Array,
    ) -> list[Float32Array]:
        inputs = {"amplitudes": amplitudes, "long_term_mean": long_term_mean, "context": context}
        return self._session.run(output_names, inputs)


@cache
def load_encoder() -> SpeakerEncoder:
    """Return the shipped encoder."""
    return SpeakerEncoder(SPEAKER_NETWORK)


def compute_embedding(speech: Float32Array) -> Float32Array:
    """Return the unit speaker embedding of a recording.

    Args:
        speech: Shape (sample_count, channel_count), at 16 kHz: a second or more, without pauses.
    """
    encoder = load_encoder()
    blocks = encoder.embed_recording(compute_mel_amplitudes(speech), BLOCK_FRAME_COUNT // 2)
    return encoder.normalise(blocks.sum(axis=0))
