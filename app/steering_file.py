"""Reads the steering from an event log of any release, or from JSON Lines written by hand."""

import json
import re
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ..dsp.constants import AZIMUTHS
from ..dsp.errors import InputError
from ..dsp.extraction.steering import MAX_TARGET_COUNT, PASS_THROUGH, Steering, Target
from .selection import MAX_GAIN_DB

MAX_TIME_S = 1_000_000  # eleven days: beyond the end of any file
MAX_GAIN = round(10 ** (MAX_GAIN_DB / 20))
EVENT_KEYS = ("time", "direction", "targets", "background_gain", "focus", "bypass")
TARGET_KEYS = Target._fields
JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"?')  # possibly unterminated

type JsonObject = dict[str, object]


class ControlEvent(NamedTuple):
    time_s: float
    steering: Steering
    focus: float | None  # None means the listener's own
    bypass: bool


def read_steering_file(path: Path) -> tuple[list[ControlEvent], list[str]]:
    """Returns the events in order of time, and warnings. Raises InputError, naming the line."""
    try:
        lines = path.read_text("utf-8-sig").split("\n")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    events: list[ControlEvent] = []
    warnings = []
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                events.append(_parse_event(json.loads(line), events[-1].time_s if events else 0))
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from error
        except (ValueError, RecursionError) as error:
            if not (events and number == len(lines) and _is_truncated(line)):
                raise InputError(
                    f"{path}, line {number} is not JSON{_describe_syntax_error(error)}"
                ) from error
            warnings.append(f"{path}, line {number} is incomplete, and was skipped.")
    if not events:
        raise InputError(f"{path} holds no events.")
    return events, warnings


def _describe_syntax_error(error: Exception) -> str:
    cause = (
        f": {error.msg} at column {error.colno}" if isinstance(error, json.JSONDecodeError) else ""
    )
    return f"{cause}. Each line must be one complete object, with no comments."


def _is_truncated(line: str) -> bool:
    """Whether the line's object is never closed, as after a crash while it was being written."""
    structure = JSON_STRING.sub("", line)
    return structure.count("{") > structure.count("}")


def _parse_event(value: object, min_time_s: float) -> ControlEvent:
    event = _parse_object(value, EVENT_KEYS)
    if "time" not in event or not event.keys() & {"direction", "targets"}:
        raise InputError('an event needs a "time", and a "direction" or "targets".')
    if not isinstance(bypass := event.get("bypass"), bool | None):
        raise InputError(f'"bypass" must be true or false, got {json.dumps(bypass)}.')
    focus = event.get("focus")
    return ControlEvent(
        time_s=_parse_number(event["time"], "time", min_time_s, MAX_TIME_S),
        steering=_parse_steering(event),
        focus=None if focus is None else _parse_number(focus, "focus", 0, 1),
        bypass=bool(bypass),
    )


def _parse_steering(event: JsonObject) -> Steering:
    """`targets` overrides `direction`, which is all that the first release recorded."""
    if "targets" in event:
        if not isinstance(values := event["targets"], list) or len(values) > MAX_TARGET_COUNT:
            raise InputError(f'"targets" must be a list of at most {MAX_TARGET_COUNT} objects.')
        targets = tuple(map(_parse_target, values))
    elif event["direction"] is None:
        targets = ()
    else:
        targets = (Target(_parse_azimuth(event["direction"], "direction")),)
    default_gain = 0.0 if targets else PASS_THROUGH.background_gain
    background_gain = event.get("background_gain", default_gain)
    return Steering(targets, _parse_number(background_gain, "background_gain", 0, 1))


def _parse_target(value: object) -> Target:
    target = _parse_object(value, TARGET_KEYS)
    if unknown_keys := target.keys() - TARGET_KEYS:
        raise InputError(f'a target has only "azimuth" and "gain", got "{min(unknown_keys)}".')
    azimuth = _parse_azimuth(target.get("azimuth"), "azimuth")
    return Target(azimuth, _parse_number(target.get("gain", 1.0), "gain", 0, MAX_GAIN))


def _parse_object(value: object, keys: tuple[str, ...]) -> JsonObject:
    """Other keys are ignored, unless one looks like a misspelling of `keys`."""
    if not isinstance(value, dict):
        raise InputError(
            f'expected an object with keys such as "{keys[0]}", got {json.dumps(value):.40}.'
        )
    for key in value:
        if key not in keys and (match := _find_similar_key(key, keys)):
            raise InputError(f'unknown key "{key}". Did you mean "{match}"?')
    return value


@lru_cache
def _find_similar_key(key: str, keys: tuple[str, ...]) -> str | None:
    return next(iter(get_close_matches(key.lower(), keys, n=1, cutoff=0.75)), None)


def _parse_azimuth(value: object, key: str) -> float:
    return _parse_number(value, key, float(AZIMUTHS[0]), float(AZIMUTHS[-1]))


def _parse_number(value: object, key: str, minimum: float, maximum: float) -> float:
    if (
        isinstance(value, bool)
        or not isinstance(value, int | float)
        or not minimum <= value <= maximum
    ):
        expected = f"a number from {minimum:g} to {maximum:g}"
        raise InputError(f'"{key}" must be {expected}, got {json.dumps(value):.40}.')
    return float(value)
