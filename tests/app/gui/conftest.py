"""A real window on the real engine, and synthetic scenes for testing panels alone."""

import gc

import numpy as np
import pytest
from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QFileDialog

from cocktail_listener.app.gui.qt_startup import start_qt
from cocktail_listener.app.gui.window import Window
from cocktail_listener.app.live.source import Setup
from cocktail_listener.app.scene import Scene

from ..live.fixtures import (  # noqa: F401
    disposable_server,
    jack_server,
    loopback,
    no_devices,
    scene_file,
    talker_signals,
)

TIMEOUT_MS = 180_000  # a loaded machine may first have to compile every kernel


@pytest.fixture(scope="session")
def qapp():
    return start_qt()


@pytest.fixture
def wait_until(qtbot):
    """Waits for a condition while the event loop runs."""
    return lambda condition: qtbot.waitUntil(lambda: bool(condition()), timeout=TIMEOUT_MS)


@pytest.fixture
def open_window(qtbot, wait_until):
    """`open_window(source)` returns a visible, active window whose first jobs have finished."""
    windows = []

    def open_window(source, volume_db=-40):
        windows.append(window := Window(Setup(source, volume_db=volume_db)))
        with qtbot.waitActive(window, timeout=TIMEOUT_MS):
            window.show()
            window.activateWindow()
        wait_until(lambda: not window.controller.pending_job_count)
        window.refresh_panels()
        return window

    yield open_window
    while windows:
        windows[-1].close()
        windows.pop().wait_for_jobs()
    gc.collect()  # now, since Qt objects must not be collected on an engine thread


@pytest.fixture
def press_key(qtbot, wait_until):
    """`press_key(window, key, modifier)` presses a key, and waits for the jobs that it starts."""

    def press_key(window, key, modifier=Qt.KeyboardModifier.NoModifier):
        qtbot.keyClick(window.focusWidget(), key, modifier)
        wait_until(lambda: not window.controller.pending_job_count)
        window.refresh_panels()

    return press_key


@pytest.fixture
def choose_file(monkeypatch):
    """Sets the result of the system's file dialogs, which a test cannot drive."""

    def choose_file(path):
        for dialog in ("getOpenFileName", "getSaveFileName"):
            monkeypatch.setattr(QFileDialog, dialog, lambda *_, **__: (str(path), ""))

    return choose_file


@pytest.fixture
def make_scene():
    """`make_scene(time_s, *talkers)` returns a scene in which every band votes for each talker."""
    azimuths = np.arange(-90.0, 91, 5)

    def make_scene(time_s, *talkers):
        attended = next((talker for talker in talkers if talker.attended), None)
        has_talker = np.isin(azimuths, [talker.azimuth for talker in talkers])
        return Scene(
            time=time_s,
            talkers=talkers,
            direction=attended.azimuth if attended else None,
            reason="chosen" if attended else "nobody",
            geometry="head",
            votes=np.tile(has_talker.astype(np.float32), (20, 1)),
            vote_threshold=5.0,
            image=np.ones((20, 35), np.float32),
            azimuths=azimuths,
            frequencies=np.geomspace(80, 7000, 20),
            intervals=np.arange(1, 36) / 1000,
        )

    return make_scene
