import numpy as np
import pytest
import torch
from torch.utils.data import default_collate

from cocktail_listener.assets import OUTPUT_EXTRACTORS, TRACK_EXTRACTOR
from cocktail_listener.dsp.constants import ANALYSIS_SAMPLE_RATE
from cocktail_listener.dsp.extraction.control import SteeringWriter
from cocktail_listener.dsp.extraction.extractor import apply_extractor, prepare_extractor
from cocktail_listener.dsp.extraction.network import prepare_network
from cocktail_listener.dsp.metrics import compute_si_sdr
from cocktail_listener.models.extractor_model import load_extractor_model
from cocktail_listener.models.geometries import load_average_head
from cocktail_listener.models.training.extractor.dataset import make_example
from cocktail_listener.models.training.extractor.network import ExtractorNetwork, NetworkSizes
from cocktail_listener.models.training.extractor.pipeline import CHUNK_LENGTH, ExtractorPipeline

AZIMUTH_DEG = 32.0


@pytest.fixture
def mixture(clips, spatialise):
    samples = (spatialise(clips[0], 30) + spatialise(clips[1], -40))[: 4 * CHUNK_LENGTH]
    return (samples / samples.std()).astype(np.float16).astype(np.float32)


@torch.no_grad()
def extract_with_torch(model, mixture, sizes):
    """(chunk, sample, ear)."""
    network = ExtractorNetwork(sizes)
    network.load_narrower({name: torch.tensor(w) for name, w in model.weights.items()})
    azimuths = np.full(
        len(mixture) // model.stft_config.get_hop_length(ANALYSIS_SAMPLE_RATE), AZIMUTH_DEG
    )
    example = make_example(mixture, mixture, azimuths, load_average_head())
    _, _, azimuths, tables = default_collate([example])
    pipeline = ExtractorPipeline(network, model.stft_config, 1)
    output = pipeline.process_scenes(torch.tensor(mixture.T[None]), tables, azimuths)
    return output[0].permute(1, 2, 0).numpy()


def extract_compiled(model, mixture):
    """Aligned with the input, and without the make-up gain."""
    network = prepare_network(model.weights)
    extractor = prepare_extractor(ANALYSIS_SAMPLE_RATE, model.stft_config, network)
    SteeringWriter(extractor.control).set_target(AZIMUTH_DEG, load_average_head())
    output, makeup_gain = mixture.copy(), 1
    for hop in output.reshape(-1, len(extractor.hop), 2):
        apply_extractor(extractor, hop, hop)
        hop /= makeup_gain
        makeup_gain = extractor.levels["makeup_gain"][0]
    return np.roll(output, -extractor.delay, axis=0)


@pytest.mark.parametrize(
    "path", [*OUTPUT_EXTRACTORS.values(), TRACK_EXTRACTOR], ids=lambda path: path.stem
)
def test_torch_pipeline_matches_compiled_extractor(path, mixture):
    model = load_extractor_model(path)
    expected = extract_with_torch(model, mixture, NetworkSizes(**model.sizes))
    actual = extract_compiled(model, mixture).reshape(-1, CHUNK_LENGTH, 2)[:, : expected.shape[1]]
    # The first chunk holds the fade-in, and the last lacks the compiled extractor's latency.
    actual, expected = (chunks[1:-1].reshape(-1, 2) for chunks in (actual, expected))
    assert compute_si_sdr(actual, expected) > 45
    assert actual.std() == pytest.approx(expected.std(), rel=1e-3)


def test_widened_network_computes_the_same_output(mixture):
    model = load_extractor_model(TRACK_EXTRACTOR)
    expected = extract_with_torch(model, mixture, NetworkSizes(**model.sizes))
    actual = extract_with_torch(model, mixture, NetworkSizes(48, 96, 16))
    np.testing.assert_allclose(actual, expected, atol=1e-3)
