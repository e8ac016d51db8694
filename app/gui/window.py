"""The main window: lays out the panels, and passes them each status and scene."""

from dataclasses import replace
from pathlib import Path

from PyQt6.QtCore import QMimeData, QSize, Qt, QTimer
from PyQt6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QIcon, QResizeEvent
from PyQt6.QtWidgets import QBoxLayout, QWidget

from ...assets import ICON
from ...dsp.errors import InputError
from ...dsp.extraction.steering import PASS_THROUGH
from ..live.source import Setup
from ..scene import Scene
from .dialogs.files import AUDIOGRAM_EXTENSIONS, ask_save_path
from .engine_controller import EngineController
from .panels.audio_controls import AudioControlsPanel
from .panels.audiogram import AudiogramPanel
from .panels.auditory_image import AuditoryImagePanel
from .panels.conversation import ConversationPanel
from .panels.room import RoomPanel
from .panels.source_bar import SourceBar
from .panels.status_bar import StatusBar
from .panels.timeline import HISTORY_S, TimelinePanel
from .panels.voices import VoicesPanel
from .panels.votes import VotesPanel
from .png import save_png
from .preferences import load_theme, save_theme
from .relaunch import relaunch_window
from .segment_history import SegmentHistory
from .talker_slots import SlotAllocator, find_latest_attended
from .theme import DARK, LIGHT, Theme, apply_theme
from .widgets.actions import ShortcutsDialog, create_action, create_button, create_toggle_action
from .widgets.basic import Label, create_column, create_row, set_scaled_size
from .widgets.toast import Toast

MIN_SIZE = 1000, 550  # leaves a 1024 by 600 screen space for a title bar
DEFAULT_SIZE = 1280, 720
MAX_SCREEN_FRACTION = 0.92  # of the initial size
SCALE_STEP, MIN_SCALE = 0.125, 0.875  # all lengths scale with the window, for a projector
FRAME_PERIOD_MS = 25
SIDEBAR_PX, TIMELINE_PX = 264, 146


class Window(QWidget):
    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self.controller = controller = EngineController(setup)
        self.toast = toast = Toast(self)
        self.room, self.conversation = RoomPanel(controller), ConversationPanel(controller)
        self.votes, self.image = VotesPanel(), AuditoryImagePanel()
        self.timeline, self.voices = (
            TimelinePanel(controller, toast),
            VoicesPanel(controller, toast),
        )
        self.audio, self.audiogram = AudioControlsPanel(controller), AudiogramPanel(controller)
        self.source_bar, self.status_bar = SourceBar(controller), StatusBar(controller, toast)
        self.scene: Scene | None = None  # the one displayed
        self._reset_talkers()

        self.setObjectName("page")
        self.setAccessibleName("Window")
        self.setWindowTitle("Cocktail Listener")
        self.setWindowIcon(QIcon(str(ICON)))
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self.setAcceptDrops(True)
        self._create_layout()
        self._connect_signals()
        self._set_theme(load_theme())
        self.setMinimumSize(*MIN_SIZE)
        if screen := self.screen():
            self.resize(
                QSize(*DEFAULT_SIZE).boundedTo(MAX_SCREEN_FRACTION * screen.availableSize())
            )

        self._frame_timer = QTimer(self)
        self._frame_timer.setTimerType(Qt.TimerType.PreciseTimer)
        self._frame_timer.timeout.connect(self.refresh_panels)
        self._frame_timer.start(FRAME_PERIOD_MS)
        controller.open_source(setup.source)
        self.voices.load_voices()
        self.refresh_panels()

    def refresh_panels(self) -> None:
        status, engine = self.controller.status, self.controller.engine
        for panel in (self.source_bar, self.audio, self.audiogram, self.status_bar):
            panel.show_status(status)
        if engine and (listener := engine.listener) and (scene := engine.scene):
            self.image.image_of_input = listener.image_of_input
            position_s = status.transport.position_s if status.transport else 0.0
            self.show_scene(scene, position_s, is_bypassed=listener.bypass)
        self.timeline.show_status(status, self._history)

    def show_scene(self, scene: Scene, position_s: float, *, is_bypassed: bool = False) -> None:
        """`position_s` is the scene's time in the open file."""
        scene = _make_bypassed_scene(scene) if is_bypassed else scene
        previous, self.scene = self.scene, scene
        if previous and scene.time < previous.time:  # a new source
            self._reset_talkers()
        speakers = self.timeline.speakers
        matches = speakers.match_talkers(scene, position_s) if speakers else None
        talkers = self._slots.assign_slots(scene, matches)
        self.room.show_scene(scene, talkers)
        self.conversation.show_scene(scene, talkers)
        row = self.conversation.selected_row
        selected = row.displayed if row else find_latest_attended(scene, talkers)
        self.voices.show_talkers(talkers, selected)
        if previous is None or (scene.time, scene.talkers) != (previous.time, previous.talkers):
            self._history.add_talkers(scene.time, talkers)
            self.votes.show_scene(scene, talkers)
            self.image.show_scene(scene, talkers)

    def wait_for_jobs(self) -> None:
        """Block until the background threads have ended. Call after `close`."""
        self.controller.wait_for_jobs()
        self.timeline.worker.wait_for_jobs()

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        ratio = min(self.width() / DEFAULT_SIZE[0], self.height() / DEFAULT_SIZE[1])
        scale = max(MIN_SCALE, ratio // SCALE_STEP * SCALE_STEP)
        if scale != self.theme.scale:
            self._set_theme(replace(self.theme, scale=scale))
        self.toast.update_geometry()

    def dragEnterEvent(self, event: QDragEnterEvent | None) -> None:
        if event and _get_dropped_path(event.mimeData()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent | None) -> None:
        if event and (path := _get_dropped_path(event.mimeData())):
            is_audiogram = path.suffix.lower() in AUDIOGRAM_EXTENSIONS
            (self.audiogram.load_audiogram if is_audiogram else self.source_bar.open_file)(path)

    def closeEvent(self, event: QCloseEvent | None) -> None:
        self._frame_timer.stop()
        self.timeline.worker.cancel_all()
        self.controller.close()

    def _create_layout(self) -> None:
        whole_input_action = create_toggle_action(
            self.image, "Input", "S", "Image of the input", self.controller.set_image_of_input
        )
        self.image.header.addWidget(create_button(whole_input_action))
        talker_panels = create_column((self.room, 1), self.conversation)
        analysis_panels = create_column((self.votes, 9), (self.image, 10))
        main_area = create_column(
            (create_row((talker_panels, 3), (analysis_panels, 2)), 1),
            set_scaled_size(self.timeline, height_px=TIMELINE_PX),
        )
        for panel in (self.voices, self.audio, self.audiogram):
            set_scaled_size(panel, SIDEBAR_PX)
        sidebar = create_column((self.voices, 1), self.audio, self.audiogram)
        body = create_row((main_area, 1), sidebar)
        self.setLayout(
            create_column(
                self._create_top_bar(), (body, 1), self.status_bar, margins_px=(10, 8, 10, 0)
            )
        )
        self.voices.voice_list.setFocus()

    def _create_top_bar(self) -> QBoxLayout:
        actions = (
            create_action(self, "Picture", "P", "Save a picture", self._save_screenshot),
            create_action(self, "Theme", "T", "Light or dark", self._toggle_theme),
            create_action(
                self, "Keys", "F1", "Show the keys", lambda: ShortcutsDialog(self).open()
            ),
        )
        create_action(self, "", "F11", "Full screen", self._toggle_full_screen)
        create_action(self, "", "Ctrl+Q", "Quit", self.close)
        buttons = create_row(*map(create_button, actions), spacing_px=3)
        title = Label(self.windowTitle(), "headline")
        return create_row(title, (self.source_bar, 1), buttons, spacing_px=20)

    def _connect_signals(self) -> None:
        self.controller.busy.connect(self.toast.show_busy)
        self.controller.idle.connect(self.toast.hide_busy)
        self.controller.failed.connect(self.toast.show_error)
        self.room.view.talker_clicked.connect(self.conversation.choose_talker)
        self.timeline.speakers_changed.connect(self._reset_talkers)
        self.status_bar.restart_requested.connect(self._restart_process)

    def _reset_talkers(self) -> None:
        speakers = self.timeline.speakers
        self._slots = SlotAllocator(len(speakers.lanes) if speakers else 0)
        self._history = SegmentHistory(HISTORY_S)

    def _set_theme(self, theme: Theme) -> None:
        self.theme = theme
        apply_theme(self, theme)

    def _toggle_theme(self) -> None:
        theme = LIGHT if self.theme.name == DARK.name else DARK
        self._set_theme(replace(theme, scale=self.theme.scale))
        save_theme(theme)

    def _toggle_full_screen(self) -> None:
        self.setWindowState(self.windowState() ^ Qt.WindowState.WindowFullScreen)

    def _save_screenshot(self) -> None:
        pixmap = self.grab()  # before the dialog opens
        if path := ask_save_path(self, "Save a picture of the window", ".png", may_overwrite=True):
            try:
                save_png(pixmap, path)
            except InputError as error:
                self.controller.report_error(error)

    def _restart_process(self) -> None:
        self.close()  # releases the OSC port first
        if engine := self.controller.engine:
            relaunch_window(engine.setup)


def _make_bypassed_scene(scene: Scene) -> Scene:
    """Describe what is audible during a bypass: the input, with nobody attended."""
    talkers = tuple(replace(talker, attended=False) for talker in scene.talkers)
    return replace(
        scene,
        talkers=talkers,
        direction=None,
        reason="nobody",
        steering=PASS_THROUGH,
        attenuation_db=0.0,
    )


def _get_dropped_path(data: QMimeData | None) -> Path | None:
    names = [url.toLocalFile() for url in data.urls() if url.isLocalFile()] if data else []
    return Path(names[0]) if names else None
