"""Turns simulated scenes into the extractor's training examples."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ....dsp.arrays import Float32Array, copy_as_float32
from ....dsp.constants import ANALYSIS_SAMPLE_RATE
from ....dsp.geometry import Geometry
from ...geometries import load_average_head
from ..corpus import Corpus
from ..simulator import Conditions, SimulatedScene, Simulator
from .pipeline import CHUNK_LENGTH

CHUNK_COUNT = 8
SCENE_LENGTH = CHUNK_COUNT * CHUNK_LENGTH
SCENE_DURATION_S = SCENE_LENGTH / ANALYSIS_SAMPLE_RATE
TALKER_COUNT_PROBABILITIES = {1: 0.1, 2: 0.47, 3: 0.29, 4: 0.09, 6: 0.05}
TARGETS_PER_SCENE = 2  # simulating a scene costs far more than making an example from it
ABSENT_PROBABILITY = 0.05  # nobody is in the steered direction, so the output must be silent
SWITCH_PROBABILITY = 0.08  # the steering moves to another talker
MAX_TRACKER_LAG_S = 0.4
STEERING_ERROR_STD_DEG = 2.0
COARSE_STEERING_PROBABILITY, MAX_COARSE_ERROR_DEG = 0.2, 13.0  # as when a user points
MAX_ERROR_FRACTION = 0.35  # of the separation from the next talker, so the target stays nearest
ITD_BIN = 16  # 500 Hz, where the IPD is proportional to the ITD


class Example(NamedTuple):
    """One scene with one target, scaled so that the mixture has unit variance."""

    mixture: np.ndarray  # (ear, sample), float16
    target: np.ndarray  # likewise
    azimuths: Float32Array  # the steering in each frame, in degrees
    tables: Float32Array  # the geometry: (IPD and ILD, azimuth, bin)


def make_example(
    mixture: Float32Array, target: Float32Array, azimuths: np.ndarray, geometry: Geometry
) -> Example:
    """From (sample, ear) signals."""
    scale = 1 / (mixture.std() + np.float32(1e-9))
    return Example(
        (scale * mixture.T).astype(np.float16, order="C"),
        (scale * target.T).astype(np.float16, order="C"),
        copy_as_float32(azimuths),
        np.stack([geometry.phase, geometry.level]),
    )


def sample_examples(
    corpus: Corpus, conditions: Conditions, hop_length: int, rng: np.random.Generator
) -> Iterator[Example]:
    """Yield examples without end, steered with the errors that a tracker or a user makes."""
    simulator = Simulator(corpus, rng, conditions)
    talker_counts, probabilities = zip(*TALKER_COUNT_PROBABILITIES.items(), strict=True)
    while True:
        talker_count = int(rng.choice(talker_counts, p=probabilities))
        scene = simulator.sample_scene(talker_count, SCENE_DURATION_S)
        for target_index in range(min(talker_count, TARGETS_PER_SCENE)):
            yield _sample_example(scene, target_index, hop_length, rng)


def _sample_example(
    scene: SimulatedScene, target_index: int, hop_length: int, rng: np.random.Generator
) -> Example:
    times_s = np.arange(0, SCENE_LENGTH, hop_length) / ANALYSIS_SAMPLE_RATE
    paths = scene.get_azimuths(times_s - rng.uniform(0, MAX_TRACKER_LAG_S))
    mixture, target, azimuths = scene.mixture, scene.images[target_index], paths[target_index]
    has_interferer = len(scene.images) > 1
    if has_interferer and rng.random() < ABSENT_PROBABILITY:
        return make_example(mixture - target, np.zeros_like(target), azimuths, scene.geometry)
    azimuths = azimuths + _sample_steering_error(scene, target_index, rng)
    if has_interferer and rng.random() < SWITCH_PROBABILITY:
        frame, other_index = rng.integers(len(times_s)), target_index - 1
        azimuths[frame:] = paths[other_index, frame:]
        azimuths[frame:] += _sample_steering_error(scene, other_index, rng)
        sample = frame * hop_length
        target = np.concatenate([target[:sample], scene.images[other_index][sample:]])
    return make_example(mixture, target, azimuths, scene.geometry)


def _sample_steering_error(
    scene: SimulatedScene, target_index: int, rng: np.random.Generator
) -> float:
    if rng.random() < COARSE_STEERING_PROBABILITY:
        error_deg = rng.uniform(-MAX_COARSE_ERROR_DEG, MAX_COARSE_ERROR_DEG)
    else:
        error_deg = rng.normal(0, STEERING_ERROR_STD_DEG)
    # Microphones farther apart than ears resolve, and need, proportionally finer angles.
    head_ipd, ipd = (each.phase[-1, ITD_BIN] for each in (load_average_head(), scene.geometry))
    error_deg *= head_ipd / max(ipd, head_ipd)
    offsets = scene.azimuths - scene.azimuths[target_index]
    limits = offsets[offsets < 0].max(initial=-np.inf), offsets[offsets > 0].min(initial=np.inf)
    return float(np.clip(error_deg, *(MAX_ERROR_FRACTION * limit for limit in limits)))
