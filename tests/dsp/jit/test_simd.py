import numba
import numpy as np
import pytest

from cocktail_listener.dsp.jit.simd import SIMD_WIDTH, broadcast, load, sqrt, store


@numba.njit
def apply_arithmetic(first, second, result):
    for start in range(0, len(result), SIMD_WIDTH):
        a, b = load(first, start), load(second, start)
        total = broadcast(1)
        total += (2 - a) * b + sqrt(max(a, 0.25)) / min(3, b + 4) - max(a, b)
        store(result, start, total)


@pytest.mark.parametrize("length", [1, SIMD_WIDTH - 1, SIMD_WIDTH, 2 * SIMD_WIDTH + 3])
def test_simd_arithmetic_matches_numpy_within_row_bounds(length):
    a, b = np.random.default_rng(0).uniform(-2, 2, (2, length)).astype(np.float32)
    buffer = np.full(length + SIMD_WIDTH, -7, np.float32)
    apply_arithmetic(a, b, buffer[:length])
    expected = (2 - a) * b + np.sqrt(a.clip(0.25)) / np.minimum(3, b + 4) - np.maximum(a, b)
    np.testing.assert_allclose(buffer[:length], 1 + expected, atol=1e-5)
    assert (buffer[length:] == -7).all()


def test_load_pads_with_zeros_past_row_end():
    loaded = np.full(SIMD_WIDTH, np.nan, np.float32)
    copy = numba.njit(lambda source, target: store(target, 0, load(source, 0)))
    copy(np.ones(SIMD_WIDTH, np.float32)[:3], loaded)
    assert loaded.tolist() == [1] * 3 + [0] * (SIMD_WIDTH - 3)
