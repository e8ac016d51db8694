"""Trains the talker detector and the speech classifier together, on one stream of scenes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, mse_loss

from ....assets import SPEECH_CLASSIFIER, TALKER_DETECTOR
from ....dsp.constants import AZIMUTHS
from ....dsp.tracks import PEAK_HALF_WIDTH
from ...talker_detector import FEATURE_COUNT
from ..corpus import Corpus
from ..loop import Run, train
from .classifier import SpeechClassifierNetwork, augment_windows, export_classifier
from .dataset import UNLABELLED, generate_examples
from .network import (
    DetectorConfig,
    TalkerDetectorNetwork,
    export_detector,
    load_detector,
)

STEPS = 8000
LEARNING_RATE = 0.005
VALIDATION_SCENE_COUNT = 96
# Scenes in a batch, new scenes per step, and scenes kept for replay (0.8 MB each).
CPU_SIZES, GPU_SIZES = (8, 1, 1000), (64, 2, 5000)
WINDOWS_PER_SCENE = 8  # in the classifier's batch
OUTPUT_WEIGHTS = (1.0, 0.6)  # of the detector's outputs: present, and speaking now
GAIN_JITTER = 0.08  # of each detector feature in each scene, against overfitting
EXPORT_TIME_S = 20


class JointNetwork(nn.Module):
    """Both networks, so that one optimiser and one checkpoint serve them."""

    def __init__(self, detector: TalkerDetectorNetwork) -> None:
        super().__init__()
        self.detector, self.classifier = detector, SpeechClassifierNetwork()


def train_filtering(corpus_root: Path, run: Run) -> Path:
    """Train both networks, and return the detector's ONNX file. The classifier's is beside it.

    `run.initial_weights`, if given, is an exported detector.
    """

    def load_batches(batch_size: int, rng: np.random.Generator, *, validation: bool) -> Iterator:
        corpus = Corpus.load(corpus_root, run.cache_directory, validation=validation)
        return run.device_config.create_loader(partial(generate_examples, corpus), rng, batch_size)

    def build_network() -> JointNetwork:
        path = run.initial_weights
        detector = load_detector(path) if path else TalkerDetectorNetwork(DetectorConfig())
        return JointNetwork(detector)

    def create_loss(network: JointNetwork, rng: np.random.Generator) -> partial[Tensor]:
        batch_size, new_count, capacity = GPU_SIZES if run.device_config.has_gpu else CPU_SIZES
        batches = _replay(load_batches(new_count, rng, validation=False), batch_size, capacity)
        return partial(_compute_training_loss, network, batches)

    scenes = load_batches(1, np.random.default_rng(run.seed), validation=True)
    scene_count = min(VALIDATION_SCENE_COUNT, run.step_count or VALIDATION_SCENE_COUNT)
    examples = [next(scenes) for _ in range(scene_count)]
    held_out = [torch.cat(parts).float() for parts in zip(*examples, strict=True)]
    del scenes  # stops its workers
    network = train(
        replace(run, initial_weights=None, time_limit_s=run.time_limit_s - EXPORT_TIME_S),
        build_network,
        create_loss,
        partial(_validate, held_out=held_out),
    ).cpu()
    export_classifier(network.classifier, run.directory / SPEECH_CLASSIFIER.name)
    export_detector(network.detector, path := run.directory / TALKER_DETECTOR.name)
    return path


def compute_detector_loss(
    network: TalkerDetectorNetwork, features: Tensor, targets: Tensor
) -> Tensor:
    """Both arguments have shape (scene, step, azimuth, ...)."""
    logits, _ = network.run_sequence(features.transpose(0, 1), network.create_state(len(features)))
    logits = logits.transpose(0, 1)
    # The tracker sums each output over the width of a peak, so those sums must be right too.
    spans = logits.new_ones(len(AZIMUTHS), len(AZIMUTHS))
    spans = spans.tril(PEAK_HALF_WIDTH).triu(-PEAK_HALF_WIDTH)
    errors = binary_cross_entropy_with_logits(logits, targets, reduction="none")
    errors = errors + mse_loss(spans @ logits.sigmoid(), spans @ targets, reduction="none")
    return len(AZIMUTHS) * (errors * errors.new_tensor(OUTPUT_WEIGHTS)).mean()


def _replay(
    arrivals: Iterator[list[Tensor]], batch_size: int, capacity: int
) -> Iterator[list[Tensor]]:
    """Yield random batches of the latest `capacity` scenes, since a scene is slow to simulate."""
    pool: list[Tensor] = []
    scene_count = 0
    for parts in arrivals:
        pool = pool or [part.new_empty(capacity, *part.shape[1:]) for part in parts]
        for stored, part in zip(pool, parts, strict=True):
            stored[scene_count % capacity :][: len(part)] = part
        scene_count += len(parts[0])
        indices = torch.randint(min(scene_count, capacity), (batch_size,), device=pool[0].device)
        yield [stored[indices].float() for stored in pool]


def _compute_training_loss(network: JointNetwork, batches: Iterator[list[Tensor]]) -> Tensor:
    features, targets, windows, labels = next(batches)
    features *= features.new_empty(len(features), 1, 1, FEATURE_COUNT).normal_(1, GAIN_JITTER)
    chosen = torch.randperm(labels.shape[1], device=labels.device)[:WINDOWS_PER_SCENE]
    windows = windows[:, chosen].flatten(0, 1)
    logits = network.classifier(augment_windows(windows, windows.roll(WINDOWS_PER_SCENE, 0)))
    classifier_loss = _compute_classifier_loss(logits, labels[:, chosen].flatten())
    return compute_detector_loss(network.detector, features, targets) + classifier_loss


def _compute_classifier_loss(logits: Tensor, labels: Tensor) -> Tensor:
    weights = (labels != UNLABELLED).float()
    total = binary_cross_entropy_with_logits(logits, labels.clamp_min(0), weights, reduction="sum")
    return total / weights.sum().clamp_min(1)


def _validate(network: JointNetwork, held_out: list[Tensor]) -> str:
    features, targets, windows, labels = held_out
    shipped = load_detector(TALKER_DETECTOR).to(features.device)
    loss, shipped_loss = (
        compute_detector_loss(one, features, targets) for one in (network.detector, shipped)
    )
    logits, labels = network.classifier(windows.flatten(0, 1)), labels.flatten()
    misses, false_alarms = logits[labels == 1] < 0, logits[labels == 0] > 0
    return (
        f"validation: detector loss {loss:.3f} (shipped {shipped_loss:.3f}), "
        f"classifier loss {_compute_classifier_loss(logits, labels):.3f}, "
        f"misses {misses.float().mean():.1%}, false alarms {false_alarms.float().mean():.1%}"
    )
