import numpy as np
import pytest

from cocktail_listener.models.imager import Imager


def run_imager(signal, sample_rate=16_000):
    imager = Imager(sample_rate)
    for block in np.array_split(signal, 20):
        imager.process(block)
    return imager


def get_pitch_profile(imager):
    pitches = (imager.intervals > 0.003) & (imager.intervals < 0.014)
    return imager.intervals[pitches], imager.image.sum(axis=0)[pitches]


@pytest.mark.parametrize(("sample_rate", "period"), [(16_000, 160), (16_000, 128), (44_100, 441)])
def test_image_has_ridge_at_click_period(sample_rate, period):
    intervals, heights = get_pitch_profile(
        run_imager(np.arange(sample_rate // 2) % period == 0, sample_rate)
    )
    assert intervals[heights.argmax()] == pytest.approx(period / sample_rate, abs=1e-4)
    assert heights.max() > 3 * np.median(heights)


def test_image_of_noise_has_no_ridge():
    _, heights = get_pitch_profile(run_imager(np.random.default_rng(0).standard_normal(8000)))
    assert heights.max() < 1.3 * np.median(heights)


def test_image_scales_with_square_root_of_amplitude(clips):
    loud, quiet = (run_imager(gain * clips[0][:16_000]).image for gain in (1, 2**-10))
    np.testing.assert_allclose(2**5 * quiet, loud, atol=0.02 * loud.max())


def test_image_is_zero_after_silence(clips):
    assert not run_imager(np.pad(clips[0][:16_000], (0, 32_000))).image.any()


def test_imager_reset_restores_initial_state(clips):
    imager = run_imager(clips[1][:8001])
    imager.reset()
    for block in np.array_split(clips[0][:4000], 20):
        imager.process(block)
    np.testing.assert_allclose(imager.image, run_imager(clips[0][:4000]).image, rtol=1e-5)
