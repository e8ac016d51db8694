"""Measures stems and labels on speakers, rooms and noises that no network was trained on.

    python benchmarks/recordings.py CORPUS [separation] [diarisation] [resources] [--scenes N]

separation: SI-SDR improvement for simultaneous talkers, beside the live extractor, AuxIVA, ILRMA
    and FastMNMF2.
diarisation: speaker count, diarisation error rate (DER) and the stems' SI-SDR in conversations.
resources: time and peak memory of `cocktail process --stems`, for each of --minutes.
"""

import argparse
import subprocess
import sys
from collections import defaultdict
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyannote.core
import soundfile
import soxr
from pyannote.metrics.diarization import DiarizationErrorRate
from pyroomacoustics import bss
from recording_scenes import SAMPLE_RATE, SceneFactory, load_measured_room, simulate_spaced_pair
from scipy.optimize import linear_sum_assignment
from scipy.signal import ShortTimeFFT

from cocktail_listener.app import Listener, separate
from cocktail_listener.dsp.azimuth import find_nearest
from cocktail_listener.dsp.metrics import compute_si_sdr

WINDOW_LENGTHS = (2048, 4096, 8192)  # 128 to 512 ms
COLLAR_S = 0.5  # pyannote's is the total width: 0.25 s on either side of a boundary
CONVERSATION_S = 60
COCKTAIL = Path(sys.executable).with_name("cocktail")


def separate_determined(method, spectra, source_count):
    """Project each of AuxIVA's or ILRMA's two outputs back onto both microphones."""
    outputs = method(spectra, n_iter=50, proj_back=False)
    gains = np.linalg.pinv(outputs.swapaxes(0, 1)) @ spectra.swapaxes(0, 1)
    return np.einsum("tfs,fsc->sctf", outputs, gains)


def separate_fastmnmf(spectra, source_count):
    images = bss.fastmnmf2(spectra, n_src=source_count, n_iter=50, mic_index="all")
    return images.transpose(3, 0, 1, 2)


BLIND_METHODS = {
    "AuxIVA": partial(separate_determined, bss.auxiva),
    "ILRMA": partial(separate_determined, bss.ilrma),
    "FastMNMF2": separate_fastmnmf,
}


def separate_blindly(method, window_length, scene):
    stft = ShortTimeFFT.from_window("hann", SAMPLE_RATE, window_length, 3 * window_length // 4)
    mixture = scene.mixture.astype(float)
    np.random.seed(0)  # noqa: NPY002, as pyroomacoustics initialises from the global generator
    images = method(stft.stft(mixture.T / mixture.std()).T, len(scene.images))
    return stft.istft(images.mT, k1=len(mixture)).mT


def score_best_assignment(outputs, scene):
    """Return each talker's SI-SDR in dB. A talker without an output gets the mixture."""
    outputs = [*outputs, *[scene.mixture] * (len(scene.images) - len(outputs))]
    scores = np.array([[compute_si_sdr(one, image) for one in outputs] for image in scene.images])
    return scores[linear_sum_assignment(scores, maximize=True)]


def measure_separation(factory, rooms, options):
    conditions = [(2, "static", -40), (3, "static", -40), (2, "static", -5)]
    conditions += [(2, "head turn", -40), (2, "swaying", -40)]
    for index, condition in enumerate(conditions):
        improvements = defaultdict(list)
        for seed in range(options.scenes):
            scene = factory.make_simultaneous(rooms[seed % len(rooms)], seed, *condition)
            outputs = {"stems": separate(scene.mixture, SAMPLE_RATE).stems.values()}
            outputs["live"] = [follow_talker(scene, azimuth) for azimuth in scene.azimuths]
            for name, method in BLIND_METHODS.items() if index < options.blind else ():
                for length in WINDOW_LENGTHS:
                    outputs[f"{name} {length}"] = separate_blindly(method, length, scene)
            baseline = score_best_assignment([], scene)
            for name, signals in outputs.items():
                improvements[name] += [*(score_best_assignment(signals, scene) - baseline)]
        print("talkers, motion, noise in dB:", *condition)
        for name, values in improvements.items():
            print(f"  {name:16}{np.mean(values):6.1f} dB", flush=True)


def follow_talker(scene, azimuth):
    """The live listener, given the true initial azimuth, and then locked to the talker there."""
    listener, blocks = Listener(SAMPLE_RATE), []
    listener.attend(azimuth)
    is_locked = False
    for block in np.array_split(np.pad(scene.mixture, ((0, listener.delay), (0, 0))), 8):
        blocks.append(listener.process(block))
        if not is_locked and (talker := find_nearest(listener.scene.talkers, azimuth)):
            listener.attend(talker)
            is_locked = True
    return np.concatenate(blocks)[listener.delay :]


def make_annotation(turns):
    annotation = pyannote.core.Annotation()
    for track, (speaker, start_s, end_s, *_) in enumerate(turns):
        annotation[pyannote.core.Segment(start_s, end_s), track] = speaker
    return annotation


def measure_diarisation(factory, rooms, options):
    conditions = {
        "quiet": (rooms, "static", -40),
        "noise at -15 dB": (rooms, "static", -15),
        **{motion: (rooms, motion, -25) for motion in ("head turn", "swaying")},
        **{motion: (rooms, motion, -25) for motion in ("seat change", "shared seat")},
        "spaced": ([simulate_spaced_pair(metres) for metres in (0.05, 0.3, 1.0)], "static", -25),
    }
    whole = pyannote.core.Timeline([pyannote.core.Segment(0, CONVERSATION_S)])
    for name, (acoustics, *condition) in conditions.items():
        error_rate, counts, scores = DiarizationErrorRate(collar=COLLAR_S), [], []
        for seed in range(options.scenes):
            room = acoustics[seed % len(acoustics)]
            scene = factory.make_conversation(room, seed, CONVERSATION_S, *condition)
            separation = separate(scene.mixture, SAMPLE_RATE)
            error_rate(*map(make_annotation, (scene.turns, separation.segments)), uem=whole)
            counts.append(len(separation.speakers))
            scores += [*score_best_assignment(separation.stems.values(), scene)]
        print(
            f"{name:16} speakers {counts}, DER {abs(error_rate):.1%}, "
            f"SI-SDR mean {np.mean(scores):.1f} dB, worst {min(scores):.1f} dB",
            flush=True,
        )


def measure_resources(factory, rooms, options):
    scene = factory.make_conversation(rooms[0], 0, CONVERSATION_S, noise_db=-25)
    rate = options.sample_rate
    minute = np.resize(soxr.resample(scene.mixture, SAMPLE_RATE, rate), (60 * rate, 2))
    for minutes in options.minutes:
        with TemporaryDirectory() as directory:
            with soundfile.SoundFile(path := Path(directory, "in.wav"), "w", rate, 2) as file:
                for index in range(minutes):
                    file.write(minute * (index % options.speech_every == 0))
            command = [COCKTAIL, "process", path, "--stems", Path(directory, "stems")]
            # A direct child would inherit this process's peak memory, so GNU time starts it.
            usage_path = Path(directory, "usage.txt")
            subprocess.run(["time", "-f", "%e %U %S %M", "-o", usage_path, *command], check=True)
            elapsed_s, user_s, system_s, peak_kib = np.loadtxt(usage_path)
        print(
            f"{minutes} min: elapsed {elapsed_s / 60 / minutes:.3f} and CPU "
            f"{(user_s + system_s) / 60 / minutes:.3f} of the duration, "
            f"peak {peak_kib / 1024:.0f} MiB",
            flush=True,
        )


def main():
    parts = {
        "separation": measure_separation,
        "diarisation": measure_diarisation,
        "resources": measure_resources,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("parts", nargs="*", choices=parts)
    parser.add_argument("--scenes", type=int, default=6, help="for each condition")
    parser.add_argument("--blind", type=int, default=2, help="conditions with the blind methods")
    parser.add_argument("--minutes", type=int, nargs="+", default=[6, 60])
    parser.add_argument("--sample-rate", type=int, default=48_000, help="for resources")
    parser.add_argument("--speech-every", type=int, default=1, help="minutes; the rest is silent")
    parser.add_argument("--validation", action="store_true", help="use the data meant for tuning")
    options = parser.parse_args()
    speech_split, split = ("validation", "train") if options.validation else ("eval", "eval")
    factory = SceneFactory(options.corpus, speech_split, split)
    rooms = [*map(load_measured_room, sorted(options.corpus.glob(f"rooms/{split}/*.sofa")))]
    for name in options.parts or parts:
        parts[name](factory, rooms, options)


if __name__ == "__main__":
    main()
