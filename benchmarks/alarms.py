"""Detection and false-alarm rates of the alarm detector, in simulated rooms.

Usage: python benchmarks/alarms.py CORPUS_DIRECTORY
"""

import argparse
from pathlib import Path

import numpy as np
import soundfile
from alarm_sounds import ALARMS, SAMPLE_RATE

from cocktail_listener.dsp.alarm import AlarmDetector
from cocktail_listener.dsp.constants import FRAME_LENGTH, FRAME_S
from cocktail_listener.dsp.spatial.room import Room
from cocktail_listener.dsp.spatial.spatialiser import Spatialiser, scale_to_level
from cocktail_listener.models.training.corpus import Corpus

TRIAL_COUNT = 20
SPEECH_DB, ALARM_DB = -30, -27
ONSET_S, ALARM_S = 3, 4
DEADLINE_S = 0.44  # with the fade of 60 ms, half a second
MAX_SPEECH_S = 60  # of each speaker


def render(corpus, rng, samples, level_db):
    room = Room(rng.uniform(0.25, 0.9), rng.uniform(-3, 8))
    spatialiser = Spatialiser(corpus.heads[rng.integers(len(corpus.heads))], room, rng)
    image = spatialiser.spatialise(samples.astype(np.float32), rng.uniform(-180, 180))
    return np.ascontiguousarray(scale_to_level(image, level_db))


def sample_excerpt(rng, samples, duration_s):
    indices = rng.integers(len(samples)) + np.arange(duration_s * SAMPLE_RATE)
    return np.take(samples, indices, mode="wrap")


def detect_alarms(binaural):
    """Whether an alarm is reported in each frame."""
    detector, states = AlarmDetector(), []
    for start in range(0, len(binaural) - FRAME_LENGTH + 1, FRAME_LENGTH):
        detector.process(binaural[start : start + FRAME_LENGTH])
        states.append(detector.is_active)
    return np.array(states)


def measure_latency_s(corpus, rng, alarm):
    speech = sample_excerpt(rng, corpus.speech[rng.choice(list(corpus.speech))], ONSET_S + ALARM_S)
    mixture = render(corpus, rng, speech, SPEECH_DB)
    mixture[ONSET_S * SAMPLE_RATE :] += render(corpus, rng, alarm, ALARM_DB)
    latencies_s = (np.flatnonzero(detect_alarms(mixture)) + 1) * FRAME_S - ONSET_S
    return latencies_s[latencies_s > 0].min(initial=np.inf)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus_directory", type=Path)
    parser.add_argument("--cache-directory", type=Path, default=Path("runs"))
    arguments = parser.parse_args()
    corpus = Corpus.load(arguments.corpus_directory, arguments.cache_directory, validation=True)
    noise_directory, rng = arguments.corpus_directory / "noise/train", np.random.default_rng(1)
    baby = soundfile.read(noise_directory / "baby-cry.opus")[0]
    sources = ALARMS | {"crying baby": lambda rng, _: sample_excerpt(rng, baby, ALARM_S)}
    times_s = np.arange(ALARM_S * SAMPLE_RATE) / SAMPLE_RATE
    print(f"| Sound | Within 0.5 s | Within {ALARM_S} s |")
    for name, synthesise in sources.items():
        latencies_s = np.array(
            [measure_latency_s(corpus, rng, synthesise(rng, times_s)) for _ in range(TRIAL_COUNT)]
        )
        early, late = np.mean(latencies_s <= DEADLINE_S), np.mean(latencies_s < np.inf)
        print(f"| {name} | {early:.0%} | {late:.0%} |")
    speech = [samples[: MAX_SPEECH_S * SAMPLE_RATE] for samples in corpus.speech.values()]
    music = [soundfile.read(path)[0] for path in sorted(noise_directory.glob("music-*"))]
    for name, recordings in ("speech", speech), ("music", music):
        states = [detect_alarms(render(corpus, rng, samples, SPEECH_DB)) for samples in recordings]
        count = sum(np.count_nonzero(np.diff(one.astype(int), prepend=0) > 0) for one in states)
        print(f"{count} false alarms in {sum(map(len, states)) * FRAME_S / 60:.1f} min of {name}")


if __name__ == "__main__":
    main()
