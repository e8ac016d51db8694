"""The user's requests: which targets to attend, and a gain for any of them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Self

from ..dsp.constants import AZIMUTHS, MAX_TALKER_COUNT
from ..dsp.errors import InputError
from ..dsp.extraction.steering import Steering
from .scene import AttentionTarget, Talker
from .voices.enrolment import is_same_name

MAX_GAIN_DB = 12.0


@dataclass(frozen=True, slots=True)
class Selection:
    """Immutable, so that the analysis thread reads a consistent request with no lock."""

    targets: tuple[AttentionTarget, ...] = ()  # none means automatic attention
    gains: tuple[tuple[AttentionTarget, float], ...] = ()  # in dB, oldest first
    steering: Steering | None = None  # a replayed decision, which overrides the others

    def with_targets(
        self, targets: AttentionTarget | Iterable[AttentionTarget] | None, names: Sequence[str]
    ) -> Self:
        """Replace the targets. `names` are the enrolled ones."""
        if isinstance(targets, str) or not isinstance(targets, Iterable):
            targets = [] if targets is None else [targets]
        unique = {get_key(t): t for t in (_validate_target(target, names) for target in targets)}
        if len(unique) > MAX_TALKER_COUNT:
            raise InputError(
                f"At most {MAX_TALKER_COUNT} targets can be attended, got {len(unique)}."
            )
        return replace(self, targets=tuple(unique.values()), steering=None)

    def with_gain(self, target: AttentionTarget, gain_db: float, names: Sequence[str]) -> Self:
        """A gain of 0 is kept too, since it overrides an older one for the same talker."""
        target = _validate_target(target, names)
        if not -math.inf <= gain_db <= MAX_GAIN_DB:
            raise InputError(
                f"gain_db must be from -inf (muted) to {MAX_GAIN_DB:g}, got {gain_db}."
            )
        others = [entry for entry in self.gains if get_key(entry[0]) != get_key(target)]
        return replace(self, gains=(*others, (target, float(gain_db))))


def get_key(target: AttentionTarget) -> tuple[int] | str | float:
    """Equal for snapshots of the same talker."""
    return (target.id,) if isinstance(target, Talker) else target


def _validate_target(target: object, names: Sequence[str]) -> AttentionTarget:
    if isinstance(target, Talker):
        return target
    if isinstance(target, str):
        for name in names:
            if is_same_name(name, target):
                return name
        enrolled = ", ".join(map(repr, names)) or "none"
        raise InputError(f"No voice is named {target!r}. Enrolled voices: {enrolled}.")
    if not isinstance(target, Real):
        raise TypeError(f"A target must be a name, a talker or an azimuth, got {target!r}.")
    if not AZIMUTHS[0] <= (azimuth := float(target)) <= AZIMUTHS[-1]:
        raise InputError(f"An azimuth must be from -90 (right) to 90 (left), got {azimuth:g}.")
    return azimuth
