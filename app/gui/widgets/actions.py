"""Actions. Each has a keyboard shortcut, may have a button, and is listed in `ShortcutsDialog`."""

from collections.abc import Callable
from functools import partial
from itertools import groupby

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QAction, QKeySequence
from PyQt6.QtWidgets import QDialog, QFormLayout, QSizePolicy, QToolButton, QWidget

from .basic import STRETCH, Label, create_column, create_row

DIALOG_COLUMN_COUNT = 3
DIGITS = range(1, 10)


def create_action(
    panel: QWidget, label: str, shortcut: str, description: str, callback: Callable[[], object]
) -> QAction:
    """`label` is a button's text. `description` is its tooltip, and its entry in the dialog."""
    action = _add_action(panel, label, shortcut, description)
    action.triggered.connect(lambda: callback())
    return action


def create_toggle_action(
    panel: QWidget, label: str, shortcut: str, description: str, callback: Callable[[bool], object]
) -> QAction:
    """A checkable action. `callback` gets the user's changes only."""
    action = _add_action(panel, label, shortcut, description)
    action.setCheckable(True)
    action.triggered.connect(callback)
    return action


def create_digit_actions(
    panel: QWidget, modifier: str, description: str, callback: Callable[[int], object]
) -> None:
    """Call `callback(digit - 1)` for each digit key. The dialog lists them as one entry."""
    first, *others = (
        create_action(panel, "", f"{modifier}{digit}", "", partial(callback, digit - 1))
        for digit in DIGITS
    )
    first.setWhatsThis(description)
    first.setData(f"{_format_shortcut(first)}\N{HORIZONTAL ELLIPSIS}{DIGITS[len(others)]}")


def create_button(action: QAction, *, expanding: bool = False, style: str = "") -> QToolButton:
    button = QToolButton()
    if expanding:
        button.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    button.setObjectName(style)
    button.setDefaultAction(action)
    button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return button


class ShortcutsDialog(QDialog):
    """Lists every action of a window, grouped by panel."""

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self.setWindowTitle("Keys")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        forms = [QFormLayout() for _ in range(DIALOG_COLUMN_COUNT)]
        actions = [action for action in window.findChildren(QAction) if action.whatsThis()]
        for panel, panel_actions in groupby(actions, QAction.parent):
            assert isinstance(panel, QWidget)
            form = min(forms, key=QFormLayout.rowCount)
            form.setVerticalSpacing(3)
            if form.rowCount():
                form.addRow(Label())
            form.addRow(Label(panel.accessibleName(), "headline"))
            for action in panel_actions:
                shortcut = action.data() or _format_shortcut(action)
                form.addRow(Label(shortcut, "title"), Label(action.whatsThis()))
        columns = (create_column(form, STRETCH) for form in forms)
        self.setLayout(create_row(*columns, spacing_px=32, margins_px=(24, 16, 24, 20)))


def _add_action(panel: QWidget, label: str, shortcut: str, description: str) -> QAction:
    action = QAction(label, panel)
    action.setShortcut(QKeySequence(shortcut))
    action.setWhatsThis(description)
    action.setToolTip(f"{description} ({_format_shortcut(action)})")
    panel.addAction(action)
    return action


def _format_shortcut(action: QAction) -> str:
    return action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
