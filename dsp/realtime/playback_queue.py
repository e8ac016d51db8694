"""A lock-free FIFO from one producer thread to the audio callback, with skip and stop positions."""

from typing import NamedTuple

import numpy as np

from ..arrays import Float32Array, Int64Array, zeros_float32
from ..jit.compiler import realtime_helper
from ..jit.memory import memory_fence, store_release

CAPACITY_S = 4
NO_STOP_POSITION = np.iinfo(np.int64).max


class PlaybackQueue(NamedTuple):
    """Each position is one value, in frames since creation. Its owner is its only writer."""

    samples: Float32Array  # (capacity, channel_count), circular
    read_position: Int64Array  # owned by the callback
    write_position: Int64Array  # this and the next two are owned by the producer
    skip_position: Int64Array  # earlier frames are obsolete
    stop_position: Int64Array  # the callback reads no further

    def write_frames(self, block: Float32Array) -> None:
        """Append (frame_count, channel_count). The caller must stay within `CAPACITY_S`."""
        start = int(self.write_position[0])
        self.samples[np.arange(start, start + len(block)) % len(self.samples)] = block
        store_release(self.write_position, start + len(block))

    def get_write_position(self) -> int:
        return int(self.write_position[0])

    def get_read_position(self) -> int:
        return int(max(self.read_position[0], self.skip_position[0]))

    def is_stopped(self) -> bool:
        return self.get_read_position() >= int(self.stop_position[0])

    def skip_to(self, position: int) -> None:
        self.skip_position[0] = position

    def stop_at(self, position: int) -> None:
        self.stop_position[0] = position


def prepare_playback_queue(sample_rate: int, channel_count: int = 2) -> PlaybackQueue:
    samples = zeros_float32(CAPACITY_S * sample_rate, channel_count)
    return PlaybackQueue(samples, *np.zeros((4, 1), np.int64))


@realtime_helper
def read_frames(queue: PlaybackQueue, block: Float32Array) -> tuple[int, bool]:
    """Dequeue into the start of `block`, of shape (frame_count, at least channel_count).

    Returns:
        The number of frames read, and whether the queue underran before its stop position.
    """
    capacity, channel_count = queue.samples.shape
    start = max(queue.read_position[0], queue.skip_position[0])
    requested_count = max(min(len(block), queue.stop_position[0] - start), 0)
    frame_count = max(min(requested_count, queue.write_position[0] - start), 0)
    memory_fence()
    for frame in range(frame_count):
        for channel in range(channel_count):
            block[frame, channel] = queue.samples[(start + frame) % capacity, channel]
    queue.read_position[0] = start + frame_count
    return frame_count, frame_count < requested_count
