"""Cuts a stream into overlapping windows, and joins processed windows by cross-fading."""

from collections.abc import Iterable, Iterator

import numpy as np

from ..arrays import Float32Array, copy_as_float32


def split_windows(
    blocks: Iterable[Float32Array], hop_length: int, overlap_length: int
) -> Iterator[tuple[int, Float32Array]]:
    """Yield each window's first frame index and its (frame_count, channel_count) samples.

    Windows have `hop_length + overlap_length` frames. The last takes up to half a hop more, so
    that it is never short of data for its statistics.
    """
    start, pending, pending_length = 0, [], 0
    for block in blocks:
        pending.append(block)
        pending_length += len(block)
        while pending_length > 1.5 * hop_length + overlap_length:
            samples = np.concatenate(pending)
            yield start, samples[: hop_length + overlap_length]
            pending, pending_length = [samples[hop_length:]], pending_length - hop_length
            start += hop_length
    if pending_length:
        yield start, np.concatenate(pending)


def join_windows(windows: Iterable[Float32Array], overlap_length: int) -> Iterator[Float32Array]:
    """Undo `split_windows` on arrays of shape (..., frame_count, channel_count), in place."""
    fade = copy_as_float32(np.sin(np.linspace(0, np.pi / 2, overlap_length))[:, None] ** 2)
    tail = None
    for window in windows:
        if tail is not None:
            window[..., :overlap_length, :] = tail + fade * (window[..., :overlap_length, :] - tail)
        yield window[..., :-overlap_length, :]
        tail = window[..., -overlap_length:, :].copy()
    if tail is not None:
        yield tail
