"""Does the auditory spectrogram of vowels identify a speaker as well as mel-cepstra do?"""

import numpy as np

from ....dsp.arrays import Float32Array
from ....dsp.spectrogram import STEP_S
from ..context import ExperimentContext
from ..kohonen import KohonenMap
from ..labelled_speech import BROAD_CLASSES, CLASS_OF, MCC, LabelledFeatures, preprocess_speakers
from ..report import (
    AS_PUBLISHED,
    Report,
    compute_difference,
    create_panels,
    draw_bars,
    make_headline,
    summarise_seeds,
    to_percent,
)

DATASET_DESCRIPTION = "LibriSpeech readers, drawn afresh for each seed, with model-labelled vowels."
SEED_COUNT = 10
SPEAKER_COUNT = 37
MAP_SIDE = 8  # 64 codewords
EPOCH_COUNT = 40
SENTENCE_S = 3  # about as long as one of TIMIT's
TRAINING_SENTENCES = 7
VOWELS = list(BROAD_CLASSES).index("Vowels")
PAPER = {f"{MCC}: speakers identified, %": 94, f"{AS_PUBLISHED}: speakers identified, %": 91}


def run_experiment(context: ExperimentContext) -> Report:
    speakers = [
        utterances
        for utterances in context.list_labelled_utterances("train")
        if len(utterances) > 1
    ]
    speakers = speakers[: context.scale_size(2 * SPEAKER_COUNT)]
    features, runs = preprocess_speakers(context, speakers, _differentiate_channels), []
    for rng in context.create_generators(SEED_COUNT):
        chosen = rng.permutation(len(speakers))[: context.scale_size(SPEAKER_COUNT)]
        orders = {speaker: rng.permutation(len(speakers[speaker])) for speaker in chosen}
        metrics = {}
        for name in features:
            shuffled = [
                [features[name][speaker][n] for n in order] for speaker, order in orders.items()
            ]
            metrics[f"{name}: speakers identified, %"] = _score_identification(shuffled, rng)
        runs.append(metrics)
    results = summarise_seeds(runs, PAPER)
    plot, (axes,) = create_panels("Speakers from their vowels", x="", y="Identified, %")
    draw_bars(axes, list(features), {"Here": list(results.values())})
    mcc, published, repaired = np.transpose([list(metrics.values()) for metrics in runs])
    results["As published less MCC"] = compute_difference(published, mcc, "seeds", paper=91 - 94)
    results["Repaired less MCC"] = compute_difference(repaired, mcc, "seeds")
    return Report(
        DATASET_DESCRIPTION, make_headline(results, "{}: speakers identified, %"), results, plot
    )


def _differentiate_channels(spectrogram: Float32Array) -> Float32Array:
    """The spectral slope. It discards each frame's level, as the cepstra do by omitting c0."""
    return np.diff(spectrogram, axis=1)


def _score_identification(
    speakers: list[list[LabelledFeatures]], rng: np.random.Generator
) -> float:
    """Each speaker's first utterance is the test, and the others train their codebook."""
    maps = [
        KohonenMap(_select_vowels(utterances[1:], TRAINING_SENTENCES), MAP_SIDE, EPOCH_COUNT, rng)
        for utterances in speakers
    ]
    tests = [_select_vowels(utterances[:1], sentences=1) for utterances in speakers]
    distortions = [[codebook.quantise(test)[1].mean() for codebook in maps] for test in tests]
    return to_percent(np.argmin(distortions, axis=1) == np.arange(len(speakers)))


def _select_vowels(utterances: list[LabelledFeatures], sentences: int) -> Float32Array:
    """The vowel frames in `sentences` sentences' worth of speech, from the first vowel on."""
    vectors = np.concatenate([one.vectors for one in utterances])
    frames = np.flatnonzero(CLASS_OF[np.concatenate([one.labels for one in utterances])] == VOWELS)
    return vectors[frames[frames < frames[0] + sentences * SENTENCE_S / STEP_S]]
