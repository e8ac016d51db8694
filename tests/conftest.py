"""Shared fixtures: speech clips, a spatialiser, and isolated user directories."""

import signal
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

from cocktail_listener.assets import DEFAULT_HEAD
from cocktail_listener.dsp.formats.sofa import read_sofa
from cocktail_listener.dsp.spatial.room import Room
from cocktail_listener.dsp.spatial.spatialiser import Spatialiser

DATA = Path(__file__).parent / "data"
VOICES = ("ljspeech", "john", "cori")  # an American woman, an American man, a British woman
CLIP_SAMPLE_RATE = 16_000
LIGHT_REVERBERATION = Room(reverb_s=0.25, direct_to_reverberant_db=10)
USER_DIRECTORIES = {  # what platformdirs reads on Linux and macOS, and on Windows
    "XDG_CONFIG_HOME": "config",
    "XDG_DATA_HOME": "data",
    "XDG_STATE_HOME": "state",
    "WIN_PD_OVERRIDE_APPDATA": "data",
    "WIN_PD_OVERRIDE_LOCAL_APPDATA": "data",
}


def pytest_configure():
    """A shell's background job ignores Ctrl-C, and so would every command that a test starts."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def user_directories(tmp_path_factory, monkeypatch):
    """Fresh settings and voices for each test. The cache stays, since compiling is slow."""
    home = tmp_path_factory.mktemp("home")
    for variable, directory in USER_DIRECTORIES.items():
        monkeypatch.setenv(variable, str(home / directory))
    return home


@pytest.fixture(scope="session")
def clip_files():
    """The paths of `clips`."""
    return [DATA / f"{voice}-1.flac" for voice in VOICES]


@pytest.fixture(scope="session")
def clips(clip_files):
    """Three synthetic voices: 8 s each, mono float32 at 16 kHz, at -26 dBFS."""
    return [_load_read_only(path) for path in clip_files]


@pytest.fixture(scope="session")
def second_clips():
    """The voices of `clips`, in the same order, saying something else."""
    return [_load_read_only(DATA / f"{voice}-2.flac") for voice in VOICES]


@pytest.fixture(scope="session")
def spatialise():
    """`spatialise(clip, azimuth, rate)` renders a 16 kHz clip on KEMAR in a room."""
    load_hrirs = cache(lambda sample_rate: read_sofa(DEFAULT_HEAD).resample(sample_rate).equalise())

    def spatialise(clip, azimuth, sample_rate=CLIP_SAMPLE_RATE):
        signal = (
            clip
            if sample_rate == CLIP_SAMPLE_RATE
            else soxr.resample(clip, CLIP_SAMPLE_RATE, sample_rate)
        )
        rng = np.random.default_rng(round(azimuth) % 360)  # each azimuth has its own reflections
        binaural = Spatialiser(load_hrirs(sample_rate), LIGHT_REVERBERATION, rng).spatialise(
            signal, azimuth
        )
        return np.ascontiguousarray(binaural, np.float32)

    return spatialise


def _load_read_only(path):
    """Every test shares the array, so none may change it."""
    samples = soundfile.read(path, dtype="float32")[0]
    samples.flags.writeable = False
    return samples
