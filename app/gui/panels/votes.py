"""The azimuth votes: a direction-of-arrival (DOA) histogram for each frequency band."""

from PyQt6.QtCore import QPointF
from PyQt6.QtGui import QPainter

from ...scene import Scene
from ..formatting import format_azimuth
from ..talker_slots import DisplayedTalkers
from ..widgets.heatmap import HeatmapPanel
from ..widgets.painting import draw_dashed_line, draw_talker_badge

MIN_SCALE_RATIO = 2.0  # the profile's scale is at least this multiple of the threshold
BADGE_RADIUS_PX = 7


class VotesPanel(HeatmapPanel):
    def __init__(self) -> None:
        super().__init__("Azimuth votes", "Each band votes for a direction", "")
        ticks = [(azimuth, format_azimuth(azimuth)) for azimuth in (-60, 0, 60)]
        self.set_x_axis((92.5, -92.5), ticks)
        self._talkers: DisplayedTalkers = ()
        self._threshold = 0.0

    def show_scene(self, scene: Scene, talkers: DisplayedTalkers) -> None:
        self._talkers, self._threshold = talkers, scene.vote_threshold
        min_scale = MIN_SCALE_RATIO * self._threshold
        self.show_values(scene.votes, scene.azimuths, scene.frequencies, min_scale)

    def annotate_profile(self, painter: QPainter) -> None:
        super().annotate_profile(painter)
        theme, area = self.theme, self.profile.plot_area
        if self._threshold:
            y = self.profile.map_to_pixels(0, self._threshold / self.profile_max).y()
            draw_dashed_line(painter, theme, QPointF(area.left(), y), QPointF(area.right(), y))
            self.label_profile(painter, y, "threshold")
        radius = theme.scale_px(BADGE_RADIUS_PX)
        for displayed in self._talkers:
            if displayed.talker.role == "wearer":  # would cover a talker straight ahead
                continue
            x = self.profile.map_to_pixels(displayed.talker.azimuth, 0).x()
            draw_talker_badge(painter, theme, QPointF(x, area.top() + radius), radius, displayed)
