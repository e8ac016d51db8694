"""HASPI, HASQI and MBSTOI of the fitting alone, a binaural MVDR beamformer, and the listener.

python benchmarks/hearing_aid.py CORPUS [SCENE_COUNT]

It needs the `metrics` extra. Each scene has a target at 65 dB SPL and an equally loud interferer,
in a measured room that training did not use. All three systems get the same fitting, and both
separating systems get the target's direction.
"""

import sys
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy.signal import ShortTimeFFT

from cocktail_listener.app import Listener
from cocktail_listener.dsp.formats.sofa import read_sofa
from cocktail_listener.dsp.hearing_aid.fitting import Fitting
from cocktail_listener.dsp.hearing_aid.metrics import compute_hearing_aid_metrics
from cocktail_listener.dsp.hearing_aid.prescription import Audiogram
from cocktail_listener.dsp.spatial.mixture import Mixture
from cocktail_listener.dsp.spatial.spatialiser import Spatialiser

SAMPLE_RATE, SETTLING_S, SCORED_S = 16_000, 2, 3
CALIBRATION_DB = 88  # makes the mixture's talkers 65 dB SPL
HEADROOM_DB = 20  # the signals are attenuated by this, to leave room for gain
AZIMUTH_PAIRS = ((0, 60), (-30, 30), (45, -15), (0, -45))
FREQUENCIES = (250, 500, 1000, 2000, 4000, 6000)
AUDIOGRAMS = {  # of IEC 60118-15
    "N2, mild": (20, 20, 25, 35, 45, 50),
    "N3, moderate": (35, 35, 40, 50, 60, 65),
    "S2, steeply sloping": (20, 20, 25, 55, 95, 95),
}
MVDR_FRAME_LENGTH = 512
MVDR_LOADING = 1e-3


def apply_mvdr(mixture, target):
    """A binaural MVDR beamformer with oracle statistics, which keeps the target at each ear.

    The steering vector is the principal eigenvector of the true target's covariance, and the
    noise covariance is the true interferer's.
    """
    stft = ShortTimeFFT.from_window("hann", SAMPLE_RATE, MVDR_FRAME_LENGTH, MVDR_FRAME_LENGTH // 2)
    spectra, target_spectra = stft.stft(mixture.T), stft.stft(target.T)
    target_covariance, noise_covariance = (
        np.einsum("aft,bft->fab", each, each.conj())
        for each in (target_spectra, spectra - target_spectra)
    )
    loading = MVDR_LOADING * np.einsum("faa->f", noise_covariance)[:, None, None] * np.eye(2)
    steering = np.linalg.eigh(target_covariance).eigenvectors[..., -1]
    weights = np.linalg.solve(noise_covariance + loading, steering[..., None])[..., 0]
    weights /= np.einsum("fa,fa->f", steering.conj(), weights)[:, None]
    output = np.einsum("fe,fa,aft->eft", steering, weights.conj(), spectra)
    return stft.istft(output, k1=len(mixture)).T


def apply_listener(mixture, azimuth):
    listener = Listener(SAMPLE_RATE)
    listener.attend(azimuth)
    return listener.process(np.pad(mixture, ((0, listener.delay), (0, 0))))[listener.delay :]


def make_scenes(corpus, scene_count):
    """Yield the target, and each system's output before the fitting."""
    rng = np.random.default_rng(0)
    room = Spatialiser(read_sofa(corpus / "rooms/eval/surrey_b.sofa").resample(SAMPLE_RATE))
    speakers = sorted((corpus / "speech" / "validation").iterdir())
    for index in range(scene_count):
        files = [min(speaker.rglob("*.opus")) for speaker in rng.choice(speakers, 2, replace=False)]
        length = (SETTLING_S + SCORED_S) * SAMPLE_RATE
        speech = [
            np.resize(soxr.resample(*soundfile.read(file), SAMPLE_RATE), length) for file in files
        ]
        azimuths = AZIMUTH_PAIRS[index % len(AZIMUTH_PAIRS)]
        scene = Mixture.from_sources(list(zip(speech, azimuths, strict=True)), room)
        mixture, target = scene.signal, scene.talkers[0]
        yield target, (mixture, apply_mvdr(mixture, target), apply_listener(mixture, azimuths[0]))


def score_system(output, target, thresholds):
    audiogram, scale = Audiogram(FREQUENCIES, thresholds, thresholds), 10 ** (-HEADROOM_DB / 20)
    fitting = Fitting(audiogram, calibration_db=CALIBRATION_DB + HEADROOM_DB)
    span = slice(SETTLING_S * SAMPLE_RATE, None)
    fitted = fitting.apply(scale * output, SAMPLE_RATE)
    metrics = compute_hearing_aid_metrics(fitted[span], scale * target[span], SAMPLE_RATE, fitting)
    return list(metrics.values())


def main(corpus, scene_count=1):
    scenes = list(make_scenes(Path(corpus), int(scene_count)))
    print("| Audiogram | Metric | Fitting alone | MVDR | Listener |")
    for name, thresholds in AUDIOGRAMS.items():
        scores = [
            [score_system(output, target, thresholds) for output in outputs]
            for target, outputs in scenes
        ]
        for metric, row in zip(("HASPI", "HASQI", "MBSTOI"), np.mean(scores, 0).T, strict=True):
            print(f"| {name} | {metric} |", *(f"{value:.2f} |" for value in row), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
