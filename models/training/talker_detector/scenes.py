"""Scenes for localisation: talkers who overlap or take turns, other sounds, and a turning head."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import soxr
from scipy.ndimage import find_objects, label
from scipy.signal import oaconvolve

from ....dsp.arrays import Float32Array, copy_as_float32, zeros_float32
from ....dsp.constants import ANALYSIS_SAMPLE_RATE as SAMPLE_RATE
from ....dsp.geometry import Geometry
from ....dsp.spatial.spatialiser import Spatialiser, compute_rms, scale_to_level
from ...locator import STEP_LENGTH
from ...talker_detector import STEP_S
from ..simulator import Simulator
from .non_speech import synthesise_non_speech

YAW_STEP_DEG = 10  # between the responses that a turning head is cross-faded through
MAX_YAW_DEG = 50
TURN_GAP_S = (-0.3, 0.6)  # between speaking turns; a negative gap is an overlap
FADE_S = 0.02
SPEECH_RANGE_DB = 18  # a step counts as active down to this far below the source's mean power
RECORDED_PROBABILITY = 0.45  # that a non-speech source is a recording rather than synthetic
SCATTERED_NOISE_PROBABILITY = 0.15  # of noise from a few directions, such as a hall's fans


@dataclass(frozen=True)
class SceneLayout:
    """Who is in a scene, and how the head moves."""

    partner_count: int = 0  # talkers who take turns
    continuous_count: int = 0  # talkers who speak throughout, apart from a pause
    non_speech_count: int = 0  # other point sources
    faces_speaker: bool = False  # the head turns towards each partner who starts to speak
    turn_duration_s: tuple[float, float] = (0.4, 3.5)
    azimuths: tuple[float, ...] | None = None  # of all sources, in the order above; else random


class Source(NamedTuple):
    is_speech: bool
    azimuths: np.ndarray  # (step,): the lateral angle relative to the head, in degrees
    is_active: np.ndarray  # (step,)


class LocalisationScene(NamedTuple):
    mixture: Float32Array  # (sample, 2)
    sources: list[Source]
    geometry: Geometry  # that a listener would use; never the head's own


class _Turn(NamedTuple):
    partner: int
    start_s: float
    end_s: float


class SceneSampler:
    """Composes scenes of `step_count` detector steps from a simulator's rooms, speech and noise."""

    def __init__(self, simulator: Simulator, step_count: int) -> None:
        self._simulator, self._rng = simulator, simulator.rng
        self._times = np.arange(step_count * STEP_LENGTH) / SAMPLE_RATE
        self._duration_s = step_count * STEP_S

    def sample_scene(self, layout: SceneLayout) -> LocalisationScene:
        simulator, rng = self._simulator, self._rng
        spatialiser, geometry = simulator.sample_environment()
        signals = self._sample_signals(layout, spatialiser)
        bearings = layout.azimuths or tuple(
            simulator.sample_azimuths(spatialiser.head, len(signals))
        )
        turns = self._sample_turns(layout)
        yaw = self._face_speakers(turns, bearings) if layout.faces_speaker else self._sample_yaw()
        mixture, sources = self._sample_background(spatialiser), []
        for index, (signal, bearing) in enumerate(zip(signals, bearings, strict=True)):
            is_speech = index < len(signals) - layout.non_speech_count
            gate = self._sample_gate([t for t in turns if t.partner == index], index, layout)
            image, azimuths = _render_source(spatialiser, signal * gate, bearing, yaw)
            level_db = rng.normal(0, 2.5) if is_speech else rng.uniform(-8, 6)
            mixture += scale_to_level(image, level_db + 10 * np.log10(gate.mean() + 1e-9))
            powers = np.square(signal * gate).reshape(-1, STEP_LENGTH).mean(axis=1)
            is_active = powers > compute_rms(signal) ** 2 * 10 ** (-SPEECH_RANGE_DB / 10)
            sources.append(Source(is_speech, azimuths, is_active))
        ear_gains_db = rng.uniform(-55, -22) + rng.normal(0, 1.4, 2)
        mixture = copy_as_float32(mixture * 10 ** (ear_gains_db / 20))
        return LocalisationScene(mixture, sources, geometry)

    def _sample_signals(self, layout: SceneLayout, spatialiser: Spatialiser) -> list[Float32Array]:
        simulator, count = self._simulator, len(self._times)
        # An ear canal or a small loudspeaker tilts every spectrum. A measured room has its own.
        tilt = 0 if spatialiser.room is None else self._rng.uniform(-1, 3)
        speakers = simulator.sample_speakers(layout.partner_count + layout.continuous_count)
        signals = [simulator.sample_speech(speaker, count, tilt) for speaker in speakers]
        return signals + [self._sample_non_speech() for _ in range(layout.non_speech_count)]

    def _sample_non_speech(self) -> Float32Array:
        simulator, count = self._simulator, len(self._times)
        if not simulator.sample_bernoulli(RECORDED_PROBABILITY):
            return simulator.apply_random_eq(synthesise_non_speech(self._rng, count))
        speed = 2 ** self._rng.uniform(-0.8, 0.5)
        recording = simulator.sample_item(simulator.corpus.noises)
        excerpt = simulator.sample_excerpt(recording, int(count * speed) + 64)
        return simulator.apply_random_eq(soxr.resample(excerpt, speed, 1, "LQ")[:count])

    def _sample_background(self, spatialiser: Spatialiser) -> Float32Array:
        simulator, count = self._simulator, len(self._times)
        noise = simulator.sample_noise(spatialiser, count, 0)
        if not simulator.sample_bernoulli(SCATTERED_NOISE_PROBABILITY):
            return noise
        signal = self._sample_non_speech()
        images = [
            spatialiser.spatialise(simulator.sample_excerpt(signal, count), azimuth)
            for azimuth in self._rng.uniform(-90, 90, self._rng.integers(2, 7))
        ]
        return noise / 3 + compute_rms(noise) * scale_to_level(np.sum(images, axis=0), 0)

    def _sample_turns(self, layout: SceneLayout) -> list[_Turn]:
        rng, turns = self._rng, []
        start_s, partner = rng.uniform(-0.5, 0.5), 0
        while layout.partner_count and start_s < self._duration_s:
            end_s = start_s + np.exp(rng.uniform(*np.log(layout.turn_duration_s)))
            turns.append(_Turn(partner, start_s, end_s))
            partner = int(partner + rng.integers(1, layout.partner_count)) % layout.partner_count
            start_s = end_s + rng.uniform(*TURN_GAP_S)
        return turns

    def _sample_gate(self, turns: list[_Turn], index: int, layout: SceneLayout) -> Float32Array:
        """A partner's turns, or all ones with perhaps one pause, which may overlap either end."""
        gate = zeros_float32(len(self._times))
        spans = [(turn.start_s, turn.end_s) for turn in turns]
        if index >= layout.partner_count:
            has_pause = self._simulator.sample_bernoulli(self._simulator.conditions.pause)
            middle_s, half_s = self._rng.uniform(0, self._duration_s), self._rng.uniform(0.4, 2.5)
            spans = [(-1, middle_s - half_s), (middle_s + half_s, np.inf)]
            spans = spans if has_pause else [(-1, np.inf)]
        for start_s, end_s in spans:
            span = slice(*self._times.searchsorted([start_s, end_s]))
            margins_s = np.minimum(self._times[span] - start_s, end_s - self._times[span])
            gate[span] = np.minimum(margins_s / FADE_S, 1)
        return gate

    def _sample_yaw(self) -> np.ndarray:
        """The head's yaw in degrees at each sample: zero, or one random rotation."""
        if not self._simulator.sample_bernoulli(self._simulator.conditions.head_turn):
            return np.zeros(len(self._times))
        rng = self._rng
        times_s = np.cumsum([rng.uniform(0.2, 0.7) * self._duration_s, rng.uniform(0.3, 1.2)])
        angle = YAW_STEP_DEG * rng.integers(1, 5) * rng.choice([-1, 1])
        return np.interp(self._times, times_s, (0, int(angle)))

    def _face_speakers(self, turns: list[_Turn], bearings: tuple[float, ...]) -> np.ndarray:
        """The yaw of a head that reacts to each turn of over a second, and often undershoots."""
        rng, times_s, angles = self._rng, [0.0], [0.0]
        for turn in turns:
            if turn.end_s - turn.start_s > 1:
                angle = bearings[turn.partner] * rng.uniform(0.6, 1)
                angle = YAW_STEP_DEG * round(np.clip(angle, -MAX_YAW_DEG, MAX_YAW_DEG) / 10)
                start_s = max(turn.start_s + rng.uniform(0.2, 0.7), times_s[-1])
                times_s += [start_s, start_s + 0.2 + abs(angle - angles[-1]) / rng.uniform(80, 200)]
                angles += [angles[-1], angle]
        return np.interp(self._times, times_s, angles)


def _render_source(
    spatialiser: Spatialiser, signal: Float32Array, bearing: float, yaw: np.ndarray
) -> tuple[Float32Array, np.ndarray]:
    """A source's binaural image under a turning head, and its lateral angle after each step."""
    image, hrirs = zeros_float32(len(signal), 2), spatialiser.head
    stops = np.arange(
        yaw.min() // YAW_STEP_DEG * YAW_STEP_DEG, yaw.max() + YAW_STEP_DEG, YAW_STEP_DEG
    )
    for stop in stops:
        weighted = signal * copy_as_float32(np.maximum(1 - abs(yaw - stop) / YAW_STEP_DEG, 0))
        audible_steps, count = label(weighted.reshape(-1, STEP_LENGTH).any(axis=1))
        if count:
            response = spatialiser.make_response(bearing - stop)
            for (steps,) in find_objects(audible_steps):
                start, end = steps.start * STEP_LENGTH, steps.stop * STEP_LENGTH
                part = oaconvolve(weighted[None, start:end], response.T, axes=1).T
                image[start : start + len(part)] += part[: len(image) - start]
    measured = np.radians(hrirs.azimuths[hrirs.find_nearest(bearing - stops)])
    lateral = np.degrees(np.arcsin(np.sin(measured)))
    return image, np.interp(yaw[STEP_LENGTH - 1 :: STEP_LENGTH], stops, lateral)
