import numpy as np
import pytest
from scipy.signal import lfilter

from cocktail_listener.dsp.activity import NeuralActivity
from cocktail_listener.dsp.cochlea import Cochlea

SAMPLE_RATE = 48_000


@pytest.fixture
def subband_signals():
    return np.random.default_rng(0).standard_normal((600, 2, 2, 5), np.float32)


def test_activity_matches_rectifier_and_two_lowpasses(subband_signals):
    pole = np.exp(-2 * np.pi * 1200 / SAMPLE_RATE)
    drive = np.sqrt(np.maximum(subband_signals[:, 0, 1], 0))
    expected = lfilter([(1 - pole) ** 2], np.poly([pole, pole]), drive, axis=0)[5::6]
    stage = NeuralActivity(SAMPLE_RATE, 5)
    blocks = [stage.process(block, ear=1) for block in np.split(subband_signals, [1, 8, 301])]
    assert stage.rate == 8000
    np.testing.assert_allclose(np.concatenate(blocks), expected, atol=1e-5)


@pytest.mark.parametrize(("channels", "ear"), [(6, 0), (5, 2)])
def test_activity_rejects_mismatched_shape(subband_signals, channels, ear):
    with pytest.raises(ValueError, match="subband_signals"):
        NeuralActivity(SAMPLE_RATE, channels).process(subband_signals, ear)


def test_process_audio_matches_cochlea_and_process_in_series():
    samples = np.random.default_rng(0).standard_normal(1001)
    expected = NeuralActivity(SAMPLE_RATE, 100).process(Cochlea(SAMPLE_RATE, 1).process(samples))
    stage, cochlea = NeuralActivity(SAMPLE_RATE, 100), Cochlea(SAMPLE_RATE, 1)
    blocks = [stage.process_audio(cochlea, block) for block in np.split(samples, [1, 8, 301])]
    np.testing.assert_allclose(np.concatenate(blocks), expected, atol=1e-5)
