"""Window preferences that persist between runs, in window.ini beside the device settings."""

from PyQt6.QtCore import QSettings, Qt
from PyQt6.QtWidgets import QApplication

from ..live.settings import get_config_directory
from .theme import DARK, LIGHT, THEMES, Theme


def load_theme() -> Theme:
    """Return the theme that the user last chose, or else the one that suits the desktop."""
    hints = QApplication.styleHints()
    is_desktop_light = hints is not None and hints.colorScheme() == Qt.ColorScheme.Light
    return THEMES.get(str(_open_settings().value("theme")), LIGHT if is_desktop_light else DARK)


def save_theme(theme: Theme) -> None:
    _open_settings().setValue("theme", theme.name)


def _open_settings() -> QSettings:
    return QSettings(str(get_config_directory() / "window.ini"), QSettings.Format.IniFormat)
