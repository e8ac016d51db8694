"""One image of a whole recording, rendered offscreen with the window's panels."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PyQt6.QtWidgets import QApplication, QFrame

from ...dsp.errors import InputError
from ..scene import Scene
from .formatting import format_time
from .panels.auditory_image import AuditoryImagePanel
from .panels.votes import VotesPanel
from .png import save_png
from .recording_speakers import RecordingSpeakers
from .segment_history import Lane, SegmentHistory
from .talker_slots import DisplayedTalkers, SlotAllocator, find_latest_attended
from .theme import LIGHT, apply_theme
from .widgets.basic import Card, ElidedLabel, create_column, create_row
from .widgets.timeline_view import TimelineView

if TYPE_CHECKING:
    from ..offline.segments import Diarisation

THEME = replace(LIGHT, scale=1.5)
SIZE_PX = 1800, 1050


class SummaryPlot:
    """Call `add` with each scene in order, then `save`.

    With a diarisation, the timeline shows its speakers and segments, as the stems and labels do.
    Without one, it shows the listener's talkers.
    """

    def __init__(self, title: str, diarisation: Diarisation | None = None) -> None:
        self._title = title
        self._speakers = RecordingSpeakers(diarisation) if diarisation else None
        self._slots = SlotAllocator(len(self._speakers.lanes) if self._speakers else 0)
        self._history = SegmentHistory()
        self._scene_count = 0
        self._vote_sum = np.zeros(())
        self._strongest: tuple[Scene, DisplayedTalkers] | None = None
        self._strongest_score = (False, -1.0)

    @property
    def lanes(self) -> list[Lane]:
        history = self._history.lanes
        if self._speakers is None:
            return [lane for _, lane in sorted(history.items()) if lane.speech]
        return [
            replace(lane, attention=history.get(lane.slot, lane).attention)
            for lane in self._speakers.lanes
        ]

    def add(self, scene: Scene) -> None:
        matches = self._speakers.match_talkers(scene, scene.time) if self._speakers else None
        talkers = self._slots.assign_slots(scene, matches)
        self._history.add_talkers(scene.time, talkers)
        self._scene_count += 1
        self._vote_sum = self._vote_sum + scene.votes
        # Averaging images would blur the pitch ridges, so the strongest voiced frame is shown.
        score = bool(scene.attended and scene.attended.f0), float(scene.image.sum())
        if score > self._strongest_score:
            self._strongest_score, self._strongest = score, (scene, talkers)

    def save(self, path: Path) -> None:
        if self._strongest is None:
            raise InputError(f"{self._title} is too short to plot")
        scene, talkers = self._strongest
        panels = self._create_votes_panel(scene), self._create_image_panel(scene, talkers)
        page = QFrame()
        page.setObjectName("page")
        page.setLayout(
            create_column(
                ElidedLabel(self._title, "headline"),
                (self._create_timeline_panel(), 2),
                (create_row(*((panel, 1) for panel in panels)), 3),
                margins_px=(10, 10, 10, 10),
            )
        )
        apply_theme(page, THEME)
        page.resize(*SIZE_PX)
        page.grab()  # pyqtgraph computes its layout only during a first paint
        QApplication.processEvents()
        save_png(page.grab(), path)

    def _create_timeline_panel(self) -> Card:
        panel, view = Card("Who spoke when", "Shading marks who was heard"), TimelineView()
        view.show_recording(self.lanes, self._history.time_s)
        panel.body.addWidget(view, 1)
        return panel

    def _create_votes_panel(self, scene: Scene) -> Card:
        panel, mean_votes = VotesPanel(), self._vote_sum / self._scene_count
        panel.show_scene(replace(scene, votes=mean_votes, vote_threshold=0), ())
        panel.hint.setText("The mean over the whole file")
        return panel

    def _create_image_panel(self, scene: Scene, talkers: DisplayedTalkers) -> Card:
        panel, attended = AuditoryImagePanel(), find_latest_attended(scene, talkers)
        panel.show_scene(scene, talkers)
        labels = {lane.slot: lane.label for lane in self.lanes}
        label = labels.get(attended.slot if attended else -1, "The output")
        panel.hint.setText(f"{label} at {format_time(scene.time)}, the strongest frame")
        return panel
