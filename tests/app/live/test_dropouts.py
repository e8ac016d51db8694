"""Dropout counting, with the compiled callback called as PortAudio calls it."""

import numpy as np
import pytest

from cocktail_listener.app.live.source import Source
from cocktail_listener.app.live.stream import TimerStream
from cocktail_listener.dsp.realtime.playback_queue import CAPACITY_S

from .fixtures import PERIOD_FRAMES, SAMPLE_RATE, wait_until

INPUT_OVERFLOW, OUTPUT_UNDERFLOW, PRIMING_OUTPUT = 0x2, 0x4, 0x10  # PaStreamCallbackFlags


@pytest.fixture
def stopped_engine(no_devices, open_engine, scene_file, monkeypatch):
    """Returns an engine whose stream never runs, and a function that runs its callback once."""
    streams = []
    monkeypatch.setattr(TimerStream, "start", lambda stream: streams.append(stream))
    engine = open_engine(Source(scene_file, loop=True))
    callback = streams[0]._callback

    def run_callback(flags=0, frame_count=PERIOD_FRAMES):
        function, output = callback.function.ctypes, np.zeros((frame_count, 2), np.float32)
        pointer = output.ctypes.data_as(function.argtypes[1])
        function(None, pointer, frame_count, None, flags, callback.user_data.address)

    return engine, run_callback


def test_xruns_are_counted_and_reported(stopped_engine):
    engine, run_callback = stopped_engine
    for flags in (OUTPUT_UNDERFLOW, 0, PRIMING_OUTPUT):  # an xrun in the first period loses nothing
        run_callback(flags)
    assert engine.status.dropout_count == 0
    for flags in (INPUT_OVERFLOW, 0, INPUT_OVERFLOW | OUTPUT_UNDERFLOW):
        run_callback(flags)
    assert engine.status.dropout_count == 2
    wait_until(lambda: engine.status.has_problem("dropouts"))


def test_queue_underrun_is_a_dropout_and_pause_is_not(stopped_engine, monkeypatch):
    engine, run_callback = stopped_engine
    monkeypatch.setattr("cocktail_listener.app.live.file_player.READ_AHEAD_S", 0)
    engine.pause()
    run_callback()
    assert engine.status.dropout_count == 0
    engine.play()
    run_callback(frame_count=CAPACITY_S * SAMPLE_RATE)
    assert engine.status.dropout_count > 0
