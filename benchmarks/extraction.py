"""The extractor's quality on held-out speakers, rooms and heads.

    python benchmarks/extraction.py CORPUS [REPORT...] [--extractor SIZE]

gains: SI-SDR and STOI improvement with two to six talkers in measured rooms.
auxiva: the same for blind source separation, as a baseline.
sphere: the same on rigid spheres in simulated rooms, with an interferer or a fan nearby.
words: Whisper's word error rate with two talkers: before, after, and for the target alone.
worst: draws spectrograms of the two-talker scenes that improve least, as worst.png.
"""

import argparse
import csv
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import istft, lfilter, spectrogram, stft
from talkers import sample_azimuths

from cocktail_listener.app import hear
from cocktail_listener.assets import DEFAULT_EXTRACTOR, OUTPUT_EXTRACTORS
from cocktail_listener.dsp.constants import ANALYSIS_SAMPLE_RATE
from cocktail_listener.dsp.formats.audio_reader import read_audio
from cocktail_listener.dsp.formats.sofa import read_sofa
from cocktail_listener.dsp.metrics import compute_si_sdr, compute_stoi
from cocktail_listener.dsp.spatial.mixture import Mixture
from cocktail_listener.dsp.spatial.room import Room
from cocktail_listener.dsp.spatial.spatialiser import Spatialiser
from cocktail_listener.dsp.spatial.sphere import make_sphere_hrirs

TARGET_DURATION_S = (5, 10)
WHISPER_MODEL = "openai/whisper-base"
AUXIVA_FRAME_LENGTH = 2048  # 128 ms, and it sees the whole recording: its latency is unbounded
FAN_POLE = 0.9  # white noise that falls by 6 dB an octave above 270 Hz


@dataclass(frozen=True)
class Scene:
    description: str
    utterance_id: str
    target_azimuth: float
    mixture: np.ndarray
    reference: np.ndarray

    def measure_si_sdr_gain(self, output):
        return compute_si_sdr(output, self.reference) - compute_si_sdr(self.mixture, self.reference)

    def measure_stoi_gain(self, output):
        after, before = (
            compute_stoi(signal, self.reference, ANALYSIS_SAMPLE_RATE)
            for signal in (output, self.mixture)
        )
        return after - before


def measure_excess_duration_s(path):
    """Zero within `TARGET_DURATION_S`, and infinite below it."""
    duration_s = soundfile.info(path).duration
    return (
        max(duration_s - TARGET_DURATION_S[1], 0) if duration_s >= TARGET_DURATION_S[0] else np.inf
    )


def sample_speech(corpus, talker_count, rng):
    """The target's utterance ID, and each talker's speech, looped to the target's length."""
    speakers = rng.permutation(sorted(corpus.glob("speech/eval/*")))[:talker_count]
    paths = [
        min(rng.permutation(sorted(speaker.glob("*/*"))), key=measure_excess_duration_s)
        for speaker in speakers
    ]
    sources = [read_audio(path)[0][:, 0] for path in paths]
    return paths[0].stem, [np.resize(source, len(sources[0])) for source in sources]


def make_scene(room_name, spatialiser, utterance_id, sources, azimuths):
    """Equally loud sources. The first is the target."""
    mixture = Mixture.from_sources(list(zip(sources, azimuths, strict=True)), spatialiser)
    description = f"{room_name}, {azimuths} degrees"
    return Scene(description, utterance_id, azimuths[0], mixture.signal, mixture.talkers[0])


def sample_measured_scenes(corpus, talker_count, scene_count):
    rng = np.random.default_rng(talker_count)
    rooms = [(path.stem, read_sofa(path)) for path in sorted(corpus.glob("rooms/eval/*.sofa"))]
    for index in range(scene_count):
        name, room = rooms[index % len(rooms)]
        azimuths = sample_azimuths(room.azimuths[abs(room.azimuths) <= 90], talker_count, rng)
        speech = sample_speech(corpus, talker_count, rng)
        yield make_scene(name, Spatialiser(room), *speech, azimuths)


def sample_sphere_scenes(corpus, scene_count, *, has_fan):
    """A target within 45 degrees of ahead, and a second source 20 or 25 degrees from it."""
    rng = np.random.default_rng(0)
    for _ in range(scene_count):
        microphone_deg = rng.uniform(90, 105)
        head = make_sphere_hrirs(
            ANALYSIS_SAMPLE_RATE, rng.uniform(0.082, 0.1), (microphone_deg, -microphone_deg)
        )
        room = Room(rng.uniform(0.3, 0.7), rng.uniform(0, 6), head_yaw_deg=rng.uniform(0, 360))
        azimuths = 5 * rng.integers(-9, 10) + np.array([0, rng.choice([-25, -20, 20, 25])])
        utterance_id, sources = sample_speech(corpus, 2, rng)
        fan = lfilter([1], [1, -FAN_POLE], rng.standard_normal(len(sources[0]))).astype(np.float32)
        sources = [sources[0], fan if has_fan else sources[1]]
        yield make_scene("sphere", Spatialiser(head, room, rng), utterance_id, sources, azimuths)


def separate_with_listener(scene, extractor):
    settings = {"attend": scene.target_azimuth, "extractor": extractor, "plot": False}
    return hear(scene.mixture, ANALYSIS_SAMPLE_RATE, **settings).sound


def separate_with_auxiva(scene):
    """The better of its two outputs by the reference, projected back to both ears."""
    from pyroomacoustics.bss import auxiva

    stft_options = {"nperseg": AUXIVA_FRAME_LENGTH, "noverlap": AUXIVA_FRAME_LENGTH * 3 // 4}
    spectra = stft(scene.mixture.T.astype(float), **stft_options)[2].T
    sources, unmixing = auxiva(spectra, n_iter=30, proj_back=False, return_filters=True)
    images = istft(np.einsum("fes,tfs->seft", np.linalg.inv(unmixing), sources), **stft_options)[1]
    return max((image.T[: len(scene.reference)] for image in images), key=scene.measure_si_sdr_gain)


def print_gains(label, scenes, separate):
    outputs = ((scene, separate(scene)) for scene in scenes)
    si_sdr, stoi = np.transpose(
        [(scene.measure_si_sdr_gain(out), scene.measure_stoi_gain(out)) for scene, out in outputs]
    )
    print(
        f"{label:22} SI-SDR {si_sdr.mean():+.1f} dB, "
        f"STOI {stoi.mean():+.3f} (worst scene {stoi.min():+.3f})",
        flush=True,
    )


def report_gains(corpus, scene_count, separate):
    for talker_count in (2, 3, 6):
        scenes = sample_measured_scenes(corpus, talker_count, scene_count)
        print_gains(f"{talker_count} talkers", scenes, separate)


def report_auxiva_gains(corpus, scene_count, _separate):
    report_gains(corpus, scene_count, separate_with_auxiva)


def report_sphere_gains(corpus, scene_count, separate):
    for label, has_fan in [("sphere, a talker", False), ("sphere, a fan", True)]:
        print_gains(label, sample_sphere_scenes(corpus, scene_count, has_fan=has_fan), separate)


def report_word_error_rates(corpus, scene_count, separate):
    """At the ear with the higher signal-to-interference ratio."""
    from jiwer import wer
    from transformers import pipeline

    whisper = pipeline("automatic-speech-recognition", WHISPER_MODEL)
    normalise = whisper.tokenizer.normalize
    settings = {"language": "en", "max_new_tokens": 64, "num_beams": 1}
    with (corpus / "transcripts.tsv").open(encoding="utf-8") as table:
        transcripts = dict(csv.reader(table, delimiter="\t"))
    references, hypotheses = [], {"before": [], "after": [], "alone": []}
    for scene in sample_measured_scenes(corpus, 2, scene_count):
        interference = scene.mixture - scene.reference
        ear = np.argmax(scene.reference.std(axis=0) / interference.std(axis=0))
        references.append(normalise(transcripts[scene.utterance_id]))
        signals = scene.mixture, separate(scene), scene.reference
        for texts, signal in zip(hypotheses.values(), signals, strict=True):
            texts.append(
                normalise(whisper(signal[:, ear].copy(), generate_kwargs=settings)["text"])
            )
    print(f"{sum(len(text.split()) for text in references)} words")
    for condition, texts in hypotheses.items():
        print(f"{condition:7} {100 * wer(references, texts):.0f}%")


def plot_worst_scenes(corpus, scene_count, separate):
    from matplotlib.figure import Figure

    results = [(scene, separate(scene)) for scene in sample_measured_scenes(corpus, 2, scene_count)]
    results.sort(key=lambda result: Scene.measure_si_sdr_gain(*result))
    figure = Figure((18, 11), layout="constrained")
    for row, (scene, output) in zip(figure.subplots(4, 3), results, strict=False):
        title = f"{scene.description}: {scene.measure_si_sdr_gain(output):+.1f} dB"
        signals = {title: scene.mixture, "output": output, "reference": scene.reference}
        for axes, (title, signal) in zip(row, signals.items(), strict=True):
            hertz, seconds, power = spectrogram(
                signal[:, 0], ANALYSIS_SAMPLE_RATE, "hann", 512, 384
            )
            axes.pcolormesh(seconds, hertz, 10 * np.log10(power + 1e-14), vmin=-95, vmax=-45)
            axes.set(ylim=(0, 4000), title=title)
    figure.savefig("worst.png")


REPORTS = {
    "gains": report_gains,
    "auxiva": report_auxiva_gains,
    "sphere": report_sphere_gains,
    "words": report_word_error_rates,
    "worst": plot_worst_scenes,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("reports", nargs="*", choices=REPORTS)
    parser.add_argument("--scenes", type=int, default=24)
    parser.add_argument("--extractor", choices=OUTPUT_EXTRACTORS, default=DEFAULT_EXTRACTOR)
    options = parser.parse_args()
    separate = partial(separate_with_listener, extractor=options.extractor)
    for name in options.reports or ["gains", "sphere"]:
        REPORTS[name](options.corpus, options.scenes, separate)
