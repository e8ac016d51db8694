import numpy as np
import pytest

from cocktail_listener.dsp.arrays import copy_as_float32
from cocktail_listener.dsp.audio_chain import AudioChain, Stage
from cocktail_listener.models.extractors import create_output_extractor


@pytest.fixture(scope="session")
def run_chain():
    """Process (frame_count, 2 or 4) through an audio chain with its extractor stage removed."""

    def run_chain(samples, sample_rate=48_000, fitting=None, block_size=None):
        extractor = create_output_extractor(sample_rate)
        chain = AudioChain(sample_rate, extractor, fitting, rear_microphones=samples.shape[1] == 4)
        chain.set_stage(Stage.EXTRACTOR, None)
        samples, output = copy_as_float32(samples), np.empty((len(samples), 2), np.float32)
        for start in range(0, len(samples), block_size or len(samples)):
            span = slice(start, start + (block_size or len(samples)))
            chain.process(samples[span], output[span])
        return output

    return run_chain
