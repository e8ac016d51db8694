"""Choosing an input's channels and microphone geometry."""

from dataclasses import replace
from pathlib import Path

from PyQt6.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox, QFormLayout, QPushButton, QWidget

from ...live.source import ChannelPair, Source
from ..engine_controller import EngineController
from ..widgets.basic import Label, create_row
from .files import ask_open_path
from .form import FormDialog

GEOMETRY_LABELS = {
    None: "Find out from the sound",
    "head": "At the ears of a head",
    "spaced": "Two spaced microphones",
    "panned": "A panned studio mix",
    "split": "One talker in each channel",
}
SOFA_LABEL = "A SOFA file\N{HORIZONTAL ELLIPSIS}"
SPACING_RANGE_M = (0.0, 1.0)  # 0 stands for the default spacing


class ChannelPairField(QWidget):
    """The left and right channels, displayed from 1. An optional pair can be None."""

    def __init__(self, *, optional: bool = False) -> None:
        super().__init__()
        self._optional = optional
        self.boxes = left_box, right_box = QComboBox(), QComboBox()
        self.setLayout(
            create_row(Label("left", "hint"), (left_box, 1), Label("right", "hint"), (right_box, 1))
        )
        left_box.activated.connect(self._select_adjacent_channel)

    @property
    def pair(self) -> ChannelPair | None:
        left, right = (box.currentData() for box in self.boxes)
        return None if left is None or right is None else (left, right)

    def show_pair(self, pair: ChannelPair | None, channel_count: int) -> None:
        for box, channel in zip(self.boxes, pair or (None, None), strict=True):
            box.clear()
            box.addItems(["None"] * self._optional)
            for index in range(channel_count):
                box.addItem(f"Channel {index + 1}", index)
            box.setCurrentIndex(0 if channel is None else max(box.findData(channel), 0))

    def _select_adjacent_channel(self, left_index: int) -> None:
        left_box, right_box = self.boxes
        has_channel = left_box.currentData() is not None
        right_box.setCurrentIndex((left_index + has_channel) % right_box.count())


class InputFields:
    """Form rows for an input's channels, ear swap and geometry."""

    def __init__(self, form: QFormLayout) -> None:
        self._form = form
        self.channels, self.rear_channels = ChannelPairField(), ChannelPairField(optional=True)
        self.swap_box = QCheckBox("S&wap the ears")
        self.geometry_box, self.spacing_box = QComboBox(), QDoubleSpinBox()
        self.spacing_box.setRange(*SPACING_RANGE_M)
        self.spacing_box.setSingleStep(0.05)
        self.spacing_box.setSuffix(" m")
        self.spacing_box.setSpecialValueText("Typical")
        form.addRow("&Ears", self.channels)
        form.addRow("Rear &microphones", self.rear_channels)
        form.addRow("", self.swap_box)
        form.addRow("&Arrangement", self.geometry_box)
        form.addRow("&Spacing", self.spacing_box)
        self.geometry_box.activated.connect(self._handle_geometry_choice)

    def show_source(self, source: Source, channel_count: int) -> None:
        self.channels.show_pair(source.channels or (0, 1), channel_count)
        self.rear_channels.show_pair(source.rear_channels, channel_count)
        self._form.setRowVisible(self.channels, channel_count > 2)
        self._form.setRowVisible(self.rear_channels, channel_count >= 4)
        self.swap_box.setChecked(bool(source.swap_ears))
        self._show_geometry(source.geometry)

    def apply_to(self, source: Source) -> Source:
        geometry, spacing_m = self.geometry_box.currentData(), self.spacing_box.value()
        return replace(
            source,
            channels=self.channels.pair,
            rear_channels=self.rear_channels.pair,
            swap_ears=self.swap_box.isChecked(),
            geometry=f"spaced:{spacing_m:g}" if geometry == "spaced" and spacing_m else geometry,
        )

    def _show_geometry(self, geometry: str | None) -> None:
        if geometry and geometry.startswith("spaced:"):
            self.spacing_box.setValue(float(geometry.removeprefix("spaced:")))
            geometry = "spaced"
        labels = dict(GEOMETRY_LABELS)
        labels.setdefault(geometry, Path(geometry or "").name)
        self.geometry_box.clear()
        for value, label in labels.items():
            self.geometry_box.addItem(label, value)
        self.geometry_box.addItem(SOFA_LABEL)
        self.geometry_box.setCurrentIndex(list(labels).index(geometry))
        self._form.setRowVisible(self.spacing_box, geometry == "spaced")

    def _handle_geometry_choice(self) -> None:
        geometry = self.geometry_box.currentData()
        if self.geometry_box.currentText() == SOFA_LABEL:
            path = ask_open_path(self.geometry_box, "Choose a head", "SOFA (*.sofa)")
            geometry = str(path) if path else None
        self._show_geometry(geometry)


class FileChannelsDialog(FormDialog):
    def __init__(self, parent: QWidget, controller: EngineController) -> None:
        self.open_button = QPushButton("&Open")
        hint = "Say how the recording was made, if you know."
        super().__init__(parent, "Channels", hint, self.open_button)
        self._controller = controller
        self._source = Source()
        self.fields = InputFields(self.form)
        self.open_button.clicked.connect(self._open_source)

    def show_source(self, source: Source, channel_count: int) -> None:
        self._source = source
        self.fields.show_source(source, channel_count)
        self.adjustSize()
        self.open()

    def _open_source(self) -> None:
        self.accept()
        # With no device named, the stored or default output is used, and stays unconfirmed.
        self._controller.open_source(replace(self.fields.apply_to(self._source), output=None))
