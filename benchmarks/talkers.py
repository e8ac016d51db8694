"""Talkers in rooms after the track extractor: the input of F0 tracking and identification."""

import numpy as np

from cocktail_listener.dsp.arrays import copy_as_float32, split_frames
from cocktail_listener.dsp.constants import FRAME_LENGTH
from cocktail_listener.dsp.spatial.spatialiser import Spatialiser, scale_to_level
from cocktail_listener.models.extractors import create_track_extractors
from cocktail_listener.models.geometries import load_average_head
from cocktail_listener.models.training.simulator import Simulator

AZIMUTHS_DEG = np.arange(-75, 76, 5)
MIN_SEPARATION_DEG = 20
MEASURED_ROOM_PROBABILITY = 0.25
LEVEL_DB, LEVEL_SPREAD_DB, NOISE_DB = -30, 2.5, -70


def sample_spatialiser(corpus, rng):
    if rng.random() < MEASURED_ROOM_PROBABILITY:
        return Spatialiser(corpus.rooms[0])
    head = corpus.heads[rng.integers(len(corpus.heads))]
    return Spatialiser(head, Simulator(corpus, rng).sample_room(), rng)


def sample_azimuths(candidates, talker_count, rng):
    """At least `MIN_SEPARATION_DEG` apart."""
    while True:
        azimuths = rng.choice(candidates, talker_count)
        if np.all(np.diff(np.sort(azimuths)) >= MIN_SEPARATION_DEG):
            return azimuths


def extract_first_talker(spatialiser, sources, rng):
    """Mix equally long sources, and extract the first from its true direction.

    Returns:
        The output, shape (frame, FRAME_LENGTH, 2), and the propagation delay in seconds.
    """
    azimuths = sample_azimuths(AZIMUTHS_DEG, len(sources), rng)
    mixture = rng.normal(0, 10 ** (NOISE_DB / 20), (len(sources[0]), 2))
    for source, azimuth in zip(sources, azimuths, strict=True):
        level_db = LEVEL_DB + rng.uniform(-LEVEL_SPREAD_DB, LEVEL_SPREAD_DB)
        mixture += scale_to_level(
            spatialiser.spatialise(copy_as_float32(source), azimuth), level_db
        )
    mixture = copy_as_float32(split_frames(mixture, FRAME_LENGTH)).reshape(-1, 2)
    (output,) = create_track_extractors().process(mixture, [azimuths[0]], load_average_head())
    head = spatialiser.head
    delay_s = abs(head.get_response(azimuths[0])).sum(axis=1).argmax() / head.sample_rate
    return output.reshape(-1, FRAME_LENGTH, 2), delay_s
