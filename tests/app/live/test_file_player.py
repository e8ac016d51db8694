"""Files in real time, on a machine with no sound device."""

import numpy as np
import pytest
import soundfile

from cocktail_listener.app.live.source import Source
from cocktail_listener.dsp.errors import InputError

from .fixtures import wait_until

pytestmark = pytest.mark.usefixtures("no_devices")
SAMPLE_RATE = 16_000
RAMP = np.linspace(0.001, 0.5, SAMPLE_RATE)[:, None] * [
    1,
    -1,
]  # values encode positions


@pytest.fixture
def ramp(tmp_path):
    soundfile.write(tmp_path / "ramp.wav", RAMP, SAMPLE_RATE, "FLOAT")
    return tmp_path / "ramp.wav"


def test_file_plays_silently_without_device(open_engine, scene_file):
    engine = open_engine(Source(scene_file, loop=True))
    assert engine.status.has_problem("no output")
    wait_until(lambda: len(engine.scene.talkers) == 2)
    assert max(engine.status.input_peaks_db) > -40


def test_playback_stops_at_end_and_restarts(open_engine, ramp, tmp_path):
    engine = open_engine(Source(ramp), record=tmp_path / "input.wav")
    wait_until(lambda: not engine.status.transport.playing)
    assert engine.status.transport.position_s == engine.status.transport.duration_s == 1
    engine.play()
    wait_until(lambda: not engine.status.transport.playing)
    engine.stop_recording()
    assert soundfile.read(tmp_path / "input.wav")[0] == pytest.approx(
        np.tile(RAMP, (2, 1)), abs=1e-6
    )


def test_seek_while_paused_then_loop_is_gapless(open_engine, ramp, tmp_path):
    engine = open_engine(Source(ramp))
    engine.pause()
    engine.seek(0.75)
    paused_at = engine.status.elapsed_s
    wait_until(lambda: engine.status.elapsed_s > paused_at + 0.2)
    assert engine.status.transport.position_s == 0.75

    engine.start_recording(tmp_path / "input.wav")
    engine.set_loop(True)
    engine.play()
    wait_until(lambda: soundfile.info(tmp_path / "input.wav").frames > SAMPLE_RATE // 2)
    engine.set_loop(False)
    wait_until(lambda: not engine.status.transport.playing)
    engine.stop_recording()
    recorded = soundfile.read(tmp_path / "input.wav")[0]
    assert len(recorded) % SAMPLE_RATE == SAMPLE_RATE // 4
    assert recorded == pytest.approx(
        np.tile(RAMP, (9, 1))[SAMPLE_RATE * 3 // 4 :][: len(recorded)], abs=1e-6
    )


def test_open_keeps_settings_and_rejects_bad_source(open_engine, ramp, scene_file):
    engine = open_engine(Source(ramp, loop=True))
    engine.listener.focus, engine.listener.bypass = 0.5, True
    engine.open(Source(scene_file, loop=True))
    listener = engine.listener
    assert (listener.rate, listener.focus, listener.bypass) == (48_000, 0.5, True)
    with pytest.raises(InputError, match=r"missing\.wav"):
        engine.open(Source(ramp.with_stem("missing")))
    assert engine.status.source.file == scene_file
    assert engine.status.transport.playing


def test_open_after_close_does_nothing(open_engine, ramp, scene_file):
    engine = open_engine(Source(ramp))
    engine.close()
    engine.open(Source(scene_file))
    assert engine.status.source.file == ramp


def test_rear_channels_of_file_are_selected_and_swapped(open_engine, tmp_path):
    tone = 0.1 * np.sin(2 * np.pi * 2000 * np.arange(SAMPLE_RATE) / SAMPLE_RATE)
    # Only the second pair's front and rear microphones have a signal.
    soundfile.write(tmp_path / "aids.wav", np.outer(tone, [0, 0, 0, 1, 0, 0.9]), SAMPLE_RATE)
    source = Source(tmp_path / "aids.wav", channels=(2, 3), rear_channels=(4, 5), swap_ears=True)
    engine = open_engine(source, record=tmp_path / "input.wav")
    assert engine.listener.audio_chain.channel_count == 4
    wait_until(lambda: not engine.status.transport.playing)
    engine.stop_recording()
    left, right = soundfile.read(tmp_path / "input.wav")[0].T
    assert left.std() > 0.01
    assert right.std() < 1e-4
