"""Fits what follows a trained network: the LDA, the narrowband regression and the cohort."""

import torch
from torch import Tensor

from .augmentation import Degradations
from .dataset import SPEEDS, SpeakerDataset, split_into_blocks
from .encoder import LDA_SIZE, EncoderModule
from .network import SpeakerEmbeddingNetwork
from .projections import fit_lda, fit_ridge_regression

COHORT_SIZE = 600  # the speakers with the most speech
WIDEBAND = Degradations(interference=0.35, telephone=0)


@torch.no_grad()
def fit_back_end(
    network: SpeakerEmbeddingNetwork,
    dataset: SpeakerDataset,
    clips_per_speed: int,
    clips_per_class: int,
) -> EncoderModule:
    """Return the complete encoder.

    Args:
        network: Trained, and on the dataset's device.
        dataset: The training speakers.
        clips_per_speed: Sets the batch size.
        clips_per_class: The mean number of clips of each class that each fit uses.
    """
    speakers = dataset.bank.lengths.argsort(descending=True, stable=True)[:COHORT_SIZE]
    encoder = EncoderModule(network, len(speakers)).to(speakers.device).eval()
    batch_size = clips_per_speed * len(SPEEDS)
    batches = range(0, clips_per_class * dataset.class_count, batch_size)

    def sample_statistics() -> tuple[Tensor, Tensor]:
        amplitudes, classes = dataset.sample_batch(clips_per_speed, WIDEBAND)
        return _pool_blocks(*encoder.statistics(*split_into_blocks(amplitudes))), classes

    def sample_narrowband_pairs() -> tuple[Tensor, Tensor]:
        wideband, _ = dataset.sample_batch(clips_per_speed, WIDEBAND)
        narrowband = dataset.augmenter.limit_bandwidth(wideband, telephone_probability=1)
        return _encode_clips(encoder, narrowband)[1], _encode_clips(encoder, wideband)[0]

    def embed_speakers(indices: Tensor) -> Tensor:
        amplitudes = dataset.augmenter.degrade(dataset.bank.sample_spectra(indices), WIDEBAND)
        return _encode_clips(encoder, amplitudes)[0]

    lda = fit_lda(*_concatenate([sample_statistics() for _ in batches]), LDA_SIZE)
    encoder.lda.load_state_dict(lda.state_dict())
    regression = fit_ridge_regression(*_concatenate([sample_narrowband_pairs() for _ in batches]))
    encoder.narrowband.load_state_dict(regression.state_dict())
    # The class centres would serve less well: the margin spreads them more evenly than speakers.
    for _ in range(clips_per_class):
        embeddings = torch.cat([embed_speakers(batch) for batch in speakers.split(batch_size)])
        encoder.cohort_embeddings.add_(embeddings / clips_per_class)
    return encoder


def _encode_clips(encoder: EncoderModule, amplitudes: Tensor) -> tuple[Tensor, Tensor]:
    """Return each clip's mean embedding and mean features."""
    context = amplitudes.new_zeros(len(amplitudes), encoder.network.config.output_size)
    embeddings, features, weights, _ = encoder.encode_blocks(
        *split_into_blocks(amplitudes), context
    )
    return _pool_blocks(embeddings, weights), _pool_blocks(features, weights)


def _pool_blocks(values: Tensor, weights: Tensor) -> Tensor:
    return (weights * values).sum(dim=0) / weights.sum(dim=0)


def _concatenate(batches: list[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    inputs, targets = zip(*batches, strict=True)
    return torch.cat(inputs).cpu(), torch.cat(targets).cpu()
