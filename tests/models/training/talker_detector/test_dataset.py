from dataclasses import replace

import numpy as np
import pytest

from cocktail_listener.dsp.constants import AZIMUTHS
from cocktail_listener.models.talker_detector import PRESENT, SPEAKING, TalkerDetector
from cocktail_listener.models.training.simulator import STATIC, Simulator
from cocktail_listener.models.training.talker_detector.dataset import create_example
from cocktail_listener.models.training.talker_detector.non_speech import GENERATORS
from cocktail_listener.models.training.talker_detector.scenes import SceneLayout, SceneSampler

STEP_COUNT = 96


def create_examples(corpus, layout, **conditions):
    rng = np.random.default_rng(0)
    sampler = SceneSampler(Simulator(corpus, rng, replace(STATIC, **conditions)), STEP_COUNT)
    return [create_example(sampler.sample_scene(layout), rng) for _ in range(3)]


@pytest.mark.parametrize("kind", GENERATORS)
def test_non_speech_generator_gives_finite_audio_of_requested_length(kind):
    for seed in range(5):
        audio = GENERATORS[kind](np.random.default_rng(seed), 40_001)
        assert (audio.shape, audio.dtype) == ((40_001,), np.float32)
        assert 0 < audio.std() < np.inf


def test_presence_target_lasts_25_steps_after_speech(training_corpus):
    for example in create_examples(training_corpus, SceneLayout(partner_count=2)):
        for step, present in enumerate(example.targets[..., PRESENT]):
            has_spoken = example.targets[max(step - 24, 0) : step + 1, :, SPEAKING].any(axis=0)
            np.testing.assert_array_equal(present > 0, has_spoken)


def test_non_speech_source_has_no_positive_target(training_corpus):
    for example in create_examples(training_corpus, SceneLayout(non_speech_count=1)):
        assert not example.targets.any()
        assert not example.labels.any()


@pytest.mark.parametrize(
    ("layout", "conditions"),
    [
        (SceneLayout(continuous_count=2), {"spaced": 1}),  # mapped to the assumed spacing
        (SceneLayout(2, faces_speaker=True, turn_duration_s=(2, 3), azimuths=(30, -30)), {}),
    ],
)
def test_targets_agree_with_shipped_detector(training_corpus, layout, conditions):
    is_near = abs(AZIMUTHS[:, None] - AZIMUTHS) <= 10
    detected, expected = [], []
    for example in create_examples(training_corpus, layout, **conditions):
        detector, features = TalkerDetector(), example.features.astype(np.float32)
        detected += [detector.process(step)[SPEAKING] @ is_near for step in features]
        expected += list(example.targets[..., SPEAKING] @ is_near)
    assert np.corrcoef(np.ravel(detected), np.ravel(expected))[0, 1] > 0.7
