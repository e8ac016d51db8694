"""The Kohonen phone recogniser, and how its strings of phones are scored."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby

import numpy as np
from rapidfuzz.distance.Levenshtein import editops
from scipy.ndimage import convolve1d

from ...dsp.arrays import Float32Array, Int64Array
from .kohonen import KohonenClassifier
from .labelled_speech import PHONES, LabelledFeatures

MAP_SIDE = 16  # 256 nodes
EPOCH_COUNT = 2  # of the map, and again of LVQ3
VOTING_FRAMES = 13  # 65 ms
MIN_PHONE_FRAMES = 8  # 40 ms
OUTCOMES = ("correct", "deletions", "insertions", "substitutions")
CONTEXT_FRAMES = 5  # 25 ms
KEPT_LEVEL = 0.4  # the fraction of each frame's mean log activity that is kept


def normalise_and_stack(spectrogram: Float32Array) -> Float32Array:
    """Remove the utterance's mean spectrum and most of each frame's level, and add context."""
    frames = spectrogram - (1 - KEPT_LEVEL) * spectrogram.mean(axis=1, keepdims=True)
    padded = np.pad(frames - frames.mean(axis=0), ((CONTEXT_FRAMES,) * 2, (0, 0)), "edge")
    return np.hstack([padded[offset * CONTEXT_FRAMES :][: len(frames)] for offset in range(3)])


def train_recogniser(
    utterances: Sequence[LabelledFeatures], rng: np.random.Generator
) -> KohonenClassifier:
    vectors = np.concatenate([one.vectors for one in utterances])
    labels = np.concatenate([one.labels for one in utterances])
    return KohonenClassifier(vectors, labels, MAP_SIDE, EPOCH_COUNT, rng)


def transcribe(labels: Int64Array) -> Int64Array:
    """From each frame's phone to a string of them: a majority filter, less its shortest runs."""
    votes = convolve1d(np.eye(len(PHONES), dtype=np.int8)[labels], np.ones(VOTING_FRAMES), axis=0)
    runs = groupby(votes.argmax(axis=1).tolist())
    long_runs = [phone for phone, frames in runs if len(list(frames)) >= MIN_PHONE_FRAMES]
    return np.array([phone for phone, _ in groupby(long_runs)], np.int64)


def align_phones(reference: Int64Array, hypothesis: Int64Array) -> Int64Array:
    """The count of each of `OUTCOMES`, by the minimum edit distance."""
    edits = Counter(edit.tag for edit in editops(reference.tolist(), hypothesis.tolist()))
    correct = len(reference) - edits["delete"] - edits["replace"]
    return np.array([correct, edits["delete"], edits["insert"], edits["replace"]])


def count_outcomes(
    recogniser: KohonenClassifier, utterances: Iterable[LabelledFeatures]
) -> Int64Array:
    counts = [
        align_phones(one.phones, transcribe(recogniser.classify(one.vectors))) for one in utterances
    ]
    return np.sum(counts, axis=0)


def compute_outcome_percentages(counts: Int64Array) -> np.ndarray:
    """(..., outcome) in percent. As in the paper's table, the four add up to 100."""
    return 100 * counts / counts.sum(axis=-1, keepdims=True)
