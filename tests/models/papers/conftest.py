"""A corpus in miniature, whose speech is synthesised so that its phones are known."""

import h5py
import numpy as np
import pytest
import soundfile
from scipy.signal import lfilter

from cocktail_listener.assets import DEFAULT_HEAD
from cocktail_listener.dsp.formats.sofa import read_sofa
from cocktail_listener.dsp.spatial.room import Room
from cocktail_listener.models.papers.context import ExperimentContext

SAMPLE_RATE = 16_000
PHONE_S = 0.2
RESONANCES_HZ = {
    "AE": (660, 1720, 2410),
    "IY": (270, 2290, 3010),
    "UW": (300, 870, 2240),
    "R": (450, 1100, 1500),
    "M": (250, 250, 1200),
    "S": (5000, 5500, 6000),
    "K": (1800, 2000, 3500),
}
UNVOICED = ("S", "K")
VOICES = [("M", 90, 0.9), ("F", 210, 1.15), ("M", 115, 1), ("F", 260, 1.2), ("M", 140, 0.95)]
VOICES += [("F", 175, 1.08)]  # each is a sex, an F0 and a scale for the resonances


def synthesise_phone(phone, f0, scale, rng):
    signal = rng.standard_normal(round(PHONE_S * SAMPLE_RATE))
    if phone == "SIL":
        return 1e-4 * signal
    if phone not in UNVOICED:
        signal = 0.003 * signal + (np.arange(len(signal)) % round(SAMPLE_RATE / f0) == 0)
    for hertz in RESONANCES_HZ[phone]:
        signal = lfilter(
            [1], [1, -1.94 * np.cos(2 * np.pi * scale * hertz / SAMPLE_RATE), 0.94], signal
        )
    return 0.05 * signal / signal.std()


def write_room(path, reverb_s):
    head, rng = read_sofa(DEFAULT_HEAD).resample(SAMPLE_RATE).equalise(), np.random.default_rng(0)
    azimuths = np.arange(-90, 91, 15)
    path.parent.mkdir(parents=True)
    with h5py.File(path, "w") as sofa:
        sofa["Data.IR"] = [
            Room(reverb_s, 15).simulate_response(head, one, rng).T for one in azimuths
        ]
        sofa["Data.SamplingRate"] = [SAMPLE_RATE]
        sofa["SourcePosition"] = [(np.cos(one), np.sin(one), 0) for one in np.radians(azimuths)]


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("corpus"), np.random.default_rng(0)
    speakers = ["speaker\tsplit\tsex\tseconds"]
    for split, voices, utterance_count in (("train", VOICES, 4), ("eval", VOICES[:3], 1)):
        labels = ["utterance\tend\tphone"]
        for number, (sex, *voice) in enumerate(voices):
            speakers.append(f"ls{number}\t{split}\t{sex}\t60")
            (directory := root / f"speech/{split}/ls{number}/1").mkdir(parents=True)
            for name in (f"{number}-1-{index}" for index in range(utterance_count)):
                phones = ["SIL", *rng.permutation(list(RESONANCES_HZ)), "SIL"]
                signal = np.concatenate([synthesise_phone(phone, *voice, rng) for phone in phones])
                soundfile.write(directory / f"{name}.flac", signal, SAMPLE_RATE)
                labels += [f"{name}\t{n * PHONE_S}\t{phone}" for n, phone in enumerate(phones, 1)]
        (root / f"phones-{split}.tsv").write_text("\n".join(labels))
    (root / "speakers.tsv").write_text("\n".join(speakers))
    write_room(root / "rooms/train/surrey_a.sofa", 0.15)
    write_room(root / "rooms/eval/surrey_b.sofa", 0.2)
    (root / "noise/eval").mkdir(parents=True)
    soundfile.write(root / "noise/eval/hiss.flac", rng.uniform(-0.1, 0.1, SAMPLE_RATE), SAMPLE_RATE)
    return root


@pytest.fixture
def context(corpus):
    return ExperimentContext(corpus, small=True)
