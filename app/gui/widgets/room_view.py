"""The room from above: the listener's head, the talkers, and a beam for each attention target."""

import math

from PyQt6.QtCore import QLineF, QPointF, QRectF, Qt, pyqtSignal
from PyQt6.QtGui import (
    QColor,
    QMouseEvent,
    QPainter,
    QPainterPath,
    QPixmap,
    QRadialGradient,
    QResizeEvent,
)

from ....dsp.azimuth import find_nearest
from ...scene import Scene
from ..formatting import format_azimuth
from ..talker_slots import DisplayedTalker, DisplayedTalkers
from ..theme import TEXT_PX, Theme, with_alpha
from .basic import Canvas
from .painting import (
    draw_bar,
    draw_dashed_line,
    draw_disc,
    draw_talker_badge,
    draw_text,
    elide_text,
    get_text_rectangle,
    render_pixmap,
)

# Lengths are fractions of the floor's radius. Binaural cues give no range, so talkers share one.
HEAD_RADIUS, BADGE_RADIUS = 0.115, 0.07
TALKER_DISTANCE, WEARER_DISTANCE, CAPTION_DISTANCE = 0.7, 0.25, 0.42
BEAM_WIDTH_DEG = 24
SMOOTHING = 0.3  # one-pole coefficient per displayed frame
MAX_NAME_PX = 96


class RoomView(Canvas):
    talker_clicked = pyqtSignal(object, bool)  # the Talker, and whether Shift was held
    azimuth_clicked = pyqtSignal(float, bool)

    def __init__(self) -> None:
        super().__init__()
        self.setMouseTracking(True)
        self.setAccessibleName("The room from above")
        self._talkers: DisplayedTalkers = ()
        self._azimuths: dict[int, float] = {}  # these three are smoothed, and keyed by talker id
        self._activities: dict[int, float] = {}
        self._beam_opacities: dict[int, float] = {}
        self._empty_beam_azimuths: list[float] = []  # attended directions with no talker
        self._has_alarm = False
        self._floor: QPixmap
        self._mouse_position: QPointF | None = None
        self._update_geometry()

    def show_scene(self, scene: Scene, talkers: DisplayedTalkers) -> None:
        """Advance the animation by one frame towards `scene`."""
        self._talkers, self._has_alarm = talkers, scene.alarm
        self._azimuths = _smooth(self._azimuths, {t.id: t.azimuth for t in scene.talkers})
        self._activities = _smooth(self._activities, {t.id: t.activity for t in scene.talkers})
        self._beam_opacities = _smooth(
            self._beam_opacities,
            {t.id: float(t.attended and t.role != "wearer") for t in scene.talkers},
        )
        is_manual = scene.reason in ("chosen", "direction")
        self._empty_beam_azimuths = [
            target.azimuth
            for target in scene.steering.targets
            if is_manual and target.gain and not find_nearest(scene.talkers, target.azimuth)
        ]
        self.update()

    def map_to_pixels(self, azimuth: float, distance: float = TALKER_DISTANCE) -> QPointF:
        angle = math.radians(azimuth)
        return self._centre - QPointF(math.sin(angle), math.cos(angle)) * distance * self._radius

    def set_theme(self, theme: Theme) -> None:
        super().set_theme(theme)
        self._update_geometry()

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        self._update_geometry()

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if event and event.button() == Qt.MouseButton.LeftButton:
            is_shift_held = Qt.KeyboardModifier.ShiftModifier in event.modifiers()
            match self._find_target(event.position()):
                case DisplayedTalker(talker):
                    self.talker_clicked.emit(talker, is_shift_held)
                case float(azimuth):
                    self.azimuth_clicked.emit(azimuth, is_shift_held)

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        self._mouse_position = event.position() if event else None
        is_clickable = self._find_target(self._mouse_position) is not None
        shapes = Qt.CursorShape
        self.setCursor(shapes.PointingHandCursor if is_clickable else shapes.ArrowCursor)

    def leaveEvent(self, event: object) -> None:
        self._mouse_position = None

    def draw_content(self, painter: QPainter) -> None:
        if self._floor.isNull() or self._floor.devicePixelRatio() != self.devicePixelRatioF():
            self._floor = render_pixmap(self, self.size(), self.theme.card, self._draw_floor)
        painter.drawPixmap(0, 0, self._floor)
        self._draw_beams(painter)
        self._draw_hover_line(painter)
        self._draw_head(painter)
        self._draw_talkers(painter)
        self._draw_names(painter)
        if self._has_alarm:
            self._draw_caption(painter, 0, "Alarm", self.theme.alert)
        elif not self._talkers:
            self._draw_caption(painter, 0, "Nobody is talking", self.theme.muted)

    def _update_geometry(self) -> None:
        side_margin, top_margin = self.theme.scale_px(38), self.theme.scale_px(18)  # tick labels
        below_centre = 1.1 * HEAD_RADIUS
        max_radius = (self.height() - top_margin) / (1 + below_centre)
        self._radius = max(min(self.width() / 2 - side_margin, max_radius), 1)
        offset = self._radius * (1 - below_centre) + top_margin
        self._centre = QPointF(self.width() / 2, (self.height() + offset) / 2)
        self._floor = QPixmap()  # rendered once per size and theme

    def _get_position(self, displayed: DisplayedTalker) -> QPointF:
        distance = WEARER_DISTANCE if displayed.talker.role == "wearer" else TALKER_DISTANCE
        return self.map_to_pixels(self._azimuths[displayed.talker.id], distance)

    def _find_target(self, point: QPointF | None) -> DisplayedTalker | float | None:
        """Return the talker or the azimuth that a click at `point` selects."""
        if point is None:
            return None
        by_distance = {QLineF(point, self._get_position(t)).length(): t for t in self._talkers}
        if by_distance and min(by_distance) < 1.8 * BADGE_RADIUS * self._radius:
            return by_distance[min(by_distance)]
        offset = self._centre - point
        if not HEAD_RADIUS < math.hypot(offset.x(), offset.y()) / self._radius < 1.1:
            return None
        return float(round(math.degrees(math.atan2(offset.x(), max(offset.y(), 0)))))

    def _make_sector(self, azimuth: float, width_deg: float) -> QPainterPath:
        right, left = max(azimuth - width_deg / 2, -90), min(azimuth + width_deg / 2, 90)
        corner = QPointF(self._radius, self._radius)
        path = QPainterPath(self._centre)
        path.arcTo(QRectF(self._centre - corner, self._centre + corner), 90 + right, left - right)
        path.closeSubpath()
        return path

    def _draw_floor(self, painter: QPainter) -> None:
        theme = self.theme
        painter.fillPath(self._make_sector(0, 180), with_alpha(theme.muted, 0.08))
        painter.setPen(QColor(theme.border))
        for azimuth in range(-90, 91, 10):
            start = 0.97 if azimuth % 30 else 2 * HEAD_RADIUS
            painter.drawLine(self.map_to_pixels(azimuth, start), self.map_to_pixels(azimuth, 1))
        painter.setFont(theme.get_font())
        for azimuth in range(-90, 91, 30):
            text = {0: "ahead", 90: "left", -90: "right"}.get(azimuth, f"{abs(azimuth)}°")
            margin = theme.scale_px(10 + abs(azimuth) / 9) / self._radius
            draw_text(painter, self.map_to_pixels(azimuth, 1 + margin), text, theme.muted)

    def _draw_beams(self, painter: QPainter) -> None:
        for azimuth in self._empty_beam_azimuths:
            self._draw_beam(painter, azimuth, None, 1)
        for displayed in self._talkers:
            talker_id = displayed.talker.id
            opacity = self._beam_opacities[talker_id] * (0.5 + 0.5 * self._activities[talker_id])
            if opacity > 0.01:
                self._draw_beam(painter, self._azimuths[talker_id], displayed.slot, opacity)

    def _draw_beam(
        self, painter: QPainter, azimuth: float, slot: int | None, opacity: float
    ) -> None:
        colour = self.theme.get_talker_colour(slot)
        gradient = QRadialGradient(self._centre, self._radius)
        gradient.setColorAt(0, with_alpha(colour, 0.7 * opacity))
        gradient.setColorAt(1, with_alpha(colour, 0.1 * opacity))
        painter.fillPath(self._make_sector(azimuth, BEAM_WIDTH_DEG), gradient)

    def _draw_hover_line(self, painter: QPainter) -> None:
        if isinstance(azimuth := self._find_target(self._mouse_position), float):
            draw_dashed_line(painter, self.theme, self._centre, self.map_to_pixels(azimuth, 1))
            self._draw_caption(painter, azimuth, format_azimuth(azimuth), self.theme.muted)

    def _draw_caption(self, painter: QPainter, azimuth: float, text: str, colour: str) -> None:
        painter.setFont(self.theme.get_font(TEXT_PX))
        centre, margin = self.map_to_pixels(azimuth, CAPTION_DISTANCE), self.theme.scale_px(8)
        rectangle = get_text_rectangle(painter, centre, text)
        rectangle.adjust(-margin, -margin / 2, margin, margin / 2)
        draw_bar(painter, rectangle, self.theme.card, margin)
        draw_text(painter, centre, text, colour)

    def _draw_head(self, painter: QPainter) -> None:
        size = HEAD_RADIUS * self._radius
        nose = QPainterPath(QPointF(-0.3, -0.9))
        nose.quadTo(0, -1.75, 0.3, -0.9)
        painter.save()
        painter.translate(self._centre)
        painter.scale(size, size)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(self.theme.muted))
        painter.drawPath(nose)
        for side in (-1, 1):
            painter.drawEllipse(QPointF(0.92 * side, 0.05), 0.17, 0.32)
        painter.drawEllipse(QPointF(), 0.9, 1.05)
        painter.restore()
        painter.setFont(self.theme.get_font(bold=True))
        draw_text(painter, self._centre, "You", self.theme.card)

    def _draw_talkers(self, painter: QPainter) -> None:
        radius = BADGE_RADIUS * self._radius
        for displayed in self._talkers:
            activity, centre = self._activities[displayed.talker.id], self._get_position(displayed)
            halo_colour = with_alpha(self.theme.get_talker_colour(displayed.slot), 0.18 * activity)
            for growth in (0.35, 0.7):
                draw_disc(painter, centre, radius * (1 + growth * activity), halo_colour)
        for displayed in self._talkers:
            draw_talker_badge(painter, self.theme, self._get_position(displayed), radius, displayed)

    def _draw_names(self, painter: QPainter) -> None:
        """Put each name at the position around its badge that overlaps least."""
        theme, gap = self.theme, 1.4 * BADGE_RADIUS * self._radius
        corner = QPointF(gap, gap) * 0.75
        centres = [self._get_position(displayed) for displayed in self._talkers]
        occupied = [QRectF(centre - corner, centre + corner) for centre in centres]
        for displayed, centre in zip(self._talkers, centres, strict=True):
            talker = displayed.talker
            if talker.role == "wearer":
                continue
            painter.setFont(theme.get_font(TEXT_PX - 1, bold=talker.attended))
            name = elide_text(painter, displayed.label, theme.scale_px(MAX_NAME_PX))
            bounds = get_text_rectangle(painter, centre, name)
            outwards = math.copysign(gap + bounds.width() / 2, -talker.azimuth)
            dy, line = gap + bounds.height() / 2, bounds.height()
            offsets = [(0, -dy), (0, dy), (outwards, 0), (-outwards, 0), (0, -dy - line)]
            candidates = [bounds.translated(*offset) for offset in offsets]
            best = min(candidates, key=lambda each: self._count_overlaps(each, occupied))
            occupied.append(best.adjusted(-line / 3, 0, line / 3, 0))
            colour = theme.foreground if talker.attended else theme.muted
            draw_text(painter, best.center(), name, colour)

    def _count_overlaps(self, rectangle: QRectF, occupied: list[QRectF]) -> int:
        is_clipped = not QRectF(self.rect()).contains(rectangle)
        return sum(map(rectangle.intersects, occupied)) + is_clipped


def _smooth(previous: dict[int, float], targets: dict[int, float]) -> dict[int, float]:
    """Move each value one step towards its target. A new key starts at its target."""
    return {
        key: target + (1 - SMOOTHING) * (previous.get(key, target) - target)
        for key, target in targets.items()
    }
