"""Finds the links of a chained Ogg file from its page headers (RFC 3533).

libsndfile reads only the first link, and FFmpeg pads and mistimes the later ones.
"""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

CAPTURE_PATTERN = b"OggS"
PAGE_HEADER = struct.Struct("<4sxB20xB")  # capture pattern, flags, segment count
BEGINNING_OF_STREAM, END_OF_STREAM = 0x02, 0x04
SNDFILE_CODECS = (b"\x01vorbis", b"OpusHead")  # how their first packets start


class OggLink(NamedTuple):
    byte_range: range
    needs_ffmpeg: bool  # whether it holds anything but a single Vorbis or Opus stream
    is_truncated: bool


class _Page(NamedTuple):
    offset: int
    flags: int
    body_start: bytes


def read_ogg_links(path: Path) -> list[OggLink]:
    """A link starts at each group of beginning-of-stream pages. There is always at least one."""
    groups: list[list[_Page]] = [[]]
    for page in _read_pages(path):
        if groups[-1] and page.flags & ~groups[-1][-1].flags & BEGINNING_OF_STREAM:
            groups.append([])
        groups[-1].append(page)
    starts = [0, *(pages[0].offset for pages in groups[1:])]
    stops = [*starts[1:], path.stat().st_size]
    return list(map(_describe_link, groups, map(range, starts, stops, strict=True), strict=True))


def _describe_link(pages: list[_Page], byte_range: range) -> OggLink:
    codecs = [page.body_start for page in pages if page.flags & BEGINNING_OF_STREAM]
    needs_ffmpeg = not (len(codecs) == 1 and codecs[0].startswith(SNDFILE_CODECS))
    return OggLink(byte_range, needs_ffmpeg, not (pages and pages[-1].flags & END_OF_STREAM))


def _read_pages(path: Path) -> Iterator[_Page]:
    """Yield the complete pages, up to the first byte that does not start one."""
    offset, file_size = 0, path.stat().st_size
    with path.open("rb") as file:
        while len(header := file.read(PAGE_HEADER.size)) == PAGE_HEADER.size:
            pattern, flags, segment_count = PAGE_HEADER.unpack(header)
            end = offset + len(header) + segment_count + sum(file.read(segment_count))
            if pattern != CAPTURE_PATTERN or end > file_size:
                return
            yield _Page(offset, flags, file.read(max(map(len, SNDFILE_CODECS))))
            offset = file.seek(end)
