"""Writes who spoke when as RTTM, a Praat TextGrid or Audacity labels, in UTF-8."""

import re
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

from ...dsp.formats.atomic_write import atomic_write, check_extension
from .names import escape_names
from .segments import Diarisation

LABEL_FORMATS = {".rttm": "RTTM", ".TextGrid": "Praat TextGrid", ".txt": "Audacity labels"}


def check_label_path(path: Path) -> None:
    check_extension(path, "labels", LABEL_FORMATS)


def write_labels(diarisation: Diarisation, path: str | PathLike[str]) -> None:
    """Write the segments in the format that the extension names, one of `LABEL_FORMATS`."""
    check_label_path(path := Path(path))
    formatters = {".rttm": _format_rttm, ".textgrid": _format_textgrid, ".txt": _format_audacity}
    text = "".join(f"{line}\n" for line in formatters[path.suffix.lower()](diarisation))
    with atomic_write(path) as temporary_path:
        temporary_path.write_bytes(text.encode(errors="replace"))


def _format_rttm(diarisation: Diarisation) -> Iterator[str]:
    file_id = _escape_rttm_field(Path(diarisation.title).stem)
    names = escape_names((speaker.name for speaker in diarisation.speakers), _escape_rttm_field)
    for segment in diarisation.segments:
        timing = f"{segment.start_s:.3f} {segment.end_s - segment.start_s:.3f}"
        yield f"SPEAKER {file_id} 1 {timing} <NA> <NA> {names[segment.speaker]} <NA> <NA>"


def _escape_rttm_field(text: str) -> str:
    """RTTM splits at white space and has no quoting, but some readers honour a leading quote."""
    return re.sub(r'\s|^"', "_", text)


def _format_audacity(diarisation: Diarisation) -> Iterator[str]:
    for segment in diarisation.segments:
        yield f"{segment.start_s:.6f}\t{segment.end_s:.6f}\t{segment.speaker}"


def _format_textgrid(diarisation: Diarisation) -> Iterator[str]:
    """Praat's long text format, with one interval tier per speaker. It needs at least one tier."""
    names = [speaker.name for speaker in diarisation.speakers] or ["speech"]
    yield 'File type = "ooTextFile"\nObject class = "TextGrid"\n'
    yield f"xmin = 0\nxmax = {diarisation.duration_s:.6f}\ntiers? <exists>"
    yield f"size = {len(names)}\nitem []:"
    for tier_number, name in enumerate(names, 1):
        intervals = list(_partition_time(diarisation, name))
        yield f"    item [{tier_number}]:"
        yield '        class = "IntervalTier"'
        yield f"        name = {_quote(name)}"
        yield "        xmin = 0"
        yield f"        xmax = {diarisation.duration_s:.6f}"
        yield f"        intervals: size = {len(intervals)}"
        for number, (start_s, end_s, text) in enumerate(intervals, 1):
            yield f"        intervals [{number}]:"
            yield f"            xmin = {start_s:.6f}"
            yield f"            xmax = {end_s:.6f}"
            yield f"            text = {_quote(text)}"


def _partition_time(diarisation: Diarisation, name: str) -> Iterator[tuple[float, float, str]]:
    """Yield a speaker's segments, and the gaps between them with empty text."""
    position_s = 0.0
    for segment in diarisation.segments:
        if segment.speaker == name:
            if position_s < segment.start_s:
                yield position_s, segment.start_s, ""
            yield segment.start_s, segment.end_s, name
            position_s = segment.end_s
    if position_s < diarisation.duration_s:
        yield position_s, diarisation.duration_s, ""


def _quote(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
