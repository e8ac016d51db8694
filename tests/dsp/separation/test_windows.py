import numpy as np
import pytest

from cocktail_listener.dsp.separation.windows import join_windows, split_windows


@pytest.mark.parametrize("frame_count", [1, 9, 10, 160, 161, 1000])
def test_joined_windows_equal_the_input(frame_count):
    signal = np.random.default_rng(0).standard_normal((frame_count, 2), np.float32)
    windows = list(split_windows(np.array_split(signal, 7), hop_length=100, overlap_length=10))
    for start, window in windows:
        assert len(window) <= 160
        np.testing.assert_array_equal(window, signal[start:][: len(window)])
    joined = join_windows((window.copy() for _, window in windows), overlap_length=10)
    np.testing.assert_allclose(np.concatenate(list(joined)), signal, atol=1e-6)


def test_join_windows_cross_fades_without_a_step():
    windows = [np.full((300, 1), level, np.float32) for level in (0, 1)]
    steps = np.diff(np.concatenate(list(join_windows(windows, overlap_length=100)))[:, 0])
    assert 0 <= steps.min() < steps.max() < 0.02
