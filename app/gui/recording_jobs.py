"""The analysis and the export of a file. Requests and results are picklable, for a subprocess."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..live.source import ChannelPair
from ..offline.segments import Diarisation
from ..voices import Voice

if TYPE_CHECKING:
    from ..live.listener_snapshot import ListenerSnapshot
    from ..offline.source import ProgressCallback, Recording

OUTPUT_FILE_NAME, LABELS_FILE_STEM, STEMS_DIRECTORY_NAME = "processed.wav", "labels", "stems"


@dataclass(frozen=True)
class AnalysisRequest:
    """Everything on which a diarisation depends. Equal requests have the same result."""

    path: Path
    channels: ChannelPair | None
    rear_channels: ChannelPair | None
    swap_ears: bool
    geometry: str | None
    speaker_count: int | None
    voice_names: frozenset[str]
    voices: tuple[Voice, ...] = field(compare=False)


class Analysis(NamedTuple):
    recording: Recording
    diarisation: Diarisation


@dataclass(frozen=True)
class ExportRequest:
    directory: Path  # must not exist yet, so that nothing is overwritten
    include_stems: bool
    label_extension: str | None  # None exports no labels
    include_output: bool


def analyse_file(request: AnalysisRequest, on_progress: ProgressCallback) -> Analysis:
    from ..offline.diarisation import diarise_recording
    from ..offline.source import open_recording

    recording = open_recording(
        request.path,
        channels=request.channels,
        rear_channels=request.rear_channels,
        swap_ears=request.swap_ears,
        geometry=request.geometry,
        on_progress=on_progress,
    )
    diarisation = diarise_recording(recording, request.voices, request.speaker_count, on_progress)
    return Analysis(recording, diarisation)


def export_files(
    request: ExportRequest,
    analysis: Analysis,
    snapshot: ListenerSnapshot,
    on_progress: ProgressCallback,
) -> None:
    """Write the requested files into `request.directory`, which the caller has created."""
    from ..offline.labels import write_labels
    from ..offline.recording import write_output
    from ..offline.stems import write_stems

    directory, (recording, diarisation) = request.directory, analysis
    if extension := request.label_extension:
        write_labels(diarisation, directory / f"{LABELS_FILE_STEM}{extension}")
    if request.include_output:
        listener = snapshot.create_listener(recording)
        write_output(recording, listener, directory / OUTPUT_FILE_NAME, on_progress)
    if request.include_stems:
        stems_directory = directory / STEMS_DIRECTORY_NAME
        write_stems(recording, diarisation, stems_directory, on_progress=on_progress)
