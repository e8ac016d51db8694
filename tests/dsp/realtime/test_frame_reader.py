import numpy as np
import pytest

from cocktail_listener.dsp.arrays import copy_as_float32, zeros_float32
from cocktail_listener.dsp.constants import ANALYSIS_SAMPLE_RATE, FRAME_LENGTH
from cocktail_listener.dsp.realtime.frame_reader import FrameReader
from cocktail_listener.dsp.realtime.ring_buffer import prepare_ring_buffer, read_ring, write_ring


def resample_tone(hertz, sample_rate):
    tone = copy_as_float32(
        np.sin(2 * np.pi * hertz * np.arange(sample_rate) / sample_rate)[:, None] * [1, 0.5]
    )
    write_ring(ring := prepare_ring_buffer(sample_rate), tone, tone)
    reader = FrameReader(ring, sample_rate)
    return np.concatenate([reader.read(frame)[0] for frame in range(reader.available())])[
        FRAME_LENGTH:
    ]


@pytest.mark.parametrize("sample_rate", [16_000, 22_050, 44_100, 47_999, 96_000])
def test_frame_reader_keeps_tone_continuous(sample_rate):
    output = resample_tone(3100, sample_rate)
    phases = 2 * np.pi * 3100 * np.arange(len(output)) / ANALYSIS_SAMPLE_RATE
    basis = np.stack([np.sin(phases), np.cos(phases)], axis=1)
    fit = np.linalg.lstsq(basis, output)[0]
    np.testing.assert_allclose(np.hypot(*fit), [1, 0.5], rtol=0.01)
    assert abs(output - basis @ fit).max() < 0.003


def test_frame_reader_suppresses_aliasing():
    assert abs(resample_tone(10_000, 48_000)).max() < 0.001


def test_read_ring_reports_overrun():
    ring, destination = prepare_ring_buffer(16_000), zeros_float32(2, 100)
    capacity = ring.samples.shape[1]
    counting = copy_as_float32(np.arange(capacity + 50)[:, None] * [1, -1])
    write_ring(ring, counting, counting)
    assert not read_ring(ring, 0, destination)
    assert read_ring(ring, capacity - 50, destination)
    np.testing.assert_array_equal(destination.T, counting[-100:])
