"""Copies audio from one of the callback's ring buffers to a WAV file."""

from pathlib import Path
from threading import Lock

from ...dsp.arrays import zeros_float32
from ...dsp.errors import InputError
from ...dsp.formats.wav_recorder import WavRecorder
from ...dsp.realtime.ring_buffer import RingBuffer, read_ring


class Recorder:
    """Records the first two channels of `ring`. Thread-safe."""

    def __init__(self, ring: RingBuffer, sample_rate: int) -> None:
        self.error_message: str | None = None  # why the last recording ended early
        self._ring, self._sample_rate = ring, sample_rate
        self._file: WavRecorder | None = None
        self._read_position = 0
        self._lock = Lock()

    @property
    def path(self) -> Path | None:
        """The file being recorded, if any."""
        file = self._file
        return file.path if file else None

    def start(self, path: Path) -> None:
        file = WavRecorder(path, self._sample_rate)
        self.stop()
        with self._lock:
            self._file, self.error_message = file, None
            self._read_position = int(self._ring.write_position[0])

    def write_pending_frames(self) -> None:
        with self._lock:
            if not self._file:
                return
            frame_count = int(self._ring.write_position[0]) - self._read_position
            channels = zeros_float32(2, frame_count)
            try:
                if not read_ring(self._ring, self._read_position, channels):
                    raise InputError(f"Writing {self.path} was too slow, and the buffer overran.")
                self._file.write(channels.T)
                self._read_position += frame_count
            except InputError as error:
                self.error_message = f"The recording has stopped. {error}"
                self._close_file()

    def stop(self) -> None:
        self.write_pending_frames()
        with self._lock:
            self._close_file()

    def _close_file(self) -> None:
        if self._file:
            self._file.close()
        self._file = None
