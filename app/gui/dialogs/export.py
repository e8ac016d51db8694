"""Choosing what to export from a recording, and where."""

from itertools import count
from pathlib import Path

from platformdirs import user_documents_path
from PyQt6.QtCore import pyqtSignal
from PyQt6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFileDialog,
    QLineEdit,
    QPushButton,
    QSpinBox,
    QWidget,
)

from ....assets import DEMO
from ..recording_jobs import ExportRequest
from ..widgets.basic import create_row
from .form import FormDialog

HINT = "The files go into a new directory, so nothing is replaced."
MAX_SPEAKER_COUNT = 20
DIRECTORY_FIELD_PX = 320


class ExportDialog(FormDialog):
    export_requested = pyqtSignal(object, int)  # an ExportRequest, and the speaker count or 0

    def __init__(self, parent: QWidget) -> None:
        self.export_button = QPushButton("&Export")
        super().__init__(parent, "Export", HINT, self.export_button)
        self._recording_path = Path()
        self.stems_box = QCheckBox("A &track for each speaker")
        self.labels_box, self.format_box = QCheckBox("&Labels of who spoke when"), QComboBox()
        self.output_box = QCheckBox("The sound as you &hear it now")
        self.speaker_count_box = QSpinBox()
        self.speaker_count_box.setRange(0, MAX_SPEAKER_COUNT)
        self.speaker_count_box.setSpecialValueText("Find out from the sound")
        self.directory_field, browse_button = QLineEdit(), QPushButton("&Browse")
        self.directory_field.setMinimumWidth(DIRECTORY_FIELD_PX)
        self.form.addRow("Export", self.stems_box)
        self.form.addRow("", create_row(self.labels_box, (self.format_box, 1)))
        self.form.addRow("", self.output_box)
        self.form.addRow("&Speakers", self.speaker_count_box)
        self.form.addRow("Directory", create_row((self.directory_field, 1), browse_button))
        for box in self._get_check_boxes():
            box.setChecked(True)
            box.toggled.connect(self._update_export_button)
        self.directory_field.textChanged.connect(self._update_export_button)
        browse_button.clicked.connect(self._browse_directory)
        self.export_button.clicked.connect(self._request_export)

    def show_recording(self, path: Path, speaker_count: int | None) -> None:
        from ...offline.labels import LABEL_FORMATS

        if not self.format_box.count():
            for extension, name in LABEL_FORMATS.items():
                self.format_box.addItem(f"{name} ({extension})", extension)
        self._recording_path = path
        self.speaker_count_box.setValue(speaker_count or 0)
        self._suggest_directory(user_documents_path() if path == DEMO else path.absolute().parent)
        self.open()

    def _get_check_boxes(self) -> tuple[QCheckBox, ...]:
        return self.stems_box, self.labels_box, self.output_box

    def _update_export_button(self) -> None:
        has_content = any(box.isChecked() for box in self._get_check_boxes())
        self.export_button.setEnabled(has_content and bool(self.directory_field.text().strip()))

    def _suggest_directory(self, parent: Path) -> None:
        stem = self._recording_path.stem
        candidates = (parent / f"{stem}-export-{number}" for number in count(1))
        self.directory_field.setText(str(next(path for path in candidates if not path.exists())))

    def _browse_directory(self) -> None:
        if name := QFileDialog.getExistingDirectory(self, "Choose where the new directory goes"):
            self._suggest_directory(Path(name))

    def _request_export(self) -> None:
        self.accept()
        request = ExportRequest(
            directory=Path(self.directory_field.text().strip()).expanduser(),
            include_stems=self.stems_box.isChecked(),
            label_extension=self.format_box.currentData() if self.labels_box.isChecked() else None,
            include_output=self.output_box.isChecked(),
        )
        self.export_requested.emit(request, self.speaker_count_box.value())
