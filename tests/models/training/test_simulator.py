from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import correlate

from cocktail_listener.models.training.simulator import STATIC, Conditions, Simulator

DRY = replace(STATIC, drr_db=(39, 40, 41))


def sample_scenes(corpus, conditions, talker_count, scene_count=12, duration_s=1):
    simulator = Simulator(corpus, np.random.default_rng(0), conditions)
    return [simulator.sample_scene(talker_count, duration_s) for _ in range(scene_count)]


def measure_level_db(signal):
    return 10 * np.log10(np.mean(np.square(signal)) + 1e-30)


def test_scenes_are_finite_float32_with_separated_frontal_azimuths(training_corpus):
    for scene in sample_scenes(training_corpus, Conditions(wearer=0.3, panned=0.2), 3, 40):
        assert (scene.mixture.shape, scene.mixture.dtype) == ((16_000, 2), np.float32)
        assert np.isfinite(scene.mixture).all()
        assert np.diff(np.sort(scene.azimuths)).min() >= 15
        assert np.abs(scene.get_azimuths(np.array([0, 9]))).max() <= 90


@pytest.mark.parametrize("variation", [{}, {"rear": 1}, {"sphere_head": 1}, {"measured_room": 1}])
def test_azimuth_matches_the_interaural_time_difference(training_corpus, variation):
    for scene in sample_scenes(training_corpus, replace(DRY, **variation), 1):
        left, right = scene.images[0].T
        lags = np.arange(-16, 17)
        itd_ms = lags[correlate(right, left)[len(left) - 1 + lags].argmax()] / 16
        assert itd_ms == pytest.approx(0.7 * np.sin(np.radians(scene.azimuths[0])), abs=0.25)


def test_close_pair_is_at_most_30_degrees_apart(training_corpus):
    scenes = sample_scenes(training_corpus, replace(DRY, close_pair=1), 2)
    assert max(np.ptp(scene.azimuths) for scene in scenes) <= 30


def test_wearer_is_last_ahead_and_louder(training_corpus):
    scenes = sample_scenes(training_corpus, replace(STATIC, wearer=1), 2, duration_s=4)
    assert all(scene.has_wearer and scene.azimuths[-1] == 0 for scene in scenes)
    levels_db = np.mean([list(map(measure_level_db, scene.images)) for scene in scenes], axis=0)
    assert levels_db[1] > levels_db[0] + 3


def test_short_turns_silence_a_talker_half_of_the_time(training_corpus):
    scenes = sample_scenes(training_corpus, replace(DRY, short_turns=1), 1, duration_s=6)
    assert np.mean([scene.sources[0] == 0 for scene in scenes]) == pytest.approx(0.5, abs=0.12)
