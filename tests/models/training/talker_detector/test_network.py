import numpy as np
import pytest
import torch

from cocktail_listener.assets import TALKER_DETECTOR
from cocktail_listener.models.talker_detector import FEATURE_COUNT, TalkerDetector
from cocktail_listener.models.training.talker_detector.network import (
    DetectorConfig,
    TalkerDetectorNetwork,
    load_detector,
)


@pytest.fixture
def features():
    """Shape (step, azimuth, feature)."""
    torch.manual_seed(0)
    return torch.randn(20, 37, FEATURE_COUNT)


def test_detector_onnx_matches_torch(features):
    network, detector = load_detector(TALKER_DETECTOR), TalkerDetector()
    expected = network.run_sequence(features, network.create_state())[0].sigmoid().mT.detach()
    actual = [detector.process(step) for step in features.numpy()]
    np.testing.assert_allclose(actual, expected, atol=1e-4)
    assert expected.max() > 0.05


def test_context_units_smooth_outputs_and_affect_next_step(features):
    network = TalkerDetectorNetwork(DetectorConfig())
    logits, state = network.run_sequence(features[:1], network.create_state())
    rates = 1 - torch.exp(-0.064 / torch.tensor([0.1, 0.5, 2.0]))
    torch.testing.assert_close(state.context, rates[:, None] * logits[0].sigmoid()[:, None])
    cleared = state._replace(context=0 * state.context)
    assert not torch.equal(*(network.run_sequence(features, one)[0] for one in (state, cleared)))


def test_network_is_left_right_symmetric(features):
    network = TalkerDetectorNetwork(DetectorConfig())
    original, mirrored = (
        network.run_sequence(one, network.create_state())[0] for one in (features, features.flip(1))
    )
    torch.testing.assert_close(original, mirrored.flip(1))
