"""Head-related impulse responses (HRIRs) of microphones on a rigid sphere.

The transfer function is Rayleigh's series for a plane wave, as given by Duda and Martens (1998),
"Range dependence of the response of a spherical head model". It has the interaural time and level
differences (ITD, ILD) of a head, and no pinna cues.
"""

from collections.abc import Sequence

import numpy as np
from scipy import fft, special

from ..arrays import copy_as_float32
from .hrir import FULL_CIRCLE, SPEED_OF_SOUND, HrirSet

HEAD_RADIUS_M = 0.0875  # an average adult head
EAR_AZIMUTHS_DEG = (90.0, -90.0)
GUARD_S = 0.001  # before the first arrival and after the last, for band-limited ringing
DURATION_RADII = 12  # response length, in units of radius / c: the creeping waves have decayed


def make_sphere_hrirs(
    sample_rate: int,
    radius_m: float = HEAD_RADIUS_M,
    microphone_azimuths_deg: Sequence[float] = EAR_AZIMUTHS_DEG,
) -> HrirSet:
    """Simulate omnidirectional microphones on the equator of a rigid sphere.

    Args:
        sample_rate: In Hz.
        radius_m: The sphere's radius.
        microphone_azimuths_deg: One receiver for each; 0 is ahead, positive is left.

    Returns:
        Far-field responses every 5 degrees, with unit gain at 0 Hz.
    """
    radius_s = radius_m / SPEED_OF_SOUND
    tap_count = int(sample_rate * (2 * GUARD_S + DURATION_RADII * radius_s))
    dft_length = 4 * tap_count  # limits time aliasing
    angular_frequencies = 2 * np.pi * fft.rfftfreq(dft_length, 1 / sample_rate)
    incidence = np.radians(np.subtract.outer(FULL_CIRCLE, microphone_azimuths_deg))
    spectra = _compute_surface_pressure(angular_frequencies * radius_s, np.cos(incidence))
    spectra *= np.exp(-1j * angular_frequencies * (GUARD_S + radius_s))
    edge_distance_s = np.minimum(np.arange(tap_count), np.arange(tap_count)[::-1]) / sample_rate
    window = np.sin(np.pi / 2 * np.minimum(edge_distance_s / GUARD_S, 1)) ** 2
    responses = fft.irfft(spectra)[..., :tap_count] * window
    return HrirSet(FULL_CIRCLE, copy_as_float32(responses.swapaxes(1, 2)), sample_rate)


def get_behind_the_ear_azimuths(spacing_m: float) -> tuple[float, float, float, float]:
    """Front left, front right, rear left and rear right, centred on an average head's ears."""
    offset_deg = float(np.degrees(spacing_m / 2 / HEAD_RADIUS_M))
    left, right = EAR_AZIMUTHS_DEG
    return left - offset_deg, right + offset_deg, left + offset_deg, right - offset_deg


def _compute_surface_pressure(helmholtz_numbers: np.ndarray, cosines: np.ndarray) -> np.ndarray:
    """Pressure relative to the free field at the centre, shaped (*cosines.shape, frequency).

    Args:
        helmholtz_numbers: Wavenumber times radius, ascending from 0.
        cosines: Of the angle between the source and the microphone.
    """
    ka = helmholtz_numbers[1:]
    max_orders = ka + 4 * np.cbrt(ka) + 6  # the series has converged; later terms would overflow
    orders = np.arange(int(max_orders[-1]))[:, None]
    bounded_orders = np.minimum(orders, max_orders.astype(int))
    hankel_derivatives = special.spherical_jn(
        bounded_orders, ka, derivative=True
    ) - 1j * special.spherical_yn(bounded_orders, ka, derivative=True)
    modes = 1j ** (orders - 1) * (2 * orders + 1) / (ka**2 * hankel_derivatives)
    legendre = special.eval_legendre(orders[:, 0], cosines[..., None])
    return np.insert(legendre @ np.where(orders <= max_orders, modes, 0), 0, 1, axis=-1)
