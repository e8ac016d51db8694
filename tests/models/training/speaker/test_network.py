import pytest
import torch

from cocktail_listener.models.speaker.features import BLOCK_FRAME_COUNT, MEL_BAND_COUNT
from cocktail_listener.models.training.speaker.network import (
    CONTEXT_DECAY,
    NetworkConfig,
    SpeakerEmbeddingNetwork,
)

GENERATOR = torch.Generator().manual_seed(0)
AMPLITUDES = torch.randn(3, 2, BLOCK_FRAME_COUNT, MEL_BAND_COUNT, generator=GENERATOR).exp()
MEANS = AMPLITUDES.mean(dim=2)
ZERO_CONTEXT = torch.zeros(2, NetworkConfig().output_size)


def build_network():
    torch.manual_seed(0)
    return SpeakerEmbeddingNetwork(NetworkConfig()).eval()


def test_context_units_hold_decaying_copy_of_output():
    outputs, _, context = build_network()(AMPLITUDES, MEANS, ZERO_CONTEXT)
    weights = (1 - CONTEXT_DECAY) * CONTEXT_DECAY ** torch.tensor([2, 1, 0])
    torch.testing.assert_close(context, torch.tensordot(weights, outputs, 1))


@pytest.mark.parametrize("has_context_units", [True, False])
def test_context_units_are_only_recurrence(has_context_units):
    network = build_network()
    if not has_context_units:
        torch.nn.init.zeros_(network.feedback.weight)
    in_sequence = network(AMPLITUDES, MEANS, ZERO_CONTEXT)[0][-1]
    alone = network(AMPLITUDES[-1:], MEANS[-1:], ZERO_CONTEXT)[0][0]
    assert torch.allclose(in_sequence, alone, atol=1e-6) != has_context_units


def test_network_ignores_input_level():
    network = build_network()
    expected = network(AMPLITUDES, MEANS, ZERO_CONTEXT).outputs
    torch.testing.assert_close(network(1e-3 * AMPLITUDES, 1e-3 * MEANS, ZERO_CONTEXT)[0], expected)
