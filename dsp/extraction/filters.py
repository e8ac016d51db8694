"""One target's 2x2 filter in each bin: a complex mask and a generalised sidelobe canceller (GSC).

Each ear's output is its own spectrum times the mask, plus the blocked signal, in which the target
is cancelled, times the GSC weight (Griffiths and Jim, 1982). The network gives both for each band.
"""

import numpy as np

from ..arrays import Float32Array
from ..constants import BIN_COUNT
from ..jit.compiler import realtime_helper
from .features import BAND_COUNT
from .network import sigmoid, tanh

COEFFICIENT_COUNT = 4  # for each ear and band: the complex mask, then the complex GSC weight
MAX_CORRECTION = np.float32(1.5)  # bounds the other three, relative to the mask's real part


@realtime_helper
def decode_coefficients(network_output: Float32Array, coefficients: Float32Array) -> None:
    """Fill `coefficients`, which is (ear and coefficient, band), from the network's logits."""
    logits = network_output.reshape(BAND_COUNT, 2 * COEFFICIENT_COUNT)
    for row in range(2 * COEFFICIENT_COUNT):
        for band in range(BAND_COUNT):
            coefficients[row, band] = logits[band, row]
    for mask_row in range(0, 2 * COEFFICIENT_COUNT, COEFFICIENT_COUNT):
        mask = coefficients[mask_row]
        for band in range(BAND_COUNT):
            mask[band] = sigmoid(mask[band])
        for row in range(mask_row + 1, mask_row + COEFFICIENT_COUNT):
            for band in range(BAND_COUNT):
                coefficients[row, band] = (
                    MAX_CORRECTION * mask[band] * tanh(coefficients[row, band])
                )


@realtime_helper
def apply_filter(coefficients: Float32Array, spectra: Float32Array, blocked: Float32Array) -> None:
    """Replace `blocked` with the filter's output.

    Args:
        coefficients: Shape (ear and coefficient, bin).
        spectra: The input, shape (ear, real and imaginary, bin).
        blocked: The input with the target cancelled, of the same shape.
    """
    for ear in range(2):
        rows, spectrum, output = coefficients[COEFFICIENT_COUNT * ear :], spectra[ear], blocked[ear]
        for k in range(BIN_COUNT):
            mask_real, mask_imag = rows[0, k], rows[1, k]
            gsc_real, gsc_imag = rows[2, k], rows[3, k]
            a, b, c, d = spectrum[0, k], spectrum[1, k], output[0, k], output[1, k]
            output[0, k] = mask_real * a - mask_imag * b + gsc_real * c - gsc_imag * d
            output[1, k] = mask_real * b + mask_imag * a + gsc_real * d + gsc_imag * c
