"""Cuts a recording at any sample rate into frames at the analysis rate."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import soxr

from .arrays import Float32Array, zeros_float32
from .constants import ANALYSIS_SAMPLE_RATE


def resample_to_frames(
    blocks: Iterable[Float32Array], sample_rate: int, channel_count: int, frame_length: int
) -> Iterator[Float32Array]:
    """Yield (frame_length, channel_count) at 16 kHz. The last frame is padded with zeros."""
    resampler = soxr.ResampleStream(sample_rate, ANALYSIS_SAMPLE_RATE, channel_count)
    pending = end = zeros_float32(0, channel_count)
    for block in chain(blocks, [end]):
        signal = np.concatenate([pending, resampler.resample_chunk(block, last=block is end)])
        if block is end:
            signal = np.pad(signal, ((0, -len(signal) % frame_length), (0, 0)))
        complete, pending = np.split(signal, [len(signal) // frame_length * frame_length])
        yield from complete.reshape(-1, frame_length, channel_count)
