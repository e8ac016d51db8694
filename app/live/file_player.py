"""Plays a file into the callback's playback queue, with pause, seek and loop."""

from collections.abc import Iterator
from threading import Lock

import numpy as np
import soxr

from ...dsp.arrays import Float32Array, zeros_float32
from ...dsp.formats.audio_reader import AudioReader
from ...dsp.realtime.playback_queue import CAPACITY_S, NO_STOP_POSITION, PlaybackQueue
from .source import Source
from .status import Transport

READ_AHEAD_S = CAPACITY_S - 1  # the longest stall of the I/O thread that causes no dropout
BLOCK_S = 0.1


class FilePlayer:
    """Queues the file in an endless loop; pausing and looping only move the stop position.

    Thread-safe. Positions are in frames at the stream's `sample_rate`.
    """

    def __init__(
        self, reader: AudioReader, source: Source, queue: PlaybackQueue, sample_rate: int
    ) -> None:
        self._reader, self._queue, self._sample_rate = reader, queue, sample_rate
        self._channel_order = np.arange(queue.samples.shape[1]) ^ bool(source.swap_ears)
        self._loop = source.loop
        self._frame_count = max(round(reader.frame_count * sample_rate / reader.sample_rate), 1)
        self._origin = 0  # the queue position that corresponds to the file's first frame
        self._blocks = self._generate_looped_blocks(0)
        self._lock = Lock()
        self.fill_queue()
        self.play()

    @property
    def transport(self) -> Transport:
        played_count, playing = self._get_played_count(), not self._queue.is_stopped()
        position = played_count % self._frame_count
        if played_count and not position and not playing:
            position = self._frame_count
        return Transport(
            position / self._sample_rate, self._frame_count / self._sample_rate, playing, self._loop
        )

    @property
    def warning(self) -> str | None:
        """Set if the file is truncated."""
        return self._reader.warning

    def play(self) -> None:
        """Resume, or restart if the file has ended."""
        loop_count = self._get_played_count() // self._frame_count + 1
        end_position = self._origin + loop_count * self._frame_count
        self._queue.stop_at(NO_STOP_POSITION if self._loop else end_position)

    def pause(self) -> None:
        self._queue.stop_at(0)

    def set_loop(self, loop: bool) -> None:
        self._loop = loop
        if not self._queue.is_stopped():
            self.play()

    def seek(self, position_s: float) -> None:
        position = min(max(round(position_s * self._sample_rate), 0), self._frame_count - 1)
        with self._lock:
            was_stopped, start = self._queue.is_stopped(), self._queue.get_write_position()
            self._blocks = self._generate_looped_blocks(position)
            self._enqueue_block()
            self._origin = start - position
            self._queue.skip_to(start)
            if was_stopped:
                self.pause()
            else:
                self.play()

    def restore_transport(self, transport: Transport) -> None:
        self.seek(transport.position_s)
        if not transport.playing:
            self.pause()

    def fill_queue(self) -> None:
        queue, read_ahead_count = self._queue, READ_AHEAD_S * self._sample_rate
        while queue.get_write_position() - queue.get_read_position() < read_ahead_count:
            with self._lock:
                self._enqueue_block()

    def close(self) -> None:
        self._reader.close()

    def _get_played_count(self) -> int:
        return self._queue.get_read_position() - self._origin

    def _enqueue_block(self) -> None:
        self._queue.write_frames(next(self._blocks)[:, self._channel_order])

    def _generate_looped_blocks(self, position: int) -> Iterator[Float32Array]:
        """Yield blocks forever. A truncated file is padded to its nominal length."""
        silence = zeros_float32(round(BLOCK_S * self._sample_rate), len(self._channel_order))
        while True:
            blocks = filter(len, self._generate_resampled_blocks(position))
            while position < self._frame_count:
                block = next(blocks, silence)
                yield block[: self._frame_count - position]
                position += len(block)
            position = 0

    def _generate_resampled_blocks(self, position: int) -> Iterator[Float32Array]:
        reader, channel_count = self._reader, len(self._channel_order)
        reader.seek(round(position * reader.sample_rate / self._sample_rate))
        blocks = reader.blocks(round(BLOCK_S * reader.sample_rate))
        if reader.sample_rate == self._sample_rate:
            yield from blocks
            return
        resampler = soxr.ResampleStream(
            reader.sample_rate, self._sample_rate, channel_count, np.float32
        )
        yield from map(resampler.resample_chunk, blocks)
        yield resampler.resample_chunk(zeros_float32(0, channel_count), last=True)
