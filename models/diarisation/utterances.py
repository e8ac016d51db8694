"""Extracts each tracklet's audio, to measure whose voice it is and whether it is speech at all."""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...dsp.arrays import Float32Array, zeros_float32
from ...dsp.constants import ANALYSIS_SAMPLE_RATE, FRAME_LENGTH
from ...dsp.geometry import Geometry
from ..extractors import load_track_model
from ..locator import STEP_LENGTH
from ..speaker.embedding import compute_embedding, load_encoder
from ..speech_classifier import WINDOW_FRAMES, compute_speech_log_odds
from ..talker_detector import STEP_S
from .path_extractor import PathExtractor
from .tracklets import MAX_SPLIT_STEPS, Tracklet

CLASSIFIER_STEPS = WINDOW_FRAMES * FRAME_LENGTH // STEP_LENGTH
SETTLING_STEPS = CLASSIFIER_STEPS  # of audio before a tracklet, for the extractor's state
MIN_EMBEDDED_ACTIVITY = 0.5
MIN_EMBEDDED_S = 0.75
# Echoes and a broad peak can make one talker two tracklets, whose extracted signals then correlate.
DUPLICATE_CORRELATION, MIN_NOVEL_FRACTION, MAX_DUPLICATE_FRACTION = 0.5, 0.15, 0.5
MIN_EVIDENCE = -1.5
DOMINANCE_WEIGHT = 2.0  # the classifier underrates some voices, and leakage is never dominant
NEUTRAL_POWER_FRACTION = 0.3  # one of three simultaneous talkers
MIN_POWER_FRACTION = 0.08  # -11 dB: about what the extractor leaks from another direction


@dataclass(slots=True, eq=False)
class Utterance:
    """A tracklet, with measurements of its extracted audio."""

    tracklet: Tracklet
    embedding: Float32Array  # a unit vector times `embedded_s`, so that embeddings can be summed
    embedded_s: float  # 0 if there is too little speech for an embedding
    speech_log_odds: float
    power_fraction: float  # of the mixture's power that the extractor keeps
    duplicate_fraction: float = 0.0  # of its speech that a stronger tracklet also holds

    @property
    def evidence(self) -> float:
        """The log-odds that this is a talker, from the classifier and from its relative power."""
        dominance = math.log(self.power_fraction / NEUTRAL_POWER_FRACTION)
        return self.speech_log_odds + DOMINANCE_WEIGHT * dominance

    @property
    def is_plausible(self) -> bool:
        """Whether it may be speech. A speaker's other utterances decide whether it is."""
        return (
            self.power_fraction >= MIN_POWER_FRACTION
            and self.duplicate_fraction < MAX_DUPLICATE_FRACTION
            and self.evidence > MIN_EVIDENCE
        )


class _Extraction(NamedTuple):
    utterance: Utterance
    activities: Float32Array  # (step,)
    audio: Float32Array  # (step, STEP_LENGTH, 2)
    mixture: Float32Array

    def get_overlap(self, other: _Extraction) -> _Extraction:
        steps = self.utterance.tracklet.get_overlap(other.utterance.tracklet)
        return _Extraction(self.utterance, *(array[steps] for array in self[1:]))


def measure_tracklets(
    tracklets: Iterable[Tracklet], steps: Iterable[Float32Array], geometry: Geometry
) -> list[Utterance]:
    """Return an utterance for each tracklet, in order of their ends.

    Args:
        tracklets: As `link_detections` found them in `steps`.
        steps: The recording at 16 kHz, in blocks of shape (STEP_LENGTH, 2).
        geometry: The IPD and ILD of each direction.
    """
    extractor = PathExtractor(load_track_model(), ANALYSIS_SAMPLE_RATE, geometry)
    pending = deque(sorted(tracklets, key=lambda tracklet: tracklet.stop))
    history = np.zeros((SETTLING_STEPS + MAX_SPLIT_STEPS, STEP_LENGTH, 2), np.float32)
    utterances: list[Utterance] = []
    recent: list[_Extraction] = []  # those that a later tracklet may still overlap
    for step, samples in enumerate(steps):
        history[step % len(history)] = samples
        while pending and pending[0].stop == step + 1:
            tracklet = pending.popleft()
            indices = np.arange(tracklet.start - SETTLING_STEPS, tracklet.stop)
            mixture = history.take(indices, axis=0, mode="wrap")
            path = np.pad(tracklet.azimuths, (SETTLING_STEPS, 0), mode="edge")
            extracted = extractor.extract(mixture.reshape(-1, 2), path[None]).reshape(mixture.shape)
            utterances.append(utterance := _measure(tracklet, mixture, extracted))
            signals = extracted[SETTLING_STEPS:], mixture[SETTLING_STEPS:]
            extraction = _Extraction(utterance, tracklet.activities, *signals)
            recent = [one for one in recent if one.utterance.tracklet.stop > step - MAX_SPLIT_STEPS]
            for other in recent:
                _mark_duplicate(extraction, other)
            recent.append(extraction)
    return utterances


def _measure(tracklet: Tracklet, mixture: Float32Array, extracted: Float32Array) -> Utterance:
    """The signals are (step, STEP_LENGTH, 2), from SETTLING_STEPS before the tracklet."""
    activities = np.pad(tracklet.activities, (SETTLING_STEPS, 0))

    stops = range(len(mixture), SETTLING_STEPS, -CLASSIFIER_STEPS)
    windows = [slice(stop - CLASSIFIER_STEPS, stop) for stop in stops]
    log_odds = [compute_speech_log_odds(extracted[one], mixture[one]) for one in windows]
    speech = extracted[activities >= MIN_EMBEDDED_ACTIVITY].reshape(-1, 2)
    kept, total = (np.square(one).sum(axis=(1, 2)) @ activities for one in (extracted, mixture))
    embedded_s, embedding = (
        len(speech) / ANALYSIS_SAMPLE_RATE,
        zeros_float32(load_encoder().cohort.shape[1]),
    )
    if embedded_s < MIN_EMBEDDED_S:
        embedded_s = 0.0
    else:
        embedding = embedded_s * compute_embedding(speech)
    return Utterance(
        tracklet,
        embedding,
        embedded_s,
        float(np.average(log_odds, weights=[activities[one].sum() for one in windows])),
        float(kept / total) if total else 0.0,
    )


def _mark_duplicate(first: _Extraction, second: _Extraction) -> None:
    """Count an overlap against the weaker utterance, if it adds nothing to the stronger one.

    It adds nothing if it correlates with the stronger one's signal, and not with what that signal
    leaves of the mixture.
    """
    parts = [first.get_overlap(second), second.get_overlap(first)]
    weights = np.minimum(parts[0].activities, parts[1].activities).astype(float)

    def dot(a: Float32Array, b: Float32Array) -> float:
        return (a * b).sum(axis=(1, 2)) @ weights

    weak, strong = sorted(parts, key=lambda one: one.activities.sum() * dot(one.audio, one.audio))
    power, shared = dot(weak.audio, weak.audio), dot(weak.audio, strong.audio)
    is_correlated = shared > DUPLICATE_CORRELATION * np.sqrt(
        power * dot(strong.audio, strong.audio)
    )
    if is_correlated and dot(weak.audio, weak.mixture) - shared < MIN_NOVEL_FRACTION * power:
        speech_s = float(weak.activities.sum()) * STEP_S
        weak.utterance.duplicate_fraction += speech_s / weak.utterance.tracklet.speech_s
