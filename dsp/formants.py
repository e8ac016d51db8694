"""Formants from the roots of the prediction polynomial, tracked from frame to frame."""

import math
from typing import NamedTuple

import numpy as np

from .dereverberator import LPC_SAMPLE_RATE
from .jit.compiler import realtime_helper, realtime_kernel
from .lpc import ORDER

NEUTRAL_VOWEL = np.log([420.0, 1400.0, 2500.0])  # every frequency here is the logarithm of hertz
EDGE_HZ = 50  # a root this near either end of the band shapes the tilt, and is no resonance
MIN_RADIUS = 0.3  # nor is one so near the origin
ROOT_TOLERANCE, MAX_ITERATIONS = 1e-5, 50

# The cost of assigning a root to a formant.
DEVIATION_COSTS = np.array([2.0, 2.0, 12.0])  # for its squared distance from the neutral vowel's
TRANSITION_COST, MAX_TRANSITION = 1.0, 0.4  # for its distance from the last frame's, up to a limit
BANDWIDTH_COST, BANDWIDTH_OFFSET_HZ = 0.4, 100  # for its bandwidth, beyond that of a clear formant
SMOOTHING = 0.25  # the previous frame's weight in a formant that has not jumped


class FormantState(NamedTuple):
    formants: np.ndarray  # the latest three
    initial_roots: np.ndarray
    roots: np.ndarray  # scratch
    table: np.ndarray  # scratch: a row of costs for each formant, then one of frequencies


class FormantTracker:
    """Selects three LPC roots by bandwidth, continuity and distance from a neutral vowel.

    Args:
        order: The order of the LPC polynomial.
    """

    def __init__(self, order: int = ORDER) -> None:
        # No two are conjugates: a conjugate pair could never become two real roots.
        roots = 0.9 * np.exp(2j * np.pi * (np.arange(order) + 0.3) / order)
        self.state = FormantState(NEUTRAL_VOWEL.copy(), roots, roots.copy(), np.empty((4, order)))

    def process(self, coefficients: np.ndarray) -> tuple[float, ...]:
        """Estimate the formants of the next frame.

        Args:
            coefficients: Of A(z), fitted at 11 kHz by `compute_lpc`.

        Returns:
            F1, F2 and F3 in Hz, or an empty tuple if there are fewer than three resonances.
        """
        if len(coefficients) != (expected := len(self.state.roots) + 1):
            raise ValueError(f"coefficients must have length {expected}, got {len(coefficients)}")
        return self.get_formants() if _track_formants(self.state, coefficients) else ()

    def get_formants(self) -> tuple[float, ...]:
        """The latest F1, F2 and F3 that were found, in Hz."""
        return tuple(sorted(map(math.exp, self.state.formants.tolist())))

    def reset(self) -> None:
        """Return to the state after construction."""
        self.state.formants[:] = NEUTRAL_VOWEL


@realtime_helper
def track_formants(state: FormantState, coefficients: np.ndarray) -> bool:
    """Update `state.formants`. False if there are fewer than three resonances."""
    last, initial_roots, roots, table = state
    for index in range(len(roots)):
        roots[index] = initial_roots[index]
    _find_roots(coefficients, roots)
    costs, frequencies, count = table[:3], table[3], 0
    for root in roots:
        hertz, radius = math.atan2(root.imag, root.real) * LPC_SAMPLE_RATE / (2 * np.pi), abs(root)
        if EDGE_HZ < hertz < LPC_SAMPLE_RATE / 2 - EDGE_HZ and radius > MIN_RADIUS:
            # A root may lie outside the unit circle. Its reciprocal has the same bandwidth.
            bandwidth = abs(math.log(radius)) * LPC_SAMPLE_RATE / np.pi
            frequencies[count] = frequency = math.log(hertz)
            for formant in range(3):
                deviation = frequency - NEUTRAL_VOWEL[formant]
                costs[formant, count] = (
                    DEVIATION_COSTS[formant] * deviation * deviation
                    + TRANSITION_COST * min(abs(frequency - last[formant]), MAX_TRANSITION)
                    + BANDWIDTH_COST * math.log(bandwidth + BANDWIDTH_OFFSET_HZ)
                )
            count += 1
    if count < 3:
        return False
    chosen = _select_ordered_roots(costs, frequencies[:count])
    for formant in range(3):
        move = last[formant] - chosen[formant]
        last[formant] = chosen[formant] + (SMOOTHING * move if abs(move) < MAX_TRANSITION else 0.0)
    return True


_track_formants = realtime_kernel(track_formants)


@realtime_helper
def _find_roots(coefficients: np.ndarray, roots: np.ndarray) -> None:
    """By the Durand-Kerner iteration, which at this size is many times as fast as `np.roots`."""
    for _ in range(MAX_ITERATIONS):
        total_step = 0.0
        for i in range(len(roots)):
            value = denominator = 1 + 0j
            for j in range(len(roots)):
                value = value * roots[i] + coefficients[j + 1]
                if j != i:
                    denominator *= roots[i] - roots[j]
            size = denominator.real * denominator.real + denominator.imag * denominator.imag
            step = value * denominator.conjugate() * (1 / (size + 1e-300))
            roots[i] -= step
            total_step += abs(step.real) + abs(step.imag)
        if total_step < ROOT_TOLERANCE:
            break


@realtime_helper
def _select_ordered_roots(costs: np.ndarray, frequencies: np.ndarray) -> tuple[float, float, float]:
    min_cost, chosen = np.inf, (NEUTRAL_VOWEL[0], NEUTRAL_VOWEL[1], NEUTRAL_VOWEL[2])
    for i in range(len(frequencies)):
        for j in range(len(frequencies)):
            for k in range(len(frequencies)):
                cost = costs[0, i] + costs[1, j] + costs[2, k]
                if frequencies[i] < frequencies[j] < frequencies[k] and cost < min_cost:
                    min_cost, chosen = cost, (frequencies[i], frequencies[j], frequencies[k])
    return chosen
