"""`Listener` reproduces the outputs that tests/data/record_golden.py recorded on the demo."""

import numpy as np
import pytest

from tests.data.record_golden import GOLDEN_PATH, compute_outputs

# Processors differ in SIMD width and in quantisation, so results are not bit-exact.
MAX_AUDIO_ERROR_DB = -50


@pytest.fixture(scope="module")
def actual():
    return compute_outputs()


@pytest.fixture(scope="module")
def expected():
    with np.load(GOLDEN_PATH) as arrays:
        return dict(arrays)


@pytest.mark.parametrize("key", ["automatic_audio", "steered_audio"])
def test_listener_audio_matches_golden(key, actual, expected):
    error = np.linalg.norm(actual[key] - expected[key]) / np.linalg.norm(expected[key])
    assert error < 10 ** (MAX_AUDIO_ERROR_DB / 20)


def test_listener_tracks_match_golden(actual, expected):
    np.testing.assert_allclose(actual["tracks"], expected["tracks"], atol=0.02)


def test_speaker_embedding_matches_golden(actual, expected):
    np.testing.assert_allclose(actual["embedding"], expected["embedding"], atol=1e-3)
