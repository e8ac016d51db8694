"""Keeps the first word of a talker who is not in the list: a newcomer, or one back from silence."""

import math
from collections.abc import Collection, Sequence

from ..dsp.azimuth import find_nearest
from ..dsp.extraction.steering import Target
from ..dsp.tracks import Detection, Track
from ..models.analysis import Observation

DORMANT_TIMEOUT_S = 30.0  # of silence, for which an unlisted talker stays in the conversation
MIN_ONSET_PROBABILITY = 0.5
ONSET_HOLD_S = 0.8  # by when a new talker is listed


class UnlistedTalkers:
    """One thread owns it.

    Attributes:
        dormant: The talkers who were unlisted after a silence, but spoke recently.
    """

    def __init__(self, step_s: float) -> None:
        self.dormant: list[Observation] = []
        self._step_s = step_s
        self._names: dict[int, str | None] = {}  # of the talkers who may become dormant, by id
        self._onset_azimuth, self._onset_age_s = 0.0, math.inf

    def update(
        self,
        talkers: Sequence[Observation],
        remembered: Sequence[Track],
        unconfirmed: Sequence[Detection],
    ) -> None:
        """Advance by one step.

        Args:
            talkers: The listed talkers who are neither muted nor the wearer.
            remembered: The unlisted tracks.
            unconfirmed: Speech detections that belong to no track, the most probable first.
        """
        self.dormant = [
            Observation(
                track.id, track.azimuth, 0.0, track.silent_s, self._names[track.id], None, ()
            )
            for track in remembered
            if track.id in self._names and track.silent_s < DORMANT_TIMEOUT_S
        ]
        self._names = {talker.id: talker.name for talker in (*talkers, *self.dormant)}
        self._onset_age_s += self._step_s
        for detection in unconfirmed:
            if detection.activity > MIN_ONSET_PROBABILITY:
                self._onset_azimuth, self._onset_age_s = detection.azimuth, 0.0
                break

    def get_targets(
        self, listed: Sequence[Observation], competitors: Collection[int]
    ) -> list[Target]:
        """A recent onset that is nobody's yet, then the dormant partners."""
        targets = [Target(t.azimuth) for t in self.dormant if t.id not in competitors]
        is_recent = self._onset_age_s < ONSET_HOLD_S
        if is_recent and not find_nearest([*listed, *self.dormant], self._onset_azimuth):
            targets.insert(0, Target(self._onset_azimuth))
        return targets
