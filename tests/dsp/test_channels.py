import numpy as np
import pytest

from cocktail_listener.dsp.channels import (
    ChannelCorrection,
    ChannelState,
    ChannelStatistics,
    check_channels,
    downmix,
)

NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, (16_000, 2)).astype(np.float32)


@pytest.mark.parametrize(
    ("mixing_matrix", "expected"),
    [
        ([[1, 0], [0, 1]], []),
        ([[1, 0], [0, 0.15]], []),
        ([[1, 0], [0.06, 0]], []),
        ([[1, 0], [0.5, 0]], []),  # panned
        ([[0, 0], [0, 1e-6]], ["silent"]),
        ([[1, 0], [1, 1e-3]], ["mono"]),
        ([[1, 0], [0.8, 0]], ["mono"]),
        ([[1, 0], [0, 0.06]], ["one-sided"]),
        ([[1, 0], [-1, 0]], ["mono", "inverted"]),
        ([[1, 0], [-0.8, 0.3]], ["inverted"]),
        ([[0, 0], [0, 1]], ["one-sided"]),
        ([[1, 0], [-0.01, 0.01]], ["one-sided"]),
        ([[8, 0], [0, 8]], ["overload"]),
    ],
)
def test_check_channels_reports_findings(mixing_matrix, expected):
    assert list(check_channels(NOISE @ np.transpose(mixing_matrix)).warnings) == expected


@pytest.mark.parametrize("scale", [2.1, 32_767, 2**31])
def test_check_channels_scales_peak_to_full_scale(scale):
    samples = scale * NOISE
    assert check_channels(samples).gain * np.abs(samples).max() == pytest.approx(1)


def test_check_channels_accepts_rare_talker_in_one_channel():
    samples = np.tile(NOISE * np.float32([1, 0]), (300, 1))
    samples[: 2 * len(NOISE)] = np.tile(NOISE * np.float32([0, 1]), (2, 1))
    assert check_channels(samples) == ChannelState()


def test_check_channels_ignores_glitches():
    samples = NOISE.copy()
    samples[100], samples[3000], samples[6000], samples[9000, 0] = np.nan, np.inf, 1e30, 20
    assert check_channels(samples) == ChannelState()


def test_statistics_are_independent_of_block_size():
    statistics = ChannelStatistics()
    for block in np.split(4 * NOISE, [0, 1, 700, 9000]):
        statistics.add(block)
    assert statistics.state == check_channels(4 * NOISE)


def test_correction_balances_channels_and_restores_only_levels():
    correction = ChannelCorrection(inverted=True, imbalance_db=6.0)
    recorded = NOISE * np.float32([10**0.15, -(10**-0.15)])
    np.testing.assert_allclose(correction.apply(recorded), NOISE, atol=1e-6)
    np.testing.assert_allclose(correction.restore(NOISE), recorded * [1, -1], atol=1e-6)
    assert "right channel is about 6 dB quieter" in "".join(
        ChannelState(correction=correction).warnings.values()
    )


def test_restore_inverts_crossfeed():
    correction = ChannelCorrection(crossfeed=0.3)
    np.testing.assert_allclose(correction.restore(correction.apply(NOISE)), NOISE, atol=1e-6)


@pytest.mark.parametrize("signs", [[1], [1, 1], [1, -1], [1, -1, -1, 1]])
def test_downmix_does_not_cancel_antiphase_channels(signs):
    np.testing.assert_allclose(downmix(NOISE[:, :1] * np.float32(signs)), NOISE[:, 0], atol=1e-6)
