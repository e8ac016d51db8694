"""A pyqtgraph plot in the window's style, which the mouse cannot pan or zoom."""

from collections.abc import Callable, Iterable

import pyqtgraph as pg
from PyQt6.QtCore import QPointF, QRectF
from PyQt6.QtGui import QPainter
from PyQt6.QtWidgets import QGraphicsItem, QSizePolicy

from ..theme import SMALL_TEXT_PX, Theme, Themed

Ticks = Iterable[tuple[float, str]]
OVERHANG_PX = 40  # pyqtgraph hides a tick label that extends further than this beyond its axis


class Chart(pg.PlotWidget, Themed):
    """`annotate` paints an overlay in pixel coordinates. `margins_px` is (left, top, right)."""

    def __init__(
        self,
        margins_px: tuple[int, int, int],
        *,
        x_label: str = "",
        y_label: str = "",
        annotate: Callable[[QPainter], None] = lambda painter: None,
    ) -> None:
        super().__init__(enableMenu=False)
        self._margins_px = margins_px
        self._axis_labels = {"bottom": x_label, "left": y_label}
        self._annotate = annotate
        self.view_box = self.plotItem.getViewBox()
        self.view_box.disableAutoRange()
        self.plotItem.hideButtons()
        for side in self._axis_labels:
            self.set_axis(side, (0, 1))
        self.view_box.sigResized.connect(self._reset_axis_caches)
        self.setEnabled(False)  # so that clicks, keys and dropped files reach the window
        self.setRenderHints(
            QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
        )
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)

    def set_theme(self, theme: Theme) -> None:
        super().set_theme(theme)
        self.setBackground(theme.card)
        left, top, right = map(theme.scale_px, self._margins_px)
        self.plotItem.layout.setContentsMargins(0, top, right, 0)
        for side, label in self._axis_labels.items():
            axis = self.plotItem.getAxis(side)
            axis.setPen(theme.border)
            axis.setTextPen(theme.muted)
            axis.setStyle(tickFont=theme.get_font(), tickLength=theme.scale_px(3), tickAlpha=255)
            axis.setStyle(hideOverlappingLabels=theme.scale_px(OVERHANG_PX))
            axis.setLabel(
                label, **{"color": theme.muted, "font-size": f"{theme.scale_px(SMALL_TEXT_PX)}px"}
            )
        self.plotItem.getAxis("left").setWidth(left)
        self.plotItem.getAxis("bottom").setHeight(
            theme.scale_px(32 if self._axis_labels["bottom"] else 20)
        )
        self._reset_axis_caches()

    def set_axis(self, side: str, limits: tuple[float, float], ticks: Ticks = ()) -> None:
        """`limits` run from left to right, or from bottom to top, and may descend."""
        view_box = self.view_box
        invert, set_range = {
            "bottom": (view_box.invertX, view_box.setXRange),
            "left": (view_box.invertY, view_box.setYRange),
        }[side]
        invert(bool(limits[0] > limits[1]))
        set_range(min(limits), max(limits), padding=0)
        self.plotItem.getAxis(side).setTicks([list(ticks)])

    @property
    def plot_area(self) -> QRectF:
        """The rectangle inside the axes, in pixels."""
        return self.view_box.mapRectToScene(self.view_box.rect())

    def map_to_pixels(self, x: float, y: float) -> QPointF:
        return self.view_box.mapViewToScene(QPointF(x, y))

    def request_repaint(self) -> None:
        """Update through the scene, which coalesces this with the items' own updates."""
        self.sceneObj.update()

    def drawForeground(self, painter: QPainter, exposed: QRectF) -> None:
        self._annotate(painter)

    def _reset_axis_caches(self) -> None:
        """Axes are costly to paint. Qt misses changes to their bounds, and shows stale pixmaps."""
        for side in self._axis_labels:
            axis = self.plotItem.getAxis(side)
            for item in (axis, axis.label):
                item.setCacheMode(QGraphicsItem.CacheMode.NoCache)
                item.setCacheMode(QGraphicsItem.CacheMode.DeviceCoordinateCache)
