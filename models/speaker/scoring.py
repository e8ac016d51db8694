"""Scores pairs of speaker embeddings by cosine, with adaptive symmetric normalisation (AS-norm).

Matějka et al. (2017), "Analysis of score normalization in multilingual speaker recognition". A
score counts standard deviations above the nearest cohort speakers, so that one threshold serves
common and rare voices.
"""

from typing import NamedTuple

import numpy as np

from ...dsp.arrays import Float32Array
from .embedding import load_encoder

NEAREST_COHORT_SIZE = 100
# A logistic regression on validation speakers: 3.5 s against 3.5 s of one extracted track.
LLR_SLOPE, LLR_ZERO_SCORE = 2.1, 1.1


class NormalisedEmbeddings(NamedTuple):
    """Unit embeddings, with the statistics of their cosines to the nearest cohort speakers."""

    vectors: Float32Array  # (count, size)
    cohort_mean: Float32Array  # (count,)
    cohort_deviation: Float32Array  # (count,)


def normalise_embeddings(embeddings: Float32Array) -> NormalisedEmbeddings:
    """Prepare embeddings or sums of embeddings, (count, size), for `compute_scores`."""
    encoder = load_encoder()
    vectors = encoder.normalise(embeddings)
    cosines = _compute_cosines(vectors, encoder.cohort)
    nearest = np.sort(cosines)[:, -NEAREST_COHORT_SIZE:]
    return NormalisedEmbeddings(vectors, nearest.mean(axis=1), nearest.std(axis=1) + 1e-9)


def compute_scores(first: NormalisedEmbeddings, second: NormalisedEmbeddings) -> Float32Array:
    """Return the AS-norm score of every pair, (first count, second count)."""
    cosines = _compute_cosines(first.vectors, second.vectors)
    by_first = (cosines - first.cohort_mean[:, None]) / first.cohort_deviation[:, None]
    return (by_first + (cosines - second.cohort_mean) / second.cohort_deviation) / 2


def compute_same_speaker_llr(first: Float32Array, second: Float32Array) -> Float32Array:
    """Return the log-likelihood ratio that two parts of one recording are the same speaker.

    Args:
        first: Embeddings or sums of embeddings, (m, size), each of about 4 s of speech or more.
        second: Likewise, (n, size).

    Returns:
        Shape (m, n). A positive value favours the same speaker.
    """
    scores = compute_scores(normalise_embeddings(first), normalise_embeddings(second))
    return LLR_SLOPE * (scores - LLR_ZERO_SCORE)


def _compute_cosines(first: Float32Array, second: Float32Array) -> Float32Array:
    # Unlike matmul, vecdot never wakes the BLAS thread pool. In this order it reads `second` once.
    return np.vecdot(second[:, None], first).T.copy()
