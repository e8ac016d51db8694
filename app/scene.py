"""Immutable snapshots of the listener's state, which any thread may read."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..dsp.azimuth import find_nearest
from ..dsp.extraction.steering import PASS_THROUGH, Steering

Reason = Literal[
    "chosen",  # talkers or names were selected
    "direction",  # only azimuths were selected
    "conversation",  # several talkers take turns, and nobody competes
    "priority",  # the conversation is that of the highest enrolled voice
    "wearer",  # the conversation is the one that takes turns with the wearer
    "nearest ahead",  # the conversation is that of the talker nearest straight ahead
    "nobody",
]
Role = Literal[
    "partner",  # takes turns in the conversation, or is new
    "competitor",  # speaks over the conversation
    "wearer",
    "chosen",  # selected, or given a positive gain
    "other",  # not selected
]


@dataclass(frozen=True, slots=True)
class Talker:
    id: int  # lasts through pauses, and is never reused
    azimuth: float  # degrees: 0 is ahead, positive is left
    activity: float  # speech probability, from 0 to 1
    attended: bool = False  # whether the talker is passed
    name: str | None = None  # None unless identified as an enrolled voice
    f0: float | None = None  # hertz; None while unvoiced
    formants: tuple[float, ...] = ()  # hertz, lowest first
    role: Role = "other"
    gain_db: float = 0.0  # as set by `Listener.set_gain`; -inf while muted


AttentionTarget = Talker | str | float  # a talker, an enrolled name, or an azimuth in degrees


@dataclass(frozen=True, slots=True, eq=False)
class Scene:
    time: float  # seconds of input so far
    talkers: tuple[Talker, ...]  # oldest first
    direction: float | None  # of the target that spoke last; None if there is no target
    reason: Reason  # why these talkers are attended
    geometry: str  # the name of the geometry in use
    votes: np.ndarray  # the direction-of-arrival histogram, (frequencies, azimuths)
    vote_threshold: float  # a peak of `votes.sum(0)` above this proposes a talker
    image: np.ndarray  # the auditory image, (frequencies, intervals)
    azimuths: np.ndarray  # degrees, ascending, so from right to left
    frequencies: np.ndarray  # hertz, ascending
    intervals: np.ndarray  # seconds, ascending
    steering: Steering = PASS_THROUGH  # what the extractor is asked to pass
    attenuation_db: float = 0.0  # estimated, of all sound but the targets, over the last 0.5 s
    alarm: bool = False  # whether extraction is suspended to pass an alarm

    @property
    def attended(self) -> Talker | None:
        """The attended talker who spoke last."""
        if self.direction is None:
            return None
        attended = (
            talker for talker in self.talkers if talker.attended and talker.role != "wearer"
        )
        return find_nearest(attended, self.direction)
