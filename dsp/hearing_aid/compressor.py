"""Wide dynamic range compression (WDRC) in four bands.

The signal is never split into bands. Side-chain filters measure each band, and a cascade of
shelving filters applies the gains: it is minimum phase, and exactly flat when the gains are equal.
Both ears use the louder ear's level, each with its own ratios, so that equal losses preserve the
interaural level difference (ILD).
"""

from typing import NamedTuple

import numpy as np
import scipy

from ..arrays import Float32Array, Int64Array
from ..jit.compiler import realtime_helper

CENTRES_HZ = (500, 1000, 2000, 4000)
CROSSOVERS_HZ = (707, 1414, 2828)
BAND_COUNT = len(CENTRES_HZ)
SPEECH_BAND_LEVELS_DB_SPL = (62, 54, 50, 48)  # long-term, of speech at 65 dB SPL
SYLLABLE_LEVEL_DB = 8  # the detector's level during a syllable, above the long-term level
KNEE_DB = 20  # below the speech level; lower levels get no more gain, which limits noise
ATTACK_MS = 5
RELEASE_MS = 80
GAIN_UPDATE_RATE = 4000  # Hz
SHELF_DAMPING = np.sqrt(2)  # the steepest shelf without overshoot
DENORMAL_FLOOR = 1e-30


class Compressor(NamedTuple):
    # Coefficients.
    sidechain_sos: np.ndarray  # (band, section, 6)
    reference_powers: np.ndarray  # (band,): the detected power at which the gain is 0 dB
    exponents: np.ndarray  # (ear, band): gain = (power / reference power) ** exponent
    crossovers: np.ndarray  # (shelf,): prewarped frequencies
    attack: float  # one-pole coefficients, per gain update
    release: float
    hop: int  # frames between gain updates
    # State.
    sidechain_states: np.ndarray  # (band, ear, section, 2)
    energies: np.ndarray  # (band, ear), within the current hop
    powers: np.ndarray  # (band, 2): after the attack filter, and after the release filter
    gains: np.ndarray  # (ear, band)
    shelves: np.ndarray  # (ear, shelf, 2): the corner frequency, and the square root of the gain
    shelf_states: np.ndarray  # (ear, shelf, 2)
    hop_position: Int64Array  # one value


def prepare_compressor(sample_rate: int, ratios: np.ndarray, calibration_db: float) -> Compressor:
    """Design the compressor.

    Args:
        sample_rate: In Hz.
        ratios: Compression ratios at `CENTRES_HZ`, shaped (ear, band).
        calibration_db: The level of a full-scale sine, in dB SPL.
    """
    low, middle, high = CROSSOVERS_HZ
    bands = (
        (4, low, "lowpass"),
        (2, (low, middle), "bandpass"),
        (2, (middle, high), "bandpass"),
        (4, high, "highpass"),
    )
    sos = [scipy.signal.butter(*band, fs=sample_rate, output="sos") for band in bands]
    levels_db = np.array(SPEECH_BAND_LEVELS_DB_SPL) + SYLLABLE_LEVEL_DB - calibration_db
    reference_powers = 0.5 * 10 ** (levels_db / 10)
    crossovers = np.tan(np.pi * np.array(CROSSOVERS_HZ) / sample_rate)
    hop = sample_rate // GAIN_UPDATE_RATE
    return Compressor(
        sidechain_sos=np.array(sos),
        reference_powers=reference_powers,
        exponents=(1 / ratios - 1) / 2,
        crossovers=crossovers,
        attack=float(np.exp(-1000 * hop / sample_rate / ATTACK_MS)),
        release=float(np.exp(-1000 * hop / sample_rate / RELEASE_MS)),
        hop=hop,
        sidechain_states=np.zeros((BAND_COUNT, 2, 2, 2)),
        energies=np.zeros((BAND_COUNT, 2)),
        powers=np.stack([reference_powers] * 2, axis=1),
        gains=np.ones((2, BAND_COUNT)),
        shelves=np.array([np.stack([crossovers, np.ones(BAND_COUNT - 1)], axis=1)] * 2),
        shelf_states=np.zeros((2, BAND_COUNT - 1, 2)),
        hop_position=np.zeros(1, np.int64),
    )


@realtime_helper
def apply_compressor(compressor: Compressor, block: Float32Array) -> None:
    """Compress (frame_count, 2) in place."""
    for n in range(len(block)):
        for ear in range(2):
            _accumulate_energies(compressor, block[n, ear], ear)
            block[n, ear] = _apply_shelves(compressor, block[n, ear], ear)
        compressor.hop_position[0] += 1
        if compressor.hop_position[0] == compressor.hop:
            compressor.hop_position[0] = 0
            _update_gains(compressor)
            flush_denormals(compressor.sidechain_states)
            flush_denormals(compressor.shelf_states)


@realtime_helper
def flush_denormals(states: np.ndarray) -> None:
    """Set to zero the float64 filter states that have decayed to nearly nothing."""
    for index, value in enumerate(states.flat):
        if abs(value) < DENORMAL_FLOOR:
            states.flat[index] = 0


@realtime_helper
def _accumulate_energies(compressor: Compressor, sample: np.float32, ear: int) -> None:
    for band in range(BAND_COUNT):
        value = np.float64(sample)
        for section in range(2):
            sos = compressor.sidechain_sos[band, section]
            state = compressor.sidechain_states[band, ear, section]
            filtered = sos[0] * value + state[0]
            state[0] = sos[1] * value - sos[4] * filtered + state[1]
            state[1] = sos[2] * value - sos[5] * filtered
            value = filtered
        compressor.energies[band, ear] += value * value


@realtime_helper
def _apply_shelves(compressor: Compressor, sample: np.float32, ear: int) -> float:
    """State-variable filters, which produce no transient when their coefficients change."""
    value = sample * compressor.gains[ear, 0]
    for shelf in range(BAND_COUNT - 1):
        corner, root_gain = compressor.shelves[ear, shelf, 0], compressor.shelves[ear, shelf, 1]
        state = compressor.shelf_states[ear, shelf]
        band = (state[0] + corner * (value - state[1])) / (1 + corner * (corner + SHELF_DAMPING))
        low = state[1] + corner * band
        state[0], state[1] = 2 * band - state[0], 2 * low - state[1]
        high = value - SHELF_DAMPING * band - low
        value = low + root_gain * (SHELF_DAMPING * band + root_gain * high)
    return value


@realtime_helper
def _update_gains(compressor: Compressor) -> None:
    gains = compressor.gains
    for band in range(BAND_COUNT):
        energies, powers = compressor.energies[band], compressor.powers[band]
        reference = compressor.reference_powers[band]
        power = max(energies[0], energies[1]) / compressor.hop
        powers[0] = power + (powers[0] - power) * compressor.attack + DENORMAL_FLOOR
        powers[1] = max(
            powers[0], powers[1] * compressor.release, reference * 10 ** (-KNEE_DB / 10)
        )
        for ear in range(2):
            gains[ear, band] = (powers[1] / reference) ** compressor.exponents[ear, band]
            energies[ear] = 0
    for ear in range(2):
        for shelf in range(BAND_COUNT - 1):
            root_gain = np.sqrt(gains[ear, shelf + 1] / gains[ear, shelf])
            compressor.shelves[ear, shelf, 0] = compressor.crossovers[shelf] * np.sqrt(root_gain)
            compressor.shelves[ear, shelf, 1] = root_gain
