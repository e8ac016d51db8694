import numpy as np
from scipy.signal import lfilter

from cocktail_listener.dsp.arrays import copy_as_float32, zeros_float32
from cocktail_listener.dsp.lpc import compute_lpc


def test_lpc_matches_least_squares_over_both_ears():
    speech = copy_as_float32(
        lfilter([1], [1, -1.2, 0.8], np.random.default_rng(0).normal(size=(2, 300)))
    )
    rows = np.lib.stride_tricks.sliding_window_view(speech, 7, axis=1).reshape(-1, 7)[:, ::-1]
    expected = np.linalg.lstsq(rows[:, 1:], -rows[:, 0])[0]
    np.testing.assert_allclose(compute_lpc(speech, 6)[0], [1, *expected], atol=1e-4)


def test_lpc_recovers_filter_from_short_impulse_response():
    """The autocorrelation method cannot: it takes the samples outside the frame for zeros."""
    tract = [1, -1.6, 0.95]
    ringing = lfilter([1], tract, np.eye(1, 20))
    np.testing.assert_allclose(compute_lpc(copy_as_float32(ringing), 2)[0], tract, atol=1e-3)


def test_lpc_residual_matches_inverse_filter():
    speech = copy_as_float32(np.random.default_rng(0).normal(size=(2, 200)).cumsum(axis=1))
    coefficients, residual = compute_lpc(speech, 4)
    np.testing.assert_allclose(residual, lfilter(coefficients, 1, speech)[:, 4:], atol=1e-4)


def test_lpc_of_silence_is_identity():
    coefficients, residual = compute_lpc(zeros_float32(2, 100), 4)
    assert coefficients.tolist() == [1, 0, 0, 0, 0]
    assert not residual.any()
