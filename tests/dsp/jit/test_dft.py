import numba
import numpy as np
import pytest

from cocktail_listener.dsp.arrays import copy_as_float32, zeros_float32
from cocktail_listener.dsp.constants import BIN_COUNT, FRAME_MS
from cocktail_listener.dsp.jit.dft import forward_dft, get_frame_length, inverse_dft, prepare_dft

pytestmark = pytest.mark.parametrize("sample_rate", [16_000, 22_050, 44_100, 96_000])
run_forward_dft = numba.njit(lambda *arguments: forward_dft(*arguments))
run_inverse_dft = numba.njit(lambda *arguments: inverse_dft(*arguments))


def make_noise(sample_rate):
    return copy_as_float32(np.random.default_rng(0).normal(size=get_frame_length(sample_rate)))


@pytest.mark.parametrize("milliseconds", [FRAME_MS, 10])
def test_forward_dft_matches_numpy(sample_rate, milliseconds):
    rows, spectrum = make_noise(sample_rate).reshape(FRAME_MS, -1), zeros_float32(2, BIN_COUNT)
    rows[:-milliseconds] = 0
    run_forward_dft(prepare_dft(get_frame_length(sample_rate)), rows[-milliseconds:], spectrum)
    expected = np.fft.rfft(rows.ravel())[:BIN_COUNT]
    np.testing.assert_allclose(spectrum[0] + 1j * spectrum[1], expected, atol=1e-3)


@pytest.mark.parametrize("tail", [FRAME_MS, 8])
def test_inverse_dft_matches_tail_of_numpy(sample_rate, tail):
    bins = np.fft.rfft(make_noise(sample_rate))[:BIN_COUNT]
    columns = zeros_float32(get_frame_length(sample_rate) // FRAME_MS, tail)
    plan = prepare_dft(get_frame_length(sample_rate), tail=tail)
    run_inverse_dft(plan, copy_as_float32([bins.real, bins.imag]), columns)
    expected = np.fft.irfft(bins, get_frame_length(sample_rate))[-columns.size :]
    np.testing.assert_allclose(columns.T.ravel(), expected, atol=1e-5)
