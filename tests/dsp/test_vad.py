import numpy as np
import pytest
from scipy.signal import lfilter

from cocktail_listener.dsp.arrays import copy_as_float32
from cocktail_listener.dsp.vad import remove_silence

SAMPLE_RATE = 16_000
WHITE_NOISE = np.random.default_rng(0).normal(0, 0.05, 20 * SAMPLE_RATE)


@pytest.mark.parametrize(
    "audio",
    [
        0 * WHITE_NOISE,
        WHITE_NOISE,
        lfilter([0.1], [1, -0.99], WHITE_NOISE),
        np.sin(0.2 * np.arange(8 * SAMPLE_RATE)),
        WHITE_NOISE[:9],
    ],
    ids=["silence", "white noise", "low-pass noise", "tone", "under one frame"],
)
def test_remove_silence_discards_stationary_signals(audio):
    assert len(remove_silence(copy_as_float32(audio)[:, None])) < 0.5 * SAMPLE_RATE


@pytest.mark.parametrize("noise_gain", [0, 0.01, 0.3])
def test_remove_silence_removes_pause_and_keeps_speech(clips, noise_gain):
    audio = np.concatenate(
        [
            clips[0][: 4 * SAMPLE_RATE],
            np.zeros(12 * SAMPLE_RATE),
            clips[0][4 * SAMPLE_RATE : 8 * SAMPLE_RATE],
        ]
    )
    kept = remove_silence(copy_as_float32(audio + noise_gain * WHITE_NOISE[: len(audio)])[:, None])
    assert 6.5 < len(kept) / SAMPLE_RATE < 8.5
