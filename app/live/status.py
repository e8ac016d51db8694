"""Immutable snapshots of the live engine's state."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from .source import Source, StreamDirection

SILENCE_DB = -100.0  # the meters' floor, in dBFS

ProblemCode = Literal[
    "no output",
    "unconfirmed",
    "howl",
    "silent",
    "mono",
    "one-sided",
    "inverted",
    "unbalanced",
    "overload",
    "clipping",
    "dropouts",
    "late",
    "delay",
    "fitting",
    "processor",
    "recording",
    "events",
    "osc",
    "settings",
    "voices",
    "file",
]


@dataclass(frozen=True)
class Problem:
    code: ProblemCode
    text: str  # for the user: the symptom and the remedy


@dataclass(frozen=True)
class Transport:
    position_s: float
    duration_s: float
    playing: bool
    loop: bool


@dataclass(frozen=True)
class Status:
    source: Source | None = None  # with devices and channels resolved; None while nothing is open
    failure: str | None = None  # why the stream has stopped permanently
    problems: tuple[Problem, ...] = ()  # the most urgent first
    transport: Transport | None = None  # None for live input
    sample_rate: int = 0
    elapsed_s: float = 0.0  # on the stream's clock
    latency_ms: float = 0.0  # microphone to ear: the devices' reported latency plus the listener's
    load: float = 0.0  # the fraction of each period that the callback takes
    dropout_count: int = 0
    skipped_s: float = 0.0  # input that the analysis skipped to catch up
    input_peaks_db: tuple[float, float] = (SILENCE_DB, SILENCE_DB)  # left and right, in dBFS
    output_peaks_db: tuple[float, float] = (SILENCE_DB, SILENCE_DB)
    volume_db: float = 0.0
    muted: bool = False  # by the user
    recordings: Mapping[StreamDirection, Path] = field(default_factory=dict)  # in progress
    feedback_latency_ms: float | None = None  # the cancelled loop's; None if there is no feedback
    audiogram: Path | None = None

    def has_problem(self, code: ProblemCode) -> bool:
        return any(problem.code == code for problem in self.problems)


def collect_problems(*candidates: tuple[ProblemCode, str | None]) -> tuple[Problem, ...]:
    """Return a `Problem` for each (code, text) whose text is not empty."""
    return tuple(Problem(code, text) for code, text in candidates if text)
