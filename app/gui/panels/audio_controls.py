"""Focus, volume, bypass and mute, with level meters and recording for the input and the output."""

from functools import partial

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QBoxLayout, QWidget

from ...live.source import STREAM_DIRECTIONS, VOLUME_RANGE_DB, StreamDirection
from ...live.status import Status
from ..dialogs.files import ask_save_path
from ..engine_controller import EngineController
from ..formatting import format_gain
from ..widgets.actions import create_action, create_button, create_toggle_action
from ..widgets.basic import Card, Label, Slider, create_row, set_scaled_size
from ..widgets.level_meter import LevelMeter

FOCUS_STEP_PERCENT, VOLUME_STEP_DB = 10, 2
METER_RANGE_DB = (-60, 0)
CLIPPING_DB = -0.5  # above the output's default ceiling, so only clipping reaches it
NAME_PX, READOUT_PX = 44, 56


class AudioControlsPanel(Card):
    def __init__(self, controller: EngineController) -> None:
        super().__init__("Sound")
        self._controller = controller
        self._add_sliders()
        self.meters = {side: self._create_meter(side) for side in STREAM_DIRECTIONS}
        self.record_actions = {
            side: create_toggle_action(
                self, "Record", key, f"Record the {side}", partial(self._set_recording, side)
            )
            for side, key in zip(STREAM_DIRECTIONS, ("R", "Shift+R"), strict=True)
        }
        for side, meter in self.meters.items():
            button = create_button(self.record_actions[side], style="compact")
            self.body.addLayout(_create_control_row(meter, button))
        self.bypass_action = create_toggle_action(
            self, "A/B bypass", "B", "Hear the room as it is", controller.set_bypass
        )
        self.mute_action = create_toggle_action(self, "Mute", "M", "Mute", self._set_muted)
        buttons = map(create_button, (self.bypass_action, self.mute_action))
        self.header.addLayout(create_row(*buttons, spacing_px=4))

    def show_status(self, status: Status) -> None:
        listener = self._controller.listener
        self.setEnabled(listener is not None)
        if listener is None:
            return
        self.focus_slider.show_value(100 * listener.focus)
        self._focus_label.setText(f"{listener.focus:.0%}")
        self.volume_slider.show_value(status.volume_db)
        self._volume_label.setText(format_gain(status.volume_db))
        self.bypass_action.setChecked(listener.bypass)
        self.mute_action.setChecked(status.muted)
        self.meters["input"].show_levels(status.input_peaks_db)
        self.meters["output"].show_levels(status.output_peaks_db)
        for side, action in self.record_actions.items():
            action.setChecked(side in status.recordings)
            action.setText("Stop" if side in status.recordings else "Record")

    def _add_sliders(self) -> None:
        self.focus_slider = focus = Slider("Focus", FOCUS_STEP_PERCENT, self._set_focus)
        focus.setRange(0, 100)
        focus.setToolTip("How far the other sounds are turned down ([ and ])")
        self.volume_slider = volume = Slider("Volume", VOLUME_STEP_DB, self._set_volume)
        volume.setRange(*VOLUME_RANGE_DB)
        volume.setToolTip("Volume (- and =)")
        create_action(self, "", "[", "Less focus", focus.step_down)
        create_action(self, "", "]", "More focus", focus.step_up)
        create_action(self, "", "-", "Softer", volume.step_down)
        create_action(self, "", "=", "Louder", volume.step_up)
        self._focus_label, self._volume_label = Label(style="hint"), Label(style="hint")
        for slider, label in ((focus, self._focus_label), (volume, self._volume_label)):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
            self.body.addLayout(_create_control_row(slider, label))

    def _create_meter(self, side: StreamDirection) -> LevelMeter:
        meter = LevelMeter(side.title(), METER_RANGE_DB, channel_count=2, alert_db=CLIPPING_DB)
        meter.setToolTip(f"The left ear above the right, from {METER_RANGE_DB[0]} dB to full scale")
        return meter

    def _set_focus(self, percent: int) -> None:
        self._controller.set_focus(percent / 100)

    def _set_volume(self, volume_db: int) -> None:
        self._controller.run_command(lambda engine: engine.set_volume(volume_db))

    def _set_muted(self, muted: bool) -> None:
        self._controller.run_command(lambda engine: engine.set_muted(muted))

    def _set_recording(self, side: StreamDirection, enabled: bool) -> None:
        title = f"Record the {side} to a new file"
        if not enabled:
            self._controller.run_command(lambda engine: engine.stop_recording(side))
        elif path := ask_save_path(self, title, f"-{side}.wav", may_overwrite=False):
            self._controller.run_command(lambda engine: engine.start_recording(path, side))


def _create_control_row(control: QWidget, trailing: QWidget) -> QBoxLayout:
    name = set_scaled_size(Label(control.accessibleName(), "hint"), NAME_PX)
    return create_row(name, (control, 1), set_scaled_size(trailing, READOUT_PX, 18))
