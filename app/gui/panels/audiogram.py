"""Loads an audiogram, and plots its fitting's gain for each ear."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PyQt6.QtCore import QPointF, Qt
from PyQt6.QtGui import QColor, QPainter, QPen, QPolygonF
from PyQt6.QtWidgets import QInputDialog

from ...live.status import Status
from ..dialogs.files import AUDIOGRAM_FILTER, ask_open_path
from ..engine_controller import EngineController
from ..widgets.actions import create_action, create_button
from ..widgets.basic import Card, ElidedLabel, create_row, set_scaled_size
from ..widgets.chart import Chart
from ..widgets.painting import LEFT, draw_text

FREQUENCY_TICKS = {250: "250", 1000: "1000", 4000: "4000 Hz"}
GAIN_STEP_DB = 20
EAR_LINE_STYLES = {"left": Qt.PenStyle.SolidLine, "right": Qt.PenStyle.DotLine}
CHART_HEIGHT_PX = 104


class AudiogramPanel(Card):
    def __init__(self, controller: EngineController) -> None:
        super().__init__("Audiogram")
        self._controller = controller
        self._path: Path | None = None
        self.gain_curve: tuple[np.ndarray, np.ndarray] | None = None  # as `Engine.gain_curve`
        load_action = create_action(self, "Load", "G", "Load an audiogram", self._choose_file)
        self._clear_action = create_action(
            self, "Clear", "Shift+G", "Clear it", lambda: self.load_audiogram(None)
        )
        buttons = map(create_button, (load_action, self._clear_action))
        self.header.addLayout(create_row(*buttons, spacing_px=4))
        self._caption = ElidedLabel(style="hint")
        self.chart = Chart((46, 6, 4), annotate=self._draw_gain_curve)
        self.body.addWidget(self._caption)
        self.body.addWidget(set_scaled_size(self.chart, height_px=CHART_HEIGHT_PX))
        self._update_chart()

    def load_audiogram(self, path: Path | None, listener_id: str | None = None) -> None:
        """If the file holds several listeners, ask which one to fit."""

        def try_fitting() -> Sequence[str]:
            from ....dsp.formats.audiogram import ListenerRequiredError

            try:
                self._controller.get_or_create_engine().set_audiogram(path, listener_id)
            except ListenerRequiredError as error:
                return error.listener_ids
            return ()

        def show_result(listener_ids: Sequence[str]) -> None:
            self._update_chart()  # the path may be the same, and the content new
            if listener_ids:
                self._ask_listener(path, listener_ids)

        self._controller.submit_job(try_fitting, show_result, "Fitting the sound")

    def show_status(self, status: Status) -> None:
        if status.audiogram != self._path:
            self._update_chart()

    def _choose_file(self) -> None:
        if path := ask_open_path(self, "Load an audiogram", AUDIOGRAM_FILTER):
            self.load_audiogram(path)

    def _ask_listener(self, path: Path | None, listener_ids: Sequence[str]) -> None:
        dialog = QInputDialog(self)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setWindowTitle("Audiogram")
        dialog.setLabelText("The file has several listeners. Whose hearing should be fitted?")
        dialog.setComboBoxItems(listener_ids)
        dialog.textValueSelected.connect(partial(self.load_audiogram, path))
        dialog.open()

    def _update_chart(self) -> None:
        engine = self._controller.engine
        self._path = self._controller.status.audiogram
        self.gain_curve = engine.gain_curve if engine else None
        self._clear_action.setEnabled(self.gain_curve is not None)
        self.chart.setVisible(self.gain_curve is not None)
        if self.gain_curve is None:
            self._caption.setText("Fits the sound to a hearing loss")
            return
        self._caption.setText("Gain for speech. Not a medical device")
        frequencies, gains_db = self.gain_curve
        max_db = GAIN_STEP_DB * (math.floor(gains_db.max() / GAIN_STEP_DB + 0.3) + 1)  # + legend
        gain_ticks = [(gain_db, f"{gain_db} dB") for gain_db in (0, max_db // 2, max_db)]
        self.chart.set_axis("left", (-2, max_db), gain_ticks)
        ticks = [(math.log(frequency), text) for frequency, text in FREQUENCY_TICKS.items()]
        self.chart.set_axis("bottom", (math.log(frequencies[0]), math.log(frequencies[-1])), ticks)
        self.chart.request_repaint()

    def _draw_gain_curve(self, painter: QPainter) -> None:
        if self.gain_curve is None:
            return
        theme, px, (frequencies, gains_db) = self.theme, self.theme.scale_px, self.gain_curve
        painter.setFont(theme.get_font())
        legend = self.chart.plot_area.topLeft() + QPointF(px(8), px(3))
        for (ear, style), ear_gains_db in zip(EAR_LINE_STYLES.items(), gains_db, strict=True):
            points = map(self.chart.map_to_pixels, np.log(frequencies), ear_gains_db, strict=True)
            painter.setPen(QPen(QColor(theme.foreground), 1.5 * theme.scale, style))
            painter.drawPolyline(QPolygonF(list(points)))
            painter.drawLine(legend, legend + QPointF(px(16), 0))
            bounds = draw_text(painter, legend + QPointF(px(20), 0), ear, theme.muted, LEFT)
            legend.setX(bounds.right() + px(12))
