import numpy as np
import pytest
import soxr

from cocktail_listener.dsp.metrics import compute_si_sdr, compute_stoi
from cocktail_listener.dsp.spatial.spatialiser import Spatialiser
from cocktail_listener.dsp.spatial.sphere import get_behind_the_ear_azimuths, make_sphere_hrirs

MICROPHONE_GAINS = 10 ** (np.array([0, 0, 2, -2]) / 20)


def record(clip, azimuth, spacing_m=0.012, sample_rate=16_000):
    azimuths = get_behind_the_ear_azimuths(spacing_m)
    spatialiser = Spatialiser(make_sphere_hrirs(sample_rate, microphone_azimuths_deg=azimuths))
    speech = soxr.resample(clip[:64_000], 16_000, sample_rate)
    return spatialiser.spatialise(speech, azimuth) * MICROPHONE_GAINS


@pytest.mark.parametrize(
    ("spacing_m", "azimuth", "sample_rate"),
    [(0.007, 0, 16_000), (0.012, 40, 44_100), (0.02, -20, 96_000)],
)
def test_directional_microphone_rejects_mirror_position(
    run_chain, clips, spacing_m, azimuth, sample_rate
):
    target = record(clips[0], azimuth, spacing_m, sample_rate)
    mixture = target + record(clips[1], 180 - azimuth, spacing_m, sample_rate)
    before, after = (
        compute_stoi(signal[sample_rate:], target[sample_rate:, :2], sample_rate)
        for signal in (mixture[:, :2], run_chain(mixture, sample_rate))
    )
    assert after - before > 0.15


@pytest.mark.parametrize("azimuth", [0, 60, -90])
def test_directional_microphone_passes_lone_talker_without_latency(run_chain, clips, azimuth):
    microphones = record(clips[2], azimuth)
    output = run_chain(microphones, 16_000)
    assert compute_si_sdr(output, microphones[:, :2]) > 20
    assert output.std(axis=0) == pytest.approx(microphones[:, :2].std(axis=0), rel=0.1)


def test_directional_microphone_does_not_amplify_uncorrelated_noise(run_chain):
    noise = np.random.default_rng(0).normal(0, 0.01, (32_000, 4))
    assert run_chain(noise, 16_000).std() < 1.05 * noise.std()


@pytest.mark.parametrize("invalid", [0, np.nan])
def test_directional_microphone_survives_dead_rear_channels(run_chain, clips, invalid):
    microphones = np.pad(record(clips[0], 0), ((4000, 4000), (0, 0)))
    microphones[:, 2:] = invalid
    assert compute_si_sdr(run_chain(microphones, 16_000), microphones[:, :2]) > 30


def test_directional_microphone_is_independent_of_block_size(run_chain, clips):
    mixture = (record(clips[0], 0) + record(clips[1], 180))[:8000]
    assert np.array_equal(run_chain(mixture, 16_000, block_size=7), run_chain(mixture, 16_000))
