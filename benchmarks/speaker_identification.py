"""Open-set speaker identification on the validation speakers, through the whole recogniser.

Each speaker is enrolled from 20 s of one recording in one room, and tested on 8 s of another
recording in another room, extracted from its true direction. The last 4 s are scored.

    python benchmarks/speaker_identification.py CORPUS
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import soxr
from rich import print
from rich.table import Table
from talkers import extract_first_talker, sample_spatialiser

from cocktail_listener.app.voices import enroll
from cocktail_listener.dsp.arrays import copy_as_float32
from cocktail_listener.dsp.constants import ANALYSIS_SAMPLE_RATE, FRAME_S
from cocktail_listener.models.speaker.recogniser import Recogniser
from cocktail_listener.models.training.corpus import Corpus
from cocktail_listener.models.training.simulator import Simulator

TEST_S, SCORED_FROM_S = 8, 4
ENROLMENT_S, MIN_RECORDING_S = 20, 10
TELEPHONE_SAMPLE_RATE = 8000
TALKER_COUNTS = (1, 2, 3)
ENROLLED_COUNTS = (1, 5, 20)


def list_recordings(corpus):
    return {
        speaker: [
            copy_as_float32(recording)
            for recording in corpus.get_recordings(speaker)
            if len(recording) >= MIN_RECORDING_S * ANALYSIS_SAMPLE_RATE
        ]
        for speaker in corpus.speech
    }


def enroll_recording(corpus, recording, rng):
    """Return the voice as enrolled in a room, and from the dry recording at 8 kHz."""
    speech = recording[: ENROLMENT_S * ANALYSIS_SAMPLE_RATE]
    narrowband = soxr.resample(speech, ANALYSIS_SAMPLE_RATE, TELEPHONE_SAMPLE_RATE)
    return {
        "room": enroll(
            "x", sample_spatialiser(corpus, rng).spatialise(speech, 0), ANALYSIS_SAMPLE_RATE
        ),
        "telephone": enroll("x", narrowband, TELEPHONE_SAMPLE_RATE),
    }


def generate_tracks(corpus, recordings, rng):
    """Yield (speakers, index of the first one's recording, that speaker's extracted frames)."""
    simulator = Simulator(corpus, rng)
    for speaker, own_recordings in recordings.items():
        others = [other for other in recordings if other != speaker]
        for index, recording in enumerate(own_recordings):
            for talker_count in TALKER_COUNTS:
                interferers = rng.choice(others, talker_count - 1, replace=False).tolist()
                signals = [recording, *(simulator.sample_item(recordings[s]) for s in interferers)]
                excerpts = [
                    simulator.sample_excerpt(signal, TEST_S * ANALYSIS_SAMPLE_RATE)
                    for signal in signals
                ]
                frames, _ = extract_first_talker(sample_spatialiser(corpus, rng), excerpts, rng)
                yield [speaker, *interferers], index, frames


def recognise(frames, embeddings):
    recogniser = Recogniser(embeddings)
    names = [recogniser.process({0: frame})[0].name for frame in frames]
    return names[round(SCORED_FROM_S / FRAME_S) :]


def run_trials(voices, speakers, recording_index, frames, rng):
    """Yield (column, rate) for one track."""
    target = speakers[0]
    absent = rng.permutation([speaker for speaker in voices if speaker not in speakers]).tolist()

    def select_embeddings(names, channel):
        def select_voice(name):
            unused = [
                v for i, v in enumerate(voices[name]) if (name, i) != (target, recording_index)
            ]
            return unused[rng.integers(len(unused))][channel]

        return {name: select_voice(name).print for name in names}

    if len(voices[target]) > 1:
        names = recognise(frames, select_embeddings((speakers + absent)[:5], "room"))
        yield "Correct", np.mean([name == target for name in names])
        yield "Confused", np.mean([name not in (target, None) for name in names])
        names = recognise(frames, select_embeddings((speakers + absent)[:5], "telephone"))
        yield "Correct, 8 kHz", np.mean([name == target for name in names])
    for count, channel in [*((count, "room") for count in ENROLLED_COUNTS), (5, "telephone")]:
        names = recognise(frames, select_embeddings(absent[:count], channel))
        suffix = ", 8 kHz" if channel == "telephone" else ""
        yield f"False accept of {count}{suffix}", np.mean([name is not None for name in names])


def load_validation_corpus(description):
    """Return the corpus that the command line names, and a seeded generator."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="for decoded speech")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    corpus = Corpus.load(options.corpus, options.runs, validation=True)
    return corpus, np.random.default_rng(options.seed)


def main():
    corpus, rng = load_validation_corpus(__doc__)
    recordings = list_recordings(corpus)
    voices = {
        speaker: [enroll_recording(corpus, recording, rng) for recording in own_recordings]
        for speaker, own_recordings in recordings.items()
    }
    rates = {talker_count: defaultdict(list) for talker_count in TALKER_COUNTS}
    for speakers, index, frames in generate_tracks(corpus, recordings, rng):
        for column, rate in run_trials(voices, speakers, index, frames, rng):
            rates[len(speakers)][column].append(rate)
    columns = sorted(rates[1])
    title = f"{len(voices)} speakers, {sum(map(len, voices.values()))} recordings"
    table = Table("Talkers", *columns, title=title)
    for talker_count, row in rates.items():
        table.add_row(str(talker_count), *(f"{np.mean(row[column]):.1%}" for column in columns))
    print(table)


if __name__ == "__main__":
    main()
