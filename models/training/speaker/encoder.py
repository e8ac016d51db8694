"""Everything in the shipped speaker file, as one torch module, and its ONNX export."""

from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ....dsp.constants import ANALYSIS_SAMPLE_RATE
from ...speaker.features import (
    BLOCK_FRAME_COUNT,
    FIRST_HIGH_BAND,
    HOP_LENGTH,
    MAX_NARROWBAND_RATIO,
    MEL_BAND_COUNT,
    WINDOW_LENGTH,
)
from ..onnx_export import export_onnx, read_config, restore_weights
from .network import NetworkConfig, SpeakerEmbeddingNetwork
from .spectral_statistics import STATISTIC_COUNT, SpectralStatistics

FILE_VERSION = 1
LDA_SIZE = 160
PART_WEIGHTS = (0.55, 0.45)  # of the network and of the LDA, in the cosine between two embeddings


class EncodedBlocks(NamedTuple):
    embeddings: Tensor  # (block, track, embedding), assuming full bandwidth
    features: Tensor  # (block, track, feature): the input of the narrowband regression
    weights: Tensor  # (block, track, 1)
    context: Tensor  # (track, output_size), after the last block


class EncoderModule(nn.Module):
    """One step of the network and of the projections, and the cohort for score normalisation.

    Attributes:
        lda: From the spectral statistics to the second part of the embedding.
        narrowband: For speech of telephone bandwidth, a regression from the hidden layer and the
            statistics to the embedding that the same speech would have at full bandwidth.
        cohort_embeddings: Of training speakers, (speaker, embedding).
    """

    def __init__(self, network: SpeakerEmbeddingNetwork, cohort_size: int) -> None:
        super().__init__()
        embedding_size = network.config.output_size + LDA_SIZE
        self.network, self.statistics = network, SpectralStatistics()
        self.lda = nn.Linear(STATISTIC_COUNT, LDA_SIZE)
        self.narrowband = nn.Linear(network.config.hidden_size + STATISTIC_COUNT, embedding_size)
        self.cohort_embeddings = nn.Buffer(torch.zeros(cohort_size, embedding_size))

    def forward(
        self, amplitudes: Tensor, long_term_mean: Tensor, context: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return one block's embedding for each track, the next context, and the cohort."""
        encoded = self.encode_blocks(amplitudes[None], long_term_mean[None], context)
        high_mean = long_term_mean[:, FIRST_HIGH_BAND:].mean(dim=1, keepdim=True)
        is_narrowband = high_mean < MAX_NARROWBAND_RATIO * long_term_mean.mean(dim=1, keepdim=True)
        embeddings = torch.where(
            is_narrowband, self.narrowband(encoded.features[0]), encoded.embeddings[0]
        )
        return encoded.weights[0] * embeddings, encoded.context, self.cohort_embeddings.clone()

    def encode_blocks(
        self, amplitudes: Tensor, long_term_mean: Tensor, context: Tensor
    ) -> EncodedBlocks:
        """The arguments are those of `SpeakerEmbeddingNetwork.forward`."""
        outputs, hidden, context = self.network(amplitudes, long_term_mean, context)
        statistics, weights = self.statistics(amplitudes, long_term_mean)
        embeddings = torch.cat([outputs, self.lda(statistics)], dim=-1)
        return EncodedBlocks(embeddings, torch.cat([hidden, statistics], dim=-1), weights, context)


def export_encoder(encoder: EncoderModule, path: Path) -> None:
    """Write the file that `models.speaker.embedding.SpeakerEncoder` runs."""
    output_size = encoder.network.config.output_size
    inputs = {
        "amplitudes": torch.ones(2, BLOCK_FRAME_COUNT, MEL_BAND_COUNT),
        "long_term_mean": torch.ones(2, MEL_BAND_COUNT),
        "context": torch.zeros(2, output_size),
    }
    config = {
        "version": FILE_VERSION,
        "sample_rate": ANALYSIS_SAMPLE_RATE,
        "window_length": WINDOW_LENGTH,
        "hop_length": HOP_LENGTH,
        "network": asdict(encoder.network.config),
        "part_sizes": [output_size, encoder.lda.out_features],
        "part_weights": PART_WEIGHTS,
        "cohort_size": len(encoder.cohort_embeddings),
    }
    export_onnx(
        encoder.cpu(),
        inputs,
        ["embedding", "next_context", "cohort"],
        path,
        config,
        dynamic_axes=dict.fromkeys(inputs, (0,)),
        store_float16=True,
    )


def restore_encoder(path: Path) -> EncoderModule:
    """Rebuild the torch module from a file that `export_encoder` wrote."""
    config = read_config(path)
    network = SpeakerEmbeddingNetwork(NetworkConfig(**config["network"]))
    encoder = EncoderModule(network, config["cohort_size"])
    restore_weights(encoder, path)
    return encoder.eval()
