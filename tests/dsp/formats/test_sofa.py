import h5py
import numpy as np
import pytest

from cocktail_listener.assets import DEFAULT_HEAD
from cocktail_listener.dsp.errors import InputError
from cocktail_listener.dsp.formats.sofa import read_sofa
from cocktail_listener.dsp.spatial.sphere import make_sphere_hrirs

SAMPLE_RATE = 48_000
AZIMUTHS = np.arange(0.0, 360.0, 15.0)


def compute_delays(azimuths):
    """(azimuth, ear) in samples: a source on the left reaches the left ear first."""
    return 40 + 16 * np.outer(np.sin(np.radians(azimuths)), [-1, 1])


def make_impulses(azimuths):
    """(azimuth, ear, tap). Their amplitude tells front from back."""
    amplitudes = 2 + np.cos(np.radians(azimuths))
    return np.eye(96)[compute_delays(azimuths).round().astype(int)] * amplitudes[:, None, None]


def make_spherical(azimuths, elevation=0.0, distance=1.5):
    return np.stack(np.broadcast_arrays(azimuths, elevation, distance), axis=1), "spherical"


def make_cartesian(azimuths, origin=(0, 0, 0)):
    angles = np.radians(azimuths)
    return np.stack([np.cos(angles), np.sin(angles), 0 * angles], axis=1) + origin, "cartesian"


@pytest.fixture
def read_variables(tmp_path):
    """Read a simple head's file with some variables changed, or removed with None."""

    def read_variables(all_receivers=False, **changes):
        variables = {
            "Data_IR": make_impulses(AZIMUTHS),
            "Data_SamplingRate": [SAMPLE_RATE],
            "SourcePosition": make_spherical(AZIMUTHS),
        } | changes
        with h5py.File(tmp_path / "head.sofa", "w") as sofa:
            for name, value in variables.items():
                if isinstance(value, tuple):
                    sofa[name], sofa[name].attrs["Type"] = value[0], np.bytes_(value[1])
                elif value is not None:
                    sofa[name.replace("_", ".")] = value
        return read_sofa(tmp_path / "head.sofa", all_receivers=all_receivers)

    return read_variables


@pytest.mark.parametrize(
    "layout",
    [
        pytest.param({}, id="spherical"),
        pytest.param(
            {
                "Data_IR": make_impulses(AZIMUTHS).transpose(1, 2, 0)[None],
                "Data_Delay": np.zeros((1, 2, len(AZIMUTHS))),
                "SourcePosition": make_spherical([0], distance=0),
                "EmitterPosition": make_spherical(AZIMUTHS),
            },
            id="FIR-E with an emitter for each direction",
        ),
        pytest.param(
            {  # 6 orientations of the listener, among 4 loudspeakers that are turned as a group
                "Data_IR": make_impulses(AZIMUTHS).reshape(4, 6, 2, -1).transpose(1, 2, 0, 3),
                "ListenerView": make_spherical(-AZIMUTHS[:6]),
                "SourcePosition": ([[0, 0, 0]], "cartesian"),
                "SourceView": make_spherical([30]),
                "EmitterPosition": (make_cartesian(AZIMUTHS[::6] - 30)[0][..., None], "cartesian"),
            },
            id="FIRE with a turning listener",
        ),
        pytest.param({"SourcePosition": make_cartesian(AZIMUTHS)}, id="cartesian"),
        pytest.param({"SourcePosition": make_spherical(-AZIMUTHS)}, id="counted clockwise"),
        pytest.param({"SourcePosition": make_spherical(AZIMUTHS, 8)}, id="a raised loudspeaker"),
        pytest.param(
            {"SourcePosition": make_spherical([0]), "ListenerView": make_spherical(-AZIMUTHS)},
            id="a turning listener",
        ),
        pytest.param(
            {
                "SourcePosition": make_cartesian(AZIMUTHS + 90, origin=(3, 2, 1.2)),
                "ListenerPosition": ([[3, 2, 1.2]], "cartesian"),
                "ListenerView": ([[0, 1, 0]], "cartesian"),
            },
            id="a room's coordinates",
        ),
        pytest.param(
            {
                "Data_IR": np.concatenate(
                    [gain * make_impulses(AZIMUTHS) for gain in (2, 3, 1, 4)]
                ),
                "SourcePosition": make_spherical(
                    np.tile(AZIMUTHS, 4),
                    np.repeat([30, 0, 0, 0], len(AZIMUTHS)),
                    np.repeat([1.5, 0.2, 1.2, 3], len(AZIMUTHS)),
                ),
            },
            id="several elevations and distances",
        ),
    ],
)
def test_read_sofa_is_independent_of_layout(read_variables, layout):
    head = read_variables(**layout)
    assert head.sample_rate == SAMPLE_RATE
    np.testing.assert_array_equal(head.azimuths, np.arange(-180, 180, 15))
    np.testing.assert_allclose(
        head.impulse_responses, make_impulses(head.azimuths).swapaxes(1, 2), atol=1e-6
    )


def test_read_sofa_applies_fractional_delays(read_variables):
    head = read_variables(Data_IR=make_impulses(0 * AZIMUTHS), Data_Delay=compute_delays(AZIMUTHS))
    radians_per_sample = 2 * np.pi * 500 / SAMPLE_RATE
    tone = np.exp(-1j * radians_per_sample * np.arange(head.impulse_responses.shape[1]))
    left, right = (tone @ head.impulse_responses).T
    lead = np.angle(left / right) / radians_per_sample
    np.testing.assert_allclose(lead, np.diff(compute_delays(head.azimuths))[:, 0], atol=0.1)


def test_read_sofa_orients_default_head():
    head = read_sofa(DEFAULT_HEAD)
    np.testing.assert_array_equal(head.azimuths, np.arange(-180, 180, 5))
    left, right = np.linalg.norm(head.get_response(60), axis=0)
    assert left > 3 * right


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {
                "Data_IR": np.ones((24, 2, 9, 4)),
                "EmitterPosition": (np.ones((4, 3)), "spherical harmonics"),
            },
            "EmitterPosition is in spherical harmonics",
        ),
        ({"Data_IR": None}, "no impulse responses"),
        ({"Data_IR": np.ones((24, 3, 9))}, r"2, 4 or 6 receivers, but has shape \(24, 3, 9\)"),
        ({"Data_IR": np.zeros((24, 2, 9))}, "silent or not finite"),
        ({"Data_IR": np.full((24, 2, 9), np.nan)}, "silent or not finite"),
        ({"Data_SamplingRate": [48]}, "at 48 Hz"),
        ({"Data_SamplingRate": None}, "not laid out as SOFA requires"),
        ({"Data_Delay": [[0, 1e9]]}, "differ by more than"),
        ({"SourcePosition": None}, "no source positions"),
        ({"SourcePosition": make_spherical([0, 90])}, "not laid out as SOFA requires"),
        ({"SourcePosition": make_spherical(AZIMUTHS, 45)}, "near the horizontal plane"),
    ],
)
def test_read_sofa_names_cause_of_rejection(read_variables, changes, message):
    with pytest.raises(InputError, match=message):
        read_variables(**changes)


def test_read_sofa_rejects_truncated_or_other_file(tmp_path, clip_files):
    (tmp_path / "cut.sofa").write_bytes(DEFAULT_HEAD.read_bytes()[:20_000])
    with pytest.raises(InputError, match="is damaged"):
        read_sofa(tmp_path / "cut.sofa")
    with pytest.raises(InputError, match="is not a SOFA file"):
        read_sofa(clip_files[0])


def test_read_sofa_survives_invalid_values(read_variables):
    rng = np.random.default_rng(0)
    names = ["Data_IR", "Data_SamplingRate", "Data_Delay", "SourcePosition", "ListenerView"]
    shapes = [(), (0,), (1,), (1, 2), (1, 3), (24, 2), (24, 3), (24, 2, 0), (24, 2, 5), (0, 2, 5)]
    for _ in range(200):
        values = rng.choice([0, 1, -3, SAMPLE_RATE, 1e300, np.inf, np.nan], 2)
        invalid = rng.choice(values, shapes[rng.integers(len(shapes))])
        try:
            head = read_variables(**{rng.choice(names): invalid})
        except InputError as error:
            assert "\n" not in str(error)
        else:
            assert np.isfinite(head.impulse_responses).all()
            assert (np.diff(head.azimuths) > 0).all()


@pytest.mark.parametrize(
    "order", [(0, 1, 4, 5), (0, 4, 1, 5), (4, 5, 0, 1), (0, 2, 4, 1, 3, 5), (2, 5, 0, 3, 1, 4)]
)
@pytest.mark.parametrize("direction", [1, -1])
def test_read_sofa_orders_hearing_aid_receivers(read_variables, order, direction):
    array = make_sphere_hrirs(SAMPLE_RATE, microphone_azimuths_deg=(95, -95, 100, -100, 105, -105))
    variables = {
        "Data_IR": array.impulse_responses[..., order].swapaxes(1, 2),
        "SourcePosition": make_spherical(direction * array.azimuths),
    }
    expected = array.impulse_responses[..., sorted(order)]
    actual = read_variables(all_receivers=True, **variables).impulse_responses
    np.testing.assert_allclose(actual, expected, atol=1e-6)
    np.testing.assert_array_equal(read_variables(**variables).impulse_responses, actual[..., :2])
