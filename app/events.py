"""Talkers and attention as JSON Lines: recording them, and replaying the steering."""

import json
import math
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Self

import numpy as np

from ..dsp.arrays import Float32Array
from ..dsp.errors import InputError
from ..dsp.formats.atomic_write import check_extension
from .listener import Listener
from .scene import Scene, Talker
from .steering_file import ControlEvent, read_steering_file

EVENT_LOG_EXTENSIONS = (".jsonl", ".ndjson", ".json", ".log", ".txt", "")


def validate_event_log_path(path: Path, *, overwrite: bool = False) -> None:
    """Raise InputError if the extension is wrong, or if a log would be lost."""
    check_extension(path, "events (JSON Lines)", EVENT_LOG_EXTENSIONS)
    if not overwrite and path.is_file() and path.stat().st_size:
        raise InputError(f"{path} already exists. Choose another name for the events.")


class EventLog:
    """Writes a line for each scene that differs from the last, whole and at once.

    Args:
        path: The file to create.
        overwrite: Whether an existing log may be replaced.
    """

    def __init__(self, path: Path, *, overwrite: bool = False) -> None:
        validate_event_log_path(path, overwrite=overwrite)
        self._path = path
        self._previous_event: dict[str, object] = {}
        try:
            self._file = path.open("w", encoding="utf-8", buffering=1)
        except OSError as error:
            raise self._make_error(error) from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def write(self, scene: Scene, listener: Listener) -> None:
        event: dict[str, object] = {
            "direction": scene.direction,
            "reason": scene.reason,
            "focus": round(listener.focus, 4),
            "bypass": listener.bypass,
            "alarm": scene.alarm,
            "targets": [target._asdict() for target in scene.steering.targets],
            "background_gain": scene.steering.background_gain,
            "talkers": [_serialise_talker(talker) for talker in scene.talkers],
        }
        if event == self._previous_event:
            return
        self._previous_event = event
        try:
            self._file.write(json.dumps({"time": round(scene.time, 3), **event}) + "\n")
        except OSError as error:
            raise self._make_error(error) from error

    def close(self) -> None:
        with suppress(OSError):  # a write has already raised for the same cause
            self._file.close()

    def _make_error(self, error: OSError) -> InputError:
        return InputError(f"Cannot write {self._path}: {error.strerror}.")


def _serialise_talker(talker: Talker) -> dict[str, object]:
    is_muted = talker.gain_db == -math.inf  # JSON has no infinity
    return {
        "id": talker.id,
        "azimuth": round(talker.azimuth, 1),
        "activity": round(talker.activity, 2),
        "attended": talker.attended,
        "role": talker.role,
        "gain_db": None if is_muted else talker.gain_db,
        "muted": is_muted,
        "name": talker.name,
        "f0": talker.f0 and round(talker.f0, 1),
        "formants": [round(formant) for formant in talker.formants],
    }


class EventPlayer:
    """Replays the steering in an event log, or in a file of the same format written by hand.

    Attributes:
        warnings: Messages for the user, about lines that were skipped.
    """

    def __init__(self, path: Path) -> None:
        events, self.warnings = read_steering_file(path)
        self._events = deque(events)
        self._position = 0  # frames of input so far
        self._default_focus: float | None = None

    def process(self, listener: Listener, block: Float32Array) -> Float32Array:
        """As `listener.process`, with each event applied at its own time within `block`."""
        outputs = []
        while self._events:
            offset = max(round(self._events[0].time_s * listener.rate) - self._position, 0)
            if offset >= len(block):
                break
            outputs.append(listener.process(block[:offset]))
            block, self._position = block[offset:], self._position + offset
            self._apply_event(self._events.popleft(), listener)
        self._position += len(block)
        return np.concatenate([*outputs, listener.process(block)])

    def _apply_event(self, event: ControlEvent, listener: Listener) -> None:
        if self._default_focus is None:
            self._default_focus = listener.focus
        listener.override_steering(event.steering)
        listener.focus = self._default_focus if event.focus is None else event.focus
        listener.bypass = event.bypass
