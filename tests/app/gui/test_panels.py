"""Panels alone, given synthetic scenes."""

import math

import numpy as np
import pytest
from PyQt6.QtCore import QPoint, Qt, QTimer
from PyQt6.QtGui import QColor
from PyQt6.QtTest import QTest

from cocktail_listener.app.gui.engine_controller import EngineController
from cocktail_listener.app.gui.panels.auditory_image import AuditoryImagePanel
from cocktail_listener.app.gui.panels.conversation import ConversationPanel
from cocktail_listener.app.gui.panels.votes import VotesPanel
from cocktail_listener.app.gui.talker_slots import SlotAllocator
from cocktail_listener.app.gui.theme import DARK, apply_theme
from cocktail_listener.app.gui.widgets.basic import Label
from cocktail_listener.app.gui.widgets.room_view import RoomView
from cocktail_listener.app.gui.widgets.voice_list import VoiceList
from cocktail_listener.app.live.source import Setup
from cocktail_listener.app.scene import Talker
from cocktail_listener.app.voices import Voice

LEFT_BUTTON = Qt.MouseButton.LeftButton


@pytest.fixture
def show_panel(qtbot):
    def show_panel(panel, scene):
        qtbot.addWidget(panel)
        apply_theme(panel, DARK)
        panel.resize(600, 400)
        panel.show_scene(scene, SlotAllocator().assign_slots(scene))
        with qtbot.waitExposed(panel, timeout=60_000):
            panel.show()
        return panel

    return show_panel


def find_colour(widget, colour):
    """Return the horizontal positions, from 0 to 1, of the pixels that have `colour`."""
    image, expected = widget.grab().toImage(), QColor(colour).rgb()
    pixels = ((x, y) for x in range(image.width()) for y in range(0, image.height(), 3))
    return [x / image.width() for x, y in pixels if image.pixel(x, y) == expected]


def test_positive_azimuth_is_drawn_on_the_left(show_panel, make_scene):
    scene = make_scene(1, Talker(7, 60, 1, attended=True))
    room, votes = show_panel(RoomView(), scene), show_panel(VotesPanel(), scene)
    assert max(find_colour(room, DARK.talkers[0])) < 0.4
    assert max(find_colour(votes.profile, DARK.talkers[0])) < 0.4
    image = votes.heatmap.grab().toImage()
    left, right = (votes.heatmap.map_to_pixels(azimuth, 10).toPoint() for azimuth in (60, -60))
    assert left.x() < right.x()
    assert image.pixelColor(left).lightnessF() > image.pixelColor(right).lightnessF() + 0.5


def test_room_click_selects_nearest_talker(qtbot, show_panel, make_scene):
    talkers = Talker(1, 10, 1), Talker(2, 22, 1)
    room = show_panel(RoomView(), make_scene(1, *talkers))
    with qtbot.waitSignal(room.talker_clicked) as click:
        qtbot.mouseClick(room, LEFT_BUTTON, pos=room.map_to_pixels(18).toPoint())
    assert click.args == [talkers[1], False]


def test_conversation_shows_six_talkers_with_their_roles(show_panel, make_scene):
    scene = make_scene(
        1,
        Talker(1, 0, 1, True, "Me", role="wearer"),
        Talker(2, 30, 1, True, "Ada", role="partner"),
        Talker(3, -30, 0, True, role="chosen", gain_db=6),
        Talker(4, 60, 1, role="competitor"),
        Talker(5, -60, 1, role="other"),
        Talker(6, 85, 1, role="partner", gain_db=-math.inf),
    )
    panel = show_panel(ConversationPanel(EngineController(Setup())), scene)
    assert [row.accessibleName() for row in panel.rows] == [
        "Me, your voice",
        "Ada, takes turns",
        "Talker 3, chosen",
        "Talker 4, talks over",
        "Talker 5, not chosen",
        "Talker 6, muted",
    ]
    assert panel.rows[2].gain_slider.value() == 6
    for row, colour in zip(panel.rows, DARK.talkers, strict=True):
        assert find_colour(row, colour)


def test_pitch_readout_holds_through_consonant_but_not_pause(show_panel, make_scene):
    vowel = Talker(1, -30, 1, True, "Ada", 201.4, (700.0, 1200.0))
    panel = show_panel(AuditoryImagePanel(), make_scene(1, vowel))
    for time_s, is_shown in ((1.3, True), (3, False)):
        scene = make_scene(time_s, Talker(1, -30, 0, True, "Ada"))
        panel.show_scene(scene, SlotAllocator().assign_slots(scene))
        assert ("201 Hz" in panel.readout.text()) == is_shown


def test_label_does_not_interpret_markup(qapp):
    label = Label("<b>Ada</b>")
    assert label.sizeHint().width() >= label.fontMetrics().horizontalAdvance("<b>Ada</b>")


def test_voice_list_reorders_by_dragging(qtbot, qapp):
    if qapp.platformName() == "offscreen":
        pytest.skip("drag and drop requires a display")
    qtbot.addWidget(voice_list := VoiceList())
    voice_list.resize(200, 200)
    voice_list.show_voices([Voice(name, np.zeros(1), np.zeros(1), "") for name in "ABC"])
    with qtbot.waitExposed(voice_list, timeout=60_000):
        voice_list.show()
    window = voice_list.windowHandle()
    start, end = voice_list.visualItemRect(voice_list.item(0)).center(), QPoint(100, 150)

    def release_mouse():  # from the nested event loop that a drag runs
        QTest.mouseMove(window, end)
        QTest.mouseRelease(window, LEFT_BUTTON, pos=end)

    with qtbot.waitSignal(voice_list.reordered, timeout=60_000):
        QTest.mousePress(window, LEFT_BUTTON, pos=start)
        QTest.mouseMove(window, start + QPoint(2, 0))
        QTimer.singleShot(0, release_mouse)
        QTest.mouseMove(window, start + QPoint(40, 0))
    assert voice_list.names == ["B", "C", "A"]
