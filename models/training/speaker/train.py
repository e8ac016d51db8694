"""Trains the speaker network with an additive margin softmax, then fits its back end.

Wang et al. (2018), "Additive margin softmax for face verification".
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from ..corpus import Corpus
from ..device import has_bfloat16
from ..loop import Run, StaticLoss, train
from .augmentation import Augmenter, Degradations
from .back_end import fit_back_end
from .dataset import (
    NetworkInputs,
    SpeakerDataset,
    sample_training_inputs,
)
from .encoder import export_encoder, restore_encoder
from .network import NetworkConfig, SpeakerEmbeddingNetwork
from .validation import ValidationSet

STEPS, LEARNING_RATE = 60_000, 3e-3
WEIGHT_DECAY = 0.08
MARGIN, LOGIT_SCALE = 0.2, 30
MARGIN_WARM_UP = 0.15  # the fraction of the run over which the margin rises from zero
EXPORT_TIME_S = 60  # of a time limit, reserved for the back end and the export


@dataclass(frozen=True)
class Workload:
    clips_per_speed: int  # in a batch
    response_count: int
    clips_per_recording: int  # in validation
    back_end_clips_per_class: int


GPU_WORKLOAD, CPU_WORKLOAD = Workload(64, 2000, 12, 5), Workload(4, 50, 2, 2)


class SpeakerClassifier(nn.Module):
    """The network, and a centre for each class."""

    def __init__(self, network: SpeakerEmbeddingNetwork, class_count: int) -> None:
        super().__init__()
        self.network = network
        self.centres = nn.Embedding(class_count, network.config.output_size)
        nn.init.normal_(self.centres.weight, std=0.1)

    def forward(self, inputs: NetworkInputs) -> Tensor:
        """Return each clip's embedding."""
        amplitudes = inputs.amplitudes
        context = amplitudes.new_zeros(amplitudes.shape[1], self.centres.embedding_dim)
        with torch.autocast(
            amplitudes.device.type, torch.bfloat16, has_bfloat16(amplitudes), cache_enabled=False
        ):
            outputs = self.network(*inputs, context).outputs
        return outputs.float().sum(dim=0)

    def compute_loss(self, inputs: NetworkInputs, classes: Tensor, margin: Tensor) -> Tensor:
        cosines = normalize(self(inputs)) @ normalize(self.centres.weight).T
        is_target = classes[:, None] == torch.arange(cosines.shape[1], device=classes.device)
        return cross_entropy(LOGIT_SCALE * (cosines - margin * is_target), classes)


def train_naming(corpus_directory: Path, run: Run) -> Path:
    """Return the path of a file that can replace `assets/naming.onnx`."""
    device = run.device_config.device
    workload = GPU_WORKLOAD if run.device_config.has_gpu else CPU_WORKLOAD
    torch.manual_seed(run.seed)
    torch.backends.cudnn.benchmark = True  # every batch has the same shape
    corpus = Corpus.load(corpus_directory, run.cache_directory)
    augmenter = Augmenter(corpus, np.random.default_rng(run.seed), workload.response_count, device)
    dataset = SpeakerDataset(corpus, augmenter, device)
    held_out = Corpus.load(corpus_directory, run.cache_directory, validation=True)
    validation = ValidationSet(held_out, augmenter, workload.clips_per_recording, device)
    network = _train_network(run, dataset, validation, workload)
    encoder = fit_back_end(
        network, dataset, workload.clips_per_speed, workload.back_end_clips_per_class
    )
    path = run.directory / "naming.onnx"
    export_encoder(encoder, path)
    return path


def _train_network(
    run: Run,
    dataset: SpeakerDataset,
    validation: ValidationSet,
    workload: Workload,
) -> SpeakerEmbeddingNetwork:
    margin = torch.zeros((), device=run.device_config.device)

    def build_classifier() -> SpeakerClassifier:
        if run.initial_weights:
            network = restore_encoder(run.initial_weights).network.train()
        else:
            network = SpeakerEmbeddingNetwork(NetworkConfig())
        return SpeakerClassifier(network, dataset.class_count)

    def set_margin(progress: float) -> None:
        margin.fill_(MARGIN * min(progress / MARGIN_WARM_UP, 1))

    def create_loss(classifier: SpeakerClassifier, _: np.random.Generator) -> StaticLoss:
        def compute_loss() -> Tensor:
            amplitudes, classes = dataset.sample_batch(workload.clips_per_speed, Degradations())
            return classifier.compute_loss(sample_training_inputs(amplitudes), classes, margin)

        return StaticLoss(set_margin, compute_loss)

    def validate(classifier: SpeakerClassifier) -> str:
        return validation.evaluate(classifier)

    time_limit_s = max(run.time_limit_s - EXPORT_TIME_S, run.time_limit_s / 2)
    settings = replace(
        run, initial_weights=None, weight_decay=WEIGHT_DECAY, time_limit_s=time_limit_s
    )
    return train(settings, build_classifier, create_loss, validate).network
