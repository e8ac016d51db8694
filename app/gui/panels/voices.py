"""Manages the voice store: enrolment, renaming, priority order, removal and undo."""

from collections.abc import Callable
from functools import partial

from PyQt6.QtCore import QEvent, Qt
from PyQt6.QtGui import QAction, QKeyEvent
from PyQt6.QtWidgets import QLineEdit

from ....dsp.constants import ANALYSIS_SAMPLE_RATE
from ...voices import Voice, VoiceStore, enroll, enroll_file
from ..dialogs.files import ask_open_path
from ..engine_controller import EngineController
from ..talker_slots import DisplayedTalker, DisplayedTalkers
from ..widgets.actions import create_action, create_button
from ..widgets.basic import Card, create_row
from ..widgets.toast import Toast, ToastAction
from ..widgets.voice_list import VoiceList


class VoicesPanel(Card):
    def __init__(self, controller: EngineController, toast: Toast) -> None:
        super().__init__("Voices", "Drag the first choice to the top")
        self._controller, self._toast = controller, toast
        self._store = VoiceStore(controller.setup.voices)  # accessed only by the controller's jobs
        self._selected_talker: DisplayedTalker | None = None
        self._undo_stack: list[tuple[Voice, list[str]]] = []  # a removed voice and the prior order
        self.voice_list = VoiceList()
        self.voice_list.reordered.connect(self._save_order)
        self.name_field = NameField()
        self._create_actions()
        self._add_buttons(self.name_action, self._enroll_action)
        self.body.addWidget(self.name_field)
        self.body.addWidget(self.voice_list, 1)
        self._add_buttons(*self._edit_actions, self._undo_action)
        self._update_actions()

    def load_voices(self) -> None:
        def show_result(voices: list[Voice]) -> None:
            self._show_voices(voices)
            if damaged := self._store.damaged:
                self._toast.show_error(f"A damaged voice was skipped: {damaged[0].reason}")

        self._controller.submit_job(self._store.load, show_result)

    def show_talkers(self, talkers: DisplayedTalkers, selected: DisplayedTalker | None) -> None:
        """`selected` is the talker whom "Name talker" enrolls."""
        self._selected_talker = selected
        self.voice_list.show_present_voices({each.talker.name: each.slot for each in talkers})
        self._update_actions()

    def _create_actions(self) -> None:
        add_action, move_voice = partial(create_action, self), self.voice_list.move_current_voice
        self.name_action = add_action("Name talker", "N", "Name the talker", self._enroll_talker)
        self._enroll_action = add_action("Add a file", "E", "Learn from a file", self._enroll_file)
        self._edit_actions = (
            add_action("Rename", "F2", "Rename a voice", self._rename_voice),
            add_action("Is me", "W", "Mark as your own voice", self._toggle_wearer),
            add_action("Remove", "Del", "Remove a voice", self._remove_voice),
        )
        self._undo_action = add_action("Undo", "Ctrl+Z", "Undo a removal", self._undo_removal)
        add_action("", "Shift+Up", "Raise its priority", partial(move_voice, -1))
        add_action("", "Shift+Down", "Lower its priority", partial(move_voice, 1))

    def _add_buttons(self, *actions: QAction) -> None:
        buttons = (create_button(action, expanding=True) for action in actions)
        self.body.addLayout(create_row(*buttons, spacing_px=4))

    def _update_actions(self) -> None:
        for action in self._edit_actions:
            action.setEnabled(self.voice_list.current_voice is not None)
        self._undo_action.setEnabled(bool(self._undo_stack))

    def _modify_store(
        self,
        modify: Callable[[], object],
        on_success: Callable[[], object] = lambda: None,
        message: str = "",
    ) -> None:
        """Run `modify` as a job, then update the listener and the list from the store."""

        def run_job() -> list[Voice]:
            modify()
            voices = self._store.load()
            self._controller.set_voices(voices)
            return voices

        def show_result(voices: list[Voice]) -> None:
            self._show_voices(voices)
            on_success()

        self._controller.submit_job(run_job, show_result, message)

    def _show_voices(self, voices: list[Voice]) -> None:
        self.voice_list.show_voices(voices)
        self._update_actions()

    def _ask_name(self, prompt: str, modify: Callable[[str], object], text: str = "") -> None:
        """The field stays open until a name is accepted, so a rejected one can be corrected."""

        def close_field(name: str) -> None:
            self.name_field.hide()
            self.voice_list.select_voice(name)

        def submit_name(name: str) -> None:
            self._modify_store(
                partial(modify, name), partial(close_field, name), "Saving the voice"
            )

        self.name_field.show_prompt(prompt, text, submit_name)

    def _enroll_talker(self) -> None:
        selected, listener = self._selected_talker, self._controller.listener
        if selected is None or listener is None:
            self._toast.show_info("Click the talker whom you want to name.")
            return

        def add_voice(name: str) -> None:
            self._store.add(enroll(name, listener.speech_of(selected.talker), ANALYSIS_SAMPLE_RATE))

        self._ask_name(f"A name for {selected.label}, then Enter", add_voice)

    def _enroll_file(self) -> None:
        if path := ask_open_path(self, "Choose a recording of one person"):
            self._ask_name(
                "Who is it?", lambda name: self._store.add(enroll_file(name, path)), path.stem
            )

    def _rename_voice(self) -> None:
        if voice := self.voice_list.current_voice:
            self._ask_name("A new name", partial(self._store.rename, voice.name), voice.name)

    def _toggle_wearer(self) -> None:
        if voice := self.voice_list.current_voice:
            self._modify_store(partial(self._store.mark_wearer, voice.name, not voice.wearer))

    def _save_order(self) -> None:
        self._modify_store(partial(self._store.reorder, self.voice_list.names))

    def _remove_voice(self) -> None:
        voice, order = self.voice_list.current_voice, self.voice_list.names
        if voice is None:
            return

        def offer_undo() -> None:
            self._undo_stack.append((voice, order))
            self._update_actions()
            undo = ToastAction("Undo", self._undo_action.trigger)
            self._toast.show_info(f"{voice.name} was removed.", undo)

        self._modify_store(partial(self._store.remove, voice.name), offer_undo)

    def _undo_removal(self) -> None:
        voice, order = entry = self._undo_stack[-1]

        def restore_voice() -> None:
            self._store.add(voice)
            names = {each.name for each in self._store.load()}
            self._store.reorder([name for name in order if name in names])

        def confirm_undo() -> None:
            self._undo_stack.remove(entry)
            self._update_actions()
            self._toast.show_info(f"{voice.name} is back.")

        self._modify_store(restore_voice, confirm_undo)


class NameField(QLineEdit):
    """Visible only during a prompt. Escape cancels."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Name")
        self._on_submit: Callable[[str], None] = lambda name: None
        self.returnPressed.connect(lambda: self._on_submit(self.text()))
        self.hide()

    def show_prompt(self, prompt: str, text: str, on_submit: Callable[[str], None]) -> None:
        self._on_submit = on_submit
        self.setPlaceholderText(prompt)
        self.setText(text)
        self.selectAll()
        self.show()
        self.setFocus()

    def event(self, event: QEvent | None) -> bool:
        if isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Escape:
            self.hide()
        return super().event(event)
