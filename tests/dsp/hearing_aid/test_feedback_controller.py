"""The probe, the canceller and the ducking together, in a simulated closed loop."""

import numpy as np
import pytest
from scipy.signal import sawtooth

from benchmarks.feedback import SAMPLE_RATE, ClosedLoop, make_path
from cocktail_listener.dsp.hearing_aid.fitting import Fitting
from cocktail_listener.dsp.hearing_aid.prescription import Audiogram

TIMES = np.arange(6 * SAMPLE_RATE) / SAMPLE_RATE
NOISE = np.random.default_rng(0).normal(0, 1e-4, (len(TIMES), 2))
NO_PATH = np.zeros((ClosedLoop.BLOCK_FRAMES + 1, 2, 2))
CHORD_HZ = np.where(TIMES % 2 < 1, [[220], [277], [330]], [[196], [247], [294]])
EXTERNAL_SOURCES = {
    "beeps": 0.5 * np.sin(2 * np.pi * 1000 * TIMES) * (TIMES % 1.5 < 0.75),
    "hum": 0.2 * sawtooth(2 * np.pi * 100 * TIMES),
    "whistle": 0.9 * np.sin(2 * np.pi * (2000 * TIMES + 5 * np.sin(5 * TIMES))),
    "organ": 0.1 * sawtooth(2 * np.pi * CHORD_HZ * TIMES).sum(axis=0),
}


@pytest.fixture(scope="module")
def speech(clips, spatialise):
    return spatialise(clips[0], 20, SAMPLE_RATE)[: len(TIMES)] + NOISE


def assert_transparent(loop, source, gain_db=0):
    output, ducking_db = loop.run(source)
    si_sdr_db, level_db = loop.compare(output, source)
    assert si_sdr_db > 8
    assert level_db == pytest.approx(gain_db, abs=2)
    assert not ducking_db.any()


@pytest.mark.parametrize(("latency_ms", "gain_db"), [(10, 6), (200, 6), (25, 15)])
def test_canceller_finds_latency_and_stabilises_loop(speech, latency_ms, gain_db):
    loop, source = ClosedLoop(make_path(latency_ms / 1000)), speech * 10 ** (-gain_db / 20)
    loop.chain.set_volume(gain_db)
    for _ in range(1 + (latency_ms > 100)):  # a long loop builds up slowly
        loop.run(source)
    assert loop.feedback.latency_ms == pytest.approx(latency_ms, abs=1)
    assert_transparent(loop, source, gain_db)


@pytest.mark.parametrize("latency_s", [0.01, 0.05])
def test_canceller_follows_changed_path(speech, latency_s):
    loop = ClosedLoop(2 * make_path())
    loop.run(speech)
    loop.path = 2 * make_path(latency_s, seed=1)
    loop.run(speech)
    assert_transparent(loop, speech)


def test_canceller_stops_when_feedback_ends(speech):
    loop = ClosedLoop(2 * make_path())
    loop.run(speech)
    loop.path = NO_PATH
    for _ in range(3):
        loop.run(speech)
    assert loop.feedback.latency_ms is None


def test_canceller_covers_rear_microphones(speech):
    loop = ClosedLoop(np.hstack([2 * make_path(), 2 * make_path(seed=1)]), rear_microphones=True)
    source = np.hstack([speech, np.roll(speech, 2, axis=0)])
    loop.run(source)
    assert_transparent(loop, source)


def test_canceller_removes_howl_from_fitted_output(speech):
    fitting = Fitting(Audiogram((250, 6000), (30, 60), (30, 60)), compression=False)
    loop = ClosedLoop(make_path() / 4, fitting=fitting)  # the fitting has 20 dB of gain there
    source = speech / 30
    loop.run(source)
    assert loop.compare(loop.run(source)[0], fitting.apply(source, SAMPLE_RATE))[0] > 8


def test_ducking_holds_uncancellable_howl_and_then_recovers(speech):
    path = np.zeros((SAMPLE_RATE // 10, 2, 2))
    path[480::1500] = 1.5 * np.eye(2)  # echoes that one filter window cannot cover
    loop = ClosedLoop(path)
    for _ in range(2):
        loop.run(speech)
    output, ducking_db = loop.run(speech)
    assert ducking_db.min() >= 6
    assert output.std() < 2 * speech.std()  # a howl is ten times as loud
    loop.path = NO_PATH
    loop.run(speech)
    assert_transparent(loop, speech)


@pytest.mark.parametrize("name", EXTERNAL_SOURCES)
def test_external_source_is_neither_ducked_nor_cancelled(name):
    loop, source = ClosedLoop(NO_PATH), np.outer(EXTERNAL_SOURCES[name], [1, 0.8]) + NOISE
    output, ducking_db = loop.run(source)
    assert loop.compare(output, source)[0] > 28
    assert not ducking_db.any()
    assert loop.feedback.latency_ms is None


def test_speech_without_feedback_is_unchanged(speech):
    loop = ClosedLoop(NO_PATH)
    assert loop.compare(loop.run(speech)[0], speech)[0] > 60
