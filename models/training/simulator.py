"""Samples random binaural scenes with their reference signals, for every network's training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import soxr
from scipy import fft

from ...dsp.arrays import Float32Array, copy_as_float32
from ...dsp.constants import ANALYSIS_SAMPLE_RATE
from ...dsp.geometry import Geometry
from ...dsp.spatial.hrir import HrirSet
from ...dsp.spatial.room import Room
from ...dsp.spatial.spatialiser import Spatialiser, scale_to_level
from ..geometries import get_panned_geometry, get_spaced_geometry, load_average_head
from . import acoustics
from .corpus import Corpus

MIN_SEPARATION_DEG = 15
MAX_CLOSE_PAIR_DEG = 30
ROTATION_STEP_DEG = 10  # a head turn cross-fades between responses this far apart
SPACINGS_M = (0.05, 0.08, 0.12, 0.17, 0.22, 0.32, 0.5, 0.7, 1.0)
# LibriSpeech's speakers ("ls...") have the longest and cleanest recordings of the corpus.
LIBRISPEECH_PROBABILITY = 0.5
TURN_DURATION_S = (0.4, 2.5)
GATE_RAMP_S = 0.04
MAX_DISTANCE_GAIN_DB = 6  # half or twice the nominal distance
MAX_EAR_MISMATCH_DB = 6
WEARER_GAIN_DB = (4, 15)  # in level and in DRR, over a talker at the nominal distance
WEARER_LOWPASS_POLES = (0.3, 0.7)  # the ears are behind the mouth, so they get less treble
EQ_CORNERS_HZ = np.array([0, 90, 200, 450, 1000, 2000, 3500, 5500, 8000])
EQ_TILT_OCTAVES = np.array([0, 0, 1, 2, 3, 4, 5, 5, 5])


@dataclass(frozen=True)
class Conditions:
    """The probability of each variation of a scene, and the ranges of its levels."""

    # The receiver. What these four leave is a measured head in a simulated room.
    measured_room: float = 0.15
    sphere_head: float = 0.14
    panned: float = 0.05
    spaced: float = 0.08
    drr_db: tuple[float, float, float] = (-2, 5, 15)  # direct-to-reverberant: min, mode, max
    pause: float = 0.2  # for each talker
    short_turns: float = 0.15
    head_turn: float = 0.08
    close_pair: float = 0.2  # the first two talkers are at most `MAX_CLOSE_PAIR_DEG` apart
    rear: float = 0.1  # for each talker
    wearer: float = 0.06
    unequal_distances: float = 0.25
    ear_mismatch: float = 0.08
    noise: float = 0.5  # otherwise the noise is 30 to 60 dB below a talker
    noise_db: tuple[float, float] = (-20, 2)  # relative to one talker


# Dry scenes are learnt quickly, so the extractors mostly train on rooms.
REVERBERANT = Conditions(panned=0.03, spaced=0.06, drr_db=(-5, 1.5, 10))
STATIC = Conditions(
    measured_room=0,
    sphere_head=0,
    panned=0,
    spaced=0,
    pause=0,
    short_turns=0,
    head_turn=0,
    close_pair=0,
    rear=0,
    wearer=0,
    unequal_distances=0,
    ear_mismatch=0,
    noise=0,
)


@dataclass(frozen=True)
class SimulatedScene:
    speakers: list[str]
    sources: list[Float32Array]  # each talker's dry speech
    images: list[Float32Array]  # each talker alone at the ears: (sample_count, 2)
    noise: Float32Array
    azimuths: np.ndarray  # lateral angles before any head turn: rear talkers map to the front
    rotation_deg: float  # what a head turn adds to every azimuth
    rotation_s: tuple[float, float]  # the start and end of the head turn
    geometry: Geometry  # what the listener would steer by, never the simulated head's own
    has_wearer: bool = False  # if so, the last talker is the wearer

    @cached_property
    def mixture(self) -> Float32Array:
        return sum(self.images, self.noise)

    def get_azimuths(self, times_s: np.ndarray) -> np.ndarray:
        """(talker, time), in degrees."""
        return self.azimuths[:, None] + np.interp(times_s, self.rotation_s, (0, self.rotation_deg))


class Simulator:
    """Samples scenes, and their parts, from a corpus. Signals are at `ANALYSIS_SAMPLE_RATE`."""

    def __init__(
        self, corpus: Corpus, rng: np.random.Generator, conditions: Conditions | None = None
    ) -> None:
        self.corpus, self.rng, self.conditions = corpus, rng, conditions or Conditions()
        self._speakers = np.array(list(corpus.speech))
        self._speaker_probabilities = _compute_speaker_probabilities(corpus)

    def sample_scene(self, talker_count: int, duration_s: float) -> SimulatedScene:
        rng, conditions = self.rng, self.conditions
        sample_count = round(duration_s * ANALYSIS_SAMPLE_RATE)
        spatialiser, geometry = self.sample_environment()
        rotation_deg, rotation_s = self._sample_rotation(duration_s)
        is_static_head = geometry is load_average_head() and not rotation_deg
        has_wearer = (
            is_static_head and talker_count > 1 and self.sample_bernoulli(conditions.wearer)
        )
        azimuths = self.sample_azimuths(spatialiser.head, talker_count, rotation_deg, has_wearer)
        speakers = self.sample_speakers(talker_count)
        # An ear canal or a small loudspeaker tilts every source alike. A measured room has its own.
        tilt_db = 0 if spatialiser.room is None else rng.uniform(-1, 3)
        level_db, ear_gains = rng.uniform(-55, -22), self._sample_ear_gains()
        has_turns = self.sample_bernoulli(conditions.short_turns)
        max_gain_db = MAX_DISTANCE_GAIN_DB * self.sample_bernoulli(conditions.unequal_distances)
        sources, images = [], []
        for index, (speaker, azimuth) in enumerate(zip(speakers, azimuths, strict=True)):
            is_wearer = has_wearer and index == talker_count - 1
            gate = self._sample_gate(sample_count, has_turns or is_wearer)
            source = gate * self.sample_speech(speaker, sample_count, tilt_db)
            gain_db = rng.uniform(*(WEARER_GAIN_DB if is_wearer else (-max_gain_db, max_gain_db)))
            if is_wearer:
                source = acoustics.apply_one_pole_lowpass(
                    source, rng.uniform(*WEARER_LOWPASS_POLES)
                )
            elif is_static_head and self.sample_bernoulli(conditions.rear):
                azimuth = _mirror_to_rear(spatialiser.head, azimuth)
            image = _render(
                _raise_drr(spatialiser, gain_db), source, azimuth, rotation_deg, rotation_s
            )
            gain_db += 10 * np.log10(gate.mean() + 1e-9) + rng.normal(0, 2.2)
            sources.append(source)
            images.append(ear_gains * scale_to_level(image, level_db + gain_db))
        noise = ear_gains * self.sample_noise(spatialiser, sample_count, level_db)
        return SimulatedScene(
            speakers,
            sources,
            images,
            noise,
            azimuths,
            rotation_deg,
            rotation_s,
            geometry,
            has_wearer,
        )

    def sample_speakers(self, count: int) -> list[str]:
        """Distinct speakers, unless the corpus has fewer than `count`."""
        needs_repeats = count > len(self._speakers)
        return self.rng.choice(
            self._speakers, count, replace=needs_repeats, p=self._speaker_probabilities
        ).tolist()

    def sample_speech(self, speaker: str, sample_count: int, tilt_db: float = 0) -> Float32Array:
        """An excerpt with speed perturbation and random equalisation."""
        speed = self.rng.uniform(0.88, 1.12)
        excerpt = self.sample_excerpt(self.corpus.speech[speaker], int(sample_count * speed) + 64)
        return self.apply_random_eq(soxr.resample(excerpt, speed, 1, "LQ")[:sample_count], tilt_db)

    def sample_room(self) -> Room:
        uniform = self.rng.uniform
        return Room(
            reverb_s=float(np.exp(uniform(np.log(0.18), np.log(1.2)))),
            direct_to_reverberant_db=self.rng.triangular(*self.conditions.drr_db),
            early_fraction=uniform(0.15, 0.7),
            treble_decay=uniform(0.5, 1),
            bass_lift=uniform(0, 2),
            size_m=(uniform(3, 11), uniform(3, 8), uniform(2.4, 4.5)),
            head_position=(uniform(0.2, 0.8), uniform(0.2, 0.8), uniform(0.3, 0.55)),
            head_yaw_deg=uniform(0, 360),
            distance_m=uniform(0.8, 3),
        )

    def sample_environment(self) -> tuple[Spatialiser, Geometry]:
        """A receiver in a room or a free field, and the geometry that a listener would use."""
        rng, conditions = self.rng, self.conditions
        thresholds = np.cumsum(
            [conditions.measured_room, conditions.sphere_head, conditions.panned, conditions.spaced]
        )
        geometry, free_field_probability = load_average_head(), 0.04
        match np.searchsorted(thresholds, rng.random(), side="right"):
            case 0:
                return self._sample_measured_room(), geometry
            case 1:
                hrirs = acoustics.get_sphere_head(
                    self.sample_item(acoustics.SPHERE_RADII_M),
                    self.sample_item(acoustics.SPHERE_MICROPHONE_AZIMUTHS_DEG),
                )
            case 2:
                hrirs = acoustics.make_pair_with_crosstalk(10 ** rng.uniform(-3, -1))
                geometry, free_field_probability = get_panned_geometry(), 0.6
            case 3:
                spacing_m = self.sample_item(SPACINGS_M)
                hrirs = acoustics.get_spaced_pair(spacing_m)
                geometry, free_field_probability = get_spaced_geometry(spacing_m), 0.4
            case _:
                hrirs = self._mirror_randomly(self.sample_item(self.corpus.heads))
        room = None if self.sample_bernoulli(free_field_probability) else self.sample_room()
        return Spatialiser(hrirs, room, rng), geometry

    def sample_azimuths(
        self, hrirs: HrirSet, talker_count: int, rotation_deg: float = 0, has_wearer: bool = False
    ) -> np.ndarray:
        """Measured frontal directions, `MIN_SEPARATION_DEG` apart as long as there is space.

        They stay frontal after `rotation_deg` is added. With `has_wearer`, the last is 0.
        """
        free = hrirs.azimuths[np.abs(hrirs.azimuths) <= 90]
        free = free[np.abs(free + rotation_deg) <= 90]
        preferred = free[np.abs(free) == np.abs(free).min()] if has_wearer else free
        is_panned = hrirs.impulse_responses.shape[1] == 1
        is_hard_panned = is_panned and self.sample_bernoulli(0.4)
        azimuths: list[float] = []
        for index in range(talker_count):
            if is_hard_panned:
                preferred = free[np.abs(free) == 90]
            azimuths.append(self.rng.choice(preferred if len(preferred) else free))
            is_separated = np.abs(free - azimuths[-1]) >= MIN_SEPARATION_DEG - 0.1
            preferred = free = free[is_separated] if is_separated.any() else free
            if index == 0 and self.sample_bernoulli(self.conditions.close_pair):
                preferred = free[np.abs(free - azimuths[0]) <= MAX_CLOSE_PAIR_DEG]
        return np.array(azimuths[::-1] if has_wearer else azimuths)

    def sample_noise(
        self, spatialiser: Spatialiser, sample_count: int, level_db: float
    ) -> Float32Array:
        """(sample_count, 2): diffuse noise, and at times a point source of the same kind."""
        rng, is_loud = self.rng, self.sample_bernoulli(self.conditions.noise)
        signal = self.apply_random_eq(self._sample_noise_signal(2 * sample_count, is_loud))
        noise = scale_to_level(spatialiser.render_diffuse(signal, sample_count), 0)
        if is_loud and self.sample_bernoulli(0.35):
            excerpt = signal[sample_count // 2 :][:sample_count]
            point_source = spatialiser.spatialise(excerpt, rng.uniform(-180, 180))
            noise += scale_to_level(point_source, rng.uniform(-5, 25))
        relative_db = rng.uniform(*self.conditions.noise_db) if is_loud else rng.uniform(-60, -30)
        return scale_to_level(noise, level_db + relative_db)

    def sample_excerpt(self, samples: np.ndarray, sample_count: int) -> Float32Array:
        """From a random offset, wrapping around at the end."""
        start = self.rng.integers(len(samples))
        chunks = [samples[start : start + sample_count]]
        while (missing_count := sample_count - sum(map(len, chunks))) > 0:
            chunks.append(samples[:missing_count])
        return np.concatenate(chunks, dtype=np.float32)

    def apply_random_eq(self, samples: Float32Array, tilt_db: float = 0) -> Float32Array:
        """Apply a smooth random frequency response that rises by about `tilt_db` per octave."""
        length = fft.next_fast_len(len(samples), real=True)
        gains = 10 ** (self.rng.normal(tilt_db * EQ_TILT_OCTAVES, 3) / 20)
        frequencies = fft.rfftfreq(length, 1 / ANALYSIS_SAMPLE_RATE)
        response = copy_as_float32(np.interp(frequencies, EQ_CORNERS_HZ, gains))
        return fft.irfft(fft.rfft(samples, length) * response, length)[: len(samples)]

    def sample_bernoulli(self, probability: float) -> bool:
        return self.rng.random() < probability

    def sample_item[Item](self, items: Sequence[Item]) -> Item:
        return items[int(self.rng.integers(len(items)))]

    def _mirror_randomly(self, hrirs: HrirSet) -> HrirSet:
        return acoustics.get_mirror_image(hrirs) if self.sample_bernoulli(0.5) else hrirs

    def _sample_measured_room(self) -> Spatialiser:
        """The corpus has few measured rooms, so their size, DRR and RT60 are varied."""
        room, scale = self.sample_item(self.corpus.rooms), self.sample_item(acoustics.ROOM_SCALES)
        return acoustics.VariedRoomSpatialiser(
            self._mirror_randomly(acoustics.get_scaled_room(room, scale)),
            rng=self.rng,
            reverb_gain_db=self.rng.uniform(-2, 6),
            decay_reduction_db_per_s=self.rng.uniform(0, 70),
        )

    def _sample_rotation(self, duration_s: float) -> tuple[float, tuple[float, float]]:
        """A head turn's angle, which is 0 if there is none, and its start and end."""
        has_rotation = self.sample_bernoulli(self.conditions.head_turn)
        rotation_deg = self.sample_item((-30, -20, -10, 10, 20, 30)) if has_rotation else 0
        start_s = self.rng.uniform(0.2, 0.7) * duration_s
        return rotation_deg, (start_s, start_s + self.rng.uniform(0.3, 1.2))

    def _sample_ear_gains(self) -> Float32Array:
        has_mismatch = self.sample_bernoulli(self.conditions.ear_mismatch)
        difference_db = (
            self.rng.uniform(-MAX_EAR_MISMATCH_DB, MAX_EAR_MISMATCH_DB)
            if has_mismatch
            else self.rng.normal(0, 1.5)
        )
        return copy_as_float32(10 ** (np.array([0.5, -0.5]) * difference_db / 20))

    def _sample_gate(self, sample_count: int, has_turns: bool) -> Float32Array:
        """1 while a talker speaks and 0 in pauses, which may extend beyond either end."""
        rng, duration_s = self.rng, sample_count / ANALYSIS_SAMPLE_RATE
        if has_turns:
            edge_count = int(duration_s / TURN_DURATION_S[0]) + 8
            edges_s = np.cumsum(rng.uniform(*TURN_DURATION_S, edge_count)) - 2 * TURN_DURATION_S[1]
        elif self.sample_bernoulli(self.conditions.pause):
            edges_s = rng.uniform(0, duration_s) + rng.uniform(0.4, 1.8) * np.array([-1, 1])
        else:
            return np.ones(sample_count, np.float32)
        knots_s = np.add.outer(edges_s, [0, GATE_RAMP_S]).ravel()
        gains = np.resize([1, 0, 0, 1], len(knots_s))
        times_s = np.arange(sample_count) / ANALYSIS_SAMPLE_RATE
        return copy_as_float32(np.interp(times_s, knots_s, gains))

    def _sample_noise_signal(self, sample_count: int, is_loud: bool) -> Float32Array:
        if self.sample_bernoulli(0.35):  # from white noise to rumble: fans, rain, traffic
            white = self.rng.standard_normal(sample_count, np.float32)
            return acoustics.apply_one_pole_lowpass(white, 1 - 10 ** self.rng.uniform(-2, 0))
        if is_loud and self.sample_bernoulli(0.2):  # babble
            excerpts = [
                scale_to_level(self.sample_excerpt(self.corpus.speech[speaker], sample_count), 0)
                for speaker in self.sample_speakers(8)
            ]
            return np.sum(excerpts, axis=0)
        return self.sample_excerpt(self.sample_item(self.corpus.noises), sample_count)


def _compute_speaker_probabilities(corpus: Corpus) -> np.ndarray:
    """Within LibriSpeech and within the rest, proportional to the square root of the duration."""
    weights = np.sqrt([len(samples) for samples in corpus.speech.values()])
    is_librispeech = np.char.startswith(list(corpus.speech), "ls")
    for group, probability in [
        (is_librispeech, LIBRISPEECH_PROBABILITY),
        (~is_librispeech, 1 - LIBRISPEECH_PROBABILITY),
    ]:
        weights[group] = probability * weights[group] / weights[group].sum()
    return weights / weights.sum()


def _mirror_to_rear(hrirs: HrirSet, azimuth: float) -> float:
    """The rear direction with the same lateral angle, if it was measured; otherwise `azimuth`."""
    rear_azimuth = 180 - azimuth
    error_deg = (hrirs.azimuths[hrirs.find_nearest(rear_azimuth)] - rear_azimuth + 180) % 360 - 180
    return rear_azimuth if abs(error_deg) < 3 else azimuth


def _raise_drr(spatialiser: Spatialiser, gain_db: float) -> Spatialiser:
    """For a source that is closer by `gain_db` in its direct path."""
    if isinstance(spatialiser, acoustics.VariedRoomSpatialiser):
        return replace(spatialiser, reverb_gain_db=spatialiser.reverb_gain_db - gain_db)
    if room := spatialiser.room:
        drr_db = room.direct_to_reverberant_db + gain_db
        return replace(spatialiser, room=replace(room, direct_to_reverberant_db=drr_db))
    return spatialiser


def _render(
    spatialiser: Spatialiser,
    source: Float32Array,
    azimuth: float,
    rotation_deg: float,
    rotation_s: tuple[float, float],
) -> Float32Array:
    """Spatialise a source, cross-fading between directions during a head turn."""
    if not rotation_deg:
        return spatialiser.spatialise(source, azimuth)
    step_count = round(abs(rotation_deg) / ROTATION_STEP_DEG)
    times_s = np.arange(len(source)) / ANALYSIS_SAMPLE_RATE
    positions = copy_as_float32(np.interp(times_s, rotation_s, (0, step_count)))
    azimuths = np.linspace(azimuth, azimuth + rotation_deg, step_count + 1)
    images = [
        spatialiser.spatialise(source * np.maximum(1 - np.abs(positions - step), 0), step_azimuth)
        for step, step_azimuth in enumerate(azimuths)
    ]
    return np.sum(images, axis=0)
