import numpy as np
import pytest
import soxr
from scipy.signal import butter, sosfilt

from cocktail_listener.dsp.metrics import compute_si_sdr
from cocktail_listener.dsp.separation.wiener import refine_sources

SAMPLE_RATE = 16_000


@pytest.fixture(scope="module")
def images(clips, spatialise):
    return np.array([spatialise(*pair) for pair in zip(clips, (45, -30, 5), strict=True)])


def add_leakage(images):
    """Each estimate holds the other sources 10 dB down."""
    return 0.7 * images + 0.3 * images.sum(axis=0)


def compute_improvements(refined, estimates, images):
    return np.subtract(
        *([*map(compute_si_sdr, one, images, strict=True)] for one in (refined, estimates))
    )


@pytest.mark.parametrize("scale", [1e-4, 1, 30])
@pytest.mark.parametrize("movement", [0, 1])
def test_refinement_removes_leakage_at_any_level(images, scale, movement):
    pair = scale * images[:2]
    refined = refine_sources(pair.sum(axis=0), add_leakage(pair), SAMPLE_RATE, movement)
    assert compute_improvements(refined, add_leakage(pair), pair).min() > 4


def test_refinement_leaves_a_source_without_an_estimate_in_the_residual(images):
    estimate = images[:1] + 0.1 * images[1]
    refined = refine_sources(images[0] + images[1], estimate, SAMPLE_RATE)
    assert compute_si_sdr(refined[0], images[0]) > 12


def test_refinement_works_above_8_khz(images):
    """Inverting the spectrum moves the speech to between 12 and 16 kHz."""
    pair = np.array([soxr.resample(image, SAMPLE_RATE, 32_000) for image in images[:2]])
    pair[:, ::2] *= -1
    refined = refine_sources(pair.sum(axis=0), add_leakage(pair), 32_000)
    signals = sosfilt(
        butter(8, 9000, "high", fs=32_000, output="sos"), [refined, add_leakage(pair), pair], axis=2
    )
    assert compute_improvements(*signals).min() > 4


@pytest.mark.parametrize("channel_gains", [(0, 0), (1, 1), (1, 0)])
def test_refinement_handles_singular_covariances(clips, channel_gains):
    mixture = clips[0][:SAMPLE_RATE, None] * np.float32(channel_gains)
    refined = refine_sources(mixture, np.array([mixture, 0 * mixture]), SAMPLE_RATE)
    np.testing.assert_allclose(refined, [mixture, 0 * mixture], atol=1e-3)
