"""Own-voice detection, where the wearer and a partner straight ahead take turns on one track.

Both are validation speakers, enrolled from other recordings. Turns last 1.2 to 5 s.

    python benchmarks/speaker_wearer.py CORPUS
"""

from dataclasses import replace

import numpy as np
from rich import print
from rich.table import Table
from speaker_identification import ENROLMENT_S, list_recordings, load_validation_corpus

from cocktail_listener.app.voices import enroll
from cocktail_listener.dsp.arrays import copy_as_float32, split_frames
from cocktail_listener.dsp.constants import ANALYSIS_SAMPLE_RATE, FRAME_LENGTH, FRAME_S
from cocktail_listener.dsp.spatial.spatialiser import Spatialiser, scale_to_level
from cocktail_listener.models.extractors import create_track_extractors
from cocktail_listener.models.geometries import load_average_head
from cocktail_listener.models.speaker.features import BLOCK_LENGTH
from cocktail_listener.models.speaker.recogniser import Recogniser
from cocktail_listener.models.training.simulator import Simulator

FRAME_COUNT, SCORED_FROM_S = 960, 15  # a conversation lasts 31 s
TURN_RANGE_S = (1.2, 5)
WEARER_GAINS_DB = (0, 15)  # over the partner, in level and in direct-to-reverberant ratio
PARTNER_LEVEL_DB, NOISE_LEVEL_DB = -40, -74
COLUMNS = ("Named as partner", "Named as wearer", "Wearer detected", "Partner taken for wearer")


def render_conversation(simulator, recordings, wearer_gain_db):
    """Return the extracted frames, and whether each is in a turn of `recordings[0]`, the wearer."""
    rng, sample_count = simulator.rng, FRAME_COUNT * FRAME_LENGTH
    turn_ends = np.cumsum(rng.uniform(*TURN_RANGE_S, FRAME_COUNT)) * ANALYSIS_SAMPLE_RATE
    is_wearer = (turn_ends.searchsorted(np.arange(sample_count)) + rng.integers(2)) % 2 == 0
    head, room = simulator.sample_item(simulator.corpus.heads), simulator.sample_room()
    mixture = rng.normal(0, 10 ** (NOISE_LEVEL_DB / 20), (sample_count, 2))
    for recording, gate, gain_db in zip(
        recordings, (is_wearer, ~is_wearer), (wearer_gain_db, 0), strict=True
    ):
        drr_db = room.direct_to_reverberant_db + gain_db
        spatialiser = Spatialiser(head, replace(room, direct_to_reverberant_db=drr_db), rng)
        image = spatialiser.spatialise(gate * simulator.sample_excerpt(recording, sample_count), 0)
        mixture += scale_to_level(image, PARTNER_LEVEL_DB + gain_db)
    extracted = create_track_extractors().process(
        copy_as_float32(mixture), [0.0], load_average_head()
    )[0]
    return split_frames(extracted, FRAME_LENGTH), is_wearer[::FRAME_LENGTH]


def run_trial(simulator, wearer_recordings, partner_recordings, wearer_gain_db):
    recordings = {"wearer": wearer_recordings, "partner": partner_recordings}
    embeddings = {
        name: enroll(name, own[0][: ENROLMENT_S * ANALYSIS_SAMPLE_RATE], ANALYSIS_SAMPLE_RATE).print
        for name, own in recordings.items()
    }
    frames, is_wearer = render_conversation(
        simulator, [own[1] for own in recordings.values()], wearer_gain_db
    )
    recogniser = Recogniser(embeddings, ["wearer"])
    results = [recogniser.process({0: frame}, frontal_ids=[0])[0] for frame in frames]
    names = [result.name for result in results[round(SCORED_FROM_S / FRAME_S) :]]
    frames_per_block = BLOCK_LENGTH // FRAME_LENGTH
    decisions = [result.is_wearer_speaking for result in results]
    detected = split_frames(np.array(decisions), frames_per_block)[:, -1]
    turns = split_frames(is_wearer, frames_per_block)  # blocks that span two turns are not scored
    return [
        np.mean([name == "partner" for name in names]),
        np.mean([name == "wearer" for name in names]),
        detected[turns.all(axis=1)].mean(),
        detected[~turns.any(axis=1)].mean(),
    ]


def main():
    corpus, rng = load_validation_corpus(__doc__)
    speakers = [own for own in list_recordings(corpus).values() if len(own) > 1]
    simulator = Simulator(corpus, rng)
    table = Table("Wearer louder by", *COLUMNS, title=f"{len(speakers)} conversations each")
    for gain_db in WEARER_GAINS_DB:
        trials = [
            run_trial(simulator, wearer, speakers[index - 1], gain_db)
            for index, wearer in enumerate(speakers)
        ]
        table.add_row(f"{gain_db} dB", *(f"{mean:.0%}" for mean in np.mean(trials, axis=0)))
    print(table)


if __name__ == "__main__":
    main()
