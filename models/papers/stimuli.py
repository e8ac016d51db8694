"""The stimuli of The Cocktail Party Listener: five speakers in three positions in two rooms."""

import math
from collections.abc import Iterator
from itertools import permutations

import numpy as np
import soxr

from ...dsp.arrays import Float32Array, copy_as_float32, zeros_float32
from ...dsp.constants import ANALYSIS_SAMPLE_RATE
from ...dsp.errors import InputError
from ...dsp.spatial.mixture import TALKER_DB
from ...dsp.spatial.spatialiser import scale_to_level
from ...dsp.vad import remove_silence
from .context import ROOM_PATHS, ExperimentContext, read_mono
from .features.envelope_correlation import FRAME_LENGTH, SAMPLE_RATE

DATASET_DESCRIPTION = "Five LibriSpeech readers for each seed, in Surrey rooms A (1) and B (2)."
SPEAKER_COUNT = 5
NO_SPEAKER = SPEAKER_COUNT  # the label of an empty position
POSITIONS_DEG = (45.0, 0.0, -45.0)
MIXTURE_FRAME_COUNT = 200  # 3 s
# The recordings in room 1 are three times as long. Only speaker identification trains on it all.
RECORDING_FRAME_COUNTS = (3 * MIXTURE_FRAME_COUNT, MIXTURE_FRAME_COUNT)
MIN_SPEECH_S = 60  # that a reader needs in the corpus
# (mixture, position): the speaker there. The first 60 mixtures have two, and the last 60 three.
SPEAKER_ASSIGNMENTS = np.array(
    sorted(
        permutations(range(SPEAKER_COUNT + 1), len(POSITIONS_DEG)),
        key=lambda speakers: NO_SPEAKER not in speakers,
    )
)
IS_OCCUPIED = SPEAKER_ASSIGNMENTS != NO_SPEAKER
SOURCE_COUNTS = IS_OCCUPIED.sum(axis=1)


def render_recordings(context: ExperimentContext, rng: np.random.Generator) -> list[Float32Array]:
    """For each room, (speaker, position, sample, ear). No two recordings have the same words."""
    lengths = [context.scale_size(count) * FRAME_LENGTH for count in RECORDING_FRAME_COUNTS]
    shape = len(POSITIONS_DEG), sum(lengths)
    speech = np.array([_read_speech(context, name, shape) for name in _sample_names(context, rng)])
    rooms = []
    for split, dry in zip(ROOM_PATHS, np.split(speech, lengths[:1], axis=2), strict=True):
        room, recordings = context.load_room(split, SAMPLE_RATE), zeros_float32(*dry.shape, 2)
        for speaker, position in np.ndindex(dry.shape[:2]):
            binaural = room.spatialise(dry[speaker, position], POSITIONS_DEG[position])
            recordings[speaker, position] = scale_to_level(binaural, TALKER_DB)
        rooms.append(recordings)
    return rooms


def trim_recordings(rooms: list[Float32Array]) -> list[Float32Array]:
    """Cut each room's recordings to the length of a mixture."""
    return [recordings[:, :, : rooms[-1].shape[2]] for recordings in rooms]


def assign_positions(recordings: np.ndarray) -> Iterator[np.ndarray]:
    """From (speaker, position, ...) to (position, ...) for each mixture, with zeros where empty."""
    padded = np.concatenate([recordings, np.zeros_like(recordings[:1])])
    return (padded[speakers, range(len(POSITIONS_DEG))] for speakers in SPEAKER_ASSIGNMENTS)


def make_mixtures(recordings: Float32Array) -> Iterator[Float32Array]:
    return (sources.sum(axis=0) for sources in assign_positions(recordings))


def _sample_names(context: ExperimentContext, rng: np.random.Generator) -> list[str]:
    """Three readers of one sex and two of the other, in order of priority."""
    rows = context.read_table("speakers.tsv", speaker=str, split=str, sex=str, seconds=float)
    selected: list[str] = []
    for required_sex, count in zip(rng.permutation(["F", "M"]), (3, 2), strict=True):
        names = [
            name
            for name, split, sex, seconds in rows
            if name.startswith("ls") and (split, sex) == ("train", required_sex)
            if seconds >= MIN_SPEECH_S
        ]
        if len(names) < count:
            raise InputError(
                f"{context.corpus} has too few readers with {MIN_SPEECH_S} s of speech"
            )
        selected.extend(rng.choice(names, count, replace=False))
    return list(rng.permutation(selected))


def _read_speech(context: ExperimentContext, speaker: str, shape: tuple[int, int]) -> Float32Array:
    """Without pauses, so that every speaker in a mixture is active."""
    speech, length = copy_as_float32([]), math.prod(shape)
    for path in context.find_files(f"speech/train/{speaker}/*/*"):
        active = remove_silence(read_mono(path)[:, None])[:, 0]
        speech = np.append(speech, soxr.resample(active, ANALYSIS_SAMPLE_RATE, SAMPLE_RATE))
        if len(speech) >= length:
            return speech[:length].reshape(shape)
    raise InputError(f"{context.corpus} has too little speech from {speaker}")
