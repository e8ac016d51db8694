"""The one audio reader. It streams, so its memory does not depend on a file's length."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import numpy as np

from ..arrays import Float32Array, zeros_float32
from ..errors import InputError
from .decoders import Decoder, open_decoder
from .validation import check_sample_rate

MAX_CHANNEL_COUNT = 64
MAX_DURATION_HOURS = 48
MAX_SAMPLES_IN_MEMORY = 2**28  # 1 GiB, for `read_remaining`


class AudioReader:
    """An open audio file. Non-finite samples are read as silence.

    `frame_count` and `is_truncated` come from the header until reading reaches the end. Only then
    is a truncated FLAC, MP3 or M4A file detected, so check `warning` after reading.
    """

    def __init__(self, path: Path, decoder: Decoder, channels: Sequence[int] | None) -> None:
        _check_limits(path, decoder)
        self._channels = list(range(decoder.channel_count) if channels is None else channels)
        for channel in self._channels:
            if not 0 <= channel < decoder.channel_count:
                raise InputError(
                    f"{path} has no channel {channel + 1}: it has {decoder.channel_count}"
                )
        self._decoder = decoder
        self.path = path
        self.sample_rate = decoder.sample_rate
        self.channel_count = len(self._channels)
        self.frame_count = decoder.frame_count or sum(map(len, decoder.decode(0)))
        self._chunks = self._decode(0)
        non_empty = (chunk for chunk in self._chunks if len(chunk))
        self._pending = next(non_empty, zeros_float32(0, self.channel_count))
        if not len(self._pending):
            raise InputError(f"{path} holds no audio")

    @property
    def is_truncated(self) -> bool:
        return self._decoder.is_truncated

    @property
    def warning(self) -> str | None:
        """A message for the user, if the file has proved to be truncated."""
        if not self.is_truncated:
            return None
        duration_s = self.frame_count / self.sample_rate
        return f"{self.path} is cut short or damaged: using its first {duration_s:.1f} s"

    def read(self, frame_count: int) -> Float32Array:
        """Read the next (frame_count, channel_count) samples; fewer only at the end."""
        chunks, available_count = [self._pending], len(self._pending)
        while available_count < frame_count and (chunk := next(self._chunks, None)) is not None:
            chunks.append(chunk)
            available_count += len(chunk)
        samples = np.concatenate(chunks) if len(chunks) > 1 else self._pending
        self._pending = samples[frame_count:]
        return np.ascontiguousarray(samples[:frame_count])

    def blocks(self, frame_count: int) -> Iterator[Float32Array]:
        """Iterate over the rest of the file, as `soundfile.blocks` does."""
        while len(block := self.read(frame_count)):
            yield block

    def seek(self, position: int) -> None:
        """Move to a frame index, which is clamped to the file."""
        self._pending = zeros_float32(0, self.channel_count)
        self._chunks = self._decode(min(max(position, 0), self.frame_count))

    def close(self) -> None:
        self._decoder.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _decode(self, start: int) -> Iterator[Float32Array]:
        end = start
        for chunk in self._decoder.decode(start):
            end += len(chunk)
            yield np.nan_to_num(chunk.take(self._channels, axis=1), copy=False, posinf=0, neginf=0)
        self.frame_count = end


def open_audio(path: Path | str, channels: Sequence[int] | None = None) -> AudioReader:
    """Open a file of any supported format, which its content determines.

    Args:
        path: The file.
        channels: Indices from 0, which select and order the channels. Messages count from 1.
    """
    path = Path(path)
    decoder = open_decoder(path)
    with ExitStack() as on_failure:
        on_failure.callback(decoder.close)
        reader = AudioReader(path, decoder, channels)
        on_failure.pop_all()
    return reader


def open_stereo_audio(path: Path | str, channels: Sequence[int] | None = None) -> AudioReader:
    """As `open_audio`, but require two channels: the left ear and the right."""
    if channels is not None and not len(channels) == len(set(channels)) == 2:
        raise InputError("two ears are needed: pick two different channels")
    reader = open_audio(path, channels)
    if reader.channel_count == 2:
        return reader
    reader.close()
    if reader.channel_count == 1:
        raise InputError(f"{path} is mono, and two ears are needed to tell talkers apart")
    raise InputError(
        f"{path} has {reader.channel_count} channels: pick the two ears with --channels"
    )


def read_audio(path: Path | str) -> tuple[Float32Array, int]:
    """Read a whole file. Return (frame_count, channel_count) samples and the sample rate."""
    with open_audio(path) as reader:
        return read_remaining(reader), reader.sample_rate


def read_remaining(reader: AudioReader) -> Float32Array:
    """Read to the end, unless the file exceeds MAX_SAMPLES_IN_MEMORY."""
    max_frame_count = MAX_SAMPLES_IN_MEMORY // reader.channel_count
    if reader.frame_count > max_frame_count:
        minutes = max_frame_count // reader.sample_rate // 60
        raise InputError(f"{reader.path} is too long to hold in memory: the limit is {minutes} min")
    return reader.read(max_frame_count)


def _check_limits(path: Path, decoder: Decoder) -> None:
    check_sample_rate(path, decoder.sample_rate)
    if not 1 <= decoder.channel_count <= MAX_CHANNEL_COUNT:
        raise InputError(
            f"{path} has {decoder.channel_count} channels: the limit is {MAX_CHANNEL_COUNT}"
        )
    if (decoder.frame_count or 0) > MAX_DURATION_HOURS * 3600 * decoder.sample_rate:
        raise InputError(f"{path} is longer than the limit of {MAX_DURATION_HOURS} hours")
