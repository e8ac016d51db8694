"""Normalises mel amplitudes. These functions become part of the exported graph."""

import torch
from torch import Tensor

EMPTY_BAND_RATIO = 3e-3  # of the mean amplitude: weaker bands are not raised to the others' level
LOG_FLOOR = 0.08  # of a band's mean amplitude: below it, reverberation and noise dominate
LOG_OFFSET = 0.5  # centres the features of speech near zero
EPSILON = 1e-12


def normalise_log_mel(amplitudes: Tensor, mean: Tensor) -> Tensor:
    """Divide (..., frame, band) by its `mean`, (..., band), which removes channel and level."""
    return torch.log(amplitudes / _fill_empty_bands(mean).unsqueeze(-2) + LOG_FLOOR) + LOG_OFFSET


def compute_spectral_shape(mean: Tensor) -> Tensor:
    """Return the logarithm of a mean spectrum, (..., band), without its overall level."""
    log_mean = _fill_empty_bands(mean).log()
    return log_mean - log_mean.mean(dim=-1, keepdim=True)


def _fill_empty_bands(mean: Tensor) -> Tensor:
    return mean + EMPTY_BAND_RATIO * mean.mean(dim=-1, keepdim=True) + EPSILON
