"""Reads analysis frames from the ring buffer, through a polyphase resampler.

soxr gives its output in bursts. Here a frame depends only on its index, so the result does not
depend on the block size, and a late reader can skip ahead.
"""

import numpy as np

from ..arrays import Float32Array, copy_as_float32, zeros_float32
from ..constants import ANALYSIS_SAMPLE_RATE, FRAME_LENGTH
from ..jit.compiler import realtime_kernel
from .ring_buffer import CHANNEL_COUNT, RingBuffer, read_ring

HALF_WIDTH = 16  # of the filter, in output samples; also its delay
PHASE_COUNT = 512  # the rounding of a sample's time is then 50 dB down at worst
KAISER_BETA = 7.0


class FrameReader:
    def __init__(self, ring: RingBuffer, sample_rate: int) -> None:
        self._ring, self._sample_rate = ring, sample_rate
        ratio = sample_rate / ANALYSIS_SAMPLE_RATE
        half_length = int(np.ceil(HALF_WIDTH * ratio))
        offsets = (
            np.arange(1 - half_length, half_length + 1)
            - np.arange(PHASE_COUNT)[:, None] / PHASE_COUNT
        )
        window = np.i0(KAISER_BETA * np.sqrt(1 - (offsets / half_length) ** 2)) / np.i0(KAISER_BETA)
        self._filters = copy_as_float32(np.sinc(offsets / ratio) * window / ratio)
        self._span = zeros_float32(CHANNEL_COUNT, self.end(0) + 2 * half_length + 1)

    def end(self, frame_index: int) -> int:
        """The write position at which a frame is complete."""
        return -(-(frame_index + 1) * FRAME_LENGTH * self._sample_rate // ANALYSIS_SAMPLE_RATE)

    def available(self) -> int:
        """The total number of complete frames."""
        position = int(self._ring.write_position[0])
        return position * ANALYSIS_SAMPLE_RATE // (FRAME_LENGTH * self._sample_rate)

    def read(self, frame_index: int) -> tuple[Float32Array, Float32Array]:
        """The input, (FRAME_LENGTH, 2), and the extractor's output, (FRAME_LENGTH,)."""
        binaural, extracted = zeros_float32(FRAME_LENGTH, 2), zeros_float32(FRAME_LENGTH)
        start = self.end(frame_index) - self._span.shape[1]
        read_ring(self._ring, start, self._span)
        first = (
            frame_index * FRAME_LENGTH * self._sample_rate
            - (start + self._filters.shape[1] - 1) * ANALYSIS_SAMPLE_RATE
        )
        _resample(self._span, self._filters, first, self._sample_rate, binaural, extracted)
        return binaural, extracted


@realtime_kernel
def _resample(
    span: Float32Array,
    filters: Float32Array,
    first: int,
    sample_rate: int,
    binaural: Float32Array,
    extracted: Float32Array,
) -> None:
    """`first` is where the first output's filter starts in `span`, times the analysis rate."""
    for n in range(FRAME_LENGTH):
        start, remainder = divmod(first + n * sample_rate, ANALYSIS_SAMPLE_RATE)
        taps = filters[remainder * PHASE_COUNT // ANALYSIS_SAMPLE_RATE]
        left_span, right_span, extracted_span = span[0, start:], span[1, start:], span[2, start:]
        left = right = mono = np.float32(0)
        for tap in range(len(taps)):
            left += taps[tap] * left_span[tap]
            right += taps[tap] * right_span[tap]
            mono += taps[tap] * extracted_span[tap]
        binaural[n, 0], binaural[n, 1], extracted[n] = left, right, mono
