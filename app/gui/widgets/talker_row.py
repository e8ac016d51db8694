"""One talker in the conversation panel: badge, name, azimuth, role, gain and mute."""

import math

from PyQt6.QtCore import QPointF, QRectF, Qt, pyqtSignal
from PyQt6.QtGui import QMouseEvent, QPainter
from PyQt6.QtWidgets import QToolButton

from ...scene import Role
from ...selection import MAX_GAIN_DB
from ..formatting import format_azimuth, format_gain
from ..talker_slots import DisplayedTalker
from ..theme import TEXT_PX, with_alpha
from .basic import STRETCH, Canvas, Label, Slider, create_row, set_scaled_size
from .painting import LEFT, draw_bar, draw_disc, draw_talker_badge, draw_text, elide_text

ROLE_TEXTS: dict[Role, str] = {
    "partner": "takes turns",
    "competitor": "talks over",
    "wearer": "your voice",
    "chosen": "chosen",
    "other": "not chosen",
}
MIN_GAIN_DB, GAIN_STEP_DB = -24, 3
HEIGHT_PX, BADGE_RADIUS_PX, SLIDER_PX, READOUT_PX = 22, 8, 96, 42
NAME_LEFT_PX, AZIMUTH_PX, ROLE_PX = 28, 66, 84


class TalkerRow(Canvas):
    clicked = pyqtSignal(object, bool)  # the Talker, and whether Shift was held
    gain_changed = pyqtSignal(object, float)  # the Talker and a gain in dB; -inf mutes

    def __init__(self) -> None:
        super().__init__()
        self.displayed: DisplayedTalker | None = None
        self._is_selected = False
        self._appearance: tuple[object, ...] = ()
        self.gain_slider = Slider("Gain", GAIN_STEP_DB, self._emit_gain)
        self.gain_slider.setRange(MIN_GAIN_DB, round(MAX_GAIN_DB))
        self.gain_slider.setToolTip("This talker's gain (PgUp and PgDown)")
        self.mute_button = QToolButton()
        self.mute_button.setObjectName("compact")
        self.mute_button.setText("Mute")
        self.mute_button.setToolTip("Mute or restore this talker (X)")
        self.mute_button.setCheckable(True)
        self.mute_button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.mute_button.clicked.connect(self.toggle_mute)
        self._gain_label = Label(style="hint")
        self._controls = (
            set_scaled_size(self.gain_slider, SLIDER_PX),
            set_scaled_size(self._gain_label, READOUT_PX),
            set_scaled_size(self.mute_button, height_px=HEIGHT_PX - 4),
        )
        self.setLayout(create_row(STRETCH, *self._controls, margins_px=(0, 0, 2, 0)))
        set_scaled_size(self, height_px=HEIGHT_PX)
        self.show_talker(None, False)

    @property
    def talker_id(self) -> int | None:
        return self.displayed.talker.id if self.displayed else None

    @property
    def role_text(self) -> str:
        if self.displayed is None:
            return ""
        return "muted" if self.displayed.is_muted else ROLE_TEXTS[self.displayed.talker.role]

    def show_talker(self, displayed: DisplayedTalker | None, is_selected: bool) -> None:
        if displayed is None or displayed.talker.id != self.talker_id:
            self.gain_slider.setValue(0)
        self.displayed, self._is_selected = displayed, is_selected
        for control in self._controls:
            control.setVisible(displayed is not None)
        appearance: tuple[object, ...] = ()
        if displayed:
            talker = displayed.talker
            self.mute_button.setChecked(displayed.is_muted)
            self.gain_slider.setEnabled(not displayed.is_muted)
            if not displayed.is_muted:  # the slider keeps the gain that unmuting restores
                self.gain_slider.show_value(talker.gain_db)
            self._gain_label.setText("" if displayed.is_muted else format_gain(talker.gain_db))
            appearance = (displayed.slot, displayed.label, self.role_text, is_selected)
            appearance += (talker.attended, round(talker.azimuth))
        if appearance != self._appearance:
            self._appearance = appearance
            self.setAccessibleName(f"{displayed.label}, {self.role_text}" if displayed else "")
            self.update()

    def toggle_mute(self) -> None:
        is_muted = self.displayed and self.displayed.is_muted
        self._emit_gain(self.gain_slider.value() if is_muted else -math.inf)

    def increase_gain(self) -> None:
        self.gain_slider.step_up()

    def decrease_gain(self) -> None:
        self.gain_slider.step_down()

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if event and self.displayed and event.position().x() < self.gain_slider.x():
            is_shift_held = Qt.KeyboardModifier.ShiftModifier in event.modifiers()
            self.clicked.emit(self.displayed.talker, is_shift_held)

    def draw_content(self, painter: QPainter) -> None:
        theme, px, y = self.theme, self.theme.scale_px, self.height() / 2
        badge_centre, radius = QPointF(px(BADGE_RADIUS_PX + 4), y), px(BADGE_RADIUS_PX)
        if self.displayed is None:
            draw_disc(painter, badge_centre, radius / 3, theme.control)
            return
        talker = self.displayed.talker
        if self._is_selected:
            draw_bar(painter, QRectF(self.rect()), with_alpha(theme.muted, 0.13), px(6))
        draw_talker_badge(painter, theme, badge_centre, radius, self.displayed)
        colour = theme.foreground if talker.attended else theme.muted
        role_left = self.gain_slider.x() - px(ROLE_PX)
        azimuth_left = role_left - px(AZIMUTH_PX)
        painter.setFont(theme.get_font())
        draw_text(painter, QPointF(role_left, y), self.role_text, colour, LEFT)
        azimuth_text = format_azimuth(talker.azimuth)
        draw_text(painter, QPointF(azimuth_left, y), azimuth_text, theme.muted, LEFT)
        painter.setFont(theme.get_font(TEXT_PX, bold=talker.attended))
        name = elide_text(painter, self.displayed.label, azimuth_left - px(NAME_LEFT_PX + 6))
        draw_text(painter, QPointF(px(NAME_LEFT_PX), y), name, colour, LEFT)

    def _emit_gain(self, gain_db: float) -> None:
        if self.displayed:
            self.gain_changed.emit(self.displayed.talker, float(gain_db))
