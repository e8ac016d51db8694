import tracemalloc
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile
import soxr

from cocktail_listener.app import InputError, enroll, hear, separate
from cocktail_listener.app.offline.diarisation import diarise_recording
from cocktail_listener.app.offline.source import open_recording
from cocktail_listener.app.offline.stems import separate_recording, write_stems
from cocktail_listener.dsp.metrics import compute_si_sdr

SAMPLE_RATE = 16_000


@pytest.fixture(scope="module")
def render_turns(clips, second_clips, spatialise):
    """Turns are (voice index, azimuth, start in s, end in s). Returns each voice's image."""

    def render_turns(turns):
        sample_count = round((turns[-1][3] + 0.5) * SAMPLE_RATE)
        images = np.zeros((1 + max(turn[0] for turn in turns), sample_count, 2), np.float32)
        speech = [np.concatenate(pair) for pair in zip(clips, second_clips, strict=True)]
        for index, azimuth, start_s, end_s in turns:
            start, stop = round(start_s * SAMPLE_RATE), round(end_s * SAMPLE_RATE)
            excerpt, speech[index] = np.split(speech[index], [stop - start])
            images[index] += spatialise(np.pad(excerpt, (start, sample_count - stop)), azimuth)
        return images

    return render_turns


# The first turn is shorter than the time that the live tracker takes to list a talker.
CONVERSATION = [
    (0, 40, 0.0, 0.6),
    (1, -35, 0.9, 4.0),
    (2, 0, 4.2, 7.5),
    (0, 40, 7.8, 11.5),
    (2, 0, 11.6, 14.0),
    (1, -35, 14.3, 17.0),
    (0, 40, 17.2, 20.0),
]


@pytest.fixture(scope="module")
def conversation(render_turns):
    images = render_turns(CONVERSATION)
    return images, separate(images.sum(axis=0), SAMPLE_RATE)


def get_speakers_at(separation, time_s):
    return [name for name, start_s, end_s, _ in separation.segments if start_s <= time_s < end_s]


def compute_scores(separation, images):
    return [compute_si_sdr(*pair) for pair in zip(separation.stems.values(), images, strict=True)]


def test_separate_gives_each_partner_one_clean_stem(conversation):
    images, separation = conversation
    assert list(separation.stems) == ["talker-1", "talker-2", "talker-3"]
    assert min(compute_scores(separation, images)) > 20
    assert [one.azimuth for one in separation.speakers] == pytest.approx([40, -35, 0], abs=8)
    first_turn = slice(SAMPLE_RATE * 6 // 10)
    assert compute_si_sdr(separation.stems["talker-1"][first_turn], images[0, first_turn]) > 15


def test_separate_labels_every_turn(conversation):
    for index, _, start_s, end_s in CONVERSATION:
        assert get_speakers_at(conversation[1], (start_s + end_s) / 2) == [f"talker-{index + 1}"]


def test_stems_and_residual_add_up_to_the_input(conversation):
    images, separation = conversation
    total = sum(separation.stems.values()) + separation.residual
    np.testing.assert_allclose(total, images.sum(axis=0), atol=1e-6)


def test_stems_of_simultaneous_talkers_beat_the_live_extractor(render_turns):
    images = render_turns([(0, 30, 0, 7), (1, -20, 0.5, 7)])
    live = hear(images.sum(axis=0), SAMPLE_RATE, attend=30, plot=False).sound
    stem, _ = separate(images.sum(axis=0), SAMPLE_RATE).stems.values()
    assert compute_si_sdr(stem, images[0]) > compute_si_sdr(live, images[0]) + 2


def test_speaker_keeps_their_stem_through_silence_and_a_change_of_seat(render_turns):
    images = render_turns([(0, 50, 0, 7), (1, 0, 7.5, 12), (0, -45, 32, 39)])
    separation = separate(images.sum(axis=0), SAMPLE_RATE)
    assert min(compute_scores(separation, images)) > 20
    assert not separation.stems["talker-1"][15 * SAMPLE_RATE : 28 * SAMPLE_RATE].any()


def test_two_voices_in_one_seat_are_two_speakers(render_turns):
    images = render_turns([(0, 20, 0, 5), (1, 20, 6, 11), (0, 20, 12, 17), (1, 20, 18, 23)])
    assert min(compute_scores(separate(images.sum(axis=0), SAMPLE_RATE), images)) > 15


@pytest.mark.parametrize("speaker_count", [2, 4])
def test_speaker_count_overrides_the_estimate(conversation, speaker_count):
    recording = open_recording(conversation[0].sum(axis=0), SAMPLE_RATE)
    assert len(diarise_recording(recording, speaker_count=speaker_count).speakers) == speaker_count


@pytest.mark.parametrize("speaker_count", [0, -1, 2.5])
def test_separate_rejects_an_invalid_speaker_count(speaker_count):
    with pytest.raises(InputError, match="speaker count"):
        separate(np.zeros((100, 2)), SAMPLE_RATE, speakers=speaker_count)


def test_enrolled_name_is_used_and_stays_text_in_a_notebook(conversation, second_clips):
    voice = enroll("<b>John</b>", second_clips[1], SAMPLE_RATE)
    separation = separate(conversation[0].sum(axis=0), SAMPLE_RATE, voices=[voice])
    assert list(separation.stems) == ["talker-1", voice.name, "talker-3"]
    table = ElementTree.fromstring(separation._repr_html_().replace(" controls", ""))
    assert voice.name in [cell.text for cell in table.iter("td")]
    assert len([*table.iter("rect")]) == len(separation.segments)
    assert len([*table.iter("audio")]) == 4


@pytest.mark.parametrize("sample_rate", [8000, 44_100, 192_000])
def test_stems_keep_the_sample_rate_and_the_timing(render_turns, sample_rate):
    signal = soxr.resample(render_turns([(0, 30, 0, 2)])[0], SAMPLE_RATE, sample_rate)
    (stem,) = separate(signal, sample_rate, geometry="head").stems.values()
    assert stem.shape == signal.shape
    assert compute_si_sdr(stem, signal) > 20


@pytest.mark.parametrize("frame_count", [0, 1, 5000])
def test_recording_without_speech_is_all_residual(frame_count):
    noise = np.random.default_rng(0).normal(0.01, 0.01, (frame_count, 2)).astype(np.float32)
    with pytest.warns(UserWarning):
        separation = separate(noise, SAMPLE_RATE)
    assert separation.stems == {}
    np.testing.assert_array_equal(separation.residual, noise)


def test_separation_memory_does_not_grow_with_length(render_turns, tmp_path):
    (image,) = render_turns([(0, 30, 0, 2)])
    peaks = []
    for duration_s in (40, 120):
        soundfile.write(
            path := tmp_path / "in.wav",
            np.pad(image, ((0, duration_s * SAMPLE_RATE), (0, 0))),
            SAMPLE_RATE,
        )
        recording = open_recording(path, geometry="head")
        diarisation = diarise_recording(recording)
        tracemalloc.start()
        frame_count = sum(block.shape[1] for block in separate_recording(recording, diarisation))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert frame_count == recording.frame_count
    assert peaks[1] < 1.3 * peaks[0]


def test_cancelled_stems_leave_no_files(conversation, tmp_path):
    def cancel(_stage, fraction):
        if fraction > 0.9:
            raise KeyboardInterrupt

    images, separation = conversation
    recording = open_recording(images.sum(axis=0), SAMPLE_RATE)
    with pytest.raises(KeyboardInterrupt):
        write_stems(recording, separation.diarisation, tmp_path / "stems", on_progress=cancel)
    assert not list(tmp_path.iterdir())
