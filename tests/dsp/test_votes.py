import numpy as np
import pytest

from cocktail_listener.dsp.cochlea import Cochlea
from cocktail_listener.dsp.constants import AZIMUTHS
from cocktail_listener.dsp.correlation import SLOW_ONSET, BinauralCues, CrossCorrelation
from cocktail_listener.dsp.geometry import Geometry
from cocktail_listener.dsp.spatial.hrir import make_panned_pair, make_spaced_pair
from cocktail_listener.dsp.votes import IPD_AND_ILD, Voting

SAMPLE_RATE = 48_000
NOISE = np.random.default_rng(0).standard_normal(SAMPLE_RATE // 10)


def compute_cues(left, right):
    subbands = Cochlea(SAMPLE_RATE).process(np.stack([left, right], axis=1))
    return CrossCorrelation(SAMPLE_RATE, 100).process(subbands)


def create_voting(hrirs):
    return Voting(Geometry.from_hrirs("pair", hrirs), Cochlea(SAMPLE_RATE).frequencies)


def find_peak_azimuth(votes):
    return AZIMUTHS[votes[SLOW_ONSET, IPD_AND_ILD].sum(axis=1).argmax()]


def test_voting_peaks_at_azimuth_of_itd():
    # At 30 degrees the path difference is half the spacing: 24 samples are 0.1715 m.
    voting = create_voting(make_spaced_pair(SAMPLE_RATE, 0.343))
    assert find_peak_azimuth(voting.process(compute_cues(NOISE, np.roll(NOISE, 24)))) == 30


def test_voting_peaks_at_azimuth_of_ild():
    angle, voting = np.radians(45 - 40 / 2), create_voting(make_panned_pair(SAMPLE_RATE))
    cues = compute_cues(np.sin(angle) * NOISE, np.cos(angle) * NOISE)
    assert find_peak_azimuth(voting.process(cues)) == -40


def test_voting_mirrors_with_swapped_ears():
    voting = create_voting(make_spaced_pair(SAMPLE_RATE, 0.2))
    ears = NOISE, 0.5 * np.roll(NOISE, 9)
    original, swapped = (voting.process(compute_cues(*pair)) for pair in (ears, ears[::-1]))
    np.testing.assert_allclose(original, swapped[:, :, ::-1], atol=2e-3)


def test_voting_sums_hops_independently_of_blocks_and_reset():
    voting, cues = create_voting(make_panned_pair(SAMPLE_RATE)), compute_cues(NOISE, NOISE[::-1])
    expected = voting.process(cues)
    voting.reset()
    blocks = zip(*(np.split(array, [0, 3, 20]) for array in cues), strict=True)
    actual = sum(voting.process(BinauralCues(*block)) for block in blocks)
    np.testing.assert_allclose(actual, expected, rtol=1e-4)


def test_voting_rejects_wrong_channel_count():
    voting = Voting(Geometry.from_hrirs("pair", make_panned_pair(SAMPLE_RATE)), np.array([500.0]))
    with pytest.raises(ValueError, match="1 channels"):
        voting.process(compute_cues(NOISE, NOISE))
