"""Combines the filters of several targets into one spectrum, and tracks the result's loudness."""

from typing import NamedTuple

import numpy as np

from ..arrays import Float32Array, copy_as_float32
from ..constants import BIN_COUNT, BIN_HZ
from ..jit.compiler import realtime_helper
from ..jit.matmul import BandedMatrix, matmul_banded
from ..jit.memory import zeros_aligned
from .features import (
    BAND_COUNT,
    LONG,
    FeatureState,
    apply_blocking_vector,
    get_band_to_bin_matrix,
    get_band_weights,
)
from .filters import COEFFICIENT_COUNT, apply_filter
from .gains import limit_slew
from .steering import MAX_TARGET_COUNT

LOUDNESS_TIME_CONSTANT_S = 4.0
METER_TIME_CONSTANT_S = 0.5
# A mask removes some of the target with the interference: about a third of the total, in decibels.
# The make-up gain restores that slowly, up to 3 dB.
MAKEUP_FRACTION, MAX_MAKEUP_GAIN, MAKEUP_SLEW_PER_S = 1 / 3, 1.41, 0.4
# In power, close to the K-weighting of ITU-R BS.1770: no rumble, and 4 dB more for the treble.
BIN_LOUDNESS_WEIGHTS = copy_as_float32(
    BIN_HZ**2 / (BIN_HZ**2 + 60**2) * (2.5 - 1.5 / (1 + (BIN_HZ / 1700) ** 4))
)
BAND_LOUDNESS_WEIGHTS = copy_as_float32(get_band_weights() @ BIN_LOUDNESS_WEIGHTS)
EPSILON = np.float32(1e-20)

# Running means for one output. The audio thread writes them, and any thread may read them.
LEVELS_DTYPE = np.dtype(
    [
        ("input_power", np.float32),
        ("output_power", np.float32),
        ("unity_power", np.float32),  # of the output if no target had a gain of its own
        ("makeup_gain", np.float32),
        ("interference_input_power", np.float32),  # of the sound that is no target's
        ("interference_output_power", np.float32),
        ("interference_power_gain", np.float32),  # their ratio
    ],
    align=True,
)


class Mixer(NamedTuple):
    hop_s: np.float32
    band_to_bin: BandedMatrix
    coefficients: Float32Array  # (slot, ear and coefficient, band)
    bin_coefficients: Float32Array  # scratch: (ear and coefficient, bin)
    filtered: Float32Array  # scratch: one target, (ear, real and imaginary, bin)
    unity_mix: Float32Array  # scratch: as `mix`, if no target had a gain of its own
    mask_sum: Float32Array  # scratch: (ear, band), the sum of the masks before they are scaled
    mix: Float32Array  # the weighted sum of the targets' spectra
    band_gains: Float32Array  # (ear, band): the weighted sum of their masks
    levels: np.ndarray  # (output,) of LEVELS_DTYPE


def prepare_mixer(hop_s: float, output_count: int) -> Mixer:
    levels = np.zeros(output_count, LEVELS_DTYPE)
    levels["makeup_gain"] = levels["interference_power_gain"] = 1
    return Mixer(
        hop_s=np.float32(hop_s),
        band_to_bin=get_band_to_bin_matrix(),
        coefficients=zeros_aligned(MAX_TARGET_COUNT, 2 * COEFFICIENT_COUNT, BAND_COUNT),
        bin_coefficients=zeros_aligned(2 * COEFFICIENT_COUNT, BIN_COUNT),
        filtered=zeros_aligned(2, 2, BIN_COUNT),
        unity_mix=zeros_aligned(2, 2, BIN_COUNT),
        mask_sum=zeros_aligned(2, BAND_COUNT),
        mix=zeros_aligned(2, 2, BIN_COUNT),
        band_gains=zeros_aligned(2, BAND_COUNT),
        levels=levels,
    )


@realtime_helper
def mix_targets(
    mixer: Mixer,
    features: FeatureState,
    weights: Float32Array,
    first_slot: int,
    background_gain: np.float32,
) -> None:
    """Fill `mixer.mix` and `mixer.band_gains` from the slots `first_slot + range(len(weights))`.

    Where several targets claim a band, their filters are scaled so that the masks sum to one.
    """
    headroom = np.float32(1) - background_gain
    mixer.mask_sum.fill(np.float32(0))
    for index, weight in enumerate(weights):
        if weight != 0:
            presence = min(abs(weight) / (headroom + EPSILON), np.float32(1))
            _add_masks(mixer.coefficients[first_slot + index], presence, mixer.mask_sum)
    mixer.mix.fill(np.float32(0))
    mixer.unity_mix.fill(np.float32(0))
    mixer.band_gains.fill(np.float32(0))
    for index, weight in enumerate(weights):
        if weight != 0:
            coefficients = mixer.coefficients[first_slot + index]
            _normalise_coefficients(coefficients, mixer.mask_sum)
            _add_masks(coefficients, weight, mixer.band_gains)
            matmul_banded(coefficients, mixer.band_to_bin, mixer.bin_coefficients)
            apply_blocking_vector(features, mixer.filtered, first_slot + index)
            apply_filter(mixer.bin_coefficients, features.long_spectra, mixer.filtered)
            _add_scaled(mixer.filtered, weight, mixer.mix)
            _add_scaled(mixer.filtered, headroom, mixer.unity_mix)


@realtime_helper
def update_levels(
    mixer: Mixer, features: FeatureState, output_index: int, background_gain: np.float32
) -> None:
    """After `mix_targets`, update the running means and the make-up gain of one output."""
    levels = mixer.levels[output_index]
    spectra = features.long_spectra.reshape(4, BIN_COUNT)
    mix, unity_mix = mixer.mix.reshape(4, BIN_COUNT), mixer.unity_mix.reshape(4, BIN_COUNT)
    input_power = output_power = unity_power = EPSILON
    makeup_gain = levels.makeup_gain
    for row in range(4):
        for k in range(BIN_COUNT):
            sample, weight = spectra[row, k], BIN_LOUDNESS_WEIGHTS[k]
            output = background_gain * sample + makeup_gain * mix[row, k]
            unity = background_gain * sample + unity_mix[row, k]
            input_power += weight * sample * sample
            output_power += weight * output * output
            unity_power += weight * unity * unity
    coefficient = mixer.hop_s / np.float32(LOUDNESS_TIME_CONSTANT_S)
    levels.input_power += coefficient * (input_power - levels.input_power)
    levels.output_power += coefficient * (output_power - levels.output_power)
    levels.unity_power += coefficient * (unity_power - levels.unity_power)
    loss = np.float64(levels.input_power / levels.unity_power) ** (MAKEUP_FRACTION / 2)
    goal = np.float32(min(max(loss, 1.0), MAX_MAKEUP_GAIN))
    levels.makeup_gain = limit_slew(makeup_gain, goal, mixer.hop_s * np.float32(MAKEUP_SLEW_PER_S))
    _update_interference_levels(mixer, features.shared_bands[LONG], output_index, background_gain)


@realtime_helper
def _update_interference_levels(
    mixer: Mixer, band_power: Float32Array, output_index: int, background_gain: np.float32
) -> None:
    """Read as a Wiener gain, a mask `m` attributes `1 - m` of a band's power to interference."""
    levels, before, after = mixer.levels[output_index], EPSILON, EPSILON
    for ear in range(2):
        for band in range(BAND_COUNT):
            fraction = max(np.float32(1) - mixer.mask_sum[ear, band], np.float32(0))
            power = fraction * BAND_LOUDNESS_WEIGHTS[band] * band_power[band]
            gain = background_gain + mixer.band_gains[ear, band]
            before += power
            after += power * gain * gain
    coefficient = mixer.hop_s / np.float32(METER_TIME_CONSTANT_S)
    levels.interference_input_power += coefficient * (before - levels.interference_input_power)
    levels.interference_output_power += coefficient * (after - levels.interference_output_power)
    levels.interference_power_gain = (
        levels.interference_output_power / levels.interference_input_power
    )


@realtime_helper
def _add_masks(coefficients: Float32Array, weight: np.float32, total: Float32Array) -> None:
    for ear in range(2):
        for band in range(BAND_COUNT):
            total[ear, band] += weight * coefficients[COEFFICIENT_COUNT * ear, band]


@realtime_helper
def _normalise_coefficients(coefficients: Float32Array, mask_sum: Float32Array) -> None:
    # One scale serves both ears, which preserves the ILD.
    for row in range(len(coefficients)):
        for band in range(BAND_COUNT):
            mean = np.float32(0.5) * (mask_sum[0, band] + mask_sum[1, band])
            coefficients[row, band] /= max(mean, np.float32(1))


@realtime_helper
def _add_scaled(spectra: Float32Array, weight: np.float32, total: Float32Array) -> None:
    source, destination = spectra.reshape(-1), total.reshape(-1)
    for index in range(len(source)):
        destination[index] += weight * source[index]
