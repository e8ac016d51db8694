from dataclasses import replace

import numpy as np
import pytest

from cocktail_listener.assets import DEFAULT_HEAD
from cocktail_listener.dsp.constants import AZIMUTHS, BIN_HZ
from cocktail_listener.dsp.formats.sofa import read_sofa
from cocktail_listener.dsp.geometry import Geometry
from cocktail_listener.dsp.spatial.hrir import make_panned_pair, make_spaced_pair

EXPECTED_IPDS = 2 * np.pi * np.outer(0.4 * np.sin(np.radians(AZIMUTHS)) / 343, BIN_HZ)


def test_spaced_pair_has_ipd_of_path_difference():
    measured = Geometry.from_hrirs("pair", make_spaced_pair(48_000, 0.4))
    for geometry in (measured, Geometry.from_spacing(0.4)):
        np.testing.assert_allclose(geometry.phase, EXPECTED_IPDS, atol=0.02)
        np.testing.assert_allclose(geometry.level, 0, atol=0.1)
        assert geometry.itds_s[-1] == pytest.approx(0.4 / 343, rel=1e-3)


def test_panned_pair_follows_tangent_law():
    is_inner = abs(AZIMUTHS) <= 75
    expected = 20 * np.log10(np.tan(np.radians(45 + AZIMUTHS[is_inner] / 2)))
    measured = Geometry.from_hrirs("pair", make_panned_pair(48_000))
    for geometry in (measured, Geometry.from_panning("panned")):
        np.testing.assert_allclose(geometry.level[is_inner, 100], expected, atol=0.01)
        np.testing.assert_allclose(geometry.phase, 0, atol=1e-3)


@pytest.mark.parametrize("azimuth", [-60, 30, 75])
def test_kemar_itd_matches_woodworth_formula(azimuth):
    geometry, angle = Geometry.from_hrirs("KEMAR", read_sofa(DEFAULT_HEAD)), np.radians(azimuth)
    row, column = AZIMUTHS.searchsorted(azimuth), BIN_HZ.searchsorted(3000)
    itd_s = geometry.phase[row, column] / (2 * np.pi * 3000)
    assert itd_s == pytest.approx(0.0875 / 343 * (angle + np.sin(angle)), rel=0.2)
    assert np.sign(geometry.level[row, column]) == np.sign(azimuth)


@pytest.mark.parametrize("band_hz", [(0, 300), (900, 1400)])
def test_from_hrirs_adds_no_turns_across_invalid_band(band_hz):
    pair = make_spaced_pair(48_000, 0.4)
    spectra = np.fft.rfft(pair.impulse_responses, 256, axis=1)
    progress = np.interp(np.fft.rfftfreq(256, 1 / 48_000), band_hz, (0, 1))
    spectra[..., 0] *= np.exp(-2j * np.pi * progress)  # one turn of phase within the band
    corrupted = replace(pair, impulse_responses=np.fft.irfft(spectra, axis=1))
    errors = Geometry.from_hrirs("pair", corrupted).phase - EXPECTED_IPDS
    assert np.abs(errors[:, BIN_HZ > 2000]).max() < 0.5


def test_snap_azimuth_moves_only_lateral_talkers_of_split_channels():
    split, panned = Geometry.from_panning("split"), Geometry.from_panning("panned")
    assert list(map(split.snap_azimuth, [-78, 10, 70])) == [-90, 10, 90]
    assert panned.snap_azimuth(-78) == -78
