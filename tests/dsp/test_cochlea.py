import numpy as np
import pytest

from cocktail_listener.dsp.cochlea import Cochlea, CochleaSettings

NOISE = np.random.default_rng(0).standard_normal((1000, 2))


@pytest.mark.parametrize("sample_rate", [8000, 16_000, 44_100, 96_000])
def test_cochlea_has_unit_gain_at_centre_frequency(sample_rate):
    times = np.arange(sample_rate // 4) / sample_rate
    for channel in (0, 50, 90):
        cochlea = Cochlea(sample_rate, ears=1)
        tone = np.sin(2 * np.pi * cochlea.frequencies[channel] * times)
        real, imaginary = cochlea.process(tone)[-100:, :, 0, channel].T
        np.testing.assert_allclose(np.hypot(real, imaginary), 1, atol=0.01)


def test_cochlea_impulse_response_matches_analytic_gammatone():
    sample_rate = 48_000
    cochlea, times = Cochlea(sample_rate, ears=1), np.arange(4800)[:, None] / sample_rate
    actual = cochlea.process(times == 0)[:, 0, 0]
    centres = cochlea.frequencies
    bandwidths = 1.019 * 24.7 * (4.37 * centres / 1000 + 1)
    shifted = times + 2 / sample_rate  # four sampled poles lead the formula by two samples
    envelope = shifted**3 * np.exp(-2 * np.pi * bandwidths * shifted)
    expected = envelope * np.cos(2 * np.pi * centres * times)
    np.testing.assert_allclose(actual / actual.max(0), expected / expected.max(0), atol=0.01)


def test_cochlea_channels_are_uniform_on_erb_rate_scale():
    frequencies = CochleaSettings().frequencies(48_000)
    steps = np.diff(21.4 * np.log10(4.37 * frequencies / 1000 + 1))
    assert len(frequencies) == 100
    np.testing.assert_allclose(frequencies[[0, -1]], [100, 8000])
    np.testing.assert_allclose(steps, steps[0])


def test_cochlea_output_is_independent_of_block_size():
    cochlea = Cochlea(16_000)
    outputs = [cochlea.process(block) for block in np.split(NOISE, [0, 1, 8, 700])]
    np.testing.assert_array_equal(np.concatenate(outputs), Cochlea(16_000).process(NOISE))


def test_cochlea_reset_restores_initial_state():
    cochlea = Cochlea(16_000)
    expected = cochlea.process(NOISE)
    cochlea.reset()
    np.testing.assert_array_equal(cochlea.process(NOISE), expected)


def test_cochlea_produces_no_denormals_in_silence():
    cochlea = Cochlea(16_000)
    cochlea.process(np.ones((1, 2)))
    magnitudes = abs(cochlea.process(np.zeros((16_000, 2)))[-100:])
    assert magnitudes.max() < 1e-10
    assert magnitudes[magnitudes > 0].min() > np.finfo(np.float32).tiny


def test_cochlea_rejects_wrong_ear_count():
    with pytest.raises(ValueError, match="reshape"):
        Cochlea(16_000).process(np.zeros(100))
