"""Matches an azimuth to a talker, a track or any other located object."""

from collections.abc import Iterable
from typing import Protocol

from .constants import AZIMUTH_TOLERANCE_DEG


class Located(Protocol):
    @property
    def azimuth(self) -> float: ...


def find_nearest[Item: Located](items: Iterable[Item], azimuth: float) -> Item | None:
    """The item nearest to `azimuth`, or None if none is within `AZIMUTH_TOLERANCE_DEG`."""
    nearest, min_distance = None, AZIMUTH_TOLERANCE_DEG
    for item in items:
        if (distance := abs(item.azimuth - azimuth)) <= min_distance:
            nearest, min_distance = item, distance
    return nearest
