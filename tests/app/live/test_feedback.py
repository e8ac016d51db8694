"""Feedback cancellation through a real PortAudio stream on JACK."""

import numpy as np
import pytest
from scipy.signal import correlate

from cocktail_listener.dsp.metrics import compute_si_sdr

from .fixtures import SAMPLE_RATE

MAX_LATENCY_FRAMES = SAMPLE_RATE // 10


def test_speech_is_clean_six_decibels_past_instability(
    loopback, start_live, clips, second_clips, spatialise
):
    first, second = (spatialise(each[0], 20, SAMPLE_RATE) for each in (clips, second_clips))
    loopback.feedback_gain = 2
    engine = start_live()
    speech = second[: 4 * SAMPLE_RATE]
    output = loopback.play(np.concatenate([first[: 6 * SAMPLE_RATE], speech]))[-len(speech) :, :2]
    latency = correlate(output[:, 0], speech[:-MAX_LATENCY_FRAMES, 0], "valid").argmax()
    output, speech = output[latency:], speech[:-latency]
    assert 20 * np.log10(output.std() / speech.std()) == pytest.approx(0, abs=3)
    assert compute_si_sdr(output, speech) > 8
    assert not engine.status.has_problem("howl")
