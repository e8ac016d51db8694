"""The stabilised auditory image, with the F0 and formants of the talker who spoke last."""

from PyQt6.QtCore import QPointF
from PyQt6.QtGui import QPainter

from ...scene import Scene, Talker
from ..talker_slots import DisplayedTalkers, find_latest_attended
from ..widgets.basic import ElidedLabel
from ..widgets.heatmap import HeatmapPanel
from ..widgets.painting import LEFT, draw_dashed_line, draw_text

TICK_STEP_MS = 10
READOUT_PERIOD_S = 0.25  # faster updates are unreadable
READOUT_HOLD_S = 1.0  # bridges unvoiced consonants
NO_READOUT = "Pitch and formants show while a talker is voiced"


class AuditoryImagePanel(HeatmapPanel):
    colour_stops = 0.02, 0.5, 1.0  # lower than the votes', to show the weak upper formants

    def __init__(self) -> None:
        super().__init__("Auditory image", "Ridges show pitch", "")
        self.image_of_input = False  # whether the scenes' images are of the unprocessed input
        self.readout = ElidedLabel(NO_READOUT, "hint")
        self.body.addWidget(self.readout)
        self._f0: float | None = None
        self._max_interval_ms = 0
        self._readout_time_s = 0.0

    def show_scene(self, scene: Scene, talkers: DisplayedTalkers) -> None:
        attended = find_latest_attended(scene, talkers)
        self._update_readout(attended.talker if attended else None, scene.time)
        subject = None if self.image_of_input else attended
        self._f0 = subject.talker.f0 if subject else None
        self.set_colour(subject.slot if subject else None)
        intervals_ms = 1000 * scene.intervals
        if (max_ms := round(intervals_ms[-1])) != self._max_interval_ms:
            self._max_interval_ms = max_ms
            ticks = [(ms, f"{ms} ms") for ms in range(0, max_ms + 1, TICK_STEP_MS)]
            self.set_x_axis((0, max_ms), ticks)
        self.show_values(scene.image, intervals_ms, scene.frequencies)

    def annotate_profile(self, painter: QPainter) -> None:
        super().annotate_profile(painter)
        if self._f0:
            theme, area = self.theme, self.profile.plot_area
            x = self.profile.map_to_pixels(1000 / self._f0, 0).x()
            draw_dashed_line(painter, theme, QPointF(x, area.top()), QPointF(x, area.bottom()))
            start = QPointF(x + theme.scale_px(3), painter.fontMetrics().height() / 2)
            draw_text(painter, start, "pitch period", theme.muted, LEFT)

    def _update_readout(self, talker: Talker | None, time_s: float) -> None:
        age_s = abs(time_s - self._readout_time_s)
        if talker and talker.f0 and age_s > READOUT_PERIOD_S:
            formants = ", ".join(f"{formant:.0f}" for formant in talker.formants[:3])
            suffix = formants and f"  ·  Formants {formants} Hz"
            self.readout.setText(f"Pitch {talker.f0:.0f} Hz{suffix}")
            self._readout_time_s = time_s
        elif age_s > READOUT_HOLD_S:
            self.readout.setText(NO_READOUT)
