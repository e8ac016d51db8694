"""Reads the thresholds in the Clarity challenges' listener files and in Apple Health's export."""

import json
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from ...errors import InputError
from .cells import EARS, Ear, Entry

CLARITY_FREQUENCIES = "audiogram_cfs"
CLARITY_LEVELS: dict[Ear, str] = {"left": "audiogram_levels_l", "right": "audiogram_levels_r"}


def parse_clarity_listeners(text: str) -> list[Entry]:
    """Take a JSON object of listeners by their ID, an array of listeners, or a single one."""
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not valid JSON: {error}") from error
    if isinstance(content, dict) and CLARITY_FREQUENCIES not in content:
        listeners = list(content.items())
    else:
        listeners = [("", item) for item in (content if isinstance(content, list) else [content])]
    return [entry for key, listener in listeners for entry in _parse_listener(key, listener)]


def read_apple_health(path: Path) -> list[Entry]:
    """Stream export.xml, which may hold gigabytes of other records."""
    tests: dict[str, list[Entry]] = {}
    try:
        events = ElementTree.iterparse(path, ("start", "end"))
        _, root = next(events)
        for event, element in events:
            if event == "end" and element.tag == "Audiogram":
                date = element.get("startDate", "")
                tests[date] = list(_parse_sensitivity_points(element, date))
            root.clear()
    except InputError:
        raise
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"it is not valid XML: {error}") from error
    if not tests:
        raise InputError("it holds no Audiogram element, as Apple Health's export.xml would")
    return [entry for entries in tests.values() for entry in entries]


def _parse_listener(key: str, listener: object) -> Iterator[Entry]:
    fields = listener if isinstance(listener, dict) else {}
    listener_id, frequencies = key or str(fields.get("name", "")), fields.get(CLARITY_FREQUENCIES)
    for ear, field in CLARITY_LEVELS.items():
        location, levels = f"listener {listener_id!r}, {field}", fields.get(field)
        if not (isinstance(frequencies, list) and isinstance(levels, list)):
            raise InputError(f"{location}: it and {CLARITY_FREQUENCIES} must be arrays")
        if len(levels) != len(frequencies):
            raise InputError(f"{location}: {len(levels)} levels for {len(frequencies)} frequencies")
        for frequency, level in zip(frequencies, levels, strict=True):
            threshold = "" if level is None else str(level)
            yield Entry(location, ear, str(frequency), threshold, listener_id)


def _parse_sensitivity_points(audiogram: ElementTree.Element, date: str) -> Iterator[Entry]:
    for point in audiogram.iter("SensitivityPoint"):
        frequency = f"{point.get('frequencyValue', '')} {point.get('frequencyUnit', '')}"
        for ear in EARS:
            if value := point.get(f"{ear}EarValue"):
                # A value at the upper clamping bound is the test's limit, and not a threshold.
                bound = ">" if value == point.get(f"{ear}EarClampingRangeUpperBound") else ""
                threshold = f"{bound}{value} {point.get(f'{ear}EarUnit', '')}"
                yield Entry(f"the point at {frequency!r}", ear, frequency, threshold, "", date)
