"""The shipped extractors: the output extractor in each size, and the cheaper track extractor."""

from functools import cache

from ..assets import DEFAULT_EXTRACTOR, OUTPUT_EXTRACTORS, TRACK_EXTRACTOR
from ..dsp.constants import ANALYSIS_SAMPLE_RATE
from ..dsp.errors import InputError
from ..dsp.extraction.bank import ExtractorBank
from ..dsp.extraction.extractor import Extractor, prepare_extractor
from ..dsp.extraction.network import Network, prepare_network
from .extractor_model import ExtractorModel, load_extractor_model


@cache
def load_output_model(size: str = DEFAULT_EXTRACTOR) -> ExtractorModel:
    """The low-latency model that filters the output. `size` is a key of `OUTPUT_EXTRACTORS`."""
    if size not in OUTPUT_EXTRACTORS:
        raise InputError(f"extractor must be one of {', '.join(OUTPUT_EXTRACTORS)}, got {size!r}")
    return load_extractor_model(OUTPUT_EXTRACTORS[size])


@cache
def load_track_model() -> ExtractorModel:
    """The model that separates each talker for F0, formants and speaker identification."""
    return load_extractor_model(TRACK_EXTRACTOR)


def create_output_extractor(sample_rate: int, size: str = DEFAULT_EXTRACTOR) -> Extractor:
    model = load_output_model(size)
    return prepare_extractor(sample_rate, model.stft_config, prepare_network(model.weights))


def load_track_network() -> Network:
    return prepare_network(load_track_model().weights)


def create_track_extractors() -> ExtractorBank:
    """One extractor for each talker, at the analysis sample rate."""
    return ExtractorBank(ANALYSIS_SAMPLE_RATE, load_track_model().stft_config, load_track_network())
