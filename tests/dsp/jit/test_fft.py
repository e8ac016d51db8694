import numpy as np
import pytest

from cocktail_listener.dsp.jit.fft import apply_fft, prepare_fft


@pytest.mark.parametrize("length", [2, 512])
def test_fft_matches_numpy(length):
    values = np.random.default_rng(0).standard_normal(2 * length, np.float32).view(np.complex64)
    expected = np.fft.fft(values)
    apply_fft(prepare_fft(length), values)
    np.testing.assert_allclose(values, expected, atol=1e-4)
