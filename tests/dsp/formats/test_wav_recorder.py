import numpy as np
import pytest
import soundfile

from cocktail_listener.dsp.arrays import copy_as_float32
from cocktail_listener.dsp.errors import InputError
from cocktail_listener.dsp.formats import wav_recorder
from cocktail_listener.dsp.formats.wav_recorder import WavRecorder

NOISE = copy_as_float32(np.random.default_rng(0).uniform(-1, 1, (1000, 2)))


def test_recorder_keeps_file_valid_before_closing(tmp_path):
    recorder = WavRecorder(tmp_path / "a.wav", 44_100)
    recorder.write(NOISE[:300])
    recorder.write(NOISE[300:])
    samples, sample_rate = soundfile.read(tmp_path / "a.wav")
    recorder.close()
    assert sample_rate == 44_100
    assert samples == pytest.approx(NOISE, abs=2**-23)


def test_recorder_never_replaces_file(tmp_path):
    (tmp_path / "a.wav").write_text("original")
    with pytest.raises(InputError, match="exists"):
        WavRecorder(tmp_path / "a.wav", 48_000)
    assert (tmp_path / "a.wav").read_text() == "original"


def test_recorder_reports_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(wav_recorder, "MAX_DATA_BYTES", 1500 * 6)
    recorder = WavRecorder(tmp_path / "a.wav", 48_000)
    recorder.write(NOISE)
    with pytest.raises(InputError, match="4 GB"):
        recorder.write(NOISE)
    recorder.close()
    assert soundfile.info(tmp_path / "a.wav").frames == 1000


def test_recorder_rejects_other_extension(tmp_path):
    with pytest.raises(InputError, match=r"must be \.wav"):
        WavRecorder(tmp_path / "a.flac", 48_000)
