"""Decides when to probe for acoustic feedback, when to cancel it, and when to duck the output.

1. Output that resembles feedback starts the probe. Nothing else changes unless the probe returns.
2. A returning probe gives the round-trip latency, and starts the canceller there.
3. A howl that persists is ducked. The gain recovers as far as the probe shows to be stable.
"""

import numpy as np

from ..arrays import Float32Array, zeros_float32
from ..realtime.plugin import Plugin, make_plugin
from ..realtime.ring_buffer import RingBuffer, read_ring
from .feedback_canceller import (
    IDLE,
    apply_feedback_canceller,
    prepare_feedback_canceller,
)
from .feedback_detector import LoopEstimate, estimate_loop, has_echo, is_saturated, is_tonal
from .feedback_probe import apply_feedback_probe, prepare_feedback_probe
from .gain_ramp import GainRamp
from .limiter import Limiter

UPDATE_INTERVAL_S = 0.1
ANALYSIS_S = 0.25
MIN_OUTPUT_RMS = 3e-4  # -70 dBFS: a quieter output is not analysed
NEAR_CEILING = 0.6  # of the ceiling: a fitting's output compressor holds a howl at 0.7
LIMITED = 0.95  # of the ceiling
PROBE_LEVEL_DB = -26  # relative to the output
LIMITED_PROBE_LEVEL_DB = -14  # while the limiter acts, whose distortion masks the probe
MIN_PROBE_S, MAX_PROBE_S = 0.15, 0.6
MIN_HOLD_OFF_S, MAX_HOLD_OFF_S = 3.0, 30.0  # between probes that find no feedback
PROBE_RETRIGGER_RATIO = 2.0  # a rise of the output's RMS by 6 dB ends the hold-off

MIN_CLIPPED_FRACTION = 0.1
OVERLOAD_STEP_COUNTS = (2, 4, 6)  # the ceiling falls after this many updates with clipping
OVERLOAD_STEP = 0.25  # 12 dB
MIN_OVERLOAD_CEILING = 0.01

LEAD_S = 0.004  # the canceller starts this long before the first arrival
# The loop gain that calls for action. The estimate is a mean over a band, so its peak is higher.
MIN_LOOP_GAINS = {  # by (the canceller is running, the output has resembled a howl)
    (False, False): 0.25,
    (False, True): 0.1,
    (True, False): 0.7,
    (True, True): 0.25,
}

VANISHED_PATH_FRACTION = 0.1  # of the highest power that any tap has had
MAX_VANISHED_LOOP_ENERGY = 0.3

DUCKING_STEP_DB = 12.0
RECOVERY_STEP_DB = 6.0
STABILITY_MARGIN_DB = 6.0  # under a gain that howled, until the hold time has passed
MAX_DUCKING_DB = 60.0
FIRST_HOLD_S, HOLD_GROWTH, MAX_HOLD_S = 1.0, 20.0, 400.0  # each recurrence is held for longer


class FeedbackController:
    """Runs outside the audio callback. One thread calls `update`; any may use the rest.

    Args:
        sample_rate: In Hz.
        chain_delay: The audio chain's latency, in frames.
        output_ring: The audio chain's final output.
        gain_ramp: The audio chain's volume, through which the output is ducked.
        limiter: The audio chain's limiter, for its ceiling.
        rear: The audio chain's buffer for the rear microphones, if there are any.
    """

    def __init__(
        self,
        sample_rate: int,
        chain_delay: int,
        output_ring: RingBuffer,
        gain_ramp: GainRamp,
        limiter: Limiter,
        rear: Float32Array | None,
    ) -> None:
        self._sample_rate, self._chain_delay = sample_rate, chain_delay
        self._output_ring, self._gain_ramp, self._limiter = output_ring, gain_ramp, limiter
        self._canceller = prepare_feedback_canceller(sample_rate, output_ring, rear)
        self._control = self._canceller.control
        self._max_tap_power = 0.0  # since the canceller started
        self._probe = prepare_feedback_probe(sample_rate, output_ring.write_position)
        self._round_trip: int | None = None  # frames
        self._time_s = 0.0  # the output position at the last update
        self._probe_start_s: float | None = None
        self._hold_off_s, self._hold_off_end_s, self._cleared_rms = MIN_HOLD_OFF_S, -np.inf, 0.0
        self._has_howled = False  # the output has resembled a howl during this probe
        self._confirmation_count = 0  # consecutive probes that found an unstable loop
        self._clipped_count = 0  # frames, at the last update
        self._clipping_count = 0  # consecutive updates
        self.reset_ducking()

    @property
    def ducking_db(self) -> float:
        """The current attenuation of the output."""
        return self._ducking_db

    @property
    def latency_ms(self) -> float | None:
        """The round-trip latency from output to input, or None while the canceller is idle."""
        return None if self._round_trip is None else 1000 * self._round_trip / self._sample_rate

    def create_canceller_plugin(self) -> Plugin:
        return make_plugin(apply_feedback_canceller, self._canceller)

    def create_probe_plugin(self) -> Plugin:
        return make_plugin(apply_feedback_probe, self._probe)

    def reset_ducking(self) -> None:
        self._hold_s, self._hold_end_s, self._held_ducking_db = FIRST_HOLD_S, 0.0, 0.0
        self._set_ducking(0.0)

    def update(self) -> None:
        """Analyse the latest output. Call it at least every 50 ms; most calls return at once."""
        time_s = self._output_ring.write_position[0] / self._sample_rate
        if time_s < self._time_s + UPDATE_INTERVAL_S:
            return
        interval_s, self._time_s = time_s - self._time_s, time_s
        if self._detect_overload(interval_s):
            self._lower_ceiling()
            self._control.restart_count[0] += 1
            self._start_probe()
        elif self._probe_start_s is not None:
            self._evaluate_probe(time_s - self._probe_start_s)
        elif self._ducking_db or self._is_probe_needed():
            self._start_probe()
        elif self._round_trip is not None and self._has_path_vanished():
            self._round_trip, self._control.delay[0], self._max_tap_power = None, IDLE, 0.0

    def _has_path_vanished(self) -> bool:
        """Without feedback, a running canceller would only attenuate tones and echoes."""
        powers = np.square(self._canceller.taps)
        self._max_tap_power = max(self._max_tap_power, float(powers.max()))
        loop_energy = powers.sum(axis=(1, 2)).max() * self._canceller.forward_power[0]
        has_fallen = powers.max() < VANISHED_PATH_FRACTION * self._max_tap_power
        return bool(has_fallen and loop_energy < MAX_VANISHED_LOOP_ENERGY)

    def _detect_overload(self, interval_s: float) -> bool:
        """Whether the microphones keep clipping, and a lower output level is still to be tried."""
        previous, self._clipped_count = self._clipped_count, int(self._control.clipped_count[0])
        clipped_s = (self._clipped_count - previous) / self._sample_rate
        is_clipping = clipped_s > MIN_CLIPPED_FRACTION * interval_s
        self._clipping_count = self._clipping_count + 1 if is_clipping else 0
        return self._clipping_count in OVERLOAD_STEP_COUNTS

    def _lower_ceiling(self) -> None:
        """A clipped loop returns no probe and cannot be cancelled. The limiter keeps it linear."""
        peak = np.abs(self._read_output(UPDATE_INTERVAL_S)).max()
        self._limiter.overload_ceiling[0] = max(OVERLOAD_STEP * peak, MIN_OVERLOAD_CEILING)

    def _is_probe_needed(self) -> bool:
        output = self._read_output(ANALYSIS_S)
        is_held_off = self._time_s < self._hold_off_end_s
        retrigger_rms = PROBE_RETRIGGER_RATIO * self._cleared_rms if is_held_off else 0
        if output.std() < max(MIN_OUTPUT_RMS, retrigger_rms):
            return False
        is_howl = self._resembles_howl(output)
        return is_howl or has_echo(output, self._sample_rate, self._chain_delay)

    def _resembles_howl(self, output: np.ndarray) -> bool:
        threshold, sample_rate = NEAR_CEILING * self._get_ceiling(), self._sample_rate
        return is_saturated(output, sample_rate, threshold) or is_tonal(output, sample_rate)

    def _get_ceiling(self) -> float:
        return float(min(self._limiter.ceiling[0], self._limiter.overload_ceiling[0]))

    def _select_probe_level(self) -> np.float32:
        output = self._read_output(UPDATE_INTERVAL_S)
        is_limited = is_saturated(output, self._sample_rate, LIMITED * self._get_ceiling())
        return np.float32(10 ** ((LIMITED_PROBE_LEVEL_DB if is_limited else PROBE_LEVEL_DB) / 20))

    def _start_probe(self) -> None:
        self._probe_start_s, self._probe.level[0] = self._time_s, self._select_probe_level()
        stop_s = self._time_s + MAX_PROBE_S + UPDATE_INTERVAL_S
        self._has_howled = False
        self._probe.stop_position[0] = round(stop_s * self._sample_rate)

    def _evaluate_probe(self, duration_s: float) -> None:
        if duration_s < MIN_PROBE_S:
            return
        output = self._read_output(min(duration_s, MAX_PROBE_S))
        stop = round(self._time_s * self._sample_rate)
        probe = self._probe.sequence.take(np.arange(stop - output.shape[1], stop), mode="wrap")
        loop = estimate_loop(output, probe, self._sample_rate, self._chain_delay)
        is_howl = self._resembles_howl(output)
        self._has_howled |= is_howl
        if loop and loop.gain >= MIN_LOOP_GAINS[self._round_trip is not None, self._has_howled]:
            self._suppress_feedback(loop, is_howl)
            self._start_probe()
        elif self._select_probe_level() > self._probe.level[0]:  # a howl has reached the limiter
            self._start_probe()
        elif duration_s >= MAX_PROBE_S:
            self._stop_probe(float(output.std()))
            self._recover_gain(loop)

    def _stop_probe(self, output_rms: float) -> None:
        """The hold-off doubles while one sound, such as a hum, keeps triggering the probe."""
        is_repeat = 0 < self._time_s - self._hold_off_end_s < MIN_HOLD_OFF_S
        doubled_s = min(2 * self._hold_off_s, MAX_HOLD_OFF_S)
        self._hold_off_s = doubled_s if is_repeat else MIN_HOLD_OFF_S
        self._hold_off_end_s, self._cleared_rms = self._time_s + self._hold_off_s, output_rms
        self._probe_start_s, self._confirmation_count = None, 0
        self._probe.stop_position[0], self._limiter.overload_ceiling[0] = 0, np.inf

    def _suppress_feedback(self, loop: LoopEstimate, is_howl: bool) -> None:
        round_trip = loop.delay - self._chain_delay
        tap_index = round_trip - self._control.delay[0]
        if self._round_trip is None or not 0 <= tap_index < self._canceller.taps.shape[2]:
            self._round_trip, self._max_tap_power = round_trip, 0.0
            self._control.delay[0] = max(round_trip - round(LEAD_S * self._sample_rate), 1)
        self._control.restart_count[0] += 1
        self._confirmation_count += 1
        if self._confirmation_count > 1 and is_howl:
            self._duck_output()

    def _duck_output(self) -> None:
        if self._time_s > self._hold_end_s + MAX_HOLD_S:
            self._hold_s = FIRST_HOLD_S
        elif self._ducking_db < self._held_ducking_db:  # the gain had recovered too far
            self._hold_s = min(HOLD_GROWTH * self._hold_s, MAX_HOLD_S)
        self._held_ducking_db = self._ducking_db + STABILITY_MARGIN_DB
        self._hold_end_s = self._time_s + self._hold_s
        self._confirmation_count = 0
        self._set_ducking(min(self._ducking_db + DUCKING_STEP_DB, MAX_DUCKING_DB))

    def _recover_gain(self, loop: LoopEstimate | None) -> None:
        is_held = loop is not None and self._time_s < self._hold_end_s
        floor_db = min(self._held_ducking_db, self._ducking_db) if is_held else 0.0
        self._set_ducking(max(self._ducking_db - RECOVERY_STEP_DB, floor_db))

    def _set_ducking(self, ducking_db: float) -> None:
        self._ducking_db = ducking_db
        self._gain_ramp.ducking[0] = 10 ** (-ducking_db / 20)

    def _read_output(self, duration_s: float) -> np.ndarray:
        """(ear, frame), ending at the last update."""
        output = zeros_float32(2, round(duration_s * self._sample_rate))
        stop = round(self._time_s * self._sample_rate)
        read_ring(self._output_ring, stop - output.shape[1], output)
        return output.astype(float)
