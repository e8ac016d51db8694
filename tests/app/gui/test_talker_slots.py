from cocktail_listener.app.gui.talker_slots import SlotAllocator
from cocktail_listener.app.scene import Talker


def assign_slots(allocator, make_scene, talker_ids, preferred_slots=None):
    scene = make_scene(0, *(Talker(talker_id, 0, 1) for talker_id in talker_ids))
    return {each.talker.id: each.slot for each in allocator.assign_slots(scene, preferred_slots)}


def test_talker_keeps_slot_through_absence(make_scene):
    allocator = SlotAllocator()
    for talker_ids in ([1, 2], [2], [2, 3]):
        assign_slots(allocator, make_scene, talker_ids)
    assert assign_slots(allocator, make_scene, [3, 1]) == {3: 2, 1: 0}


def test_seventh_talker_takes_least_recently_used_slot(make_scene):
    allocator = SlotAllocator()
    for talker_ids in ([1, 2, 3, 4, 5, 6], [1, 3, 4, 5, 6], [3, 4, 5, 6]):
        assign_slots(allocator, make_scene, talker_ids)
    assert assign_slots(allocator, make_scene, [7, 1]) == {7: 1, 1: 0}


def test_reserved_slots_are_assigned_only_by_preference(make_scene):
    allocator = SlotAllocator(reserved_count=2)
    assert assign_slots(allocator, make_scene, [1, 2], {2: 0}) == {1: 2, 2: 0}
    assert assign_slots(allocator, make_scene, [1, 2], {1: 1}) == {1: 1, 2: 0}
    assert assign_slots(allocator, make_scene, [1, 2]) == {1: 1, 2: 0}
    assert assign_slots(allocator, make_scene, [1, 2], {1: 0}) == {1: 0, 2: 2}
