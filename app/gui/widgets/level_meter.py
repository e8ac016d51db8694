"""Horizontal bar meters."""

from collections.abc import Sequence

from PyQt6.QtCore import QRectF
from PyQt6.QtGui import QPainter

from .basic import Canvas, set_scaled_size
from .painting import draw_bar

BAR_PX, BAR_GAP_PX = 4, 2


class LevelMeter(Canvas):
    """One bar per channel, the first on top. A level above `alert_db` has the alert colour."""

    def __init__(
        self,
        name: str,
        range_db: tuple[float, float],
        channel_count: int = 1,
        alert_db: float = float("inf"),
    ) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self._range_db, self._alert_db = range_db, alert_db
        self.levels_db: Sequence[float] = (range_db[0],) * channel_count
        set_scaled_size(self, height_px=channel_count * (BAR_PX + BAR_GAP_PX) - BAR_GAP_PX)

    def show_levels(self, levels_db: Sequence[float]) -> None:
        if levels_db != self.levels_db:
            self.levels_db = levels_db
            self.update()

    def draw_content(self, painter: QPainter) -> None:
        theme, (min_db, max_db) = self.theme, self._range_db
        thickness = theme.scale_px(BAR_PX)
        step = (self.height() - thickness) / max(len(self.levels_db) - 1, 1)
        for channel, level_db in enumerate(self.levels_db):
            level = min(max((level_db - min_db) / (max_db - min_db), 0), 1)
            level_colour = theme.alert if level_db > self._alert_db else theme.muted
            for fraction, colour in ((1, theme.control), (level, level_colour)):
                bar = QRectF(0, channel * step, fraction * self.width(), thickness)
                draw_bar(painter, bar, colour, thickness / 2)
