"""Incremental changes to a listener's attention targets, for the window and OSC."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

from ...dsp.azimuth import find_nearest
from ...dsp.errors import InputError
from ..scene import AttentionTarget, Scene, Talker
from ..selection import get_key

if TYPE_CHECKING:
    from ..listener import Listener


def add_target(listener: Listener, target: AttentionTarget) -> None:
    """Attend `target` as well. Under automatic attention, the current conversation is kept."""
    listener.attend([*_get_other_targets(listener, target), target])


def remove_target(listener: Listener, target: AttentionTarget) -> None:
    """Stop attending `target`. Removing the last chosen target restores automatic attention."""
    remaining = _get_other_targets(listener, target)
    if not remaining and not listener.targets:
        raise InputError("Nobody else is in the conversation. Mute the talker instead.")
    listener.attend(remaining)


def toggle_target(listener: Listener, target: AttentionTarget) -> None:
    is_attended = len(_get_other_targets(listener, target)) < len(_get_targets(listener))
    (remove_target if is_attended else add_target)(listener, target)


def _get_targets(listener: Listener) -> list[AttentionTarget]:
    talkers = listener.scene.talkers
    conversation = [talker for talker in talkers if talker.attended and talker.role != "wearer"]
    return list(listener.targets or conversation)


def _get_other_targets(listener: Listener, target: AttentionTarget) -> list[AttentionTarget]:
    scene = listener.scene
    key = _identify_target(target, scene)
    return [other for other in _get_targets(listener) if _identify_target(other, scene) != key]


def _identify_target(target: AttentionTarget, scene: Scene) -> Hashable:
    """Return a key that is equal for all targets that denote the same talker."""
    match target:
        case Talker():
            return get_key(target)
        case str():
            talker = next((talker for talker in scene.talkers if talker.name == target), None)
        case _:
            talker = find_nearest(scene.talkers, target)
    return get_key(talker or target)
