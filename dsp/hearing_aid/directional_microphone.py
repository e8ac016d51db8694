"""An adaptive differential microphone at each ear, from a front and a rear omnidirectional one.

It is the first-order array of Elko and Pong (1995), arranged as a generalised sidelobe canceller:

    output = front - equaliser(rear - delay(front))

The inner difference is a backward cardioid, which is zero for a frontal source. Such a source
therefore passes as the front microphone receives it: equalised, with its binaural cues, and with
no latency. Frames dominated by a frontal source adapt the delay, so the spacing need not be known.
Frames dominated by a source behind adapt the equaliser, by least squares. Without such a source
the equaliser decays to zero, and the array is omnidirectional.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Float32Array, Int64Array
from ..jit.compiler import realtime_helper
from ..realtime.plugin import Plugin, make_plugin
from .compressor import flush_denormals

HOP_S = 0.004
# The front-to-rear delay: 7 mm in a free field, to 20 mm on a head, which lengthens it by half.
MIN_DELAY_S, DEFAULT_DELAY_S, MAX_DELAY_S = 15e-6, 40e-6, 90e-6
DIRECTION_THRESHOLD = 0.35  # of the frontal delay; a shorter delay is neither ahead nor behind
MAX_MISMATCH_DB = 6
ANALYSIS_BAND_HZ = (200, 1000)  # where the head affects both microphones' levels equally
BASIS_CORNERS_HZ = (60, 250, 1000, 4000)  # the equaliser sums these low-pass filters and a bypass
BASIS_COUNT = len(BASIS_CORNERS_HZ) + 1
TIME_CONSTANT_S = 2.0
WEIGHT_SMOOTHING = 0.1  # per hop
DISTORTION_PENALTY = 0.2  # the weight of changes to frames that are not from behind
DIAGONAL_LOADING = 1e-4
EPSILON = 1e-20

_EAR_STATE = np.dtype(
    [
        # Adapted parameters.
        ("rear_gain", np.float64),
        ("delay", np.float64),  # frames
        # Filter states.
        ("allpass_state", np.float64),
        ("previous_front", np.float64),  # in the analysis band
        ("previous_rear", np.float64),
        # Sums over the current hop, in the analysis band.
        ("front_energy", np.float64),
        ("rear_energy", np.float64),
        ("slope_energy", np.float64),
        ("intensity", np.float64),  # positive for a frontal source
        # Long-term sums.
        ("front_total", np.float64),
        ("rear_total", np.float64),
        ("frontal_delay_total", np.float64),
        ("frontal_weight_total", np.float64),
    ]
)


class DirectionalMicrophone(NamedTuple):
    rear: Float32Array  # (frame, ear), written by the audio chain
    sample_rate: float
    hop: int
    band_coefficients: np.ndarray  # (2,)
    basis_coefficients: np.ndarray  # (BASIS_COUNT - 1,)
    basis_scales: np.ndarray  # (BASIS_COUNT - 1,)
    ears: np.ndarray  # an _EAR_STATE for each ear
    band_states: np.ndarray  # (ear, microphone, 2)
    basis_states: np.ndarray  # (ear, BASIS_COUNT - 1)
    signals: np.ndarray  # scratch: the basis filters' outputs, then the front microphone
    # Augmented normal equations, (ear, BASIS_COUNT, BASIS_COUNT + 1).
    hop_equations: np.ndarray
    equations: np.ndarray
    elimination: np.ndarray  # scratch: one ear's equations
    weights: np.ndarray  # (ear, BASIS_COUNT)
    hop_position: Int64Array  # one value


def create_directional_plugin(sample_rate: int, rear: Float32Array) -> Plugin:
    """A stage that replaces the front microphones' block with the directional signal.

    Args:
        sample_rate: In Hz.
        rear: Holds the rear microphones' samples, (frame, ear), whenever the stage is called.
    """

    def design_lowpass(corners_hz: tuple[int, ...]) -> np.ndarray:
        prewarped = np.tan(np.pi * np.array(corners_hz) / sample_rate)
        return prewarped / (1 + prewarped)

    ears = np.zeros(2, _EAR_STATE)
    ears["rear_gain"], ears["delay"] = 1, DEFAULT_DELAY_S * sample_rate
    state = DirectionalMicrophone(
        rear=rear,
        sample_rate=float(sample_rate),
        hop=round(HOP_S * sample_rate),
        band_coefficients=design_lowpass(ANALYSIS_BAND_HZ),
        basis_coefficients=design_lowpass(BASIS_CORNERS_HZ),
        # Above its corner, each filter then restores the cardioid's level for a source behind.
        basis_scales=1 / (2 * np.pi * np.array(BASIS_CORNERS_HZ) * 2 * DEFAULT_DELAY_S),
        ears=ears,
        band_states=np.zeros((2, 2, 2)),
        basis_states=np.zeros((2, BASIS_COUNT - 1)),
        signals=np.zeros(BASIS_COUNT + 1),
        hop_equations=np.zeros((2, BASIS_COUNT, BASIS_COUNT + 1)),
        equations=np.zeros((2, BASIS_COUNT, BASIS_COUNT + 1)),
        elimination=np.zeros((BASIS_COUNT, BASIS_COUNT + 1)),
        weights=np.zeros((2, BASIS_COUNT)),
        hop_position=np.zeros(1, np.int64),
    )
    return make_plugin(_apply_directional_microphone, state)


@realtime_helper
def _apply_directional_microphone(state: DirectionalMicrophone, block: Float32Array) -> None:
    for n in range(len(block)):
        for ear in range(2):
            front, rear = np.float64(block[n, ear]), np.float64(state.rear[n, ear])
            _measure_sample(state, ear, front, rear)
            block[n, ear] = _filter_sample(state, ear, front, rear)
        state.hop_position[0] += 1
        if state.hop_position[0] == state.hop:
            state.hop_position[0] = 0
            for ear in range(2):
                _adapt_parameters(state, ear)
            flush_denormals(state.band_states)
            flush_denormals(state.basis_states)


@realtime_helper
def _apply_lowpass(states: np.ndarray, coefficients: np.ndarray, index: int, value: float) -> float:
    """A first-order bilinear filter, whose phase lag tends to exactly 90 degrees."""
    step = coefficients[index] * (value - states[index])
    states[index] += 2 * step
    return states[index] - step


@realtime_helper
def _apply_bandpass(states: np.ndarray, coefficients: np.ndarray, value: float) -> float:
    value -= _apply_lowpass(states, coefficients, 0, value)
    return _apply_lowpass(states, coefficients, 1, value)


@realtime_helper
def _measure_sample(state: DirectionalMicrophone, ear: int, front: float, rear: float) -> None:
    own = state.ears[ear]
    front = _apply_bandpass(state.band_states[ear, 0], state.band_coefficients, front)
    rear = _apply_bandpass(state.band_states[ear, 1], state.band_coefficients, rear)
    own.front_energy += front * front
    own.rear_energy += rear * rear
    own.slope_energy += (front - own.previous_front) ** 2 + (rear - own.previous_rear) ** 2
    own.intensity += own.previous_front * rear - front * own.previous_rear
    own.previous_front, own.previous_rear = front, rear


@realtime_helper
def _filter_sample(state: DirectionalMicrophone, ear: int, front: float, rear: float) -> float:
    own, signals = state.ears[ear], state.signals
    allpass = (1 - own.delay) / (1 + own.delay)  # a first-order fractional delay
    delayed = allpass * front + own.allpass_state
    own.allpass_state = front - allpass * delayed + EPSILON  # never a denormal
    cardioid = own.rear_gain * rear - delayed
    for index in range(BASIS_COUNT - 1):
        filtered = _apply_lowpass(
            state.basis_states[ear], state.basis_coefficients, index, cardioid
        )
        signals[index] = state.basis_scales[index] * filtered
    signals[BASIS_COUNT - 1], signals[BASIS_COUNT] = cardioid, front
    for row in range(BASIS_COUNT):
        front -= state.weights[ear, row] * signals[row]
        for column in range(row, BASIS_COUNT + 1):
            state.hop_equations[ear, row, column] += signals[row] * signals[column]
    return front


@realtime_helper
def _adapt_parameters(state: DirectionalMicrophone, ear: int) -> None:
    own = state.ears[ear]
    energy = own.front_energy + own.rear_energy
    if energy > EPSILON:  # digital silence leaves the parameters as they are
        decay = 1 - HOP_S / TIME_CONSTANT_S
        own.front_total = decay * own.front_total + own.front_energy
        own.rear_total = decay * own.rear_total + own.rear_energy
        gain, max_gain = np.sqrt(own.front_total / own.rear_total), 10 ** (MAX_MISMATCH_DB / 20)
        own.rear_gain = min(max(gain, 1 / max_gain), max_gain)

        delay = own.intensity / (own.slope_energy + EPSILON)
        if delay > DIRECTION_THRESHOLD * own.delay:
            own.frontal_delay_total = decay * own.frontal_delay_total + energy * delay
            own.frontal_weight_total = decay * own.frontal_weight_total + energy
            delay_s = own.frontal_delay_total / own.frontal_weight_total / state.sample_rate
            own.delay = min(max(delay_s, MIN_DELAY_S), MAX_DELAY_S) * state.sample_rate
        _update_weights(state, ear, delay < -DIRECTION_THRESHOLD * own.delay, decay)
    own.front_energy = own.rear_energy = own.slope_energy = own.intensity = 0
    state.hop_equations[ear].fill(0.0)


@realtime_helper
def _update_weights(state: DirectionalMicrophone, ear: int, is_behind: bool, decay: float) -> None:
    """Minimise the output in frames from behind, and the change to all other frames."""
    equations, matrix = state.equations[ear], state.elimination
    for row in range(BASIS_COUNT):
        for column in range(row, BASIS_COUNT + 1):
            weight = 1.0 if is_behind else DISTORTION_PENALTY * (column < BASIS_COUNT)
            increment = weight * state.hop_equations[ear, row, column]
            equations[row, column] = decay * equations[row, column] + increment + EPSILON**2
            matrix[row, column] = equations[row, column]
        matrix[row, row] *= 1 + DIAGONAL_LOADING
    # Gaussian elimination on the upper triangle, which needs no pivoting: it is positive definite.
    for pivot in range(BASIS_COUNT):
        for row in range(pivot + 1, BASIS_COUNT):
            factor = matrix[pivot, row] / matrix[pivot, pivot]
            for column in range(row, BASIS_COUNT + 1):
                matrix[row, column] -= factor * matrix[pivot, column]
    for row in range(BASIS_COUNT - 1, -1, -1):
        for column in range(row + 1, BASIS_COUNT):
            matrix[row, BASIS_COUNT] -= matrix[row, column] * matrix[column, BASIS_COUNT]
        matrix[row, BASIS_COUNT] /= matrix[row, row]
        change = matrix[row, BASIS_COUNT] - state.weights[ear, row]
        state.weights[ear, row] += WEIGHT_SMOOTHING * change
