import math

import numpy as np

from cocktail_listener.app.gui.segment_history import SegmentHistory
from cocktail_listener.app.gui.talker_slots import DisplayedTalker
from cocktail_listener.app.scene import Talker


def build_lane(times_s, is_speaking, duration_s=math.inf):
    history = SegmentHistory(duration_s)
    for time_s in times_s:
        talker = Talker(1, 30, float(is_speaking(time_s)), attended=True)
        history.add_talkers(time_s, (DisplayedTalker(talker, 0),))
    return history.lanes[0]


def get_intervals(segments):
    return [(round(segment.start_s), round(segment.end_s)) for segment in segments]


def test_history_splits_at_pause_but_not_between_words():
    lane = build_lane(np.arange(0, 8, 0.032), lambda t: not (1 < t < 1.2 or 3 < t < 5))
    assert get_intervals(lane.speech) == [(0, 3), (5, 8)]
    assert get_intervals(lane.attention) == [(0, 8)]


def test_history_bridges_missed_scenes():
    assert get_intervals(build_lane(range(6), lambda t: True).speech) == [(0, 5)]


def test_history_discards_old_segments():
    lane = build_lane(range(100), lambda t: t % 10 < 5, duration_s=30)
    assert get_intervals(lane.speech) == [(70, 74), (80, 84), (90, 94)]


def test_history_of_an_hour_is_bounded():
    lane = build_lane(np.arange(0, 3600, 0.5), lambda t: t % 2 < 1)
    assert len(lane.speech) < 600  # of 1800 bursts
