"""What `cocktail process` reports: the geometry, whom it kept and attenuated, and the speakers."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...dsp.constants import FRAME_S
from ..scene import Scene
from .processing_plan import ProcessSettings
from .segments import Speaker

MIN_SPEECH_S = 0.3  # a track with less is a false positive
MIN_KEPT_GAIN = 0.7  # -3 dB
MIN_REPORTED_FRACTION = 0.1  # a smaller part of a talker's speech is a transition


@dataclass
class _TalkerTotals:
    """Sums over frames, weighted by the talker's speech probability."""

    name: str | None = None
    speech_s: float = 0.0
    kept_s: float = 0.0
    azimuth_sum: float = 0.0

    def describe(self, duration_s: float) -> str:
        azimuth_deg = round(self.azimuth_sum / self.speech_s)
        is_partial = duration_s < (1 - MIN_REPORTED_FRACTION) * self.speech_s
        part = f"{duration_s:.1f} of " if is_partial else ""
        return f"{self.name or 'a talker'} at {azimuth_deg} degrees ({part}{self.speech_s:.1f} s)"


class AttentionSummary:
    """Accumulates scenes. A talker whose treatment changed is both kept and attenuated."""

    def __init__(self) -> None:
        self._totals: defaultdict[int, _TalkerTotals] = defaultdict(_TalkerTotals)
        self.recognised_names: set[str] = set()

    def add(self, scene: Scene) -> None:
        passes_all = scene.steering.background_gain >= MIN_KEPT_GAIN
        for talker in scene.talkers:
            totals, speech_s = self._totals[talker.id], talker.activity * FRAME_S
            totals.speech_s += speech_s
            totals.azimuth_sum += speech_s * talker.azimuth
            if talker.attended or (passes_all and talker.gain_db > -math.inf):
                totals.kept_s += speech_s
            if talker.name:
                totals.name = talker.name
                self.recognised_names.add(talker.name)

    def describe_talkers(self, *, kept: bool) -> str:
        """Describe the kept talkers or the attenuated ones, with the seconds of their speech."""
        return "; ".join(
            totals.describe(duration_s)
            for totals in self._totals.values()
            for duration_s in [totals.kept_s if kept else totals.speech_s - totals.kept_s]
            if duration_s >= max(MIN_SPEECH_S, MIN_REPORTED_FRACTION * totals.speech_s)
        )


@dataclass(frozen=True)
class Report:
    duration_s: float
    geometry: str
    attention: AttentionSummary | None = None  # None if the listener did not run
    speakers: Sequence[Speaker] | None = None  # None if there was no diarisation
    stems: Mapping[str, Path] = field(default_factory=dict)

    def describe(self, settings: ProcessSettings) -> Iterator[str]:
        """Yield lines for the terminal."""
        yield f"Geometry: {self.geometry} ({'given' if settings.geometry else 'inferred'})"
        if self.attention and (settings.bypass or not settings.focus) and not settings.steer:
            yield "Kept: everyone, since extraction is off"
        elif self.attention:
            yield f"Kept: {self.attention.describe_talkers(kept=True) or 'no talker'}"
            yield f"Attenuated: {self.attention.describe_talkers(kept=False) or 'no talker'}"
        for name, azimuth, speech_s in self.speakers or ():
            prefix = f"{self.stems[name]}: " if name in self.stems else ""
            yield f"{prefix}{name} at {round(azimuth)} degrees, {speech_s:.1f} s of speech"

    def make_row(self) -> dict[str, object]:
        row: dict[str, object] = {
            "duration_s": round(self.duration_s, 3),
            "geometry": self.geometry,
        }
        if self.attention:
            row["kept"] = self.attention.describe_talkers(kept=True)
            row["attenuated"] = self.attention.describe_talkers(kept=False)
        if self.speakers is not None:
            row["speaker_count"] = len(self.speakers)
            row["speakers"] = "; ".join(speaker.name for speaker in self.speakers)
        return row
