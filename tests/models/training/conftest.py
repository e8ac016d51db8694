import shutil

import numpy as np
import pytest
import soundfile

from cocktail_listener.assets import DEFAULT_HEAD
from cocktail_listener.models.training.corpus import Corpus


@pytest.fixture(scope="session")
def corpus_directory(tmp_path_factory, clips, second_clips):
    """Nine training and three validation speakers, each with two recordings of 5 s."""
    root = tmp_path_factory.mktemp("corpus")

    def write_audio(name, samples, sample_rate=16_000):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(root / name, samples[: 5 * sample_rate], sample_rate)

    # Declaring another sample rate shifts a voice's pitch and formants, which makes a new speaker.
    splits = {14_000: "train", 16_000: "train", 18_000: "train", 15_000: "validation"}
    for sample_rate, split in splits.items():
        for voice, recordings in enumerate(zip(clips, second_clips, strict=True)):
            for session, samples in enumerate(recordings):
                name = f"speech/{split}/ls{sample_rate}-{voice}/{session}/0.wav"
                write_audio(name, samples, sample_rate)
    write_audio("noise/train/white.wav", np.random.default_rng(0).normal(0, 0.05, 80_000))
    for name in ("heads/first.sofa", "heads/second.sofa", "rooms/train/anechoic.sofa"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(DEFAULT_HEAD, root / name)
    return root


@pytest.fixture(scope="session")
def training_corpus(corpus_directory, tmp_path_factory):
    return Corpus.load(corpus_directory, tmp_path_factory.mktemp("cache"))
