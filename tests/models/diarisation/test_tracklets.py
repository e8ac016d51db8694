from itertools import pairwise

import numpy as np
import pytest

from cocktail_listener.dsp.tracks import Detection
from cocktail_listener.models.diarisation.timeline import (
    compute_paths,
    estimate_movement,
    find_segments,
)
from cocktail_listener.models.diarisation.tracklets import (
    MAX_SPLIT_STEPS,
    Tracklet,
    link_detections,
)


def link_azimuths(steps):
    return link_detections(
        [Detection(azimuth, 1.0, slice(0)) for azimuth in step] for step in steps
    )


def make_tracklet(start, stop, azimuth):
    ones = np.ones(stop - start, np.float32)
    return Tracklet(start, azimuth * ones, ones)


def test_linking_follows_two_moving_talkers():
    first, second = link_azimuths([step - 20, step + 20] for step in range(40))
    assert (first.azimuths[20], second.azimuths[20]) == pytest.approx((0, 40), abs=1)


def test_linking_bridges_short_pauses_and_ignores_clicks():
    tracklets = link_azimuths(5 * [[30]] + 3 * [[]] + 5 * [[30]] + [[-60]] + 20 * [[]] + 5 * [[30]])
    assert [(one.start, one.stop) for one in tracklets] == [(0, 13), (34, 39)]


def test_linking_divides_a_long_run_without_losing_a_step():
    tracklets = link_azimuths(500 * [[10]])
    assert all(first.stop == second.start for first, second in pairwise(tracklets))
    assert tracklets[-1].stop == 500
    assert max(len(one.azimuths) for one in tracklets) <= MAX_SPLIT_STEPS


def test_segments_span_short_pauses_only():
    tracklets = [make_tracklet(0, 20, 30), make_tracklet(24, 44, 30), make_tracklet(80, 90, -10)]
    assert list(find_segments(tracklets)) == [(0, 44, 30), (79, 90, -10)]


def test_paths_give_a_shared_seat_to_one_speaker_at_a_time():
    speakers = [
        [make_tracklet(0, 20, 30)],
        [make_tracklet(25, 50, 32)],
        [make_tracklet(9, 30, -40)],
    ]
    is_present = np.isfinite(compute_paths(speakers, 200))
    assert is_present[:, [10, 30, 199]].tolist() == [[1, 0, 0], [0, 1, 0], [1, 1, 0]]


def test_movement_is_zero_only_for_static_speakers():
    static, turning = np.full(100, 40.0), np.linspace(0, 30, 100)
    assert estimate_movement(np.array([static, -static])) == 0
    assert estimate_movement(np.array([static, turning])) == 1


def test_linking_separates_neighbours_who_take_turns():
    first, second = link_azimuths(20 * [[62]] + [[55], [48]] + 20 * [[42]])
    assert (first.azimuth, second.azimuth) == pytest.approx((62, 42), abs=2)
