"""Linear predictive coding (LPC) by the covariance method (Markel and Gray, 1976)."""

import numpy as np

from .arrays import Float32Array, zeros_float32
from .jit.compiler import realtime_helper, realtime_kernel

ORDER = 11  # two poles for each of five formants, and one for the tilt of voice and microphone
DIAGONAL_LOADING = 1e-6  # a fraction of the energy, so that a pure tone has a unique solution


def compute_lpc(speech: Float32Array, order: int = ORDER) -> tuple[np.ndarray, Float32Array]:
    """Fit one all-pole filter to all ears, which share the voice but not the room's coloration.

    Args:
        speech: (ear, sample).
        order: The number of poles.

    Returns:
        The `order + 1` coefficients of A(z), the first being 1, and the residual, which is
        (ear, sample - order).
    """
    coefficients, residual = np.ones(order + 1), zeros_float32(len(speech), speech.shape[1] - order)
    _fit_lpc(speech, np.zeros((order + 1, order + 1)), coefficients, residual)
    return coefficients, residual


@realtime_helper
def fit_lpc(
    speech: Float32Array, covariance: np.ndarray, coefficients: np.ndarray, residual: Float32Array
) -> None:
    """Fill `coefficients[1:]` and `residual`. `covariance` is scratch, (order + 1, order + 1)."""
    order = len(coefficients) - 1
    covariance.fill(0.0)
    residual.fill(np.float32(0))
    for ear in range(len(speech)):
        _add_covariance(speech[ear], covariance)
    _solve_normal_equations(covariance, coefficients)
    for ear in range(len(speech)):
        for lag in range(order + 1):
            coefficient, earlier = np.float32(coefficients[lag]), speech[ear, order - lag :]
            for n in range(residual.shape[1]):
                residual[ear, n] += coefficient * earlier[n]


_fit_lpc = realtime_kernel(fit_lpc)


@realtime_helper
def _add_covariance(samples: Float32Array, covariance: np.ndarray) -> None:
    """The upper triangle. Only its first row is summed: down a diagonal, one product enters and
    one leaves.
    """
    order = len(covariance) - 1
    for lag in range(order + 1):
        total, current, earlier = 0.0, samples[order:], samples[order - lag :]
        for n in range(len(current)):
            total += np.float64(current[n]) * earlier[n]
        covariance[0, lag] += total
        for row in range(1, order + 1 - lag):
            total += np.float64(samples[order - row]) * samples[order - row - lag]
            total -= np.float64(samples[-row]) * samples[-row - lag]
            covariance[row, row + lag] += total


@realtime_helper
def _solve_normal_equations(covariance: np.ndarray, coefficients: np.ndarray) -> None:
    """The normal equations, by elimination. They are positive definite, so they need no pivoting.

    The first row is their right-hand side.
    """
    size = len(covariance)
    for row in range(1, size):
        covariance[row, row] += DIAGONAL_LOADING * (covariance[0, 0] + covariance[row, row]) + 1e-30
    for pivot in range(1, size):
        for row in range(pivot + 1, size):
            factor = covariance[pivot, row] / covariance[pivot, pivot]
            covariance[0, row] -= factor * covariance[0, pivot]
            for column in range(row, size):
                covariance[row, column] -= factor * covariance[pivot, column]
    for row in range(size - 1, 0, -1):
        total = covariance[0, row]
        for column in range(row + 1, size):
            total += covariance[row, column] * coefficients[column]
        coefficients[row] = -total / covariance[row, row]
