"""The extractor network's input: each band's level, and its fit to one direction of arrival.

The ears are first aligned by the target's interaural phase and level differences (IPD and ILD), so
that the target is the same in both. Their normalised covariance then has three free values: the
ILD, and the real and imaginary parts of the coherence. The target gives (0, 1, 0) in every
geometry. Levels are relative to a running mean, so no feature depends on the input level.

`analyse_frame` computes the STFT, the covariances and the level features once for all targets, and
`compute_target_features` adds the spatial features of one.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ..arrays import Float32Array
from ..constants import AZIMUTH_STEP_DEG, AZIMUTHS, BIN_COUNT, BIN_HZ, FRAME_MS
from ..jit.compiler import realtime_helper
from ..jit.dft import DftPlan, forward_dft, get_frame_length, prepare_dft
from ..jit.matmul import BandedMatrix, make_banded_matrix, matmul_banded
from ..jit.memory import copy_aligned, copy_vector, zeros_aligned
from .stft_config import StftConfig

BAND_COUNT = 64
BAND_RATIO = 1.055  # puts the centre frequencies between 62 Hz and 7 kHz
FEATURE_COUNT = 16
LONG_TERM_TIME_CONSTANT_S = 1.5
POWER_FLOOR = np.float32(1e-14)  # far below any microphone's noise, and far above denormals

# The three covariances: of the long window, of the short window, and the long-term mean. Each
# gives four consecutive features: a level, then the ILD and the complex coherence.
LONG, SHORT, LONG_TERM = range(3)
# The remaining features: the complex agreement of the two windows, and the target's own cues.
AGREEMENT_FEATURE, TARGET_ILD_FEATURE, TARGET_ITD_FEATURE = 12, 14, 15

# Rows that are pooled into bands, in whole tiles of the matrix product. The shared rows are the
# three covariances' powers, then the agreement. A target's rows are in the order of the features,
# with each aligned covariance's trace instead of its level.
SHARED_ROW_COUNT, AGREEMENT_ROW = 8, 3

# Rows of a blocking vector. `left * L - right * (cosine + j sine) * R` cancels the target.
LEFT, RIGHT, COSINE, SINE, TARGET_ILD, TARGET_ITD = range(6)


class FeatureState(NamedTuple):
    dft_plan: DftPlan
    long_window: Float32Array
    short_window: Float32Array
    smoothing_coefficient: np.float32  # of the long-term covariance, for one hop
    bin_to_band: BandedMatrix
    blocking_vectors: Float32Array  # (target, row, bin)
    frame: Float32Array  # (ear, sample): the latest input
    windowed: Float32Array  # scratch: the windowed frame, one millisecond in each row
    long_spectra: Float32Array  # (ear, real and imaginary, bin)
    short_spectra: Float32Array
    covariances: Float32Array  # (covariance; left, right, real, imaginary; bin)
    bin_rows: Float32Array  # scratch: (row, bin)
    shared_bands: Float32Array  # (SHARED_ROW_COUNT, band)
    target_bands: Float32Array  # scratch: (FEATURE_COUNT, band)
    values: Float32Array  # (band, FEATURE_COUNT), with a band of zeros at either end


@cache
def get_band_weights() -> Float32Array:
    """(band, bin): triangles that sum to one, a bin apart at first and then `BAND_RATIO`."""
    centres = [2.0]
    while len(centres) < BAND_COUNT:
        centres.append(max(centres[-1] + 1, centres[-1] * BAND_RATIO))
    return copy_aligned(
        np.array([np.interp(np.arange(BIN_COUNT), centres, row) for row in np.eye(BAND_COUNT)])
    )


@cache
def get_band_to_bin_matrix() -> BandedMatrix:
    return make_banded_matrix(get_band_weights())


@cache
def _get_bin_to_band_matrix() -> BandedMatrix:
    return make_banded_matrix(get_band_weights().T / get_band_weights().sum(axis=1))


def prepare_features(sample_rate: int, stft_config: StftConfig, target_count: int) -> FeatureState:
    frame_length = get_frame_length(sample_rate)
    blocking_vectors = zeros_aligned(target_count, TARGET_ITD + 1, BIN_COUNT)
    blocking_vectors[:, [LEFT, RIGHT, COSINE]] = (
        1  # an unsteered target still gives finite features
    )
    return FeatureState(
        dft_plan=prepare_dft(frame_length, tail=stft_config.tail_ms),
        long_window=stft_config.make_analysis_window(sample_rate),
        short_window=stft_config.make_analysis_window(sample_rate, stft_config.short_ms),
        smoothing_coefficient=np.float32(stft_config.hop_ms / 1000 / LONG_TERM_TIME_CONSTANT_S),
        bin_to_band=_get_bin_to_band_matrix(),
        blocking_vectors=blocking_vectors,
        frame=zeros_aligned(2, frame_length),
        windowed=zeros_aligned(FRAME_MS, frame_length // FRAME_MS),
        long_spectra=zeros_aligned(2, 2, BIN_COUNT),
        short_spectra=zeros_aligned(2, 2, BIN_COUNT),
        covariances=zeros_aligned(3, 4, BIN_COUNT),
        bin_rows=zeros_aligned(FEATURE_COUNT, BIN_COUNT),
        shared_bands=zeros_aligned(SHARED_ROW_COUNT, BAND_COUNT),
        target_bands=zeros_aligned(FEATURE_COUNT, BAND_COUNT),
        values=zeros_aligned(BAND_COUNT + 2, FEATURE_COUNT),
    )


@realtime_helper
def set_steering(
    state: FeatureState,
    ipd_rad: Float32Array,
    ild_db: Float32Array,
    azimuth: float,
    target_index: int,
) -> None:
    """Compute a target's blocking vector from a geometry's two (azimuth, bin) tables."""
    position = min(max((azimuth - AZIMUTHS[0]) / AZIMUTH_STEP_DEG, 0.0), len(AZIMUTHS) - 1.0)
    row = min(int(position), len(AZIMUTHS) - 2)
    weight, vector = np.float32(position - row), state.blocking_vectors[target_index]
    for k in range(BIN_COUNT):
        ipd = ipd_rad[row, k] + weight * (ipd_rad[row + 1, k] - ipd_rad[row, k])
        ild = ild_db[row, k] + weight * (ild_db[row + 1, k] - ild_db[row, k])
        ratio = np.exp(ild * np.float32(np.log(10) / 20))
        vector[LEFT, k] = 1 / np.sqrt(1 + ratio * ratio)
        vector[RIGHT, k] = ratio * vector[LEFT, k]
        vector[COSINE, k], vector[SINE, k] = np.cos(ipd), np.sin(ipd)
        vector[TARGET_ILD, k] = ild / 10
        vector[TARGET_ITD, k] = 1000 * ipd / (2 * np.pi * max(BIN_HZ[k], 200.0))


@realtime_helper
def push_hop(state: FeatureState, hop: Float32Array) -> None:
    """Shift `state.frame`, so that it ends with `hop`, which is (frame_count, 2)."""
    for ear in range(2):
        frame = state.frame[ear]
        copy_vector(frame[len(hop) :], frame)
        tail = frame[len(frame) - len(hop) :]
        for n in range(len(hop)):
            tail[n] = hop[n, ear]


@realtime_helper
def analyse_frame(state: FeatureState) -> None:
    """Compute the spectra, the covariances, and the features that all targets share."""
    update_long_term_covariance(state, 1)
    _compute_spectra(state, state.short_window, state.short_spectra)
    _compute_covariance(state.short_spectra, _get_power_scale(state), state.covariances[SHORT])
    rows = state.bin_rows[:SHARED_ROW_COUNT]
    for index in range(3):
        covariance, power = state.covariances[index], rows[index]
        for k in range(BIN_COUNT):
            power[k] = covariance[0, k] + covariance[1, k]
    _compute_window_agreement(state, rows[AGREEMENT_ROW], rows[AGREEMENT_ROW + 1])
    matmul_banded(rows, state.bin_to_band, state.shared_bands)
    _write_level_features(state.shared_bands, state.values)


@realtime_helper
def update_long_term_covariance(state: FeatureState, hop_count: int) -> None:
    """Analyse the long window, and let it stand for `hop_count` hops in the long-term mean.

    The mean is of amplitude rather than power, so that one transient cannot dominate it.
    """
    current, mean = state.covariances[LONG], state.covariances[LONG_TERM]
    _compute_spectra(state, state.long_window, state.long_spectra)
    _compute_covariance(state.long_spectra, _get_power_scale(state), current)
    coefficient, inverse_amplitude = (
        np.float32(hop_count) * state.smoothing_coefficient,
        state.bin_rows[0],
    )
    for k in range(BIN_COUNT):
        inverse_amplitude[k] = np.float32(1) / np.sqrt(current[0, k] + current[1, k])
    for row in range(4):
        for k in range(BIN_COUNT):
            # The floor keeps a cross term that decays in silence from becoming denormal.
            amplitude = current[row, k] * inverse_amplitude[k] + POWER_FLOOR
            mean[row, k] += coefficient * (amplitude - mean[row, k])


@realtime_helper
def compute_target_features(state: FeatureState, target_index: int) -> None:
    """After `analyse_frame`, complete `state.values` for one target."""
    vector, rows, bands = state.blocking_vectors[target_index], state.bin_rows, state.target_bands
    for index in range(3):
        _align_covariance(state.covariances[index], vector, rows[4 * index :])
    copy_vector(vector[TARGET_ILD], rows[TARGET_ILD_FEATURE])
    copy_vector(vector[TARGET_ITD], rows[TARGET_ITD_FEATURE])
    matmul_banded(rows, state.bin_to_band, bands)
    for band in range(BAND_COUNT):
        features = state.values[band + 1]
        for trace in range(0, 12, 4):
            inverse_trace = np.float32(1) / bands[trace, band]
            for row in range(trace + 1, trace + 4):
                features[row] = bands[row, band] * inverse_trace
        features[TARGET_ILD_FEATURE] = bands[TARGET_ILD_FEATURE, band]
        features[TARGET_ITD_FEATURE] = bands[TARGET_ITD_FEATURE, band]


@realtime_helper
def apply_blocking_vector(state: FeatureState, blocked: Float32Array, target_index: int) -> None:
    """Cancel a target in the long spectra. `blocked` has their shape, and each ear's phase."""
    left, right, vector = (
        state.long_spectra[0],
        state.long_spectra[1],
        state.blocking_vectors[target_index],
    )
    for k in range(BIN_COUNT):
        cosine, sine = vector[COSINE, k], vector[SINE, k]
        real = vector[LEFT, k] * left[0, k]
        real -= vector[RIGHT, k] * (cosine * right[0, k] - sine * right[1, k])
        imaginary = vector[LEFT, k] * left[1, k]
        imaginary -= vector[RIGHT, k] * (cosine * right[1, k] + sine * right[0, k])
        blocked[0, 0, k], blocked[0, 1, k] = real, imaginary
    for k in range(BIN_COUNT):
        real, imaginary = blocked[0, 0, k], blocked[0, 1, k]
        blocked[1, 0, k] = -vector[COSINE, k] * real - vector[SINE, k] * imaginary
        blocked[1, 1, k] = vector[SINE, k] * real - vector[COSINE, k] * imaginary


@realtime_helper
def _get_power_scale(state: FeatureState) -> np.float32:
    return np.float32(1 / state.windowed.size**2)


@realtime_helper
def _compute_spectra(state: FeatureState, window: Float32Array, spectra: Float32Array) -> None:
    rows, samples = state.windowed, state.windowed.reshape(-1)
    for ear in range(2):
        latest = state.frame[ear, len(samples) - len(window) :]
        for n in range(len(window)):
            samples[n] = latest[n] * window[n]
        forward_dft(state.dft_plan, rows[: len(window) // rows.shape[1]], spectra[ear])


@realtime_helper
def _compute_covariance(spectra: Float32Array, scale: np.float32, covariance: Float32Array) -> None:
    left, right = spectra[0], spectra[1]
    for k in range(BIN_COUNT):
        a, b, c, d = left[0, k], left[1, k], right[0, k], right[1, k]
        covariance[0, k] = scale * (a * a + b * b) + POWER_FLOOR
        covariance[1, k] = scale * (c * c + d * d) + POWER_FLOOR
        covariance[2, k] = scale * (a * c + b * d)
        covariance[3, k] = scale * (b * c - a * d)


@realtime_helper
def _align_covariance(covariance: Float32Array, vector: Float32Array, rows: Float32Array) -> None:
    """Write four rows: the trace, the difference of the diagonal, and the complex cross term."""
    trace, difference, real, imaginary = rows[0], rows[1], rows[2], rows[3]
    for k in range(BIN_COUNT):
        left = vector[LEFT, k] * vector[LEFT, k] * covariance[0, k]
        right = vector[RIGHT, k] * vector[RIGHT, k] * covariance[1, k]
        trace[k], difference[k] = left + right, left - right
    for k in range(BIN_COUNT):
        weight = np.float32(2) * vector[LEFT, k] * vector[RIGHT, k]
        cosine, sine = weight * vector[COSINE, k], weight * vector[SINE, k]
        real[k] = cosine * covariance[2, k] + sine * covariance[3, k]
        imaginary[k] = cosine * covariance[3, k] - sine * covariance[2, k]


@realtime_helper
def _compute_window_agreement(
    state: FeatureState, real: Float32Array, imaginary: Float32Array
) -> None:
    """The short spectrum's phase relative to the long one's locates a harmonic within a bin."""
    long, short, scale = state.long_spectra, state.short_spectra, _get_power_scale(state)
    for k in range(BIN_COUNT):
        in_phase = quadrature = np.float32(0)
        for ear in range(2):
            in_phase += short[ear, 0, k] * long[ear, 0, k] + short[ear, 1, k] * long[ear, 1, k]
            quadrature += short[ear, 1, k] * long[ear, 0, k] - short[ear, 0, k] * long[ear, 1, k]
        real[k], imaginary[k] = scale * in_phase, scale * quadrature


@realtime_helper
def _write_level_features(bands: Float32Array, values: Float32Array) -> None:
    overall = np.float32(0)
    for band in range(BAND_COUNT):
        overall += bands[LONG_TERM, band] / np.float32(BAND_COUNT)
    for band in range(BAND_COUNT):
        features, mean = values[band + 1], bands[LONG_TERM, band]
        long, short = np.sqrt(bands[LONG, band]), np.sqrt(bands[SHORT, band])
        features[4 * LONG] = _compute_log_ratio(long, mean)
        features[4 * SHORT] = _compute_log_ratio(short, mean)
        features[4 * LONG_TERM] = _compute_log_ratio(mean, overall)
        for part in range(2):
            features[AGREEMENT_FEATURE + part] = bands[AGREEMENT_ROW + part, band] / (long * short)


@realtime_helper
def _compute_log_ratio(amplitude: np.float32, reference: np.float32) -> np.float32:
    """Floored at -50 dB, so that digital silence stays within the range seen in training."""
    return np.float32(0.5) * np.log(np.float32(amplitude / reference) + np.float32(0.003))
