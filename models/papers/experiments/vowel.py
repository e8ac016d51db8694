"""The auditory image of the vowel in "hat" in noise, as in the paper's figure 2."""

from itertools import chain

import numpy as np
from matplotlib.figure import Figure

from ....dsp.arrays import Float32Array, copy_as_float32
from ....dsp.constants import ANALYSIS_SAMPLE_RATE, FRAME_LENGTH
from ....dsp.errors import InputError
from ....dsp.spatial.mixture import TALKER_DB
from ....dsp.spatial.spatialiser import scale_to_level
from ....dsp.spectral_pathway import SpectralPathway
from ...imager import Imager
from ..context import ExperimentContext, Utterance, read_mono
from ..report import Headline, Report, create_panels, summarise_seeds

DATASET_DESCRIPTION = "A model-labelled /ae/ from LibriSpeech for each seed, in white noise."
SEED_COUNT = 20
MIN_DURATION_S = 0.16
EXCERPT_LENGTH = 4 * FRAME_LENGTH  # the vowel's first 128 ms
SNR_DB = 5
TOLERANCE = 0.05  # of the period
# A ridge is sought within this fraction of the period, where no multiple of it lies.
SEARCH_RANGE = 0.5


def run_experiment(context: ExperimentContext) -> Report:
    vowels = [
        (utterance, start)
        for utterance in chain(*context.list_labelled_utterances("train"))
        for phone, start, end in zip(
            utterance.phones[1:], utterance.ends_s, utterance.ends_s[1:], strict=False
        )
        if phone == "AE" and end - start >= MIN_DURATION_S
    ]
    runs, examples = [], []
    for rng in context.create_generators(SEED_COUNT):
        vowel, f0 = _find_voiced_vowel([vowels[n] for n in rng.permutation(len(vowels))])
        noise = scale_to_level(
            copy_as_float32(rng.standard_normal(EXCERPT_LENGTH)), TALKER_DB - SNR_DB
        )
        signals = {"Vowel": vowel, "Noise": noise, "Vowel in noise": vowel + noise}
        imagers = {name: Imager() for name in signals}
        metrics: dict[str, float] = {}
        for name, imager in imagers.items():
            imager.process(signals[name])
            metrics |= _measure_ridges(name, imager, f0)
        runs.append(metrics)
        examples.append(imagers)
    results = summarise_seeds(runs, {})
    excess = 100 * (results["Vowel in noise, lower two thirds: ridge contrast"].mean - 1)
    return Report(
        DATASET_DESCRIPTION, Headline(None, excess, excess), results, _draw_images(examples[0])
    )


def _find_voiced_vowel(vowels: list[tuple[Utterance, float]]) -> tuple[Float32Array, float]:
    """The first in which the spectral pathway finds an F0, and that F0."""
    for utterance, start_s in vowels:
        vowel = read_mono(utterance.path)[round(start_s * ANALYSIS_SAMPLE_RATE) :][:EXCERPT_LENGTH]
        vowel, pathway = scale_to_level(vowel, TALKER_DB), SpectralPathway()
        estimates = [
            pathway.process(np.stack([one, one], axis=1)) for one in vowel.reshape(-1, FRAME_LENGTH)
        ]
        if f0 := estimates[-1][0]:
            return vowel, f0
    raise InputError(f"the corpus has no voiced AE that lasts {MIN_DURATION_S} s")


def _measure_ridges(name: str, imager: Imager, f0: float) -> dict[str, float]:
    """The image's sum over channels at the pitch period, over its mean within `SEARCH_RANGE`."""
    offsets, metrics = abs(imager.intervals * f0 - 1), {}
    lower, upper = np.split(imager.image, [2 * len(imager.frequencies) // 3])
    for part, image in (("lower two thirds", lower), ("upper third", upper)):
        profile = image.sum(axis=0)
        contrast = profile[offsets < TOLERANCE].max() / profile[offsets < SEARCH_RANGE].mean()
        metrics[f"{name}, {part}: ridge contrast"] = float(contrast)
    return metrics


def _draw_images(imagers: dict[str, Imager]) -> Figure:
    """Each channel is scaled by its own peak, so that weak ones show their pattern."""
    plot, row = create_panels(*imagers, x="Time interval, ms", y="Hertz")
    for axes, imager in zip(row, imagers.values(), strict=True):
        image = imager.image / imager.image.max(axis=1, keepdims=True)
        axes.pcolormesh(1000 * imager.intervals, range(len(image)), image, cmap="Greys")
        ticks = (250, 500, 1000, 2000, 4000)
        axes.set_yticks(imager.frequencies.searchsorted(ticks), map(str, ticks))
    return plot
