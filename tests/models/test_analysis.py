import numpy as np
import pytest

from cocktail_listener.dsp.spatial.spatialiser import scale_to_level
from cocktail_listener.models.analysis import Analysis
from cocktail_listener.models.speech_classifier import SpeechVerifier
from cocktail_listener.models.training.talker_detector.non_speech import GENERATORS

SAMPLE_RATE, FRAME_LENGTH = 16_000, 512
FRAMES_PER_SECOND = SAMPLE_RATE // FRAME_LENGTH


def split_frames(binaural):
    return binaural[: len(binaural) // FRAME_LENGTH * FRAME_LENGTH].reshape(-1, FRAME_LENGTH, 2)


def run_analysis(analysis, binaural):
    """The observations after each frame."""
    return [analysis.process(frame, frame.mean(axis=1)) for frame in split_frames(binaural)]


def synthesise_source(kind, sample_count):
    return scale_to_level(GENERATORS[kind](np.random.default_rng(1), sample_count), -26)


@pytest.mark.parametrize(
    "kind", ["instrument", "ensemble", "percussion", "wind", "machine", "alarm"]
)
def test_analysis_lists_talker_but_not_non_speech_source(clips, spatialise, kind):
    mixture = spatialise(clips[1], -50) + spatialise(synthesise_source(kind, len(clips[1])), 0)
    history = run_analysis(Analysis(None, {}), mixture)[2 * FRAMES_PER_SECOND :]
    assert all(any(abs(talker.azimuth + 50) < 10 for talker in talkers) for talkers in history)
    assert sum(len(talkers) > 1 for talkers in history) < FRAMES_PER_SECOND  # until the verdict


def test_analysis_reports_rejected_track_as_noise_source(clips, spatialise):
    analysis, flags = Analysis(None, {}), []
    mixture = spatialise(clips[1], -50) + spatialise(synthesise_source("wind", len(clips[1])), 0)
    for frame in split_frames(mixture):
        analysis.process(frame, frame.mean(axis=1))
        flags.append(analysis.has_noise_source)
    assert any(flags)
    assert not flags[0]


def test_analysis_skips_paused_talker_and_keeps_their_speech(clips, spatialise):
    analysis, speech = Analysis(None, {}), spatialise(clips[0], 30)[: 3 * SAMPLE_RATE]
    (talker,) = run_analysis(analysis, speech)[-1]
    stored_length = len(analysis.recogniser.get_speech(talker.id))
    assert stored_length > SAMPLE_RATE

    history = run_analysis(analysis, spatialise(clips[1], -40))[2 * FRAMES_PER_SECOND :]
    assert all(paused.f0 is None and paused.formants == () for paused, _ in history)
    assert any(speaking.f0 for _, speaking in history)

    assert run_analysis(analysis, np.zeros((20 * SAMPLE_RATE, 2), np.float32))[-1] == []
    assert talker.id in [track.id for track in analysis.remembered]
    assert len(analysis.recogniser.get_speech(talker.id)) >= stored_length


def test_analysis_reports_unconfirmed_speech_before_listing(clips, spatialise):
    analysis, azimuths = Analysis(None, {}), []
    for frame in split_frames(spatialise(clips[0], 30)):
        if analysis.process(frame, frame.mean(axis=1)):
            break
        azimuths += [detection.azimuth for detection in analysis.unconfirmed]
    assert np.median(azimuths) == pytest.approx(30, abs=5)
    assert not analysis.unconfirmed


def test_verifier_rejects_music_and_reverses_verdict_for_speech(clips, spatialise):
    verifier, verdicts = SpeechVerifier(), []
    music = synthesise_source("ensemble", 3 * SAMPLE_RATE)
    for signal, activity in [(music, 0.0), (music, 1.0), (clips[2][: 3 * SAMPLE_RATE], 1.0)]:
        for frame in split_frames(spatialise(signal, 0)):
            verifier.process(frame, frame, activity)
        verdicts.append(verifier.is_speech)
    assert verdicts == [True, False, True]  # inactive frames are no evidence
