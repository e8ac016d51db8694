"""Does a Jordan network identify speakers better than a feedforward network?"""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from ....dsp.arrays import Float32Array, copy_as_float32
from ..context import ExperimentContext
from ..features.f0_formants import RangeScaler, compute_frequencies
from ..jordan_network import Feedback, JordanNetwork, NetworkConfig
from ..report import (
    AS_PUBLISHED,
    REPAIRED,
    Report,
    compute_difference,
    create_panels,
    draw_curves,
    make_headline,
    summarise_seeds,
    to_percent,
)
from ..stimuli import (
    DATASET_DESCRIPTION,
    NO_SPEAKER,
    POSITIONS_DEG,
    SPEAKER_COUNT,
    render_recordings,
)

SEED_COUNT = 10
FEEDFORWARD = "Feedforward"
_PUBLISHED = NetworkConfig(hidden_count=12, epoch_count=1501, feedback=Feedback.TARGETS)
NETWORKS = {
    FEEDFORWARD: replace(_PUBLISHED, feedback=Feedback.NONE),
    AS_PUBLISHED: _PUBLISHED,
    "Noisy feedback alone": replace(_PUBLISHED, feedback=Feedback.NOISY_TARGETS),
    REPAIRED: replace(_PUBLISHED, feedback=Feedback.NOISY_TARGETS, context_decay=0.93),
}
PAPER = {
    f"{FEEDFORWARD}: training, %": 93.1,
    f"{FEEDFORWARD}: test, %": 92.3,
    f"{AS_PUBLISHED}: training, %": 97.4,
    f"{AS_PUBLISHED}: test, %": 94.7,
}
PAPER_GAIN = {AS_PUBLISHED: 2.4}
SPEAKERS = np.repeat(range(SPEAKER_COUNT), len(POSITIONS_DEG))  # of each recording in a room


def create_identifier(
    features: Float32Array, variant: str, rng: np.random.Generator
) -> JordanNetwork:
    """An untrained network for (speaker, position, frame, 24). Output 6 is an empty position."""
    sequences = np.concatenate([*features, np.zeros_like(features[0, :1])])
    labels = np.tile(np.append(SPEAKERS, NO_SPEAKER)[:, None], sequences.shape[1])
    targets = copy_as_float32(np.eye(SPEAKER_COUNT + 1)[labels])
    return JordanNetwork(sequences, targets, NETWORKS[variant], rng)


def run_experiment(context: ExperimentContext) -> Report:
    runs, curves = [], defaultdict(list)
    for rng in context.create_generators(SEED_COUNT):
        frequencies = [compute_frequencies(room) for room in render_recordings(context, rng)]
        rooms = list(map(RangeScaler(frequencies[0]).scale, frequencies))
        metrics = {}
        for name in NETWORKS:
            network = create_identifier(rooms[0], name, rng)
            curve = {epoch: _score(network, rooms[1]) for epoch in network.train_in_stages()}
            curves[name].append(list(curve.values()))
            metrics[f"{name}: training, %"] = _score(network, rooms[0])
            metrics[f"{name}: test, %"] = curve[max(curve)]
        runs.append(metrics)
    results = summarise_seeds(runs, PAPER)
    for name in (AS_PUBLISHED, REPAIRED):
        jordan, baseline = ([run[f"{key}: test, %"] for run in runs] for key in (name, FEEDFORWARD))
        gain = compute_difference(jordan, baseline, "seeds", PAPER_GAIN.get(name))
        results[f"{name} less feedforward: test"] = gain
    plot, (axes,) = create_panels("Speaker identification", x="Epoch", y="Test frames correct, %")
    draw_curves(axes, list(curve), curves)
    return Report(DATASET_DESCRIPTION, make_headline(results, "{}: test, %"), results, plot)


def _score(network: JordanNetwork, features: Float32Array) -> float:
    predicted = network.predict(np.concatenate(features)).argmax(axis=2)
    return to_percent(predicted == SPEAKERS[:, None])
