import numpy as np
import pytest

from cocktail_listener.dsp.cochlea import Cochlea
from cocktail_listener.dsp.constants import AZIMUTHS
from cocktail_listener.dsp.correlation import CrossCorrelation
from cocktail_listener.dsp.cue_mapping import CueMapper
from cocktail_listener.dsp.votes import Voting
from cocktail_listener.models.geometries import load_average_head, load_geometry

SAMPLE_RATE = 16_000


def compute_votes(name, gains):
    """The fraction of the votes at each azimuth, for noise with these channel gains."""
    cochlea = Cochlea(SAMPLE_RATE)
    noise = np.float32(np.outer(np.random.default_rng(0).standard_normal(2048), gains))
    cues = CrossCorrelation(SAMPLE_RATE, len(cochlea.frequencies)).process(cochlea.process(noise))
    mapper = CueMapper(load_geometry(name), load_average_head(), cochlea.frequencies)
    votes = Voting(mapper.voting_geometry, cochlea.frequencies).process(mapper.process(cues))
    return votes.sum(axis=(0, 1, 3)) / votes.sum()


@pytest.mark.parametrize("azimuth", [-55, 0, 20])
def test_panned_source_gives_sharp_vote_peak(azimuth):
    angle = np.radians(45 + azimuth / 2)
    votes = compute_votes("panned", [np.sin(angle), np.cos(angle)])
    assert AZIMUTHS[votes.argmax()] == azimuth
    assert votes.max() > 3 * votes.mean()


@pytest.mark.parametrize("crosstalk", [0.2, 0.3, 0.4])
def test_split_talker_votes_for_one_azimuth_at_any_crosstalk(crosstalk):
    assert AZIMUTHS[compute_votes("split", [crosstalk, 1]).argmax()] == -60


def test_other_geometries_pass_unchanged():
    geometry, cues = load_geometry("spaced"), object()
    mapper = CueMapper(geometry, load_average_head(), np.array([500.0]))
    assert (mapper.voting_geometry, mapper.process(cues)) == (geometry, cues)
