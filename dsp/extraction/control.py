"""The extractor's lock-free control block: one thread writes it, and the audio thread reads it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Float32Array, Int64Array, copy_as_float32, zeros_float32
from ..azimuth import find_nearest
from ..constants import AZIMUTHS, BIN_COUNT
from ..geometry import Geometry
from ..jit.memory import store_release
from .steering import MAX_TARGET_COUNT, PASS_THROUGH, Steering, Target

# Indices of `ExtractorControl.settings`. `MAX_STRENGTH` caps the strength that `FOCUS` gives.
FOCUS, BYPASS, MAX_STRENGTH, BACKGROUND_GAIN = range(4)


class ExtractorControl(NamedTuple):
    """Each value is one aligned word, so a reader sees either its old value or its new one."""

    settings: Float32Array
    azimuths: Float32Array  # (slot,), in degrees; NaN for an unused slot
    gains: Float32Array  # (slot,), linear
    geometry_tables: Float32Array  # (buffer, IPD and ILD, azimuth, bin), double-buffered
    geometry_version: Int64Array  # one value; its parity is the index of the buffer to read


def prepare_control() -> ExtractorControl:
    """Pass-through, at full focus."""
    return ExtractorControl(
        settings=copy_as_float32([1, 0, 1, PASS_THROUGH.background_gain]),
        azimuths=np.full(MAX_TARGET_COUNT, np.nan, np.float32),
        gains=zeros_float32(MAX_TARGET_COUNT),
        geometry_tables=zeros_float32(2, 2, len(AZIMUTHS), BIN_COUNT),
        geometry_version=np.zeros(1, np.int64),
    )


@dataclass(eq=False, slots=True)
class _Slot:
    index: int
    azimuth: float = np.inf  # of the latest target that used it


class SteeringWriter:
    """Assigns targets to the control block's slots. One thread owns it.

    A slot holds a recurrent state, so a target stays in the slot that was last steered near it. A
    target in a new direction takes the least recently used slot, and so cross-fades with the old.
    """

    def __init__(self, control: ExtractorControl) -> None:
        self._control = control
        self._geometry: Geometry | None = None
        self._slots = [_Slot(index) for index in range(MAX_TARGET_COUNT)]  # least recent first
        self._steering = PASS_THROUGH
        self._indices: list[int] = []  # of the slots of `_steering.targets`

    def set_target(self, azimuth: float | None, geometry: Geometry) -> None:
        """Extract one direction. An `azimuth` of None passes the input unchanged."""
        steering = PASS_THROUGH if azimuth is None else Steering((Target(azimuth),))
        self.set_steering(steering, geometry)

    def set_steering(self, steering: Steering, geometry: Geometry) -> list[int]:
        """Returns the slot index of each of `steering.targets`."""
        control = self._control
        if geometry is not self._geometry:
            self._set_geometry(geometry)
        if steering == self._steering:
            return self._indices
        indices = self._assign_slots(steering.targets)
        self._steering, self._indices = steering, indices
        azimuths = [np.nan] * MAX_TARGET_COUNT
        for index, target in zip(indices, steering.targets, strict=True):
            azimuths[index], control.gains[index] = target
        control.azimuths[:] = azimuths
        control.settings[BACKGROUND_GAIN] = steering.background_gain
        return indices

    def _set_geometry(self, geometry: Geometry) -> None:
        version = int(self._control.geometry_version[0]) + 1
        self._control.geometry_tables[version % 2] = geometry.phase, geometry.level
        store_release(self._control.geometry_version, version)
        self._geometry = geometry

    def _assign_slots(self, targets: tuple[Target, ...]) -> list[int]:
        free, matches = self._slots, []
        for target in targets:
            if match := find_nearest(free, target.azimuth):
                free.remove(match)
            matches.append(match)
        assigned = [match or free.pop(0) for match in matches]
        for slot, target in zip(assigned, targets, strict=True):
            slot.azimuth = target.azimuth
        self._slots = free + assigned
        return [slot.index for slot in assigned]
