"""Separates a diarised recording into one stem per speaker, and a residual.

The recording is cut into overlapping windows, which are separated independently. Memory thus does
not grow with its length, and the Wiener filter's spatial covariances follow slow movement.
"""

from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from ...dsp.arrays import Float32Array
from ...dsp.errors import InputError
from ...dsp.formats.atomic_write import check_outputs, create_output_directory
from ...dsp.formats.audio_writer import write_audio
from ...dsp.separation.windows import join_windows, split_windows
from ...models.diarisation.separator import separate_window
from ...models.talker_detector import STEP_S
from .names import escape_file_name, escape_names
from .segments import Diarisation
from .source import ProgressCallback, Recording, ignore_progress

WINDOW_HOP_S, OVERLAP_S = 12.0, 1.0
THREAD_COUNT = 2  # each holds one window's spectra
RESIDUAL_NAME = "residual"


def separate_recording(
    recording: Recording, diarisation: Diarisation, on_progress: ProgressCallback = ignore_progress
) -> Generator[Float32Array]:
    """Yield blocks of shape (speaker_count + 1, frame_count, 2): each stem, then the residual.

    They add up to the input, after any correction of its polarity or its overload.
    """
    sample_rate, restore = recording.sample_rate, recording.channel_state.correction.restore
    overlap_length = round(OVERLAP_S * sample_rate)

    def separate(window: tuple[int, Float32Array]) -> Float32Array:
        start, mixture = window
        first_step = round(start / sample_rate / STEP_S)
        paths = diarisation.paths[:, first_step:][:, : int(len(mixture) / sample_rate / STEP_S) + 1]
        stems = separate_window(mixture, sample_rate, paths, recording.geometry)
        return restore(np.concatenate([stems, [mixture - stems.sum(axis=0)]]))

    blocks = recording.read_corrected_blocks("Separating", on_progress)
    # Equal windows, since a longer last one would make the peak memory depend on the duration.
    window_count = max(round(recording.duration_s / WINDOW_HOP_S), 1)
    windows = split_windows(blocks, recording.frame_count // window_count, overlap_length)
    with ThreadPoolExecutor(THREAD_COUNT) as executor:
        separated = executor.map(separate, windows, buffersize=THREAD_COUNT)
        yield from join_windows(separated, overlap_length)


def write_stems(
    recording: Recording,
    diarisation: Diarisation,
    directory: Path,
    protected: Iterable[Path | None] = (),
    on_progress: ProgressCallback = ignore_progress,
) -> dict[str, Path]:
    """Write `NAME.wav` for each speaker, and `residual.wav`; or nothing if there is no speaker.

    Args:
        recording: From `open_recording`.
        diarisation: From `diarise_recording`.
        directory: Created if it is missing. The stems of an earlier run are replaced.
        protected: Files that must not be overwritten, besides the recording.
        on_progress: Called after each block that is read.

    Returns:
        The path of each speaker's stem, by name.
    """
    names = [speaker.name for speaker in diarisation.speakers]
    if not names:
        return {}
    file_names = escape_names(names, escape_file_name, reserved=[RESIDUAL_NAME])
    *stem_paths, residual_path = paths = [
        directory / f"{name}.wav" for name in (*file_names.values(), RESIDUAL_NAME)
    ]
    check_outputs(paths, [recording.path, *protected])
    _check_foreign_files(stem_paths, residual_path)
    with ExitStack() as stack:
        stack.enter_context(create_output_directory(directory))
        writers = [stack.enter_context(write_audio(one, recording.sample_rate, 2)) for one in paths]
        separated = separate_recording(recording, diarisation, on_progress)
        for blocks in stack.enter_context(closing(separated)):
            for writer, block in zip(writers, blocks, strict=True):
                writer.write(block)
    return dict(zip(names, stem_paths, strict=True))


def _check_foreign_files(stem_paths: Iterable[Path], residual_path: Path) -> None:
    """`Ada.wav` may be the user's own recording, unless a residual shows that it is a stem."""
    for path in stem_paths:
        if path.exists() and not residual_path.exists() and not path.match("talker-*"):
            raise InputError(f"{path} exists and is not a stem: choose another directory")
