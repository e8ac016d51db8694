"""The window with a file open: background analysis, seeking, channel choice and export."""

import numpy as np
import pytest
import soundfile
from PyQt6.QtCore import QPoint, Qt

from cocktail_listener.app.live.source import Source
from cocktail_listener.assets import DEMO

Key, Modifier = Qt.Key, Qt.KeyboardModifier
SAMPLE_RATE = 16_000
TURN_S = 5

pytestmark = pytest.mark.usefixtures("no_devices")


@pytest.fixture
def interview(clips, spatialise, tmp_path):
    """One turn each of a talker on the left and a talker on the right."""
    turns = [spatialise(clips[0], 45), spatialise(clips[1], -45)]
    audio = np.concatenate([turn[: TURN_S * SAMPLE_RATE] for turn in turns])
    soundfile.write(path := tmp_path / "interview.wav", audio, SAMPLE_RATE, "FLOAT")
    return path


def test_file_is_analysed_seeks_by_timeline_and_exports(
    qtbot, wait_until, open_window, press_key, choose_file, interview
):
    window = open_window(Source(DEMO))
    timeline, view = window.timeline, window.timeline.view
    choose_file(interview)
    press_key(window, Key.Key_O)
    press_key(window, Key.Key_Space)
    wait_until(lambda: timeline.speakers and not timeline.worker.progress)
    window.refresh_panels()
    assert [lane.label for lane in view.lanes] == ["Talker 1", "Talker 2"]
    assert view.lanes[1].speech[0].start_s == pytest.approx(TURN_S, abs=1)

    qtbot.mouseClick(view, Qt.MouseButton.LeftButton, pos=QPoint(round(view.map_to_x(7)), 20))
    assert window.controller.status.transport.position_s == pytest.approx(7, abs=0.05)

    window.controller.attend(45.0)
    press_key(window, Key.Key_E, Modifier.ControlModifier)
    timeline.export_dialog.export_button.click()
    wait_until(lambda: not timeline.worker.progress)
    directory = interview.with_name("interview-export-1")
    assert window.toast.label.text() == f"Exported to {directory}"

    audio = soundfile.read(interview)[0]
    stems = {path.stem: soundfile.read(path)[0] for path in directory.glob("stems/*.wav")}
    assert sorted(stems) == ["residual", "talker-1", "talker-2"]
    assert np.abs(sum(stems.values()) - audio).max() < 1e-3
    rows = [line.split() for line in (directory / "labels.rttm").read_text().splitlines()]
    assert (rows[0][7], rows[-1][7]) == ("talker-1", "talker-2")
    processed = soundfile.read(directory / "processed.wav")[0]
    assert processed.shape == audio.shape
    left_gain, right_gain = processed.reshape(2, -1).std(1) / audio.reshape(2, -1).std(1)
    assert right_gain < left_gain / 2


def test_cancelled_export_leaves_no_files(wait_until, open_window, press_key, interview):
    window = open_window(Source(interview))
    timeline, directory = window.timeline, interview.with_name("interview-export-1")
    press_key(window, Key.Key_E, Modifier.ControlModifier)
    timeline.export_dialog.export_button.click()
    window.activateWindow()
    wait_until(lambda: any(directory.iterdir()))
    press_key(window, Key.Key_Period, Modifier.ControlModifier)
    wait_until(lambda: not timeline.worker.progress)
    assert list(interview.parent.iterdir()) == [interview]
    assert not window.toast.isVisible()


def test_export_rejects_existing_directory(wait_until, open_window, press_key, interview):
    window = open_window(Source(interview))
    press_key(window, Key.Key_F)
    press_key(window, Key.Key_E, Modifier.ControlModifier)
    window.timeline.export_dialog.directory_field.setText(str(interview.parent))
    window.timeline.export_dialog.export_button.click()
    wait_until(lambda: "exists" in window.toast.label.text())
    assert interview.exists()


def test_multichannel_file_asks_for_channels_and_geometry(
    qtbot, wait_until, open_window, press_key, choose_file, interview
):
    audio = soundfile.read(interview)[0]
    soundfile.write(interview, np.hstack([0 * audio, audio]), SAMPLE_RATE)
    window = open_window(Source(DEMO))
    dialog = window.source_bar.channels_dialog
    choose_file(interview)
    press_key(window, Key.Key_O)
    assert dialog.isVisible()
    for _ in range(2):
        qtbot.keyClick(dialog.fields.channels.boxes[0], Key.Key_Down)
    qtbot.keyClick(dialog.fields.geometry_box, Key.Key_Down)
    dialog.open_button.click()
    wait_until(lambda: window.controller.status.source.file == interview)
    source = window.controller.status.source
    assert (source.channels, source.rear_channels, source.geometry) == ((2, 3), None, "head")
    wait_until(lambda: any(talker.azimuth > 30 for talker in window.scene.talkers))
