import numpy as np
import pytest
import soundfile
import soxr

from cocktail_listener.app import InputError, hear
from cocktail_listener.dsp.metrics import compute_si_sdr


@pytest.mark.parametrize("sample_rate", [8000, 11_025, 16_000, 44_100, 192_000])
def test_hear_keeps_rate_length_and_timing(sample_rate, clips, spatialise):
    # Narrow enough that no resampler's band edge removes anything.
    signal = soxr.resample(
        soxr.resample(spatialise(clips[1], 30)[:20_001], 16_000, 7000), 7000, sample_rate
    )
    hearing = hear(signal, sample_rate, focus=0, plot=False)
    assert (hearing.rate, hearing.sound.shape) == (sample_rate, signal.shape)
    assert compute_si_sdr(hearing.sound, signal) > 35


@pytest.mark.filterwarnings("ignore:The input is")
@pytest.mark.parametrize("frame_count", [0, 1, 79])
def test_hear_keeps_a_recording_shorter_than_the_latency(frame_count):
    signal = np.full((frame_count, 2), 0.1, np.float32)
    np.testing.assert_allclose(hear(signal, 16_000, plot=False).sound, signal, atol=1e-6)


def test_hear_returns_output_talkers_and_plot(tmp_path, clips, spatialise, qapp):
    expected = spatialise(clips[0], -45)
    soundfile.write(tmp_path / "in.wav", expected + spatialise(clips[1], 20), 16_000, "FLOAT")
    hearing = hear(tmp_path / "in.wav", attend=-45)
    assert compute_si_sdr(hearing.sound, expected) > 8
    np.testing.assert_allclose(np.diff([moment.time for moment in hearing.moments]), 0.032)
    azimuths = sorted(talker.azimuth for talker in hearing.moments[-1].talkers)
    assert azimuths == pytest.approx([-45, 20], abs=8)
    assert hearing._repr_png_().startswith(b"\x89PNG")


def test_hear_requires_the_rate_of_an_array():
    with pytest.raises(InputError, match="rate"):
        hear(np.zeros((100, 2)))


@pytest.mark.parametrize("scale", [60, 32_767])
def test_hear_scales_overloaded_floats_down_without_distortion(scale, clips, spatialise):
    signal = spatialise(clips[0][:32_000], 30)
    with pytest.warns(UserWarning, match="exceed full scale"):
        output = hear(scale * signal, 16_000, focus=0, plot=False).sound
    assert abs(output).max() <= 1
    assert compute_si_sdr(output, signal) > 35


@pytest.mark.parametrize("mute", [-45, [-45, 80]])
def test_hear_mutes_one_target_or_several(mute, clips, spatialise):
    expected = spatialise(clips[1], 20)
    output = hear(expected + spatialise(clips[0], -45), 16_000, mute=mute, plot=False).sound
    assert compute_si_sdr(output[16_000:], expected[16_000:]) > 6
