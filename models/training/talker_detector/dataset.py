"""Training examples: a scene's features and targets for the detector and the speech classifier."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import soxr
from scipy.ndimage import maximum_filter1d

from ....dsp.arrays import Float32Array, copy_as_float32
from ....dsp.cochlea import Cochlea
from ....dsp.constants import ANALYSIS_SAMPLE_RATE, AZIMUTH_STEP_DEG, AZIMUTHS, FRAME_LENGTH
from ....dsp.correlation import CrossCorrelation
from ....dsp.cue_mapping import CueMapper
from ....dsp.geometry import Geometry
from ....dsp.votes import Voting
from ...extractors import create_track_extractors
from ...geometries import get_spaced_geometry, load_average_head
from ...locator import STEP_LENGTH
from ...speech_classifier import WINDOW_FRAMES, compute_classifier_features
from ...talker_detector import DetectorFeatures
from ..corpus import Corpus
from ..simulator import SPACINGS_M, Conditions, Simulator
from .scenes import LocalisationScene, SceneLayout, SceneSampler, Source

SCENE_STEPS = 128
CONDITIONS = Conditions(
    measured_room=0.12, spaced=0.1, pause=0.3, head_turn=0.15, noise_db=(-15, 2)
)
TALKER_COUNT_PROBABILITIES = (0.14, 0.22, 0.28, 0.24, 0.07, 0.03, 0.02)  # of 0, 1, 2... talkers
NON_SPEECH_COUNT_PROBABILITIES = (0.5, 0.42, 0.08)
TURN_TAKING_PROBABILITY = 0.3
NARROWBAND_PROBABILITY = 0.05  # of a scene limited to 4 kHz
TRUNCATION_PROBABILITY = 0.1  # of digital silence before or after part of a scene
PRESENCE_STEPS = 25  # for which a talker counts as present after speaking

PROBE_COUNT = 2  # directions of each scene that are extracted for the classifier
WINDOW_STEPS = WINDOW_FRAMES * FRAME_LENGTH // STEP_LENGTH
MIN_ACTIVE_FRACTION = 0.35  # of a window; a talker's window with less speech has no label
EMPTY_PROBE_PROBABILITY = 0.15  # of probing a direction that holds no source
STEERING_ERROR_DEG = 3.0
UNLABELLED = -1


class Example(NamedTuple):
    """All arrays are float16."""

    features: np.ndarray  # (step, azimuth, feature)
    targets: np.ndarray  # (step, azimuth, output): a talker is shared between two grid azimuths
    windows: np.ndarray  # (window, 2, frame, band): the classifier's features
    labels: np.ndarray  # (window,): 1 for speech, 0 for none, or UNLABELLED


def generate_examples(corpus: Corpus, rng: np.random.Generator) -> Iterator[Example]:
    """Yield examples without end."""
    sampler = SceneSampler(Simulator(corpus, rng, CONDITIONS), SCENE_STEPS)
    while True:
        yield create_example(sampler.sample_scene(_sample_layout(rng)), rng)


def create_example(scene: LocalisationScene, rng: np.random.Generator) -> Example:
    scene = _assume_spacing(_degrade_scene(scene, rng), rng)
    probes = _select_probes(scene, rng)
    arrays = (
        _compute_detector_features(scene.mixture, scene.geometry),
        _compute_targets(scene),
        np.concatenate([_compute_windows(scene, probe, rng) for probe in probes]),
        np.concatenate([_compute_labels(probe) for probe in probes]),
    )
    return Example(*(array.astype(np.float16) for array in arrays))


def _sample_layout(rng: np.random.Generator) -> SceneLayout:
    talker_count = rng.choice(len(TALKER_COUNT_PROBABILITIES), p=TALKER_COUNT_PROBABILITIES)
    other_count = rng.choice(len(NON_SPEECH_COUNT_PROBABILITIES), p=NON_SPEECH_COUNT_PROBABILITIES)
    if talker_count >= 2 and rng.random() < TURN_TAKING_PROBABILITY:
        partner_count = max(talker_count - int(rng.integers(3)), 2)
        continuous_count = talker_count - partner_count
        return SceneLayout(partner_count, continuous_count, other_count // 2, rng.random() < 0.5)
    return SceneLayout(0, talker_count, other_count if talker_count <= 2 else other_count // 2)


def _degrade_scene(scene: LocalisationScene, rng: np.random.Generator) -> LocalisationScene:
    mixture, step_count = scene.mixture, len(scene.mixture) // STEP_LENGTH
    is_audible = np.ones(step_count, bool)
    if rng.random() < NARROWBAND_PROBABILITY:
        mixture = soxr.resample(soxr.resample(mixture, 2, 1), 1, 2)
    if rng.random() < TRUNCATION_PROBABILITY:
        is_audible = (np.arange(step_count) < rng.integers(step_count)) == (rng.random() < 0.5)
    return scene._replace(
        mixture=copy_as_float32(mixture * is_audible.repeat(STEP_LENGTH)[:, None]),
        sources=[one._replace(is_active=one.is_active & is_audible) for one in scene.sources],
    )


def _assume_spacing(scene: LocalisationScene, rng: np.random.Generator) -> LocalisationScene:
    """Map a spaced pair's scene to a spacing that might be inferred: one that holds every ITD."""
    if abs(scene.geometry.level).max() > 1:
        return scene
    band = scene.geometry.phase.shape[1] // 4
    ipds = [
        np.interp(one.azimuths, AZIMUTHS, scene.geometry.phase[:, band]) for one in scene.sources
    ]
    pairs = [get_spaced_geometry(spacing_m) for spacing_m in SPACINGS_M]
    narrowest = sum(1.02 * pair.phase[-1, band] < np.abs(ipds).max(initial=0) for pair in pairs)
    geometry = pairs[min(narrowest + rng.integers(3), len(pairs) - 1)]
    sources = [
        source._replace(azimuths=np.interp(ipd, geometry.phase[:, band], AZIMUTHS))
        for source, ipd in zip(scene.sources, ipds, strict=True)
    ]
    return LocalisationScene(scene.mixture, sources, geometry)


def _compute_detector_features(mixture: Float32Array, geometry: Geometry) -> Float32Array:
    cochlea = Cochlea(ANALYSIS_SAMPLE_RATE)
    correlation = CrossCorrelation(ANALYSIS_SAMPLE_RATE, len(cochlea.frequencies))
    mapper = CueMapper(geometry, load_average_head(), cochlea.frequencies)
    voting = Voting(mapper.voting_geometry, cochlea.frequencies)
    features = DetectorFeatures(mapper.voting_geometry, len(cochlea.frequencies))
    steps = mixture.reshape(-1, STEP_LENGTH, 2)
    cues = (correlation.process_binaural(cochlea, step) for step in steps)
    return np.stack([features.compute(voting.process(mapper.process(one))) for one in cues])


def _compute_targets(scene: LocalisationScene) -> np.ndarray:
    targets = np.zeros((len(scene.mixture) // STEP_LENGTH, len(AZIMUTHS), 2))
    for is_speech, azimuths, is_active in scene.sources:
        is_present = maximum_filter1d(
            is_active, PRESENCE_STEPS, mode="constant", origin=PRESENCE_STEPS // 2
        )
        weights = is_speech * np.maximum(
            1 - abs(azimuths[:, None] - AZIMUTHS) / AZIMUTH_STEP_DEG, 0
        )
        targets += weights[:, :, None] * np.stack([is_present, is_active], axis=1)[:, None]
    return np.minimum(targets, 1)


def _select_probes(scene: LocalisationScene, rng: np.random.Generator) -> list[Source]:
    """Prefer one non-speech source and one talker. Empty directions make up the number."""
    step_count = len(scene.mixture) // STEP_LENGTH
    talkers = [source for source in scene.sources if source.is_speech]
    probes = [source for source in scene.sources if not source.is_speech][:1]
    probes += [talkers[index] for index in rng.permutation(len(talkers))]
    kept_count = PROBE_COUNT - (rng.random() < EMPTY_PROBE_PROBABILITY)
    del probes[kept_count:]
    while len(probes) < PROBE_COUNT:
        azimuth = rng.uniform(-90, 90)
        # Close to a talker, the label would be ambiguous.
        is_near_talker = any(abs(talker.azimuths - azimuth).min() < 25 for talker in talkers)
        probes.append(
            Source(is_near_talker, np.full(step_count, azimuth), np.zeros(step_count, bool))
        )
    return probes


def _compute_windows(
    scene: LocalisationScene, probe: Source, rng: np.random.Generator
) -> Float32Array:
    extractor = create_track_extractors()
    azimuths = np.clip(probe.azimuths + rng.normal(0, STEERING_ERROR_DEG), -90, 90)
    steps = scene.mixture.reshape(-1, STEP_LENGTH, 2)
    extracted = np.stack(
        [
            extractor.process(step, [azimuth], scene.geometry)[0]
            for step, azimuth in zip(steps, azimuths, strict=True)
        ]
    )
    extracted *= 10 ** (rng.uniform(-4, 2) / 20)  # so that another extractor's gain is covered
    shape = -1, WINDOW_FRAMES, FRAME_LENGTH, 2
    return compute_classifier_features(extracted.reshape(shape), steps.reshape(shape))


def _compute_labels(probe: Source) -> np.ndarray:
    active_fractions = probe.is_active.reshape(-1, WINDOW_STEPS).mean(axis=1)
    if not probe.is_speech:
        return np.zeros_like(active_fractions)
    return np.where(active_fractions >= MIN_ACTIVE_FRACTION, 1, UNLABELLED)
