import numpy as np
import pytest

from cocktail_listener.dsp.separation.stft import Stft


@pytest.mark.parametrize("sample_count", [1, 300, 10_001])
def test_stft_reconstructs_its_input(sample_count):
    signal = np.random.default_rng(0).standard_normal((sample_count, 2), np.float32)
    stft = Stft(0.032, 44_100)
    np.testing.assert_allclose(
        stft.synthesise(stft.analyse(signal), sample_count), signal, atol=1e-5
    )


def test_stft_places_a_tone_at_its_frequency():
    tone = np.sin(2 * np.pi * 1000 * np.arange(8000, dtype=np.float32) / 16_000)[:, None]
    stft = Stft(0.128, 16_000)
    assert stft.frequencies[abs(stft.analyse(tone)).sum(axis=(0, 1)).argmax()] == 1000
