"""Scenes for `recordings.py`: real speech in measured rooms, and between spaced microphones."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pyroomacoustics
import soundfile
from scipy.signal import oaconvolve

from cocktail_listener.dsp.formats.sofa import read_sofa

SAMPLE_RATE = 16_000
GRID_DEG = 5
SEATS_DEG = np.arange(-60, 61, 15)
TALKER_RMS = 0.02
TRIM_FRAME = 160

type Acoustics = Callable[[int], np.ndarray]  # azimuth in degrees to a response, (tap, 2)


@dataclass
class Scene:
    images: list[np.ndarray]  # each talker alone at the microphones, (sample, 2)
    noise: np.ndarray
    azimuths: list[float]  # where each talker starts
    turns: list[tuple[int, float, float]]  # talker index, start and end in seconds

    @property
    def mixture(self):
        return (sum(self.images) + self.noise).astype(np.float32)


def load_measured_room(path: Path) -> Acoustics:
    room = read_sofa(path).resample(SAMPLE_RATE)
    return lambda azimuth: room.impulse_responses[abs(room.azimuths - azimuth).argmin()]


def simulate_spaced_pair(spacing_m: float, rt60_s: float = 0.4) -> Acoustics:
    """Omnidirectional microphones in a shoebox room, 1.4 m from the talkers."""
    size, centre = [6.2, 5.1, 2.8], np.array([2.3, 2.4, 1.2])
    absorption, order = pyroomacoustics.inverse_sabine(rt60_s, size)

    @cache
    def get_response(azimuth):
        material, angle = pyroomacoustics.Material(absorption), np.radians(azimuth)
        room = pyroomacoustics.ShoeBox(size, SAMPLE_RATE, materials=material, max_order=order // 2)
        room.add_microphone_array((centre + np.outer([0.5, -0.5], [0, spacing_m, 0])).T)
        room.add_source(centre + 1.4 * np.array([np.cos(angle), np.sin(angle), 0.1]))
        room.compute_rir()
        (left,), (right,) = room.rir
        return np.stack([left[: len(right)], right[: len(left)]], axis=1)

    return get_response


@cache
def read_speech(directory: Path) -> np.ndarray:
    """Concatenate a speaker's longest chapter, without the silence around each utterance."""
    chapter = max(sorted(directory.iterdir()), key=lambda path: len(list(path.iterdir())))
    utterances = []
    for path in sorted(chapter.iterdir()):
        samples = soundfile.read(path)[0]
        frames = samples[: len(samples) // TRIM_FRAME * TRIM_FRAME].reshape(-1, TRIM_FRAME)
        power = np.square(frames).mean(axis=1)
        first, *_, last = np.flatnonzero(power > power.max() / 1000)
        utterances.append(frames[max(first - 10, 0) : last + 10].ravel())
    return np.concatenate(utterances)


class SceneFactory:
    def __init__(self, corpus: Path, speech_split: str, noise_split: str) -> None:
        self._speakers = sorted(corpus.glob(f"speech/{speech_split}/*"))
        self._noises = sorted(corpus.glob(f"noise/{noise_split}/*"))

    def make_simultaneous(self, acoustics, seed, talker_count, motion="static", noise_db=-40):
        """Eight seconds in which everyone speaks throughout."""
        rng = np.random.default_rng([seed, talker_count])
        turns = [(index, 0.0, 8.0) for index in range(talker_count)]
        return self._render(acoustics, rng, turns, motion, noise_db)

    def make_conversation(
        self, acoustics, seed, duration_s, motion="static", noise_db=-40, talker_count=3
    ):
        """Turns of 1 to 5 s, each from 0.2 s before the end of the last to 0.5 s after it."""
        rng = np.random.default_rng([seed, duration_s])
        turns, start_s, index = [], 0.0, 0
        while start_s < duration_s - 1:
            turns.append((index, start_s, min(start_s + rng.uniform(1, 5), duration_s)))
            step = rng.integers(1, talker_count) if len(turns) >= talker_count > 1 else 1
            start_s, index = turns[-1][2] + rng.uniform(-0.2, 0.5), (index + step) % talker_count
        return self._render(acoustics, rng, turns, motion, noise_db)

    def _render(self, acoustics, rng, turns, motion, noise_db):
        talker_count = 1 + max(index for index, *_ in turns)
        times = np.arange(int(turns[-1][2] * SAMPLE_RATE)) / SAMPLE_RATE
        paths = _sample_paths(rng, talker_count, times, turns, motion)
        images = []
        for index, speaker in enumerate(rng.choice(self._speakers, talker_count, replace=False)):
            gate = np.zeros(len(times))
            for _, start_s, end_s in (turn for turn in turns if turn[0] == index):
                gate += np.clip(np.minimum(times - start_s, end_s - times) / 0.02, 0, 1)
            speech = np.zeros(len(times))
            speech[gate > 0] = _sample_excerpt(rng, read_speech(speaker), np.count_nonzero(gate))
            image = _spatialise(acoustics, gate * speech, paths[index])
            level = TALKER_RMS * 10 ** (rng.uniform(-2.5, 2.5) / 20) * np.sqrt(gate.mean())
            images.append(level * image / image.std())
        recording = soundfile.read(rng.choice(self._noises))[0]
        noise = sum(
            _spatialise(acoustics, _sample_excerpt(rng, recording, len(times)), azimuth)
            for azimuth in range(-90, 91, 30)
        )
        noise *= TALKER_RMS * 10 ** (noise_db / 20) / noise.std()
        return Scene(images, noise, [float(path[0]) for path in paths], turns)


def _sample_paths(rng, talker_count, times, turns, motion):
    """Return each talker's azimuth at each sample."""
    while True:
        seats = rng.choice(SEATS_DEG, talker_count + (motion == "seat change"), replace=False)
        if np.all(np.diff(np.sort(seats)) >= 30):
            break
    paths = seats[:talker_count, None] + np.zeros(len(times))
    middle_s = times[-1] / 2
    match motion:
        case "head turn":  # by 30 degrees, within a second
            paths -= np.sign(seats.sum() + 0.5) * 30 * np.clip(times - middle_s, 0, 1)
        case "swaying":  # everyone, by 10 degrees either way, every 5 to 9 s
            paths += 10 * np.sin(2 * np.pi * times / rng.uniform(5, 9, (talker_count, 1)))
        case "seat change":  # the first talker, between two of their turns
            end_s = max(end for index, _, end in turns if index == 0 and end < middle_s)
            paths[0, times > end_s] = seats[-1]
        case "shared seat":  # the second talker speaks from the first one's seat
            paths[1] = paths[0]
    return paths


def _spatialise(acoustics, signal, azimuths):
    """Convolve, cross-fading between the responses on either side of each sample's azimuth."""
    image = np.zeros((len(signal), 2))
    for azimuth in range(-90, 91, GRID_DEG):
        weights = np.maximum(1 - abs(azimuths - azimuth) / GRID_DEG, 0)
        if np.any(weights):
            image += oaconvolve((weights * signal)[:, None], acoustics(azimuth), axes=0)[
                : len(image)
            ]
    return image


def _sample_excerpt(rng, samples, length):
    return np.take(samples, rng.integers(len(samples)) + np.arange(length), mode="wrap")
