"""Interprets the labels of an audiogram table: column headings, and the names of ears and tests."""

import re
from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

from ...errors import InputError
from .cells import EARS, Ear

# English, the clinical Latin (auris sinistra, auris dextra), German, French and Spanish.
EAR_WORDS: dict[Ear, set[str]] = {
    "left": {"left", "l", "le", "lt", "as", "links", "li", "gauche", "og", "izquierdo", "oi"},
    "right": {"right", "r", "re", "rt", "ad", "rechts", "droite", "od", "derecho"},
}
# Every other word marks another measure, such as bone conduction or a discomfort level.
THRESHOLD_WORDS = set(
    """
    threshold thresholds thresh thr htl level levels loss value intensity db hl dbhl hearing
    audiogram audiometry ac air conduction pure tone pta masked unmasked unaided ear ears side in
    at of x o hz khz ohr oreille oído
    """.split()  # noqa: SIM905
)
LEVEL_WORDS = {"threshold", "thresholds", "thresh", "htl", "level", "loss", "value", "db", "dbhl"}
OTHER_MEASURE_WORDS = {"spl", "ucl", "ull", "ldl", "mcl", "discomfort", "bc", "bone", "aided"}
SUMMARY_WORDS = {"pta", "average", "avg", "mean", "total", "srt"}

WORD_BOUNDARY = re.compile(r"(?<=[a-z]{2})(?=[A-Z])")
# Separators count only between digits, so that "L_250" and "left-1.5k" both work.
EMBEDDED_FREQUENCY = re.compile(
    r"\d+(?:[.,'\u2019 ]\d+)?(?:e[-+]?\d+)?(?: ?k(?:hz)?(?![a-z]))?", re.IGNORECASE
)


class Role(Enum):
    """What a column holds."""

    THRESHOLD = auto()
    OTHER_MEASURE = auto()
    FREQUENCY = auto()
    EAR = auto()
    TEST_TYPE = auto()
    DATE = auto()
    LISTENER = auto()
    UNKNOWN = auto()


KEY_WORDS = {  # in order of precedence: "test date" is a date, and "ear id" an ear
    Role.FREQUENCY: {"frequency", "frequencies", "freq", "f", "hz", "khz", "frequenz", "fréquence"},
    Role.EAR: {"ear", "earside", "side", "ohr", "seite"},
    Role.DATE: {"date", "datum", "timestamp"},
    Role.TEST_TYPE: {"type", "conduction", "measure", "pathway"},
    Role.LISTENER: {"id", "listener", "subject", "patient", "participant", "name"},
}


class Heading(NamedTuple):
    text: str
    role: Role
    ear: Ear | None = None
    frequency: str | None = None  # unparsed


def parse_heading(text: str) -> Heading:
    """A column of thresholds names its ear, its frequency, both or neither."""
    numbers = EMBEDDED_FREQUENCY.findall(text)
    words, ear = split_words(EMBEDDED_FREQUENCY.sub(" ", text)), find_ear(text)
    if numbers and not ear:
        words -= KEY_WORDS[Role.FREQUENCY]
    if ear or numbers:
        is_threshold = len(numbers) <= 1 and _has_only_threshold_words(words)
        role = Role.THRESHOLD if is_threshold else Role.OTHER_MEASURE
        return Heading(text, role, ear, numbers[0] if numbers else None)
    if words & LEVEL_WORDS and not words & KEY_WORDS[Role.FREQUENCY]:
        return Heading(text, Role.THRESHOLD if words <= THRESHOLD_WORDS else Role.OTHER_MEASURE)
    roles = (role for role, key_words in KEY_WORDS.items() if words & key_words)
    return Heading(text, next(roles, Role.UNKNOWN))


def find_ear(text: str) -> Ear | None:
    """The one ear that a label names, if it names exactly one."""
    words = split_words(text)
    ears = [ear for ear in EARS if words & EAR_WORDS[ear]]
    return ears[0] if len(ears) == 1 else None


def is_threshold_label(text: str) -> bool:
    """Whether a label could describe air-conduction thresholds in dB HL."""
    return _has_only_threshold_words(split_words(text))


def check_units(labels: Iterable[str]) -> None:
    """Reject a unit or a caption that declares whole columns to be another measure."""
    for label in labels:
        if split_words(label) & OTHER_MEASURE_WORDS:
            raise InputError(f"thresholds must be air conduction in dB HL, not {label!r}")


def is_summary_label(text: str) -> bool:
    return bool(split_words(text) & SUMMARY_WORDS)


def split_words(text: str) -> set[str]:
    """In lower case. Digits, punctuation and camelCase all separate words."""
    return set(re.findall(r"[^\W\d_]+", WORD_BOUNDARY.sub(" ", text).lower()))


def _has_only_threshold_words(words: set[str]) -> bool:
    return words <= THRESHOLD_WORDS.union(*EAR_WORDS.values())
