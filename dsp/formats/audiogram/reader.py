"""Selects one listener's latest test from a file, and validates it as an `Audiogram`."""

import csv
import math
import unicodedata
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path

from charset_normalizer import from_bytes

from ...errors import InputError
from ...hearing_aid.prescription import AVERAGED_HZ, Audiogram, interpolate
from ..validation import read_signature
from .cells import EARS, Ear, Entry, is_in_kilohertz, parse_frequency, parse_threshold
from .exports import CLARITY_FREQUENCIES, parse_clarity_listeners, read_apple_health
from .table import parse_table

MAX_TEXT_BYTES = 2**22
ARCHIVE_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx, .ods and .zip; .xls
MAX_LISTED_IDS = 5


class ListenerRequiredError(InputError):
    """The file holds several listeners, and none was selected."""

    listener_ids: tuple[str, ...] = ()


def read_audiogram(path: Path | str, listener_id: str | None = None) -> Audiogram:
    """Read air-conduction thresholds. The content of the file determines its format.

    A frequency that was tested in one ear only is interpolated in the other.

    Args:
        path: A CSV table, a Clarity listener file (JSON), or Apple Health's export.xml.
        listener_id: Selects a listener. Required if the file holds several.

    Returns:
        The latest test. Its `notes` tell the user what was selected, left out or unmeasurable.
    """
    path = Path(path)
    content = read_signature(path, MAX_TEXT_BYTES + 1)
    try:
        entries, notes = _read_entries(path, content)
        entries, test_notes = _select_latest_test(_select_listener(entries, listener_id))
        thresholds = _parse_entries(entries)
        frequencies = tuple(sorted(thresholds["left"] | thresholds["right"]))
        left, right = (_fill_untested(ear, thresholds[ear], frequencies) for ear in EARS)
    except InputError as error:
        error.args = (f"{path}: {error}",)
        raise
    except csv.Error as error:
        raise InputError(f"{path}: {error}") from error
    notes += test_notes + _describe_no_response(thresholds)
    return Audiogram(frequencies, left, right, tuple(f"{path}: {note}" for note in notes))


def _read_entries(path: Path, content: bytes) -> tuple[list[Entry], list[str]]:
    if content.startswith(ARCHIVE_SIGNATURES):
        raise InputError(
            "it is a workbook or an archive: save the sheet as CSV, "
            "or unzip an Apple Health export and give its export.xml"
        )
    if content.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<"):  # after a byte order mark
        return read_apple_health(path), []
    match = from_bytes(content).best() if len(content) <= MAX_TEXT_BYTES else None
    if match is None:
        raise InputError("it is not a CSV, JSON or XML file; save the audiogram as CSV")
    text = unicodedata.normalize("NFKC", str(match))
    if text.lstrip().startswith("{") or f'"{CLARITY_FREQUENCIES}"' in text:
        return parse_clarity_listeners(text), []
    return parse_table(text)


def _select_listener(entries: list[Entry], listener_id: str | None) -> list[Entry]:
    listeners = defaultdict(list)
    for entry in entries:
        listeners[entry.listener_id].append(entry)
    # A column of IDs that differ for every frequency numbers the rows, and not the listeners.
    has_ids = any(
        key and len({entry.frequency for entry in group}) > 1 for key, group in listeners.items()
    )
    if listener_id is None and (len(listeners) == 1 or not has_ids):
        return entries
    if not has_ids:
        raise InputError(f"it has no listener IDs, so {listener_id!r} cannot be selected")
    if listener_id and listener_id in listeners:
        return listeners[listener_id]
    ids = ", ".join(map(repr, list(listeners)[:MAX_LISTED_IDS]))
    ids += ", ..." if len(listeners) > MAX_LISTED_IDS else ""
    if listener_id is not None:
        raise InputError(f"it has no listener {listener_id!r}: it holds {ids}")
    error = ListenerRequiredError(
        f"it holds {len(listeners)} listeners ({ids}): select one with --listener"
    )
    error.listener_ids = tuple(listeners)
    raise error


def _select_latest_test(entries: list[Entry]) -> tuple[list[Entry], list[str]]:
    tests = {entry.test_date: entry for entry in entries}
    if len(tests) <= 1:
        return entries, []
    latest = max(tests.values(), key=_parse_test_date).test_date
    note = f"it holds {len(tests)} tests, and the latest is used: {latest}"
    return [entry for entry in entries if entry.test_date == latest], [note]


def _parse_test_date(entry: Entry) -> datetime:
    try:
        date = datetime.fromisoformat(entry.test_date)
    except ValueError as error:
        raise InputError(
            f"{entry.location}: to select the latest of several tests, each date must be "
            f"written as YYYY-MM-DD, not {entry.test_date!r}"
        ) from error
    return date.replace(tzinfo=date.tzinfo or UTC)


def _parse_entries(entries: list[Entry]) -> dict[Ear, dict[float, float]]:
    """Return each ear's thresholds by frequency in Hz."""
    is_kilohertz = is_in_kilohertz([entry.frequency for entry in entries])
    thresholds: dict[Ear, dict[float, float]] = {ear: {} for ear in EARS}
    locations: dict[tuple[Ear, float], str] = {}
    for entry in entries:
        try:
            frequency_hz = parse_frequency(entry.frequency, is_kilohertz)
            if (threshold := parse_threshold(entry.threshold)) is None:
                continue
            if previous := locations.get((entry.ear, frequency_hz)):
                raise InputError(f"{frequency_hz:g} Hz is already given in {previous}")
        except InputError as error:
            raise InputError(f"{entry.location}: {error}") from error
        locations[entry.ear, frequency_hz] = entry.location
        thresholds[entry.ear][frequency_hz] = threshold
    return thresholds


def _fill_untested(
    ear: Ear, thresholds: dict[float, float], frequencies: tuple[float, ...]
) -> tuple[float, ...]:
    low, high = AVERAGED_HZ[0], AVERAGED_HZ[-1]
    if not thresholds or min(thresholds) > low or max(thresholds) < high:
        raise InputError(f"the {ear} ear needs thresholds from {low} to {high} Hz at least")
    finite = sorted(item for item in thresholds.items() if math.isfinite(item[1]))
    if not finite:
        return (math.inf,) * len(frequencies)
    known_hz, known_db = zip(*finite, strict=True)
    interpolated = interpolate(frequencies, known_hz, [known_db])[0].tolist()
    return tuple(map(thresholds.get, frequencies, interpolated, strict=True))


def _describe_no_response(thresholds: dict[Ear, dict[float, float]]) -> list[str]:
    notes = []
    for ear in EARS:
        frequencies = [f"{hz:g}" for hz, db in sorted(thresholds[ear].items()) if math.isinf(db)]
        if frequencies:
            notes.append(
                f"no response in the {ear} ear at {', '.join(frequencies)} Hz, "
                "so no gain is prescribed for it there"
            )
    return notes
