import numpy as np
import pytest

from cocktail_listener.assets import DEFAULT_HEAD
from cocktail_listener.dsp.constants import BIN_HZ
from cocktail_listener.dsp.errors import InputError
from cocktail_listener.models.geometries import get_candidate_geometries, load_geometry


def test_load_geometry_accepts_every_candidate_name():
    assert [
        load_geometry(geometry.name) for geometry in get_candidate_geometries()
    ] == get_candidate_geometries()


def test_load_geometry_parses_spacing():
    geometry = load_geometry("spaced:0.343")
    np.testing.assert_allclose(geometry.phase[-1], 2 * np.pi * BIN_HZ / 1000, atol=0.05)
    np.testing.assert_allclose(geometry.level, 0, atol=0.1)


@pytest.mark.parametrize("path", [DEFAULT_HEAD, str(DEFAULT_HEAD)])
def test_load_geometry_reads_sofa_file(path):
    geometry = load_geometry(path)
    column = BIN_HZ.searchsorted(500)
    assert geometry.name == "kemar.sofa"
    assert 0.6e-3 < geometry.phase[-1, column] / (2 * np.pi * 500) < 0.9e-3


@pytest.mark.parametrize(
    "text", ["", "kemar", "head:2", "spaced:", "spaced:nan", "spaced:30", "missing.sofa"]
)
def test_load_geometry_rejects_invalid_description(text):
    with pytest.raises(InputError):
        load_geometry(text)
