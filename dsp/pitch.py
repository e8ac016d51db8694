"""F0 from the autocorrelation of the prediction residual, tracked by the Viterbi algorithm."""

from functools import cache
from typing import NamedTuple

import numpy as np

from .arrays import Float32Array, copy_as_float32, zeros_float32
from .dereverberator import LPC_FRAME_LENGTH, LPC_SAMPLE_RATE, make_lpc_window
from .jit.compiler import realtime_helper, realtime_kernel

MIN_F0_HZ = 60.0
STEPS_PER_OCTAVE = 36
CANDIDATE_COUNT = 112  # up to 508 Hz
RESIDUAL_SAMPLE_RATE, RESIDUAL_LENGTH = (
    LPC_SAMPLE_RATE // 2,
    LPC_FRAME_LENGTH // 2,
)  # of the residual, as it is correlated
LAG_COUNT = 128  # the longest period, and the ringing of the filter beyond it
# The residual is flat, but only the lowest harmonics stay in step in a room, or in a glide.
CUTOFF_HZ = 700
DE_EMPHASIS = 0.9
EPSILON = 1e-30

# Reverberation is as periodic as its vowel, so voicing also requires bass and level.
BASS_SAMPLES = 8  # a sum of this many samples is a lowpass at 700 Hz
BASS_WEIGHT, LOUDNESS_WEIGHT = 0.11, 0.08  # for each factor of e in power
PEAK_DECAY = 0.98  # for each frame
VOICING_THRESHOLD = -0.15  # on the correlation less the penalty for weak bass or level
# Noise correlates by chance, so a weak frame counts only if it adds up with a recent clear one.
MIN_CORRELATION, MIN_CORRELATION_SUM = 0.35, 1.2

# Costs and rewards, in the units of the correlation.
STEP_COST = 0.012  # for moving one candidate between frames
JUMP_COST = 0.3  # for moving any distance
OCTAVE_REWARD = 0.03  # for the higher of two candidates, as twice a period correlates too
PRIOR_WEIGHT = 0.08  # for each factor of e in the talker's F0 prior
PRIOR_MIN_CORRELATION = 0.5  # a frame below it does not update the prior
PRIOR_DECAY = 0.995  # for each frame
PRIOR_WIDTH = 7  # candidates
PRIOR_FLOOR = 0.03  # relative to the prior's maximum


class PitchState(NamedTuple):
    lag_projection: Float32Array  # (candidate and zero, lag)
    decimated: Float32Array  # scratch: one ear's residual at half its rate, then zeros
    lags: Float32Array  # scratch: the autocorrelation
    correlations: Float32Array  # of this frame, at each candidate's period
    paths: Float32Array  # the score of the best path that ends at each candidate
    f0_prior: Float32Array  # a decaying histogram of this talker's F0
    peak_bass_power: Float32Array  # one value, with a slow decay
    peak_correlation: Float32Array  # likewise


class PitchTracker:
    """Estimates one talker's F0 from the LPC residual (Saito and Nakata, 1985), with a prior."""

    def __init__(self) -> None:
        sizes = (
            RESIDUAL_LENGTH + LAG_COUNT,
            LAG_COUNT,
            CANDIDATE_COUNT,
            CANDIDATE_COUNT,
            CANDIDATE_COUNT,
            1,
            1,
        )
        self.state = PitchState(_compute_lag_projection(), *map(zeros_float32, sizes))

    def process(self, speech: Float32Array, residual: Float32Array) -> float | None:
        """Estimate F0 in the next frame.

        Args:
            speech: (ear, sample), from `Dereverberator.process`.
            residual: (ear, sample), from `compute_lpc` on `speech`.

        Returns:
            F0 in Hz, from 60 to 500, or None if the frame is unvoiced.
        """
        return _track_f0(self.state, speech, residual) or None

    def reset(self) -> None:
        """Return to the state after construction."""
        for array in self.state[1:]:  # all but the shared projection
            array.fill(0)


@cache
def _compute_lag_projection() -> Float32Array:
    """Takes an autocorrelation to its values at each candidate's period and, last, at zero.

    On the way it filters the residual, interpolates between lags and undoes the window's decay.
    """
    frequencies_hz = np.fft.rfftfreq(2 * RESIDUAL_LENGTH, 1 / RESIDUAL_SAMPLE_RATE)
    tilt = abs(np.fft.rfft([1, -DE_EMPHASIS], 2 * RESIDUAL_LENGTH)) ** -2
    power = (
        tilt
        * frequencies_hz**2
        / (frequencies_hz**2 + MIN_F0_HZ**2)
        / (1 + (frequencies_hz / CUTOFF_HZ) ** 4)
    )
    periods = np.append(2 ** -(np.arange(CANDIDATE_COUNT) / STEPS_PER_OCTAVE) / MIN_F0_HZ, 0)
    lag_projection = np.fft.irfft(power * np.cos(2 * np.pi * np.outer(periods, frequencies_hz)))[
        :, :LAG_COUNT
    ]
    lag_projection[:, 1:] *= 2  # for the negative lags
    window = make_lpc_window(RESIDUAL_LENGTH)
    overlaps = np.correlate(window, window, "full")[RESIDUAL_LENGTH - 1 :]
    return copy_as_float32(
        lag_projection
        / np.interp(periods * RESIDUAL_SAMPLE_RATE, np.arange(RESIDUAL_LENGTH), overlaps)[:, None]
    )


@realtime_helper
def track_f0(state: PitchState, speech: Float32Array, residual: Float32Array) -> float:
    """Zero while unvoiced."""
    _correlate(state, residual)
    _extend_paths(state.paths, state.correlations)
    best = _select_candidate(state)
    _update_prior(state.f0_prior, state.correlations)
    state.peak_correlation[0] = max(
        state.correlations[best], PEAK_DECAY * state.peak_correlation[0]
    )
    threshold = max(MIN_CORRELATION, MIN_CORRELATION_SUM - state.peak_correlation[0])
    threshold = max(
        threshold, VOICING_THRESHOLD + _compute_voicing_penalty(speech, state.peak_bass_power)
    )
    if best == 0 or best == CANDIDATE_COUNT - 1 or not state.correlations[best] > threshold:
        return 0.0
    rise = state.correlations[best] - state.correlations[best - 1]
    fall = state.correlations[best] - state.correlations[best + 1]
    offset = (rise - fall) / (2 * (rise + fall) + EPSILON)  # parabolic interpolation
    return MIN_F0_HZ * np.exp2((best + offset) / STEPS_PER_OCTAVE)


_track_f0 = realtime_kernel(track_f0)


@realtime_helper
def _correlate(state: PitchState, residual: Float32Array) -> None:
    decimated, lags = state.decimated, state.lags
    lags.fill(np.float32(0))
    for ear in range(len(residual)):
        for n in range(min((residual.shape[1] - 1) // 2, RESIDUAL_LENGTH)):
            decimated[n] = (
                residual[ear, 2 * n] + 2 * residual[ear, 2 * n + 1] + residual[ear, 2 * n + 2]
            )
        for lag in range(LAG_COUNT):
            lags[lag] += _dot(decimated[:RESIDUAL_LENGTH], decimated[lag:])
    energy = max(_dot(state.lag_projection[CANDIDATE_COUNT], lags), EPSILON)
    for i in range(CANDIDATE_COUNT):
        state.correlations[i] = _dot(state.lag_projection[i], lags) / energy


@realtime_helper
def _extend_paths(paths: Float32Array, correlations: Float32Array) -> None:
    """One step of the Viterbi algorithm. A cost linear in distance needs only two sweeps."""
    best = paths[0]
    for i in range(1, CANDIDATE_COUNT):
        paths[i] = max(paths[i], paths[i - 1] - STEP_COST)
        best = max(best, paths[i])
    for i in range(CANDIDATE_COUNT - 2, -1, -1):
        paths[i] = max(paths[i], paths[i + 1] - STEP_COST)
    for i in range(CANDIDATE_COUNT):
        paths[i] = max(paths[i] - best, -JUMP_COST) + _score_candidate(correlations, i)


@realtime_helper
def _select_candidate(state: PitchState) -> int:
    """The peak of the correlations on whose slope the best path ends."""
    f0_prior, correlations = state.f0_prior, state.correlations
    max_prior = EPSILON
    for i in range(CANDIDATE_COUNT):
        max_prior = max(max_prior, f0_prior[i])
    best, best_score = 0, -np.inf
    for i in range(CANDIDATE_COUNT):
        score = state.paths[i] + PRIOR_WEIGHT * np.log(f0_prior[i] / max_prior + PRIOR_FLOOR)
        if score > best_score:
            best, best_score = i, score
    while best < CANDIDATE_COUNT - 1 and correlations[best + 1] > correlations[best]:
        best += 1
    while best > 0 and correlations[best - 1] > correlations[best]:
        best -= 1
    return best


@realtime_helper
def _update_prior(f0_prior: Float32Array, correlations: Float32Array) -> None:
    """From this frame alone, so that a wrong prior does not reinforce itself."""
    peak_index = 0
    for i in range(CANDIDATE_COUNT):
        if _score_candidate(correlations, i) > _score_candidate(correlations, peak_index):
            peak_index = i
    if correlations[peak_index] > PRIOR_MIN_CORRELATION:
        for i in range(CANDIDATE_COUNT):
            distance = (i - peak_index) / PRIOR_WIDTH
            likelihood = correlations[peak_index] / (1 + distance * distance)
            f0_prior[i] = PRIOR_DECAY * f0_prior[i] + likelihood * likelihood


@realtime_helper
def _compute_voicing_penalty(speech: Float32Array, peak_bass_power: Float32Array) -> float:
    """Zero for a loud vowel; larger as the bass or the level falls."""
    bass = total = EPSILON
    for ear in range(len(speech)):
        total += _dot(speech[ear], speech[ear])
        for start in range(0, speech.shape[1] - BASS_SAMPLES + 1, BASS_SAMPLES):
            summed = 0.0
            for n in range(BASS_SAMPLES):
                summed += speech[ear, start + n]
            bass += summed * summed / BASS_SAMPLES
    peak_bass_power[0] = max(bass, PEAK_DECAY * peak_bass_power[0])
    return BASS_WEIGHT * np.log(total / bass) + LOUDNESS_WEIGHT * np.log(peak_bass_power[0] / bass)


@realtime_helper
def _score_candidate(correlations: Float32Array, candidate: int) -> float:
    return correlations[candidate] + OCTAVE_REWARD / STEPS_PER_OCTAVE * candidate


@realtime_helper
def _dot(first: Float32Array, second: Float32Array) -> float:
    """Over the length of the first."""
    total = np.float32(0)
    for n in range(len(first)):
        total += first[n] * second[n]
    return np.float64(total)
