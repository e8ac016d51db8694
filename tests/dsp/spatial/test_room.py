import numpy as np
import pytest
from scipy.signal import coherence

from cocktail_listener.dsp.arrays import copy_as_float32
from cocktail_listener.dsp.spatial.hrir import make_spaced_pair
from cocktail_listener.dsp.spatial.room import Room
from cocktail_listener.dsp.spatial.spatialiser import Spatialiser

SAMPLE_RATE = 16_000
PAIR = make_spaced_pair(SAMPLE_RATE, 0.2)


@pytest.mark.parametrize("reverb_s", [0.3, 1.0])
def test_room_tail_decays_at_rt60(reverb_s):
    response = Room(reverb_s, treble_decay=1).simulate_response(PAIR, 30, np.random.default_rng(0))
    schroeder = 10 * np.log10(np.square(response).sum(axis=1)[::-1].cumsum()[::-1])
    start, end = (np.argmax(schroeder < schroeder[0] - drop) for drop in (18, 38))
    assert 3 * (end - start) / SAMPLE_RATE == pytest.approx(reverb_s, rel=0.15)


def test_room_matches_direct_to_reverberant_ratio():
    room = Room(0.5, direct_to_reverberant_db=4, bass_lift=0)
    reverb, direct = room.simulate_response(PAIR, 0, np.random.default_rng(0)), PAIR.get_response(0)
    reverb[: len(direct)] -= direct
    assert 10 * np.log10((direct**2).sum() / (reverb**2).sum()) == pytest.approx(4, abs=0.5)


def test_diffuse_noise_has_sinc_coherence():
    noise = copy_as_float32(np.random.default_rng(0).normal(size=40 * SAMPLE_RATE))
    left, right = Spatialiser(PAIR).render_diffuse(noise, 20 * SAMPLE_RATE).T
    frequencies, measured = coherence(left, right, SAMPLE_RATE)
    expected, band = (
        np.sinc(2 * frequencies * 0.2 / 343) ** 2,
        (frequencies > 100) & (frequencies < 6000),
    )
    np.testing.assert_allclose(measured[band], expected[band], atol=0.08)
