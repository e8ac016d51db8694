import pickle
import shutil

import numpy as np
import pytest
import soundfile

from cocktail_listener.dsp.errors import InputError
from cocktail_listener.models.training.corpus import Corpus, SpeechCache


def write_tone(speaker_directory, frequency_hz, sample_rate=16_000, session="0"):
    path = speaker_directory / session / "0.wav"
    path.parent.mkdir(parents=True, exist_ok=True)
    tone = 0.5 * np.sin(2 * np.pi * frequency_hz * np.arange(sample_rate) / sample_rate)
    soundfile.write(path, tone, sample_rate)
    return path


def measure_frequency_hz(samples):
    return np.abs(np.fft.rfft(samples.astype(float))).argmax() * 16_000 / len(samples)


def test_cache_distinguishes_corpora_that_share_a_directory(tmp_path):
    for frequency_hz in (300, 500):
        speaker = tmp_path / f"corpus-{frequency_hz}" / "speaker"
        write_tone(speaker, frequency_hz)
        speech = SpeechCache.build([speaker], tmp_path / "cache")
        assert measure_frequency_hz(speech["speaker"]) == frequency_hz


def test_cache_resamples_speech_to_16_khz(tmp_path):
    write_tone(tmp_path / "speaker", 440, sample_rate=44_100)
    samples = SpeechCache.build([tmp_path / "speaker"], tmp_path / "cache")["speaker"]
    assert (len(samples), measure_frequency_hz(samples)) == (16_000, 440)


def test_cache_names_an_unreadable_file(tmp_path):
    write_tone(tmp_path / "speaker", 440).write_bytes(b"not audio")
    with pytest.raises(InputError, match=r"0\.wav"):
        SpeechCache.build([tmp_path / "speaker"], tmp_path / "cache")


def test_cache_is_pickled_without_its_samples(training_corpus):
    pickled = pickle.dumps(training_corpus.speech)
    assert len(pickled) < 1000
    for speaker, samples in pickle.loads(pickled).items():
        np.testing.assert_array_equal(samples, training_corpus.speech[speaker])


@pytest.mark.parametrize(("has_validation", "expected_counts"), [(True, (9, 3)), (False, (8, 1))])
def test_splits_share_no_speaker(corpus_directory, tmp_path, has_validation, expected_counts):
    root = shutil.copytree(corpus_directory, tmp_path / "corpus")
    if not has_validation:
        shutil.rmtree(root / "speech/validation")
    training, validation = (
        set(Corpus.load(root, tmp_path, validation=flag).speech) for flag in (False, True)
    )
    assert (len(training), len(validation)) == expected_counts
    assert not training & validation


def test_recordings_are_split_by_session(corpus_directory, tmp_path):
    root = shutil.copytree(corpus_directory, tmp_path / "corpus")
    for session, frequency_hz in [("a", 300), ("b", 500)]:
        write_tone(root / "speech/validation/tones", frequency_hz, session=session)
    recordings = Corpus.load(root, tmp_path, validation=True).get_recordings("tones")
    assert [measure_frequency_hz(samples) for samples in recordings] == [300, 500]


def test_missing_directory_is_named(tmp_path):
    with pytest.raises(InputError, match="rooms/train"):
        Corpus.load(tmp_path, tmp_path)
