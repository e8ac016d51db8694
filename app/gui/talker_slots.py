"""Assigns each talker a display slot: their number, colour and key in every panel."""

from collections.abc import Mapping
from dataclasses import dataclass

from ...dsp.constants import MAX_TALKER_COUNT
from ..scene import Scene, Talker
from .formatting import format_unnamed_talker


@dataclass(frozen=True, slots=True)
class DisplayedTalker:
    talker: Talker
    slot: int

    @property
    def label(self) -> str:
        return self.talker.name or format_unnamed_talker(self.slot)

    @property
    def is_muted(self) -> bool:
        return self.talker.gain_db == float("-inf")


DisplayedTalkers = tuple[DisplayedTalker, ...]


def find_latest_attended(scene: Scene, talkers: DisplayedTalkers) -> DisplayedTalker | None:
    """Return the attended talker who spoke last."""
    latest = scene.attended
    return next((each for each in talkers if latest and each.talker.id == latest.id), None)


class SlotAllocator:
    """A talker id keeps its slot, also while absent, until a new talker needs that slot.

    Args:
        reserved_count: The number of leading slots that only `preferred_slots` can assign.
    """

    def __init__(self, reserved_count: int = 0) -> None:
        self._reserved_count = reserved_count
        # The last talker id in each slot, the least recently used slot first.
        self._talker_ids: dict[int, int | None] = dict.fromkeys(
            range(reserved_count + MAX_TALKER_COUNT)
        )

    def assign_slots(
        self, scene: Scene, preferred_slots: Mapping[int, int] | None = None
    ) -> DisplayedTalkers:
        """`preferred_slots` maps talker ids to distinct slots, and overrides earlier ones."""
        slots = dict(preferred_slots or {})
        present_ids = [talker.id for talker in scene.talkers]
        for slot, talker_id in reversed(self._talker_ids.items()):
            if talker_id in present_ids and slot not in slots.values():
                slots.setdefault(talker_id, slot)
        for talker_id in present_ids:
            if talker_id not in slots:
                slots[talker_id] = self._find_free_slot(slots)
            del self._talker_ids[slots[talker_id]]
            self._talker_ids[slots[talker_id]] = talker_id
        return tuple(DisplayedTalker(talker, slots[talker.id]) for talker in scene.talkers)

    def _find_free_slot(self, slots: Mapping[int, int]) -> int:
        """Prefer a slot whose talker has moved to another, then the least recently used."""
        free_slots = [
            slot
            for slot in self._talker_ids
            if slot >= self._reserved_count and slot not in slots.values()
        ]
        return min(free_slots, key=lambda slot: self._talker_ids[slot] not in slots)
