"""Detects warning sounds: smoke alarms, horns, sirens, screams and a crying baby.

They are loud, high and narrowband for longer than any syllable. Six cues express that, each
relative to the scene's mean power:

- a tone above 900 Hz, steady or sweeping, that lasts 0.3 s (sirens, screams, cries);
- a tone above 550 Hz that lasts 0.7 s (a siren at the bottom of its sweep);
- a tone above 2.5 kHz, which may be pulsed (piezoelectric sounders);
- a fast sweep, which music lacks (a siren over music);
- strong harmonics of an F0 above 335 Hz, for 0.4 s (a crying baby);
- several stationary partials above 1.5 kHz (horns, and low-frequency alarms).

Music has the same features, but also sustained bass notes, and it goes on. So the thresholds rise
with the power of stationary partials in the bass, and with that of those in the last few seconds.
"""

from typing import NamedTuple

import numpy as np

from .arrays import Float32Array, copy_as_float32, zeros_float32
from .constants import BIN_COUNT, BIN_HZ, FRAME_LENGTH, FRAME_MS, FRAME_S
from .jit.compiler import realtime_helper, realtime_kernel
from .jit.dft import DftPlan, forward_dft, prepare_dft

HOLD_FRAME_COUNT = round(2.5 / FRAME_S)  # bridges a smoke alarm's pause, and a baby's breath
SHORT_FRAME_COUNT, LONG_FRAME_COUNT = 10, 25
SCENE_TIME_CONSTANT_S, MUSIC_TIME_CONSTANT_S = 3.0, 4.0
MIN_SCENE_POWER = 10 ** (-55 / 10)  # full scale is 1: a faint whine in silence is no alarm
CURRENT_BASS_WEIGHT = 1 / 3  # covers the start of a piece, before the running mean has risen

LOW_TONE, TONE, HIGH_TONE, SWEEP, HARMONICS, PARTIALS, NOTES, TOTAL = range(8)  # `history` rows
# A cue holds when a row exceeds three thresholds in `min_count` of the last `frame_count` frames:
# (row, frame_count, min_count, then dB above the scene's power, the bass, and the recent notes).
CUES = (
    (TONE, SHORT_FRAME_COUNT, 9, -11, 15, 8),
    (LOW_TONE, LONG_FRAME_COUNT, 20, -8, 18, 12),
    (HIGH_TONE, SHORT_FRAME_COUNT, 5, -6, 5, 0),
    (SWEEP, SHORT_FRAME_COUNT, 8, -7, -10, -10),
    (HARMONICS, 16, 11, -11, 21, 16),
    (PARTIALS, 1, 1, -11, 17, 13),
)

# A tone is a peak that exceeds its neighbours from 100 to 300 Hz away, where a voice has harmonics.
TONE_HALF_WIDTH, NEIGHBOUR_WIDTH, TONE_ISOLATION = 2, 8, 6.0
# A sweep is found in the power that is new in each frame, which excludes its reverberant trail.
SWEEP_WIDTH, SWEEP_ISOLATION, ONSET_RATIO = 9, 4.0, 3.0
# A partial is a peak in each bin's minimum over time, above the valleys to either side.
VALLEY_WIDTH, PARTIAL_PROMINENCE, NOTE_PROMINENCE, MIN_STEADINESS = 4, 20.0, 10.0, 0.28
MIN_PARTIAL_RATIO = 1e-4  # of the scene's mean power
MIN_PARTIAL_COUNT = 3
# Harmonics are found by correlating the whitened amplitude spectrum with a comb for each F0.
WHITENING_HALF_WIDTH, MIN_COMB_CORRELATION = 8, 0.3
COMB_F0S_HZ = np.geomspace(335, 750, 72)

MIN_BIN, MAX_BASS_BIN, LOW_TONE_BIN, TONE_BIN, PARTIAL_BIN, HIGH_TONE_BIN, MAX_BIN = (
    round(frequency_hz / BIN_HZ[1]) for frequency_hz in (60, 300, 550, 900, 1500, 2500, 4500)
)
MIN_SWEEP_BIN, MAX_SWEEP_BIN = (round(frequency_hz / BIN_HZ[1]) for frequency_hz in (500, 1800))
MIN_COMB_BIN, HARMONICS_BIN, MAX_NOTE_BIN, MAX_COMB_BIN = (
    round(frequency_hz / BIN_HZ[1]) for frequency_hz in (800, 1100, 2000, 4000)
)
SCENE_MEAN, BASS_MEAN, NOTES_MEAN = range(3)


class _State(NamedTuple):
    dft_plan: DftPlan
    window: Float32Array
    combs: Float32Array  # (F0, bin from MIN_COMB_BIN to MAX_COMB_BIN)
    windowed: Float32Array  # scratch: one ear, one millisecond in each row
    spectrum: Float32Array  # scratch: (real and imaginary, bin)
    scratch: Float32Array  # (2, bin)
    powers: Float32Array  # (SHORT_FRAME_COUNT, bin), circular: both ears' power spectrum
    history: Float32Array  # (row, LONG_FRAME_COUNT), newest first
    means: Float32Array  # running means


class AlarmDetector:
    """One thread owns it.

    Attributes:
        is_active: Whether an alarm was detected within the last 2.5 s.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        window = np.hanning(FRAME_LENGTH + 2)[1:-1]
        # Scaled so that the power spectrum sums to the mean square of the two ears.
        window /= np.sqrt(FRAME_LENGTH * np.square(window).sum())
        combs = np.cos(2 * np.pi * BIN_HZ[MIN_COMB_BIN:MAX_COMB_BIN] / COMB_F0S_HZ[:, None])
        combs = 2 * (combs - combs.mean(axis=1, keepdims=True)) / combs.shape[1]
        self._state = _State(
            dft_plan=prepare_dft(FRAME_LENGTH),
            window=copy_as_float32(window),
            combs=copy_as_float32(combs),
            windowed=zeros_float32(FRAME_MS, FRAME_LENGTH // FRAME_MS),
            spectrum=zeros_float32(2, BIN_COUNT),
            scratch=zeros_float32(2, BIN_COUNT),
            powers=zeros_float32(SHORT_FRAME_COUNT, BIN_COUNT),
            history=zeros_float32(TOTAL + 1, LONG_FRAME_COUNT),
            means=zeros_float32(3),
        )
        self._frame_index, self._release_index = 0, 0
        self.is_active = False

    def process(self, frame: Float32Array) -> None:
        """Update `is_active` from the next (FRAME_LENGTH, 2) samples at 16 kHz."""
        if _detect_alarm(self._state, frame, self._frame_index, self.is_active):
            self._release_index = self._frame_index + HOLD_FRAME_COUNT
        self.is_active = self._frame_index < self._release_index
        self._frame_index += 1


@realtime_kernel
def _detect_alarm(state: _State, frame: Float32Array, frame_index: int, is_active: bool) -> bool:
    power, history, means = (
        state.powers[frame_index % SHORT_FRAME_COUNT],
        state.history,
        state.means,
    )
    _compute_power_spectrum(state, frame, power)
    _update_history(state, power, state.powers[(frame_index - 1) % SHORT_FRAME_COUNT])
    _update_mean(means, SCENE_MEAN, history[TOTAL, 0], SCENE_TIME_CONSTANT_S, frame_index)
    recent_power = _sum_range(history[TOTAL], 0, SHORT_FRAME_COUNT) / SHORT_FRAME_COUNT
    scene_power = max(means[SCENE_MEAN], recent_power, MIN_SCENE_POWER)
    bass_power, history[NOTES, 0], history[PARTIALS, 0] = _measure_partials(state, scene_power)
    _update_mean(means, BASS_MEAN, bass_power, MUSIC_TIME_CONSTANT_S, frame_index)
    bass_power = max(means[BASS_MEAN], CURRENT_BASS_WEIGHT * bass_power)
    if not is_active:  # and delayed, so that an alarm does not raise its own threshold
        notes_power = history[NOTES, SHORT_FRAME_COUNT]
        _update_mean(means, NOTES_MEAN, notes_power, MUSIC_TIME_CONSTANT_S, frame_index)
    for row, frame_count, min_count, scene_db, bass_db, notes_db in CUES:
        threshold = max(
            scene_power * 10.0 ** (scene_db / 10),
            bass_power * 10.0 ** (bass_db / 10),
            means[NOTES_MEAN] * 10.0 ** (notes_db / 10),
        )
        if _count_above(history[row, :frame_count], threshold) >= min_count:
            return True
    return False


@realtime_helper
def _compute_power_spectrum(state: _State, frame: Float32Array, power: Float32Array) -> None:
    samples, spectrum = state.windowed.reshape(-1), state.spectrum
    power.fill(np.float32(1e-20))  # keeps the running means normal in silence
    for ear in range(2):
        for n in range(FRAME_LENGTH):
            samples[n] = frame[n, ear] * state.window[n]
        forward_dft(state.dft_plan, state.windowed, spectrum)
        for k in range(MIN_BIN, BIN_COUNT):
            power[k] += spectrum[0, k] * spectrum[0, k] + spectrum[1, k] * spectrum[1, k]


@realtime_helper
def _update_history(state: _State, power: Float32Array, previous_power: Float32Array) -> None:
    history = state.history
    for row in range(len(history)):
        for age in range(LONG_FRAME_COUNT - 1, 0, -1):
            history[row, age] = history[row, age - 1]
    sweep = _measure_sweep(power, previous_power, state.scratch[0])
    high = _measure_tones(power, HIGH_TONE_BIN, MAX_BIN)
    middle = high + _measure_tones(power, TONE_BIN, HIGH_TONE_BIN)
    history[HIGH_TONE, 0], history[TONE, 0] = high, max(middle, sweep)
    history[LOW_TONE, 0] = max(middle + _measure_tones(power, LOW_TONE_BIN, TONE_BIN), sweep)
    history[HARMONICS, 0] = _measure_harmonics(power, state.combs, state.scratch)
    history[SWEEP, 0], history[TOTAL, 0] = sweep, _sum_range(power, 0, BIN_COUNT)


@realtime_helper
def _measure_tones(power: Float32Array, start: int, stop: int) -> float:
    """The power of the isolated peaks in a range of bins."""
    total = 0.0
    for k in range(start, stop):
        if power[k - 1] < power[k] >= power[k + 1]:
            low, high = k - TONE_HALF_WIDTH, k + TONE_HALF_WIDTH + 1
            peak = _sum_range(power, low, high)
            neighbours = _sum_range(power, low - NEIGHBOUR_WIDTH, high + NEIGHBOUR_WIDTH) - peak
            if peak > TONE_ISOLATION * neighbours:
                total += peak
    return total


@realtime_helper
def _measure_sweep(
    power: Float32Array, previous_power: Float32Array, onsets: Float32Array
) -> float:
    """The new power in the band that has the most, if its neighbours have far less."""
    for k in range(BIN_COUNT):
        onsets[k] = max(power[k] - np.float32(ONSET_RATIO) * previous_power[k], np.float32(0))
    peak, start = 0.0, MIN_SWEEP_BIN
    for k in range(MIN_SWEEP_BIN, MAX_SWEEP_BIN):
        band = _sum_range(onsets, k, k + SWEEP_WIDTH)
        if band > peak:
            peak, start = band, k
    below = _sum_range(onsets, start - SWEEP_WIDTH, start)
    above = _sum_range(onsets, start + SWEEP_WIDTH, start + 2 * SWEEP_WIDTH)
    return peak if peak > SWEEP_ISOLATION * max(below, above) else 0.0


@realtime_helper
def _measure_harmonics(power: Float32Array, combs: Float32Array, scratch: Float32Array) -> float:
    """The power above 1.1 kHz, if the spectrum is harmonic with a high F0."""
    amplitudes, whitened, width = scratch[0], scratch[1], 2 * WHITENING_HALF_WIDTH + 1
    for k in range(BIN_COUNT):
        amplitudes[k] = np.sqrt(power[k])
    for index, k in enumerate(range(MIN_COMB_BIN, MAX_COMB_BIN)):
        start = k - WHITENING_HALF_WIDTH
        whitened[index] = amplitudes[k] * width / _sum_range(amplitudes, start, start + width)
    for comb in combs:
        correlation = np.float32(0)
        for index in range(len(comb)):
            correlation += comb[index] * whitened[index]
        if correlation > MIN_COMB_CORRELATION:
            return _sum_range(power, HARMONICS_BIN, MAX_COMB_BIN)
    return 0.0


@realtime_helper
def _measure_partials(state: _State, scene_power: float) -> tuple[float, float, float]:
    """The power of the stationary partials: in the bass, below 2 kHz, and of a horn if any."""
    minimum, mean = state.scratch[0], state.scratch[1]
    minimum.fill(np.float32(np.inf))
    mean.fill(np.float32(0))
    for age in range(SHORT_FRAME_COUNT):
        for k in range(BIN_COUNT):
            minimum[k] = min(minimum[k], state.powers[age, k])
            mean[k] += state.powers[age, k] / np.float32(SHORT_FRAME_COUNT)
    bass_power, notes_power, partials_power, high_count = 0.0, 0.0, 0.0, 0
    for k in range(MIN_BIN, MAX_BIN):
        peak = minimum[k]
        if not (minimum[k - 1] < peak >= minimum[k + 1] and peak > MIN_STEADINESS * mean[k]):
            continue
        below = above = peak
        for distance in range(1, VALLEY_WIDTH + 1):
            below, above = (
                min(below, minimum[max(k - distance, 0)]),
                min(above, minimum[k + distance]),
            )
        prominence, power = peak / max(below, above), _sum_range(minimum, k - 1, k + 2)
        notes_power += power * (k < MAX_NOTE_BIN and prominence > NOTE_PROMINENCE)
        if k < MAX_BASS_BIN:
            bass_power += power * (prominence > NOTE_PROMINENCE)
        elif prominence > PARTIAL_PROMINENCE and peak > MIN_PARTIAL_RATIO * scene_power:
            partials_power += power
            high_count += k >= PARTIAL_BIN
    return bass_power, notes_power, partials_power * (high_count >= MIN_PARTIAL_COUNT)


@realtime_helper
def _update_mean(
    means: Float32Array, index: int, value: float, time_constant_s: float, frame_index: int
) -> None:
    """An exponential mean, which starts as an arithmetic one."""
    coefficient = max(FRAME_S / time_constant_s, 1 / (frame_index + 1))
    means[index] += coefficient * (value + 1e-20 - means[index])


@realtime_helper
def _sum_range(values: Float32Array, start: int, stop: int) -> float:
    total = 0.0
    for index in range(start, stop):
        total += values[index]
    return total


@realtime_helper
def _count_above(values: Float32Array, threshold: float) -> int:
    count = 0
    for value in values:
        count += value > threshold
    return count
