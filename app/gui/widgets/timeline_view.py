"""A diarisation timeline with one lane per talker."""

from collections.abc import Sequence
from statistics import median

from PyQt6.QtCore import QPointF, QRectF, Qt, pyqtSignal
from PyQt6.QtGui import QColor, QMouseEvent, QPainter, QPen

from ..formatting import format_azimuth, format_time
from ..segment_history import Lane, Segment
from ..theme import with_alpha
from .basic import Canvas
from .painting import LEFT, RIGHT, draw_badge, draw_bar, draw_text, elide_text

LABELS_PX, AZIMUTHS_PX, AXIS_PX = 104, 62, 15
MAX_LANE_PX, MIN_LABELLED_LANE_PX, MAX_BADGE_RADIUS_PX = 34, 10, 8
SPEECH_HEIGHT, ATTENTION_HEIGHT = 0.42, 0.86  # fractions of a lane's height
TICK_STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 6 * 3600)
MAX_TICK_COUNT = 10
RECENT_TICK_STEP_S = 10


class TimelineView(Canvas):
    seek_requested = pyqtSignal(float)  # a position in seconds

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Timeline")
        self.lanes: Sequence[Lane] = ()
        self._start_s, self._end_s = 0.0, 1.0
        self._ticks: list[tuple[float, str]] = []  # offsets from the start, and their labels
        self._position_s: float | None = None  # of the playhead; None disables seeking

    def show_recent(self, lanes: Sequence[Lane], time_s: float, duration_s: int) -> None:
        """Show the `duration_s` up to `time_s`."""
        self._ticks = [
            (duration_s - age_s, f"{age_s} s ago" if age_s else "now")
            for age_s in range(0, duration_s + 1, RECENT_TICK_STEP_S)
        ]
        self._show_lanes(lanes, time_s - duration_s, time_s, None)

    def show_recording(
        self, lanes: Sequence[Lane], duration_s: float, position_s: float | None = None
    ) -> None:
        step_s = next(
            (step_s for step_s in TICK_STEPS_S if duration_s / step_s <= MAX_TICK_COUNT),
            TICK_STEPS_S[-1],
        )
        self._ticks = [(tick, format_time(tick)) for tick in range(0, int(duration_s) + 1, step_s)]
        self._show_lanes(lanes, 0, duration_s, position_s)

    def map_to_x(self, time_s: float) -> float:
        area = self._get_plot_area()
        return area.left() + area.width() * (time_s - self._start_s) / (self._end_s - self._start_s)

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        area = self._get_plot_area()
        if event and self._position_s is not None:
            fraction = (event.position().x() - area.left()) / area.width()
            if 0 <= fraction <= 1:
                self.seek_requested.emit(fraction * self._end_s)

    def draw_content(self, painter: QPainter) -> None:
        theme, area = self.theme, self._get_plot_area()
        self._draw_axis(painter, area)
        lane_height = min(area.height() / max(len(self.lanes), 1), theme.scale_px(MAX_LANE_PX))
        top = area.center().y() - lane_height * len(self.lanes) / 2
        for index, lane in enumerate(self.lanes):
            row = QRectF(area.left(), top + index * lane_height, area.width(), lane_height)
            self._draw_segments(painter, lane, row)
            if lane_height >= theme.scale_px(MIN_LABELLED_LANE_PX):
                self._draw_label(painter, lane, row)
        if self._position_s is not None:
            x = self.map_to_x(self._position_s)
            painter.setPen(QPen(QColor(theme.foreground), 1.5 * theme.scale))
            painter.drawLine(QPointF(x, area.top()), QPointF(x, area.bottom()))

    def _show_lanes(
        self, lanes: Sequence[Lane], start_s: float, end_s: float, position_s: float | None
    ) -> None:
        """Repaint unless the change is under one pixel."""
        pixel_s = (end_s - start_s) / max(self._get_plot_area().width(), 1)
        shift_s = max(
            abs(start_s - self._start_s),
            abs(end_s - self._end_s),
            abs((position_s or 0) - (self._position_s or 0)),
        )
        if shift_s < pixel_s and lanes == self.lanes:
            return
        self.lanes, self._position_s = lanes, position_s
        self._start_s, self._end_s = start_s, end_s
        shapes = Qt.CursorShape
        self.setCursor(shapes.ArrowCursor if position_s is None else shapes.PointingHandCursor)
        self.update()

    def _get_plot_area(self) -> QRectF:
        px = self.theme.scale_px
        return QRectF(self.rect()).adjusted(px(LABELS_PX), 0, -px(AZIMUTHS_PX), -px(AXIS_PX))

    def _draw_axis(self, painter: QPainter, area: QRectF) -> None:
        theme = self.theme
        painter.setFont(theme.get_font())
        for offset_s, text in self._ticks:
            x = round(self.map_to_x(self._start_s + offset_s))
            painter.fillRect(QRectF(x, area.top(), 1, area.height()), with_alpha(theme.border, 0.6))
            draw_text(painter, QPointF(x, (area.bottom() + self.height()) / 2), text, theme.muted)

    def _draw_segments(self, painter: QPainter, lane: Lane, row: QRectF) -> None:
        colour = self.theme.get_talker_colour(lane.slot)
        for segment in lane.attention:
            rectangle = self._get_segment_rectangle(segment, row, ATTENTION_HEIGHT)
            painter.fillRect(rectangle.toRect(), with_alpha(colour, 0.16))
        for segment in lane.speech:
            rectangle = self._get_segment_rectangle(segment, row, SPEECH_HEIGHT)
            draw_bar(painter, rectangle, colour, self.theme.scale_px(3))

    def _get_segment_rectangle(self, segment: Segment, row: QRectF, fraction: float) -> QRectF:
        left, height = max(self.map_to_x(segment.start_s), row.left()), fraction * row.height()
        width = max(self.map_to_x(segment.end_s) - left, 1)
        return QRectF(left, row.center().y() - height / 2, width, height)

    def _draw_label(self, painter: QPainter, lane: Lane, row: QRectF) -> None:
        theme, y = self.theme, row.center().y()
        max_radius = theme.scale_px(MAX_BADGE_RADIUS_PX)
        radius = min(max_radius, row.height() / 2 - 0.5)
        draw_badge(painter, theme, QPointF(max_radius + 1, y), radius, lane.slot)
        painter.setFont(theme.get_font())
        left = 2.7 * max_radius
        label = elide_text(painter, lane.label, row.left() - left - max_radius)
        draw_text(painter, QPointF(left, y), label, theme.foreground, LEFT)
        if lane.speech:
            azimuth = format_azimuth(median(segment.azimuth for segment in lane.speech))
            draw_text(painter, QPointF(self.width(), y), azimuth, theme.muted, RIGHT)
