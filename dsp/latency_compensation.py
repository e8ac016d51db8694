"""Latency compensation: runs a causal stage over a recording, and aligns its output with it."""

from collections.abc import Callable

import numpy as np
import soxr

from .arrays import Float32Array, zeros_float32
from .constants import MAX_SAMPLE_RATE, MIN_SAMPLE_RATE

FLUSH_FRAMES = 64  # of silence at a time, until the whole recording has come out


def get_processing_rate(sample_rate: int) -> int:
    """Return the nearest sample rate that the audio chain accepts."""
    return min(max(sample_rate, MIN_SAMPLE_RATE), MAX_SAMPLE_RATE)


class LatencyCompensator:
    """Gives a stage's output the sample rate, length and timing of the recording.

    Args:
        stage: Maps (frame_count, channel_count) to (frame_count, 2), at
            `get_processing_rate(sample_rate)`.
        latency_frames: The stage's latency, at that rate.
        sample_rate: Of the recording, in Hz.
        channel_count: Of the recording.
    """

    def __init__(
        self,
        stage: Callable[[Float32Array], Float32Array],
        latency_frames: int,
        sample_rate: int,
        channel_count: int = 2,
    ) -> None:
        self._stage, self._channel_count = stage, channel_count
        self._frames_to_skip, self._pending_frames = latency_frames, 0
        self._resamplers = []
        if (processing_rate := get_processing_rate(sample_rate)) != sample_rate:
            self._resamplers = [
                soxr.ResampleStream(sample_rate, processing_rate, channel_count),
                soxr.ResampleStream(processing_rate, sample_rate, 2),
            ]

    def process(self, block: Float32Array) -> Float32Array:
        """Consume `block`, and return the output that is ready, (frame_count, 2)."""
        self._pending_frames += len(block)
        return self._run_stage(block)

    def finish(self) -> Float32Array:
        """Return the remaining output."""
        chunks = [zeros_float32(0, 2)]
        while self._pending_frames:
            chunks.append(self._run_stage(zeros_float32(FLUSH_FRAMES, self._channel_count)))
        return np.concatenate(chunks)

    def _run_stage(self, block: Float32Array) -> Float32Array:
        if self._resamplers:
            block = self._resamplers[0].resample_chunk(block)
        output = self._stage(block)[self._frames_to_skip :]
        self._frames_to_skip = max(self._frames_to_skip - len(block), 0)
        if self._resamplers:  # interpolation can overshoot between limited samples
            output = np.clip(self._resamplers[1].resample_chunk(output), -1, 1)
        output = output[: self._pending_frames]
        self._pending_frames -= len(output)
        return output
