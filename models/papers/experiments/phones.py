"""Does the auditory spectrogram support phone recognition as well as mel-cepstra do?"""

from collections import defaultdict
from itertools import chain

import numpy as np

from ..context import ExperimentContext
from ..kohonen import KohonenClassifier
from ..labelled_speech import BROAD_CLASSES, CLASS_OF, MCC, LabelledFeatures, preprocess_speakers
from ..phone_recognition import (
    OUTCOMES,
    compute_outcome_percentages,
    count_outcomes,
    normalise_and_stack,
    train_recogniser,
)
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

DATASET_DESCRIPTION = "LibriSpeech with model-labelled phones, tested on held-out speakers."
SEED_COUNT = 5
MAX_SPEAKER_COUNT = 114
BROAD = (*BROAD_CLASSES, "Total")
LABELS = [f"phones, {name}" for name in OUTCOMES] + [f"broad, {name.lower()}" for name in BROAD]
PAPER = {
    f"{name}: {label}, %": figure
    for name, metrics in {
        MCC: (49.18, 11.67, 2.20, 36.95, 62.42, 42.13, 52.08, 91.19, 0.00, 82.52, 71.31),
        AS_PUBLISHED: (50.87, 7.50, 1.61, 40.02, 72.57, 34.13, 43.65, 93.65, 38.05, 87.01, 76.11),
    }.items()
    for label, figure in zip(LABELS, metrics, strict=True)
}


def run_experiment(context: ExperimentContext) -> Report:
    training, test = (
        preprocess_speakers(
            context,
            context.list_labelled_utterances(split)[: context.scale_size(MAX_SPEAKER_COUNT)],
            normalise_and_stack,
        )
        for split in ("train", "eval")
    )
    runs, by_speaker = [], defaultdict(list)
    for rng in context.create_generators(SEED_COUNT):
        metrics: dict[str, float] = {}
        for name in training:
            recogniser = train_recogniser(list(chain(*training[name])), rng)
            counts = np.array([count_outcomes(recogniser, speaker) for speaker in test[name]])
            broad = [
                np.hstack([_classify_broadly(recogniser, one) for one in utterances])
                for utterances in test[name]
            ]
            reference, hypothesis = np.hstack(broad)
            classes = [
                to_percent(hypothesis[reference == n] == n) for n in range(len(BROAD_CLASSES))
            ]
            values = [
                *compute_outcome_percentages(counts.sum(axis=0)),
                *classes,
                to_percent(reference == hypothesis),
            ]
            metrics |= {f"{name}: {label}, %": v for label, v in zip(LABELS, values, strict=True)}
            by_speaker[name, LABELS[0]].append(list(compute_outcome_percentages(counts)[:, 0]))
            by_speaker[name, LABELS[-1]].append([to_percent(np.equal(*pair)) for pair in broad])
        runs.append(metrics)
    results = summarise_seeds(runs, PAPER)
    for label in LABELS[0], LABELS[-1]:
        aim, mcc = (np.mean(by_speaker[name, label], axis=0) for name in (AS_PUBLISHED, MCC))
        gain = round(PAPER[f"{AS_PUBLISHED}: {label}, %"] - PAPER[f"MCC: {label}, %"], 2)
        results[f"{AS_PUBLISHED} less MCC: {label}"] = compute_difference(
            aim, mcc, "speakers", gain
        )
    plot, (axes,) = create_panels("Phones and broad classes", x="", y="Correct, %")
    shown = [LABELS[0], *LABELS[len(OUTCOMES) :]]
    bars = {name: [results[f"{name}: {label}, %"] for label in shown] for name in training}
    draw_bars(axes, ["Phones", *BROAD], bars)
    axes.tick_params("x", labelrotation=30)
    return Report(
        DATASET_DESCRIPTION, make_headline(results, "{}: phones, correct, %"), results, plot
    )


def _classify_broadly(recogniser: KohonenClassifier, utterance: LabelledFeatures) -> np.ndarray:
    """(reference and hypothesis, phone): the broad class of most of each phone's frames."""
    votes = np.zeros((len(utterance.phones), len(BROAD_CLASSES)))
    np.add.at(votes, (utterance.segments, CLASS_OF[recogniser.classify(utterance.vectors)]), 1)
    return np.array([CLASS_OF[utterance.phones], votes.argmax(axis=1)])
