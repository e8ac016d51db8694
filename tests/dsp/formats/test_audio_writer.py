import resource
from contextlib import contextmanager

import numpy as np
import pytest
import soundfile
from scipy.io import wavfile

from cocktail_listener.dsp.errors import InputError
from cocktail_listener.dsp.formats import audio_writer
from cocktail_listener.dsp.formats.audio_writer import write_audio

SAMPLE_RATE = 48_000
TONES = np.float32(0.4 * np.sin(np.outer(np.arange(SAMPLE_RATE), [0.03, 0.05])))
parametrize_suffix = pytest.mark.parametrize("suffix", audio_writer.ENCODINGS)


def write_blocks(path, samples, sample_rate=SAMPLE_RATE):
    with write_audio(path, sample_rate, 2) as output:
        for block in np.array_split(samples, 7):
            output.write(block)


@contextmanager
def limit_file_size(size):
    """The kernel refuses to grow any file past this size, as it does on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@parametrize_suffix
@pytest.mark.parametrize("frame_count", [1, 100, SAMPLE_RATE])
def test_writer_preserves_rate_length_and_alignment(tmp_path, suffix, frame_count):
    write_blocks(tmp_path / f"a{suffix.upper()}", TONES[:frame_count])
    samples, sample_rate = soundfile.read(tmp_path / f"a{suffix.upper()}")
    assert (sample_rate, len(samples)) == (SAMPLE_RATE, frame_count)
    assert np.std(samples - TONES[:frame_count]) < 0.02


@parametrize_suffix
def test_writer_accepts_empty_audio(tmp_path, suffix):
    write_blocks(tmp_path / f"a{suffix}", TONES[:0])
    assert [path.name for path in tmp_path.iterdir()] == [f"a{suffix}"]


def test_writer_preserves_overshoot_in_plain_wav(tmp_path):
    write_blocks(tmp_path / "a.wav", 10 * TONES)
    assert (tmp_path / "a.wav").read_bytes().startswith(b"RIFF")
    np.testing.assert_array_equal(wavfile.read(tmp_path / "a.wav")[1], 10 * TONES)


def test_writer_switches_to_rf64_beyond_4_gb(tmp_path):
    with write_audio(tmp_path / "a.wav", SAMPLE_RATE, 2) as output:
        output.write(TONES)
        output.frame_count = output._file.seek(2**29)  # makes a sparse file
        output.write(TONES)
    with soundfile.SoundFile(tmp_path / "a.wav") as file:
        assert (file.format, file.frames) == ("RF64", 2**29 + SAMPLE_RATE)


def test_writer_rejects_aiff_beyond_2_gb(tmp_path):
    with (
        pytest.raises(InputError, match="only 2 GB"),
        write_audio(tmp_path / "a.aiff", SAMPLE_RATE, 2) as out,
    ):
        out.write(np.broadcast_to(np.float32(0), (2**29, 2)))


@pytest.mark.parametrize("suffix", [".flac", ".aiff"])
def test_writer_clips_integer_formats(tmp_path, suffix):
    write_blocks(tmp_path / f"a{suffix}", np.float32([[1, -1], [3, -3], [np.nan, np.inf]]))
    samples = soundfile.read(tmp_path / f"a{suffix}")[0]
    np.testing.assert_allclose(samples, [[1, -1], [1, -1], [0, 0]], atol=1e-6)


@parametrize_suffix
def test_writer_preserves_old_file_on_full_disk(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    write_blocks(path, TONES)
    original = path.read_bytes()
    for size in (0, 20, len(original) // 2, len(original) - 10):
        with pytest.raises(InputError, match="is the disk full"), limit_file_size(size):
            write_blocks(path, TONES)
        assert path.read_bytes() == original
        assert list(tmp_path.iterdir()) == [path]


def test_writer_leaves_no_file_on_interrupt(tmp_path):
    with (
        pytest.raises(KeyboardInterrupt),
        write_audio(tmp_path / "a.flac", SAMPLE_RATE, 2) as output,
    ):
        output.write(TONES)
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "sample_rate", "message"),
    [
        ("a.m4a", SAMPLE_RATE, "extension for audio must be .wav, .flac"),
        ("a", SAMPLE_RATE, "extension for audio must be .wav, .flac"),
        ("a.opus", 44_100, "at 44100 Hz; use .wav"),
        ("a.mp3", 96_000, "at 96000 Hz; use .wav"),
        ("a.ogg", 384_000, "at 384000 Hz; use .wav"),
        ("missing/a.wav", SAMPLE_RATE, "No such file"),
    ],
)
def test_writer_rejects_invalid_output_on_opening(tmp_path, name, sample_rate, message):
    with pytest.raises(InputError, match=message), write_audio(tmp_path / name, sample_rate, 2):
        pytest.fail("the output was opened")
    assert not list(tmp_path.iterdir())
