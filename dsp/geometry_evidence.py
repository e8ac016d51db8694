"""Sufficient statistics of the binaural cues, from which the geometry is inferred.

Each step of about 64 ms is localised by its IPD alone, which no gain mismatch affects, with the
steered response of the onsets (as in SRP-PHAT; DiBiase, 2000). The ILD of the bands that agree
with that direction then tells what kind of microphones recorded it. Every statistic is a sum, so a
stream can decay the sums, and a whole recording can keep them all.
"""

import math
from typing import NamedTuple

import numpy as np

from .arrays import Float32Array, copy_as_float32, zeros_float32
from .channels import ChannelCorrection
from .constants import AZIMUTHS, BIN_HZ
from .correlation import SLOW_ONSET, BinauralCues
from .geometry import Geometry
from .jit.compiler import realtime_kernel
from .jit.matmul import matmul

BAND_STRIDE = 2  # adjacent cochlear channels overlap, so every second one is enough
# Up to 1 m of path difference, in steps of about one radian in the highest band.
ITDS_S = np.arange(-120, 121) * 25e-6
SATURATION_HOPS = 3.0  # bounds a band's weight: the first step after silence is all onset
MIN_REFERENCE_FIT = 0.7  # of the best score: below it, the reference has no such direction
MAX_ILD_DB = 30.0
DB_PER_NEPER = 20 / np.log(10)

# A band is isolated if one channel dominates it by more than a head can cause at that frequency,
# and the other channel does not merely hold a quieter copy, as in a panned mix.
ISOLATION_MAX_HZ, ISOLATION_ILD_DB, ISOLATION_MAX_COSINE = 800, 9.0, 0.7
EMPTY_CHANNEL_ILD_DB = 27.0  # beyond the range of the pan law

PURSUIT_MIN_HZ = 400  # below it, reverberation is coherent too
PURSUIT_ITERATIONS = 3
DIFFUSE_MIN_HZ, DIFFUSE_MAX_COHERENCE = 300, 0.6


class CueSums(NamedTuple):
    """Sums over steps. A second of speech adds a `weight` of about 7."""

    weight: float
    score: float  # of the best direction, from 0 (incoherent) to 1; weighted, like the next four
    polarity: float  # the best score, less the best score with one channel inverted
    left_isolation: float  # the fraction of the low bands that are isolated in the left channel
    right_isolation: float
    emptiness: float  # the fraction of those bands in which one channel is empty
    # The regression of the observed ILD on the reference's, in dB, over the bands that agree.
    match_weight: float
    ild: float
    ild_squared: float
    reference_ild: float
    reference_ild_squared: float
    ild_product: float
    itd_s: float
    ipd_squared: float
    # Bands with no direction: reverberation and noise.
    diffuse_weight: float
    diffuse_ild: float


class GeometryEvidence:
    """Accumulates `sums`, and `itd_histogram` over ITDS_S.

    Args:
        reference: The geometry whose ILD is the regressor.
        frequencies: The cochlea's centre frequencies in Hz.
    """

    def __init__(self, reference: Geometry, frequencies: np.ndarray) -> None:
        self._frequencies = frequencies = frequencies[::BAND_STRIDE]
        self._reference_ilds = _interpolate_table(reference.level, frequencies)
        delay_ipds = 2 * np.pi * np.outer(ITDS_S, frequencies)
        ipds = np.vstack([delay_ipds, _interpolate_table(reference.phase, frequencies)])
        self._steering_vectors = np.exp(-1j * ipds).astype(np.complex64)
        self._steering_matrix = copy_as_float32(np.hstack([np.cos(ipds), np.sin(ipds)]).T)
        self.reset()

    def reset(self) -> None:
        self.sums = CueSums._make([0.0] * len(CueSums._fields))
        self.itd_histogram = np.zeros(len(ITDS_S))
        self._cross_sums = np.zeros(len(self._frequencies), np.complex64)
        self._band_weights = zeros_float32(len(self._frequencies))

    def add(self, steps: Float32Array, correction: ChannelCorrection, memory: float) -> None:
        """Add a batch of steps.

        Args:
            steps: Stacked results of `pool_cues`.
            correction: What was applied to their audio. The sums describe the audio without it.
            memory: The added weight over which earlier sums decay to 1/e. Silence adds none.
        """
        cross, ilds_db = _recover_input_cues(steps, correction)
        weights = steps[:, 0, 3] / (1 + steps[:, 0, 3] / SATURATION_HOPS) / steps.shape[-1] + 1e-12
        step_weights = weights.sum(axis=1)
        scores = self._score_directions(weights / step_weights[:, None] * cross[:, 0])
        # Each step is measured in the polarity that fits it better.
        polarities = scores.max(axis=1) + scores.min(axis=1)
        signs = np.where(polarities < 0, np.float32(-1), np.float32(1))[:, None]
        scores, onset_cross = signs * scores, signs * cross[:, 0]
        best_scores, itd_indices = scores.max(axis=1), scores[:, : len(ITDS_S)].argmax(axis=1)
        sums = np.concatenate(
            [
                np.dot([np.ones(len(steps)), best_scores, polarities], step_weights),
                self._measure_isolation(weights, onset_cross, ilds_db[:, 0]) @ step_weights,
                self._measure_regression(weights, onset_cross, ilds_db[:, 0], scores),
                self._measure_diffuse_field(cross[:, 1], ilds_db[:, 1]) @ step_weights,
            ]
        )
        decay = np.exp(-step_weights.sum() / memory)
        self.sums = CueSums._make((decay * np.array(self.sums) + sums).tolist())
        masses = np.bincount(itd_indices, step_weights * best_scores**3, len(ITDS_S))
        self.itd_histogram = decay * self.itd_histogram + masses
        self._cross_sums = decay * self._cross_sums + (weights * onset_cross).sum(axis=0)
        self._band_weights = decay * self._band_weights + weights.sum(axis=0)

    def find_persistent_itds(self, min_score: float) -> list[float]:
        """Find talkers in the long-term cross-spectrum by matching pursuit, and return their ITDs.

        This shows a talker who is too quiet to dominate any step, and so misses the histogram.
        """
        is_used = self._frequencies > PURSUIT_MIN_HZ
        residual = (self._cross_sums / self._band_weights)[is_used]
        vectors, itds_s = self._steering_vectors[: len(ITDS_S), is_used], []
        for _ in range(PURSUIT_ITERATIONS):
            scores = np.einsum("db,b->d", vectors, residual).real / len(residual)
            if scores[index := scores.argmax()] < min_score:
                break
            itds_s.append(float(ITDS_S[index]))
            residual = residual - scores[index] * vectors[index].conj()
        return itds_s

    def _measure_regression(
        self, weights: Float32Array, cross: np.ndarray, ilds_db: np.ndarray, scores: np.ndarray
    ) -> np.ndarray:
        """The sums from `match_weight` to `ipd_squared`."""
        delay_scores, reference_scores = np.split(scores, [len(ITDS_S)], axis=1)
        best_scores = scores.max(axis=1)
        fits_reference = reference_scores.max(axis=1) > MIN_REFERENCE_FIT * best_scores
        agreement = (cross * self._steering_vectors[scores.argmax(axis=1)]).real.clip(0)
        matches = weights * agreement**4 * (fits_reference * best_scores**2)[:, None]
        expected_db = self._reference_ilds[reference_scores.argmax(axis=1)]
        ones = np.ones_like(ilds_db)
        level_terms = [ilds_db, ilds_db**2, expected_db, expected_db**2, ilds_db * expected_db]
        phase_terms = [ones * ITDS_S[delay_scores.argmax(axis=1), None], np.angle(cross) ** 2]
        return (matches * [ones, *level_terms, *phase_terms]).sum(axis=(1, 2))

    def _score_directions(self, weighted_cross: np.ndarray) -> Float32Array:
        """Shape (step, direction): the mean cosine of the IPD error."""
        scores = zeros_float32(len(weighted_cross), self._steering_matrix.shape[1])
        parts = copy_as_float32(np.hstack([weighted_cross.real, weighted_cross.imag]))
        matmul(parts, self._steering_matrix, scores)  # numpy would wake BLAS's spinning threads
        return scores

    def _measure_isolation(
        self, weights: Float32Array, cross: np.ndarray, ilds_db: np.ndarray
    ) -> np.ndarray:
        """Shape (3, step): the fractions of low bands that are left only, right only, and empty."""
        weights = weights * (self._frequencies < ISOLATION_MAX_HZ)
        is_empty = np.abs(ilds_db) > EMPTY_CHANNEL_ILD_DB
        ilds_db = ilds_db * (is_empty | (cross.real < ISOLATION_MAX_COSINE))
        masks = [ilds_db > ISOLATION_ILD_DB, ilds_db < -ISOLATION_ILD_DB, is_empty]
        return (weights * masks).sum(axis=2) / weights.sum(axis=1)

    def _measure_diffuse_field(self, cross: np.ndarray, ilds_db: np.ndarray) -> np.ndarray:
        """Shape (2, step): the incoherence, and the ILD weighted by it."""
        weights = (DIFFUSE_MAX_COHERENCE - abs(cross)).clip(0) * (
            self._frequencies > DIFFUSE_MIN_HZ
        )
        return np.mean([weights, weights * ilds_db], axis=2)


def pool_cues(binaural_cues: BinauralCues) -> Float32Array:
    """Sum one step's cues over its hops.

    Returns:
        Shape (2, 4, band): for onsets and for all hops, sums of the three cues and the weights.
    """
    band_count = math.ceil(binaural_cues.cues.shape[2] / BAND_STRIDE)
    sums = zeros_float32(2, 4, band_count)
    _sum_over_hops(binaural_cues.cues, binaural_cues.weights, sums)
    return sums


@realtime_kernel
def _sum_over_hops(cues: Float32Array, weights: Float32Array, sums: Float32Array) -> None:
    for hop in range(len(cues)):
        for band in range(sums.shape[2]):
            weight = weights[hop, SLOW_ONSET, BAND_STRIDE * band]
            for row in range(4):
                cue = cues[hop, row, BAND_STRIDE * band] if row < 3 else np.float32(1)
                sums[0, row, band] += weight * cue
                sums[1, row, band] += cue


def _recover_input_cues(
    steps: Float32Array, correction: ChannelCorrection
) -> tuple[np.ndarray, np.ndarray]:
    """Undo `correction`. Return the complex coherence and the ILD in dB, each (step, 2, band)."""
    cosine, sine, balance = np.moveaxis(steps[:, :, :3] / (steps[:, :, 3:] + 1e-12), 2, 0)
    left, right = (1 + balance).clip(1e-6), (1 - balance).clip(1e-6)
    cross = cosine + 1j * sine
    if not correction.is_identity:  # transform the covariance matrix by the inverse mix
        (a, b), (c, d) = np.linalg.inv(correction.input_matrix).tolist()
        cross *= np.sqrt(left * right)
        left, right, cross = (
            (a * a * left + b * b * right + 2 * a * b * cross.real).clip(1e-6),
            (c * c * left + d * d * right + 2 * c * d * cross.real).clip(1e-6),
            a * c * left + b * d * right + a * d * cross + b * c * cross.conj(),
        )
        cross /= np.sqrt(left * right)
    return cross, (10 * np.log10(left / right)).clip(-MAX_ILD_DB, MAX_ILD_DB)


def _interpolate_table(table: Float32Array, frequencies: np.ndarray) -> Float32Array:
    """Resample a geometry's table to the bands, and to half the azimuth step."""
    rows = np.array([np.interp(frequencies, BIN_HZ, row) for row in table])
    midpoints = (rows[:-1] + rows[1:]) / 2
    return copy_as_float32(np.insert(rows, np.arange(1, len(AZIMUTHS)), midpoints, axis=0))
