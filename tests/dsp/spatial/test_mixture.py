import numpy as np
import pytest
from scipy.signal import coherence, welch

from cocktail_listener.assets import DEFAULT_HEAD
from cocktail_listener.dsp.formats.sofa import read_sofa
from cocktail_listener.dsp.spatial.mixture import Mixture, Noise
from cocktail_listener.dsp.spatial.spatialiser import Spatialiser

SAMPLE_RATE = 16_000


@pytest.fixture
def spatialiser():
    return Spatialiser(read_sofa(DEFAULT_HEAD).equalise().resample(SAMPLE_RATE))


def compute_level_db(samples):
    return 10 * np.log10(np.mean(np.square(samples, dtype=float)))


@pytest.mark.parametrize("gain", [1e-25, 1, 1e25])
def test_mixture_equalises_active_speech_levels(clips, spatialiser, gain):
    late = np.pad(clips[0], (8 * SAMPLE_RATE, 0)) * np.float32(gain)
    ahead, aside = Mixture.from_sources([(clips[0], 0), (late, 90)], spatialiser).talkers
    assert compute_level_db(ahead[: 8 * SAMPLE_RATE]) == pytest.approx(-26, abs=1)
    assert compute_level_db(aside[8 * SAMPLE_RATE :]) == pytest.approx(
        compute_level_db(ahead[: 8 * SAMPLE_RATE]), abs=0.5
    )


@pytest.mark.parametrize("snr_db", [-40, 0, 15])
@pytest.mark.parametrize("noise", [None, np.float32([1, -0.5, 0.2, 0] * 500)])
def test_mixture_is_sum_of_references_at_requested_snr(clips, spatialiser, snr_db, noise):
    mixture = Mixture.from_sources(
        [(clips[0], 30), (clips[1], -30)], spatialiser, Noise(snr_db, noise)
    )
    speech = sum(mixture.talkers)
    np.testing.assert_allclose(mixture.signal, speech + mixture.noise, atol=1e-6)
    assert compute_level_db(speech) - compute_level_db(mixture.noise) == pytest.approx(
        snr_db, abs=0.01
    )
    assert compute_level_db(mixture.signal) < -19.99


def test_mixture_leaves_headroom_for_clicks(clips, spatialiser):
    clicked = clips[0].copy()
    clicked[1000] = 30
    assert (
        max(
            np.abs(signal).max()
            for signal in Mixture.from_sources([(clicked, 60)], spatialiser).signals
        )
        < 0.8
    )


def test_default_noise_is_speech_shaped_and_diffuse(clips, spatialiser):
    noise = Mixture.from_sources([(clips[1], 0)], spatialiser, Noise(0)).noise
    hz, coherences = coherence(*noise.T, SAMPLE_RATE)
    assert coherences[1] > 0.7
    assert coherences[hz > 1500].mean() < 0.15
    tilt_db = 10 * np.log10(welch(noise[:, 0])[1] / welch(clips[1])[1])
    assert tilt_db[(hz > 200) & (hz < 7000)].std() < 2
