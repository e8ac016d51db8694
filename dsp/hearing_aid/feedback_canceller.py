"""Adaptive feedback cancellation (AFC), from each loudspeaker to each microphone.

A frequency-domain Kalman filter (Enzner and Vary, 2006) adapts on signals that are prewhitened by
linear prediction of its error. This is the prediction-error method (PEM; Bernardi and others,
2017), which removes most of the bias that a closed loop causes. The filter is applied in the time
domain, so it adds no latency. It covers a window of lags that the feedback controller positions.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Float32Array, Int64Array, zeros_float32
from ..jit.compiler import realtime_helper
from ..jit.fft import FftPlan, apply_fft, prepare_fft
from ..realtime.meters import CLIPPING_THRESHOLD
from ..realtime.ring_buffer import RingBuffer

MIN_FILTER_S = 0.016  # rounded up to a power of two in frames, which is also the hop
LPC_ORDER = 32
LPC_NOISE_FLOOR = 1e-6  # relative to the error's power
SMOOTHING_RADIUS = 4  # bins: too coarse to resolve the loop's own comb filter
POWER_DECAY = 0.98  # per hop, of the long-term spectra
LOOP_GAIN_DRIFT = 3e-4  # process noise per hop, as a squared loop gain
MAX_PATH_DRIFT = 1e-3  # and its bound, relative to the path's energy
LEAK = 0.2  # per hop, of the taps under the threshold
LEAK_THRESHOLD = 1e-3  # -30 dB, relative to the peak of the taps' envelope
MAX_LEAKED_LOOP_ENERGY = 0.3  # bounds the threshold, so that the leaked taps cannot howl
ENVELOPE_SMOOTHING = 0.4  # per tap
MIN_REFERENCE_ENERGY = 1e-10  # per hop: a muted output carries no information
EPSILON = 1e-20

IDLE = -1


class CancellerControl(NamedTuple):
    """Shared with the feedback controller, which writes all but the last. One value each."""

    delay: Int64Array  # the lag of the first tap in frames, or IDLE
    restart_count: Int64Array  # incremented to make the filter adapt at full speed again
    clipped_count: Int64Array  # frames so far in which a microphone clipped


class FeedbackCanceller(NamedTuple):
    control: CancellerControl
    applied: CancellerControl  # the values of `control` that are in effect
    output_ring: RingBuffer
    rear: Float32Array  # (frame, ear), written by the audio chain; unused with two microphones
    fft: FftPlan
    taps: Float32Array  # (microphone, loudspeaker, tap), in order of decreasing lag
    variances: np.ndarray  # (microphone, loudspeaker, bin): the Kalman state error
    errors: Float32Array  # (microphone, LPC_ORDER + hop)
    hop_position: Int64Array  # one value
    long_term_powers: np.ndarray  # (error and reference, bin)
    forward_power: np.ndarray  # one value: the mean power gain from microphones to output
    # Scratch.
    references: Float32Array  # (loudspeaker, LPC_ORDER + 2 * hop)
    lpc: np.ndarray  # (autocorrelation and coefficients, LPC_ORDER + 1)
    scratch: Float32Array  # (hop,)
    reference_spectra: np.ndarray  # (loudspeaker, 2 * hop)
    error_spectrum: np.ndarray  # (2 * hop,)
    gradient: np.ndarray  # (2 * hop,)
    denominators: np.ndarray  # (bin,)


def _prepare_control() -> CancellerControl:
    return CancellerControl(np.full(1, IDLE, np.int64), *np.zeros((2, 1), np.int64))


def prepare_feedback_canceller(
    sample_rate: int, output_ring: RingBuffer, rear: Float32Array | None
) -> FeedbackCanceller:
    """`rear` holds the rear microphones' part of each block, if there are any."""
    hop = 1 << (round(MIN_FILTER_S * sample_rate) - 1).bit_length()
    microphone_count = 2 if rear is None else 4
    return FeedbackCanceller(
        control=_prepare_control(),
        applied=_prepare_control(),
        output_ring=output_ring,
        rear=zeros_float32(0, 2) if rear is None else rear,
        fft=prepare_fft(2 * hop),
        taps=zeros_float32(microphone_count, 2, hop),
        variances=np.zeros((microphone_count, 2, hop + 1)),
        errors=zeros_float32(microphone_count, LPC_ORDER + hop),
        hop_position=np.zeros(1, np.int64),
        long_term_powers=np.full((2, hop + 1), EPSILON),
        forward_power=np.zeros(1),
        references=zeros_float32(2, LPC_ORDER + 2 * hop),
        lpc=np.zeros((2, LPC_ORDER + 1)),
        scratch=zeros_float32(hop),
        reference_spectra=np.zeros((2, 2 * hop), np.complex64),
        error_spectrum=np.zeros(2 * hop, np.complex64),
        gradient=np.zeros(2 * hop, np.complex64),
        denominators=np.zeros(hop + 1),
    )


@realtime_helper
def apply_feedback_canceller(canceller: FeedbackCanceller, block: Float32Array) -> None:
    """Subtract the estimated feedback in place, from the (frame_count, 2) block and `rear`."""
    for n in range(len(block)):
        peak = max(abs(block[n, 0]), abs(block[n, 1]))
        canceller.control.clipped_count[0] += peak >= CLIPPING_THRESHOLD
    _apply_control(canceller)
    hop, start = canceller.taps.shape[2], 0
    while start < len(block) and canceller.applied.delay[0] != IDLE:
        stop = min(start + hop - canceller.hop_position[0], len(block))
        _subtract_feedback(canceller, block, start, stop)
        canceller.hop_position[0] += stop - start
        if canceller.hop_position[0] == hop:
            canceller.hop_position[0] = 0
            _adapt_filters(canceller, stop)
        start = stop
    # A howl past full scale would make the channel check change the input gain, and so the path.
    for n in range(len(block)):
        for ear in range(2):
            block[n, ear] = min(max(block[n, ear], -1), 1)


@realtime_helper
def _apply_control(canceller: FeedbackCanceller) -> None:
    delay, restart_count = canceller.control.delay[0], canceller.control.restart_count[0]
    applied = canceller.applied
    if delay != applied.delay[0]:
        canceller.taps.fill(np.float32(0))
        canceller.errors.fill(np.float32(0))
        canceller.hop_position[0] = 0
    if delay != applied.delay[0] or restart_count != applied.restart_count[0]:
        canceller.variances.fill(np.inf)
        canceller.long_term_powers.fill(EPSILON)
    applied.delay[0], applied.restart_count[0] = delay, restart_count


@realtime_helper
def _read_references(canceller: FeedbackCanceller, stop: int, length: int) -> None:
    """Copy the last `length` output frames that the first tap reaches before block index `stop`."""
    samples, written = canceller.output_ring.samples, canceller.output_ring.write_position[0]
    first = written + stop - canceller.applied.delay[0] - length
    for speaker in range(2):
        for n in range(length):
            sample = samples[speaker, (first + n) & (samples.shape[1] - 1)]
            canceller.references[speaker, n] = sample if first + n < written else 0


@realtime_helper
def _subtract_feedback(
    canceller: FeedbackCanceller, front: Float32Array, start: int, stop: int
) -> None:
    microphone_count, _, tap_count = canceller.taps.shape
    _read_references(canceller, stop, tap_count - 1 + stop - start)
    for microphone in range(microphone_count):
        block, ear = front if microphone < 2 else canceller.rear, microphone % 2
        errors = canceller.errors[microphone][LPC_ORDER + canceller.hop_position[0] :]
        for n in range(stop - start):
            for speaker in range(2):
                reference = canceller.references[speaker][n:]
                block[start + n, ear] -= _dot(canceller.taps[microphone, speaker], reference)
            errors[n] = block[start + n, ear]


@realtime_helper
def _adapt_filters(canceller: FeedbackCanceller, stop: int) -> None:
    references = canceller.references
    _read_references(canceller, stop, references.shape[1])
    energy = _dot(references[0], references[0]) + _dot(references[1], references[1])
    if energy > MIN_REFERENCE_ENERGY:
        _fit_whitening_filter(canceller)
        for speaker in range(2):
            _compute_whitened_spectrum(
                canceller, references[speaker], canceller.reference_spectra[speaker]
            )
        for microphone in range(len(canceller.errors)):
            _compute_whitened_spectrum(
                canceller, canceller.errors[microphone], canceller.error_spectrum
            )
            _predict_variances(canceller, microphone)
            for speaker in range(2):
                _correct_filter(canceller, microphone, speaker)
            _shrink_taps(canceller, microphone)
    for errors in canceller.errors:
        for n in range(LPC_ORDER):
            errors[n] = errors[len(errors) - LPC_ORDER + n]


@realtime_helper
def _fit_whitening_filter(canceller: FeedbackCanceller) -> None:
    """One filter for all microphones, by the autocorrelation method and Levinson's recursion."""
    autocorrelation, coefficients, windowed = canceller.lpc[0], canceller.lpc[1], canceller.scratch
    canceller.lpc.fill(0.0)
    for errors in canceller.errors:
        for n in range(len(windowed)):
            parabola = 4 * (n + 0.5) * (len(windowed) - n - 0.5) / len(windowed) ** 2
            windowed[n] = parabola**2 * errors[LPC_ORDER + n]
        for lag in range(LPC_ORDER + 1):
            for n in range(len(windowed) - lag):
                autocorrelation[lag] += np.float64(windowed[n]) * windowed[n + lag]
    coefficients[0], residual = 1, autocorrelation[0] * (1 + LPC_NOISE_FLOOR) + EPSILON
    for order in range(1, LPC_ORDER + 1):
        reflection = 0.0
        for lag in range(order):
            reflection -= coefficients[lag] * autocorrelation[order - lag] / residual
        for lag in range(order // 2 + 1):
            low, high = coefficients[lag], coefficients[order - lag]
            coefficients[lag] = low + reflection * high
            coefficients[order - lag] = high + reflection * low
        residual *= 1 - reflection**2


@realtime_helper
def _compute_whitened_spectrum(
    canceller: FeedbackCanceller, signal: Float32Array, spectrum: np.ndarray
) -> None:
    """The signal's first LPC_ORDER samples are history. It is zero-padded at the start."""
    coefficients, length = canceller.lpc[1], len(signal) - LPC_ORDER
    spectrum.fill(np.complex64(0))
    for n in range(length):
        total = 0.0
        for index in range(LPC_ORDER + 1):
            total += coefficients[LPC_ORDER - index] * signal[n + index]
        spectrum[len(spectrum) - length + n] = total
    apply_fft(canceller.fft, spectrum)


@realtime_helper
def _predict_variances(canceller: FeedbackCanceller, microphone: int) -> None:
    """Add the process noise, and compute the Kalman gains' denominators."""
    spectra, variances = canceller.reference_spectra, canceller.variances[microphone]
    taps, powers = canceller.taps[microphone], canceller.long_term_powers
    max_drift = MAX_PATH_DRIFT * (_dot(taps[0], taps[0]) + _dot(taps[1], taps[1]))
    forward_power = 0.0
    for index in range(variances.shape[1]):
        # The error spans half as many samples as the references.
        error_power = 2 * _smooth_power(canceller.error_spectrum, index)
        reference_power = _smooth_power(spectra[0], index) + _smooth_power(spectra[1], index)
        powers[0, index] = POWER_DECAY * powers[0, index] + error_power + EPSILON
        powers[1, index] = POWER_DECAY * powers[1, index] + reference_power + EPSILON
        critical_variance = powers[0, index] / powers[1, index]  # an error with a loop gain of 1
        forward_power += 1 / (critical_variance * variances.shape[1])
        drift = min(LOOP_GAIN_DRIFT * critical_variance, max_drift)
        denominator = error_power + EPSILON
        for speaker in range(2):
            variances[speaker, index] = min(variances[speaker, index] + drift, critical_variance)
            denominator += variances[speaker, index] * _get_power(spectra[speaker, index])
        canceller.denominators[index] = denominator
    canceller.forward_power[0] = forward_power


@realtime_helper
def _correct_filter(canceller: FeedbackCanceller, microphone: int, speaker: int) -> None:
    gradient, reference = canceller.gradient, canceller.reference_spectra[speaker]
    variances, taps = canceller.variances[microphone, speaker], canceller.taps[microphone, speaker]
    # The forward FFT of a conjugated one-sided spectrum has the inverse FFT as its real part.
    gradient.fill(np.complex64(0))
    for index in range(len(variances)):
        step = variances[index] / canceller.denominators[index]
        scale = step * (2 if 0 < index < len(taps) else 1) / len(gradient)
        gradient[index] = scale * reference[index] * canceller.error_spectrum[index].conjugate()
        variances[index] *= 1 - 0.5 * step * _get_power(reference[index])
    apply_fft(canceller.fft, gradient)
    for lag in range(len(taps)):
        taps[len(taps) - 1 - lag] += gradient[lag].real


@realtime_helper
def _shrink_taps(canceller: FeedbackCanceller, microphone: int) -> None:
    """Leak the taps that are far below the main response: they are mostly the source's echoes."""
    taps, envelope = canceller.taps[microphone], canceller.scratch
    for n in range(len(envelope)):
        envelope[n] = taps[0, n] ** 2 + taps[1, n] ** 2 + EPSILON
    for n in range(1, len(envelope)):
        envelope[n] += ENVELOPE_SMOOTHING * (envelope[n - 1] - envelope[n])
    peak, energy = 0.0, EPSILON
    for n in range(len(envelope) - 2, -1, -1):
        envelope[n] += ENVELOPE_SMOOTHING * (envelope[n + 1] - envelope[n])
        peak, energy = max(peak, envelope[n]), energy + envelope[n]
    # The more a path's energy is spread out, the more of it lies under any threshold.
    loop_energy = MAX_LEAKED_LOOP_ENERGY * peak / energy
    stability_bound = loop_energy / (canceller.forward_power[0] * len(envelope))
    threshold = min(LEAK_THRESHOLD * peak, stability_bound)
    for n in range(len(envelope)):
        factor = 1 - LEAK * threshold / (threshold + envelope[n])
        for speaker in range(2):
            taps[speaker, n] = factor * taps[speaker, n] if abs(taps[speaker, n]) > EPSILON else 0


@realtime_helper
def _smooth_power(spectrum: np.ndarray, index: int) -> float:
    total = 0.0
    for offset in range(-SMOOTHING_RADIUS, SMOOTHING_RADIUS + 1):
        total += _get_power(spectrum[index + offset])  # negative indices are negative frequencies
    return total / (2 * SMOOTHING_RADIUS + 1)


@realtime_helper
def _get_power(value: complex) -> float:
    return value.real * value.real + value.imag * value.imag


@realtime_helper
def _dot(shorter: Float32Array, longer: Float32Array) -> np.float32:
    total = np.float32(0)
    for index in range(len(shorter)):
        total += shorter[index] * longer[index]
    return total
