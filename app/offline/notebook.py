"""Renders stems and segments as self-contained HTML, which needs neither Qt nor IPython."""

from base64 import b64encode
from collections.abc import Iterable, Mapping
from html import escape
from io import BytesIO
from itertools import cycle

import soundfile
import soxr

from ...dsp.arrays import Float32Array
from .segments import Diarisation, Segment

PREVIEW_S = 60  # the audio is stored in the notebook, at about 0.5 MB per minute
PREVIEW_SAMPLE_RATE = 32_000
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")  # Okabe and Ito


def render_html(
    diarisation: Diarisation,
    stems: Mapping[str, Float32Array],
    residual: Float32Array,
    sample_rate: int,
) -> str:
    """Return a table with a row for each speaker: name, azimuth, timeline and audio player."""
    rows, duration_s = [], diarisation.duration_s
    for (name, azimuth, speech_s), colour in zip(diarisation.speakers, cycle(COLOURS)):
        segments = [segment for segment in diarisation.segments if segment.speaker == name]
        timeline = _render_timeline(segments, duration_s, colour)
        player = _render_player(stems[name], sample_rate)
        rows.append([escape(name), f"{round(azimuth)}°", f"{speech_s:.1f} s", timeline, player])
    rows.append(["<i>residual</i>", "", "", "", _render_player(residual, sample_rate)])
    audio_heading = f"Audio, first {PREVIEW_S} s" if duration_s > PREVIEW_S else "Audio"
    headings = "Speaker", "Azimuth", "Speech", f"0 to {duration_s:.1f} s", audio_heading
    return (
        f"<table><caption>{escape(diarisation.title)}</caption>"
        f"{_render_row('th', headings)}{''.join(_render_row('td', row) for row in rows)}</table>"
    )


def _render_row(tag: str, cells: Iterable[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{cell}</{tag}>' for cell in cells)}</tr>"


def _render_timeline(segments: Iterable[Segment], duration_s: float, colour: str) -> str:
    bars = "".join(
        f'<rect x="{start_s / duration_s:.3%}" width="{(end_s - start_s) / duration_s:.3%}" '
        f'height="100%" fill="{colour}"><title>{start_s:.1f} to {end_s:.1f} s</title></rect>'
        for _, start_s, end_s, _ in segments
    )
    return f'<svg width="480" height="18" style="background:#8882">{bars}</svg>'


def _render_player(signal: Float32Array, sample_rate: int) -> str:
    preview = soxr.resample(signal[: PREVIEW_S * sample_rate], sample_rate, PREVIEW_SAMPLE_RATE)
    soundfile.write(buffer := BytesIO(), preview, PREVIEW_SAMPLE_RATE, format="MP3")
    encoded = b64encode(buffer.getvalue()).decode()
    return f'<audio controls src="data:audio/mpeg;base64,{encoded}"></audio>'
