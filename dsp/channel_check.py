"""The streaming channel check: diagnoses each analysis frame, and sets the audio chain's mixers."""

import numpy as np

from .arrays import Float32Array
from .channels import ChannelCorrection, ChannelFault, ChannelState, diagnose_fault
from .constants import FRAME_LENGTH, FRAME_S
from .geometry import Geometry
from .jit.compiler import realtime_kernel
from .realtime.channel_mixer import ChannelMixers

# Durations, in analysis frames.
WINDOW_LENGTH = round(1 / FRAME_S)
FIRST_VERDICT_LENGTH = round(0.25 / FRAME_S)
MONO_HOLD_LENGTH = round(4 / FRAME_S)  # a lone anechoic talker straight ahead is mono too
RECOVERY_LENGTH = round(3 / FRAME_S)  # after acoustic feedback, speech must not stay attenuated
RECOVERY_STEP_LENGTH = round(0.5 / FRAME_S)

OVERLOAD_PEAK = 1.5  # above the overshoot of resampled clipping, and below the input clamp
OVERLOAD_COUNT = 3  # frames, at most WINDOW_LENGTH apart: a single glitch changes nothing
RECOVERY_PEAK = 0.25
GAIN_STEP = 2.0


class ChannelCheck:
    """Follows the state of the input channels, and compensates for it in the audio chain.

    The analysis thread owns it. Any thread may read `state`.

    Args:
        mixers: The audio chain's, which this sets.
        fixed_state: A state that was settled in advance, and holds from the first sample.
    """

    def __init__(self, mixers: ChannelMixers, fixed_state: ChannelState | None = None) -> None:
        self._mixers, self._fixed_state = mixers, fixed_state
        self.reset()

    def reset(self) -> None:
        """Return to the initial state. The audio chain must not be running."""
        self._fault_detector, self._headroom = FaultDetector(), HeadroomControl()
        self._publish(self._fixed_state or ChannelState())
        for mixer in self._mixers:
            mixer.current[:] = mixer.target

    def process(
        self, frame: Float32Array, geometry: Geometry, correction: ChannelCorrection
    ) -> None:
        """Update `state`.

        Args:
            frame: Shape (FRAME_LENGTH, 2) at 16 kHz, after `state.gain` and before the correction.
            geometry: The current geometry.
            correction: The current estimate of `GeometryInference`.
        """
        if self._fixed_state:
            return
        fault = self._fault_detector.process(frame, geometry.is_coincident)
        gain, state = self._headroom.process(self._fault_detector.peak), self.state
        if (fault, gain, correction) != (state.fault, state.gain, state.correction):
            self._publish(ChannelState(fault, gain, correction))

    def _publish(self, state: ChannelState) -> None:
        self._mixers.headroom.target[:] = state.gain * np.eye(2)
        self._mixers.correction.target[:] = state.correction.input_matrix
        self._mixers.restoration.target[:] = state.correction.output_matrix
        self.state = state


class FaultDetector:
    """Reports a fault of the last second of input, unless a talker's position explains it."""

    def __init__(self) -> None:
        self.peak = 0.0  # of the latest analysis frame
        self._products = np.zeros((WINDOW_LENGTH + 1, 3))  # a ring buffer, and then the total
        self._index = 0  # of the next analysis frame
        self._candidate: ChannelFault | None = None
        self._candidate_start = 0
        self._fault: ChannelFault | None = None
        self._coincident_start = 0

    def process(self, frame: Float32Array, is_coincident: bool) -> ChannelFault | None:
        """`is_coincident`: whether the input is a mix, in which a lone talker may be mono."""
        self.peak, left, right, cross = _measure_frame(frame, self._products, self._index)
        self._index += 1
        if not is_coincident:
            self._coincident_start = self._index
        candidate = diagnose_fault(left, right, cross, WINDOW_LENGTH * FRAME_LENGTH)
        if candidate != self._candidate:
            self._candidate, self._candidate_start = candidate, self._index
        if candidate != self._fault:
            self._fault = candidate if candidate and self._is_confirmed() else None
        return self._fault

    def _is_confirmed(self) -> bool:
        if self._candidate == "silent":
            return self._index >= WINDOW_LENGTH
        left, right, cross = self._products[-1]
        if self._candidate == diagnose_fault(left, right, cross, 0):  # since the start
            return self._index >= FIRST_VERDICT_LENGTH
        hold_length = MONO_HOLD_LENGTH if self._candidate == "mono" else 0
        # A dead channel is itself inferred as "split", so only an earlier inference explains it.
        is_explained = self._index - self._coincident_start > WINDOW_LENGTH
        return not is_explained and self._index - self._candidate_start >= hold_length


class HeadroomControl:
    """Lowers the input gain while floating-point samples exceed full scale.

    It sees the input after the gain and the clamp, so it cannot measure the excess, and steps.
    """

    def __init__(self) -> None:
        self._gain = 1.0
        self._overload_count = 0
        self._frames_since_overload = self._quiet_frame_count = 0

    def process(self, peak: float) -> float:
        """Take the peak of an analysis frame, and return the linear gain."""
        self._frames_since_overload += 1
        self._quiet_frame_count = self._quiet_frame_count + 1 if peak < RECOVERY_PEAK else 0
        if peak > OVERLOAD_PEAK:
            is_repeated = self._frames_since_overload <= WINDOW_LENGTH
            self._overload_count = self._overload_count + 1 if is_repeated else 1
            self._frames_since_overload = 0
        if self._overload_count == OVERLOAD_COUNT:
            self._gain, self._overload_count = self._gain / GAIN_STEP, 0
        elif self._quiet_frame_count == RECOVERY_LENGTH:
            self._gain = min(self._gain * GAIN_STEP, 1.0)
            self._quiet_frame_count -= RECOVERY_STEP_LENGTH
        return self._gain


@realtime_kernel
def _measure_frame(
    frame: Float32Array, products: np.ndarray, index: int
) -> tuple[float, float, float, float]:
    """Return the frame's peak, and the window's sums of L*L, R*R and L*R."""
    peak = left = right = cross = 0.0
    for n in range(len(frame)):
        x, y = np.float64(frame[n, 0]), np.float64(frame[n, 1])
        peak = max(peak, abs(x), abs(y))
        left, right, cross = left + x * x, right + y * y, cross + x * y
    for column, value in enumerate((left, right, cross)):
        products[index % WINDOW_LENGTH, column] = value
        products[WINDOW_LENGTH, column] += value
    left = right = cross = 0.0
    for row in products[:WINDOW_LENGTH]:
        left, right, cross = left + row[0], right + row[1], cross + row[2]
    return peak, left, right, cross
