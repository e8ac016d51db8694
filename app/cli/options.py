"""Options that several commands share, and their parsers."""

from pathlib import Path
from typing import Annotated

from typer import Option

from ...assets import OUTPUT_EXTRACTORS
from ...dsp.errors import InputError

HEARING_AID, BATCH = "Hearing aid", "Many files"  # panels of --help

Attend = Annotated[
    list[str] | None,
    Option(
        "--attend",
        metavar="DEGREES|NAME",
        help="A direction (0 is ahead, positive is left) or an enrolled voice. Repeatable.",
        show_default="automatic",
    ),
]
Mute = Annotated[
    list[str] | None,
    Option("--mute", metavar="DEGREES|NAME", help="A direction or an enrolled voice. Repeatable."),
]
Focus = Annotated[
    float, Option("--focus", metavar="0..1", help="From unprocessed at 0 to full extraction at 1.")
]
Bypass = Annotated[
    bool, Option("--bypass", help="Output the input, at the same latency and loudness.")
]
Extractor = Annotated[
    str,
    Option(
        "--extractor", metavar="|".join(OUTPUT_EXTRACTORS), help="The extractor network's size."
    ),
]
Geometry = Annotated[
    str | None,
    Option(
        "--geometry",
        metavar="KIND|FILE",
        help="The microphones: head, panned, spaced, spaced:METRES, split or a SOFA file.",
        show_default="inferred",
    ),
]
Channels = Annotated[
    str | None,
    Option("--channels", metavar="LEFT,RIGHT", help="The two ears' channels, counted from 1."),
]
RearChannels = Annotated[
    str | None,
    Option(
        "--rear-channels",
        metavar="LEFT,RIGHT",
        help="The rear microphones of behind-the-ear aids, counted from 1.",
        rich_help_panel=HEARING_AID,
    ),
]
SwapEars = Annotated[
    bool | None,
    Option("--swap-ears/--no-swap-ears", help="The first channel is the right ear."),
]
Voices = Annotated[
    Path | None, Option("--voices", metavar="DIR", help="Another store of enrolled voices.")
]
Events = Annotated[
    Path | None,
    Option("--events", metavar="FILE", help="Write the talkers and attention as JSON Lines."),
]
Audiogram = Annotated[
    Path | None,
    Option(
        "--audiogram",
        metavar="FILE",
        help="Fit to hearing thresholds: a CSV, Clarity JSON or Apple Health XML file.",
        rich_help_panel=HEARING_AID,
    ),
]
ListenerId = Annotated[
    str | None,
    Option(
        "--listener",
        metavar="ID",
        help="Whose thresholds to use, if the audiogram file has several listeners.",
        rich_help_panel=HEARING_AID,
    ),
]
Compression = Annotated[
    bool,
    Option(
        "--compression/--no-compression",
        help="Without compression the fitting is linear.",
        rich_help_panel=HEARING_AID,
    ),
]
Calibration = Annotated[
    float | None,
    Option(
        "--calibration",
        metavar="DB",
        help="The level of a full-scale sine, in dB SPL.",
        rich_help_panel=HEARING_AID,
    ),
]
Processor = Annotated[
    Path | None,
    Option(
        "--processor",
        metavar="FILE.py",
        help="Put your own stage in the audio chain.",
        rich_help_panel=HEARING_AID,
    ),
]
Jobs = Annotated[
    int | None,
    Option(
        "--jobs",
        min=1,
        help="Processes on this machine.",
        show_default="one per core",
        rich_help_panel=BATCH,
    ),
]
Scheduler = Annotated[
    str | None,
    Option(
        "--scheduler",
        metavar="ADDRESS",
        help="Run on this Dask cluster instead.",
        rich_help_panel=BATCH,
    ),
]
Csv = Annotated[
    Path | None,
    Option("--csv", metavar="FILE.csv", help="Write one row per recording.", rich_help_panel=BATCH),
]


def parse_targets(texts: list[str] | None) -> list[float | str]:
    """Convert each number to an azimuth in degrees. Any other text is a voice's name."""
    from ..voices.enrolment import parse_azimuth

    return [text if (azimuth := parse_azimuth(text)) is None else azimuth for text in texts or ()]


def parse_channels(text: str | None) -> tuple[int, int] | None:
    """Convert a pair of channel numbers, counted from 1, to indices."""
    if text is None:
        return None
    numbers = text.replace(",", " ").split()
    if len(numbers) != 2 or not all(number.isdecimal() and int(number) for number in numbers):
        raise InputError(f"Channels are two numbers counted from 1, such as 3,4; not {text!r}.")
    return int(numbers[0]) - 1, int(numbers[1]) - 1
