import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from dask.distributed import LocalCluster
from scipy.signal import lfilter
from typer.testing import CliRunner

from cocktail_listener.app.cli import commands
from cocktail_listener.dsp.errors import InputError

SAMPLE_RATE = 16_000


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch, clips, spatialise):
    monkeypatch.chdir(tmp_path)
    Path("in/deep").mkdir(parents=True)
    soundfile.write("in/left.wav", spatialise(clips[0][: 3 * SAMPLE_RATE], 40, 44_100), 44_100)
    soundfile.write("in/deep/mono.flac", clips[1][:SAMPLE_RATE], SAMPLE_RATE)
    Path("in/notes.txt").write_text("not audio")
    Path("in/._left.wav").write_text("what macOS leaves behind")


def run_features(*arguments, output="out", backend=("--jobs", "1")):
    line = ["features", *arguments, "--out", output, *backend]
    return CliRunner().invoke(commands, line, catch_exceptions=False)


def create_cluster(workers):
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    return LocalCluster(n_workers=workers, threads_per_worker=1, **addresses)


def read_files(directory):
    files = filter(Path.is_file, Path(directory).rglob("*"))
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in files}


def test_features_match_their_axes_and_locate_the_talker():
    run_features("in/left.wav")
    file = dict(np.load("out/left.wav.npz"))
    axes = {
        "images": ("image_times", "frequencies", "intervals"),
        "votes": ("image_times", "frequencies", "azimuths"),
        "f0": ("times",),
    }
    for name, names in axes.items():
        assert file[name].shape == tuple(len(file[axis]) for axis in names)
    assert file["spectrogram"].shape == (len(file["spectrogram_times"]), 2, 20)
    assert file["times"][-1] == pytest.approx(3, abs=0.032)
    assert file["spectrogram_times"][-1] == pytest.approx(3, abs=0.032)
    assert file["azimuths"][file["votes"].sum(axis=(0, 1)).argmax()] == pytest.approx(40, abs=10)
    assert np.median(file["talkers"]["azimuth"]) == pytest.approx(40, abs=10)


def test_features_of_mono_vowel_have_f0_formants_and_ridge_but_no_votes():
    poles = 0.98 * np.exp(2j * np.pi * np.array([600, 1700, 2500, 3500, 4500]) / SAMPLE_RATE)
    vowel = lfilter(
        [1], np.poly([*poles, *poles.conj(), 0.9]).real, np.arange(SAMPLE_RATE) % 128 == 0
    )
    soundfile.write("vowel.wav", 0.5 * vowel / abs(vowel).max(), SAMPLE_RATE)
    run_features("vowel.wav")
    file = dict(np.load("out/vowel.wav.npz"))
    assert np.nanmedian(file["f0"]) == pytest.approx(125, rel=0.02)
    assert np.nanmedian(file["formants"], axis=0) == pytest.approx([600, 1700, 2500], rel=0.1)
    beyond = file["intervals"] > 0.004
    ridge = file["images"][-1].sum(axis=0)[beyond].argmax()
    assert file["intervals"][beyond][ridge] == pytest.approx(0.008, rel=0.02)
    assert "votes" not in file


def test_batch_output_is_identical_on_one_process_two_processes_and_dask():
    run_features(
        "in", output="first"
    )  # kernels that were just compiled round differently from cached ones
    command = Path(sys.executable).with_name("cocktail")
    subprocess.run([command, "features", "in", "--out", "one", "--jobs", "1"], check=True)
    run_features("in", output="two", backend=("--jobs", "2"))
    with create_cluster(workers=2) as cluster:
        run_features("in", output="dask", backend=("--scheduler", cluster.scheduler_address))
        assert cluster.scheduler.n_tasks > 0
    assert set(read_files("one")) == {"in/left.wav.npz", "in/deep/mono.flac.npz"}
    assert read_files("one") == read_files("two") == read_files("dask")


def test_batch_reports_cluster_without_workers(monkeypatch):
    monkeypatch.setattr("cocktail_listener.app.offline.batch.WORKER_TIMEOUT_S", 0.1)
    with create_cluster(workers=0) as cluster, pytest.raises(InputError, match="no worker"):
        run_features("in", backend=("--scheduler", cluster.scheduler_address))


def test_batch_reports_bad_files_and_processes_the_rest():
    Path("in/bad.wav").write_text("not audio")
    result = run_features("in/bad.wav", "missing.wav", "in/deep")
    assert result.exit_code == 1
    assert "bad.wav" in result.stderr
    assert "missing.wav" in result.stderr
    assert result.stdout == "1 written, 0 up to date, 2 failed\n"
    assert set(read_files("out")) == {"deep/mono.flac.npz"}


def test_features_skip_up_to_date_files(clips):
    run_features("in/deep")
    shutil.copy("in/deep/mono.flac", "in/deep/new.flac")
    assert run_features("in/deep").stdout.startswith("1 written, 1 up to date")
    soundfile.write("in/deep/new.flac", clips[2][:SAMPLE_RATE], SAMPLE_RATE)
    assert run_features("in/deep").stdout.startswith("1 written, 1 up to date")
    assert run_features("in/deep", "--every", "0.5").stdout.startswith("2 written, 0 up to date")


@pytest.mark.parametrize("owner", ["another recording", "the user", "nobody"])
def test_features_never_overwrite_a_foreign_file(owner, clips):
    soundfile.write("mono.flac", clips[2][:SAMPLE_RATE], SAMPLE_RATE)
    run_features("mono.flac")
    if owner == "the user":
        np.savez("out/mono.flac.npz", results=[1, 2])
    elif owner == "nobody":
        Path("out/mono.flac.npz").write_text("not an archive")
    before = read_files("out")
    assert "already exists" in run_features("in/deep/mono.flac").stderr
    assert read_files("out") == before


def test_features_reject_colliding_names_before_any_work():
    shutil.copy("in/left.wav", "left.wav")
    with pytest.raises(InputError, match="would share"):
        run_features("in/left.wav", "left.wav")
    assert not Path("out").exists()


def test_features_need_a_channel_pair_and_tolerate_non_finite_samples():
    soundfile.write("four.wav", np.tile([[np.nan], [1e30], [0.1]], (99, 4)), SAMPLE_RATE, "FLOAT")
    assert "--channels" in run_features("four.wav").stderr
    run_features("four.wav", "--channels", "3,4")
    file = dict(np.load("out/four.wav.npz"))
    assert np.isfinite(file["spectrogram"]).all()
    assert file["images"].shape == (0, 100, len(file["intervals"]))


def test_features_warn_of_truncated_file():
    Path("cut.wav").write_bytes(Path("in/left.wav").read_bytes()[:100_000])
    result = run_features("cut.wav")
    assert result.exit_code == 0
    assert "cut short" in result.stderr


@pytest.mark.parametrize("every", ["0", "nan", "inf"])
def test_features_reject_invalid_interval(every):
    with pytest.raises(InputError, match="between images"):
        run_features("in", "--every", every)
