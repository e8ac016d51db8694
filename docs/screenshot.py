"""Takes the manual's screenshot of the real window on the demo.

xvfb-run -a -s "-screen 0 1920x1080x24" python docs/screenshot.py
"""

import os
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from PyQt6.QtCore import QEventLoop

from cocktail_listener.app.gui.qt_startup import start_qt
from cocktail_listener.app.gui.window import Window
from cocktail_listener.app.live.source import Setup, Source
from cocktail_listener.assets import DEMO

SIZE = 1600, 900
NAMES = ("Ada", "Ben")  # of the first two talkers in the conversation
NAMING_TIME_S = 15
SCREENSHOT_INTERVAL_S = 28, 32


def wait_until(window: Window, condition: Callable[[], object]) -> None:
    while not (window.scene and condition()):
        start_qt().processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)


def name_talkers(window: Window) -> None:
    rows = [row for row in window.conversation.rows if row.displayed]
    partners = [row for row in rows if row.displayed.talker.role == "partner"]
    for row, name in zip(partners, NAMES, strict=False):
        window.voices.show_talkers((), row.displayed)
        window.voices.name_action.trigger()
        window.voices.name_field.setText(name)
        window.voices.name_field.returnPressed.emit()


def save_strongest_vowel(window: Window, path: Path) -> None:
    """Save the frame whose auditory image has the most activity below 1 kHz."""
    start_s, end_s = SCREENSHOT_INTERVAL_S
    wait_until(window, lambda: window.scene.time > start_s)
    max_activity, pixmap = 0.0, window.grab()
    while (scene := window.scene).time < end_s:
        activity = scene.image[scene.frequencies < 1000].sum()
        if scene.attended and scene.attended.f0 and activity > max_activity:
            max_activity, pixmap = activity, window.grab()
        wait_until(window, lambda scene=scene: window.scene is not scene)
    pixmap.save(str(path))


def main(directory: Path) -> None:
    os.environ["XDG_CONFIG_HOME"] = str(directory)  # the default theme and devices
    start_qt()
    window = Window(Setup(Source(file=DEMO, loop=True), voices=directory / "voices"))
    window.resize(*SIZE)
    window.show()
    wait_until(window, lambda: window.scene.time > NAMING_TIME_S)
    name_talkers(window)
    save_strongest_vowel(window, Path(__file__).with_name("window.png"))
    window.close()


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        main(Path(name))
