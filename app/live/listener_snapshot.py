"""A live listener's settings, to transfer to a new listener."""

from dataclasses import dataclass
from typing import Self

from ...dsp.hearing_aid.fitting import Fitting
from ..listener import Listener
from ..offline.recording import create_listener
from ..offline.source import Recording
from ..processor import Processor
from ..scene import AttentionTarget, Talker
from ..voices import Voice
from .source import Setup


@dataclass(frozen=True)
class ListenerSnapshot:
    """Picklable. Talker ids are valid in one listener only, so targets are names or azimuths."""

    setup: Setup
    fitting: Fitting | None
    voices: tuple[Voice, ...]
    targets: list[float | str]
    gains_db: dict[float | str, float]

    @classmethod
    def from_listener(cls, listener: Listener, setup: Setup, fitting: Fitting | None) -> Self:
        names = {voice.name for voice in listener.voices}
        latest_talkers = {talker.id: talker for talker in listener.scene.talkers}

        def convert_target(target: AttentionTarget) -> float | str:
            if not isinstance(target, Talker):
                return target
            talker = latest_talkers.get(target.id, target)
            return talker.name or talker.azimuth

        def is_valid(target: AttentionTarget) -> bool:  # a voice may have been removed since
            return not isinstance(target, str) or target in names

        targets = list(filter(is_valid, map(convert_target, listener.targets)))
        gains_db = {
            converted: gain_db
            for target, gain_db in listener.gains.items()
            if is_valid(converted := convert_target(target))
        }
        return cls(setup, fitting, listener.voices, targets, gains_db)

    def create_listener(self, recording: Recording) -> Listener:
        setup = self.setup
        listener = create_listener(
            recording,
            voices=self.voices,
            focus=setup.focus,
            extractor=setup.extractor,
            fitting=self.fitting,
            processor=Processor(setup.processor) if setup.processor else None,
        )
        listener.bypass = setup.bypass
        self.apply_selection(listener)
        return listener

    def apply_selection(self, listener: Listener) -> None:
        listener.attend(self.targets)
        for target, gain_db in self.gains_db.items():
            listener.set_gain(target, gain_db)
