"""STOI improvement from rear microphones, against an equally loud talker at the mirror position.

python benchmarks/rear_microphones.py CORPUS

The microphones are on a rigid sphere. Each rear one differs from its front one by 2 dB, and all
have noise 45 dB below the speech. The reference is the target at the front microphones.
"""

import itertools
import sys
from pathlib import Path

import numpy as np
import soundfile
import soxr

from cocktail_listener.dsp.arrays import copy_as_float32, zeros_float32
from cocktail_listener.dsp.audio_chain import AudioChain, Stage
from cocktail_listener.dsp.metrics import compute_stoi
from cocktail_listener.dsp.spatial.mixture import TALKER_DB, Mixture
from cocktail_listener.dsp.spatial.room import Room
from cocktail_listener.dsp.spatial.spatialiser import Spatialiser
from cocktail_listener.dsp.spatial.sphere import (
    HEAD_RADIUS_M,
    get_behind_the_ear_azimuths,
    make_sphere_hrirs,
)
from cocktail_listener.models.extractors import create_output_extractor

SAMPLE_RATE, DURATION_S, SKIPPED_S = 16_000, 7, 1
SPACINGS_MM, AZIMUTHS = (7, 12, 20), (0, 20, -30, 45)
ROOMS = {"Anechoic": None, "RT60 0.3 s": Room(0.3), "RT60 0.6 s": Room(0.6, 2)}
MICROPHONE_GAINS = 10 ** (np.array([0, 0, 2, -2]) / 20)


def measure_stoi(files, room, spacing_mm, azimuth, rng):
    """Before and after the directional microphone, with no extractor."""
    azimuths = get_behind_the_ear_azimuths(spacing_mm / 1000)
    spatialiser = Spatialiser(make_sphere_hrirs(SAMPLE_RATE, HEAD_RADIUS_M, azimuths), room, rng)
    speech = [
        np.resize(soxr.resample(*soundfile.read(file), SAMPLE_RATE), DURATION_S * SAMPLE_RATE)
        for file in rng.choice(files, 2, replace=False)
    ]
    mixture = Mixture.from_sources([(speech[0], azimuth), (speech[1], 180 - azimuth)], spatialiser)
    noise = rng.normal(0, 10 ** ((TALKER_DB - 45) / 20), mixture.signal.shape)
    microphones = mixture.signal * MICROPHONE_GAINS + noise
    chain = AudioChain(SAMPLE_RATE, create_output_extractor(SAMPLE_RATE), rear_microphones=True)
    chain.set_stage(Stage.EXTRACTOR, None)
    output = zeros_float32(len(microphones), 2)
    chain.process(copy_as_float32(microphones), output)
    span = slice(SKIPPED_S * SAMPLE_RATE, None)
    reference = mixture.talkers[0][span, :2]
    return [compute_stoi(each[span, :2], reference, SAMPLE_RATE) for each in (microphones, output)]


def main(corpus):
    rng = np.random.default_rng(0)
    speakers = sorted((corpus / "speech" / "validation").iterdir())
    files = [min(speaker.rglob("*.opus")) for speaker in speakers]
    print("| Room |", *(f"{spacing_mm} mm |" for spacing_mm in SPACINGS_MM))
    for name, room in ROOMS.items():
        scenes = itertools.product(SPACINGS_MM, AZIMUTHS)
        scores = np.array([measure_stoi(files, room, *scene, rng) for scene in scenes])
        means = scores.reshape(len(SPACINGS_MM), len(AZIMUTHS), 2).mean(axis=1)
        print(f"| {name} |", *(f"{before:.2f} to {after:.2f} |" for before, after in means))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
