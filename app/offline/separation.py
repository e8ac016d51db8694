"""`separate`: a recording's stems and segments in one call, with a display for notebooks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from warnings import warn

from ...dsp.arrays import Float32Array, zeros_float32
from ...dsp.geometry import Geometry
from ..voices.enrolment import Voice
from .diarisation import diarise_recording
from .labels import write_labels
from .notebook import render_html
from .segments import Diarisation, Segment, Speaker
from .source import AudioSource, open_recording
from .stems import separate_recording


@dataclass(frozen=True, eq=False)
class Separation:
    """The result of `separate`. A notebook displays a timeline and a player for each speaker."""

    stems: dict[str, Float32Array]  # by name, in order of first speech: (frame_count, 2)
    residual: Float32Array  # the input minus the stems
    rate: int
    diarisation: Diarisation

    @property
    def speakers(self) -> tuple[Speaker, ...]:
        return self.diarisation.speakers

    @property
    def segments(self) -> tuple[Segment, ...]:
        return self.diarisation.segments

    def save_labels(self, path: str | PathLike[str]) -> None:
        """Write the segments as RTTM (.rttm), a TextGrid (.TextGrid) or Audacity labels (.txt)."""
        write_labels(self.diarisation, path)

    def __repr__(self) -> str:
        return f"<Separation: {self.diarisation.duration_s:.1f} s, speakers: {list(self.stems)}>"

    def _repr_html_(self) -> str:
        return render_html(self.diarisation, self.stems, self.residual, self.rate)


def separate(
    recording: AudioSource,
    rate: int | None = None,
    *,
    speakers: int | None = None,
    voices: Iterable[Voice] = (),
    channels: Sequence[int] | None = None,
    geometry: Geometry | str | PathLike[str] | None = None,
) -> Separation:
    """Find who spoke when, and return each speaker's audio. Faults are issued as warnings.

    Args:
        recording: A path, or floats of shape (frame_count, channel_count) with full scale at 1.
        rate: The sample rate of an array, in Hz.
        speakers: The number of speakers, if known.
        voices: Enrolled voices, which give their names to the speakers that they match.
        channels: The indices of the left and the right ear.
        geometry: As for `Listener`. By default it is inferred from the whole recording.
    """
    source = open_recording(recording, rate, channels=channels, geometry=geometry)
    diarisation = diarise_recording(source, voices, speakers)
    for message in (*source.warnings, *diarisation.warnings):
        warn(message, stacklevel=2)
    names = [speaker.name for speaker in diarisation.speakers]
    signals, start = zeros_float32(len(names) + 1, source.frame_count, 2), 0
    for blocks in separate_recording(source, diarisation):
        signals[:, start : start + blocks.shape[1]] = blocks
        start += blocks.shape[1]
    stems = dict(zip(names, signals[:-1], strict=True))
    return Separation(stems, signals[-1], source.sample_rate, diarisation)
