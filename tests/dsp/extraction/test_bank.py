import numpy as np
import pytest

from cocktail_listener.dsp.constants import ANALYSIS_SAMPLE_RATE, FRAME_LENGTH
from cocktail_listener.dsp.extraction.bank import ExtractorBank
from cocktail_listener.dsp.extraction.stft_config import TRACK_STFT
from cocktail_listener.dsp.metrics import compute_si_sdr
from cocktail_listener.models.extractors import load_track_network
from cocktail_listener.models.geometries import load_average_head

AZIMUTHS = 50, -20


@pytest.fixture(scope="module")
def images(clips, spatialise):
    return [
        spatialise(clips[i], azimuth)[: 100 * FRAME_LENGTH] for i, azimuth in enumerate(AZIMUTHS)
    ]


@pytest.fixture
def bank():
    return ExtractorBank(ANALYSIS_SAMPLE_RATE, TRACK_STFT, load_track_network())


def test_bank_separates_each_direction(bank, images):
    outputs = bank.process(sum(images), AZIMUTHS, load_average_head())
    for output, image in zip(outputs, images, strict=True):
        assert compute_si_sdr(output[bank.delay :], image[: -bank.delay]) > 5


def test_bank_output_is_independent_of_other_directions(bank, images):
    mixture, geometry = sum(images), load_average_head()
    expected = bank.process(mixture, AZIMUTHS[:1], geometry)[0]
    bank.reset()
    actual = [
        bank.process(frame, [-70, *AZIMUTHS[::-1]][index % 3 :], geometry)[-1]
        for index, frame in enumerate(np.split(mixture, 100))
    ]
    np.testing.assert_allclose(np.concatenate(actual), expected, atol=1e-6)
