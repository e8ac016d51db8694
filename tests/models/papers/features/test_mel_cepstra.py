import numpy as np
from scipy.linalg import solve_toeplitz

from cocktail_listener.models.papers.features.mel_cepstra import (
    WARPING,
    compute_mel_cepstra,
    compute_warped_cepstra,
)


def test_warped_cepstra_of_one_pole_match_closed_form():
    pole, n = 0.8, np.arange(1, 21)
    moved = (pole - WARPING) / (1 - WARPING * pole)
    expected = (moved**n - (-WARPING) ** n) / n
    np.testing.assert_allclose(
        compute_warped_cepstra(np.array([[1, -pole]]))[0], expected, atol=1e-5
    )


def test_mel_cepstra_match_autocorrelation_method():
    signal = np.random.default_rng(0).standard_normal(800).astype(np.float32)
    frame = (signal[-256:] - 0.97 * signal[-257:-1]) * np.hamming(256)
    lags = np.correlate(frame, frame, "full")[255:276]
    expected = compute_warped_cepstra(np.array([[1, *-solve_toeplitz(lags[:-1], lags[1:])]]))[0]
    cepstra = compute_mel_cepstra(signal)
    assert cepstra.shape == (10, 20)
    np.testing.assert_allclose(cepstra[-1], expected, atol=1e-3)


def test_mel_cepstra_of_silence_are_zero():
    assert not compute_mel_cepstra(np.zeros(800, np.float32)).any()
