import numpy as np
import pytest

from cocktail_listener.dsp.geometry import Geometry
from cocktail_listener.dsp.spatial.hrir import make_spaced_pair
from cocktail_listener.dsp.spatial.spatialiser import Spatialiser
from cocktail_listener.models.papers.features.laterality import compute_laterality

PAIR = Geometry.from_hrirs("pair", make_spaced_pair(48_000, 0.2))


def render_noise(seed, azimuth):
    signal = np.random.default_rng(seed).standard_normal(8000)
    return Spatialiser(make_spaced_pair(16_000, 0.2)).spatialise(signal, azimuth)


def test_laterality_is_high_only_for_source_direction():
    own, mirrored = (
        compute_laterality(azimuth, render_noise(0, 30), PAIR)[20:] for azimuth in (30, -30)
    )
    assert own.shape == (80, 40)
    assert own.mean() > 0.9
    assert mirrored.mean() < 0.5


def test_laterality_is_half_in_equal_uncorrelated_noise():
    binaural = render_noise(0, 0) + np.random.default_rng(1).standard_normal((8000, 2))
    assert compute_laterality(0, binaural, PAIR)[20:].mean() == pytest.approx(0.5, abs=0.12)
