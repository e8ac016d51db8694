"""A single-writer ring buffer from the audio callback to other threads. The writer never waits.

Each reader keeps its own position. `read_ring` reports an overrun to one that is too far behind.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Float32Array, Int64Array, zeros_float32
from ..jit.compiler import realtime_kernel
from ..jit.memory import memory_fence

MAX_CAPACITY_S = 8
CHANNEL_COUNT = 3  # both ears of the input, and the mean of the extractor's two outputs
WRITE_MARGIN_DIVISOR = 8  # a write in progress overwrites at most the capacity over this


class RingBuffer(NamedTuple):
    samples: Float32Array  # (channel, a power of two)
    write_position: Int64Array  # one value: the total number of frames written


def prepare_ring_buffer(sample_rate: int) -> RingBuffer:
    return RingBuffer(
        zeros_float32(CHANNEL_COUNT, 1 << (MAX_CAPACITY_S * sample_rate).bit_length() - 1),
        np.zeros(1, np.int64),
    )


@realtime_kernel
def write_ring(ring: RingBuffer, block: Float32Array, extracted: Float32Array) -> None:
    """Append an input block and the extractor's output for it, each (frame, 2)."""
    position, mask = ring.write_position[0], ring.samples.shape[1] - 1
    for n in range(len(block)):
        index = (position + n) & mask
        ring.samples[0, index], ring.samples[1, index] = block[n, 0], block[n, 1]
        ring.samples[2, index] = np.float32(0.5) * (extracted[n, 0] + extracted[n, 1])
    memory_fence()
    ring.write_position[0] = position + len(block)


@realtime_kernel
def read_ring(ring: RingBuffer, start: int, destination: Float32Array) -> bool:
    """Fill `destination`, (channel, frame), from position `start`. False after an overrun."""
    capacity = ring.samples.shape[1]
    memory_fence()
    for channel in range(len(destination)):
        for n in range(destination.shape[1]):
            destination[channel, n] = ring.samples[channel, (start + n) & (capacity - 1)]
    memory_fence()
    return ring.write_position[0] - start <= capacity - capacity // WRITE_MARGIN_DIVISOR
