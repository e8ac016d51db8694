"""Intrusive metrics of an estimate against a reference, both shaped (frame_count, channel)."""

import warnings

import numpy as np
import scipy

from .errors import InputError

SI_SDR_LIMIT_DB = 100.0  # keeps the result finite for a perfect copy, and for silence
MIN_RELATED_SCORE = 12.0  # standard deviations of the cross-correlation
PHAT_FLOOR = 1e-2  # of the mean magnitude: empty bands get no weight


def compute_si_sdr(estimate: np.ndarray, reference: np.ndarray) -> float:
    """Scale-invariant signal-to-distortion ratio (SI-SDR) in dB, averaged over the channels."""

    def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.einsum("f...,f...->...", a, b, dtype=float)

    energies = dot(estimate, estimate) * dot(reference, reference)
    explained = dot(estimate, reference) ** 2 / np.maximum(energies, np.finfo(float).tiny)
    epsilon = 10 ** (-SI_SDR_LIMIT_DB / 10)
    explained = np.clip(explained, epsilon, 1 - epsilon)
    return float(np.mean(10 * np.log10(explained / (1 - explained))))


def compute_stoi(estimate: np.ndarray, reference: np.ndarray, sample_rate: int) -> float:
    """Short-time objective intelligibility (STOI), at most 1, averaged over the channels."""
    from pystoi import stoi  # loads scipy.signal

    pairs = zip(np.atleast_2d(reference.T), np.atleast_2d(estimate.T), strict=True)
    try:
        # With too few frames, pystoi only warns, and returns a score of nearly 0.
        with warnings.catch_warnings(action="error", category=RuntimeWarning):
            return float(np.mean([stoi(*pair, sample_rate) for pair in pairs]))
    except (RuntimeWarning, ValueError) as error:
        raise InputError("STOI needs at least half a second of speech in the reference") from error


def contains_reference(signal: np.ndarray, reference: np.ndarray) -> bool:
    """Whether their cross-correlation with the phase transform (GCC-PHAT) has a peak at any lag."""
    window = scipy.signal.windows.tukey(len(signal), 0.02)[:, None]
    length = scipy.fft.next_fast_len(len(signal), real=True)
    first, second = (scipy.fft.rfft(window * x, length, axis=0) for x in (signal, reference))
    cross = (first * second.conj()).sum(axis=1)
    magnitude = np.abs(cross) + PHAT_FLOOR * np.abs(cross).mean() + np.finfo(float).tiny
    correlation = scipy.fft.irfft(cross / magnitude)
    return bool(np.abs(correlation).max() > MIN_RELATED_SCORE * correlation.std())
