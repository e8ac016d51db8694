"""Who spoke when: the recent past, or the whole of the open file with seeking and export."""

from dataclasses import replace
from pathlib import Path

from PyQt6.QtCore import QUrl, pyqtSignal
from PyQt6.QtGui import QDesktopServices
from PyQt6.QtWidgets import QProgressBar

from ....assets import DEMO
from ...live.status import Status
from ..dialogs.export import ExportDialog
from ..engine_controller import EngineController
from ..formatting import format_sentence
from ..recording_jobs import Analysis, AnalysisRequest, ExportRequest
from ..recording_speakers import RecordingSpeakers
from ..recording_worker import RecordingWorker
from ..segment_history import SegmentHistory
from ..widgets.actions import create_action, create_button, create_toggle_action
from ..widgets.basic import Card, create_row, set_scaled_size
from ..widgets.timeline_view import TimelineView
from ..widgets.toast import Toast, ToastAction

HISTORY_S = 30
PROGRESS_BAR_PX = 140
RECENT_HINT, WHOLE_FILE_HINT = "Shading marks who you heard", "Click to play from there"


class TimelinePanel(Card):
    speakers_changed = pyqtSignal()

    def __init__(self, controller: EngineController, toast: Toast) -> None:
        super().__init__("Who spoke when", RECENT_HINT)
        self._controller, self._toast = controller, toast
        self.speakers: RecordingSpeakers | None = None  # of the open file, once analysed
        self._request: AnalysisRequest | None = None  # None for live input
        self.worker = RecordingWorker()
        self.worker.analysed.connect(self._show_analysis)
        self.worker.exported.connect(self._announce_export)
        self.worker.failed.connect(controller.report_error)
        self.export_dialog = ExportDialog(self)
        self.export_dialog.export_requested.connect(self._start_export)
        self.view = TimelineView()
        self.view.seek_requested.connect(self._seek)
        self._add_controls()
        self.body.addWidget(self.view, 1)

    def show_status(self, status: Status, history: SegmentHistory) -> None:
        self._set_request(self._make_request(status))
        self.whole_file_action.setEnabled(self._request is not None)
        self._export_action.setEnabled(self._request is not None)
        hint = RECENT_HINT
        if self.whole_file_action.isChecked() and status.transport:
            lanes = self.speakers.display_lanes if self.speakers else ()
            transport, hint = status.transport, WHOLE_FILE_HINT
            self.view.show_recording(lanes, transport.duration_s, transport.position_s)
        else:
            lanes = [lane for _, lane in sorted(history.lanes.items()) if lane.speech]
            self.view.show_recent(lanes, history.time_s, HISTORY_S)
        progress = self.worker.progress
        is_busy = progress is not None
        self.hint.setText(progress.stage if progress else hint)
        self.progress_bar.setValue(round(100 * progress.fraction) if progress else 0)
        self.progress_bar.setVisible(is_busy)
        self._cancel_action.setEnabled(is_busy)
        self._cancel_button.setVisible(is_busy)

    def _add_controls(self) -> None:
        self.whole_file_action = create_toggle_action(
            self, "Whole file", "F", "Whole file or last 30 s", lambda _: self._update_analysis()
        )
        self._export_action = create_action(
            self, "Export", "Ctrl+E", "Export tracks and labels", self._ask_export
        )
        self._cancel_action = create_action(self, "Cancel", "Ctrl+.", "Cancel", self._cancel)
        self._cancel_button = create_button(self._cancel_action)
        self.progress_bar = set_scaled_size(QProgressBar(), PROGRESS_BAR_PX)
        self.progress_bar.setTextVisible(False)
        buttons = map(create_button, (self.whole_file_action, self._export_action))
        self.header.addWidget(self.progress_bar)
        self.header.addLayout(create_row(self._cancel_button, *buttons, spacing_px=4))

    def _make_request(self, status: Status) -> AnalysisRequest | None:
        source, listener = status.source, self._controller.listener
        if not (source and source.file and listener):
            return None
        is_same_file = self._request is not None and self._request.path == source.file
        return AnalysisRequest(
            path=source.file,
            channels=source.channels,
            rear_channels=source.rear_channels,
            swap_ears=bool(source.swap_ears),
            geometry=source.geometry,
            speaker_count=self._request.speaker_count if self._request and is_same_file else None,
            voice_names=frozenset(voice.name for voice in listener.voices),
            voices=listener.voices,
        )

    def _set_request(self, request: AnalysisRequest | None) -> None:
        if request == self._request:
            return
        previous, self._request = self._request, request
        if not (request and previous and request.path == previous.path):
            # The demo illustrates live listening, so it starts with the recent view.
            self.whole_file_action.setChecked(request is not None and request.path != DEMO)
        self._set_speakers(None)
        self._update_analysis()

    def _update_analysis(self) -> None:
        if self._request and self.whole_file_action.isChecked():
            self.worker.start_analysis(self._request)
        else:
            self.worker.cancel_analysis()

    def _show_analysis(self, analysis: Analysis) -> None:
        diarisation = analysis.diarisation
        if self.speakers is None:
            self._set_speakers(RecordingSpeakers(diarisation))
            if diarisation.warnings:
                self._toast.show_info(" ".join(map(format_sentence, diarisation.warnings)))

    def _set_speakers(self, speakers: RecordingSpeakers | None) -> None:
        if speakers is not self.speakers:
            self.speakers = speakers
            self.speakers_changed.emit()

    def _seek(self, position_s: float) -> None:
        self._controller.run_command(lambda engine: engine.seek(position_s))

    def _cancel(self) -> None:
        self.worker.cancel_all()
        if self.speakers is None:
            self.whole_file_action.setChecked(False)

    def _ask_export(self) -> None:
        if self._request:
            self.export_dialog.show_recording(self._request.path, self._request.speaker_count)

    def _start_export(self, request: ExportRequest, speaker_count: int) -> None:
        if self._request and (engine := self._controller.engine):
            analysis_request = replace(self._request, speaker_count=speaker_count or None)
            self._set_request(analysis_request)
            self.worker.start_export(request, analysis_request, engine.snapshot_listener())

    def _announce_export(self, directory: Path) -> None:
        url = QUrl.fromLocalFile(str(directory.absolute()))
        action = ToastAction("Show", lambda: QDesktopServices.openUrl(url))
        self._toast.show_info(f"Exported to {directory}", action)
