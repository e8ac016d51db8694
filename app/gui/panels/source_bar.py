"""Source selection (the demo, a file or live input) and the file transport."""

from functools import partial
from pathlib import Path

from PyQt6.QtGui import QMouseEvent
from PyQt6.QtWidgets import QStyle, QWidget

from ....assets import DEMO
from ...live.source import Source
from ...live.status import Status
from ..dialogs.channels import FileChannelsDialog
from ..dialogs.devices import DevicesDialog
from ..dialogs.files import ask_open_path
from ..engine_controller import EngineController
from ..formatting import format_time
from ..widgets.actions import create_action, create_button, create_toggle_action
from ..widgets.basic import ElidedLabel, Label, Slider, create_row, set_scaled_size

SLIDER_STEPS_PER_S = 10
SKIP_S = 5
PLAY_BUTTON_PX = 54  # fits both "Pause" and "Play"


class SourceBar(QWidget):
    def __init__(self, controller: EngineController) -> None:
        super().__init__()
        self.setAccessibleName("Source")
        self._controller = controller
        self.devices_dialog = DevicesDialog(self, controller)
        self.channels_dialog = FileChannelsDialog(self, controller)
        self.name_label, self._time_label = ElidedLabel(), Label(style="hint")
        self.position_slider = SeekSlider("Position", SKIP_S * SLIDER_STEPS_PER_S, self._seek)
        self._create_actions()
        source_actions = self.demo_action, self.file_action, self.live_action, self._channels_action
        sources = create_row(*map(create_button, source_actions), spacing_px=3)
        transport = create_row(
            set_scaled_size(create_button(self.play_action), PLAY_BUTTON_PX),
            (self.position_slider, 1),
            self._time_label,
            create_button(self._loop_action),
        )
        self.setLayout(create_row(sources, (self.name_label, 1), (transport, 3), spacing_px=12))

    def open_file(self, path: Path) -> None:
        """For a file of more than two channels, first ask which to use."""
        source = Source(file=path, loop=self._loop_action.isChecked())
        self._controller.submit_job(
            partial(_read_channel_count, path), partial(self._open_or_ask_channels, source)
        )

    def show_status(self, status: Status) -> None:
        source, transport = status.source, status.transport
        file = source.file if source else None
        self.demo_action.setChecked(file == DEMO)
        self.file_action.setChecked(file not in (DEMO, None))
        self.live_action.setChecked(source is not None and file is None)
        self.name_label.setText(file.name if file else source.input if source else "")
        for control in self._transport_controls:
            control.setEnabled(transport is not None)
        if transport is None:
            self.position_slider.show_value(0)
            self._time_label.setText(format_time(status.elapsed_s))
            return
        self.play_action.setText("Pause" if transport.playing else "Play")
        self._loop_action.setChecked(transport.loop)
        self.position_slider.setMaximum(round(transport.duration_s * SLIDER_STEPS_PER_S))
        self.position_slider.show_value(transport.position_s * SLIDER_STEPS_PER_S)
        times_s = transport.position_s, transport.duration_s
        self._time_label.setText(" / ".join(map(format_time, times_s)))

    def _create_actions(self) -> None:
        add_action, add_toggle = partial(create_action, self), partial(create_toggle_action, self)
        slider, show_devices = self.position_slider, self.devices_dialog.show_devices
        self.demo_action = add_toggle("Demo", "D", "Play the demo", lambda _: self._open_demo())
        self.file_action = add_toggle("Open file", "O", "Open a file", lambda _: self._ask_file())
        self.live_action = add_toggle("Live input", "I", "Choose devices", lambda _: show_devices())
        self._channels_action = add_action(
            "Channels", "C", "Channels and microphones", self._ask_channels
        )
        self.play_action = add_action("Pause", "Space", "Pause or play", self._toggle_playback)
        self._loop_action = add_toggle("Loop", "L", "Loop the file", self._set_loop)
        self._transport_controls = (
            self.play_action,
            self._loop_action,
            add_action("", ",", f"Back {SKIP_S} s", slider.step_down),
            add_action("", ".", f"Forward {SKIP_S} s", slider.step_up),
            slider,
        )

    def _open_or_ask_channels(self, source: Source, channel_count: int) -> None:
        if channel_count > 2:
            self.channels_dialog.show_source(source, channel_count)
        else:
            self._controller.open_source(source)

    def _open_demo(self) -> None:
        self._controller.open_source(Source(file=DEMO, loop=True))

    def _ask_file(self) -> None:
        if path := ask_open_path(self, "Open a recording"):
            self.open_file(path)

    def _ask_channels(self) -> None:
        source = self._controller.status.source
        if source and source.file:
            self._controller.submit_job(
                partial(_read_channel_count, source.file),
                partial(self.channels_dialog.show_source, source),
            )
        else:
            self.devices_dialog.show_devices()

    def _toggle_playback(self) -> None:
        transport = self._controller.status.transport
        is_playing = transport is not None and transport.playing
        self._controller.run_command(lambda engine: engine.pause() if is_playing else engine.play())

    def _set_loop(self, loop: bool) -> None:
        self._controller.run_command(lambda engine: engine.set_loop(loop))

    def _seek(self, position: int) -> None:
        self._controller.run_command(lambda engine: engine.seek(position / SLIDER_STEPS_PER_S))


class SeekSlider(Slider):
    """A click jumps to the clicked position, not by one page."""

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if event:
            self.setSliderPosition(
                QStyle.sliderValueFromPosition(0, self.maximum(), event.pos().x(), self.width())
            )
        super().mousePressEvent(event)


def _read_channel_count(path: Path) -> int:
    from ....dsp.formats.audio_reader import open_audio

    with open_audio(path) as reader:
        return reader.channel_count
