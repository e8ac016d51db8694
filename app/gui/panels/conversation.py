"""Who is in the conversation and why, with each talker's gain and the attenuation meter."""

from collections.abc import Callable
from functools import partial

from ....dsp.constants import MAX_TALKER_COUNT
from ...scene import Reason, Scene, Talker
from ..engine_controller import EngineController
from ..formatting import format_gain
from ..talker_slots import DisplayedTalkers
from ..widgets.actions import create_action, create_digit_actions
from ..widgets.basic import Card, Label, create_column, set_scaled_size
from ..widgets.level_meter import LevelMeter
from ..widgets.talker_row import TalkerRow

REASON_TEXTS: dict[Reason, str] = {
    "chosen": "Chosen by you",
    "direction": "You aimed there",
    "conversation": "Everyone who takes turns",
    "priority": "With the top voice in your list",
    "wearer": "Those who talk with you",
    "nearest ahead": "With the talker nearest ahead",
    "nobody": "Everything passes",
}
MAX_ATTENUATION_DB = 30
METER_PX, READOUT_PX = 64, 42


class ConversationPanel(Card):
    """The gain and mute keys, and naming a voice, apply to the selected row."""

    def __init__(self, controller: EngineController) -> None:
        super().__init__("Conversation")
        self._controller = controller
        self._selected_id: int | None = None
        self.rows = [TalkerRow() for _ in range(MAX_TALKER_COUNT)]
        for row in self.rows:
            row.clicked.connect(self.choose_talker)
            row.gain_changed.connect(self._set_gain)
        self.attenuation_meter = LevelMeter("Attenuation", (0, MAX_ATTENUATION_DB))
        self.attenuation_meter.setToolTip("How far the other sounds are turned down")
        self._attenuation_label = Label(style="hint")
        self.header.addWidget(Label("Other sounds", "hint"))
        self.header.addWidget(set_scaled_size(self.attenuation_meter, METER_PX, 4))
        self.header.addWidget(set_scaled_size(self._attenuation_label, READOUT_PX))
        self.body.addLayout(create_column(*self.rows, spacing_px=0))
        self._create_actions()

    @property
    def selected_row(self) -> TalkerRow | None:
        return next((row for row in self._get_rows() if row.talker_id == self._selected_id), None)

    def choose_talker(self, talker: Talker, toggle: bool) -> None:
        """Attend only `talker`; or with `toggle`, add them to or remove them from the targets."""
        self._selected_id = talker.id
        (self._controller.toggle_target if toggle else self._controller.attend)(talker)

    def show_scene(self, scene: Scene, talkers: DisplayedTalkers) -> None:
        self.hint.setText("Alarm: everything passes" if scene.alarm else REASON_TEXTS[scene.reason])
        self.attenuation_meter.show_levels([scene.attenuation_db])
        self._attenuation_label.setText(format_gain(-scene.attenuation_db))
        # A row's index is its talker's slot where possible, so that no row moves under the mouse.
        by_index = {each.slot: each for each in talkers if each.slot < len(self.rows)}
        overflow = (each for each in talkers if each.slot >= len(self.rows))
        for index, row in enumerate(self.rows):
            displayed = by_index.get(index) or next(overflow, None)
            is_selected = displayed is not None and displayed.talker.id == self._selected_id
            row.show_talker(displayed, is_selected)

    def _create_actions(self) -> None:
        create_digit_actions(
            self, "", "Hear only that talker", lambda slot: self._choose_slot(slot, toggle=False)
        )
        create_digit_actions(
            self, "Ctrl+", "Add or remove them", lambda slot: self._choose_slot(slot, toggle=True)
        )
        create_action(self, "", "Tab", "Select the next talker", self._select_next_talker)
        for shortcut, description, command in (
            ("X", "Mute or restore them", TalkerRow.toggle_mute),
            ("PgUp", "Turn them up", TalkerRow.increase_gain),
            ("PgDown", "Turn them down", TalkerRow.decrease_gain),
        ):
            create_action(self, "", shortcut, description, partial(self._run_on_selection, command))
        create_action(self, "", "0", "Reset all gains", self._controller.clear_gains)

    def _get_rows(self) -> list[TalkerRow]:
        return [row for row in self.rows if row.displayed]

    def _choose_slot(self, slot: int, *, toggle: bool) -> None:
        for row in self.rows:
            if row.displayed and row.displayed.slot == slot:
                self.choose_talker(row.displayed.talker, toggle)

    def _select_next_talker(self) -> None:
        if rows := self._get_rows():
            index = rows.index(self.selected_row) + 1 if self.selected_row else 0
            self._selected_id = rows[index % len(rows)].talker_id

    def _run_on_selection(self, command: Callable[[TalkerRow], None]) -> None:
        """With no selection, the first key press only selects a talker."""
        if row := self.selected_row:
            command(row)
        else:
            self._select_next_talker()

    def _set_gain(self, talker: Talker, gain_db: float) -> None:
        self._selected_id = talker.id
        self._controller.set_gain(talker, gain_db)
