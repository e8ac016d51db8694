import numpy as np
import pytest

from cocktail_listener.dsp.audio_chain import AudioChain, Stage
from cocktail_listener.dsp.hearing_aid.fitting import Fitting
from cocktail_listener.dsp.hearing_aid.prescription import Audiogram
from cocktail_listener.dsp.jit.compiler import realtime_helper
from cocktail_listener.dsp.realtime.plugin import make_plugin
from cocktail_listener.models.extractors import create_output_extractor

SAMPLE_RATE = 16_000


@pytest.fixture
def chain():
    chain = AudioChain(SAMPLE_RATE, create_output_extractor(SAMPLE_RATE))
    chain.set_stage(Stage.EXTRACTOR, None)
    return chain


@realtime_helper
def apply_affine(coefficients, block):
    for n in range(len(block)):
        block[n, 0] = coefficients[0] * block[n, 0] + coefficients[1]


def process_constant(chain, left, right, frame_count=1000):
    block = np.tile(np.float32([left, right]), (frame_count, 1))
    output = np.empty_like(block)
    chain.process(block, output)
    return output


def test_chain_runs_stages_in_order(chain):
    chain.set_stage(Stage.PROCESSOR, make_plugin(apply_affine, (1.0, 0.1)))
    chain.set_stage(Stage.DIRECTIONAL_MICROPHONE, make_plugin(apply_affine, (2.0, 0.0)))
    assert process_constant(chain, 0.2, 0.2)[-1] == pytest.approx([0.5, 0.2])


def test_limiter_preserves_ild_without_fitting(chain):
    chain.set_ceiling(-20)
    assert process_constant(chain, 0.4, 0.1)[-1] == pytest.approx([0.1, 0.025])


def test_fitting_ceiling_holds_above_unity_volume_for_each_ear(chain):
    chain.set_fitting(Fitting(Audiogram((250, 6000), (0, 0), (0, 0)), calibration_db=120))
    chain.set_volume(20)
    output = process_constant(chain, 0.05, 0.005, 2 * SAMPLE_RATE)
    assert output.max(axis=0) == pytest.approx([0.1, 0.05], rel=0.02)


def test_fade_in_ramps_for_one_second(chain):
    chain.fade_in()
    output = process_constant(chain, 0.5, 0.5, 2 * SAMPLE_RATE)[:: SAMPLE_RATE // 2, 0]
    assert output == pytest.approx([0, 0.25, 0.5, 0.5], abs=0.01)


def test_silence_is_permanent(chain):
    chain.silence()
    chain.set_ceiling(0)
    assert not process_constant(chain, 0.5, 0.5).any()
