import numpy as np
import pytest

from cocktail_listener.dsp.constants import FRAME_LENGTH
from cocktail_listener.dsp.noise_detector import NoiseDetector


def run_detector(speech, snr_db):
    noise = np.random.default_rng(0).normal(0, speech.std() * 10 ** (-snr_db / 20), speech.shape)
    detector = NoiseDetector()
    for frame in (speech + noise).astype(np.float32).reshape(-1, FRAME_LENGTH, 2):
        detector.process(frame, is_speech=True)
    return detector


@pytest.mark.parametrize(("snr_db", "expected"), [(35, False), (10, True), (-5, True)])
def test_noise_detector_depends_on_snr(snr_db, expected, clips, spatialise):
    assert run_detector(spatialise(clips[0], 20), snr_db).is_noisy == expected


def test_noise_detector_holds_verdict_through_a_lull(clips, spatialise):
    speech = spatialise(clips[0], 20)
    detector, verdicts = run_detector(speech, 0), []
    for _ in range(2):
        for frame in speech.reshape(-1, FRAME_LENGTH, 2):
            detector.process(frame, is_speech=True)
        verdicts.append(detector.is_noisy)
    assert verdicts == [True, False]


def test_noise_detector_reset_clears_verdict(clips, spatialise):
    detector = run_detector(spatialise(clips[0], 20), 0)
    detector.reset()
    assert not detector.is_noisy
