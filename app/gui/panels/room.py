"""The panel around the room view, with the keys that aim attention."""

from functools import partial

from ....dsp.constants import AZIMUTHS
from ...scene import Scene
from ..engine_controller import EngineController
from ..talker_slots import DisplayedTalkers
from ..widgets.actions import create_action, create_button, create_toggle_action
from ..widgets.basic import Card
from ..widgets.room_view import RoomView

AIM_STEP_DEG = 5


class RoomPanel(Card):
    def __init__(self, controller: EngineController) -> None:
        super().__init__("The room", "Click a talker to hear them. Shift-click for several")
        self._controller = controller
        self._azimuth = 0.0
        self.view = RoomView()
        self.view.azimuth_clicked.connect(self._choose_azimuth)
        create_action(self, "", "Left", "Aim further left", partial(self._aim, AIM_STEP_DEG))
        create_action(self, "", "Right", "Aim further right", partial(self._aim, -AIM_STEP_DEG))
        self.automatic_action = create_toggle_action(
            self, "Automatic", "A", "Hear the conversation", lambda _: controller.attend(None)
        )
        self.header.addWidget(create_button(self.automatic_action))
        self.body.addWidget(self.view, 1)

    def show_scene(self, scene: Scene, talkers: DisplayedTalkers) -> None:
        listener = self._controller.listener
        self._azimuth = scene.direction or 0.0
        self.automatic_action.setChecked(not (listener and listener.targets))
        self.view.show_scene(scene, talkers)

    def _choose_azimuth(self, azimuth: float, toggle: bool) -> None:
        (self._controller.toggle_target if toggle else self._controller.attend)(azimuth)

    def _aim(self, step_deg: float) -> None:
        self._azimuth = min(max(round(self._azimuth + step_deg), AZIMUTHS[0]), AZIMUTHS[-1])
        self._controller.attend(float(self._azimuth))
