import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import soundfile
from scipy.signal import correlate, correlation_lags

from cocktail_listener.app.offline.mixing import MixtureConfig, Placement, write_mixture
from cocktail_listener.dsp.errors import InputError
from cocktail_listener.dsp.spatial.sphere import make_sphere_hrirs

SAMPLE_RATE = 16_000
ECHO_DELAY = 800  # frames


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch, clips):
    monkeypatch.chdir(tmp_path)
    soundfile.write("ada.wav", clips[0][: 2 * SAMPLE_RATE], SAMPLE_RATE)
    soundfile.write("click.wav", np.eye(1, SAMPLE_RATE)[0], SAMPLE_RATE)
    soundfile.write("silence.wav", np.zeros(SAMPLE_RATE), SAMPLE_RATE)
    soundfile.write("blip.wav", np.ones(9), SAMPLE_RATE)
    with h5py.File("room.sofa", "w") as sofa:
        sofa["Data.IR"] = np.tile(np.eye(1, 1000) + 0.5 * np.eye(1, 1000, ECHO_DELAY), (3, 2, 1))
        sofa["Data.SamplingRate"] = [SAMPLE_RATE]
        sofa["SourcePosition"] = [[0, -1, 0], [1, 0, 0], [0, 1, 0]]


def mix(*talkers, out="out.wav", truth=None, sample_rate=SAMPLE_RATE, **options):
    """The mixture's samples, and the warnings."""
    warnings = []
    config = MixtureConfig([Placement.parse(talker) for talker in talkers], sample_rate, **options)
    write_mixture(Path(out), config, truth, warnings.append)
    return soundfile.read(out)[0], warnings


@pytest.mark.parametrize("sample_rate", [8000, 48_000, 192_000])
@pytest.mark.parametrize("azimuth", [-45, 45])
def test_mix_itd_matches_woodworth(sample_rate, azimuth):
    left, right = mix(f"ada.wav@{azimuth}", sample_rate=sample_rate)[0].T
    lead_s = correlation_lags(len(right), len(left))[correlate(right, left).argmax()] / sample_rate
    angle = np.radians(azimuth)
    assert lead_s == pytest.approx(0.0875 / 343 * (angle + np.sin(angle)), rel=0.35)
    assert len(left) == 2 * sample_rate


def test_mix_reverb_decays_at_requested_rt60():
    energy = np.square(mix("click.wav@0", reverb_s=0.6)[0]).sum(axis=1)
    remaining_db = 10 * np.log10(energy[::-1].cumsum()[::-1] + 1e-20)
    decay_db = remaining_db[SAMPLE_RATE // 10] - remaining_db[3 * SAMPLE_RATE // 10]
    assert 60 * 0.2 / decay_db == pytest.approx(0.6, rel=0.2)


def test_mix_leaves_measured_brir_unequalised():
    left = mix("click.wav@0", sofa=Path("room.sofa"))[0][:, 0]
    np.testing.assert_allclose(
        left / left[0],
        (np.eye(1, SAMPLE_RATE) + np.eye(1, SAMPLE_RATE, ECHO_DELAY) / 2)[0],
        atol=1e-5,
    )


def test_mix_references_sum_to_mixture(clip_files):
    mixture, _ = mix("ada.wav@60", "ada.wav@-60", truth=Path("new/truth"), noise=clip_files[1])
    noise, first, second = (soundfile.read(path)[0] for path in sorted(Path("new/truth").iterdir()))
    np.testing.assert_allclose(first + second + noise, mixture, atol=1e-6)
    assert first[:, 0].std() > first[:, 1].std()
    assert 20 * np.log10((first + second).std() / noise.std()) == pytest.approx(10, abs=0.1)


def test_mix_accepts_antiphase_file(clips):
    soundfile.write("antiphase.wav", np.outer(clips[0][: 2 * SAMPLE_RATE], [1, -1]), SAMPLE_RATE)
    np.testing.assert_allclose(abs(mix("antiphase.wav@0")[0]), abs(mix("ada.wav@0")[0]), atol=1e-3)


def test_mix_with_rear_spacing_writes_four_channels_and_front_references():
    mixture, _ = mix("ada.wav@150", rear_spacing_mm=12, reverb_s=0.3, snr_db=5, truth=Path("truth"))
    references = [soundfile.read(path)[0] for path in Path("truth").iterdir()]
    assert mixture.shape[1] == 4
    np.testing.assert_allclose(sum(references), mixture[:, :2], atol=1e-6)


@pytest.mark.parametrize("receiver_count", [4, 6])
def test_mix_writes_every_receiver_of_sofa_file(receiver_count):
    azimuths = [side * angle for angle in (84, 90, 96)[: receiver_count // 2] for side in (1, -1)]
    head = make_sphere_hrirs(SAMPLE_RATE, microphone_azimuths_deg=azimuths)
    with h5py.File("aids.sofa", "w") as sofa:
        sofa["Data.IR"] = head.impulse_responses.swapaxes(1, 2)
        sofa["Data.SamplingRate"] = [SAMPLE_RATE]
        sofa["SourcePosition"] = [[azimuth, 0, 1] for azimuth in head.azimuths]
        sofa["SourcePosition"].attrs["Type"] = "spherical"
    mixture, _ = mix("ada.wav@0", sofa=Path("aids.sofa"))
    assert mixture.shape[1] == receiver_count
    front, rear = mixture[:, 0], mixture[:, -2]
    assert front[:-1] @ rear[1:] > rear[:-1] @ front[1:]  # the front microphone leads


def test_mix_is_deterministic_for_a_seed():
    first, again, other = (mix("ada.wav@0", reverb_s=0.3, snr_db=5, seed=n)[0] for n in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_placement_allows_at_sign_in_file_name():
    shutil.copy("ada.wav", "ada@home@9.wav")
    np.testing.assert_array_equal(mix("ada@home@9.wav@-30")[0], mix("ada.wav@330")[0])


def test_mix_warns_of_substituted_azimuth_and_truncated_file():
    Path("cut.wav").write_bytes(Path("ada.wav").read_bytes()[: 2 * SAMPLE_RATE])
    direction, cut = mix("cut.wav@32")[1]
    assert "the nearest is 30" in direction
    assert "using its first 1.0 s" in cut


@pytest.mark.parametrize(
    ("talker", "options", "message"),
    [
        ("ada.wav", {}, "not SPEECH@DEGREES"),
        ("ada.wav@left", {}, "not SPEECH@DEGREES"),
        ("ada.wav@nan", {}, "not SPEECH@DEGREES"),
        ("@30", {}, "not SPEECH@DEGREES"),
        ("gone.wav@0", {}, "cannot read gone.wav"),
        ("silence.wav@0", {}, "silence.wav is silent"),
        ("blip.wav@0", {}, "must last from 0.1"),
        ("ada.wav@0", {"noise": Path("silence.wav")}, "silence.wav is silent"),
        ("ada.wav@0", {"out": "./ada.wav"}, "would overwrite the input"),
        ("ada.wav@0", {"out": "truth/talker-1.wav"}, "would overwrite the other output"),
        ("ada.wav@0", {"sample_rate": 48}, "at 48 Hz"),
        ("ada.wav@0", {"reverb_s": 400}, "from 0 to 10 s"),
        ("ada.wav@0", {"rear_spacing_mm": 0.012}, "from 2 to 50 mm, got 0.012"),
        ("ada.wav@0", {"rear_spacing_mm": 12, "sofa": Path("room.sofa")}, "excludes --sofa"),
        ("ada.wav@0", {"snr_db": np.nan}, "from -60 to 60 dB"),
        ("ada.wav@0", {"sofa": Path("room.sofa"), "reverb_s": 1}, "in a room already"),
        ("ada.wav@45", {"sofa": Path("room.sofa")}, "no response from 45 degrees"),
    ],
)
def test_mix_rejects_invalid_config_and_writes_nothing(tmp_path, talker, options, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match=message):
        mix(talker, truth=Path("truth"), **options)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
