"""The settings and output paths of `cocktail process`. Importing this does not load numba."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...assets import DEFAULT_EXTRACTOR
from ...dsp.errors import InputError
from ...dsp.formats.atomic_write import check_extension, check_outputs
from .batch import find_recordings
from .labels import check_label_path

PLACEHOLDER = "{}"


@dataclass(frozen=True)
class ProcessSettings:
    """Picklable, so that worker processes can receive it."""

    attend: Sequence[float | str] = ()
    mute: Sequence[float | str] = ()
    focus: float = 1.0
    bypass: bool = False
    extractor: str = DEFAULT_EXTRACTOR
    steer: Path | None = None
    speaker_count: int | None = None
    voices: Path | None = None  # the store's directory
    geometry: str | None = None
    channels: tuple[int, int] | None = None
    rear_channels: tuple[int, int] | None = None
    swap_ears: bool = False
    audiogram: Path | None = None
    listener_id: str | None = None
    compression: bool = True
    calibration_db: float | None = None
    processor: Path | None = None

    @property
    def input_files(self) -> list[Path]:
        sofa_path = Path(self.geometry) if self.geometry else None
        return [path for path in (self.steer, self.audiogram, self.processor, sofa_path) if path]


@dataclass(frozen=True)
class OutputPaths:
    audio: Path | None = None
    stems: Path | None = None  # a directory
    labels: Sequence[Path] = ()
    plot: Path | None = None
    events: Path | None = None

    def __post_init__(self) -> None:
        check_extension(self.plot, "the plot", [".png"])
        for path in self.labels:
            check_label_path(path)

    @property
    def files(self) -> list[Path]:
        return [path for path in (self.audio, *self.labels, self.plot, self.events) if path]


def plan_directory(directory: Path, outputs: OutputPaths) -> dict[Path, OutputPaths]:
    """Return the output paths of each recording under `directory`.

    A recording's name is its relative path without the extension. `outputs.audio` and
    `outputs.stems` are directories, and in the other paths the name replaces PLACEHOLDER.
    """
    for path in (*outputs.labels, outputs.plot, outputs.events):
        if path and PLACEHOLDER not in str(path):
            example = path.with_stem(PLACEHOLDER)
            raise InputError(
                f"{directory} is a directory, so {path} must contain {PLACEHOLDER} for the name "
                f"of each recording, as in '{example}'"
            )
    for path in filter(None, (outputs.audio, outputs.stems)):
        if path.resolve().is_relative_to(directory.resolve()):
            raise InputError(f"{path} is inside {directory}, so a later run would read its files")
    plan = {
        source: _resolve_paths(outputs, str(source.relative_to(directory).with_suffix("")))
        for source in find_recordings(directory)
    }
    check_outputs([paths.stems for paths in plan.values()], [])
    return plan


def check_plan(
    plan: dict[Path, OutputPaths], settings: ProcessSettings, csv_path: Path | None = None
) -> None:
    """Reject a plan in which an output would overwrite an input or another output."""
    files = [path for outputs in plan.values() for path in outputs.files]
    check_outputs([*files, csv_path], [*plan, *settings.input_files])


def _resolve_paths(outputs: OutputPaths, name: str) -> OutputPaths:
    def substitute(path: Path) -> Path:
        return Path(str(path).replace(PLACEHOLDER, name))

    return OutputPaths(
        audio=outputs.audio and outputs.audio / f"{name}.wav",
        stems=outputs.stems and outputs.stems / name,
        labels=tuple(map(substitute, outputs.labels)),
        plot=outputs.plot and substitute(outputs.plot),
        events=outputs.events and substitute(outputs.events),
    )
