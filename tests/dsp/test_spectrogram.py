import numpy as np
import pytest

from cocktail_listener.dsp.spectrogram import AuditorySpectrogram

SAMPLE_RATE = 16_000


def make_tone(hertz, seconds=0.2):
    return 0.1 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE)


@pytest.mark.parametrize("channel", [0, 9, 19])
def test_spectrogram_peaks_in_channel_of_tone(channel):
    stage = AuditorySpectrogram()
    frames = stage.process(make_tone(stage.frequencies[channel]))
    assert frames.shape == (40, 20)
    assert frames[-1].argmax() == channel
    assert 430 < stage.frequencies[channel] < 6641


def test_spectrogram_decays_with_16_ms_time_constant():
    frames = AuditorySpectrogram().process(np.pad(make_tone(6000), (0, 1600)))[:, -1]
    assert frames[-5] / frames[-6] == pytest.approx(np.exp(-5 / 16), rel=0.01)


def test_spectrogram_is_independent_of_block_size(clips):
    signal, stage = clips[0][:SAMPLE_RATE], AuditorySpectrogram()
    blocks = [stage.process(block) for block in np.split(signal, [0, 7, 90, 91, 5001])]
    whole = AuditorySpectrogram().process(signal)
    np.testing.assert_allclose(np.concatenate(blocks), whole, rtol=1e-5)
