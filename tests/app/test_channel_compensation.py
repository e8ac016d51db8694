"""The channel check inside `Listener`, from the microphones to the output."""

import numpy as np
import pytest

from cocktail_listener.app import Listener
from cocktail_listener.dsp.channels import ChannelState, check_channels
from cocktail_listener.dsp.metrics import compute_si_sdr

SAMPLE_RATE = 16_000
LENGTH = 4 * SAMPLE_RATE
SETTLED = slice(2 * SAMPLE_RATE, LENGTH - SAMPLE_RATE // 10)


@pytest.fixture(scope="module")
def talkers(clips, spatialise):
    return spatialise(clips[0], 40)[:LENGTH], spatialise(clips[1], -10)[:LENGTH]


def run_listener(audio, target=None, block_size=LENGTH, **settings):
    """Return the listener, and its output without the latency."""
    listener = Listener(SAMPLE_RATE, **settings)
    listener.attend(target)
    blocks = np.split(np.float32(audio), range(block_size, len(audio), block_size))
    return listener, np.concatenate(list(map(listener.process, blocks)))[listener.delay :]


def measure_si_sdr(output, reference):
    return compute_si_sdr(output[SETTLED], reference[SETTLED])


@pytest.mark.parametrize(
    ("gains", "warning"),
    [((1, -1), "inverted"), ((0.5, 1), "unbalanced"), ((1, 0.4), "unbalanced")],
)
def test_mismatched_ears_lose_no_extraction(talkers, gains, warning):
    matched, expected = run_listener(sum(talkers), 40)
    listener, output = run_listener(sum(talkers) * gains, 40)
    assert matched.channel_state == ChannelState()
    assert list(listener.channel_state.warnings) == [warning]
    assert measure_si_sdr(output, talkers[0]) > measure_si_sdr(expected, talkers[0]) - 1
    azimuths = sorted(talker.azimuth for talker in listener.scene.talkers)
    assert azimuths == pytest.approx([-10, 40], abs=7)


def test_polarity_is_corrected_without_click(talkers):
    offset = 0.5  # its sign shows the gain, sample by sample
    audio = (0.3 * sum(talkers) + offset) * [1, -1]
    _, output = run_listener(audio, focus=0)
    gains = output[SAMPLE_RATE // 10 :, 1] / audio[SAMPLE_RATE // 10 : len(output), 1]
    assert gains[-1] == pytest.approx(-1, abs=1e-3)
    assert np.abs(np.diff(gains)).max() < 0.01


def test_imbalance_stays_in_output(talkers):
    audio = sum(talkers) * [0.5, 1]
    listener, output = run_listener(audio, focus=0)
    assert listener.channel_state.correction.imbalance_db < -4
    np.testing.assert_allclose(output[SETTLED], audio[SETTLED], atol=2e-3)


def test_compensation_is_independent_of_block_size(talkers):
    audio = (sum(talkers) * [20, -40])[: 2 * SAMPLE_RATE]
    listener, expected = run_listener(audio, 40)
    assert list(listener.channel_state.warnings) == ["inverted", "unbalanced", "overload"]
    for block_size in (37, 1001):
        np.testing.assert_allclose(run_listener(audio, 40, block_size)[1], expected, atol=1e-4)


@pytest.mark.parametrize("crosstalk", [0, 0.15])
def test_one_talker_per_channel_is_separated(clips, crosstalk):
    sources = np.transpose(clips[:2])[:LENGTH]
    listener, output = run_listener(sources + crosstalk * np.roll(sources, 60, axis=0)[:, ::-1], 90)
    assert sorted(talker.azimuth for talker in listener.scene.talkers) == [-90, 90]
    left_gain, right_gain = (output[SETTLED] * sources[SETTLED]).sum(0) / np.square(
        sources[SETTLED]
    ).sum(0)
    assert left_gain > 0.7
    assert abs(right_gain) < 0.15


@pytest.mark.parametrize(("gains", "fault"), [((1, 1), "mono"), ((0, 1), "one-sided")])
def test_input_without_directions_passes_unchanged(clips, gains, fault):
    audio = np.outer(clips[0][:LENGTH], gains)
    listener, output = run_listener(audio, 40)
    assert listener.channel_state.fault == fault
    np.testing.assert_allclose(output[SETTLED], audio[SETTLED], atol=1e-4)


def test_fault_follows_unplugging_and_replugging(talkers):
    audio, listener, faults = sum(talkers)[: 2 * SAMPLE_RATE], Listener(SAMPLE_RATE), []
    for gains in [(1, 1), (1, 0), (0, 0), (1, 1)]:
        listener.process(audio * np.float32(gains))
        faults.append(listener.channel_state.fault)
    assert faults == [None, "one-sided", "silent", None]


def test_turn_in_one_channel_is_no_fault(clips):
    turns = [np.outer(clips[index][: 2 * SAMPLE_RATE], np.eye(2)[index]) for index in (0, 1, 0, 0)]
    listener, _ = run_listener(np.concatenate(turns))
    assert (listener.scene.geometry, listener.channel_state.warnings) == ("split", {})


def test_overload_is_scaled_down_and_gain_recovers(talkers):
    audio = sum(talkers) / np.abs(sum(talkers)).max()
    listener, output = run_listener(30 * audio, focus=0)
    assert measure_si_sdr(output, audio) > 12
    assert listener.channel_state.gain < 0.1
    listener.process(np.tile(0.2 * audio, (2, 1)))
    assert listener.channel_state.gain == 1


def test_fixed_state_applies_from_first_sample(talkers):
    audio = 32_767 * sum(talkers)
    state = check_channels(audio)
    _, output = run_listener(audio, focus=0, channel_state=state)
    np.testing.assert_allclose(output, state.gain * audio[: len(output)], atol=1e-3)
