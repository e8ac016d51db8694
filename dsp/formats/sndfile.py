"""Decodes WAV, FLAC, AIFF, Ogg Vorbis and Opus with libsndfile."""

import os
import struct
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

import numpy as np
import soundfile

from ..arrays import Float32Array
from ..errors import InputError
from .validation import read_signature

CHUNK_FRAMES = 8192  # libvorbis overflows the stack when it is given millions at once
PRE_ROLL_FRAMES = 2**18  # libsndfile seeks inexactly within the last page of a Vorbis stream
UNKNOWN_FRAME_COUNT = 2**63 - 1
RF64_AUTO_DOWNGRADE, SET_RAW_START_OFFSET = 0x1210, 0x1090  # commands in sndfile.h

MAX_HEADER_BYTES = 2**16
CHUNK_HEADER_BYTES = 8
# For each magic number, the struct format of the field that declares the file's size.
SIZE_FIELDS = {
    b"RIFF": "<4xI",
    b"RIFX": ">4xI",
    b"FORM": ">4xI",
    b"RF64": "<20xQ",
    b"riff": "<16xQ",
}
# A program that writes to a pipe cannot know the size, and declares nearly 2 or 4 GiB.
PLACEHOLDER_SIZES, PLACEHOLDER_TOLERANCE = (2**31, 2**32), 2**24 + 2**16


class SequentialSoundFile(soundfile.SoundFile):
    """A sound file that seeks only on request."""

    def __init__(
        self, source: Path | BytesIO, mode: str = "r", **settings: str | float | None
    ) -> None:
        super().__init__(
            _encode_path(source) if isinstance(source, Path) else source, mode, **settings
        )

    def seekable(self) -> bool:
        """Otherwise soundfile seeks after each read, which fails in a truncated FLAC file."""
        return False

    def enable_rf64_downgrade(self) -> None:
        """Make a new RF64 file close as an ordinary WAV file, unless it exceeds 4 GB."""
        soundfile._snd.sf_command(self._file, RF64_AUTO_DOWNGRADE, soundfile._ffi.NULL, 1)

    def set_raw_start_offset(self, byte_offset: int) -> None:
        """Skip the header of a file that was opened as raw samples."""
        ffi = soundfile._ffi
        value = ffi.new("sf_count_t*", byte_offset)
        soundfile._snd.sf_command(self._file, SET_RAW_START_OFFSET, value, ffi.sizeof("sf_count_t"))
        self.seek(0)


class SndfileDecoder:
    """A `Decoder` of a whole file, or of the Ogg link in its `byte_range`."""

    def __init__(self, path: Path, byte_range: range | None = None) -> None:
        self._path, self._byte_range = path, byte_range
        self._header = read_signature(path, MAX_HEADER_BYTES)
        self._declared_size = _get_declared_size(self._header)
        self._file = file = self._open()
        self.format: str = file.format
        self.sample_rate: int = file.samplerate
        self.channel_count: int = file.channels
        self.frame_count: int | None = None if file.frames == UNKNOWN_FRAME_COUNT else file.frames
        # libsndfile shortens a truncated WAV or AIFF file to what it holds, with no error.
        is_incomplete = file.format == "RAW" or self._declared_size > path.stat().st_size
        self.is_truncated = is_incomplete and not self._is_piped

    def decode(self, start: int) -> Iterator[Float32Array]:
        self._file.close()
        self._file = self._open()  # a decoder does not recover from an error
        position = max(start - PRE_ROLL_FRAMES, 0)
        try:
            if position:
                self._file.seek(position)
        except soundfile.LibsndfileError:
            self.is_truncated = True
            return
        while len(chunk := self._read_chunk(position)):
            yield chunk[max(start - position, 0) :]
            position += len(chunk)
        self.is_truncated |= self.format == "FLAC" and position < (self.frame_count or 0)

    def close(self) -> None:
        self._file.close()

    @property
    def _is_piped(self) -> bool:
        errors = (abs(self._declared_size - size) for size in PLACEHOLDER_SIZES)
        return min(errors) <= PLACEHOLDER_TOLERANCE

    def _read_chunk(self, position: int) -> Float32Array:
        chunk = np.empty((CHUNK_FRAMES, self.channel_count), np.float32)
        try:
            return self._file.read(out=chunk)
        except soundfile.LibsndfileError:
            self.is_truncated = True
            return chunk[: self._file.tell() - position]

    def _open(self) -> SequentialSoundFile:
        try:
            file = SequentialSoundFile(self._get_source())
            data_offset = self._find_undeclared_data(file)
            return _reopen_as_raw(self._path, file, data_offset) if data_offset else file
        except (soundfile.LibsndfileError, TypeError, ValueError) as error:
            raise InputError(
                f"{self._path} is damaged, or is not WAV, FLAC, AIFF, Ogg, Opus, MP3, M4A or MP4"
            ) from error

    def _get_source(self) -> Path | BytesIO:
        if self._byte_range is None:
            return self._path
        with self._path.open("rb") as file:
            file.seek(self._byte_range.start)
            return BytesIO(file.read(len(self._byte_range)))

    def _find_undeclared_data(self, file: SequentialSoundFile) -> int | None:
        """The byte offset of a WAV file's samples, if they run past the size in its header.

        A recorder that lost power has declared none, and a pipe may outgrow its placeholder.
        """
        if not self._header.startswith(b"RIFF") or b"data" not in self._header:
            return None
        data_offset = self._header.index(b"data") + CHUNK_HEADER_BYTES
        is_unfinished = not file.frames and self._declared_size <= data_offset
        excess_bytes = self._path.stat().st_size - self._declared_size
        is_outgrown = self._is_piped and excess_bytes > MAX_HEADER_BYTES
        return data_offset if is_unfinished or is_outgrown else None


def _encode_path(path: Path) -> str | bytes:
    """soundfile cannot encode a name that is not valid Unicode, and takes "-" for stdin."""
    return str(path.absolute()) if os.name == "nt" else os.fsencode(path.absolute())


def _get_declared_size(header: bytes) -> int:
    """A lower bound, since programs differ on whether the size counts the first chunk header."""
    size_field = SIZE_FIELDS.get(header[:4])
    if size_field is None or len(header) < struct.calcsize(size_field):
        return 0
    return struct.unpack_from(size_field, header)[0]


def _reopen_as_raw(path: Path, wav: SequentialSoundFile, data_offset: int) -> SequentialSoundFile:
    with wav:
        raw = SequentialSoundFile(
            path,
            samplerate=wav.samplerate,
            channels=wav.channels,
            subtype=wav.subtype,
            endian="LITTLE",
            format="RAW",
        )
    raw.set_raw_start_offset(data_offset)
    return raw
