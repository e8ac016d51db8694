import numpy as np
import pytest

from cocktail_listener.dsp.cochlea import Cochlea
from cocktail_listener.dsp.correlation import ENERGY, SLOW_ONSET, CrossCorrelation

NOISE = np.random.default_rng(0).standard_normal((2000, 2))


def compute_cues(binaural, sample_rate=16_000):
    return CrossCorrelation(sample_rate, 100).process(Cochlea(sample_rate).process(binaural))


@pytest.mark.parametrize("sample_rate", [16_000, 44_100])
def test_correlation_gives_ipd_and_ild_of_tone(sample_rate):
    times = np.arange(sample_rate // 5) / sample_rate
    phases = 2 * np.pi * Cochlea(sample_rate).frequencies[40] * times
    binaural = np.stack([2 * np.sin(phases + 0.7), np.sin(phases)], axis=1)
    cues = compute_cues(binaural, sample_rate).cues
    np.testing.assert_allclose(cues[-1, :, 40], [np.cos(0.7), np.sin(0.7), 3 / 5], atol=1e-3)


def test_correlation_weights_steady_tone_as_onset_only_at_start():
    tone = np.sin(2 * np.pi * Cochlea(16_000).frequencies[60] * np.arange(8000) / 16_000)
    weights = compute_cues(np.stack([tone, tone], axis=1)).weights[..., 60]
    assert weights[0, SLOW_ONSET] > 0.9
    assert not weights[50:, SLOW_ONSET].any()
    assert weights[-1, ENERGY] > 0.5


def test_correlation_gives_silence_zero_weight():
    assert not compute_cues(np.zeros((1600, 2))).weights.any()


def test_correlation_is_independent_of_level_and_block_size():
    stage, subbands = CrossCorrelation(16_000, 100), Cochlea(16_000).process(1e-3 * NOISE)
    outputs = [stage.process(block) for block in np.split(subbands, [0, 5, 37, 1001])]
    for expected, parts in zip(compute_cues(NOISE), zip(*outputs, strict=True), strict=True):
        np.testing.assert_allclose(np.concatenate(parts)[1:], expected[1:], atol=5e-3)


@pytest.mark.parametrize("sample_rate", [16_000, 44_100])
def test_correlation_fused_with_cochlea_matches_separate_stages(sample_rate):
    stage, cochlea = CrossCorrelation(sample_rate, 100), Cochlea(sample_rate)
    outputs = [stage.process_binaural(cochlea, block) for block in np.split(NOISE, [0, 5, 1001])]
    actual = np.concatenate(outputs, axis=1)
    np.testing.assert_allclose(actual, compute_cues(NOISE, sample_rate), atol=1e-3)
    with pytest.raises(ValueError, match="ears"):
        stage.process_binaural(Cochlea(sample_rate, ears=1), NOISE)


def test_correlation_reset_restores_initial_state():
    stage, subbands = CrossCorrelation(16_000, 100), Cochlea(16_000).process(NOISE)
    expected = stage.process(subbands)
    stage.reset()
    np.testing.assert_array_equal(stage.process(subbands), expected)
