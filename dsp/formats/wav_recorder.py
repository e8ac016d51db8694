"""A WAV file that is valid after every write, so that a crash loses nothing already written."""

import wave
from contextlib import suppress
from pathlib import Path

import numpy as np

from ..arrays import Float32Array, zeros_float32
from ..errors import InputError
from .atomic_write import check_extension

SAMPLE_BYTES = 3
FULL_SCALE = 2 ** (8 * SAMPLE_BYTES - 1)
MAX_DATA_BYTES = 2**32 - 64  # the header counts bytes in 32 bits


def check_recording(path: Path) -> None:
    """Reject a path that `WavRecorder` would reject."""
    check_extension(path, "a recording", [".wav"])
    if path.exists():
        raise InputError(f"{path} exists, and a recording never replaces a file.")


class WavRecorder:
    """Writes 24-bit samples to a new file.

    The standard library's writer updates the header on each write; libsndfile waits for the close.
    """

    def __init__(self, path: Path, sample_rate: int, channel_count: int = 2) -> None:
        check_recording(path)
        self.path = path
        self._max_frame_count = MAX_DATA_BYTES // (channel_count * SAMPLE_BYTES)
        try:
            self._file = path.open("xb")
        except OSError as error:
            raise self._make_error(error) from error
        self._wave = wave.Wave_write(self._file)
        self._wave.setparams((channel_count, SAMPLE_BYTES, sample_rate, 0, "NONE", "PCM"))
        self.write(zeros_float32(0, channel_count))

    def write(self, block: Float32Array) -> None:
        """Append (frame_count, channel_count) samples, clipped to full scale."""
        if self._wave.tell() + len(block) > self._max_frame_count:
            raise InputError(f"{self.path} has reached 4 GB, the size limit of a WAV file.")
        quantised = np.clip(np.rint(block * FULL_SCALE), -FULL_SCALE, FULL_SCALE - 1)
        sample_bytes = np.ascontiguousarray(quantised, "<i4").view(np.uint8).reshape(-1, 4)
        try:
            self._wave.writeframes(sample_bytes[:, :SAMPLE_BYTES].tobytes())
            self._file.flush()
        except OSError as error:
            raise self._make_error(error) from error

    def close(self) -> None:
        # The last write has either completed the file, or raised.
        with suppress(OSError), self._file:
            self._wave.close()

    def _make_error(self, error: OSError) -> InputError:
        return InputError(f"Cannot write {self.path}: {error.strerror}.")
