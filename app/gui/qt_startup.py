"""Starts Qt, or reports in one line what is missing. By itself, Qt would abort."""

import ctypes
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ...dsp.errors import InputError

if TYPE_CHECKING:
    from PyQt6.QtCore import QCoreApplication, QMessageLogContext, QtMsgType

FONT_FAMILY = "Inter"
NO_DISPLAY_MESSAGE = (
    "There is no display for the window. Run this on a desktop or under xvfb-run (system package"
    " xvfb), or use `cocktail listen --headless`."
)
DEBIAN_PACKAGES = (
    "libdbus-1-3 libegl1 libfontconfig1 libgl1 libglib2.0-0 libx11-xcb1 libxcb-cursor0"
    " libxcb-icccm4 libxcb-image0 libxcb-keysyms1 libxcb-randr0 libxcb-render-util0 libxcb-shape0"
    " libxcb-xkb1 libxkbcommon-x11-0"
)

_application: QCoreApplication | None = None  # Qt shuts down when its last reference is dropped


def start_qt(*, offscreen: bool = False) -> QCoreApplication:
    """Return the application object, creating it if the host program has none."""
    global _application
    try:
        from PyQt6.QtCore import qInstallMessageHandler
        from PyQt6.QtWidgets import QApplication
    except ImportError as error:
        raise InputError(_describe_load_error(error)) from error
    _application = QApplication.instance()
    if _application is None:
        previous_handler = qInstallMessageHandler(_exit_if_fatal)
        platform = ["-platform", "offscreen"] if offscreen else []
        _application = QApplication(["cocktail", "-style", "fusion", *platform])
        qInstallMessageHandler(previous_handler)
        _install_font()
    return _application


def _install_font() -> None:
    """The offscreen platform finds no system fonts on Windows, nor does any in a bare container."""
    import fontpkg
    from PyQt6.QtGui import QFont, QFontDatabase
    from PyQt6.QtWidgets import QApplication

    QFontDatabase.addApplicationFont(str(fontpkg.path(FONT_FAMILY)))
    QApplication.setFont(QFont(FONT_FAMILY))


def _exit_if_fatal(level: QtMsgType, context: QMessageLogContext, message: str | None) -> None:
    """Qt aborts when this returns from a fatal message, so an exception cannot be raised."""
    from PyQt6.QtCore import QLibraryInfo, QtMsgType

    if level != QtMsgType.QtFatalMsg:
        return
    error_message = NO_DISPLAY_MESSAGE
    plugin_directory = Path(QLibraryInfo.path(QLibraryInfo.LibraryPath.PluginsPath))
    for plugin in plugin_directory.glob("platforms/libqxcb.so"):
        try:
            ctypes.CDLL(str(plugin))
        except OSError as error:
            error_message = _describe_load_error(error)
    print(error_message, file=sys.stderr, flush=True)
    os._exit(1)


def _describe_load_error(error: Exception) -> str:
    return (
        f"Qt cannot be loaded ({error}). On Debian and Ubuntu it needs these system packages:"
        f" {DEBIAN_PACKAGES}"
    )
