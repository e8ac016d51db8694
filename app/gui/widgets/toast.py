"""A message that floats over the window, with at most one action."""

from collections.abc import Callable
from typing import NamedTuple

from PyQt6.QtCore import QTimer
from PyQt6.QtWidgets import QFrame, QProgressBar, QWidget

from ..theme import Theme, Themed
from .actions import create_action, create_button
from .basic import Label, create_column, create_row

WIDTH_PX, BOTTOM_MARGIN_PX = 560, 44
INFO_TIMEOUT_MS = 8000


class ToastAction(NamedTuple):
    label: str
    callback: Callable[[], object]


class Toast(QFrame, Themed):
    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self.setObjectName("toast")
        self.setAccessibleName("Messages")
        self._window = window
        self._action: ToastAction | None = None
        self.label = Label(wrap=True)
        self._progress_bar = QProgressBar()
        self._progress_bar.setRange(0, 0)
        self.accept_action = create_action(self, "", "Ctrl+Return", "Accept", self._accept)
        dismiss_action = create_action(self, "Dismiss", "Escape", "Dismiss", self.hide)
        self._accept_button = create_button(self.accept_action)
        row = create_row((self.label, 1), self._accept_button, create_button(dismiss_action))
        self._layout = create_column(row, self._progress_bar, margins_px=(14, 10, 10, 10))
        self.setLayout(self._layout)
        self._timer = QTimer(self)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self.hide)
        self.hide()

    def show_info(self, message: str, action: ToastAction | None = None) -> None:
        """Show `message` until a timeout."""
        self._show_message(message, action)
        self._timer.start(INFO_TIMEOUT_MS)

    def show_error(self, message: str, action: ToastAction | None = None) -> None:
        """Show `message` until it is dismissed."""
        self._show_message(message, action, is_error=True)

    def show_busy(self, message: str) -> None:
        self._show_message(message, None, is_busy=True)

    def hide_busy(self) -> None:
        if not self._progress_bar.isHidden():
            self.hide()

    def set_theme(self, theme: Theme) -> None:
        super().set_theme(theme)
        self.update_geometry()

    def update_geometry(self) -> None:
        width = self.theme.scale_px(WIDTH_PX)
        height = self._layout.totalHeightForWidth(width)
        bottom = self._window.height() - self.theme.scale_px(BOTTOM_MARGIN_PX)
        self.setGeometry((self._window.width() - width) // 2, bottom - height, width, height)

    def _show_message(
        self,
        message: str,
        action: ToastAction | None,
        *,
        is_error: bool = False,
        is_busy: bool = False,
    ) -> None:
        self._timer.stop()
        self._action = action
        self.label.setText(message)
        self.accept_action.setText(action.label if action else "")
        self._accept_button.setVisible(action is not None)
        self._progress_bar.setVisible(is_busy)
        self.setProperty("alert", is_error)
        self.setStyleSheet("/**/")  # Qt re-evaluates property selectors only on a new style sheet
        self.show()
        self.raise_()
        self.update_geometry()

    def _accept(self) -> None:
        self.hide()
        if self._action:
            self._action.callback()
