"""Basic widgets and layout helpers. Lengths are in pixels at the default window size."""

from collections.abc import Callable

from PyQt6.QtCore import QSize, Qt
from PyQt6.QtGui import QColor, QPainter, QPaintEvent
from PyQt6.QtWidgets import (
    QBoxLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QSizePolicy,
    QSlider,
    QVBoxLayout,
    QWidget,
)

from ..theme import Theme, Themed

SPACING_PX = 8
NO_MARGINS = 0, 0, 0, 0
STRETCH = None  # a layout item that absorbs the spare space

LayoutItem = QWidget | QLayout | None
LayoutEntry = LayoutItem | tuple[LayoutItem, int]  # optionally with a stretch factor
Margins = tuple[int, int, int, int]  # left, top, right and bottom


class Label(QLabel):
    """Plain text, never interpreted as markup. `style` is a selector in the style sheet."""

    def __init__(self, text: str = "", style: str = "", *, wrap: bool = False) -> None:
        super().__init__(text)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setObjectName(style)
        self.setWordWrap(wrap)


class ElidedLabel(Label):
    """One line that takes the available width, and ends in an ellipsis if that is too little."""

    def __init__(self, text: str = "", style: str = "") -> None:
        super().__init__(text, style)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def minimumSizeHint(self) -> QSize:
        return QSize(0, self.fontMetrics().height())

    def paintEvent(self, event: QPaintEvent | None) -> None:
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width())
        QPainter(self).drawText(self.contentsRect(), self.alignment(), text)


class Slider(QSlider):
    """Calls `on_change` for the user's changes only, not for `show_value`."""

    def __init__(self, name: str, step: int, on_change: Callable[[int], object]) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setSingleStep(step)
        self.setPageStep(step)
        self.actionTriggered.connect(lambda: on_change(self.sliderPosition()))

    def show_value(self, value: float) -> None:
        if not self.isSliderDown():
            self.setValue(round(value))

    def step_down(self) -> None:
        self.triggerAction(QSlider.SliderAction.SliderSingleStepSub)

    def step_up(self) -> None:
        self.triggerAction(QSlider.SliderAction.SliderSingleStepAdd)


class Canvas(QWidget, Themed):
    """A custom-painted widget with a card's background. Subclasses implement `draw_content`."""

    def __init__(self) -> None:
        super().__init__()
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(self.theme.card))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self.draw_content(painter)

    def draw_content(self, painter: QPainter) -> None:
        raise NotImplementedError


class Card(QFrame, Themed):
    """A panel with a title, a one-line hint and a body."""

    def __init__(self, title: str, hint: str = "") -> None:
        super().__init__()
        self.setObjectName("card")
        self.setAccessibleName(title)
        self.hint = ElidedLabel(hint, "hint")
        self.header = create_row(Label(title, "title"), (self.hint, 1))
        self.body = create_column(self.header, spacing_px=6, margins_px=(12, 8, 12, 8))
        self.setLayout(self.body)

    def set_theme(self, theme: Theme) -> None:
        super().set_theme(theme)
        self.hint.setContentsMargins(0, theme.scale_px(2), 0, 0)  # aligns the baselines


def set_scaled_size[Widget: QWidget](
    widget: Widget, width_px: int = 0, height_px: int = 0
) -> Widget:
    """Fix each non-zero dimension. `apply_theme` scales it."""
    widget.setProperty("width_px", width_px)
    widget.setProperty("height_px", height_px)
    return widget


def create_row(
    *entries: LayoutEntry, spacing_px: int = SPACING_PX, margins_px: Margins = NO_MARGINS
) -> QBoxLayout:
    return _fill_layout(QHBoxLayout(), entries, spacing_px, margins_px)


def create_column(
    *entries: LayoutEntry, spacing_px: int = SPACING_PX, margins_px: Margins = NO_MARGINS
) -> QBoxLayout:
    return _fill_layout(QVBoxLayout(), entries, spacing_px, margins_px)


def _fill_layout(
    layout: QBoxLayout, entries: tuple[LayoutEntry, ...], spacing_px: int, margins_px: Margins
) -> QBoxLayout:
    layout.setSpacing(spacing_px)
    layout.setContentsMargins(*margins_px)
    layout.setProperty("spacing_px", spacing_px)  # `apply_theme` scales these two
    layout.setProperty("margins_px", margins_px)
    for entry in entries:
        item, stretch = entry if isinstance(entry, tuple) else (entry, 0)
        if isinstance(item, QWidget):
            layout.addWidget(item, stretch)
        elif isinstance(item, QLayout):
            layout.addLayout(item, stretch)
        else:
            layout.addStretch(1)
    return layout
