import numpy as np
import pytest

from cocktail_listener.dsp.spatial.sphere import get_behind_the_ear_azimuths, make_sphere_hrirs

SPEED_OF_SOUND = 343.0


def compute_transfer(hrirs, azimuth, frequency_hz):
    response = hrirs.impulse_responses[hrirs.azimuths == azimuth][0]
    times = np.arange(len(response)) / hrirs.sample_rate
    return np.exp(-2j * np.pi * frequency_hz * times) @ response


@pytest.mark.parametrize("sample_rate", [16_000, 44_100, 96_000])
@pytest.mark.parametrize("radius_m", [0.03, 0.0875, 0.15])
def test_sphere_itd_matches_low_frequency_limit(sample_rate, radius_m):
    """Kuhn (1977): the ITD tends to 3 (a / c) sin(azimuth)."""
    left, right = compute_transfer(make_sphere_hrirs(sample_rate, radius_m), 30, 100)
    itd_s = np.angle(left / right) / (2 * np.pi * 100)
    assert itd_s == pytest.approx(3 * radius_m / SPEED_OF_SOUND * 0.5, rel=0.05)
    assert abs(left) == pytest.approx(1, abs=0.03)


def test_sphere_doubles_pressure_at_normal_incidence():
    left, right = abs(compute_transfer(make_sphere_hrirs(48_000), 90, 10_000))
    assert left == pytest.approx(2, rel=0.03)
    assert right < 1.2


def test_behind_the_ear_front_microphones_lead_for_frontal_source():
    hrirs = make_sphere_hrirs(48_000, microphone_azimuths_deg=get_behind_the_ear_azimuths(0.01))
    transfer = compute_transfer(hrirs, 0, 100)
    lead_s = np.angle(transfer[:2] / transfer[2:]) / (2 * np.pi * 100)
    assert lead_s == pytest.approx([1.5 * 0.01 / SPEED_OF_SOUND] * 2, rel=0.05)
