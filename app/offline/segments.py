"""The result of diarisation. Importing this module does not load numba."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ...dsp.arrays import Float32Array


class Speaker(NamedTuple):
    name: str  # an enrolled name, or "talker-N" with N the rank in order of first speech
    azimuth: float  # degrees: the median over their speech
    speech_s: float


class Segment(NamedTuple):
    speaker: str  # the name
    start_s: float
    end_s: float
    azimuth: float


@dataclass(frozen=True, eq=False)
class Diarisation:
    title: str
    duration_s: float
    speakers: tuple[Speaker, ...]  # in order of first speech
    segments: tuple[Segment, ...]  # in order of start; those of different speakers may overlap
    paths: Float32Array = field(repr=False)  # (speaker, step): azimuths, NaN while absent
    warnings: tuple[str, ...] = ()
