"""Measures geometry inference and the channel check on simulated scenes of validation speakers.

Usage: python benchmarks/microphones.py CORPUS CACHE_DIRECTORY
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyroomacoustics
from scipy.signal import oaconvolve

from cocktail_listener.dsp.channels import ChannelCorrection
from cocktail_listener.dsp.constants import ANALYSIS_SAMPLE_RATE
from cocktail_listener.dsp.geometry import Geometry, Layout
from cocktail_listener.dsp.spatial.hrir import make_panned_pair, make_spaced_pair
from cocktail_listener.dsp.spatial.room import Room
from cocktail_listener.dsp.spatial.spatialiser import compute_rms
from cocktail_listener.models.input_scan import scan_input
from cocktail_listener.models.locator import Locator
from cocktail_listener.models.training.corpus import Corpus

SCENE_COUNT, DURATION_S, EARLY_S = 40, 8, 2
LENGTH = DURATION_S * ANALYSIS_SAMPLE_RATE
IMBALANCE_TOLERANCE_DB = 2.5


@dataclass(frozen=True)
class ResponseSampler:
    """Each method returns the (tap, 2) impulse responses of two talkers."""

    corpus: Corpus
    rng: np.random.Generator

    def sample_head(self) -> list[np.ndarray]:
        head = self.corpus.heads[self.rng.integers(len(self.corpus.heads))]
        room = Room(self.rng.uniform(0.2, 0.8), direct_to_reverberant_db=self.rng.uniform(0, 10))
        return [room.simulate_response(head, one, self.rng) for one in self._sample_azimuths()]

    def sample_panned(self) -> list[np.ndarray]:
        pair = make_panned_pair(ANALYSIS_SAMPLE_RATE)
        return list(map(pair.get_response, self._sample_azimuths()))

    def sample_free_field(self, min_m: float, max_m: float) -> list[np.ndarray]:
        pair = make_spaced_pair(ANALYSIS_SAMPLE_RATE, self.rng.uniform(min_m, max_m))
        return list(map(pair.get_response, self._sample_azimuths()))

    def sample_spaced(self, min_m: float, max_m: float) -> list[np.ndarray]:
        microphones = np.outer([0.5, -0.5], [0, self.rng.uniform(min_m, max_m), 0])
        angles = np.radians(self._sample_azimuths())
        directions = np.transpose([np.cos(angles), np.sin(angles), [0.1, 0.1]])
        return self._simulate_shoebox(microphones, self.rng.uniform(1.2, 2, (2, 1)) * directions)

    def sample_lapel(self) -> list[np.ndarray]:
        mouths = np.outer([0.5, -0.5], [0, self.rng.uniform(0.8, 2.4), 0])
        return self._simulate_shoebox(mouths - [0, 0, self.rng.uniform(0.15, 0.25)], mouths)

    def _sample_azimuths(self) -> np.ndarray:
        while np.ptp(azimuths := self.rng.choice(np.arange(-75, 80, 5), 2)) < 20:
            pass
        return azimuths

    def _simulate_shoebox(self, microphones: np.ndarray, sources: np.ndarray) -> list[np.ndarray]:
        size_m = self.rng.uniform([5, 5, 2.5], [8, 7, 3.5])
        origin, absorption = size_m * [0.35, 0.47, 0.45], self.rng.uniform(0.25, 0.6)
        material = pyroomacoustics.Material(absorption)
        room = pyroomacoustics.ShoeBox(
            size_m, ANALYSIS_SAMPLE_RATE, materials=material, max_order=12
        )
        room.add_microphone_array((origin + microphones).T)
        for source in sources:
            room.add_source(origin + source)
        room.compute_rir()
        # room.rir is indexed by microphone and then source, and its lengths differ.
        pairs = zip(*room.rir, strict=True)
        return [np.array(list(zip(*pair, strict=False))) for pair in pairs]


@dataclass(frozen=True)
class Case:
    sample_responses: Callable[[ResponseSampler], list[np.ndarray]]
    layout: Layout
    fault: ChannelCorrection = ChannelCorrection()  # noqa: RUF009 (it is frozen)

    def is_correct(self, geometry: Geometry, correction: ChannelCorrection) -> bool:
        tolerance_db = IMBALANCE_TOLERANCE_DB if self.fault.imbalance_db else 0
        return (
            geometry.layout == self.layout
            and correction.inverted == self.fault.inverted
            and abs(correction.imbalance_db - self.fault.imbalance_db) <= tolerance_db
        )


CASES = {
    "Head": Case(ResponseSampler.sample_head, "head"),
    "Head, one ear inverted": Case(ResponseSampler.sample_head, "head", ChannelCorrection(True)),
    "Head, one ear 6 dB low": Case(
        ResponseSampler.sample_head, "head", ChannelCorrection(False, 6)
    ),
    "Panned mix": Case(ResponseSampler.sample_panned, "panned"),
    "5 cm to 1 m, free field": Case(lambda sampler: sampler.sample_free_field(0.05, 1), "spaced"),
    "5 to 10 cm": Case(lambda sampler: sampler.sample_spaced(0.05, 0.1), "spaced"),
    "10 to 30 cm": Case(lambda sampler: sampler.sample_spaced(0.1, 0.3), "spaced"),
    "30 cm to 1 m": Case(lambda sampler: sampler.sample_spaced(0.3, 1), "spaced"),
    "Lapel microphones": Case(ResponseSampler.sample_lapel, "split"),
}


def render_scene(corpus: Corpus, case: Case, rng: np.random.Generator) -> np.ndarray:
    """Two simultaneous talkers within 5 dB of each other, and sensor noise 30 dB down."""
    mixture = 10 ** (-30 / 20) * rng.standard_normal((LENGTH, 2))
    speakers = rng.choice(sorted(corpus.speech), 2, replace=False)
    responses = case.sample_responses(ResponseSampler(corpus, rng))
    for speaker, response in zip(speakers, responses, strict=True):
        speech = corpus.speech[speaker]
        excerpt = speech.take(rng.integers(len(speech)) + np.arange(LENGTH), mode="wrap")
        image = oaconvolve(np.float32(excerpt)[:, None], response, axes=0)[:LENGTH]
        mixture += image / compute_rms(image) * 10 ** (rng.uniform(-2.5, 2.5) / 20)
    return np.float32(0.03 * mixture @ np.linalg.inv(case.fault.input_matrix).T)


def evaluate_scene(case: Case, audio: np.ndarray) -> list[bool]:
    """Whether the result is correct after EARLY_S, at the end, and from the whole recording."""
    locator, results = Locator(), []
    for part in np.split(audio, [EARLY_S * ANALYSIS_SAMPLE_RATE]):
        locator.process(part)
        results.append(case.is_correct(locator.geometry, locator.correction))
    geometry, state = scan_input([audio], ANALYSIS_SAMPLE_RATE)
    return [*results, case.is_correct(geometry, state.correction)]


def main(corpus_root: Path, cache_directory: Path) -> None:
    pyroomacoustics.constants.set("num_threads", 1)
    corpus = Corpus.load(corpus_root, cache_directory, validation=True)
    print(f"| Microphones | After {EARLY_S} s | After {DURATION_S} s | Whole file |")
    print("| --- | --- | --- | --- |")
    for name, case in CASES.items():
        generators = map(np.random.default_rng, range(SCENE_COUNT))
        results = [evaluate_scene(case, render_scene(corpus, case, rng)) for rng in generators]
        print(f"| {name} |", *(f"{rate:.0%} |" for rate in np.mean(results, axis=0)), flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
