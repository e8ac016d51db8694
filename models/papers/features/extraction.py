"""The product's extractor as a front end for the papers' systems."""

from collections.abc import Sequence

import numpy as np

from ....dsp.arrays import Float32Array, copy_as_float32
from ....dsp.extraction.bank import ExtractorBank
from ....dsp.extraction.network import prepare_network
from ...extractors import load_output_model
from ...geometries import load_average_head


def extract_talkers(
    binaural: Float32Array, azimuths: Sequence[float], sample_rate: int
) -> Float32Array:
    """(sample, ear) to (azimuth, sample, ear), aligned with the input."""
    model = load_output_model()
    bank = ExtractorBank(sample_rate, model.stft_config, prepare_network(model.weights))
    padding = bank.delay + -(len(binaural) + bank.delay) % bank.hop_length
    padded = copy_as_float32(np.pad(binaural, ((0, padding), (0, 0))))
    outputs = bank.process(padded, azimuths, load_average_head())
    return outputs[:, bank.delay : bank.delay + len(binaural)]
