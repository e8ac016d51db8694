import numpy as np
import pytest
import soundfile
import soxr

from cocktail_listener.app.voices.enrolment import enroll, enroll_file
from cocktail_listener.dsp.errors import InputError

SAMPLE_RATE = 16_000


def test_embedding_is_nearest_to_same_speaker_in_room(clips, second_clips, spatialise):
    mono = np.array([enroll("x", clip, SAMPLE_RATE).print for clip in clips])
    binaural = np.array(
        [enroll("x", spatialise(clip, 50), SAMPLE_RATE).print for clip in second_clips]
    )
    assert (binaural @ mono.T).argmax(axis=1).tolist() == [0, 1, 2]


def test_embedding_ignores_rate_level_dtype_and_channel_faults(clips):
    expected = enroll("Ada", clips[0], SAMPLE_RATE).print
    for samples, sample_rate in [
        (soxr.resample(clips[0], SAMPLE_RATE, 44_100), 44_100),
        (0.01 * clips[0].astype(np.float64), SAMPLE_RATE),
        ((clips[0] * 2**15).astype(np.int16), SAMPLE_RATE),
        (np.stack([0 * clips[0], clips[0]], axis=1), SAMPLE_RATE),
        (np.stack([-clips[0], clips[0]], axis=1), SAMPLE_RATE),
    ]:
        assert enroll("Ada", samples, sample_rate).print @ expected > 0.99


def test_enroll_zeroes_non_finite_samples(clips):
    corrupt = clips[0].copy()
    corrupt[1000:1003], corrupt[9000] = (np.nan, np.inf, -np.inf), 1e30
    assert (
        enroll("Ada", corrupt, SAMPLE_RATE).print @ enroll("Ada", clips[0], SAMPLE_RATE).print > 0.9
    )


def test_enroll_keeps_at_most_one_minute(clips):
    assert enroll("Ada", np.tile(clips[0], 10), SAMPLE_RATE).duration_s == 60


def test_enroll_rejects_short_speech_and_gives_duration(clips):
    with pytest.raises(InputError, match=r"found [12]\.\d s of speech.*needs 3 s"):
        enroll("Ada", np.pad(clips[0][: 2 * SAMPLE_RATE], 5 * SAMPLE_RATE), SAMPLE_RATE)


@pytest.mark.parametrize(
    ("samples", "sample_rate", "reason"),
    [
        (np.zeros(10 * SAMPLE_RATE), SAMPLE_RATE, "silent"),
        (np.zeros(0), SAMPLE_RATE, "silent"),
        (np.full(10 * SAMPLE_RATE, np.nan), SAMPLE_RATE, "silent"),
        (np.random.default_rng(0).normal(0, 0.1, 10 * SAMPLE_RATE), SAMPLE_RATE, "of speech"),
        (np.ones((2, SAMPLE_RATE)), SAMPLE_RATE, r"\(frames, 2\)"),
        (np.ones(SAMPLE_RATE), 0, "sample rate"),
    ],
)
def test_enroll_rejects_non_speech(samples, sample_rate, reason):
    with pytest.raises(InputError, match=reason):
        enroll("Ada", samples, sample_rate)


@pytest.mark.parametrize("name", ["30", "-12.5", " +4 ", "1e2", "", "  ", "two\nlines"])
def test_enroll_rejects_invalid_name(clips, name):
    with pytest.raises(InputError, match="name"):
        enroll(name, clips[0], SAMPLE_RATE)


@pytest.mark.parametrize(("channels", "reason"), [(1, "silent"), (4, "4 channels")])
def test_enroll_file_error_names_file(tmp_path, channels, reason):
    soundfile.write(tmp_path / "quiet.wav", np.zeros((SAMPLE_RATE, channels)), SAMPLE_RATE)
    with pytest.raises(InputError, match=f"quiet.wav.*{reason}"):
        enroll_file("Ada", tmp_path / "quiet.wav")
