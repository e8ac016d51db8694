"""Trains an extractor by truncated backpropagation through time, on parallel scenes."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor

from ....dsp.constants import ANALYSIS_SAMPLE_RATE
from ....dsp.errors import InputError
from ....dsp.extraction.stft_config import LOW_LATENCY_STFT, TRACK_STFT, StftConfig
from ...extractor_model import load_extractor_model, make_metadata
from ..corpus import Corpus
from ..device import DeviceConfig
from ..loop import Run, StaticLoss, train
from ..simulator import REVERBERANT, Conditions
from .dataset import CHUNK_COUNT, sample_examples
from .loss import compute_loss
from .network import ExtractorNetwork, NetworkSizes
from .pipeline import ExtractorPipeline
from .replay_buffer import ReplayBuffer
from .validation import Validator

# In use, state runs on for hours, and a new target starts from a zero state at any time.
KEEP_LSTM_PROBABILITY, KEEP_COVARIANCE_PROBABILITY = 0.5, 0.25  # at the start of a scene
RESET_LSTM_PROBABILITY = 0.02  # at any other chunk


class BatchConfig(NamedTuple):
    """Counts of examples."""

    batch_size: int
    loader_batch_size: int
    initial_count: int  # in the replay buffer before the first step
    capacity: int


CPU_BATCHES = BatchConfig(batch_size=16, loader_batch_size=2, initial_count=32, capacity=64)
GPU_BATCHES = BatchConfig(batch_size=128, loader_batch_size=32, initial_count=512, capacity=4096)


@dataclass(frozen=True)
class ExtractorConfig:
    stft_config: StftConfig
    sizes: NetworkSizes
    conditions: Conditions = REVERBERANT
    spectral_weight: float = 0.4


SMALL_EXTRACTOR = ExtractorConfig(LOW_LATENCY_STFT, NetworkSizes(48, 96, 8))
LARGE_EXTRACTOR = ExtractorConfig(LOW_LATENCY_STFT, NetworkSizes(96, 192, 16))
TRACK_EXTRACTOR = ExtractorConfig(TRACK_STFT, NetworkSizes(32, 64, 8))


def train_extractor(corpus_root: Path, run: Run, config: ExtractorConfig) -> Path:
    """Return the model file, in float16. `run.initial_weights` may be of a narrower network."""
    corpus = Corpus.load(corpus_root, run.cache_directory)
    validation_corpus = Corpus.load(corpus_root, run.cache_directory, validation=True)
    metadata = make_metadata(config.stft_config, asdict(config.sizes))

    def create_loss(network: ExtractorNetwork, rng: np.random.Generator) -> StaticLoss:
        streams = _SceneStreams(network, corpus, config, run.device_config, rng)
        return StaticLoss(streams.load_examples, streams.compute_next_loss)

    network = train(
        replace(run, initial_weights=None),
        partial(_build_network, config.sizes, run.initial_weights),
        create_loss,
        Validator(validation_corpus, config.stft_config).describe_gains,
        metadata,
    )
    path = run.directory / "model.safetensors"
    save_file({name: w.cpu().half() for name, w in network.state_dict().items()}, path, metadata)
    return path


def _build_network(sizes: NetworkSizes, initial_weights: Path | None) -> ExtractorNetwork:
    network = ExtractorNetwork(sizes)
    if initial_weights:
        model = load_extractor_model(initial_weights)
        if any(model.sizes[name] > size for name, size in asdict(sizes).items()):
            raise InputError(
                f"{initial_weights} is too wide: {model.sizes} exceeds {asdict(sizes)}"
            )
        network.load_narrower({name: torch.tensor(w) for name, w in model.weights.items()})
    return network


class _SceneStreams:
    """A batch of scenes at staggered positions. Each step advances all of them by one chunk."""

    def __init__(
        self,
        network: ExtractorNetwork,
        corpus: Corpus,
        config: ExtractorConfig,
        device_config: DeviceConfig,
        rng: np.random.Generator,
    ) -> None:
        self._spectral_weight, self._has_gpu = config.spectral_weight, device_config.has_gpu
        batches = GPU_BATCHES if self._has_gpu else CPU_BATCHES
        self._pipeline = ExtractorPipeline(network, config.stft_config, batches.batch_size)
        if self._has_gpu:
            self._pipeline.compile()
        hop_length = config.stft_config.get_hop_length(ANALYSIS_SAMPLE_RATE)
        sample = partial(sample_examples, corpus, config.conditions, hop_length)
        loader = device_config.create_loader(sample, rng, batches.loader_batch_size)
        self._buffer = ReplayBuffer(loader, batches.capacity, self._pipeline.history_length)
        while self._buffer.written_count < batches.initial_count:
            self._buffer.refill(wait=True)
        self._scene_indices = self._buffer.sample_indices(batches.batch_size)
        self._chunk_indices = (
            torch.arange(batches.batch_size, device=device_config.device) % CHUNK_COUNT
        )

    def load_examples(self, _progress: float) -> None:
        self._buffer.refill(wait=not self._has_gpu)  # waiting keeps a CPU run reproducible

    def compute_next_loss(self) -> Tensor:
        self._advance()
        batch = self._buffer.get_chunks(self._scene_indices, self._chunk_indices)
        estimate = self._pipeline.process_chunk(batch.mixture, batch.tables, batch.azimuths)
        target = batch.target[..., : estimate.shape[2]]
        return compute_loss(estimate, target, batch.floors, self._spectral_weight)

    def _advance(self) -> None:
        """Move to the next chunk; a stream that has finished its scene samples another."""
        is_start = self._chunk_indices.add_(1).remainder_(CHUNK_COUNT) == 0
        sampled_indices = self._buffer.sample_indices(len(is_start))
        self._scene_indices.copy_(torch.where(is_start, sampled_indices, self._scene_indices))
        lstm_draws, covariance_draws = torch.rand(2, len(is_start), 1, 1, device=is_start.device)
        is_start = is_start[:, None, None]
        keeps_lstm = torch.where(
            is_start, lstm_draws < KEEP_LSTM_PROBABILITY, lstm_draws > RESET_LSTM_PROBABILITY
        )
        for state in self._pipeline.lstm_states:
            state *= keeps_lstm
        self._pipeline.mean_covariance *= ~is_start | (
            covariance_draws < KEEP_COVARIANCE_PROBABILITY
        )
