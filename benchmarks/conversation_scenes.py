"""Long conversations at a table, with the wearer, head turns, interjections and a second table."""

from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy.signal import oaconvolve

from cocktail_listener.dsp.constants import ANALYSIS_SAMPLE_RATE as SAMPLE_RATE
from cocktail_listener.dsp.constants import AZIMUTH_STEP_DEG
from cocktail_listener.dsp.spatial.room import Room
from cocktail_listener.dsp.spatial.spatialiser import Spatialiser, scale_to_level

LEVEL_DB = -34  # of a partner's speech at the ears
WEARER_DB, SECOND_TABLE_DB = 8, -4  # relative to a partner
WEARER_DRR_DB = 20
TURN_MEDIAN_S, TURN_RANGE_S = 3.5, (1.0, 15.0)  # log-normal
GAP_MEAN_S, GAP_DEVIATION_S = 0.2, 0.3  # normal; a negative gap is an overlap
LULL_PROBABILITY, LULL_RANGE_S = 0.05, (2.0, 6.0)
INTERJECTION_INTERVAL_S, INTERJECTION_RANGE_S = 10.0, (0.3, 0.7)
# The head starts to turn after a reaction time, and stops short of the speaker.
REACTION_S, HEAD_TURN_S, HEAD_TURN_FRACTION = 0.5, 0.6, 0.7
FADE_S = 0.02
SYLLABLE_LENGTH = SAMPLE_RATE // 5


@dataclass(frozen=True)
class Conditions:
    has_wearer: bool = True
    has_head_turns: bool = True
    has_second_table: bool = True
    noise_db: float = -40  # diffuse, relative to a partner


class Utterance(NamedTuple):
    speaker: int
    role: str  # "partner", "wearer", "interjection" or "competitor"
    start_s: float
    end_s: float

    @property
    def span(self):
        return slice(round(self.start_s * SAMPLE_RATE), round(self.end_s * SAMPLE_RATE))


@dataclass
class ConversationScene:
    azimuths: list[float]  # of each speaker in the room; NaN for the wearer
    yaw_times_s: list[float]
    yaws_deg: list[float]
    noise: np.ndarray
    enrolment: np.ndarray | None = None  # other speech of the wearer
    utterances: list[Utterance] = field(default_factory=list)
    images: list[np.ndarray] = field(default_factory=list)  # of each utterance, from its start

    def mix(self, roles=("partner", "wearer", "interjection", "competitor")):
        total = np.zeros_like(self.noise)
        for utterance, image in zip(self.utterances, self.images, strict=True):
            if utterance.role in roles:
                span = total[utterance.span.start :][: len(image)]
                span += image[: len(span)]
        return total


def sample_turns(rng, roles_by_speaker, duration_s):
    turns, start_s, speaker = [], rng.uniform(0, 1), None
    while start_s < duration_s - TURN_RANGE_S[0]:
        speaker = int(rng.choice([other for other in roles_by_speaker if other != speaker]))
        length_s = np.clip(rng.lognormal(np.log(TURN_MEDIAN_S), 0.7), *TURN_RANGE_S)
        end_s = min(start_s + length_s, duration_s)
        turns.append(Utterance(speaker, roles_by_speaker[speaker], start_s, end_s))
        is_lull = rng.random() < LULL_PROBABILITY
        start_s = end_s + (
            rng.uniform(*LULL_RANGE_S) if is_lull else rng.normal(GAP_MEAN_S, GAP_DEVIATION_S)
        )
    return turns


def sample_interjections(rng, turns, speakers):
    interjections = []
    for turn in turns:
        for _ in range(rng.poisson((turn.end_s - turn.start_s) / INTERJECTION_INTERVAL_S)):
            speaker = int(rng.choice([other for other in speakers if other != turn.speaker]))
            length_s = rng.uniform(*INTERJECTION_RANGE_S)
            start_s = rng.uniform(turn.start_s, turn.end_s - length_s)
            interjections.append(Utterance(speaker, "interjection", start_s, start_s + length_s))
    return interjections


def plan_head_turns(turns, azimuths):
    times_s, yaws_deg = [0.0], [0.0]
    for turn in turns:
        if turn.role == "partner":
            start_s = max(turn.start_s + REACTION_S, times_s[-1])
            times_s += [start_s, start_s + HEAD_TURN_S]
            yaws_deg += [yaws_deg[-1], HEAD_TURN_FRACTION * azimuths[turn.speaker]]
    return times_s, yaws_deg


def sample_azimuths(rng):
    """Two or three partners in front, and two talkers at a table to one side."""
    side = rng.choice([-1, 1])
    partners = [-35, 0, 35] if rng.random() < 0.5 else [-25, 15]
    return [side * (azimuth + rng.uniform(-4, 4)) for azimuth in (*partners, 62, 88)]


def render_utterance(samples, azimuths, get_response):
    """Cross-fade between the responses of the directions that `azimuths` passes through."""
    positions = azimuths / AZIMUTH_STEP_DEG
    image = np.zeros((len(samples) + len(get_response(0)), 2), np.float32)
    for step in range(int(np.floor(positions.min())), int(np.ceil(positions.max())) + 1):
        weights = np.maximum(1 - np.abs(positions - step), 0).astype(np.float32)
        if len(indices := np.flatnonzero(weights)):
            span = slice(indices[0], indices[-1] + 1)
            part = oaconvolve((samples * weights)[span, None], get_response(step), axes=0)
            image[span.start :][: len(part)] += part
    return image


def sample_speech(rng, recording, sample_count):
    """An excerpt that does not start in a pause."""
    starts = rng.integers(len(recording) - SYLLABLE_LENGTH, size=4)
    start = max(starts, key=lambda start: recording[start : start + SYLLABLE_LENGTH].std())
    samples = np.take(recording, start + np.arange(sample_count), mode="wrap")
    distances = np.minimum(np.arange(sample_count), np.arange(sample_count)[::-1])
    return (samples * np.minimum(distances / (FADE_S * SAMPLE_RATE), 1)).astype(np.float32)


def make_scene(corpus, seed, duration_s, conditions):
    """A simulated room of 0.3 to 0.7 s, around a head of `corpus`."""
    rng = np.random.default_rng(seed)
    head = corpus.heads[rng.integers(len(corpus.heads))]
    room = Room(rng.uniform(0.3, 0.7), rng.uniform(2, 8))
    azimuths = [*sample_azimuths(rng), np.nan]
    *partners, first_competitor, second_competitor, wearer = range(len(azimuths))
    names = rng.choice(list(corpus.speech), len(azimuths), replace=False)
    recordings = [scale_to_level(corpus.speech[name].astype(np.float32), 0) for name in names]

    table = dict.fromkeys(partners, "partner") | (
        {wearer: "wearer"} if conditions.has_wearer else {}
    )
    turns = sample_turns(rng, table, duration_s)
    utterances = turns + sample_interjections(rng, turns, table)
    if conditions.has_second_table:
        second_table = dict.fromkeys([first_competitor, second_competitor], "competitor")
        utterances += sample_turns(rng, second_table, duration_s)
    head_turns = plan_head_turns(turns if conditions.has_head_turns else [], azimuths)
    noise = corpus.noises[rng.integers(len(corpus.noises))]
    noise = Spatialiser(head).render_diffuse(noise, round(duration_s * SAMPLE_RATE))
    scene = ConversationScene(
        azimuths, *head_turns, scale_to_level(noise, LEVEL_DB + conditions.noise_db)
    )

    @cache
    def get_response(speaker, step):
        own_room = (
            replace(room, direct_to_reverberant_db=WEARER_DRR_DB) if speaker == wearer else room
        )
        # The same seed at every step keeps a speaker's reverberant tail while the head turns.
        spatialiser = Spatialiser(head, own_room, np.random.default_rng([seed, speaker]))
        return spatialiser.make_response(step * AZIMUTH_STEP_DEG)

    for speaker, recording in enumerate(recordings):
        offset_db = WEARER_DB if speaker == wearer else SECOND_TABLE_DB * (speaker not in partners)
        frontal = oaconvolve(recording[: 20 * SAMPLE_RATE, None], get_response(speaker, 0), axes=0)
        recording *= 10 ** ((LEVEL_DB + offset_db + rng.uniform(-2, 2)) / 20) / frontal.std()
    scene.enrolment, recordings[wearer] = np.split(recordings[wearer], [20 * SAMPLE_RATE])
    for utterance in utterances:
        speaker, times_s = (
            utterance.speaker,
            np.arange(utterance.span.start, utterance.span.stop) / SAMPLE_RATE,
        )
        relative = np.nan_to_num(azimuths[speaker] - np.interp(times_s, *head_turns))
        samples = sample_speech(rng, recordings[speaker], len(times_s))
        scene.utterances.append(utterance)
        scene.images.append(render_utterance(samples, relative, partial(get_response, speaker)))
    return scene
