"""A recording that can be read many times, with its geometry and channel check settled."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np

from ...dsp.arrays import Float32Array
from ...dsp.channels import ChannelState, remove_corrupt_samples
from ...dsp.errors import InputError
from ...dsp.formats.audio_reader import AudioReader, open_audio, open_stereo_audio
from ...dsp.formats.validation import check_sample_rate
from ...dsp.geometry import Geometry
from ...dsp.hearing_aid.limiter import MAX_INPUT_AMPLITUDE
from ...models.geometries import load_geometry
from ...models.input_scan import scan_input

READ_BLOCK_FRAMES = 1 << 15
SCAN_STAGE = "Checking the channels"

type AudioSource = str | PathLike[str] | np.ndarray
type ProgressCallback = Callable[[str, float], None]
"""Takes a stage's description and the completed fraction of it. It may raise to cancel."""


def ignore_progress(_stage: str, _fraction: float) -> None:
    """The default `ProgressCallback`."""


@dataclass(frozen=True)
class Recording:
    """Holds no open file, so any number of threads may read it at once."""

    title: str
    path: Path | None  # None for an array
    sample_rate: int
    frame_count: int
    channel_count: int  # 2, or 4: front left, front right, rear left, rear right
    geometry: Geometry
    channel_state: ChannelState
    warnings: tuple[str, ...]
    _read: Callable[[], Iterator[Float32Array]]

    @property
    def duration_s(self) -> float:
        return self.frame_count / self.sample_rate

    def read_blocks(self, stage: str, on_progress: ProgressCallback) -> Iterator[Float32Array]:
        """Yield (frame_count, channel_count) as recorded, which is what a `Listener` takes."""
        return _report_progress(self._read(), self.frame_count, stage, on_progress)

    def read_corrected_blocks(
        self, stage: str, on_progress: ProgressCallback
    ) -> Iterator[Float32Array]:
        """Yield the front pair, (frame_count, 2), after the channel check's gain and correction."""
        for block in self.read_blocks(stage, on_progress):
            scaled = self.channel_state.gain * block[:, :2]
            limited = scaled.clip(-MAX_INPUT_AMPLITUDE, MAX_INPUT_AMPLITUDE)
            yield self.channel_state.correction.apply(limited)


def open_recording(
    source: AudioSource,
    sample_rate: int | None = None,
    *,
    channels: Sequence[int] | None = None,
    rear_channels: Sequence[int] | None = None,
    swap_ears: bool = False,
    geometry: Geometry | str | PathLike[str] | None = None,
    on_progress: ProgressCallback = ignore_progress,
) -> Recording:
    """Read a file or an array once, to check its channels and infer its geometry.

    Args:
        source: A path, or floats of shape (frame_count, channel_count) with full scale at 1.
        sample_rate: Of an array, in Hz.
        channels: The indices of the left and the right ear.
        rear_channels: The indices of the left and the right rear microphone.
        swap_ears: Whether each pair is in the order right, left.
        geometry: As for `Listener`. By default it is inferred.
        on_progress: Called after each block.
    """
    if not isinstance(geometry, Geometry | None):
        geometry = load_geometry(geometry)
    indices = _select_channels(channels, rear_channels)
    columns = [1, 0, 3, 2] if swap_ears else [0, 1, 2, 3]
    del columns[len(indices) if indices else 2 :]
    if isinstance(source, str | PathLike):
        path = Path(source)
        read = partial(_read_file, path, indices, columns)
        with _open_file(path, indices) as reader:
            sample_rate, blocks = reader.sample_rate, reader.blocks(READ_BLOCK_FRAMES)
            blocks = _report_progress(blocks, reader.frame_count, SCAN_STAGE, on_progress)
            scan = scan_input((block[:, columns[:2]] for block in blocks), sample_rate, geometry)
            frame_count, warning = reader.frame_count, reader.warning
    else:
        sample_rate, samples = _validate_rate(sample_rate), _validate_array(source, indices)
        path, frame_count, warning = None, len(samples), None
        read = partial(_read_array, samples, columns)
        blocks = _report_progress(read(), frame_count, SCAN_STAGE, on_progress)
        scan = scan_input((block[:, :2] for block in blocks), sample_rate, geometry)
    return Recording(
        title=path.name if path else "Recording",
        path=path,
        sample_rate=sample_rate,
        frame_count=frame_count,
        channel_count=len(columns),
        geometry=scan.geometry,
        channel_state=scan.channel_state,
        warnings=tuple(filter(None, [warning, *scan.channel_state.warnings.values()])),
        _read=read,
    )


def _select_channels(front: Sequence[int] | None, rear: Sequence[int] | None) -> list[int] | None:
    if front is None and rear is None:
        return None
    pairs = [(0, 1) if front is None else front, *([] if rear is None else [rear])]
    indices = [index for pair in pairs for index in pair]
    if any(len(pair) != 2 for pair in pairs) or len(set(indices)) < len(indices):
        numbers = ", ".join(str(index + 1) for index in indices)
        raise InputError(
            f"two ears are needed, each microphone on a different channel; got channels {numbers}"
        )
    return indices


def _open_file(path: Path, indices: list[int] | None) -> AudioReader:
    return open_audio(path, indices) if indices else open_stereo_audio(path)


def _read_file(path: Path, indices: list[int] | None, columns: list[int]) -> Iterator[Float32Array]:
    with _open_file(path, indices) as reader:
        for block in reader.blocks(READ_BLOCK_FRAMES):
            yield remove_corrupt_samples(block.take(columns, axis=1))


def _validate_rate(sample_rate: int | None) -> int:
    if sample_rate is None or sample_rate % 1:
        raise InputError(f"an array needs its sample rate, as an integer in Hz; got {sample_rate}")
    check_sample_rate("The array", sample_rate)
    return int(sample_rate)


def _validate_array(source: np.ndarray, indices: list[int] | None) -> np.ndarray:
    samples = np.asarray(source)
    if samples.dtype.kind != "f":
        raise InputError(f"samples must be floats with full scale at 1, got {samples.dtype}")
    if indices and samples.ndim == 2:
        if not all(0 <= index < samples.shape[1] for index in indices):
            raise InputError(f"an array of shape {samples.shape} has no columns {indices}")
        return samples[:, indices]
    if samples.shape[1:] != (2,):
        raise InputError(f"two ears are needed, with shape (frames, 2); got {samples.shape}")
    return samples


def _read_array(samples: np.ndarray, columns: list[int]) -> Iterator[Float32Array]:
    for start in range(0, len(samples), READ_BLOCK_FRAMES):
        yield remove_corrupt_samples(samples[start:][:READ_BLOCK_FRAMES].take(columns, axis=1))


def _report_progress(
    blocks: Iterable[Float32Array], frame_count: int, stage: str, on_progress: ProgressCallback
) -> Iterator[Float32Array]:
    position = 0
    on_progress(stage, 0.0)
    for block in blocks:
        yield block
        position += len(block)
        on_progress(stage, min(position / frame_count, 1.0))
