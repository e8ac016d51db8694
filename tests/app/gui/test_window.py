"""Mouse and keyboard input to a real window, with the real engine and the shipped weights."""

import threading

import numpy as np
import pytest
import soundfile
from PyQt6.QtCore import QMimeData, QPointF, Qt, QUrl
from PyQt6.QtGui import QAction, QDropEvent, QImage
from PyQt6.QtWidgets import QInputDialog, QLabel, QToolButton, QWidget

from cocktail_listener.app.gui.widgets.actions import ShortcutsDialog
from cocktail_listener.app.gui.widgets.basic import ElidedLabel
from cocktail_listener.app.gui.window import MIN_SIZE
from cocktail_listener.app.live.source import Source
from cocktail_listener.app.voices import VoiceStore, enroll
from cocktail_listener.assets import DEMO

Key, Modifier = Qt.Key, Qt.KeyboardModifier
LEFT_BUTTON = Qt.MouseButton.LeftButton
MARKUP_NAME = "<b>Ada</b>"
AUDIOGRAM = "frequency,left,right\n" + "".join(
    f"{frequency},30,60\n" for frequency in (250, 500, 1000, 2000, 4000, 6000)
)

pytestmark = pytest.mark.usefixtures("no_devices")


@pytest.fixture
def window(open_window):
    return open_window(Source(file=DEMO, loop=True))


@pytest.fixture
def talker_file(spatialise, clips, tmp_path):
    """8 s of one talker at -60 degrees."""
    soundfile.write(path := tmp_path / "right.wav", spatialise(clips[0], -60), 16_000)
    return path


def click_action(qtbot, window, action):
    buttons = window.findChildren(QToolButton)
    qtbot.mouseClick(next(each for each in buttons if each.defaultAction() is action), LEFT_BUTTON)


def drop_file(window, path):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path))])
    action = Qt.DropAction.CopyAction
    window.dropEvent(QDropEvent(QPointF(), action, data, LEFT_BUTTON, Modifier.NoModifier))


def load_stored_names():
    return [voice.name for voice in VoiceStore().load()]


def test_talker_is_named_and_voices_are_reordered(
    qtbot, wait_until, open_window, press_key, choose_file, clip_files, talker_file
):
    window = open_window(Source(talker_file, loop=True))
    press_key(window, Key.Key_F)  # cancels the background analysis
    listener = window.controller.listener
    wait_until(lambda: window.scene.attended)
    wait_until(lambda: len(listener.speech_of(window.scene.talkers[0])) > 6 * 16_000)
    qtbot.mouseClick(row := window.conversation.rows[0], LEFT_BUTTON, pos=row.rect().topLeft())
    click_action(qtbot, window, window.voices.name_action)
    qtbot.keyClicks(window.focusWidget(), MARKUP_NAME)
    press_key(window, Key.Key_Return)
    assert load_stored_names() == window.voices.voice_list.names == [MARKUP_NAME]
    assert not listener.bypass  # the name's "b" was typed, and not treated as a shortcut
    wait_until(lambda: row.displayed.label == MARKUP_NAME)

    choose_file(clip_files[2])
    press_key(window, Key.Key_E)
    qtbot.keyClicks(window.focusWidget(), "Cori")
    press_key(window, Key.Key_Return)
    assert load_stored_names() == [MARKUP_NAME, "Cori"]
    press_key(window, Key.Key_Up, Modifier.ShiftModifier)
    assert load_stored_names() == [voice.name for voice in listener.voices] == ["Cori", MARKUP_NAME]


def test_invalid_file_is_reported_while_playback_continues(
    wait_until, window, press_key, choose_file, tmp_path
):
    (path := tmp_path / "<i>notes.wav").write_text("not audio")
    choose_file(path)
    press_key(window, Key.Key_O)
    assert window.toast.isVisible()
    assert path.name in window.toast.label.text()
    assert window.controller.status.source.file == DEMO
    time_s = window.scene.time
    wait_until(lambda: window.scene.time > time_s)
    press_key(window, Key.Key_Escape)
    assert not window.toast.isVisible()


def test_quit_stops_engine_threads(window, press_key):
    def get_engine_threads():
        return {"analysis", "io"} & {thread.name for thread in threading.enumerate()}

    assert len(get_engine_threads()) == 2
    press_key(window, Key.Key_Q, Modifier.ControlModifier)
    assert not window.isVisible()
    assert not get_engine_threads()


def test_undo_restores_removed_voice_at_its_index(qtbot, open_window, wait_until, clips):
    for name, clip in zip("ABC", clips, strict=True):
        VoiceStore().add(enroll(name, clip, 16_000))
    window = open_window(Source(file=DEMO))
    window.voices.voice_list.select_voice("B")
    qtbot.keyClick(window.focusWidget(), Key.Key_Delete)
    wait_until(lambda: window.voices.voice_list.names == ["A", "C"])
    assert load_stored_names() == ["A", "C"]
    click_action(qtbot, window, window.toast.accept_action)
    wait_until(lambda: not window.controller.pending_job_count)
    assert load_stored_names() == window.voices.voice_list.names == ["A", "B", "C"]
    assert [voice.name for voice in window.controller.listener.voices] == ["A", "B", "C"]


def test_rejected_name_stays_editable(qtbot, window, press_key, choose_file, clip_files):
    choose_file(clip_files[0])
    press_key(window, Key.Key_E)
    qtbot.keyClicks(window.focusWidget(), "30")
    press_key(window, Key.Key_Return)
    assert "30" in window.toast.label.text()
    qtbot.keyClicks(window.focusWidget(), " Rock")
    press_key(window, Key.Key_Return)
    press_key(window, Key.Key_W)
    press_key(window, Key.Key_F2)
    qtbot.keyClicks(window.focusWidget(), "Liz")
    press_key(window, Key.Key_Return)
    assert [(voice.name, voice.wearer) for voice in VoiceStore().load()] == [("Liz", True)]
    press_key(window, Key.Key_F2)
    press_key(window, Key.Key_Escape)
    assert not window.voices.name_field.isVisible()


def test_keys_change_audio_settings(window, press_key):
    for key in (Key.Key_BracketLeft, Key.Key_Minus, Key.Key_M, Key.Key_S, Key.Key_B):
        press_key(window, key)
    listener, status = window.controller.listener, window.controller.status
    assert listener.focus == pytest.approx(0.9)
    assert (status.volume_db, status.muted) == (-42, True)
    assert listener.image_of_input
    assert listener.bypass
    assert window.conversation.hint.text() == "Everything passes"


def test_dropped_file_plays_pauses_and_seeks(qtbot, wait_until, window, press_key, talker_file):
    controller = window.controller
    drop_file(window, talker_file)
    wait_until(lambda: window.source_bar.name_label.text() == "right.wav")
    wait_until(lambda: window.scene.attended and window.scene.attended.azimuth < -40)
    press_key(window, Key.Key_Space)
    press_key(window, Key.Key_L)
    slider = window.source_bar.position_slider
    qtbot.mouseClick(slider, LEFT_BUTTON, pos=slider.rect().center())
    wait_until(lambda: abs(controller.status.transport.position_s - 4) < 0.3)
    assert (controller.status.transport.playing, controller.status.transport.loop) == (False, False)
    press_key(window, Key.Key_D)
    assert controller.status.source.file == DEMO


def test_recording_never_overwrites(wait_until, window, press_key, choose_file, tmp_path):
    choose_file(path := tmp_path / "input.wav")
    press_key(window, Key.Key_R)
    assert window.audio.record_actions["input"].isChecked()
    wait_until(lambda: soundfile.info(path).duration > 1)
    press_key(window, Key.Key_R)
    content = path.read_bytes()
    assert np.abs(soundfile.read(path)[0]).max() > 0.001
    press_key(window, Key.Key_R)
    assert "input.wav" in window.toast.label.text()
    assert not window.audio.record_actions["input"].isChecked()
    assert path.read_bytes() == content


def test_dropped_audiogram_shows_gains_until_cleared(wait_until, window, press_key, tmp_path):
    (path := tmp_path / "ears.csv").write_text(AUDIOGRAM)
    drop_file(window, path)
    wait_until(window.audiogram.chart.isVisible)
    frequencies, (left_db, right_db) = window.audiogram.gain_curve
    assert np.interp(2000, frequencies, right_db - left_db) > 5
    press_key(window, Key.Key_G, Modifier.ShiftModifier)
    assert window.controller.status.audiogram is None
    assert not window.audiogram.chart.isVisible()


def test_audiogram_of_several_listeners_asks_for_one(wait_until, window, tmp_path):
    rows = [
        f"{listener_id},{frequency},{loss_db},{loss_db}"
        for listener_id, loss_db in (("L1", 0), ("L2", 50))
        for frequency in (500, 1000, 2000, 4000)
    ]
    (path := tmp_path / "study.csv").write_text("\n".join(["listener,frequency,left,right", *rows]))
    drop_file(window, path)
    wait_until(lambda: window.findChild(QInputDialog))
    dialog = window.findChild(QInputDialog)
    assert dialog.comboBoxItems() == ["L1", "L2"]
    dialog.setTextValue("L2")
    dialog.accept()
    wait_until(window.audiogram.chart.isVisible)
    assert window.audiogram.gain_curve[1].max() > 15


@pytest.mark.parametrize("size", [MIN_SIZE, (1024, 600), (1280, 720)])
def test_nothing_is_clipped(qtbot, wait_until, window, tmp_path, size):
    (path := tmp_path / "ears.csv").write_text(AUDIOGRAM)
    drop_file(window, path)
    window.resize(*size)
    wait_until(lambda: window.audiogram.chart.isVisible() and window.scene.talkers)
    wait_until(lambda: window.status_bar.geometry().bottom() == size[1] - 1)
    min_size = window.layout().totalMinimumSize()
    assert min_size.boundedTo(window.size()) == min_size
    for widget in filter(QWidget.isVisible, window.findChildren((QToolButton, QLabel))):
        assert widget.visibleRegion().boundingRect() == widget.rect(), widget.text()
        if not isinstance(widget, ElidedLabel) and widget is not window.status_bar.problems_label:
            text_size = widget.fontMetrics().size(0, widget.text())
            is_button = isinstance(widget, QToolButton)
            required_width = (widget.sizeHint() if is_button else text_size).width()
            assert widget.width() >= required_width, widget.text()
            assert widget.height() >= text_size.height(), widget.text()


def test_window_recovers_from_invalid_first_source(qtbot, wait_until, open_window, tmp_path):
    window = open_window(Source(file=tmp_path / "missing.wav"))
    assert "missing.wav" in window.toast.label.text()
    click_action(qtbot, window, window.source_bar.demo_action)
    wait_until(lambda: window.scene and window.scene.time)
    assert not window.toast.isVisible()


def test_shortcuts_are_unique_and_listed(window, press_key):
    actions = [each for each in window.findChildren(QAction) if not each.shortcut().isEmpty()]
    button_actions = {button.defaultAction() for button in window.findChildren(QToolButton)}
    assert button_actions - {None} <= set(actions)
    assert len({action.shortcut().toString() for action in actions}) == len(actions)
    press_key(window, Key.Key_F1)
    dialog = window.findChild(ShortcutsDialog)
    listed = {label.text() for label in dialog.findChildren(QLabel)}
    assert {action.whatsThis() for action in actions} <= listed
    assert dialog.width() <= 1024
    assert dialog.height() <= 600
    dialog.close()


def test_theme_is_shown_in_screenshot_and_remembered(
    window, open_window, press_key, choose_file, tmp_path
):
    def measure_lightness(name):
        choose_file(tmp_path / name)
        press_key(window, Key.Key_P)
        return QImage(str(tmp_path / name)).pixelColor(1, 1).lightnessF()

    initial_lightness = measure_lightness("before.png")
    press_key(window, Key.Key_T)
    assert abs(measure_lightness("after.png") - initial_lightness) > 0.7
    window.close()
    assert open_window(Source(file=DEMO)).theme.name == window.theme.name
