"""Choosing the audio devices and their channels."""

from collections.abc import Sequence
from dataclasses import replace

from PyQt6.QtWidgets import QComboBox, QPushButton, QWidget

from ...live.devices import Device
from ...live.settings import ChannelMap, SettingsStore
from ...live.source import Source, StreamDirection
from ..engine_controller import EngineController
from .channels import ChannelPairField, InputFields
from .form import FormDialog

HINT = "Live listening needs a microphone at each ear, and headphones."


class DevicesDialog(FormDialog):
    def __init__(self, parent: QWidget, controller: EngineController) -> None:
        refresh_button, self._file_button = QPushButton("&Refresh"), QPushButton("&Play the file")
        self.listen_button = QPushButton("&Listen live")
        buttons = refresh_button, self._file_button, self.listen_button
        super().__init__(parent, "Sound devices", HINT, *buttons)
        self._controller = controller
        self._source = Source()
        self.input_box, self.output_box = QComboBox(), QComboBox()
        self._output_channels = ChannelPairField()
        self.form.addRow("&Input", self.input_box)
        self.fields = InputFields(self.form)
        self.form.addRow("&Output", self.output_box)
        self.form.addRow("&Headphones", self._output_channels)
        self.input_box.currentIndexChanged.connect(self._show_input_channels)
        self.output_box.currentIndexChanged.connect(self._show_output_channels)
        refresh_button.clicked.connect(lambda: self.show_devices(rescan=True))
        self._file_button.clicked.connect(lambda: self._open_source(self._source))
        self.listen_button.clicked.connect(self._open_live_input)

    def show_devices(self, *, rescan: bool = False) -> None:
        controller = self._controller
        controller.submit_job(
            lambda: controller.get_or_create_engine().list_devices(rescan=rescan),
            self._fill_and_open,
            "Looking for sound devices",
        )

    def _fill_and_open(self, devices: Sequence[Device]) -> None:
        self._source = source = self._controller.status.source or Source()
        self._settings = SettingsStore().settings
        _fill_device_box(self.input_box, devices, "input", source.input or self._settings.input)
        _fill_device_box(self.output_box, devices, "output", source.output)
        self.listen_button.setEnabled(self.input_box.isEnabled() and self.output_box.isEnabled())
        self._file_button.setEnabled(source.file is not None and self.output_box.isEnabled())
        self.adjustSize()
        self.open()

    def _show_input_channels(self) -> None:
        device, source = self.input_box.currentData(), self._source
        if device and device.label != source.input:
            stored = self._settings.input_maps.get(device.label, ChannelMap())
            source = Source(channels=stored.channels, swap_ears=stored.swap_ears)
        self.fields.show_source(source, device.input_channel_count if device else 2)

    def _show_output_channels(self) -> None:
        device = self.output_box.currentData()
        stored = self._settings.output_maps.get(self.output_box.currentText(), ChannelMap())
        channel_count = device.output_channel_count if device else 2
        self._output_channels.show_pair(stored.channels, channel_count)
        self.form.setRowVisible(self._output_channels, channel_count > 2)

    def _open_live_input(self) -> None:
        self._open_source(self.fields.apply_to(Source(input=self.input_box.currentText())))

    def _open_source(self, source: Source) -> None:
        self.accept()
        output, channels = self.output_box.currentText(), self._output_channels.pair
        self._controller.open_source(replace(source, output=output, output_channels=channels))


def _fill_device_box(
    box: QComboBox, devices: Sequence[Device], direction: StreamDirection, current: str | None
) -> None:
    stereo = [device for device in devices if device.get_channel_count(direction) >= 2]
    box.clear()
    for device in stereo:
        box.addItem(device.label, device)
    if not stereo:
        box.addItem(f"No stereo {direction} was found")
    default = next((device.label for device in stereo if device.is_system_default(direction)), None)
    box.setCurrentText(current or default)
    box.setEnabled(bool(stereo))
