from collections import Counter

import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

from cocktail_listener.dsp.arrays import copy_as_float32
from cocktail_listener.models.papers.features.f0_formants import compute_frequencies
from cocktail_listener.models.papers.jordan_network import Feedback, JordanNetwork, NetworkConfig
from cocktail_listener.models.papers.phone_recognition import align_phones, transcribe
from cocktail_listener.models.papers.report import compute_difference
from cocktail_listener.models.papers.stimuli import NO_SPEAKER, SOURCE_COUNTS, SPEAKER_ASSIGNMENTS


def test_assignments_cover_all_two_and_three_speaker_mixtures():
    assert Counter(SOURCE_COUNTS) == {2: 60, 3: 60}
    assert len({tuple(speakers) for speakers in SPEAKER_ASSIGNMENTS}) == 120
    assert all(
        len(set(speakers) - {NO_SPEAKER}) == n
        for speakers, n in zip(SPEAKER_ASSIGNMENTS, SOURCE_COUNTS, strict=True)
    )


def test_frequencies_give_each_ears_f0_and_formants():
    sample_rate, resonances = 22_050, 500 + 950 * np.arange(11)
    poles = 0.97 * np.exp(2j * np.pi * resonances / sample_rate)
    tract = np.poly([*poles, *poles.conj(), 0.95]).real
    pulses = np.arange(sample_rate // 2)[:, None] % [225, 150] == 0
    left, right = np.split(
        compute_frequencies(copy_as_float32(lfilter([1], tract, pulses, axis=0)))[10], 2
    )
    np.testing.assert_allclose(left, [sample_rate / 225, *resonances], rtol=0.03)
    np.testing.assert_allclose(right, [sample_rate / 150, *resonances], rtol=0.03)


def test_network_learns_nonlinear_mapping():
    rng = np.random.default_rng(0)
    inputs = copy_as_float32(rng.choice([-1, 1], (1, 40, 2)))
    exclusive_or = copy_as_float32(inputs[..., :1] != inputs[..., 1:])
    network = JordanNetwork(inputs, exclusive_or, NetworkConfig(6, 1500, Feedback.NONE), rng)
    network.fit()
    np.testing.assert_allclose(network.predict(inputs), exclusive_or, atol=0.2)


@pytest.mark.parametrize("feedback", Feedback)
def test_network_remembers_earlier_frame_only_with_context_units(feedback):
    rng = np.random.default_rng(0)
    inputs = copy_as_float32(rng.standard_normal((2, 3, 4)))
    inputs[0, 1:] = inputs[1, 1:]
    network = JordanNetwork(inputs, inputs, NetworkConfig(5, 0, feedback), rng)
    first, second = network.predict(inputs)[:, -1]
    assert np.allclose(first, second) == (feedback is Feedback.NONE)


@pytest.mark.parametrize(
    ("reference", "hypothesis", "counts"),
    [
        ("kitten", "sitting", [4, 0, 1, 2]),
        ("sunday", "saturday", [5, 0, 2, 1]),
        ("abc", "", [0, 3, 0, 0]),
        ("abc", "bcd", [2, 1, 1, 0]),
    ],
)
def test_alignment_counts_each_outcome(reference, hypothesis, counts):
    assert (
        align_phones(*(np.array(list(map(ord, text))) for text in (reference, hypothesis))).tolist()
        == counts
    )


def test_transcribe_drops_short_phone_and_merges_neighbours():
    assert transcribe(np.repeat([3, 7, 3, 9], [12, 3, 12, 12])).tolist() == [3, 9]


def test_difference_has_interval_of_paired_t_test():
    first, second = np.random.default_rng(0).standard_normal((2, 7))
    gap, oracle = compute_difference(first, second, "seeds"), stats.ttest_rel(first, second)
    assert (gap.mean - gap.spread, gap.mean + gap.spread) == pytest.approx(
        oracle.confidence_interval()
    )
