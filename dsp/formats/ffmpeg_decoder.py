"""Decodes MP3, video containers, and FLAC in Ogg with FFmpeg, through PyAV.

No other format comes here: PyAV reads Opus at 48 kHz whatever its rate, and big-endian WAV as
noise.
"""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from ..arrays import Float32Array, zeros_float32
from ..errors import InputError

PRE_ROLL_S = 0.5  # a lossy decoder needs some packets before the first correct one
GAP_TOLERANCE_S = 0.04  # one video frame: a smaller error is timestamp jitter
MAX_GAP_S = 3600  # for a file with no declared duration; a larger jump is a corrupt timestamp
# Durations are estimates, so a shortfall within either tolerance is not a truncation.
DURATION_TOLERANCE_S, DURATION_TOLERANCE_RATIO = 0.1, 0.005


class FfmpegDecoder:
    """A `Decoder` of the first audio stream, on the container's timeline.

    A late start relative to the picture, and each gap in the timestamps, is filled with silence.

    Args:
        path: The file.
        demuxer: FFmpeg's name for the container. Left to guess, it would also follow playlists.
        byte_range: The part of the file to read. By default, all of it.
    """

    def __init__(self, path: Path, demuxer: str, byte_range: range | None = None) -> None:
        self._path, self._demuxer, self._byte_range = path, demuxer, byte_range
        self._open()
        stream = self._stream
        self.sample_rate: int = stream.codec_context.sample_rate
        self.channel_count: int = stream.codec_context.channels
        self.is_truncated = False
        videos = self._container.streams.video
        pictures = [v for v in videos if not v.disposition & av.stream.Disposition.attached_pic]
        self._origin_s = min(map(_get_start_s, [stream, *pictures]))
        self._duration_s = (self._container.duration or 0) / av.time_base
        if demuxer == "mp3" and not stream.start_time:
            self._duration_s = 0  # with no Xing header, it is a guess from the first bit rate
        self.frame_count: int | None = round(self._duration_s * self.sample_rate) or None
        if self.frame_count and stream.duration and stream.time_base:
            end_s = _get_start_s(stream) + float(stream.duration * stream.time_base)
            self.frame_count = self._get_position(end_s)

    def decode(self, start: int) -> Iterator[Float32Array]:
        self.close()
        self._open()  # seeking back would not skip the encoder delay, as opening does
        cursor = start
        try:
            for position, chunk in self._decode_with_positions(start):
                for gap_start in range(cursor, position, self.sample_rate):
                    gap_length = min(position - gap_start, self.sample_rate)
                    yield zeros_float32(gap_length, self.channel_count)
                yield chunk[max(cursor - position, 0) :]
                cursor = max(cursor, position + len(chunk))
        except av.FFmpegError, ValueError:  # ValueError: the channel layout changes midway
            self.is_truncated = True

    def close(self) -> None:
        self._container.close()

    def _decode_with_positions(self, start: int) -> Iterator[tuple[int, Float32Array]]:
        """Start at or before frame `start`. Positions are counted, since timestamps are coarse."""
        position: int | None = self._get_position(_get_start_s(self._stream))
        seek_s = start / self.sample_rate - PRE_ROLL_S
        if seek_s > 0 and self._demuxer != "ogg":  # whose timestamps are wrong after a seek
            self._container.seek(round((self._origin_s + seek_s) * av.time_base))
            position = None
        min_gap = GAP_TOLERANCE_S * self.sample_rate
        max_gap = (self._duration_s or MAX_GAP_S) * self.sample_rate
        for frame in self._decode_frames():
            timestamp = self._get_position(frame.time or 0)
            if position is None or min_gap < timestamp - position <= max_gap:
                position = timestamp
            yield (
                position,
                np.asarray(frame.to_ndarray(), np.float32).reshape(-1, self.channel_count),
            )
            position += frame.samples

    def _decode_frames(self) -> Iterator[av.AudioFrame]:
        """The file is truncated if every stream ends early. The audio alone may end early."""
        converter = av.AudioResampler("flt", self._stream.codec_context.layout, self.sample_rate)
        end_s = 0.0
        for packet in self._container.demux():
            if packet.pts is not None and packet.time_base:
                end_s = max(end_s, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.stream is self._stream:
                for frame in self._stream.decode(packet):
                    yield from converter.resample(frame)
        tolerance_s = max(DURATION_TOLERANCE_S, DURATION_TOLERANCE_RATIO * self._duration_s)
        self.is_truncated |= end_s < self._duration_s - tolerance_s

    def _get_position(self, time_s: float) -> int:
        return round((time_s - self._origin_s) * self.sample_rate)

    def _open(self) -> None:
        url = str(self._path.absolute())
        if self._byte_range:
            url = f"subfile,,start,{self._byte_range.start},end,{self._byte_range.stop},,:{url}"
        try:
            self._container = av.open(url, "r", self._demuxer)
        except av.FFmpegError as error:
            raise InputError(
                f"{self._path} is damaged, or was cut off before its index was written"
            ) from error
        decodable = [stream for stream in self._container.streams.audio if stream.codec_context]
        if not decodable:
            self.close()
            raise InputError(f"{self._path} has no audio stream that can be decoded")
        self._stream = decodable[0]


def _get_start_s(stream: av.stream.Stream) -> float:
    return float((stream.start_time or 0) * (stream.time_base or 0))
