import numpy as np
import pytest
import soxr

from cocktail_listener.app.voices import enroll
from cocktail_listener.dsp.arrays import copy_as_float32
from cocktail_listener.dsp.constants import ANALYSIS_SAMPLE_RATE, FRAME_LENGTH, FRAME_S
from cocktail_listener.models.speaker.embedding import compute_embedding
from cocktail_listener.models.speaker.recogniser import Recogniser

NAMES = ["Linda", "John", "Cori"]


@pytest.fixture(scope="module")
def embeddings(clips):
    return {name: compute_embedding(clip[:, None]) for name, clip in zip(NAMES, clips, strict=True)}


@pytest.fixture(scope="module")
def speech(second_clips, spatialise):
    """Other sentences than the enrolled ones, in a room."""
    return {name: spatialise(clip, 30) for name, clip in zip(NAMES, second_clips, strict=True)}


def run_frames(recogniser, tracks, frontal_ids=()):
    """Return the recogniser's result for every frame. A track whose audio is None is paused."""
    length = min(len(audio) for audio in tracks.values() if audio is not None)
    return [
        recogniser.process(
            {
                id: None if audio is None else copy_as_float32(audio[start : start + FRAME_LENGTH])
                for id, audio in tracks.items()
            },
            frontal_ids,
        )
        for start in range(0, length - FRAME_LENGTH + 1, FRAME_LENGTH)
    ]


def run_names(recogniser, tracks):
    results = run_frames(recogniser, tracks)
    return {id: [result[id].name for result in results] for id in tracks}


def collect_after(time_s, values):
    return set(values[round(time_s / FRAME_S) :])


def test_recogniser_names_three_tracks_without_confusion(embeddings, speech):
    for id, names in run_names(Recogniser(embeddings), dict(enumerate(speech.values()))).items():
        assert set(names) == {None, NAMES[id]}
        assert collect_after(3, names) == {NAMES[id]}


@pytest.mark.parametrize("impostor", NAMES)
def test_recogniser_rejects_unenrolled_speaker(embeddings, speech, impostor):
    others = {name: embedding for name, embedding in embeddings.items() if name != impostor}
    assert collect_after(3, run_names(Recogniser(others), {0: speech[impostor]})[0]) == {None}


def test_recogniser_assigns_name_to_one_track(embeddings, speech):
    tracks = {0: speech["John"], 1: speech["John"][ANALYSIS_SAMPLE_RATE:]}
    names = run_names(Recogniser(embeddings), tracks)
    assert ("John", "John") not in zip(names[0], names[1], strict=True)
    assert {names[0][-1], names[1][-1]} == {"John", None}


@pytest.mark.parametrize("residual_gain", [None, 0, 0.05])
def test_name_persists_through_pause_with_residual(embeddings, speech, residual_gain):
    recogniser = Recogniser(embeddings)
    run_names(recogniser, {0: speech["John"]})
    residual = None if residual_gain is None else residual_gain * speech["Cori"]
    assert set(run_names(recogniser, {0: residual, 1: speech["Cori"]})[0]) == {"John"}


@pytest.mark.parametrize("enrolled", [NAMES, ["John"]], ids=["enrolled", "unenrolled"])
def test_name_changes_with_speaker(embeddings, speech, enrolled):
    recogniser = Recogniser({name: embeddings[name] for name in enrolled})
    run_names(recogniser, {0: np.tile(speech["John"], (3, 1))})
    names = run_names(recogniser, {0: speech["Cori"]})[0]
    assert collect_after(5, names) == {"Cori" if "Cori" in enrolled else None}


def test_name_moves_from_paused_track(embeddings, speech):
    recogniser = Recogniser(embeddings)
    run_names(recogniser, {0: speech["John"]})
    names = run_names(recogniser, {0: None, 1: speech["John"]})
    assert (collect_after(4, names[0]), collect_after(4, names[1])) == ({None}, {"John"})


def test_set_voices_removes_name_immediately(embeddings, speech):
    recogniser = Recogniser(embeddings)
    assert run_names(recogniser, {0: speech["John"]})[0][-1] == "John"
    recogniser.set_voices({})
    assert recogniser.process({0: None})[0].name is None


def test_reset_restores_initial_state(embeddings, speech):
    recogniser, tracks = Recogniser(embeddings), {0: speech["John"][: 3 * ANALYSIS_SAMPLE_RATE]}
    expected = run_frames(recogniser, tracks)
    recogniser.reset()
    assert run_frames(recogniser, tracks) == expected


def test_track_speech_enrols_speaker(speech, clips, spatialise):
    recogniser = Recogniser({})
    run_frames(recogniser, {7: np.concatenate([speech["Cori"], 0 * speech["Cori"]])})
    track_speech = recogniser.get_speech(7)
    assert 6 < len(track_speech) / ANALYSIS_SAMPLE_RATE < 9
    recogniser.set_voices({"Cori": compute_embedding(track_speech[:, None])})
    assert run_names(recogniser, {8: spatialise(clips[2], -40)})[8][-1] == "Cori"
    assert len(recogniser.get_speech(7)) == 0


@pytest.fixture(scope="module")
def conversation(speech):
    """Cori for 4 s, then John, the wearer, for 8 s and 12 dB louder, then Cori again."""
    first_turn, last_turn = np.split(speech["Cori"], [4 * ANALYSIS_SAMPLE_RATE])
    return np.concatenate([first_turn, 4 * speech["John"], last_turn])


@pytest.mark.parametrize("enrolled", [NAMES, ["John"]], ids=["enrolled", "unenrolled"])
def test_wearer_does_not_rename_frontal_talker(embeddings, conversation, enrolled):
    recogniser = Recogniser({name: embeddings[name] for name in enrolled}, ["John"])
    results = [result[0] for result in run_frames(recogniser, {0: conversation}, frontal_ids=[0])]
    names = collect_after(3, [result.name for result in results])
    assert names == {"Cori" if "Cori" in enrolled else None}

    is_wearer = np.array([result.is_wearer_speaking for result in results])
    times_s = np.arange(len(results)) * FRAME_S
    assert is_wearer[(times_s > 5) & (times_s < 12)].mean() > 0.9
    assert is_wearer[(times_s < 4) | (times_s > 13.2)].mean() < 0.1
    assert len(recogniser.get_speech(0)) < 8.5 * ANALYSIS_SAMPLE_RATE


def test_track_has_wearer_name_until_another_talker_speaks(embeddings, speech):
    recogniser = Recogniser(embeddings, ["John"])
    assert run_frames(recogniser, {0: 4 * speech["John"]}, frontal_ids=[0])[-1][0].name == "John"
    results = run_frames(recogniser, {0: speech["Cori"]}, frontal_ids=[0])
    assert collect_after(4, [result[0].name for result in results]) == {"Cori"}


def test_recogniser_names_voice_enrolled_at_8_khz(clips, speech):
    voice = enroll("Linda", soxr.resample(clips[0], ANALYSIS_SAMPLE_RATE, 8000), 8000)
    names = run_names(Recogniser({"Linda": voice.print}), dict(enumerate(speech.values())))
    assert [track_names[-1] for track_names in names.values()] == ["Linda", None, None]
