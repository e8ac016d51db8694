"""A recording's diarisation as timeline lanes, and its relation to the live listener's talkers."""

from bisect import bisect
from dataclasses import replace
from typing import TYPE_CHECKING

from ...dsp.constants import AZIMUTH_TOLERANCE_DEG
from ..scene import Scene
from .formatting import format_unnamed_talker
from .segment_history import Lane, Segment

if TYPE_CHECKING:
    from ..offline.segments import Diarisation


class RecordingSpeakers:
    """A speaker's slot is their index in the diarisation."""

    def __init__(self, diarisation: Diarisation) -> None:
        self.duration_s = diarisation.duration_s
        lanes = {
            speaker.name: Lane(slot, speaker.name)
            for slot, speaker in enumerate(diarisation.speakers)
        }
        for segment in diarisation.segments:
            speech = lanes[segment.speaker].speech
            speech.append(Segment(segment.start_s, segment.end_s, segment.azimuth))
        self.lanes = list(lanes.values())  # named as stems and labels are
        self.display_lanes = [
            replace(lane, label=format_unnamed_talker(lane.slot))
            if lane.label == f"talker-{lane.slot + 1}"
            else lane
            for lane in self.lanes
        ]

    def match_talkers(self, scene: Scene, position_s: float) -> dict[int, int]:
        """Map talker ids to the slots of the speakers at their azimuths, nearest in time first."""
        candidates = []
        for lane in self.lanes:
            index = bisect(lane.speech, position_s, key=lambda segment: segment.start_s)
            for segment in lane.speech[max(index - 1, 0) : index + 1]:
                gap_s = max(segment.start_s - position_s, position_s - segment.end_s, 0)
                candidates += [
                    (gap_s, error_deg, talker.id, lane.slot)
                    for talker in scene.talkers
                    if (error_deg := abs(talker.azimuth - segment.azimuth)) <= AZIMUTH_TOLERANCE_DEG
                ]
        slots: dict[int, int] = {}
        for *_, talker_id, slot in sorted(candidates):
            if slot not in slots.values():
                slots.setdefault(talker_id, slot)
        return slots
