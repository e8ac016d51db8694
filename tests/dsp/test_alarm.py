import numpy as np
import pytest

from benchmarks.alarm_sounds import ALARMS, SAMPLE_RATE, synthesise_harmonics
from cocktail_listener.dsp.alarm import AlarmDetector
from cocktail_listener.dsp.constants import FRAME_LENGTH, FRAME_S

TIMES_S = np.arange(3 * SAMPLE_RATE) / SAMPLE_RATE
ONSET_S = 2


def get_active_times_s(binaural, detector=None):
    """The end of each frame in which an alarm is reported."""
    detector, states = detector or AlarmDetector(), []
    for start in range(0, len(binaural) - FRAME_LENGTH, FRAME_LENGTH):
        detector.process(np.ascontiguousarray(binaural[start : start + FRAME_LENGTH], np.float32))
        states.append(detector.is_active)
    return (np.flatnonzero(states) + 1) * FRAME_S


def make_alarm(name, rms):
    alarm = rms * ALARMS[name](np.random.default_rng(1), TIMES_S)
    return np.pad(alarm, (ONSET_S * SAMPLE_RATE, 3 * SAMPLE_RATE))


@pytest.fixture(scope="module")
def music():
    """A bass line, a chord and a melody, at an RMS of 0.03."""
    rng, times_s = np.random.default_rng(0), np.arange(8 * SAMPLE_RATE) / SAMPLE_RATE
    parts = []
    for base_hz, note_s in (65, 1.0), (196, 2.0), (262, 2.0), (523, 0.5):
        semitones = rng.choice([0, 2, 4, 5, 7, 9, 12], 16)[(times_s / note_s).astype(int)]
        parts.append(synthesise_harmonics(base_hz * 2 ** (semitones / 12), lambda n, _: 1 / n))
    return 0.015 * sum(parts)


@pytest.mark.parametrize("name", ALARMS)
def test_detector_reports_alarm_over_speech_within_half_a_second(name, clips, spatialise):
    alarm = make_alarm(name, 2 * clips[0].std())
    times_s = get_active_times_s(spatialise(clips[0], 0) + spatialise(alarm, 60))
    assert ONSET_S < times_s[0] < ONSET_S + 0.5
    assert np.diff(times_s).max() == pytest.approx(FRAME_S)  # no gap in any pause
    assert ONSET_S + 3 < times_s[-1] < ONSET_S + 5.9


def test_detector_ignores_speech(clips, second_clips, spatialise):
    talkers = [spatialise(clip, 30 * i - 75) for i, clip in enumerate(clips + second_clips)]
    assert not len(get_active_times_s(np.concatenate([*talkers, sum(talkers[:3])])))


def test_detector_ignores_music_but_not_smoke_alarm_over_it(music, spatialise):
    assert not len(get_active_times_s(spatialise(music, 20)))
    alarm = spatialise(make_alarm("smoke alarm", music.std()), -40)
    assert ONSET_S < get_active_times_s(spatialise(music, 20) + alarm)[0] < ONSET_S + 0.5


def test_detector_reset_restores_initial_state(spatialise):
    detector, alarm = AlarmDetector(), spatialise(make_alarm("horn", 0.05), 0)[: 4 * SAMPLE_RATE]
    expected = get_active_times_s(alarm, detector)
    detector.reset()
    assert not detector.is_active
    np.testing.assert_array_equal(get_active_times_s(alarm, detector), expected)
