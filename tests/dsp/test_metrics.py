import numpy as np
import pytest

from cocktail_listener.dsp.errors import InputError
from cocktail_listener.dsp.metrics import compute_si_sdr, compute_stoi, contains_reference

PHASES = 2 * np.pi * np.arange(16_000)[:, None] / 16_000
TONE, OTHER_TONE = np.sin(PHASES * [100, 200]), np.sin(PHASES * [300, 400])


def test_si_sdr_averages_channels_and_ignores_scale():
    estimate = (TONE + OTHER_TONE * [0.1, 0.01]) * [5, -0.2]
    assert compute_si_sdr(estimate, TONE) == pytest.approx((20 + 40) / 2)
    assert compute_si_sdr(estimate[:, 0], TONE[:, 0]) == pytest.approx(20)


def test_si_sdr_is_bounded_for_copy_and_silence():
    assert compute_si_sdr(TONE, TONE) == pytest.approx(100)
    assert compute_si_sdr(0 * TONE, TONE) == pytest.approx(-100)


def test_stoi_falls_from_one_as_noise_rises(clips):
    speech = clips[0][:32_000]
    noise = np.random.default_rng(0).normal(0, speech.std(), len(speech))
    clean, noisy, masked = (
        compute_stoi(speech + gain * noise, speech, 16_000) for gain in (0, 1, 10)
    )
    assert clean == pytest.approx(1)
    assert 0.9 > noisy > 0.6 > masked


@pytest.mark.parametrize("frame_count", [10, 4000])
def test_stoi_rejects_short_reference(frame_count):
    with pytest.raises(InputError, match="half a second"):
        compute_stoi(TONE[:frame_count], TONE[:frame_count], 16_000)


def test_contains_reference_finds_weak_delayed_talker_only(clips, second_clips, spatialise):
    target, interferer = spatialise(clips[0], 30), spatialise(clips[1], -30)
    mixture = 0.1 * np.roll(target, 300, axis=0) + interferer
    assert contains_reference(mixture, target)
    assert not contains_reference(mixture, spatialise(second_clips[0], 30))
