"""A heat map over frequency, below a profile of its sum over frequency."""

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import QPointF, QRectF
from PyQt6.QtGui import QPainter

from ..theme import Theme, with_alpha
from .basic import Card, create_column
from .chart import Chart, Ticks
from .painting import RIGHT, draw_text

FREQUENCY_TICKS_HZ = (250, 1000, 4000)
LEFT_MARGIN_PX, RIGHT_MARGIN_PX = 60, 26
SCALE_DECAY = 0.95  # per scene; the scales have an instant attack
MIN_SCALE = 1e-6
# Quantiles set the scales, since the auditory image's maximum at 0 ms far exceeds the rest.
HEATMAP_QUANTILE, PROFILE_QUANTILE = 0.997, 0.985
PROFILE_HEADROOM = 1.35  # for the badges


class HeatmapPanel(Card):
    colour_stops = 0.08, 0.7, 1.0  # positions of the background, talker and text colours

    def __init__(self, title: str, hint: str, x_label: str) -> None:
        super().__init__(title, hint)
        self.profile = Chart((LEFT_MARGIN_PX, 0, RIGHT_MARGIN_PX), annotate=self.annotate_profile)
        self.profile.plotItem.hideAxis("bottom")
        self.heatmap = Chart(
            (LEFT_MARGIN_PX, 0, RIGHT_MARGIN_PX), x_label=x_label, y_label="Frequency (Hz)"
        )
        self.curve = pg.PlotCurveItem(fillLevel=0, antialias=True, skipFiniteCheck=True)
        self.image_item = pg.ImageItem(axisOrder="row-major")
        self.profile.addItem(self.curve)
        self.heatmap.addItem(self.image_item)
        self.body.addLayout(create_column((self.profile, 1), (self.heatmap, 3), spacing_px=2), 1)
        self._slot: int | None = None
        self._extent = QRectF()
        self._heatmap_max = self.profile_max = MIN_SCALE

    def set_theme(self, theme: Theme) -> None:
        super().set_theme(theme)
        self._apply_colour()

    def annotate_profile(self, painter: QPainter) -> None:
        self.label_profile(painter, 0, "sum")

    def label_profile(self, painter: QPainter, y: float, text: str) -> None:
        """Draw `text` left of the profile's axis, as near to `y` as fits."""
        painter.setFont(self.theme.get_font())
        half_line = painter.fontMetrics().height() / 2
        y = min(max(y, half_line), self.profile.height() - half_line)
        end = QPointF(self.profile.plot_area.left() - self.theme.scale_px(4), y)
        draw_text(painter, end, text, self.theme.muted, anchor=RIGHT)

    def set_x_axis(self, limits: tuple[float, float], ticks: Ticks) -> None:
        self.profile.set_axis("bottom", limits)
        self.heatmap.set_axis("bottom", limits, ticks)

    def set_colour(self, slot: int | None) -> None:
        if slot != self._slot:
            self._slot = slot
            self._apply_colour()

    def show_values(
        self,
        values: np.ndarray,
        x_values: np.ndarray,
        frequencies: np.ndarray,
        min_profile_scale: float = 0.0,
    ) -> None:
        """Show `values`, of shape (len(frequencies), len(x_values))."""
        sums = values.sum(axis=0)
        self._heatmap_max = max(
            _compute_quantile(values, HEATMAP_QUANTILE), SCALE_DECAY * self._heatmap_max, MIN_SCALE
        )
        self.profile_max = max(
            PROFILE_HEADROOM * _compute_quantile(sums, PROFILE_QUANTILE),
            SCALE_DECAY * self.profile_max,
            min_profile_scale,
            MIN_SCALE,
        )
        self.image_item.setImage(values, levels=(0, self._heatmap_max))
        self.curve.setData(x_values, sums / self.profile_max)
        self.profile.request_repaint()
        step = x_values[1] - x_values[0]
        extent = QRectF(x_values[0] - step / 2, -0.5, step * len(x_values), len(frequencies))
        if extent != self._extent:
            self._extent = extent
            self.image_item.setRect(extent)
            rows = np.interp(FREQUENCY_TICKS_HZ, frequencies, np.arange(len(frequencies)))
            ticks = zip(rows, map(str, FREQUENCY_TICKS_HZ), strict=True)
            self.heatmap.set_axis("left", (extent.top(), extent.bottom()), ticks)

    def _apply_colour(self) -> None:
        theme = self.theme
        colour = theme.get_talker_colour(self._slot)
        colour_map = pg.ColorMap(self.colour_stops, [theme.card, colour, theme.foreground])
        self.image_item.setLookupTable(colour_map.getLookupTable(nPts=256))
        self.curve.setPen(colour)
        self.curve.setBrush(with_alpha(colour, 0.25))


def _compute_quantile(values: np.ndarray, fraction: float) -> float:
    """Several times faster than `np.quantile`, which interpolates."""
    rank = int(fraction * values.size)
    return float(np.partition(values, rank, axis=None)[rank])
