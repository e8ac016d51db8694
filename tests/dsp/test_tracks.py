import numpy as np
import pytest

from cocktail_listener.dsp.constants import AZIMUTHS
from cocktail_listener.dsp.tracks import Tracker

STEP_S = 0.05


def feed_speech(tracker, azimuths, duration_s=STEP_S, *, proposed=True):
    """Feed speech from `azimuths`, and return each listed track's azimuth by id."""
    peaks = np.maximum(1 - abs(AZIMUTHS[:, None] - azimuths) / 5, 0).sum(axis=1, dtype=np.float32)
    for _ in range(round(duration_s / STEP_S)):
        tracker.process(peaks, peaks, np.full(len(AZIMUTHS), proposed))
    return {track.id: track.azimuth for track in tracker.tracks}


def rotate_head(tracker, start, end):
    """One talker speaks while a turn of the head moves them from `start` to `end`."""
    for azimuth in np.linspace(start, end, 20):
        feed_speech(tracker, [azimuth])
    return feed_speech(tracker, [end], 1)


@pytest.fixture
def tracker():
    """With two talkers, 20 degrees apart."""
    tracker = Tracker(STEP_S)
    feed_speech(tracker, [-8], 1)
    feed_speech(tracker, [-8, 12], 3)
    return tracker


def test_tracker_keeps_talker_listed_through_pause(tracker):
    feed_speech(tracker, [12], 8)
    assert [track.silent_s for track in tracker.tracks] == pytest.approx([8, 0])
    assert feed_speech(tracker, [-8, 12]) == pytest.approx({1: -8, 2: 12})


def test_tracker_unlists_within_20_s_and_returns_id_within_three_steps(tracker):
    feed_speech(tracker, [-8, 12], 60)
    assert feed_speech(tracker, [], 20) == {}
    feed_speech(tracker, [], 120)
    assert [track.id for track in tracker.remembered] == [1, 2]
    assert list(feed_speech(tracker, [12], 3 * STEP_S)) == [2]
    assert [track.id for track in tracker.remembered] == [1]


def test_tracker_forgets_after_ten_minutes_and_never_reuses_id(tracker):
    feed_speech(tracker, [], 601)
    assert not tracker.remembered
    assert list(feed_speech(tracker, [12], 1)) == [3]


def test_tracker_reports_click_as_unconfirmed_only(tracker):
    assert len(feed_speech(tracker, [-8, 12, 60], 0.15)) == 2
    assert [detection.azimuth for detection in tracker.unconfirmed] == pytest.approx([60])


def test_tracker_does_not_remember_brief_sound(tracker):
    while len(feed_speech(tracker, [-8, 12, 60])) < 3:
        assert tracker.unconfirmed
    assert not tracker.unconfirmed
    assert len(feed_speech(tracker, [-8, 12], 2.5)) == 2
    assert not tracker.remembered


def test_tracker_lists_only_proposed_azimuths(tracker):
    assert len(feed_speech(tracker, [-8, 12, 60], 1, proposed=False)) == 2


def test_tracker_rotates_silent_talker_with_head(tracker):
    assert rotate_head(tracker, 12, 42) == pytest.approx({1: 22, 2: 42}, abs=0.5)


def test_tracker_rotates_remembered_talker_with_head(tracker):
    feed_speech(tracker, [12], 20)
    assert list(rotate_head(tracker, 12, 42)) == [2]
    assert feed_speech(tracker, [22], 1) == pytest.approx({1: 22, 2: 42}, abs=0.5)


def test_tracker_mirrors_talker_behind_head_and_recovers_them(tracker):
    feed_speech(tracker, [-8, 12, 70], 3)
    assert rotate_head(tracker, -8, 42)[3] == pytest.approx(60, abs=1)  # 120 degrees
    assert rotate_head(tracker, 42, -8)[3] == pytest.approx(70, abs=1)


def test_tracker_realigns_returning_talker_without_moving_others(tracker):
    feed_speech(tracker, [-8], 3)
    azimuths = feed_speech(tracker, [22], 1)
    assert azimuths == pytest.approx({1: -8, 2: 22}, abs=2.5)


def test_tracker_keeps_ids_through_abrupt_rotation(tracker):
    assert feed_speech(tracker, [12, 32], 0.5) == pytest.approx({1: 12, 2: 32}, abs=0.1)


def test_tracker_keeps_ids_through_rotation_in_short_pause(tracker):
    feed_speech(tracker, [], 1)
    assert feed_speech(tracker, [-38, -18], 1) == pytest.approx({1: -38, 2: -18}, abs=0.1)


def test_tracker_gives_new_id_beside_paused_talker(tracker):
    assert feed_speech(tracker, [37], 1) == pytest.approx({1: -8, 2: 12, 3: 37})


def test_tracker_admits_seventh_talker_once_one_of_six_is_silent(tracker):
    others = [-70, -40, 12, 35, 60]
    feed_speech(tracker, [-8, *others], 3)
    assert list(feed_speech(tracker, [-8, *others, 90], 5)) == [1, 2, 3, 4, 5, 6]
    assert list(feed_speech(tracker, [*others, 90], 1)) == [1, 2, 3, 4, 5, 6]
    assert list(feed_speech(tracker, [*others, 90], 1)) == [2, 3, 4, 5, 6, 7]
    assert [track.id for track in tracker.remembered] == [1]


def test_tracker_move_keeps_ids_and_drops_unmapped(tracker):
    tracker.move(lambda azimuth: 2 * azimuth if azimuth > 0 else None)
    assert feed_speech(tracker, []) == pytest.approx({2: 24})


def test_tracker_reset_forgets_talkers_and_restarts_ids(tracker):
    tracker.reset()
    assert feed_speech(tracker, [50]) == {}
    assert feed_speech(tracker, [50], 1) == pytest.approx({1: 50})
