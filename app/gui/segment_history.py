"""Who spoke when, stored as segments so that an hour needs little memory."""

import math
from dataclasses import dataclass, field

from .talker_slots import DisplayedTalkers

ACTIVITY_THRESHOLD = 0.4
MIN_PAUSE_S = 0.4  # a shorter gap lies between words
MAX_RESOLUTION = 1000  # segments across a timeline: about one per pixel


@dataclass(slots=True)
class Segment:
    start_s: float
    end_s: float
    azimuth: float


@dataclass(slots=True)
class Lane:
    """One talker's row of a timeline. Segments are in chronological order."""

    slot: int
    label: str
    speech: list[Segment] = field(default_factory=list)
    attention: list[Segment] = field(default_factory=list)  # while the talker was attended


class SegmentHistory:
    """The last `duration_s` of scenes. With no limit, later segments have coarser resolution."""

    def __init__(self, duration_s: float = math.inf) -> None:
        self.duration_s = duration_s
        self.time_s = self._previous_time_s = 0.0  # of the last two scenes
        self.lanes: dict[int, Lane] = {}  # by slot

    def add_talkers(self, time_s: float, talkers: DisplayedTalkers) -> None:
        self._previous_time_s, self.time_s = self.time_s, time_s
        for displayed in talkers:
            talker = displayed.talker
            lane = self.lanes.setdefault(displayed.slot, Lane(displayed.slot, displayed.label))
            lane.label = displayed.label
            if talker.activity > ACTIVITY_THRESHOLD:
                self._extend_segments(lane.speech, talker.azimuth)
            if talker.attended:
                self._extend_segments(lane.attention, talker.azimuth)
        if time_s > self.duration_s:
            self._discard_before(time_s - self.duration_s)

    def _extend_segments(self, segments: list[Segment], azimuth: float) -> None:
        """Extend the last segment to the current time, or start a new one after a pause."""
        resolution_s = max(MIN_PAUSE_S, min(self.time_s, self.duration_s) / MAX_RESOLUTION)
        if segments and self._previous_time_s - segments[-1].end_s <= resolution_s:
            segments[-1].end_s, segments[-1].azimuth = self.time_s, azimuth
        else:
            segments.append(Segment(self.time_s, self.time_s, azimuth))

    def _discard_before(self, time_s: float) -> None:
        for lane in self.lanes.values():
            lane.speech = [segment for segment in lane.speech if segment.end_s > time_s]
            lane.attention = [segment for segment in lane.attention if segment.end_s > time_s]
        self.lanes = {
            slot: lane for slot, lane in self.lanes.items() if lane.speech or lane.attention
        }
