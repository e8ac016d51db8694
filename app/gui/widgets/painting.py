"""Drawing primitives that several widgets share."""

from collections.abc import Callable

from PyQt6.QtCore import QPointF, QRectF, QSize, Qt
from PyQt6.QtGui import QColor, QPainter, QPen, QPixmap
from PyQt6.QtWidgets import QWidget

from ..talker_slots import DisplayedTalker
from ..theme import Theme

LEFT, CENTRE, RIGHT = 0.0, 0.5, 1.0  # text anchors, as fractions of the text's width


def render_pixmap(
    widget: QWidget, size: QSize, background: str, draw: Callable[[QPainter], None]
) -> QPixmap:
    """Render `draw` to a pixmap at the device pixel ratio of `widget`."""
    pixmap = QPixmap(size * widget.devicePixelRatioF())
    pixmap.setDevicePixelRatio(widget.devicePixelRatioF())
    pixmap.fill(QColor(background))
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        draw(painter)
    return pixmap


def draw_disc(painter: QPainter, centre: QPointF, radius: float, colour: QColor | str) -> None:
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(colour))
    painter.drawEllipse(centre, radius, radius)


def draw_bar(painter: QPainter, rectangle: QRectF, colour: QColor | str, radius: float) -> None:
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(colour))
    painter.drawRoundedRect(rectangle, radius, radius)


def draw_badge(
    painter: QPainter,
    theme: Theme,
    centre: QPointF,
    radius: float,
    slot: int,
    *,
    filled: bool = True,
) -> None:
    """Draw a slot's number in its colour, so that colour is never the only cue."""
    colour = theme.get_talker_colour(slot)
    pen_width = max(1.5, radius / 8)
    painter.setPen(QPen(QColor(colour), pen_width))
    painter.setBrush(QColor(colour if filled else theme.card))
    painter.drawEllipse(centre, radius - pen_width / 2, radius - pen_width / 2)
    painter.setFont(theme.get_font(radius / theme.scale + 2, bold=True))
    draw_text(painter, centre, str(slot + 1), theme.card if filled else colour)


def draw_talker_badge(
    painter: QPainter, theme: Theme, centre: QPointF, radius: float, displayed: DisplayedTalker
) -> None:
    """The badge is filled while the talker is attended, and struck through while muted."""
    draw_badge(painter, theme, centre, radius, displayed.slot, filled=displayed.talker.attended)
    if displayed.is_muted:
        offset = QPointF(radius, -radius) * 0.85
        painter.setPen(QPen(QColor(theme.foreground), max(1.5, radius / 8)))
        painter.drawLine(centre - offset, centre + offset)


def get_text_rectangle(painter: QPainter, centre: QPointF, text: str) -> QRectF:
    metrics = painter.fontMetrics()
    rectangle = QRectF(0, 0, metrics.horizontalAdvance(text) + 2, metrics.height())
    rectangle.moveCenter(centre)
    return rectangle


def draw_text(
    painter: QPainter, point: QPointF, text: str, colour: str, anchor: float = CENTRE
) -> QRectF:
    """Draw `text` with its `anchor` at `point`, and return its bounding rectangle."""
    rectangle = get_text_rectangle(painter, point, text)
    rectangle.translate((CENTRE - anchor) * rectangle.width(), 0)
    painter.setPen(QColor(colour))
    painter.drawText(rectangle, Qt.AlignmentFlag.AlignCenter, text)
    return rectangle


def draw_dashed_line(painter: QPainter, theme: Theme, start: QPointF, end: QPointF) -> None:
    painter.setPen(QPen(QColor(theme.muted), 1, Qt.PenStyle.DashLine))
    painter.drawLine(start, end)


def elide_text(painter: QPainter, text: str, width: float) -> str:
    return painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, int(width))
