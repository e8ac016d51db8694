"""The engine's configuration. These are plain values, and open no file or device."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ...assets import DEFAULT_EXTRACTOR

ChannelPair = tuple[int, int]  # (left, right), counted from 0
Address = tuple[str, int]  # host and UDP port
StreamDirection = Literal["input", "output"]

STREAM_DIRECTIONS: tuple[StreamDirection, ...] = ("input", "output")
VOLUME_RANGE_DB = (-60, 20)
CEILING_RANGE_DB = (-60, 0)


@dataclass(frozen=True)
class Source:
    """A file, or else live input. Device fields that are None take their stored values."""

    file: Path | None = None
    input: str | None = None  # a device's name, a substring of it, or its `Device.label`
    output: str | None = None
    channels: ChannelPair | None = None  # of the file or the input device
    output_channels: ChannelPair | None = None
    swap_ears: bool | None = None
    loop: bool = False
    confirmed: bool = False  # the output is safe from feedback, so a new device pair is not muted
    rear_channels: ChannelPair | None = None  # rear microphones; never stored
    geometry: str | None = None  # as for `Listener`; None takes `Setup.geometry`


@dataclass(frozen=True)
class Setup:
    """The engine's configuration: the first source, and the settings for every source.

    `attend`, `mute`, `record`, `record_output` and `events` apply to the first source only.
    """

    source: Source = field(default_factory=Source)
    attend: float | str | Sequence[float | str] | None = None  # azimuths or names; None: automatic
    focus: float = 1.0
    bypass: bool = False
    geometry: str | None = None  # None infers it
    voices: Path | None = None  # the directory of a voice store other than the default one
    audiogram: Path | None = None
    compression: bool = True
    calibration_db: float | None = None  # dB SPL of a full-scale sine; None is the default
    processor: Path | None = None
    volume_db: float = 0.0
    ceiling_db: float | None = None  # dBFS; None is the default
    record: Path | None = None
    events: Path | None = None  # timestamps are positions in `record`
    osc_send: Address | None = None
    osc_listen: Address | None = None
    mute: Sequence[float | str] = ()  # azimuths or names
    listener_id: str | None = None  # selects from an audiogram file of several listeners
    record_output: Path | None = None  # like `record`, for the processed audio
    extractor: str = DEFAULT_EXTRACTOR  # the model size, as for `Listener`
