"""The unparsed thresholds that every audiogram format yields, and the grammar of their cells."""

import math
import re
from typing import Literal, NamedTuple

from ...errors import InputError

type Ear = Literal["left", "right"]
EARS: tuple[Ear, Ear] = ("left", "right")

MIN_FREQUENCY_HZ, MAX_FREQUENCY_HZ = 100, 20_000
MIN_THRESHOLD_DB, MAX_THRESHOLD_DB = -20, 120  # the range of audiometers, in dB HL
NOT_TESTED = {"", "-", "--", "na", "n/a", "#n/a", "nt", "dnt", "cnt"}  # did or could not test

NUMBER = r"([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?)"
LEVEL = NUMBER + r"(?:db(?:hl)?)?"
FREQUENCY = re.compile(NUMBER + r"(k?)(hz)?")
THRESHOLD = re.compile(LEVEL)
NO_RESPONSE = re.compile(
    rf"noresponse|(?:{LEVEL})?\(?n[./]?r\.?\)?(?:{LEVEL})?|(?:>=?|≥){LEVEL}|{LEVEL}[+↓↘↙]"
)
THOUSANDS_SEPARATOR = re.compile(r"^(\d\d?)[.,'\u2019](\d{3})(?![\dek])")


class Entry(NamedTuple):
    """One threshold, as the file spells it."""

    location: str  # for error messages, such as "row 3"
    ear: Ear
    frequency: str
    threshold: str
    listener_id: str = ""
    test_date: str = ""


def parse_frequency(cell: str, is_kilohertz: bool = False) -> float:
    """Return hertz. `is_kilohertz` applies to a cell that has no unit of its own."""
    text = normalise_cell(cell)
    match = FREQUENCY.fullmatch(text if is_kilohertz else THOUSANDS_SEPARATOR.sub(r"\1\2", text))
    if not match:
        raise InputError(f"{cell!r} is not a frequency")
    number, kilo, unit = match.groups()
    frequency_hz = _parse_number(number) * (1000 if kilo or (is_kilohertz and not unit) else 1)
    if not MIN_FREQUENCY_HZ <= frequency_hz <= MAX_FREQUENCY_HZ:
        raise InputError(
            f"a frequency must be from {MIN_FREQUENCY_HZ} to {MAX_FREQUENCY_HZ} Hz, "
            f"and {cell!r} is {frequency_hz:g} Hz"
        )
    return round(frequency_hz, 3)


def is_in_kilohertz(cells: list[str]) -> bool:
    """Whether all frequencies are too small to be in hertz. "1.000" alone is ambiguous."""
    matches = (FREQUENCY.fullmatch(normalise_cell(cell)) for cell in cells)
    return all(_parse_number(match[1]) <= MAX_FREQUENCY_HZ / 1000 for match in matches if match)


def parse_threshold(cell: str) -> float | None:
    """Return dB HL, `math.inf` for no response, or None if the frequency was not tested."""
    text = normalise_cell(cell)
    if text in NOT_TESTED:
        return None
    if NO_RESPONSE.fullmatch(text):
        return math.inf
    match = THRESHOLD.fullmatch(text)
    if not match or not MIN_THRESHOLD_DB <= _parse_number(match[1]) <= MAX_THRESHOLD_DB:
        raise InputError(
            f"a threshold must be a number from {MIN_THRESHOLD_DB} to {MAX_THRESHOLD_DB} dB HL, "
            f"or NR for no response, not {cell!r}"
        )
    return _parse_number(match[1])


def normalise_cell(cell: str) -> str:
    """In lower case, without whitespace, and with an ASCII minus sign."""
    return re.sub("[\u2212\u2013\u2014]", "-", "".join(cell.split())).lower()


def _parse_number(text: str) -> float:
    return float(text.replace(",", "."))
