import io
import os
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from scipy.io import wavfile

from cocktail_listener.dsp.errors import InputError
from cocktail_listener.dsp.formats.audio_reader import open_audio, open_stereo_audio, read_audio

SAMPLE_RATE = 48_000
FAST_START = {"movflags": "faststart"}  # the index comes before the samples

# Name: how it is written, and the signal-to-error ratio in dB that its coding allows.
SNDFILE = {
    "u8.wav": ({"subtype": "PCM_U8"}, 25),
    "16.wav": ({"subtype": "PCM_16"}, 70),
    "24.wav": ({"subtype": "PCM_24"}, 110),
    "32.wav": ({"subtype": "PCM_32"}, 130),
    "float.wav": ({"subtype": "FLOAT"}, 130),
    "double.wav": ({"subtype": "DOUBLE"}, 130),
    "big-endian.wav": ({"subtype": "FLOAT", "endian": "BIG"}, 130),
    "extensible.wav": ({"format": "WAVEX", "subtype": "PCM_24"}, 110),
    "rf64.wav": ({"format": "RF64", "subtype": "PCM_24"}, 110),
    "a.w64": ({}, 70),
    "a.flac": ({}, 70),
    "a.aiff": ({}, 70),
    "a.ogg": ({}, 20),
    "a.opus": ({"format": "OGG", "subtype": "OPUS"}, 20),
    "a.mp3": ({}, 20),
}
CONTAINERS = {
    "aac.m4a": ({"codec": "aac", "options": FAST_START}, 20),
    "alac.m4a": ({"codec": "alac", "options": FAST_START}, 70),
    "video.mp4": ({"codec": "aac", "options": FAST_START, "video_s": 3}, 20),
    "video.mov": ({"codec": "pcm_s16le", "options": FAST_START, "video_s": 3}, 70),
    "flac.oga": ({"codec": "flac"}, 70),
    "video.mkv": ({"codec": "flac", "video_s": 3}, 70),
    "a.webm": ({"codec": "libopus"}, 20),
}
MATROSKA_SUFFIXES = (".mkv", ".webm")  # their timestamps are in milliseconds
FORMATS = SNDFILE | CONTAINERS


def make_chirps(duration_s=3.0, sample_rate=SAMPLE_RATE, channel_count=2):
    """A different rising tone in each channel, so that a shift or a swap shows."""
    time = np.arange(round(duration_s * sample_rate))[:, None] / sample_rate
    frequencies = 200 + 130 * np.arange(channel_count)
    return (0.3 * np.sin(2 * np.pi * frequencies * time * (1 + time / 8))).astype(np.float32)


def write_container(path, samples, codec, options=None, video_s=0, chunk_indices=None):
    """Write the 0.1 s chunks of `samples` that `chunk_indices` lists, each at its own time."""
    chunk_length = SAMPLE_RATE // 10
    chunks = np.split(samples, range(chunk_length, len(samples), chunk_length))
    with av.open(path, "w", options=options or {}) as container:
        video = container.add_stream("mpeg4", 10, width=16, height=16) if video_s else None
        audio = container.add_stream(codec, SAMPLE_RATE) if codec else None
        if video:
            picture = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
            for picture.pts in range(10 * video_s):
                container.mux(video.encode(picture))
            container.mux(video.encode(None))
        if audio:
            for index in chunk_indices or range(len(chunks)):
                frame = av.AudioFrame.from_ndarray(chunks[index].reshape(1, -1), "flt", "stereo")
                frame.sample_rate, frame.pts = SAMPLE_RATE, index * chunk_length
                container.mux(audio.encode(frame))
            container.mux(audio.encode(None))


def encode_ogg(samples, sample_rate, subtype):
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, sample_rate, subtype, format="OGG")
    return buffer.getvalue()


def compute_snr_db(samples, reference):
    return 10 * np.log10(np.sum(reference**2) / (np.sum((samples - reference) ** 2) + 1e-20))


@pytest.fixture(scope="module", params=FORMATS)
def audio_path(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("formats") / request.param
    if path.name in SNDFILE:
        soundfile.write(path, make_chirps(), SAMPLE_RATE, **SNDFILE[path.name][0])
    else:
        write_container(path, make_chirps(), **CONTAINERS[path.name][0])
    return path


def test_reader_decodes_every_format_sample_aligned(audio_path):
    with open_stereo_audio(audio_path) as reader:
        samples = np.concatenate(list(reader.blocks(1000)))
    assert (reader.sample_rate, reader.frame_count, reader.is_truncated) == (
        SAMPLE_RATE,
        3 * SAMPLE_RATE,
        False,
    )
    assert samples.dtype == np.float32
    assert compute_snr_db(samples, make_chirps()) > FORMATS[audio_path.name][1]


def test_reader_is_independent_of_block_size(audio_path):
    sizes = np.random.default_rng(0).integers(0, 12_000, 60)
    with open_audio(audio_path) as reader:
        blocks = [reader.read(size) for size in sizes]
    np.testing.assert_array_equal(np.concatenate(blocks), read_audio(audio_path)[0])


def test_seek_reaches_requested_frame(audio_path):
    expected = read_audio(audio_path)[0]
    tolerance = SAMPLE_RATE // 1000 if audio_path.suffix in MATROSKA_SUFFIXES else 0
    with open_audio(audio_path) as reader:
        for frame in (100_001, 7, 3 * SAMPLE_RATE - 3000, 0):
            reader.seek(frame)
            block = reader.read(2000)
            starts = range(max(frame - tolerance, 0), frame + tolerance + 1)
            assert max(compute_snr_db(block, expected[start:][:2000]) for start in starts) > 25
        reader.seek(10 * SAMPLE_RATE)
        assert not len(reader.read(100))
        assert not reader.is_truncated


@pytest.mark.parametrize("name", ["a.flac", "a.ogg", "a.mp3"])
def test_seek_is_exact_in_long_file(tmp_path, name):
    soundfile.write(tmp_path / name, make_chirps(7), SAMPLE_RATE)
    expected = read_audio(tmp_path / name)[0]
    with open_audio(tmp_path / name) as reader:
        reader.seek(7 * SAMPLE_RATE - 3000)
        np.testing.assert_allclose(reader.read(SAMPLE_RATE), expected[-3000:], atol=1e-6)


@pytest.mark.parametrize("order", [1, -1])
def test_reader_decodes_vbr_mp3_without_xing_header(tmp_path, order):
    noise = np.random.default_rng(0).uniform(-0.3, 0.3, (SAMPLE_RATE, 2))
    samples = np.concatenate([noise, np.zeros((4 * SAMPLE_RATE, 2))][::order])
    soundfile.write(path := tmp_path / "a.mp3", samples, SAMPLE_RATE, bitrate_mode="VARIABLE")
    expected = path.read_bytes()
    path.write_bytes(expected[expected.index(expected[:2], expected.index(b"Xing")) :])
    with open_audio(path) as reader:
        assert len(reader.read(10 * SAMPLE_RATE)) == pytest.approx(
            5 * SAMPLE_RATE, abs=SAMPLE_RATE // 10
        )
    assert not reader.is_truncated


def test_reader_reports_truncation(audio_path, tmp_path):
    truncated_path = tmp_path / audio_path.name
    truncated_path.write_bytes(audio_path.read_bytes()[: audio_path.stat().st_size * 9 // 10])
    with open_audio(truncated_path) as reader:
        samples = reader.read(10 * SAMPLE_RATE)
    assert reader.is_truncated
    assert SAMPLE_RATE < len(samples) == reader.frame_count < 3 * SAMPLE_RATE
    np.testing.assert_allclose(samples, read_audio(audio_path)[0][: len(samples)], atol=1e-6)


def test_reader_survives_corruption(audio_path, tmp_path):
    rng = np.random.default_rng(0)
    for _ in range(12):
        data = np.frombuffer(audio_path.read_bytes()[:20_000], np.uint8).copy()
        data[rng.integers(0, rng.choice([64, 1000, len(data)]), 4)] = rng.integers(0, 256, 4)
        (tmp_path / audio_path.name).write_bytes(data.tobytes())
        try:
            assert np.isfinite(read_audio(tmp_path / audio_path.name)[0]).all()
        except InputError as error:
            assert "\n" not in str(error)


@pytest.mark.parametrize("sample_rate", [8000, 11_025, 44_100, 192_000, 384_000])
def test_reader_preserves_sample_rate(tmp_path, sample_rate):
    wavfile.write(tmp_path / "a.wav", sample_rate, make_chirps(0.1, sample_rate))
    samples, actual_rate = read_audio(tmp_path / "a.wav")
    assert actual_rate == sample_rate
    np.testing.assert_array_equal(samples, make_chirps(0.1, sample_rate))


def test_reader_preserves_opus_sample_rate(tmp_path):
    soundfile.write(tmp_path / "a.opus", make_chirps(1, 16_000), 16_000, "OPUS", format="OGG")
    assert read_audio(tmp_path / "a.opus")[1] == 16_000


def test_reader_skips_broadcast_wav_metadata(tmp_path):
    wavfile.write(tmp_path / "a.wav", SAMPLE_RATE, make_chirps(0.1))
    original = (tmp_path / "a.wav").read_bytes()
    body = b"WAVEbext" + (602).to_bytes(4, "little") + bytes(602) + original[12:]
    (tmp_path / "a.wav").write_bytes(b"RIFF" + len(body).to_bytes(4, "little") + body)
    np.testing.assert_array_equal(read_audio(tmp_path / "a.wav")[0], make_chirps(0.1))


@pytest.mark.parametrize(
    ("name", "patches"),
    [
        ("ffmpeg.wav", {4: b"\xff" * 4, 40: b"\xff" * 4}),
        ("sox.wav", {4: b"\x24\xf0\xff\x7f", 40: b"\x00\xf0\xff\x7f"}),
        ("arecord.wav", {4: b"\x24\x00\x00\x80", 40: b"\x00\x00\x00\x80"}),
        ("a.flac", {22: bytes(4)}),
    ],
)
def test_reader_accepts_piped_file_without_warning(tmp_path, name, patches):
    soundfile.write(tmp_path / name, make_chirps(1), SAMPLE_RATE)
    data = bytearray((tmp_path / name).read_bytes())
    for offset, patch in patches.items():
        data[offset : offset + len(patch)] = patch
    (tmp_path / name).write_bytes(data)
    with open_audio(tmp_path / name) as reader:
        assert reader.frame_count == len(reader.read(2 * SAMPLE_RATE)) == SAMPLE_RATE
        assert not reader.is_truncated


@pytest.mark.parametrize("riff_size", [0, 36])
def test_reader_recovers_unfinished_wav(tmp_path, riff_size):
    soundfile.write(tmp_path / "a.wav", make_chirps(1), SAMPLE_RATE, "PCM_24")
    data = bytearray((tmp_path / "a.wav").read_bytes())
    data[4:8], data[40:44] = riff_size.to_bytes(4, "little"), bytes(4)
    (tmp_path / "a.wav").write_bytes(data[:-1])
    with open_audio(tmp_path / "a.wav") as reader:
        np.testing.assert_allclose(reader.read(2 * SAMPLE_RATE), make_chirps(1)[:-1], atol=1e-6)
    assert "cut short or damaged: using its first 1.0 s" in reader.warning


def test_reader_zeroes_non_finite_samples(tmp_path):
    wavfile.write(tmp_path / "a.wav", SAMPLE_RATE, np.float32([[np.nan, 0.5], [np.inf, -np.inf]]))
    assert read_audio(tmp_path / "a.wav")[0].tolist() == [[0, 0.5], [0, 0]]


@pytest.mark.parametrize("name", ["-", "concat:a|b.m4a", "50% é 音.mp3", os.fsdecode(b"\xff.wav")])
@pytest.mark.parametrize("original_name", ["real.flac", "real.m4a"])
def test_reader_detects_format_from_content(tmp_path, monkeypatch, name, original_name):
    monkeypatch.chdir(tmp_path)
    if original_name == "real.flac":
        soundfile.write(original_name, make_chirps(0.2), SAMPLE_RATE)
    else:
        write_container(original_name, make_chirps(0.2), "alac")
    Path(original_name).rename(name)
    assert compute_snr_db(read_audio(name)[0], make_chirps(0.2)) > 70


def test_open_stereo_audio_selects_channels(tmp_path):
    wavfile.write(tmp_path / "a.wav", SAMPLE_RATE, make_chirps(0.1, channel_count=6))
    with open_stereo_audio(tmp_path / "a.wav", (4, 1)) as reader:
        np.testing.assert_array_equal(
            reader.read(SAMPLE_RATE), make_chirps(0.1, channel_count=6)[:, [4, 1]]
        )


@pytest.mark.parametrize(
    ("shape", "sample_rate", "pair", "message"),
    [
        ((10, 1), SAMPLE_RATE, None, "mono, and two ears are needed"),
        ((10, 4), SAMPLE_RATE, None, "4 channels: pick the two ears"),
        ((10, 4), SAMPLE_RATE, (0, 4), "no channel 5"),
        ((10, 4), SAMPLE_RATE, (-1, 0), "no channel 0"),
        ((10, 4), SAMPLE_RATE, (1, 1), "two different channels"),
        ((10, 65), SAMPLE_RATE, (0, 1), "the limit is 64"),
        ((10, 2), 7999, None, "the limits are 8000 and 384000"),
        ((10, 2), 768_000, None, "the limits are 8000 and 384000"),
        ((0, 2), SAMPLE_RATE, None, "holds no audio"),
    ],
)
def test_open_stereo_audio_rejects_unusable_file(tmp_path, shape, sample_rate, pair, message):
    soundfile.write(tmp_path / "a.wav", np.zeros(shape), sample_rate)
    with pytest.raises(InputError, match=message):
        open_stereo_audio(tmp_path / "a.wav", pair)


@pytest.mark.parametrize(("hours", "message"), [(1, "too long to hold"), (49, "48 hours")])
def test_reader_rejects_excessive_duration(tmp_path, hours, message):
    soundfile.write(tmp_path / "a.flac", make_chirps(0.5), SAMPLE_RATE)
    data = bytearray((tmp_path / "a.flac").read_bytes())
    data[21:26] = (0xF << 36 | hours * 3600 * SAMPLE_RATE).to_bytes(5, "big")  # 16 bits; the length
    (tmp_path / "a.flac").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_audio(tmp_path / "a.flac")


def write_without_index(path):
    write_container(path, make_chirps(1), "aac")
    path.write_bytes(path.read_bytes()[:5000])


@pytest.mark.parametrize(
    ("create_file", "message"),
    [
        (lambda path: None, "No such file"),
        (Path.touch, "is empty"),
        (Path.mkdir, "not a file"),
        (os.mkfifo, "not a file"),
        (lambda path: path.write_text("ffconcat version 1.0\nfile b.mp4\n"), "is not WAV"),
        (lambda path: write_container(path, make_chirps(1), None, video_s=1), "no audio stream"),
        (write_without_index, "before its index"),
    ],
)
def test_open_audio_rejects_non_audio_file(tmp_path, create_file, message):
    create_file(tmp_path / "a.mp4")
    with pytest.raises(InputError, match=message):
        open_audio(tmp_path / "a.mp4")


@pytest.mark.parametrize("subtypes", [("VORBIS",) * 3, ("OPUS",) * 3, ("VORBIS", "OPUS", "VORBIS")])
def test_reader_joins_chained_ogg(tmp_path, subtypes):
    links = np.split(make_chirps(), 3)
    data = b"".join(map(encode_ogg, links, [SAMPLE_RATE] * 3, subtypes, strict=True))
    (tmp_path / "a.ogg").write_bytes(data)
    with open_audio(tmp_path / "a.ogg") as reader:
        assert reader.frame_count == 3 * SAMPLE_RATE
        samples = reader.read(4 * SAMPLE_RATE)
        reader.seek(100_000)
        np.testing.assert_array_equal(reader.read(SAMPLE_RATE), samples[100_000:])
    assert compute_snr_db(samples, make_chirps()) > 20
    assert reader.warning is None


def test_reader_converts_ogg_links_to_first_format(tmp_path):
    first = encode_ogg(make_chirps(1), SAMPLE_RATE, "VORBIS")
    second = encode_ogg(make_chirps(1, 16_000, channel_count=1), 16_000, "VORBIS")
    (tmp_path / "a.ogg").write_bytes(first + second)
    samples, _ = read_audio(tmp_path / "a.ogg")
    assert samples.shape == (2 * SAMPLE_RATE, 2)
    assert np.corrcoef(samples[SAMPLE_RATE:, 1], make_chirps(1)[:, 0])[0, 1] > 0.99


def test_reader_reports_truncated_ogg_chain(tmp_path):
    link = encode_ogg(make_chirps(1), SAMPLE_RATE, "VORBIS")
    (tmp_path / "a.ogg").write_bytes(link + link[:100])
    with open_audio(tmp_path / "a.ogg") as reader:
        assert len(reader.read(3 * SAMPLE_RATE)) == SAMPLE_RATE
    assert reader.is_truncated


@pytest.mark.parametrize(
    ("name", "chunk_indices"),
    [
        ("late.mkv", range(5, 30)),
        ("late.mov", range(5, 30)),
        ("gaps.mkv", [*range(4), *range(5, 10), *range(25, 30)]),
        ("early.mkv", range(10)),
        ("early.mov", range(10)),
    ],
)
def test_reader_keeps_audio_on_video_timeline(tmp_path, name, chunk_indices):
    chirps, path = make_chirps(), tmp_path / name
    write_container(path, chirps, "pcm_s16le", video_s=3, chunk_indices=chunk_indices)
    is_present = np.isin(np.arange(max(chunk_indices) + 1), chunk_indices).repeat(SAMPLE_RATE // 10)
    expected = chirps[: len(is_present)] * is_present[:, None]
    with open_audio(path) as reader:
        np.testing.assert_allclose(reader.read(4 * SAMPLE_RATE), expected, atol=1e-4)
        for position in (1000, len(expected) - 30_000):
            reader.seek(position)
            np.testing.assert_allclose(reader.read(4 * SAMPLE_RATE), expected[position:], atol=1e-4)
    assert reader.warning is None


def test_reader_reads_piped_wav_beyond_placeholder_size(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", make_chirps(1), SAMPLE_RATE)
    with path.open("rb+") as file:
        for offset, size in [(4, 0x7FFFF024), (40, 0x7FFFF000)]:
            file.seek(offset)
            file.write(size.to_bytes(4, "little"))
        file.truncate(44 + 3 * 2**30)  # sparse
    with open_audio(path) as reader:
        assert reader.frame_count >= 3 * 2**28
        assert reader.warning is None
