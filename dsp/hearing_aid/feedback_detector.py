"""Analyses of the recent output that detect acoustic feedback (howling) and measure its loop.

Each takes the output as an array shaped (ear, frame).
"""

from typing import NamedTuple

import numpy as np
import scipy

LPC_S = 0.002  # shorter than any loop, so that whitening leaves the loop's comb filter intact
LPC_NOISE_FLOOR = 1e-6
ENVELOPE_S = 0.01
MAX_LOOP_DELAY_S = 0.3  # enough for a Bluetooth link
EPSILON = 1e-20

SATURATION_S = 0.1
TONE_BANDWIDTH_HZ = 8  # on each side of the peak
MIN_TONE_FRACTION = 0.6  # of the power
MIN_ECHO_CORRELATION = 0.3

MIN_PEAK_SCORE = 6.0  # standard deviations
FIRST_PEAK_FRACTION = 0.4  # of the highest peak; later ones may be further trips round the loop
RESPONSE_S = (-0.002, 0.014)  # around its first peak, the part of a response that is measured
MIN_TAP_SCORE = 3.5  # standard deviations; smaller taps of the response are taken as noise
BAND_WIDTH_HZ = 1000
MASKED_BAND_POWER = 0.05  # of the mean: a band in which the probe is weaker gives no estimate


class LoopEstimate(NamedTuple):
    delay: int  # frames for one trip round the loop
    gain: float  # linear, in the band where it is highest


def is_saturated(output: np.ndarray, sample_rate: int, threshold: float) -> bool:
    """Whether the output's peaks were mostly above `threshold` in the last `SATURATION_S`."""
    latest = np.abs(output[:, -round(SATURATION_S * sample_rate) :])
    peaks = [part.max() for part in np.array_split(latest, 10, axis=1)]
    return bool(np.median(peaks) > threshold)  # the howl of a long loop pulsates


def is_tonal(output: np.ndarray, sample_rate: int) -> bool:
    """Whether one steady frequency dominates, as in a howl. So it does in a whistle."""
    emphasised = np.diff(output, prepend=0)  # or a voice's fundamental would count as a tone
    power = np.square(np.abs(scipy.fft.rfft(emphasised * np.hanning(output.shape[1])))).sum(axis=0)
    radius, peak = round(TONE_BANDWIDTH_HZ * output.shape[1] / sample_rate), power.argmax()
    tone_power = power[max(peak - radius, 0) : peak + radius + 1].sum()
    return bool(tone_power > MIN_TONE_FRACTION * power.sum())


def has_echo(output: np.ndarray, sample_rate: int, min_delay: int) -> bool:
    """Whether the output repeats itself, as it does near instability. So does a periodic source."""
    whitened = _normalise_envelope(_apply_fir(_fit_lpc(output, sample_rate), output), sample_rate)
    correlation = _correlate(whitened, whitened).sum(axis=0)
    echoes = correlation[min_delay : round(MAX_LOOP_DELAY_S * sample_rate)]
    return np.abs(echoes).max() > MIN_ECHO_CORRELATION * correlation[0]


def estimate_loop(
    output: np.ndarray, probe: np.ndarray, sample_rate: int, min_delay: int
) -> LoopEstimate | None:
    """Find the probe's return in the output, by prewhitened cross-correlation.

    Args:
        output: Recorded while the probe was on.
        probe: The probe sequence at the same positions, shaped (frame,).
        sample_rate: In Hz.
        min_delay: The audio chain's own latency in frames. No loop is shorter.

    Returns:
        None if there is no significant return.
    """
    lpc = _fit_lpc(output, sample_rate)
    whitened = _normalise_envelope(_apply_fir(lpc, output), sample_rate)
    correlation = _correlate(whitened, _apply_fir(lpc, probe[None]))
    max_delay = min(round(MAX_LOOP_DELAY_S * sample_rate), len(probe) // 2)
    # Negative lags hold only noise.
    deviations = correlation[:, -max_delay:-min_delay].std(axis=1, keepdims=True) + EPSILON
    scores = np.abs(correlation[:, min_delay:max_delay] / deviations).max(axis=0)
    if scores.max() < MIN_PEAK_SCORE:
        return None
    threshold = max(MIN_PEAK_SCORE, FIRST_PEAK_FRACTION * scores.max())
    delay = min_delay + int(np.argmax(scores >= threshold))
    significant = np.where(np.abs(correlation) > MIN_TAP_SCORE * deviations, correlation, 0)
    lags = np.arange(*(round(time_s * sample_rate) for time_s in RESPONSE_S))
    # The probe itself is at lag 0, scaled as its return is by the volume and the whitening.
    direct = _compute_band_powers(correlation[:, np.arange(lags[0], -lags[0])], sample_rate)
    returned = _compute_band_powers(significant[:, delay + lags], sample_rate)
    gains = returned / (direct + MASKED_BAND_POWER * direct.mean() + EPSILON)
    return LoopEstimate(delay, float(np.sqrt(gains.max())))


def _compute_band_powers(response: np.ndarray, sample_rate: int) -> np.ndarray:
    """The mean power gain within each band of `BAND_WIDTH_HZ`, summed over the ears."""
    power = np.square(np.abs(scipy.fft.rfft(response, sample_rate // 10))).sum(axis=0)
    bands = np.array_split(power, sample_rate // 2 // BAND_WIDTH_HZ)
    return np.array([band.mean() for band in bands])


def _fit_lpc(output: np.ndarray, sample_rate: int) -> np.ndarray:
    windowed = output * np.hanning(output.shape[1])
    correlation = _correlate(windowed, windowed).sum(axis=0)[: round(LPC_S * sample_rate) + 1]
    correlation[0] += LPC_NOISE_FLOOR * correlation[0] + EPSILON
    return np.r_[1, -scipy.linalg.solve_toeplitz(correlation[:-1], correlation[1:])]


def _apply_fir(taps: np.ndarray, signals: np.ndarray) -> np.ndarray:
    return np.array([np.convolve(signal, taps, "valid") for signal in signals])


def _normalise_envelope(signals: np.ndarray, sample_rate: int) -> np.ndarray:
    power = scipy.ndimage.uniform_filter1d(np.square(signals), round(ENVELOPE_S * sample_rate))
    return signals / np.sqrt(np.abs(power) + 1e-3 * power.mean() + EPSILON)


def _correlate(later: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Indexed by lag, with negative lags at the end. Lags up to half the length are exact."""
    length = scipy.fft.next_fast_len(later.shape[1] * 3 // 2, real=True)
    spectrum = scipy.fft.rfft(later, length)
    other = spectrum if earlier is later else scipy.fft.rfft(earlier, length)
    return scipy.fft.irfft(spectrum * other.conj(), length)
