"""Writes audio block by block, in the format that the file's extension selects."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from ..errors import InputError
from .atomic_write import atomic_write, check_extension
from .ogg import read_ogg_links
from .sndfile import CHUNK_FRAMES, SequentialSoundFile, SndfileDecoder

MAX_AIFF_SAMPLES = (2**31 - 2**10) // 3  # its sizes are signed 32-bit byte counts
MAX_VORBIS_SAMPLE_RATE = 200_000  # above it, libsndfile opens the file and then crashes
SYSTEM_ERROR = 2  # SF_ERR_SYSTEM in sndfile.h


class Encoding(NamedTuple):
    format: str
    subtype: str
    compression_level: float | None = None  # below the default, to preserve interaural cues


ENCODINGS = {
    ".wav": Encoding("RF64", "FLOAT"),
    ".flac": Encoding("FLAC", "PCM_24"),
    ".aiff": Encoding("AIFF", "PCM_24"),
    ".aif": Encoding("AIFF", "PCM_24"),
    ".ogg": Encoding("OGG", "VORBIS", 0.3),
    ".opus": Encoding("OGG", "OPUS", 0.6),
    ".mp3": Encoding("MP3", "MPEG_LAYER_III", 0.1),
}


class AudioWriter:
    """WAV preserves samples beyond full scale. Integer formats clip them, and never wrap."""

    def __init__(self, path: Path, file: SequentialSoundFile) -> None:
        self._path, self._file = path, file
        self.frame_count = 0

    def write(self, block: np.ndarray) -> None:
        """Append (frame_count, channel_count) samples. Non-finite ones become silence."""
        self.frame_count += len(block)
        sample_count = self.frame_count * self._file.channels
        if self._file.format == "AIFF" and sample_count > MAX_AIFF_SAMPLES:
            raise InputError(f"cannot write {self._path}: AIFF holds only 2 GB; use .wav or .flac")
        for start in range(0, len(block), CHUNK_FRAMES):
            chunk = np.nan_to_num(block[start : start + CHUNK_FRAMES], posinf=0, neginf=0)
            with _translate_errors(self._path):
                self._file.write(chunk)


@contextmanager
def write_audio(path: Path | str, sample_rate: int, channel_count: int) -> Iterator[AudioWriter]:
    """Yield a writer. The file appears, complete, only if the `with` block succeeds."""
    path = Path(path)
    check_extension(path, "audio", ENCODINGS)
    encoding = ENCODINGS[path.suffix.lower()]
    with atomic_write(path) as temporary_path:
        file = _create_file(path, temporary_path, encoding, sample_rate, channel_count)
        writer = AudioWriter(path, file)
        try:
            yield writer
        finally:
            with _translate_errors(path):
                file.close()
        if writer.frame_count and not _is_complete(temporary_path, writer.frame_count):
            raise _make_write_error(path)


def _create_file(
    path: Path, temporary_path: Path, encoding: Encoding, sample_rate: int, channel_count: int
) -> SequentialSoundFile:
    format_error = InputError(
        f"cannot write {path}: "
        f"that format cannot hold {channel_count} channels at {sample_rate} Hz; use .wav"
    )
    if encoding.subtype == "VORBIS" and sample_rate > MAX_VORBIS_SAMPLE_RATE:
        raise format_error
    try:
        file = SequentialSoundFile(
            temporary_path,
            "w",
            samplerate=sample_rate,
            channels=channel_count,
            **encoding._asdict(),
        )
    except soundfile.LibsndfileError as error:
        raise (_make_write_error(path) if error.code == SYSTEM_ERROR else format_error) from error
    if encoding.format == "RF64":
        file.enable_rf64_downgrade()
    return file


def _is_complete(path: Path, frame_count: int) -> bool:
    """Read the end back, because libsndfile does not report a write that fails on closing."""
    start = max(frame_count - CHUNK_FRAMES, 0)
    try:
        with closing(SndfileDecoder(path)) as decoder:
            if decoder.format == "OGG" and read_ogg_links(path)[-1].is_truncated:
                return False
            end = start + sum(map(len, decoder.decode(start)))
            return end >= frame_count and not decoder.is_truncated
    except InputError:
        return False


@contextmanager
def _translate_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (soundfile.LibsndfileError, AssertionError) as error:  # it asserts on a short write
        raise _make_write_error(path) from error


def _make_write_error(path: Path) -> InputError:
    return InputError(f"cannot finish writing {path}: is the disk full?")
