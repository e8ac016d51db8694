"""Choosing and muting talkers in the window, measured in the audio that it outputs."""

from itertools import count

import numpy as np
import pytest
import soundfile
from PyQt6.QtCore import Qt

from cocktail_listener.app.live.source import Source

Key, Modifier = Qt.Key, Qt.KeyboardModifier
SAMPLE_RATE = 16_000
AZIMUTHS = 50, -50
SETTLING_S, MEASURED_S = 0.5, 2.0

pytestmark = pytest.mark.usefixtures("no_devices")


@pytest.fixture
def signals(clips, spatialise):
    return [spatialise(clip, azimuth) for clip, azimuth in zip(clips[:2], AZIMUTHS, strict=True)]


@pytest.fixture
def window(open_window, wait_until, signals, tmp_path):
    """A window that loops two simultaneous talkers, once it shows both."""
    soundfile.write(path := tmp_path / "two.wav", sum(signals), SAMPLE_RATE, "FLOAT")
    window = open_window(Source(path, loop=True, geometry="head"), volume_db=0)
    window.timeline.whole_file_action.trigger()  # cancels the background analysis
    wait_until(lambda: all(find_row(window, azimuth) for azimuth in AZIMUTHS))
    return window


@pytest.fixture
def measure_gains_db(window, signals, wait_until, press_key, choose_file, tmp_path):
    """Records the output of one passage, and returns each talker's least-squares gain in it."""
    paths = (tmp_path / f"output-{number}.wav" for number in count())
    start, stop = round(SETTLING_S * SAMPLE_RATE), round((SETTLING_S + MEASURED_S) * SAMPLE_RATE)

    def measure_gains_db():
        engine = window.controller.engine
        press_key(window, Key.Key_Space)
        paused_at_s = engine.status.elapsed_s
        wait_until(lambda: engine.status.elapsed_s > paused_at_s + 0.1)
        engine.seek(1)
        choose_file(path := next(paths))
        press_key(window, Key.Key_R, Modifier.ShiftModifier)
        press_key(window, Key.Key_Space)
        wait_until(lambda: soundfile.info(path).frames > stop + engine.listener.delay)
        press_key(window, Key.Key_R, Modifier.ShiftModifier)
        output = soundfile.read(path)[0][engine.listener.delay :][start:stop]
        references = [signal[SAMPLE_RATE:][start:stop].ravel() for signal in signals]
        gains = np.linalg.lstsq(np.transpose(references), output.ravel())[0]
        return 20 * np.log10(np.abs(gains))

    return measure_gains_db


def find_row(window, azimuth):
    rows = (row for row in window.conversation.rows if row.displayed)
    return next((row for row in rows if abs(row.displayed.talker.azimuth - azimuth) < 15), None)


def click_talker(qtbot, window, azimuth, modifier=Modifier.NoModifier):
    room = window.room.view
    position = room.map_to_pixels(find_row(window, azimuth).displayed.talker.azimuth).toPoint()
    qtbot.mouseClick(room, Qt.MouseButton.LeftButton, modifier, position)


def test_adding_muting_and_restoring_a_talker_changes_the_audio(
    qtbot, window, press_key, measure_gains_db
):
    left, right = AZIMUTHS
    click_talker(qtbot, window, left)
    left_db, right_db = measure_gains_db()
    assert right_db < left_db - 8
    assert window.conversation.attenuation_meter.levels_db[0] > 0

    click_talker(qtbot, window, right, Modifier.ShiftModifier)
    both_db = measure_gains_db()
    assert both_db == pytest.approx([0, 0], abs=3)

    press_key(window, Key.Key_X)
    left_db, right_db = measure_gains_db()
    assert find_row(window, right).role_text == "muted"
    assert right_db < both_db[1] - 8
    assert left_db == pytest.approx(0, abs=3)

    qtbot.mouseClick(find_row(window, right).mute_button, Qt.MouseButton.LeftButton)
    assert measure_gains_db() == pytest.approx(both_db, abs=1)


def test_keys_choose_talkers_gains_and_directions(qtbot, wait_until, window, press_key):
    listener = window.controller.listener
    press_key(window, Key.Key_Space)  # freezes the talkers
    wait_until(lambda: window.scene is listener.scene)
    first, second = (find_row(window, azimuth) for azimuth in AZIMUTHS)
    first_key, second_key = (Key(Key.Key_1 + row.displayed.slot) for row in (first, second))

    press_key(window, first_key)
    press_key(window, second_key, Modifier.ControlModifier)
    assert [talker.id for talker in listener.targets] == [first.talker_id, second.talker_id]
    press_key(window, first_key, Modifier.ControlModifier)
    assert [talker.id for talker in listener.targets] == [second.talker_id]

    press_key(window, Key.Key_PageUp)
    wait_until(lambda: first.displayed.talker.gain_db == 3)
    press_key(window, Key.Key_X)
    wait_until(lambda: first.displayed.is_muted)
    press_key(window, Key.Key_X)
    wait_until(lambda: first.displayed.talker.gain_db == 3)
    press_key(window, Key.Key_Tab)
    assert window.conversation.selected_row is not first
    press_key(window, Key.Key_0)
    assert not listener.gains

    room = window.room.view
    qtbot.mouseClick(room, Qt.MouseButton.LeftButton, pos=room.map_to_pixels(-10, 0.4).toPoint())
    wait_until(lambda: window.scene.reason == "direction")
    (azimuth,) = listener.targets
    assert azimuth == pytest.approx(-10, abs=1)
    assert not window.room.automatic_action.isChecked()
    press_key(window, Key.Key_Left)
    assert listener.targets == (azimuth + 5,)
    press_key(window, Key.Key_A)
    assert window.room.automatic_action.isChecked()
    assert not listener.targets
