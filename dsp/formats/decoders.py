"""Selects the decoder for a file from its content."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Protocol

import numpy as np
import soxr

from ..arrays import Float32Array, zeros_float32
from ..errors import InputError
from .ogg import CAPTURE_PATTERN, OggLink, read_ogg_links
from .sndfile import SndfileDecoder
from .validation import check_sample_rate, read_signature

SIGNATURE_BYTES = 8
MP4_BOX_TYPES = (b"ftyp", b"moov", b"mdat", b"wide")  # also M4A, MOV and 3GP
MATROSKA_MAGIC = b"\x1a\x45\xdf\xa3"  # also WebM


class Decoder(Protocol):
    sample_rate: int
    channel_count: int
    frame_count: int | None  # as the header declares it, if it does
    is_truncated: bool  # final only once `decode` has reached the end

    def decode(self, start: int) -> Iterator[Float32Array]:
        """Yield (frame_count, channel_count) chunks, from frame `start` to the end or an error."""

    def close(self) -> None: ...


class OggChainDecoder:
    """A `Decoder` that joins the links of an Ogg file, converted to the format of the first."""

    def __init__(self, path: Path, links: Sequence[OggLink]) -> None:
        self._path, self._links = path, links
        with closing(_open_ogg_link(path, links[0])) as first:
            self.sample_rate, self.channel_count = first.sample_rate, first.channel_count
        self.frame_count: int | None = None
        self.is_truncated = False
        self._link_ends: dict[OggLink, int] = {}  # frame indices, of the links decoded so far

    def decode(self, start: int) -> Iterator[Float32Array]:
        position = 0
        for link in self._links:
            if self._link_ends.get(link, np.inf) > start:
                for chunk in self._decode_link(link):
                    yield chunk[max(start - position, 0) :]
                    position += len(chunk)
            position = self._link_ends.setdefault(link, position)

    def close(self) -> None:
        """Each link is closed as soon as it has been decoded."""

    def _decode_link(self, link: OggLink) -> Iterator[Float32Array]:
        try:
            with closing(_open_ogg_link(self._path, link)) as decoder:
                check_sample_rate(self._path, decoder.sample_rate)
                yield from self._convert_format(decoder)
                self.is_truncated |= decoder.is_truncated
        except InputError:
            self.is_truncated = True

    def _convert_format(self, decoder: Decoder) -> Iterator[Float32Array]:
        channels = np.arange(self.channel_count) % decoder.channel_count
        resampler = soxr.ResampleStream(decoder.sample_rate, self.sample_rate, self.channel_count)
        for chunk in decoder.decode(0):
            yield resampler.resample_chunk(chunk.take(channels, axis=1))
        yield resampler.resample_chunk(zeros_float32(0, self.channel_count), last=True)


def open_decoder(path: Path) -> Decoder:
    signature = read_signature(path, SIGNATURE_BYTES)
    if signature[4:] in MP4_BOX_TYPES:
        return _open_ffmpeg_decoder(path, "mp4")
    if signature.startswith(MATROSKA_MAGIC):
        return _open_ffmpeg_decoder(path, "matroska")
    if signature.startswith(CAPTURE_PATTERN):
        links = read_ogg_links(path)
        return OggChainDecoder(path, links) if links[1:] else _open_ogg_link(path, links[0])
    decoder = SndfileDecoder(path)
    if decoder.format != "MP3":
        return decoder
    decoder.close()  # libsndfile would stop silently at its own estimate of the length
    return _open_ffmpeg_decoder(path, "mp3")


def _open_ogg_link(path: Path, link: OggLink) -> Decoder:
    byte_range = link.byte_range if len(link.byte_range) < path.stat().st_size else None
    if link.needs_ffmpeg:
        decoder = _open_ffmpeg_decoder(path, "ogg", byte_range)
    else:
        decoder = SndfileDecoder(path, byte_range)
    decoder.is_truncated |= link.is_truncated
    return decoder


def _open_ffmpeg_decoder(path: Path, demuxer: str, byte_range: range | None = None) -> Decoder:
    from .ffmpeg_decoder import FfmpegDecoder  # loading FFmpeg would slow every command's start

    return FfmpegDecoder(path, demuxer, byte_range)
